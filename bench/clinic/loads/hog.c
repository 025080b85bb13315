// A neighbour that wants a whole CPU.
int main(void) {
    for (volatile unsigned long turns = 0;; turns++) {}
}
