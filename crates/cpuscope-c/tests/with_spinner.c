/* with-spinner PROGRAM ARGUMENT...: spins while a program runs, and gives it our PID in place of
 * the argument "PID". So a program has a busy process to measure, on Linux or Windows. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <string.h>
#include <time.h>

#ifdef _WIN32
#include <process.h>
#include <windows.h>
#else
#include <sys/wait.h>
#include <unistd.h>
#endif

int main(int argc, char **argv) {
    char pid[16];
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    for (int i = 2; i < argc; i++)
        if (!strcmp(argv[i], "PID")) argv[i] = pid;
    if (argc < 2) return 2;

#ifdef _WIN32
    HANDLE child = (HANDLE)_spawnv(_P_NOWAIT, argv[1], (const char *const *)argv + 1);
    if (child == INVALID_HANDLE_VALUE) return 127;
    DWORD status = STILL_ACTIVE;
#define RUNNING (GetExitCodeProcess(child, &status) && status == STILL_ACTIVE)
#else
    pid_t child = fork();
    if (!child) execvp(argv[1], argv + 1), _exit(127);
    int status = 1;
#define RUNNING (waitpid(child, &status, WNOHANG) == 0)
#endif

    for (time_t give_up = time(NULL) + 120; RUNNING;) {
        if (time(NULL) > give_up) return 124;
        for (volatile int i = 0; i < 5000000; i++) {}
    }
    return status != 0;
}
