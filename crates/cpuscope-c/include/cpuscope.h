/* cpuscope: how much CPU is this process using? Link with -lcpuscope_c.
 *
 * A call that returns anything but CPUSCOPE_OK leaves its result struct as it was.
 * A null pointer is CPUSCOPE_INVALID_INPUT unless a call allows it, and a panic is CPUSCOPE_OTHER.
 * Counters are independent of each other; each may be used by one thread at a time.
 * If your program traps on floating-point exceptions, mask them around each call.
 * This header suits C99 and C++.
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
 * A flag of a counter: include all descendants, even short-lived and orphaned ones.
 * Windows can miss those, and `is_complete` then says so.
 */
#define CPUSCOPE_TREE 1

/**
 * A flag of a counter: wait for a target that is not there, and find it again after a restart.
 * While nothing matches, a reading is `CPUSCOPE_NOT_FOUND`. It changes nothing for a PID.
 */
#define CPUSCOPE_FOLLOW 2

/**
 * A flag of a counter: tell the time spent waiting, throttled and blocked. It reads every thread.
 */
#define CPUSCOPE_WHY 4

/**
 * A flag of a counter: a row for each thread. A counter has at most one `CPUSCOPE_BY_` flag.
 */
#define CPUSCOPE_BY_THREAD 256

/**
 * A flag of a counter: a row for all the threads whose names differ only in their numbering.
 */
#define CPUSCOPE_BY_POOL 512

/**
 * A flag of a counter: a row for each process.
 */
#define CPUSCOPE_BY_PROCESS 1024

/**
 * A flag of a counter: a row for all the processes of one name.
 */
#define CPUSCOPE_BY_PROGRAM 2048

/**
 * A kind of target: the processes that answer to a whole name, such as "postgres", summed.
 */
#define CPUSCOPE_TARGET_NAME 1

/**
 * A kind of target: the processes whose PIDs are in a file.
 */
#define CPUSCOPE_TARGET_PID_FILE 2

/**
 * A kind of target: a cgroup and those below it, by its path (Linux).
 */
#define CPUSCOPE_TARGET_CGROUP 3

/**
 * A kind of target: a systemd unit (Linux).
 */
#define CPUSCOPE_TARGET_UNIT 4

/**
 * A kind of target: a Docker, Podman or Kubernetes container, by its name or id (Linux).
 */
#define CPUSCOPE_TARGET_CONTAINER 5

/**
 * A kind of target: the processes of a user, by name or uid (Linux and macOS).
 */
#define CPUSCOPE_TARGET_USER 6

/**
 * Stands for a time or a size that is not known. Only signed fields can hold it.
 */
#define CPUSCOPE_UNKNOWN -1

/**
 * A cause of sleep, as an index: uninterruptible sleep for storage or paging.
 */
#define CPUSCOPE_CAUSE_DISK 0

/**
 * A futex, file lock or semaphore. From outside, a condition variable looks the same.
 */
#define CPUSCOPE_CAUSE_LOCK 1

/**
 * A socket, pipe or terminal, in either direction, or `poll` and its kind.
 */
#define CPUSCOPE_CAUSE_INPUT 2

/**
 * `wait` and its kind, and `vfork`.
 */
#define CPUSCOPE_CAUSE_CHILD 3

/**
 * A plain sleep.
 */
#define CPUSCOPE_CAUSE_TIMER 4

/**
 * A stop signal, a debugger or a freezer.
 */
#define CPUSCOPE_CAUSE_STOPPED 5

/**
 * Memory, or a cause that is not known or may not be read.
 */
#define CPUSCOPE_CAUSE_OTHER 6

/**
 * How many causes there are. It never changes.
 */
#define CPUSCOPE_CAUSES 7

