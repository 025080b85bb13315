/* The released C interface as a C program meets it, on Linux and Windows.
 *
 * It is built with released/cpuscope.h too, which is never edited, so it uses nothing newer. */
#include "support.h"

static void a_reading_is_the_time_that_was_used(void) {
    cpuscope_usage usage = {.size = sizeof usage};
    cpuscope_sample sample = {.size = sizeof sample};
    int64_t earliest = own_cpu();
    cpuscope_counter *counter = open_counter(getpid(), 0, 0);
    spin_until(own_cpu() + 200 * MS);
    CHECK(cpuscope_counter_usage(counter, &usage) == CPUSCOPE_OK);
    CHECK((int64_t)usage.cpu_time_ns >= 200 * MS - SLACK);
    CHECK((int64_t)usage.cpu_time_ns <= own_cpu() - earliest + SLACK);
    CHECK(usage.cpu_time_ns == usage.user_time_ns + usage.system_time_ns);
    double error = usage.percent_of_core - 100.0 * usage.cpu_time_ns / usage.elapsed_ns;
    CHECK(error > -1e-6 && error < 1e-6);
    CHECK(usage.percent_of_machine > 0 && usage.percent_of_machine <= usage.percent_of_core);
    CHECK(usage.processes == 1 && usage.is_complete && !usage.is_final);

    earliest = own_cpu();
    CHECK(cpuscope_counter_sample(counter, &sample) == CPUSCOPE_OK);
    CHECK((int64_t)sample.cpu_time_ns >= earliest - SLACK && (int64_t)sample.cpu_time_ns <= own_cpu() + SLACK);
    CHECK(sample.unix_time_ns >= usage.unix_time_ns && !sample.is_final);
    cpuscope_counter_free(counter);

    CHECK(cpuscope_measure(getpid(), 50, &usage) == CPUSCOPE_OK);
    CHECK(usage.unix_time_ns >= sample.unix_time_ns + 45 * MS);
}

static void the_minimum_interval_gives_not_yet_and_then_repeats(void) {
    cpuscope_usage first = {.size = sizeof first, .percent_of_core = -1}, again = {.size = sizeof again};
    cpuscope_counter *counter = open_counter(getpid(), 0, 3600000);
    CHECK(cpuscope_counter_usage(counter, &first) == CPUSCOPE_NOT_YET);
    CHECK(first.percent_of_core == -1);
    CHECK(cpuscope_counter_next_usage(counter, 20, &first) == CPUSCOPE_OK);
    CHECK(!*cpuscope_last_message());
    CHECK(cpuscope_counter_usage(counter, &again) == CPUSCOPE_OK);
    CHECK(!memcmp(&first, &again, sizeof first));
    cpuscope_counter_free(counter);
}

static void a_tree_has_its_child_and_a_child_ends(const char *self) {
    cpuscope_usage usage = {.size = sizeof usage};
    cpuscope_sample sample = {.size = sizeof sample};
    int64_t earliest = own_cpu();
    cpuscope_counter *tree = open_counter(getpid(), CPUSCOPE_TREE, 0);
    Child child = start(self);
    cpuscope_counter *alone = open_counter(pid_of(child), 0, 0);
    cpuscope_status status;
    int64_t tree_cpu = 0;
    while ((status = cpuscope_counter_next_usage(alone, 100, &usage)) == CPUSCOPE_OK) {
        CHECK(cpuscope_counter_sample(tree, &sample) == CPUSCOPE_OK);
        tree_cpu = (int64_t)sample.cpu_time_ns;
    }
    CHECK(status == CPUSCOPE_EXITED && strstr(cpuscope_last_message(), "exited"));
    CHECK(tree_cpu >= CHILD_CPU - SLACK && tree_cpu <= CHILD_CPU + own_cpu() - earliest + 2 * SLACK);
    reap(child);
    CHECK(cpuscope_counter_usage(alone, &usage) == CPUSCOPE_EXITED);
    cpuscope_counter_free(alone);
    cpuscope_counter_free(tree);
    CHECK(strstr(cpuscope_last_message(), "exited"));
}

static void a_tag_keeps_all_its_bits(void) {
    uint64_t tag = 1;
    cpuscope_counter *counter = open_counter(getpid(), 0, 0);
    CHECK(cpuscope_counter_tag(counter, &tag) == CPUSCOPE_OK && tag == 0);
    CHECK(cpuscope_counter_set_tag(counter, UINT64_MAX - 1) == CPUSCOPE_OK);
    CHECK(cpuscope_counter_tag(counter, &tag) == CPUSCOPE_OK && tag == UINT64_MAX - 1);
    cpuscope_counter_free(counter);
}

