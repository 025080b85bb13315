/* Gives Wine the accounts of CPU time that Windows has, so that the tests run the unmodified product.
 *
 * It is built as bcryptprimitives.dll, which every Rust program imports and Wine 8 lacks. When it is
 * loaded, it points the imports of the other modules at the functions below. With CROSS_WINE_STOCK=1
 * it adds only what a program needs to start, and cpuscope must then refuse to measure. */
#include <string.h>
#include <windows.h>
#include <winternl.h>
#include <x86intrin.h>

/* Two functions that Wine 8 lacks. */

BOOLEAN NTAPI SystemFunction036(PVOID, ULONG); /* RtlGenRandom */
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) {
    for (ULONG n; size; data += n, size -= n)
        if (!SystemFunction036(data, n = min(size, 1u << 28))) return FALSE;
    return TRUE;
}

#ifdef _WIN64
enum { LINUX_GETPID = 39, LINUX_CLOCK_GETTIME = 228 };
static LONG_PTR linux_call(LONG_PTR number, LONG_PTR first, void *second) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
    return number;
}
#else
enum { LINUX_GETPID = 20, LINUX_CLOCK_GETTIME = 265 };
static LONG_PTR linux_call(LONG_PTR number, LONG_PTR first, void *second) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second) : "memory");
    return number;
}
#endif

/* A Linux clock in Windows' units of 100 ns, or 0 if it cannot be read. */
static LONG64 linux_time(LONG_PTR clock) {
    LONG_PTR time[2];
    return linux_call(LINUX_CLOCK_GETTIME, clock, time) ? 0 : time[0] * 10000000LL + time[1] / 100;
}

static void WINAPI query_monotonic_time(LONG64 *time) {
    *time = linux_time(1 /* CLOCK_MONOTONIC */);
}

/* Times. Whatever the handle, Wine's GetProcessTimes (8.0 and 10.0) gives the caller's own, and
 * nothing keeps those of a process that has exited. So each process that loads the shim enters its
 * Linux PID in a shared table, where readers leave the times that Linux tells them. It leaves its
 * own there as it exits. One that is killed keeps the times that were read last. */

typedef struct { LONG64 created, exited, kernel, user; } Times;
typedef struct { LONG64 created, kernel, user; DWORD pid; LONG linux_pid; } Entry;
enum { ENTRIES = 16384 };
static Entry *table;

static Entry *slot_for(DWORD pid) {
    return &table[pid / 4 % ENTRIES];
}

/* Other processes write the same entry, and a time must never fall. */
static LONG64 raise_to(LONG64 *time, LONG64 at_least) {
    for (;;) {
        LONG64 old = InterlockedCompareExchange64(time, 0, 0);
        if (old >= at_least) return old;
        InterlockedCompareExchange64(time, at_least, old);
    }
}

/* Fills in the times of the process that has `pid` and `times->created`, if it is in the table. */
static BOOL read_table(DWORD pid, Times *times) {
    enum { SAMPLED_TOTAL, SAMPLED_USER, EXACT_TOTAL }; /* Linux's three clocks of a process */
    Entry *entry = slot_for(pid);
    if (entry->pid != pid || entry->created != times->created) return FALSE;
    LONG_PTR clocks = ~(LONG_PTR)entry->linux_pid * 8;
    LONG64 user = linux_time(clocks + SAMPLED_USER), sampled = linux_time(clocks + SAMPLED_TOTAL);
    LONG64 total = linux_time(clocks + EXACT_TOTAL);
    LONG64 kernel = sampled > user ? (double)total * (sampled - user) / sampled : 0;
    LONG64 room = total - raise_to(&entry->user, 0);
    times->kernel = raise_to(&entry->kernel, min(kernel, room));
    times->user = raise_to(&entry->user, total - times->kernel);
    return TRUE;
}

static SYSTEM_PROCESS_INFORMATION *next_process(SYSTEM_PROCESS_INFORMATION *process) {
    return process->NextEntryOffset ? (void *)((BYTE *)process + process->NextEntryOffset) : NULL;
}

