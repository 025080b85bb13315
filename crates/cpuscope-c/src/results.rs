//! The result structs, and how they are handed to callers built for any version of them.
//!
//! A struct only ever grows at its end, by a multiple of 8 bytes and with no padding, so its
//! layout is the same for every compiler and its size tells which fields it has.

use crate::options::flag_of;
use crate::status::{CPUSCOPE_INVALID_INPUT, Failure, set_message};
use cpuscope::{Blocked, Cause};
use std::ptr;
use std::time::{Duration, SystemTime};

/// Stands for a time or a size that is not known. Only signed fields can hold it.
pub const CPUSCOPE_UNKNOWN: i64 = -1;

/// A cause of sleep, as an index: uninterruptible sleep for storage or paging.
pub const CPUSCOPE_CAUSE_DISK: usize = 0;
/// A futex, file lock or semaphore. From outside, a condition variable looks the same.
pub const CPUSCOPE_CAUSE_LOCK: usize = 1;
/// A socket, pipe or terminal, in either direction, or `poll` and its kind.
pub const CPUSCOPE_CAUSE_INPUT: usize = 2;
/// `wait` and its kind, and `vfork`.
pub const CPUSCOPE_CAUSE_CHILD: usize = 3;
/// A plain sleep.
pub const CPUSCOPE_CAUSE_TIMER: usize = 4;
/// A stop signal, a debugger or a freezer.
pub const CPUSCOPE_CAUSE_STOPPED: usize = 5;
/// Memory, or a cause that is not known or may not be read.
pub const CPUSCOPE_CAUSE_OTHER: usize = 6;
/// How many causes there are. It never changes.
pub const CPUSCOPE_CAUSES: usize = 7;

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
    /// The process, or the root of the tree. 0 if several processes match.
    pub pid: u32,
    /// With a `CPUSCOPE_BY_` flag: how many rows `cpuscope_counter_row` has for this reading.
    pub row_count: u32,
    /// If the total is not complete: the flag that would mend it, `CPUSCOPE_TREE` or
    /// `CPUSCOPE_FOLLOW`, or 0 if none would.
    pub remedy: u32,
    /// 1 if a followed target came back, as new processes, within this window.
    pub is_restart: u32,
    /// Time that is known to be left out of `cpu_time_ns`, and that the remedy would bring in.
    /// This and every signed field below is `CPUSCOPE_UNKNOWN` if it is not known.
    pub left_out_time_ns: i64,
    /// The time of children that the target reaped in this window, if that is not in the total.
    pub exited_children_time_ns: i64,
    /// Resident memory, summed over the live processes.
    pub rss_bytes: i64,
    /// The memory of several processes, with each shared page divided among its users (Linux).
    pub pss_bytes: i64,
    /// The most resident memory that any one process is known to have held since the counter began.
    pub peak_rss_bytes: i64,
    /// 0 if `peak_rss_bytes` is only a lower bound.
    pub is_peak_rss_complete: u32,
    /// 0 if the times below are only lower bounds, because threads came and went unseen.
    pub is_waiting_complete: u32,
    /// With `CPUSCOPE_WHY`: time spent waiting for a CPU, summed over threads.
    pub waiting_time_ns: i64,
    /// With `CPUSCOPE_WHY`: time held back by a quota, summed over threads.
    pub throttled_time_ns: i64,
    /// With `CPUSCOPE_WHY`: time spent asleep, summed over threads, for each `CPUSCOPE_CAUSE_`.
    /// The sum is measured, and its division is sampled.
    pub blocked_time_ns: [i64; CPUSCOPE_CAUSES],
    /// The part of each that belongs to threads that never ran in the window, such as an idle pool.
    pub idle_time_ns: [i64; CPUSCOPE_CAUSES],
    /// At how many moments the threads' states were read. With only a few, the causes are rough.
    /// They are read while `cpuscope_counter_next_usage` waits, so prefer that call.
    pub state_samples: u32,
    /// How many threads `blocked_time_ns` is summed over. 0 without `CPUSCOPE_WHY`.
    pub sampled_threads: u32,
    /// 1 if `pss_bytes` is worked out from resident sizes, because the kernel's costs too much.
    pub is_pss_estimate: u32,
    /// 0 if `joint_peak_bytes` is only a lower bound.
    pub is_joint_peak_complete: u32,
    /// The most that the processes are known to have held together since the counter began.
    pub joint_peak_bytes: i64,
    /// The part of the time of `CPUSCOPE_CAUSE_INPUT` that was spent writing to a full pipe or socket.
    pub output_time_ns: i64,
    /// The part of the time of `CPUSCOPE_CAUSE_OTHER` that was for reclaim, swap or a memory limit.
    pub memory_time_ns: i64,
}

