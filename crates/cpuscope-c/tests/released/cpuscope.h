/* cpuscope: how much CPU is this process using? Link with -lcpuscope_c.
 *
 * A call that returns anything but CPUSCOPE_OK leaves its result struct as it was.
 * Counters are independent of each other; each may be used by one thread at a time.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef CPUSCOPE_H
#define CPUSCOPE_H

/* Made by cbindgen. To change it, edit the Rust source and run `.ci/steps/c-and-pascal --rewrite`. */

#include <stdint.h>

/**
 * A good window for `cpuscope_measure`.
 */
#define CPUSCOPE_DEFAULT_WINDOW_MS 750

/**
 * A good minimum interval for `cpuscope_counter_new`.
 */
#define CPUSCOPE_DEFAULT_MIN_INTERVAL_MS 250

/**
 * A flag of `cpuscope_counter_new`: include all descendants, even short-lived and orphaned ones.
 * Windows can miss those, so there `is_complete` is always 0.
 */
#define CPUSCOPE_TREE 1

/**
 * Reads one process or tree again and again.
 */
typedef struct cpuscope_counter cpuscope_counter;

/**
 * How a call went. Later versions may add codes, so take any unknown one as a failure.
 */
typedef int32_t cpuscope_status;

/**
 * A reading: the CPU time that a target used between two samples.
 */
typedef struct cpuscope_usage {
    /**
     * Set this to `sizeof(cpuscope_usage)`. Later versions may add fields at the end: the library
     * writes no more than `size` bytes, and sets it to the number that it wrote.
     */
    uint32_t size;
    /**
     * How many live processes the target had at the end of the window.
     */
    uint32_t processes;
    /**
     * 100 is one busy logical CPU. It is never capped.
     */
    double percent_of_core;
    /**
     * 100 is every logical CPU busy.
     */
    double percent_of_machine;
    /**
     * 100 is all that the target's affinity and quotas allow. NaN if that is unknown.
     */
    double percent_of_limit;
    /**
     * User plus system time.
     */
    uint64_t cpu_time_ns;
    /**
     * The part spent in user mode.
     */
    uint64_t user_time_ns;
    /**
     * The part spent in the kernel.
     */
    uint64_t system_time_ns;
    /**
     * The window as measured, less any time that the machine slept. Never 0.
     */
    uint64_t elapsed_ns;
    /**
     * How far `cpu_time_ns` may be from the truth, either way.
     */
    uint64_t uncertainty_ns;
    /**
     * The wall clock at the end of the window, since 1970 UTC. A repeated reading keeps it.
     */
    int64_t unix_time_ns;
    /**
     * 0 if the total is known to miss something; `cpuscope_last_message` then says what.
     */
    uint32_t is_complete;
    /**
     * 1 if the target ended within this window.
     */
    uint32_t is_final;
} cpuscope_usage;

/**
 * The cumulative CPU time of a target at one instant.
 */
typedef struct cpuscope_sample {
    /**
     * Set this to `sizeof(cpuscope_sample)`. It works as in `cpuscope_usage`.
     */
    uint32_t size;
    /**
     * 1 if the target has ended, so that these are its last totals.
     */
    uint32_t is_final;
    /**
     * User plus system time since the process began, or for a tree since the counter did. A tree's
     * may miss something, and only a `cpuscope_usage` says when.
     */
    uint64_t cpu_time_ns;
    /**
     * The part spent in user mode.
     */
    uint64_t user_time_ns;
    /**
     * The part spent in the kernel.
     */
    uint64_t system_time_ns;
    /**
     * The wall clock when the sample was taken, since 1970 UTC. Work out no rate from it: it can
     * be stepped, and runs on while the machine sleeps.
     */
    int64_t unix_time_ns;
} cpuscope_sample;

/**
 * The call did what was asked.
 */
#define CPUSCOPE_OK 0

/**
 * There is no reading until the minimum interval has passed.
 */
#define CPUSCOPE_NOT_YET 1

/**
 * There is no such process.
 */
#define CPUSCOPE_NOT_FOUND 2

