//! Which source is used here, and the rate of cycles. `decode::windows_cycles` does the sums.

use super::handle::ProcessHandle;
use super::{clock, limits};
use crate::Source;
use crate::decode::windows_cycles::{Account, Calibration, CycleRate, Stamp};
use crate::error::{Error, Result};
use std::sync::{LazyLock, Mutex, Once, PoisonError};

/// The source that `wanted` stands for. `has_handle` is whether the target could be opened.
pub(super) fn resolve(wanted: Source, has_handle: bool) -> Result<Source> {
    // Every Windows counts cycles. Wine does not, and its other times are false as well.
    static ARE_COUNTED: LazyLock<bool> = LazyLock::new(|| {
        let charge = ProcessHandle::open(std::process::id()).and_then(|us| us.charge());
        charge.is_ok_and(|charge| charge.cycles > 0)
    });
    match wanted {
        _ if !*ARE_COUNTED => Err(Error::unsupported(
            "this system does not keep Windows' accounts of CPU time; under Wine, measure with the \
             Linux build of cpuscope",
        )),
        Source::Times | Source::Snapshot => Ok(wanted),
        Source::Auto | Source::Cycles if rate().is_some() => Ok(Source::Cycles),
        Source::Auto if has_handle => Ok(Source::Times),
        Source::Auto => Ok(Source::Snapshot),
        Source::Cycles => Err(Error::unsupported(
            "cannot use `cycles`: the CPU has no invariant time-stamp counter; use the source `auto`",
        )),
        other => Err(Error::unsupported(format!(
            "Windows has no source `{other}`; use `auto`, `cycles`, `times` or `snapshot`"
        ))),
    }
}

/// The account that `source` reads, with the best rate that is known by now.
pub(super) fn account(source: Source) -> Account {
    static CPUS: LazyLock<u32> = LazyLock::new(limits::cpus);
    Account::choose(source, rate(), *CPUS)
}

/// `None` where cycles cannot be taken for time. The first call sleeps for two milliseconds.
fn rate() -> Option<CycleRate> {
    static CALIBRATION: Mutex<Calibration> = Mutex::new(Calibration::new());
    static START: Once = Once::new();
    if !*tsc::IS_INVARIANT {
        return None;
    }
    let mut calibration = CALIBRATION.lock().unwrap_or_else(PoisonError::into_inner);
    START.call_once(|| {
        calibration.rate(stamp);
        std::thread::sleep(2 * Calibration::SHORTEST);
    });
    calibration.rate(stamp)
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
    use crate::sys::windows::handle::export;
    #[cfg(target_arch = "x86")]
    use std::arch::x86::{__cpuid, _rdtsc};
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::{__cpuid, _rdtsc};
    use std::sync::LazyLock;
    use windows_sys::Win32::Foundation::HANDLE;
    use windows_sys::Win32::System::SystemInformation::IMAGE_FILE_MACHINE_ARM64;
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    pub(super) static IS_INVARIANT: LazyLock<bool> = LazyLock::new(|| {
        !is_emulated() && is_invariant(__cpuid(0x8000_0000).eax, |leaf| __cpuid(leaf).edx)
    });

    /// On Windows for Arm, an x86 program's TSC is not the counter that cycles are counted with.
    fn is_emulated() -> bool {
        type Ask = unsafe extern "system" fn(HANDLE, *mut u16, *mut u16) -> i32;
        // A Windows that is too old to have the function does not run on Arm.
        let Some(function) = export(c"kernel32.dll", c"IsWow64Process2") else { return false };
        let (mut program, mut machine) = (0, 0);
        // SAFETY: `Ask` is the documented signature, and both pointers are to values of ours.
        unsafe {
            let ask = std::mem::transmute::<unsafe extern "system" fn() -> isize, Ask>(function);
            ask(GetCurrentProcess(), &mut program, &mut machine);
        }
        machine == IMAGE_FILE_MACHINE_ARM64
    }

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
