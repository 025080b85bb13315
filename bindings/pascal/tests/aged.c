/* Adds 429 s to the user time that the OS tells the C library, so that a test passes
 * 2^32 * 100 ns after half a second of spinning instead of seven minutes. All that lies between
 * the OS and the Pascal program runs unchanged. On Windows the cycles are not aged, so the library
 * finds them far behind the ticks and turns to those, which are what comes in two halves. */
#define AGE_SECONDS 429

#ifdef _WIN32
#include <windows.h>

/* It leaves out the time that the program had used when it loaded this. */
static LONGLONG age = AGE_SECONDS * 10000000LL;

static BOOL WINAPI aged_times(HANDLE process, FILETIME *start, FILETIME *end, FILETIME *kernel, FILETIME *user) {
    if (!GetProcessTimes(process, start, end, kernel, user)) return FALSE;
    ULARGE_INTEGER time = {.LowPart = user->dwLowDateTime, .HighPart = user->dwHighDateTime};
    time.QuadPart += age;
    *user = (FILETIME){time.LowPart, time.HighPart};
    return TRUE;
}

/* Points cpuscope_c.dll's import of `name` at `aged`. */
static BOOL divert(const char *name, void *aged) {
    BYTE *base = (BYTE *)GetModuleHandleA("cpuscope_c.dll");
    IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    IMAGE_IMPORT_DESCRIPTOR *dll =
        (void *)(base + headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress);
    BOOL found = FALSE;
    for (DWORD old; dll->Name; dll++) {
        void *real = GetProcAddress(GetModuleHandleA((char *)base + dll->Name), name);
        for (void **slot = (void **)(base + dll->FirstThunk); *slot; slot++)
            if (*slot == real && VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &old)) {
                *slot = aged;
                found = VirtualProtect(slot, sizeof *slot, old, &old);
            }
    }
    return found;
}

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *unused) {
    if (reason != DLL_PROCESS_ATTACH) return TRUE;
    FILETIME start, end, kernel, user;
    GetProcessTimes(GetCurrentProcess(), &start, &end, &kernel, &user);
    age -= user.dwLowDateTime;
    return divert("GetProcessTimes", aged_times);
}
#else
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* For LD_PRELOAD. The CPU clocks of a process, named by its PID, have negative ids. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (!status && clock < 0) time->tv_sec += AGE_SECONDS;
    return status;
}
#endif