/* For a process without the shim. Wine's list has its true times for as long as it lives. */
static void read_list(DWORD pid, Times *times) {
    enum { SIZE = 1 << 22 };
    void *list = HeapAlloc(GetProcessHeap(), 0, SIZE);
    times->kernel = times->user = 0;
    if (list && !NtQuerySystemInformation(SystemProcessInformation, list, SIZE, NULL))
        for (SYSTEM_PROCESS_INFORMATION *process = list; process; process = next_process(process))
            if (HandleToULong(process->UniqueProcessId) == pid) {
                times->kernel = process->KernelTime.QuadPart;
                times->user = process->UserTime.QuadPart;
            }
    HeapFree(GetProcessHeap(), 0, list);
}

static NTSTATUS read_times(HANDLE process, Times *times) {
    NTSTATUS status = NtQueryInformationProcess(process, ProcessTimes, times, sizeof *times, NULL);
    DWORD pid = process == GetCurrentProcess() ? GetCurrentProcessId() : GetProcessId(process);
    if (!status && !read_table(pid, times)) read_list(pid, times);
    return status;
}

/* Cycles. Wine counts none, so a process's time is given as cycles of the time-stamp counter. */

/* Reads the monotonic clock and the counter together, without an interruption if it can. */
static void stamp(LONG64 *time, LONG64 *counter) {
    for (int tries = 0; tries < 100; tries++) {
        LONG64 after;
        query_monotonic_time(time);
        *counter = __rdtsc();
        query_monotonic_time(&after);
        if (after - *time < 50) return;
    }
}

static double cycles_per_unit;

static BOOL WINAPI calibrate(PINIT_ONCE once, void *parameter, void **context) {
    LONG64 start, first, end, last;
    stamp(&start, &first);
    Sleep(5);
    stamp(&end, &last);
    cycles_per_unit = (double)(last - first) / (end - start);
    return TRUE;
}

static ULONG64 cycles_of(Times times) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, calibrate, NULL, NULL);
    return (times.kernel + times.user) * cycles_per_unit;
}

static BOOL WINAPI query_cycles(HANDLE process, ULONG64 *cycles) {
    Times times;
    if (read_times(process, &times)) return FALSE;
    *cycles = cycles_of(times);
    return TRUE;
}

/* Wine 8 has no call for the command line of another process, so it is copied from its memory. */
static NTSTATUS read_command_line(HANDLE process, UNICODE_STRING *line, ULONG size) {
    PROCESS_BASIC_INFORMATION basic;
    RTL_USER_PROCESS_PARAMETERS *parameters;
    UNICODE_STRING theirs;
    HANDLE memory = OpenProcess(PROCESS_VM_READ, FALSE, GetProcessId(process));
    BOOL is_read =
        memory && !NtQueryInformationProcess(process, ProcessBasicInformation, &basic, sizeof basic, NULL) &&
        ReadProcessMemory(memory, &basic.PebBaseAddress->ProcessParameters, &parameters, sizeof parameters, NULL) &&
        ReadProcessMemory(memory, &parameters->CommandLine, &theirs, sizeof theirs, NULL) &&
        sizeof *line + theirs.Length <= size &&
        ReadProcessMemory(memory, theirs.Buffer, line + 1, theirs.Length, NULL);
    if (memory) CloseHandle(memory);
    if (!is_read) return STATUS_ACCESS_VIOLATION;
    *line = (UNICODE_STRING){theirs.Length, theirs.Length, (WCHAR *)(line + 1)};
    return 0;
}

static NTSTATUS NTAPI query_process(HANDLE process, PROCESSINFOCLASS what, void *out, ULONG size, ULONG *used) {
    enum { COMMAND_LINE = 60 };
    if ((int)what == COMMAND_LINE) return read_command_line(process, out, size);
    if (what == ProcessTimes && size == sizeof(Times) && !used) return read_times(process, out);
    return NtQueryInformationProcess(process, what, out, size, used);
}

