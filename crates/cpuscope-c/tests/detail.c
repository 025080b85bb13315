/* Targets, rows, causes and memory, as a C program meets them on Linux and Windows. */
#include "support.h"

static cpuscope_usage read_now(cpuscope_counter *counter) {
    cpuscope_usage usage = {.size = sizeof usage};
    CHECK(cpuscope_counter_usage(counter, &usage) == CPUSCOPE_OK);
    return usage;
}

static cpuscope_counter *find(uint32_t kind, const char *target, uint32_t flags) {
    cpuscope_counter *counter;
    CHECK(cpuscope_counter_find(kind, target, flags, 0, &counter) == CPUSCOPE_OK);
    return counter;
}

/* The name of this program is unique, and never matches the caller. */
static void a_followed_name_is_waited_for_and_has_a_row(const char *self, const char *own_name) {
    cpuscope_usage usage = {.size = sizeof usage};
    cpuscope_row row = {.size = sizeof row};
    cpuscope_counter *counter;
    const char *name;
    CHECK(cpuscope_counter_find(CPUSCOPE_TARGET_NAME, own_name, 0, 0, &counter) == CPUSCOPE_NOT_FOUND);
    counter = find(CPUSCOPE_TARGET_NAME, own_name, CPUSCOPE_FOLLOW | CPUSCOPE_BY_PROCESS);
    CHECK(cpuscope_counter_next_usage(counter, 10, &usage) == CPUSCOPE_NOT_FOUND);

    Child child = start(self);
    int64_t total = 0;
    for (int turn = 0; turn < 1000 && total < CHILD_CPU - SLACK; turn++) {
        if (cpuscope_counter_next_usage(counter, 50, &usage) != CPUSCOPE_OK || !usage.cpu_time_ns) continue;
        CHECK(usage.row_count == 1 && cpuscope_counter_row(counter, 0, &row, &name) == CPUSCOPE_OK);
        CHECK(row.pid == pid_of(child) && row.tid == 0 && row.count == 1 && strstr(name, own_name));
        CHECK(row.cpu_time_ns == usage.cpu_time_ns && row.waiting_time_ns == CPUSCOPE_UNKNOWN);
        total += (int64_t)row.cpu_time_ns;
    }
    CHECK(total >= CHILD_CPU - SLACK && total <= CHILD_CPU + SLACK);
    reap(child);
    cpuscope_counter_free(counter);
}

static void a_pid_file_is_a_target_and_memory_is_known(void) {
    enum { HELD = 32 << 20 };
    FILE *file = fopen("own.pid", "w");
    CHECK(file && fprintf(file, "%d\n", (int)getpid()) > 0 && !fclose(file));
    cpuscope_counter *counter = find(CPUSCOPE_TARGET_PID_FILE, "own.pid", 0);
    volatile char *held = malloc(HELD);
    for (int at = 0; at < HELD; at += 4096) held[at] = 1;
    spin_until(own_cpu() + 100 * MS);
    cpuscope_usage usage = read_now(counter);
    CHECK(usage.pid == (uint32_t)getpid() && usage.row_count == 0);
    CHECK(usage.rss_bytes >= HELD && usage.rss_bytes < 4 * HELD && usage.peak_rss_bytes >= HELD);
    CHECK(usage.pss_bytes == CPUSCOPE_UNKNOWN && usage.waiting_time_ns == CPUSCOPE_UNKNOWN);
    CHECK(usage.blocked_time_ns[CPUSCOPE_CAUSE_LOCK] == CPUSCOPE_UNKNOWN);
    CHECK(usage.is_complete && !usage.remedy && !cpuscope_counter_incomplete_reason(counter));
    free((void *)held);
    cpuscope_counter_free(counter);
}

#ifndef _WIN32
/* The parent waits for its child, and its child sleeps. */
static void why_tells_what_each_process_slept_on(void) {
    cpuscope_usage usage = {.size = sizeof usage};
    int ready[2];
    char byte;
    CHECK(!pipe(ready));
    pid_t parent = fork();
    if (!parent) {
        setpgid(0, 0);
        if (!fork()) close(ready[1]), nap(60000), _exit(0);
        close(ready[1]), wait(NULL), _exit(0);
    }
    close(ready[1]);
    CHECK(read(ready[0], &byte, 1) == 0);
    cpuscope_counter *counter = open_counter(parent, CPUSCOPE_TREE | CPUSCOPE_WHY, 0);
    CHECK(cpuscope_counter_next_usage(counter, 100, &usage) == CPUSCOPE_OK);
    cpuscope_status status = cpuscope_counter_next_usage(counter, 200, &usage);
    kill(-parent, SIGKILL);
    reap(parent);
    CHECK(status == CPUSCOPE_OK && usage.sampled_threads == 2 && usage.state_samples > 0);
    for (int cause = 0; cause < CPUSCOPE_CAUSES; cause++) {
        int is_true = cause == CPUSCOPE_CAUSE_CHILD || cause == CPUSCOPE_CAUSE_TIMER;
        CHECK(llabs(usage.blocked_time_ns[cause] - (is_true ? (int64_t)usage.elapsed_ns : 0)) < 2 * SLACK);
    }
    CHECK(usage.waiting_time_ns >= 0 && usage.pss_bytes > 0 && usage.pss_bytes < usage.rss_bytes);
    cpuscope_finding finding = {.size = sizeof finding};
    CHECK(cpuscope_counter_finding(counter, 0, &finding) == CPUSCOPE_OK);
    CHECK(!strcmp(finding.kind, "idle") && strstr(finding.text, "little CPU") && !finding.name);
    CHECK(cpuscope_counter_finding(counter, 1, &finding) == CPUSCOPE_NOT_FOUND);
    int64_t value = -2;
    CHECK(cpuscope_counter_quantity(counter, "wakeups", &value) == CPUSCOPE_OK && value == 0);
    CHECK(cpuscope_counter_quantity(counter, "memory_limit_bytes", &value) == CPUSCOPE_OK);
    CHECK(value == CPUSCOPE_UNKNOWN);
    CHECK(cpuscope_counter_quantity(counter, "nothing", &value) == CPUSCOPE_INVALID_INPUT);
    cpuscope_counter_free(counter);
}

