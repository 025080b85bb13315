//! Whether this machine counts cycles, and at what rate. `decode::windows_cycles` does the sums.

use super::clock;
use super::handle::ProcessHandle;
use crate::decode::windows_cycles::{Calibration, CycleRate, Stamp};
use crate::error::{Error, Result};
use std::sync::{LazyLock, Mutex, PoisonError};

/// Windows counts them on every CPU, and Wine on none.
pub(super) fn are_counted() -> bool {
    static COUNTED: LazyLock<bool> = LazyLock::new(|| {
        let cycles = ProcessHandle::open(std::process::id()).and_then(|us| us.cycles());
        cycles.is_ok_and(|cycles| cycles > 0)
    });
    *COUNTED
}

/// `None` where cycles cannot be taken for time, and for a millisecond after the first call.
pub(super) fn rate() -> Option<CycleRate> {
    static CALIBRATION: Mutex<Calibration> = Mutex::new(Calibration::new());
    if !are_counted() || !*tsc::IS_INVARIANT {
        return None;
    }
    CALIBRATION.lock().unwrap_or_else(PoisonError::into_inner).rate(stamp)
}

/// Makes sure that `rate` has an answer from now on. That can take a sleep of two milliseconds.
pub(super) fn require_rate() -> Result<()> {
    let reason = if !are_counted() {
        "this system does not count them"
    } else if !*tsc::IS_INVARIANT {
        "the CPU has no invariant time-stamp counter"
    } else {
        if rate().is_none() {
            std::thread::sleep(2 * Calibration::SHORTEST);
        }
        if rate().is_some() {
            return Ok(());
        }
        "the time-stamp counter runs at no believable rate"
    };
    Err(Error::unsupported(format!("cannot use `cycles`: {reason}; use the source `auto`")))
}

/// Reads the clock and the TSC together. Of a few tries, it takes the least interrupted.
fn stamp() -> Stamp {
    let read = |_| {
        let (before, tsc, after) = (clock::now(), tsc::read(), clock::now());
        (after.saturating_sub(before), before, tsc)
    };
    let (_, now, tsc) = (0..8).map(read).min().unwrap_or_default();
    Stamp { tsc, now, time_asleep: clock::time_asleep() }
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod tsc {
    use crate::decode::windows_cycles::is_invariant;
    #[cfg(target_arch = "x86")]
    use std::arch::x86::{__cpuid, _rdtsc};
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::{__cpuid, _rdtsc};
    use std::sync::LazyLock;

    pub(super) static IS_INVARIANT: LazyLock<bool> =
        LazyLock::new(|| is_invariant(__cpuid(0x8000_0000).eax, |leaf| __cpuid(leaf).edx));

    pub(super) fn read() -> u64 {
        // SAFETY: every CPU that runs Windows has the instruction.
        unsafe { _rdtsc() }
    }
}

/// On other CPUs, Windows counts cycles that follow the clock speed.
#[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
mod tsc {
    pub(super) static IS_INVARIANT: &bool = &false;

    pub(super) fn read() -> u64 {
        0
    }
}
