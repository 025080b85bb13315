/* A bcryptprimitives.dll for the test Wine prefix. Rust programs import that DLL,
 * so it can mend three gaps in Wine while the tested binaries stay unmodified. */
#include <windows.h>
#include <winternl.h>
#include <x86intrin.h>

/* Gap 1: Rust's std needs ProcessPrng, which Wine 8.0 lacks. */
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG); /* RtlGenRandom */
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) {
    for (ULONG n; size; data += n, size -= n)
        if (!SystemFunction036(data, n = min(size, 1u << 28))) return FALSE;
    return TRUE;
}

/* Gap 2: whatever the handle, Wine's GetProcessTimes (8.0 and 10.0) gives the
 * CALLER's CPU time. Wine's process list has the true times, so use those.
 * An exited process is not listed: it gets the last times this caller saw
 * (zero if none), whereas Windows gives the exact final ones.
 * Set CROSS_WINE_STOCK=1 to see Wine's own behaviour. */
typedef struct { LARGE_INTEGER create, exit, kernel, user; } Times;
static struct Seen { struct Seen *next; DWORD pid; Times times; } *all_seen;
static SRWLOCK lock = SRWLOCK_INIT;

static void refresh(struct Seen *seen) {
    for (ULONG size = 1 << 16; size <= 1 << 26; size *= 2) {
        BYTE *list = HeapAlloc(GetProcessHeap(), 0, size);
        if (!list) return;
        BOOL ok = !NtQuerySystemInformation(SystemProcessInformation, list, size, NULL);
        for (SYSTEM_PROCESS_INFORMATION *p = (void *)list; ok; p = (void *)((BYTE *)p + p->NextEntryOffset)) {
            if (HandleToULong(p->UniqueProcessId) == seen->pid) { /* max: a dying process may read 0 */
                seen->times.kernel.QuadPart = max(seen->times.kernel.QuadPart, p->KernelTime.QuadPart);
                seen->times.user.QuadPart = max(seen->times.user.QuadPart, p->UserTime.QuadPart);
            }
            if (!p->NextEntryOffset) break;
        }
        HeapFree(GetProcessHeap(), 0, list);
        if (ok) return;
    }
}

static NTSTATUS NTAPI query(HANDLE process, PROCESSINFOCLASS what, void *out, ULONG size, ULONG *used) {
    NTSTATUS status = NtQueryInformationProcess(process, what, out, size, used);
    if (status || what != ProcessTimes) return status;
    DWORD pid = GetProcessId(process);
    if (pid == GetCurrentProcessId()) return status;
    Times *times = out;
    AcquireSRWLockExclusive(&lock);
    struct Seen *seen = all_seen;
    while (seen && (seen->pid != pid || seen->times.create.QuadPart != times->create.QuadPart))
        seen = seen->next;
    if (!seen && (seen = HeapAlloc(GetProcessHeap(), 0, sizeof *seen))) {
        *seen = (struct Seen){all_seen, pid, {.create = times->create}};
        all_seen = seen;
    }
    if (seen) {
        refresh(seen);
        times->kernel = seen->times.kernel;
        times->user = seen->times.user;
    }
    ReleaseSRWLockExclusive(&lock);
    return seen ? status : (NTSTATUS)STATUS_NO_MEMORY;
}

/* Gap 3: Wine counts no cycles. Linux has each process's time in nanoseconds,
 * so that is given as cycles of the time-stamp counter. A process that has the
 * shim tells its Linux PID through a semaphore; any other gets cycles to match
 * its listed times. CROSS_WINE_STOCK=1 turns this off too. */
static LONG64 linux_call(LONG64 number, LONG64 first, void *second) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
    return number;
}

static LONG64 linux_nanoseconds(LONG64 clock) {
    LONG64 time[2];
    return linux_call(228 /* clock_gettime */, clock, time) ? 0 : time[0] * 1000000000 + time[1];
}

/* Reads the monotonic clock and the counter together, without an interruption if it can. */
static void stamp(LONG64 *time, LONG64 *counter) {
    for (int tries = 0; tries < 100; tries++) {
        *time = linux_nanoseconds(1);
        *counter = __rdtsc();
        if (linux_nanoseconds(1) - *time < 5000) return;
    }
}

static double cycles_per_nanosecond;

static BOOL WINAPI calibrate(PINIT_ONCE once, void *parameter, void **context) {
    LONG64 start, first, end, last;
    stamp(&start, &first);
    Sleep(5);
    stamp(&end, &last);
    cycles_per_nanosecond = (double)(last - first) / (end - start);
    return TRUE;
}