static void children_that_are_left_out_come_with_a_reason_and_a_remedy(const char *own_name) {
    int go[2], done[2];
    char byte = 0;
    CHECK(!pipe(go) && !pipe(done));
    pid_t parent = fork();
    if (!parent) {
        close(go[1]);
        if (read(go[0], &byte, 1) != 1) _exit(1);
        if (!fork()) spin_until(200 * MS), _exit(0);
        wait(NULL), close(done[1]);
        _exit(read(go[0], &byte, 1) != 0);
    }
    close(done[1]);
    cpuscope_counter *counter = find(CPUSCOPE_TARGET_NAME, own_name, 0);
    CHECK(write(go[1], &byte, 1) == 1 && read(done[0], &byte, 1) == 0);
    cpuscope_usage usage = read_now(counter);
    CHECK(!usage.is_complete && usage.remedy == CPUSCOPE_TREE);
    CHECK(llabs(usage.left_out_time_ns - 200 * MS) < 2 * SLACK);
    CHECK(cpuscope_counter_set_tag(counter, 1) == CPUSCOPE_OK);
    CHECK(strstr(cpuscope_counter_incomplete_reason(counter), "children"));
    close(go[1]);
    reap(parent);
    cpuscope_counter_free(counter);
}
#endif

static void a_caller_with_a_newer_header_learns_what_was_filled(void) {
    struct { cpuscope_usage known; uint64_t newer; } usage = {{.size = sizeof usage}, 77};
    CHECK(cpuscope_measure(getpid(), 20, &usage.known) == CPUSCOPE_OK);
    CHECK(usage.known.size == sizeof usage.known && usage.newer == 77);
}

static void mistakes_are_errors(void) {
    cpuscope_row row = {.size = sizeof row}, unsized = {0};
    cpuscope_counter *counter = open_counter(getpid(), CPUSCOPE_BY_PROGRAM, 0), *none = counter;
    REFUSED(cpuscope_counter_find(CPUSCOPE_TARGET_NAME, NULL, 0, 0, &none), "`target`");
    CHECK(none == NULL);
    REFUSED(cpuscope_counter_find(CPUSCOPE_TARGET_NAME, "", 0, 0, &none), "empty");
    REFUSED(cpuscope_counter_find(CPUSCOPE_TARGET_NAME, "\xff", 0, 0, &none), "UTF-8");
    REFUSED(cpuscope_counter_find(CPUSCOPE_TARGET_NAME, "x", 0, 0, NULL), "`counter`");
    REFUSED(cpuscope_counter_find(0, "x", 0, 0, &none), "kind");
    REFUSED(cpuscope_counter_new(getpid(), CPUSCOPE_BY_THREAD | CPUSCOPE_BY_POOL, 0, &none), "at most one");
    REFUSED(cpuscope_counter_row(counter, 0, &row, NULL), "no row 0");
    spin_until(own_cpu() + SLACK);
    uint32_t count = read_now(counter).row_count;
    CHECK(cpuscope_counter_row(counter, 0, &row, NULL) == CPUSCOPE_OK);
    REFUSED(cpuscope_counter_row(counter, count, &row, NULL), "no row");
    REFUSED(cpuscope_counter_row(counter, 0, &unsized, NULL), "sizeof(cpuscope_row)");
    REFUSED(cpuscope_counter_row(counter, 0, NULL, NULL), "`row`");
    REFUSED(cpuscope_counter_row(NULL, 0, &row, NULL), "`counter`");
    CHECK(!cpuscope_counter_incomplete_reason(NULL));
    cpuscope_counter_free(counter);
}

/* Its argument is its own name. */
int main(int argc, char **argv) {
    CHECK(argc == 2);
    if (!strcmp(argv[1], "child")) {
        spin_until(CHILD_CPU);
        nap(500); /* The parent must be able to read these times while the child lives. */
        return 0;
    }
    a_followed_name_is_waited_for_and_has_a_row(argv[0], argv[1]);
    a_pid_file_is_a_target_and_memory_is_known();
#ifndef _WIN32
    why_tells_what_each_process_slept_on();
    children_that_are_left_out_come_with_a_reason_and_a_remedy(argv[1]);
#endif
    a_caller_with_a_newer_header_learns_what_was_filled();
    mistakes_are_errors();
    puts("C detail: ok");
    return 0;
}
