/* A bcryptprimitives.dll for the test Wine prefix. Rust programs import that DLL,
 * so it can mend two gaps in Wine while the tested binaries stay unmodified. */
#include <windows.h>
#include <winternl.h>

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

/* Points kernelbase's import of NtQueryInformationProcess at query(). */
BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *unused) {
    if (reason != DLL_PROCESS_ATTACH || GetEnvironmentVariableA("CROSS_WINE_STOCK", NULL, 0)) return TRUE;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, "bcryptprimitives", &self);
    void *real = GetProcAddress(GetModuleHandleA("ntdll"), "NtQueryInformationProcess");
    BYTE *base = (BYTE *)GetModuleHandleA("kernelbase");
    IMAGE_NT_HEADERS *nt = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    IMAGE_IMPORT_DESCRIPTOR *dll =
        (void *)(base + nt->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress);
    for (DWORD old; dll->Name; dll++)
        for (void **slot = (void **)(base + dll->FirstThunk); *slot; slot++)
            if (*slot == real && VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &old)) {
                *slot = query;
                return VirtualProtect(slot, sizeof *slot, old, &old);
            }
    return FALSE; /* better not to start than to measure the wrong process */
}
