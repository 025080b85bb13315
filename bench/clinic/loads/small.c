// Small loads with one habit each: timer MS, yield, map FILE, hold FILE and lock FILE.
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

static void count_work(void) {
    if (write(STDOUT_FILENO, "\n", 1) != 1) err(1, "write");
}

static void wake_on_timer(int milliseconds) {
    for (;;) {
        count_work();
        usleep(milliseconds * 1000);
    }
}

static void keep_yielding(void) {
    for (;;) {
        count_work();
        for (int turn = 0; turn < 10000; turn++) sched_yield();
    }
}

// Reads the file through once, and then at random.
static void read_mapped(const char *path) {
    int file = open(path, O_RDONLY);
    off_t size = lseek(file, 0, SEEK_END);
    volatile char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    if (bytes == MAP_FAILED) err(1, "%s", path);
    for (off_t at = 0; at < size; at += 4096) (void)bytes[at];
    madvise((void *)bytes, size, MADV_RANDOM);
    count_work();
    for (;;) {
        for (int turn = 0; turn < 10000; turn++) (void)bytes[random() % size];
        count_work();
    }
}

static int take_lock(const char *path) {
    int file = open(path, O_RDWR | O_CREAT, 0600);
    if (flock(file, LOCK_EX) != 0) err(1, "%s", path);
    count_work();
    return file;
}

static void keep_locking(const char *path) {
    for (;;) {
        close(take_lock(path));
        usleep(50000);
    }
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "", *argument = count > 2 ? words[2] : "";
    if (strcmp(mode, "timer") == 0) wake_on_timer(atoi(argument));
    if (strcmp(mode, "yield") == 0) keep_yielding();
    if (strcmp(mode, "map") == 0) read_mapped(argument);
    if (strcmp(mode, "lock") == 0) keep_locking(argument);
    if (strcmp(mode, "hold") != 0) errx(2, "there is no mode called '%s'", mode);
    take_lock(argument);
    pause();
}
