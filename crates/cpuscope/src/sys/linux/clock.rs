//! The monotonic clock, the CPU clocks of processes, and the scheduler tick.

use crate::model::cpu_time::CpuTime;
use crate::model::formula::{Precision, Update};
use crate::model::schedule::Tick;
use crate::sys::fork::PerProcess;
use rustix::time::{ClockId, clock_getres};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io};

/// The longest tick that Linux has, and the sampling period of its look-alikes.
const LONGEST_TICK: Duration = Duration::from_millis(10);

/// This calls libc, because rustix does not find the vDSO in a static binary, and would make a system
/// call for each look at the monotonic clock.
fn clock_gettime(clock: libc::clockid_t) -> io::Result<Duration> {
    let mut time = std::mem::MaybeUninit::<libc::timespec>::uninit();
    // SAFETY: the call writes only to `time`, and fills it when it succeeds.
    let time = unsafe {
        if libc::clock_gettime(clock, time.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        time.assume_init()
    };
    Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Reads one of the clocks that every kernel has.
fn read(clock: libc::clockid_t) -> Duration {
    clock_gettime(clock).unwrap_or_default()
}

pub(super) fn now() -> Duration {
    read(libc::CLOCK_MONOTONIC)
}

pub(super) fn time_asleep() -> Duration {
    loop {
        // If this thread is preempted between the reads, the delay would look like sleep.
        let (before, with_sleep, after) = (now(), read(libc::CLOCK_BOOTTIME), now());
        if after.saturating_sub(before) < LONGEST_TICK {
            return with_sleep.saturating_sub(after);
        }
    }
}

pub(super) fn since_boot() -> Duration {
    read(libc::CLOCK_BOOTTIME)
}

/// Many counters ask in the same round, so an answer is kept for a second.
pub(super) fn cpus() -> u32 {
    // The high half holds the second and the low half the count. A fork could strand a lock.
    static COUNTED: AtomicU64 = AtomicU64::new(u64::MAX);
    let (second, counted) = (now().as_secs(), COUNTED.load(Relaxed));
    if counted >> 32 == second {
        return counted as u32;
    }
    let cpus = count_cpus();
    COUNTED.store(second << 32 | u64::from(cpus), Relaxed);
    cpus
}

/// musl's `sysconf` counts only the CPUs that the caller may use, so sysfs comes first.
fn count_cpus() -> u32 {
    // SAFETY: `sysconf` touches no memory of ours.
    let fallback = || unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.try_into().unwrap_or(1);
    online_cpus().map_or_else(fallback, |cpus| cpus.len() as u32).max(1)
}

fn online_cpus() -> Option<Vec<u32>> {
    let list = fs::read_to_string("/sys/devices/system/cpu/online").ok()?;
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse::<u16>().ok()?.into())
    };
    Some(
        list.trim()
            .split(',')
            .map(range)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect(),
    )
}

#[derive(Clone, Copy)]
enum Kind {
    SampledTotal = 0,
    SampledUser = 1,
    Measured = 2,
}

fn process_clock(pid: u32, kind: Kind) -> io::Result<Duration> {
    // These would read the caller's clock, or that of another PID.
    if pid == 0 || pid >= super::PID_LIMIT {
        return Err(io::Error::from_raw_os_error(libc::EINVAL));
    }
    clock_gettime((!(pid as i32) << 3) | kind as i32)
}

/// The CPU time of whichever process has `pid`. `EINVAL` if none has.
pub(super) fn cpu_time(pid: u32) -> io::Result<Duration> {
    process_clock(pid, Kind::Measured)
}

/// Like `cpu_time`, but `None` on a look-alike of Linux that only samples it.
pub(super) fn exact_cpu_time(pid: u32) -> Option<Duration> {
    if precision().update == Update::Sampled { None } else { cpu_time(pid).ok() }
}

/// The CPU time of the calling thread, or else the monotonic clock, which is never slower.
pub(super) fn own_cpu_time() -> Duration {
    static IS_EXACT: PerProcess<bool> = PerProcess::new();
    let is_exact = *IS_EXACT.get_or_init(|| exact_cpu_time(std::process::id()).is_some());
    if is_exact { read(libc::CLOCK_THREAD_CPUTIME_ID) } else { now() }
}

/// User and system time as sampled at each tick.
pub(super) fn cpu_samples(pid: u32) -> Option<CpuTime> {
    let user = process_clock(pid, Kind::SampledUser).ok()?;
    Some(CpuTime {
        user,
        system: process_clock(pid, Kind::SampledTotal).ok()?.saturating_sub(user),
    })
}