/**
 * Reads one target again and again.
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
    /**
     * The process, or the root of the tree. 0 if several processes match.
     */
    uint32_t pid;
    /**
     * With a `CPUSCOPE_BY_` flag: how many rows `cpuscope_counter_row` has for this reading.
     */
    uint32_t row_count;
    /**
     * If the total is not complete: the flag that would mend it, `CPUSCOPE_TREE` or
     * `CPUSCOPE_FOLLOW`, or 0 if none would.
     */
    uint32_t remedy;
    /**
     * 1 if a followed target came back, as new processes, within this window.
     */
    uint32_t is_restart;
    /**
     * Time that is known to be left out of `cpu_time_ns`, and that the remedy would bring in.
     * This and every signed field below is `CPUSCOPE_UNKNOWN` if it is not known.
     */
    int64_t left_out_time_ns;
    /**
     * The time of children that the target reaped in this window, if that is not in the total.
     */
    int64_t exited_children_time_ns;
    /**
     * Resident memory, summed over the live processes.
     */
    int64_t rss_bytes;
    /**
     * The memory of several processes, with each shared page divided among its users (Linux).
     */
    int64_t pss_bytes;
    /**
     * The most resident memory that any one process is known to have held since the counter began.
     */
    int64_t peak_rss_bytes;
    /**
     * 0 if `peak_rss_bytes` is only a lower bound.
     */
    uint32_t is_peak_rss_complete;
    /**
     * 0 if the times below are only lower bounds, because threads came and went unseen.
     */
    uint32_t is_waiting_complete;
    /**
     * With `CPUSCOPE_WHY`: time spent waiting for a CPU, summed over threads.
     */
    int64_t waiting_time_ns;
    /**
     * With `CPUSCOPE_WHY`: time held back by a quota, summed over threads.
     */
    int64_t throttled_time_ns;
    /**
     * With `CPUSCOPE_WHY`: time spent asleep, summed over threads, for each `CPUSCOPE_CAUSE_`.
     * The sum is measured, and its division is sampled.
     */
    int64_t blocked_time_ns[CPUSCOPE_CAUSES];
    /**
     * The part of each that belongs to threads that never ran in the window, such as an idle pool.
     */
    int64_t idle_time_ns[CPUSCOPE_CAUSES];
    /**
     * At how many moments the threads' states were read. With only a few, the causes are rough.
     * They are read while `cpuscope_counter_next_usage` waits, so prefer that call.
     */
    uint32_t state_samples;
    /**
     * How many threads `blocked_time_ns` is summed over. 0 without `CPUSCOPE_WHY`.
     */
    uint32_t sampled_threads;
    /**
     * 1 if `pss_bytes` is worked out from resident sizes, because the kernel's costs too much.
     */
    uint32_t is_pss_estimate;
    /**
     * 0 if `joint_peak_bytes` is only a lower bound.
     */
    uint32_t is_joint_peak_complete;
    /**
     * The most that the processes are known to have held together since the counter began.
     */
    int64_t joint_peak_bytes;
    /**
     * The part of the time of `CPUSCOPE_CAUSE_INPUT` that was spent writing to a full pipe or socket.
     */
    int64_t output_time_ns;
    /**
     * The part of the time of `CPUSCOPE_CAUSE_OTHER` that was for reclaim, swap or a memory limit.
     */
    int64_t memory_time_ns;
} cpuscope_usage;

/**
 * The share of a reading that one thread, pool, process or program used.
 */
typedef struct cpuscope_row {
    /**
     * Set this to `sizeof(cpuscope_row)`. It works as in `cpuscope_usage`.
     */
    uint32_t size;
    /**
     * The process, in a breakdown by process or by thread. Otherwise 0.
     */
    uint32_t pid;
    /**
     * The thread, in a breakdown by thread. Otherwise 0.
     */
    uint64_t tid;
    /**
     * Its share of the reading's CPU time. The rows add up to that.
     */
    uint64_t cpu_time_ns;
    /**
     * How much of `cpu_time_ns` is an estimate.
     */
    uint64_t estimated_time_ns;
    /**
     * How many processes or threads used that time. 0 if none of them was seen.
     */
    uint32_t count;
    /**
     * 0 if `count` may be too low, because processes came and went unseen.
     */
    uint32_t is_count_complete;
    /**
     * With `CPUSCOPE_WHY`, these three are its shares of the reading's, or `CPUSCOPE_UNKNOWN`.
     */
    int64_t waiting_time_ns;
    /**
     * See `waiting_time_ns`.
     */
    int64_t throttled_time_ns;
    /**
     * See `waiting_time_ns`.
     */
    int64_t blocked_time_ns[CPUSCOPE_CAUSES];
    /**
     * What a process or a program held at the end of the window, or `CPUSCOPE_UNKNOWN`.
     */
    int64_t memory_bytes;
    /**
     * The most that its largest process was seen to hold, or `CPUSCOPE_UNKNOWN`.
     */
    int64_t peak_rss_bytes;
} cpuscope_row;