/**
 * The target has ended.
 */
#define CPUSCOPE_EXITED 3

/**
 * The OS refuses to tell.
 */
#define CPUSCOPE_PERMISSION_DENIED 4

/**
 * This OS or machine cannot do what was asked.
 */
#define CPUSCOPE_UNSUPPORTED 5

/**
 * An argument makes no sense, such as a null pointer, PID 0 or a `size` that was not set.
 */
#define CPUSCOPE_INVALID_INPUT 6

/**
 * Any other failure.
 */
#define CPUSCOPE_OTHER 7

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * The version of the library, such as "0.1.0". The string is static.
 */
const char *cpuscope_version(void);

/**
 * Blocks for `window_ms` and gives the usage of process `pid` during it.
 * `CPUSCOPE_EXITED` if the process ends meanwhile.
 *
 * # Safety
 *
 * `usage->size` must be set.
 */
cpuscope_status cpuscope_measure(uint32_t pid, uint32_t window_ms, struct cpuscope_usage *usage);

/**
 * Pins the identity of process `pid` and takes the baseline. `flags` is 0 or `CPUSCOPE_TREE`.
 * `*counter` becomes a counter for `cpuscope_counter_free` to release, or null on failure.
 *
 * # Safety
 *
 * `counter` must point to a variable.
 */
cpuscope_status cpuscope_counter_new(uint32_t pid,
                                     uint32_t flags,
                                     uint32_t min_interval_ms,
                                     struct cpuscope_counter **counter);

/**
 * Gives the usage since the last fresh reading. Never blocks.
 *
 * Within the minimum interval it repeats that reading, or returns `CPUSCOPE_NOT_YET` if there
 * is none. When the target exits it gives the last partial reading once, if the OS still has
 * the totals, and returns `CPUSCOPE_EXITED` from then on.
 *
 * # Safety
 *
 * `counter` must not have been freed, and `usage->size` must be set.
 */
cpuscope_status cpuscope_counter_usage(struct cpuscope_counter *counter,
                                       struct cpuscope_usage *usage);

/**
 * Blocks until the next deadline, or until the target exits, and gives the usage since the
 * last fresh reading. Deadlines are `interval_ms` apart and do not drift.
 *
 * # Safety
 *
 * `counter` must not have been freed, and `usage->size` must be set.
 */
cpuscope_status cpuscope_counter_next_usage(struct cpuscope_counter *counter,
                                            uint32_t interval_ms,
                                            struct cpuscope_usage *usage);

/**
 * Gives the cumulative times, always fresh. Leaves the baseline alone.
 *
 * # Safety
 *
 * `counter` must not have been freed, and `sample->size` must be set.
 */
cpuscope_status cpuscope_counter_sample(struct cpuscope_counter *counter,
                                        struct cpuscope_sample *sample);

/**
 * Gives the caller's own value, which the library never interprets. It is 0 until set.
 *
 * # Safety
 *
 * `counter` must not have been freed, and `tag` must point to a variable.
 */
cpuscope_status cpuscope_counter_tag(struct cpuscope_counter *counter, uint64_t *tag);

/**
 * Sets the caller's own value.
 *
 * # Safety
 *
 * `counter` must not have been freed.
 */
cpuscope_status cpuscope_counter_set_tag(struct cpuscope_counter *counter, uint64_t tag);

/**
 * Releases a counter and all that it holds. Null is allowed. It leaves `cpuscope_last_message`
 * alone, so you can clean up first and report afterwards.
 *
 * # Safety
 *
 * `counter` must not have been freed.
 */
void cpuscope_counter_free(struct cpuscope_counter *counter);

/**
 * What a status means, in a few words. The string is static and never null.
 */
const char *cpuscope_status_message(cpuscope_status status);

/**
 * Why this thread's latest call failed, or why the reading that it gave is not complete, with
 * the remedy where there is one. Otherwise it is empty. The string is UTF-8, is never null, and
 * lasts until the thread ends or makes another call that returns a status.
 */
const char *cpuscope_last_message(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CPUSCOPE_H */