static NTSTATUS NTAPI query_system(SYSTEM_INFORMATION_CLASS what, void *out, ULONG size, ULONG *used) {
    enum { CYCLES_OFFSET = 24 };
    NTSTATUS status = NtQuerySystemInformation(what, out, size, used);
    if (status || what != SystemProcessInformation) return status;
    for (SYSTEM_PROCESS_INFORMATION *process = out; process; process = next_process(process)) {
        Times times = {process->CreateTime.QuadPart, 0, process->KernelTime.QuadPart, process->UserTime.QuadPart};
        read_table(HandleToULong(process->UniqueProcessId), &times);
        process->KernelTime.QuadPart = times.kernel;
        process->UserTime.QuadPart = times.user;
        *(ULONG64 *)((BYTE *)process + CYCLES_OFFSET) = cycles_of(times);
        /* A process that is still starting has no creation time. As PID 0, readers pass over it. */
        if (times.created == 0x5555555555555555) process->UniqueProcessId = NULL;
    }
    return status;
}

/* Wine has one processor group, and cannot be asked about its CPUs by the group's number. */
static NTSTATUS NTAPI query_group(SYSTEM_INFORMATION_CLASS what, USHORT *group, ULONG group_size, void *out,
                                  ULONG size, ULONG *used) {
    NTSTATUS NTAPI NtQuerySystemInformationEx(SYSTEM_INFORMATION_CLASS, void *, ULONG, void *, ULONG, ULONG *);
    if (what == SystemProcessorPerformanceInformation && group_size == sizeof *group && *group == 0)
        return NtQuerySystemInformation(what, out, size, used);
    return NtQuerySystemInformationEx(what, group, group_size, out, size, used);
}

/* Points the imports of `function` at `replacement`, in every loaded module but the shim. */
static void redirect(void *shim, const char *function, void *replacement) {
    PEB *NTAPI RtlGetCurrentPeb(void);
    LIST_ENTRY *modules = &RtlGetCurrentPeb()->Ldr->InMemoryOrderModuleList;
    for (LIST_ENTRY *link = modules->Flink; link != modules; link = link->Flink) {
        BYTE *base = CONTAINING_RECORD(link, LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks)->DllBase;
        IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
        DWORD imports = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
        if (base == shim || !imports) continue;
        for (IMAGE_IMPORT_DESCRIPTOR *dll = (void *)(base + imports); dll->OriginalFirstThunk; dll++) {
            ULONG_PTR *names = (void *)(base + dll->OriginalFirstThunk);
            void **slots = (void *)(base + dll->FirstThunk);
            for (int at = 0; names[at]; at++) {
                if (IMAGE_SNAP_BY_ORDINAL(names[at])) continue;
                if (strcmp((char *)((IMAGE_IMPORT_BY_NAME *)(base + names[at]))->Name, function)) continue;
                DWORD protection;
                VirtualProtect(&slots[at], sizeof *slots, PAGE_EXECUTE_READWRITE, &protection);
                slots[at] = replacement;
                VirtualProtect(&slots[at], sizeof *slots, protection, &protection);
            }
        }
    }
}

BOOL WINAPI DllMain(HINSTANCE shim, DWORD reason, void *unused) {
    Times times;
    if (reason == DLL_PROCESS_DETACH && table) read_times(GetCurrentProcess(), &times);
    if (reason != DLL_PROCESS_ATTACH) return TRUE;

    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, "bcryptprimitives", &shim);
    redirect(shim, "QueryUnbiasedInterruptTimePrecise", query_monotonic_time);
    if (GetEnvironmentVariableA("CROSS_WINE_STOCK", NULL, 0)) return TRUE;

    DWORD pid = GetCurrentProcessId(), size = ENTRIES * sizeof *table;
    HANDLE shared = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, size, "wine-shim");
    table = MapViewOfFile(shared, FILE_MAP_WRITE, 0, 0, size);
    if (!table || NtQueryInformationProcess(GetCurrentProcess(), ProcessTimes, &times, sizeof times, NULL))
        return FALSE;
    /* The creation time comes last, since it is what makes readers believe the entry. */
    *slot_for(pid) = (Entry){.pid = pid, .linux_pid = linux_call(LINUX_GETPID, 0, NULL)};
    raise_to(&slot_for(pid)->created, times.created);

    redirect(shim, "NtQueryInformationProcess", query_process);
    redirect(shim, "NtQuerySystemInformation", query_system);
    redirect(shim, "NtQuerySystemInformationEx", query_group);
    redirect(shim, "QueryProcessCycleTime", query_cycles);
    return TRUE;
}
