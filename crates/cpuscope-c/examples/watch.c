/* Prints the CPU usage of a process and its descendants until they exit, or COUNT times.
 *
 *     cc watch.c -lcpuscope_c -o watch && ./watch PID [COUNT]
 */
#include <cpuscope.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: watch PID [COUNT]\n");
        return 2;
    }
    uint32_t pid = (uint32_t)strtoul(argv[1], NULL, 10);
    unsigned long count = argc == 3 ? strtoul(argv[2], NULL, 10) : (unsigned long)-1;

    cpuscope_counter *counter;
    if (cpuscope_counter_new(pid, CPUSCOPE_TREE, CPUSCOPE_DEFAULT_MIN_INTERVAL_MS, &counter)) {
        fprintf(stderr, "%s\n", cpuscope_last_message());
        return 1;
    }

    cpuscope_usage usage = {.size = sizeof usage};
    cpuscope_status status = CPUSCOPE_OK;
    while (count-- && (status = cpuscope_counter_next_usage(counter, 500, &usage)) == CPUSCOPE_OK) {
        printf("%.1f%% of a core, %.1f%% of the machine%s\n", usage.percent_of_core,
               usage.percent_of_machine, usage.is_complete ? "" : " (at least)");
        fflush(stdout);
    }
    cpuscope_counter_free(counter);

    if (status != CPUSCOPE_OK) fprintf(stderr, "%s\n", cpuscope_last_message());
    return status != CPUSCOPE_OK && status != CPUSCOPE_EXITED;
}