static void nothing_is_written_past_the_caller_s_struct(void) {
    struct { cpuscope_usage usage; uint64_t neighbour; } memory = {{.size = sizeof(cpuscope_usage)}, 77};
    CHECK(cpuscope_measure(getpid(), 20, &memory.usage) == CPUSCOPE_OK);
    CHECK(memory.usage.size == sizeof(cpuscope_usage) && memory.neighbour == 77);
}

static void mistakes_are_errors(void) {
    cpuscope_usage usage = {.size = sizeof usage}, unsized = {0};
    cpuscope_sample sample = {.size = sizeof sample};
    cpuscope_counter *counter = open_counter(getpid(), 0, 0), *none = counter;
    uint64_t tag;
    REFUSED(cpuscope_measure(getpid(), 20, NULL), "`usage`");
    REFUSED(cpuscope_measure(getpid(), 20, &unsized), "sizeof(cpuscope_usage)");
    REFUSED(cpuscope_measure(getpid(), 0, &usage), "1ms");
    REFUSED(cpuscope_measure(0, 20, &usage), "PID");
    REFUSED(cpuscope_counter_new(getpid(), 0, 0, NULL), "`counter`");
    REFUSED(cpuscope_counter_new(getpid(), 0x80000000, 0, &none), "flags");
    CHECK(none == NULL);
    REFUSED(cpuscope_counter_usage(NULL, &usage), "`counter`");
    REFUSED(cpuscope_counter_usage(counter, NULL), "`usage`");
    REFUSED(cpuscope_counter_next_usage(NULL, 20, &usage), "`counter`");
    REFUSED(cpuscope_counter_next_usage(counter, 20, NULL), "`usage`");
    REFUSED(cpuscope_counter_sample(NULL, &sample), "`counter`");
    REFUSED(cpuscope_counter_sample(counter, NULL), "`sample`");
    REFUSED(cpuscope_counter_tag(NULL, &tag), "`counter`");
    REFUSED(cpuscope_counter_tag(counter, NULL), "`tag`");
    REFUSED(cpuscope_counter_set_tag(NULL, 1), "`counter`");
    cpuscope_counter_free(NULL);
    cpuscope_counter_free(counter);

    CHECK(cpuscope_counter_new(4194300, 0, 0, &none) == CPUSCOPE_NOT_FOUND);
    CHECK(strstr(cpuscope_last_message(), "4194300"));
    for (cpuscope_status status = CPUSCOPE_OK; status <= CPUSCOPE_OTHER; status++)
        CHECK(strcmp(cpuscope_status_message(status), cpuscope_status_message(-1)));
    CHECK(strchr(cpuscope_version(), '.'));
}

#ifndef _WIN32
static void a_forked_child_is_refused_an_inherited_counter_and_can_make_its_own(void) {
    cpuscope_usage usage = {.size = sizeof usage};
    cpuscope_sample sample = {.size = sizeof sample};
    cpuscope_counter *inherited = open_counter(getpid(), CPUSCOPE_TREE, 0);
    int status;
    pid_t child = fork();
    if (!child) {
        alarm(60);
        cpuscope_counter *own = open_counter(getpid(), CPUSCOPE_TREE, 0);
        REFUSED(cpuscope_counter_usage(inherited, &usage), "fork");
        REFUSED(cpuscope_counter_next_usage(inherited, 20, &usage), "fork");
        REFUSED(cpuscope_counter_sample(inherited, &sample), "fork");
        cpuscope_counter_free(inherited);
        spin_until(100 * MS);
        CHECK(cpuscope_counter_next_usage(own, 20, &usage) == CPUSCOPE_OK);
        CHECK((int64_t)usage.cpu_time_ns >= 50 * MS && (int64_t)usage.cpu_time_ns <= own_cpu() + SLACK);
        cpuscope_counter_free(own);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(cpuscope_counter_usage(inherited, &usage) == CPUSCOPE_OK);
    CHECK((int64_t)usage.cpu_time_ns >= 100 * MS - SLACK);
    cpuscope_counter_free(inherited);
}
#endif

int main(int argc, char **argv) {
    if (argc > 1) {
        spin_until(CHILD_CPU);
        nap(500); /* The parent must be able to read these times while the child lives. */
        return 0;
    }
    a_reading_is_the_time_that_was_used();
    the_minimum_interval_gives_not_yet_and_then_repeats();
    a_tree_has_its_child_and_a_child_ends(argv[0]);
    a_tag_keeps_all_its_bits();
    nothing_is_written_past_the_caller_s_struct();
    mistakes_are_errors();
#ifndef _WIN32
    a_forked_child_is_refused_an_inherited_counter_and_can_make_its_own();
#endif
    puts("C interface: ok");
    return 0;
}
