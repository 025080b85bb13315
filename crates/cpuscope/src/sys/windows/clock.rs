//! A monotonic clock that stands still while the machine sleeps. On Windows, `Instant` runs on.

use super::handle::units;
use crate::decode::windows::{self, from_100ns};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;
use windows_sys::Wdk::System::SystemInformation::{
    SYSTEM_INFORMATION_CLASS, SystemProcessorPerformanceInformation,
};
use windows_sys::Win32::Foundation::{FILETIME, NTSTATUS};
use windows_sys::Win32::System::SystemInformation::{
    GetSystemTimePreciseAsFileTime, GetTickCount64,
};
use windows_sys::Win32::System::WindowsProgramming::{
    QueryUnbiasedInterruptTime, QueryUnbiasedInterruptTimePrecise,
    SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION,
};

// `GetSystemTimes` covers only the caller's processor group, and this takes the group to ask about.
#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtQuerySystemInformationEx(
        class: SYSTEM_INFORMATION_CLASS,
        question: *const c_void,
        question_size: u32,
        answer: *mut c_void,
        answer_size: u32,
        size_used: *mut u32,
    ) -> NTSTATUS;
}

pub(super) fn now() -> Duration {
    let mut time = 0;
    // SAFETY: the pointer is to a u64 of ours.
    unsafe { QueryUnbiasedInterruptTimePrecise(&mut time) };
    from_100ns(time)
}

pub(super) fn time_asleep() -> Duration {
    loop {
        let mut awake = 0;
        // SAFETY: the only pointer is to a u64 of ours.
        let (before, after) = unsafe {
            let before = GetTickCount64();
            QueryUnbiasedInterruptTime(&mut awake);
            (before, GetTickCount64())
        };
        // Being preempted between the two clocks would look like sleep.
        if before == after {
            return windows::time_asleep(before, awake);
        }
    }
}

/// How long ago a creation time was. `None` if the wall clock has been set back to before it.
pub(super) fn since(created: u64) -> Option<Duration> {
    let mut now = FILETIME::default();
    // SAFETY: the pointer is to a FILETIME of ours.
    unsafe { GetSystemTimePreciseAsFileTime(&mut now) };
    if created == 0 {
        return None;
    }
    units(now).checked_sub(created).map(from_100ns)
}

/// The time for which the CPUs have been busy, given how many are in each processor group.
pub(super) fn busy_time(group_sizes: &[u32]) -> Option<Duration> {
    let mut busy = Duration::ZERO;
    for (group, &size) in (0u16..).zip(group_sizes) {
        let mut cpus = vec![SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION::default(); size as usize];
        // SAFETY: both buffers are as long as we say, and the last pointer may be null.
        let status = unsafe {
            NtQuerySystemInformationEx(
                SystemProcessorPerformanceInformation,
                (&raw const group).cast(),
                size_of_val(&group) as u32,
                cpus.as_mut_ptr().cast(),
                size_of_val(cpus.as_slice()) as u32,
                null_mut(),
            )
        };
        if status < 0 {
            return None;
        }
        for cpu in cpus {
            // Windows counts idle time as kernel time.
            let all = (cpu.KernelTime as u64).saturating_add(cpu.UserTime as u64);
            busy += from_100ns(all.saturating_sub(cpu.IdleTime as u64));
        }
    }
    Some(busy)
}
