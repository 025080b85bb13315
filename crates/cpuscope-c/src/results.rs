//! The result structs, and how they are handed to callers built for any version of them.
//!
//! A struct only ever grows at its end, by a multiple of 8 bytes and with no padding, so its
//! layout is the same for every compiler and its size tells which fields it has.

use crate::status::{CPUSCOPE_INVALID_INPUT, Failure, set_message};
use std::ptr;
use std::time::{Duration, SystemTime};

/// A reading: the CPU time that a target used between two samples.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Set this to `sizeof(cpuscope_usage)`. Later versions may add fields at the end: the library
    /// writes no more than `size` bytes, and sets it to the number that it wrote.
    pub size: u32,
    /// How many live processes the target had at the end of the window.
    pub processes: u32,
    /// 100 is one busy logical CPU. It is never capped.
    pub percent_of_core: f64,
    /// 100 is every logical CPU busy.
    pub percent_of_machine: f64,
    /// 100 is all that the target's affinity and quotas allow. NaN if that is unknown.
    pub percent_of_limit: f64,
    /// User plus system time.
    pub cpu_time_ns: u64,
    /// The part spent in user mode.
    pub user_time_ns: u64,
    /// The part spent in the kernel.
    pub system_time_ns: u64,
    /// The window as measured, less any time that the machine slept. Never 0.
    pub elapsed_ns: u64,
    /// How far `cpu_time_ns` may be from the truth, either way.
    pub uncertainty_ns: u64,
    /// The wall clock at the end of the window, since 1970 UTC. A repeated reading keeps it.
    pub unix_time_ns: i64,
    /// 0 if the total is known to miss something; `cpuscope_last_message` then says what.
    pub is_complete: u32,
    /// 1 if the target ended within this window.
    pub is_final: u32,
}

/// The cumulative CPU time of a target at one instant.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// Set this to `sizeof(cpuscope_sample)`. It works as in `cpuscope_usage`.
    pub size: u32,
    /// 1 if the target has ended, so that these are its last totals.
    pub is_final: u32,
    /// User plus system time since the process began, or for a tree since the counter did. A tree's
    /// may miss something, and only a `cpuscope_usage` says when.
    pub cpu_time_ns: u64,
    /// The part spent in user mode.
    pub user_time_ns: u64,
    /// The part spent in the kernel.
    pub system_time_ns: u64,
    /// The wall clock when the sample was taken, since 1970 UTC. Work out no rate from it: it can
    /// be stepped, and runs on while the machine sleeps.
    pub unix_time_ns: i64,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn unix_nanos(time: SystemTime) -> i64 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => 0i64.saturating_add_unsigned(nanos(after)),
        Err(before) => 0i64.saturating_sub_unsigned(nanos(before.duration())),
    }
}

impl From<&cpuscope::Usage> for Usage {
    fn from(usage: &cpuscope::Usage) -> Usage {
        Usage {
            size: 0,
            processes: usage.processes(),
            percent_of_core: usage.percent_of_core(),
            percent_of_machine: usage.percent_of_machine(),
            percent_of_limit: usage.percent_of_limit().unwrap_or(f64::NAN),
            cpu_time_ns: nanos(usage.cpu_time()),
            user_time_ns: nanos(usage.user_time()),
            system_time_ns: nanos(usage.system_time()),
            elapsed_ns: nanos(usage.elapsed()),
            uncertainty_ns: nanos(usage.uncertainty()),
            unix_time_ns: unix_nanos(usage.time()),
            is_complete: usage.is_complete().into(),
            is_final: usage.is_final().into(),
        }
    }
}

impl From<&cpuscope::Sample> for Sample {
    fn from(sample: &cpuscope::Sample) -> Sample {
        Sample {
            size: 0,
            is_final: sample.is_final().into(),
            cpu_time_ns: nanos(sample.cpu_time()),
            user_time_ns: nanos(sample.user_time()),
            system_time_ns: nanos(sample.system_time()),
            unix_time_ns: unix_nanos(sample.time()),
        }
    }
}

/// A struct that starts with its size as a `u32`.
pub(crate) trait Growable: Copy {
    const ARGUMENT: &str;
    /// Its size in the first release. This never changes.
    const FIRST_SIZE: u32;
}

/// cbindgen:ignore
impl Growable for Usage {
    const ARGUMENT: &str = "usage";
    const FIRST_SIZE: u32 = 88;
}

/// cbindgen:ignore
impl Growable for Sample {
    const ARGUMENT: &str = "sample";
    const FIRST_SIZE: u32 = 40;
}

/// The caller's struct. It is checked before measuring, so that a mistake loses no reading.
pub(crate) struct Slot<T> {
    start: *mut T,
    /// What both the caller's version of the struct and ours have.
    size: u32,
}

impl<T: Growable> Slot<T> {
    /// # Safety
    ///
    /// `start` is null, or points to as many writable bytes as its first `u32` says.
    pub unsafe fn new(start: *mut T) -> Result<Slot<T>, Failure> {
        let name = T::ARGUMENT;
        if start.is_null() {
            return Err(Failure::null(name));
        }
        // SAFETY: the caller's promise.
        let size = unsafe { start.cast::<u32>().read_unaligned() };
        if size < T::FIRST_SIZE {
            let message = format!("`{name}->size` is {size}; set it to sizeof(cpuscope_{name})");
            return Err(Failure::new(CPUSCOPE_INVALID_INPUT, message));
        }
        Ok(Slot { start, size: size.min(size_of::<T>() as u32) })
    }

    pub fn fill(self, value: T) {
        // SAFETY: both structs have at least `size` bytes, and `value` is our own.
        unsafe {
            let bytes = (&raw const value).cast::<u8>();
            ptr::copy_nonoverlapping(bytes, self.start.cast(), self.size as usize);
            self.start.cast::<u32>().write_unaligned(self.size);
        }
    }
}

impl Slot<Usage> {
    pub fn report(self, usage: &cpuscope::Usage) {
        set_message(usage.incomplete_reason().unwrap_or_default());
        self.fill(usage.into());
    }
}