static const char *semaphore_name(char name[static 20], DWORD pid) {
    lstrcpyA(name, "wine-shim-........");
    for (int digit = 0; digit < 8; digit++) name[10 + digit] = 'a' + (pid >> 4 * digit & 15);
    return name;
}

NTSTATUS NTAPI NtQuerySemaphore(HANDLE, int, void *, ULONG, ULONG *);

/* Zero if the process has no shim, or has not loaded it yet. Asking takes three
 * calls to Wine's server, so an answer that cannot change any more is kept. */
static LONG linux_pid(DWORD pid, LONG64 created) {
    static struct Answer { DWORD pid; LONG64 created; LONG linux_pid; } answers[1024];
    AcquireSRWLockExclusive(&lock);
    struct Answer *answer = &answers[pid / 4 % 1024];
    if (answer->pid != pid || answer->created != created) {
        char name[20];
        LONG counts[2] = {0}; /* the current one, and the highest */
        HANDLE semaphore = OpenSemaphoreA(SEMAPHORE_ALL_ACCESS, FALSE, semaphore_name(name, pid));
        if (semaphore) {
            NtQuerySemaphore(semaphore, 0, counts, sizeof counts, NULL);
            CloseHandle(semaphore);
        }
        LONG64 now, ten_seconds = 100000000;
        GetSystemTimeAsFileTime((FILETIME *)&now);
        BOOL is_final = semaphore || now - created > ten_seconds;
        *answer = (struct Answer){pid, is_final ? created : -1, counts[1]};
    }
    LONG found = answer->linux_pid;
    ReleaseSRWLockExclusive(&lock);
    return found;
}

static ULONG64 cycles_of(LONG linux_pid, LONG64 listed_100ns) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, calibrate, NULL, NULL);
    LONG64 cpu_clock = ~(LONG64)linux_pid * 8 | 2;
    return (linux_pid ? linux_nanoseconds(cpu_clock) : listed_100ns * 100) * cycles_per_nanosecond;
}

static BOOL WINAPI query_cycles(HANDLE process, ULONG64 *cycles) {
    Times times = {0};
    if (NtQueryInformationProcess(process, ProcessTimes, &times, sizeof times, NULL)) return FALSE;
    LONG pid = linux_pid(GetProcessId(process), times.create.QuadPart);
    if (!pid && query(process, ProcessTimes, &times, sizeof times, NULL)) return FALSE;
    *cycles = cycles_of(pid, times.kernel.QuadPart + times.user.QuadPart);
    return TRUE;
}

static NTSTATUS NTAPI query_system(SYSTEM_INFORMATION_CLASS what, void *out, ULONG size, ULONG *used) {
    NTSTATUS status = NtQuerySystemInformation(what, out, size, used);
    if (status || what != SystemProcessInformation) return status;
    for (SYSTEM_PROCESS_INFORMATION *p = out;; p = (void *)((BYTE *)p + p->NextEntryOffset)) {
        LONG64 listed = p->KernelTime.QuadPart + p->UserTime.QuadPart;
        LONG pid = linux_pid(HandleToULong(p->UniqueProcessId), p->CreateTime.QuadPart);
        *(ULONG64 *)((BYTE *)p + 24) = cycles_of(pid, listed);
        if (!p->NextEntryOffset) return status;
    }
}

/* Points a module's import of a function at another. NULL is the program itself. */
static BOOL redirect(const char *module, const char *library, const char *function, void *to) {
    void *real = GetProcAddress(GetModuleHandleA(library), function);
    BYTE *base = (BYTE *)GetModuleHandleA(module);
    IMAGE_NT_HEADERS *nt = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    IMAGE_IMPORT_DESCRIPTOR *dll =
        (void *)(base + nt->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress);
    for (DWORD old; dll->Name; dll++)
        for (void **slot = (void **)(base + dll->FirstThunk); *slot; slot++)
            if (*slot == real && VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &old)) {
                *slot = to;
                return VirtualProtect(slot, sizeof *slot, old, &old);
            }
    return FALSE;
}

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *unused) {
    if (reason != DLL_PROCESS_ATTACH || GetEnvironmentVariableA("CROSS_WINE_STOCK", NULL, 0)) return TRUE;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, "bcryptprimitives", &self);
    char name[20];
    CreateSemaphoreA(NULL, 0, linux_call(39 /* getpid */, 0, NULL), semaphore_name(name, GetCurrentProcessId()));
    /* A program that has the library in a DLL imports neither, and gets no cycles. */
    if (redirect(NULL, "ntdll", "NtQuerySystemInformation", query_system))
        redirect(NULL, "kernel32", "QueryProcessCycleTime", query_cycles);
    /* It is better not to start than to measure the wrong process. */
    return redirect("kernelbase", "ntdll", "NtQueryInformationProcess", query);
}