/// The share of a reading that one thread, pool, process or program used.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    /// Set this to `sizeof(cpuscope_row)`. It works as in `cpuscope_usage`.
    pub size: u32,
    /// The process, in a breakdown by process or by thread. Otherwise 0.
    pub pid: u32,
    /// The thread, in a breakdown by thread. Otherwise 0.
    pub tid: u64,
    /// Its share of the reading's CPU time. The rows add up to that.
    pub cpu_time_ns: u64,
    /// How much of `cpu_time_ns` is an estimate.
    pub estimated_time_ns: u64,
    /// How many processes or threads used that time. 0 if none of them was seen.
    pub count: u32,
    /// 0 if `count` may be too low, because processes came and went unseen.
    pub is_count_complete: u32,
    /// With `CPUSCOPE_WHY`, these three are its shares of the reading's, or `CPUSCOPE_UNKNOWN`.
    pub waiting_time_ns: i64,
    /// See `waiting_time_ns`.
    pub throttled_time_ns: i64,
    /// See `waiting_time_ns`.
    pub blocked_time_ns: [i64; CPUSCOPE_CAUSES],
    /// What a process or a program held at the end of the window, or `CPUSCOPE_UNKNOWN`.
    pub memory_bytes: i64,
    /// The most that its largest process was seen to hold, or `CPUSCOPE_UNKNOWN`.
    pub peak_rss_bytes: i64,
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

pub(crate) fn or_unknown(value: Option<u64>) -> i64 {
    value.map_or(CPUSCOPE_UNKNOWN, |value| value.try_into().unwrap_or(i64::MAX))
}

fn nanos_or_unknown(time: Option<Duration>) -> i64 {
    or_unknown(time.map(nanos))
}

fn by_cause(
    blocked: Option<&Blocked>,
    time: fn(&Blocked, Cause) -> Duration,
) -> [i64; CPUSCOPE_CAUSES] {
    let Some(blocked) = blocked else { return [CPUSCOPE_UNKNOWN; CPUSCOPE_CAUSES] };
    let mut times = [Duration::ZERO; CPUSCOPE_CAUSES];
    for cause in Cause::all() {
        let index = match cause {
            Cause::Disk => CPUSCOPE_CAUSE_DISK,
            Cause::Lock => CPUSCOPE_CAUSE_LOCK,
            Cause::Input | Cause::Output => CPUSCOPE_CAUSE_INPUT,
            Cause::Child => CPUSCOPE_CAUSE_CHILD,
            Cause::Timer => CPUSCOPE_CAUSE_TIMER,
            Cause::Stopped => CPUSCOPE_CAUSE_STOPPED,
            _ => CPUSCOPE_CAUSE_OTHER,
        };
        times[index] += time(blocked, cause);
    }
    times.map(|time| nanos_or_unknown(Some(time)))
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
            pid: usage.pid().unwrap_or(0),
            row_count: usage.rows().len().try_into().unwrap_or(u32::MAX),
            remedy: flag_of(usage.remedy()),
            is_restart: usage.is_restart().into(),
            left_out_time_ns: nanos_or_unknown(usage.left_out_time()),
            exited_children_time_ns: nanos_or_unknown(usage.exited_children_time()),
            rss_bytes: or_unknown(usage.rss_bytes()),
            pss_bytes: or_unknown(usage.pss_bytes()),
            peak_rss_bytes: or_unknown(usage.peak_rss_bytes()),
            is_peak_rss_complete: usage.is_peak_rss_complete().into(),
            is_waiting_complete: usage.is_waiting_complete().into(),
            waiting_time_ns: nanos_or_unknown(usage.waiting_time()),
            throttled_time_ns: nanos_or_unknown(usage.throttled_time()),
            blocked_time_ns: by_cause(usage.blocked(), Blocked::time),
            idle_time_ns: by_cause(usage.blocked(), Blocked::idle_time),
            state_samples: usage.blocked().map_or(0, Blocked::state_samples),
            sampled_threads: usage.blocked().map_or(0, Blocked::threads),
            is_pss_estimate: usage.is_pss_estimate().into(),
            is_joint_peak_complete: usage.is_joint_peak_complete().into(),
            joint_peak_bytes: or_unknown(usage.joint_peak_bytes()),
            output_time_ns: nanos_or_unknown(usage.blocked().map(|it| it.time(Cause::Output))),
            memory_time_ns: nanos_or_unknown(usage.blocked().map(|it| it.time(Cause::Memory))),
        }
    }
}

impl From<&cpuscope::Row> for Row {
    fn from(row: &cpuscope::Row) -> Row {
        Row {
            size: 0,
            pid: row.pid().unwrap_or(0),
            tid: row.tid().unwrap_or(0),
            cpu_time_ns: nanos(row.cpu_time()),
            estimated_time_ns: nanos(row.estimated_time()),
            count: row.count().unwrap_or(0),
            is_count_complete: (row.is_count_complete() && row.count().is_some()).into(),
            waiting_time_ns: nanos_or_unknown(row.waiting_time()),
            throttled_time_ns: nanos_or_unknown(row.throttled_time()),
            blocked_time_ns: by_cause(row.blocked(), Blocked::time),
            memory_bytes: or_unknown(row.memory_bytes()),
            peak_rss_bytes: or_unknown(row.peak_rss_bytes()),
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

/// cbindgen:ignore
impl Growable for Row {
    const ARGUMENT: &str = "row";
    const FIRST_SIZE: u32 = 112;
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
