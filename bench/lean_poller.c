/* The least that naming the processes of a command by polling can cost, as a floor for cpuscope.
 *
 *     lean_poller COMMAND...
 *
 * Once a scheduler tick it reads the newest PID and each member's clock. It opens a process's stat
 * file once, and reads it at birth and when the process has next run. It reads no memory, no
 * arguments and no cutime, and misses a late exec. At the end it prints the time that it named.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_MEMBERS = 4096, AFTER_THE_TICK_NS = 150000, SECOND_NS = 1000000000 };

struct member {
    pid_t pid;
    int stat_file; /* It is -1 once the name has been read for the second time. */
    long long cpu_ns;
};

static struct member members[MOST_MEMBERS];
static int member_count;
static long long named_ns;

/* Returns -1 if the clock cannot be read. */
static long long read_clock(clockid_t clock) {
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? (long long)time.tv_sec * SECOND_NS + time.tv_nsec : -1;
}

static long long cpu_ns_of(pid_t pid) {
    return read_clock((clockid_t)(~(unsigned)pid << 3 | 2));
}

static pid_t read_newest_pid(int file) {
    char text[16] = "";
    return pread(file, text, sizeof text - 1, 0) > 0 ? atoi(text) : 0;
}

/* Returns 0 if the process has gone. */
static pid_t read_parent(int stat_file) {
    char text[1024] = "";
    if (pread(stat_file, text, sizeof text - 1, 0) <= 0) {
        return 0;
    }
    /* The name is followed by ") S " and the parent. */
    return atoi(strrchr(text, ')') + 4);
}

static int is_ours(pid_t pid) {
    for (int at = 0; at < member_count; at++) {
        if (members[at].pid == pid) {
            return 1;
        }
    }
    return pid == getpid();
}

static void admit_if_descendant(pid_t pid) {
    char path[32];
    if (member_count == MOST_MEMBERS || cpu_ns_of(pid) < 0) {
        return;
    }
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int stat_file = open(path, O_RDONLY);
    if (is_ours(read_parent(stat_file))) {
        members[member_count++] = (struct member){pid, stat_file, 0};
    } else {
        close(stat_file);
    }
}

static void read_members(void) {
    for (int at = member_count - 1; at >= 0; at--) {
        struct member *member = &members[at];
        long long cpu_ns = cpu_ns_of(member->pid);
        if (cpu_ns != member->cpu_ns && member->stat_file >= 0) {
            read_parent(member->stat_file);
            close(member->stat_file);
            member->stat_file = -1;
        }
        if (cpu_ns < 0) {
            *member = members[--member_count];
        } else {
            named_ns += cpu_ns - member->cpu_ns;
            member->cpu_ns = cpu_ns;
        }
    }
}

int main(int count, char **words) {
    struct timespec tick;
    pid_t command;
    int newest_file = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
    pid_t newest = read_newest_pid(newest_file);
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    if (count < 2 || newest == 0 || posix_spawnp(&command, words[1], NULL, NULL, words + 1, environ)) {
        fputs("lean_poller: needs a command that can be started, and ns_last_pid\n", stderr);
        return 2;
    }
    struct pollfd exit_notice = {(int)syscall(SYS_pidfd_open, command, 0), POLLIN, 0};
    for (;;) {
        long since_tick = read_clock(CLOCK_MONOTONIC) % tick.tv_nsec;
        struct timespec pause = {0, tick.tv_nsec - since_tick + AFTER_THE_TICK_NS};
        if (ppoll(&exit_notice, 1, &pause, NULL) != 0) {
            break;
        }
        read_members();
        pid_t before = newest;
        newest = read_newest_pid(newest_file);
        for (pid_t pid = before + 1; pid <= newest; pid++) {
            admit_if_descendant(pid);
        }
    }
    int status;
    waitpid(command, &status, 0);
    fprintf(stderr, "%.3f s under a name\n", (double)named_ns / SECOND_NS);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
