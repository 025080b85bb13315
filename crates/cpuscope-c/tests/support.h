/* What the C tests need of the OS, on Linux and Windows. */
#define _POSIX_C_SOURCE 200809L
#include <cpuscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MS 1000000LL
#define CHECK(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, cpuscope_last_message()), exit(1)))

#define REFUSED(call, words) CHECK((call) == CPUSCOPE_INVALID_INPUT && strstr(cpuscope_last_message(), words))

#ifdef _WIN32
#include <process.h>
#include <windows.h>

/* Windows counts in ticks of 15.6 ms, for user and system time each. */
#define SLACK (70 * MS)
typedef HANDLE Child;

static inline int64_t own_cpu(void) {
    ULARGE_INTEGER unused, kernel, user;
    GetProcessTimes(GetCurrentProcess(), (FILETIME *)&unused, (FILETIME *)&unused, (FILETIME *)&kernel,
                    (FILETIME *)&user);
    return (int64_t)(kernel.QuadPart + user.QuadPart) * 100;
}
static inline void nap(int ms) { Sleep(ms); }
static inline Child start(const char *self) { return (HANDLE)_spawnl(_P_NOWAIT, self, self, "child", NULL); }
static inline uint32_t pid_of(Child child) { return GetProcessId(child); }
static inline void reap(Child child) { WaitForSingleObject(child, INFINITE), CloseHandle(child); }
#else
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SLACK (25 * MS)
typedef pid_t Child;

static inline int64_t own_cpu(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}
static inline void nap(int ms) { nanosleep(&(struct timespec){ms / 1000, ms % 1000 * MS}, NULL); }
static inline Child start(const char *self) {
    pid_t child = fork();
    if (!child) execl(self, self, "child", (char *)NULL), _exit(127);
    return child;
}
static inline uint32_t pid_of(Child child) { return (uint32_t)child; }
static inline void reap(Child child) { waitpid(child, NULL, 0); }
#endif

#define CHILD_CPU (400 * MS)

static inline void spin_until(int64_t cpu) {
    while (own_cpu() < cpu)
        for (volatile int i = 0; i < 20000; i++) {}
}

static inline cpuscope_counter *open_counter(uint32_t pid, uint32_t flags, uint32_t min_interval_ms) {
    cpuscope_counter *counter;
    CHECK(cpuscope_counter_new(pid, flags, min_interval_ms, &counter) == CPUSCOPE_OK);
    return counter;
}
