//! Owned handles, and what a handle on a process tells.

use crate::decode::windows::{cpu_time, join_halves};
use crate::decode::windows_cycles::Charge;
use crate::model::cpu_time::CpuTime;
use crate::sys::{ExitHandle, ExitWatch};
use std::ffi::CStr;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;
use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{FARPROC, FILETIME, HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    GetProcessId, GetProcessTimes, OpenProcess, PROCESS_BASIC_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};
use windows_sys::Win32::System::WindowsProgramming::QueryProcessCycleTime;
use windows_sys::core::BOOL;

/// Takes over the result of a call that returns null on failure.
///
/// # Safety
/// `raw` is null, or an open handle that nothing else will close.
pub(super) unsafe fn own(raw: HANDLE) -> io::Result<OwnedHandle> {
    if raw.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(raw) })
}

pub(super) fn succeeded(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The time in units of 100 ns.
pub(super) fn units(time: FILETIME) -> u64 {
    join_halves(time.dwHighDateTime, time.dwLowDateTime)
}

/// A function of a system library that every process has loaded, if this version has it.
pub(super) fn export(library: &CStr, name: &CStr) -> FARPROC {
    // SAFETY: both names end in NUL, and the module is used only if it was found.
    unsafe {
        let module = GetModuleHandleA(library.as_ptr().cast());
        if module.is_null() { None } else { GetProcAddress(module, name.as_ptr().cast()) }
    }
}

/// While this is held, the PID cannot be given to another process.
#[derive(Debug)]
pub(super) struct ProcessHandle(pub OwnedHandle);

impl ProcessHandle {
    /// Opens it with the fewest rights that let us read its times and wait for it.
    pub fn open(pid: u32) -> io::Result<ProcessHandle> {
        ProcessHandle::open_for(pid, PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE)
    }

    pub fn open_for(pid: u32, rights: u32) -> io::Result<ProcessHandle> {
        // SAFETY: the call takes no pointers, and the handle is new.
        unsafe { own(OpenProcess(rights, 0, pid)) }.map(ProcessHandle)
    }

    pub fn raw(&self) -> HANDLE {
        self.0.as_raw_handle()
    }

    pub fn pid(&self) -> u32 {
        // SAFETY: the handle is open.
        unsafe { GetProcessId(self.raw()) }
    }

    pub fn basic_information(&self) -> Option<PROCESS_BASIC_INFORMATION> {
        let mut basic = PROCESS_BASIC_INFORMATION::default();
        // SAFETY: the handle is open, and the size is that of the buffer.
        let status = unsafe {
            let (buffer, size) = ((&raw mut basic).cast(), size_of_val(&basic) as u32);
            NtQueryInformationProcess(self.raw(), ProcessBasicInformation, buffer, size, null_mut())
        };
        if status < 0 { None } else { Some(basic) }
    }

    /// The exit code cannot tell this: 259 means both "still active" and 259.
    pub fn has_ended(&self) -> bool {
        self.ends_within(0)
    }

    pub fn ends_within(&self, milliseconds: u32) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.raw(), milliseconds) == WAIT_OBJECT_0 }
    }

    fn times(&self) -> io::Result<(u64, CpuTime)> {
        let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the handle is open, and each pointer is to a FILETIME of ours.
        succeeded(unsafe {
            GetProcessTimes(self.raw(), &mut created, &mut exited, &mut kernel, &mut user)
        })?;
        Ok((units(created), cpu_time(units(user), units(kernel))))
    }

    pub fn created(&self) -> io::Result<u64> {
        Ok(self.times()?.0)
    }

    /// The snapshot lists the same figures. They stay readable when the process has ended.
    pub fn charge(&self) -> io::Result<Charge> {
        let mut cycles = 0;
        // SAFETY: the handle is open, and the pointer is to a u64 of ours.
        succeeded(unsafe { QueryProcessCycleTime(self.raw(), &mut cycles) })?;
        Ok(Charge { sampled: self.times()?.1, cycles, threads: None })
    }

    fn memory(&self, field: fn(&PROCESS_MEMORY_COUNTERS) -> usize) -> Option<u64> {
        let mut counters = PROCESS_MEMORY_COUNTERS::default();
        let size = size_of_val(&counters) as u32;
        // SAFETY: the handle is open, and the size is that of the buffer.
        succeeded(unsafe { K32GetProcessMemoryInfo(self.raw(), &mut counters, size) }).ok()?;
        Some(field(&counters) as u64).filter(|&bytes| bytes > 0)
    }

    pub fn working_set(&self) -> Option<u64> {
        self.memory(|counters| counters.WorkingSetSize)
    }

    pub fn peak_working_set(&self) -> Option<u64> {
        self.memory(|counters| counters.PeakWorkingSetSize)
    }
}

impl ExitWatch for ProcessHandle {
    fn handle(&self) -> ExitHandle {
        ExitHandle(self.raw() as usize)
    }
}
