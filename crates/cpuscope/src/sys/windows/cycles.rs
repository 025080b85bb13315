//! Calibrates the cycle counter. `decode::windows_cycles` judges the result.

use crate::decode::windows_cycles::CycleRate;
use crate::error::{Error, Result};
use std::sync::OnceLock;

/// The first call that succeeds spins for about an eighth of a second of CPU time.
pub(super) fn rate() -> Result<CycleRate> {
    static RATE: OnceLock<CycleRate> = OnceLock::new();
    if let Some(rate) = RATE.get() {
        return Ok(*rate);
    }
    let rate = calibrate().map_err(|reason| {
        Error::unsupported(format!("cannot use `cycles`: {reason}; use the source `auto`"))
    })?;
    Ok(*RATE.get_or_init(|| rate))
}

#[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
fn calibrate() -> std::result::Result<CycleRate, &'static str> {
    Err("on this kind of CPU they follow the clock speed")
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
use tsc::calibrate;

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod tsc {
    use super::super::clock;
    use super::super::handle::{succeeded, units};
    use crate::decode::windows::cpu_time;
    use crate::decode::windows_cycles::{CycleRate, Trial, is_invariant};
    #[cfg(target_arch = "x86")]
    use std::arch::x86::{__cpuid, _rdtsc};
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::{__cpuid, _rdtsc};
    use std::time::Duration;
    use windows_sys::Win32::Foundation::FILETIME;
    use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};
    use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

    /// Calibration gives up after this long, if the thread has not been given enough CPU time.
    const TIME_LIMIT: Duration = Duration::from_secs(2);

    /// Reads the clock and the TSC together. Of a few tries, it takes the least interrupted.
    fn stamp() -> (Duration, u64) {
        let read = |_| {
            // SAFETY: every CPU that runs Windows has the instruction.
            let (before, stamp, after) = (clock::now(), unsafe { _rdtsc() }, clock::now());
            (after.saturating_sub(before), before, stamp)
        };
        let (_, time, stamp) = (0..8).map(read).min().unwrap_or_default();
        (time, stamp)
    }

    /// The cycles and the sampled time of the calling thread.
    fn charged() -> Result<(u64, Duration), &'static str> {
        let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        let mut cycles = 0;
        // SAFETY: the pseudo-handle is always valid, and each pointer is to a value of ours.
        let both = unsafe {
            let thread = GetCurrentThread();
            succeeded(QueryThreadCycleTime(thread, &mut cycles)).and_then(|()| {
                succeeded(GetThreadTimes(thread, &mut created, &mut exited, &mut kernel, &mut user))
            })
        };
        both.map_err(|_| "this system does not count them")?;
        Ok((cycles, cpu_time(units(user), units(kernel)).total()))
    }

    pub(super) fn calibrate() -> Result<CycleRate, &'static str> {
        let (first_cycles, first_sampled) = charged()?;
        if !is_invariant(__cpuid(0x8000_0000).eax, |leaf| __cpuid(leaf).edx) {
            return Err("the CPU does not report an invariant time-stamp counter");
        }
        let (start, first_stamp) = stamp();
        loop {
            let (cycles, sampled) = charged()?;
            let (now, stamp) = stamp();
            let trial = Trial {
                elapsed: now.saturating_sub(start),
                stamps: stamp.saturating_sub(first_stamp),
                cycles: cycles.saturating_sub(first_cycles),
                sampled: sampled.saturating_sub(first_sampled),
            };
            if trial.sampled >= Trial::LENGTH || trial.elapsed >= TIME_LIMIT {
                return trial.rate();
            }
        }
    }
}