/// Whether clocks can be read by PID, which a sandbox may forbid.
pub(super) fn cpu_clocks_work() -> bool {
    cpu_time(std::process::id()).is_ok()
}

/// The coarse clock steps once a tick. gVisor claims a nanosecond, and has no tick to align to.
fn tick_period() -> Option<Duration> {
    let period = clock_getres(ClockId::MonotonicCoarse).try_into().ok()?;
    (Duration::from_micros(500)..=LONGEST_TICK).contains(&period).then_some(period)
}

/// How exact the scheduler's account of a process is.
pub(super) fn precision() -> Precision {
    static PRECISION: PerProcess<Precision> = PerProcess::new();
    *PRECISION.get_or_init(|| {
        let text = |path| fs::read_to_string(path).unwrap_or_default();
        let (lag, update) = match tick_period() {
            None => (LONGEST_TICK, Update::Sampled),
            // A CPU without a tick brings its thread up to date about once a second.
            Some(_)
                if text("/sys/devices/system/cpu/nohz_full")
                    .starts_with(|c: char| c.is_ascii_digit()) =>
            {
                (Duration::from_secs(1), Update::Unknown)
            }
            Some(period) if text("/proc/cmdline").contains("skew_tick=1") => {
                (period, Update::Unknown)
            }
            Some(period) => (period, Update::AtTick),
        };
        Precision { lag, step: Duration::ZERO, update }
    })
}

pub(super) fn tick(sleep_until: &mut dyn FnMut(Duration) -> bool) -> Option<Tick> {
    const NONE: u64 = u64::MAX;
    static PHASE_NANOS: AtomicU64 = AtomicU64::new(NONE);
    static SECOND_OF_FAILURE: AtomicU64 = AtomicU64::new(NONE);
    if precision().update != Update::AtTick {
        return None;
    }
    let period = tick_period()?;
    let phase = PHASE_NANOS.load(Relaxed);
    if phase != NONE {
        return Some(Tick { period, phase: Duration::from_nanos(phase) });
    }
    // A busy machine can spoil the search, and then a call a little later tries again.
    if now().as_secs().abs_diff(SECOND_OF_FAILURE.load(Relaxed)) <= 1 {
        return None;
    }
    let found = find_tick(period, sleep_until).ok()?;
    match found {
        Some(tick) => PHASE_NANOS.store(tick.phase.as_nanos() as u64, Relaxed),
        None => SECOND_OF_FAILURE.store(now().as_secs(), Relaxed),
    }
    found
}

struct Interrupted;

/// Watches the coarse clock step, which it does at a tick. Most kernels tick at multiples of
/// the period, so we sleep until just before one, and spin for longer only if that is wrong.
fn find_tick(
    period: Duration,
    sleep_until: &mut dyn FnMut(Duration) -> bool,
) -> Result<Option<Tick>, Interrupted> {
    const HEAD_START: Duration = Duration::from_micros(300);
    const PROMPT: Duration = Duration::from_micros(120);
    let phase_of = |at: Duration| Duration::from_nanos_u128(at.as_nanos() % period.as_nanos());
    let mut earlier: Vec<Duration> = Vec::new();
    for _ in 0..5 {
        let start = now();
        if !sleep_until(start + (period - phase_of(start)).saturating_sub(HEAD_START)) {
            return Err(Interrupted);
        }
        let Some((before, after)) = watch_step(period) else { continue };
        if after - before > PROMPT {
            continue;
        }
        let phase = phase_of(after);
        if phase <= PROMPT {
            return Ok(Some(Tick { period, phase: Duration::ZERO }));
        }
        // Any other phase may be a tick that came late, so it must be seen twice.
        if let Some(&twin) = earlier.iter().find(|seen| seen.abs_diff(phase) <= PROMPT / 2) {
            return Ok(Some(Tick { period, phase: phase.min(twin) }));
        }
        earlier.push(phase);
    }
    Ok(None)
}

/// The two moments between which the coarse clock next steps.
fn watch_step(period: Duration) -> Option<(Duration, Duration)> {
    let (start, coarse) = (now(), read(libc::CLOCK_MONOTONIC_COARSE));
    let mut before = start;
    while before < start + period * 2 {
        let moment = now();
        if read(libc::CLOCK_MONOTONIC_COARSE) != coarse {
            return Some((before, now()));
        }
        before = moment;
    }
    None
}