/**
 * Something that limited a target, with its culprit and what to try next.
 *
 * The texts are UTF-8, and last until the counter gives another reading or is freed. They hold names
 * that processes chose, so escape them before you show them.
 */
typedef struct cpuscope_finding {
    /**
     * Set this to `sizeof(cpuscope_finding)`. It works as in `cpuscope_usage`.
     */
    uint32_t size;
    /**
     * The culprit's process, or 0.
     */
    uint32_t pid;
    /**
     * The part of the working threads' time that it accounts for, from 0 to 1.
     */
    double share;
    /**
     * What it says, such as "busy", "serial", "peer" or "quota".
     */
    const char *kind;
    /**
     * One sentence for people. The wording may change.
     */
    const char *text;
    /**
     * The culprit's name, or null.
     */
    const char *name;
    /**
     * The culprit's address and port, or null.
     */
    const char *address;
    /**
     * A command or a step to try, or null.
     */
    const char *next;
} cpuscope_finding;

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
 * Pins the identity of process `pid` and takes the baseline. `flags` is 0, or flags such as
 * `CPUSCOPE_TREE | CPUSCOPE_BY_PROGRAM`.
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
 * Like `cpuscope_counter_new`, for a `target` of a `kind` such as `CPUSCOPE_TARGET_NAME`.
 * The text is UTF-8, but for a path on Unix. `CPUSCOPE_NOT_FOUND` if nothing matches.
 *
 * # Safety
 *
 * `target` must end with a null byte, and `counter` must point to a variable.
 */
cpuscope_status cpuscope_counter_find(uint32_t kind,
                                      const char *target,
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
 * Gives row `index` of the latest reading, which has `row_count` of them, largest first.
 *
 * Unless `name` is null, `*name` becomes the row's name, or null for time that has none. It is
 * UTF-8, and lasts until the counter gives another reading or is freed. The process chose it, so
 * escape it before you show it.
 *
 * # Safety
 *
 * `counter` must not have been freed, and `row->size` must be set.
 */
cpuscope_status cpuscope_counter_row(struct cpuscope_counter *counter,
                                     uint32_t index,
                                     struct cpuscope_row *row,
                                     const char **name);

/**
 * Why the total of the latest reading is not complete, in words for people, or null if it is
 * complete or there is none. Unlike `cpuscope_last_message`, it lasts until the counter gives
 * another reading or is freed.
 *
 * # Safety
 *
 * `counter` must not have been freed.
 */
const char *cpuscope_counter_incomplete_reason(const struct cpuscope_counter *counter);

/**
 * With `CPUSCOPE_WHY`: gives finding `index` of the latest reading, the most important first.
 * `CPUSCOPE_NOT_FOUND` once there are no more. Findings need a reading of a second or more, from
 * `cpuscope_counter_next_usage`.
 *
 * # Safety
 *
 * `counter` must not have been freed, and `finding->size` must be set.
 */
cpuscope_status cpuscope_counter_finding(struct cpuscope_counter *counter,
                                         uint32_t index,
                                         struct cpuscope_finding *finding);

/**
 * Gives a count or a size of the latest reading by its key in a recording, such as
 * "wakeups". `*value` becomes `CPUSCOPE_UNKNOWN` if the reading does not have it.
 * `CPUSCOPE_INVALID_INPUT` if this version has no such key.
 *
 * # Safety
 *
 * `counter` must not have been freed, `key` must end with a null byte, and `value` must point to a
 * variable.
 */
cpuscope_status cpuscope_counter_quantity(struct cpuscope_counter *counter,
                                          const char *key,
                                          int64_t *value);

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
