//! A monotonic clock that stands still while the machine sleeps. On Windows, `Instant` runs on.

use super::handle::{export, units};
use crate::decode::windows::{self, from_100ns};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::SystemInformation::{
    GetSystemTimePreciseAsFileTime, GetTickCount64,
};
use windows_sys::Win32::System::Threading::GetSystemTimes;
use windows_sys::Win32::System::WindowsProgramming::QueryUnbiasedInterruptTime;

type ReadClock = unsafe extern "system" fn(*mut u64);

enum Clock {
    Unbiased(ReadClock),
    /// Wine 8 lacks the unbiased clock, but its performance counter is the host's monotonic clock.
    Since(Instant),
}

static CLOCK: LazyLock<Clock> =
    LazyLock::new(|| match export(c"kernelbase.dll", c"QueryUnbiasedInterruptTimePrecise") {
        // SAFETY: that is the function's documented signature.
        Some(function) => Clock::Unbiased(unsafe {
            std::mem::transmute::<unsafe extern "system" fn() -> isize, ReadClock>(function)
        }),
        None => Clock::Since(Instant::now()),
    });

pub(super) fn now() -> Duration {
    match *CLOCK {
        Clock::Unbiased(read) => {
            let mut time = 0;
            // SAFETY: the pointer is to a u64 of ours.
            unsafe { read(&mut time) };
            from_100ns(time)
        }
        Clock::Since(origin) => origin.elapsed(),
    }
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

/// The time for which the CPUs have been busy. Windows counts their idle time as kernel time.
pub(super) fn busy_time() -> Option<Duration> {
    let [mut idle, mut kernel, mut user] = [FILETIME::default(); 3];
    // SAFETY: each pointer is to a `FILETIME` of ours.
    if unsafe { GetSystemTimes(&mut idle, &mut kernel, &mut user) } == 0 {
        return None;
    }
    Some(from_100ns(units(kernel).saturating_add(units(user)).saturating_sub(units(idle))))
}
