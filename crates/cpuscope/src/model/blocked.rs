//! Time for which threads slept, by what they were waiting for.

use std::fmt;
use std::time::Duration;

/// What a sleeping thread waits for, as far as the kernel shows it.
///
/// ```
/// let names: Vec<&str> = cpuscope::Cause::all().map(|cause| cause.name()).collect();
/// assert_eq!(names[..3], ["disk", "lock", "input"]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Cause {
    /// Uninterruptible sleep for storage or paging.
    Disk,
    /// A futex, file lock or semaphore. From outside, a condition variable looks the same.
    Lock,
    /// Reading a socket, pipe or terminal, or `poll` and its kind.
    Input,
    /// `wait` and its kind, and `vfork`.
    Child,
    /// A plain sleep.
    Timer,
    /// A stop signal, a debugger or a freezer.
    Stopped,
    /// The cause is not known, or may not be read.
    Other,
    /// Writing to a full pipe, socket or terminal.
    Output,
    /// Reclaim, swap or a cgroup's memory limit.
    Memory,
}

const CAUSES: [Cause; 9] = [
    Cause::Disk,
    Cause::Lock,
    Cause::Input,
    Cause::Child,
    Cause::Timer,
    Cause::Stopped,
    Cause::Output,
    Cause::Memory,
    Cause::Other,
];

impl Cause {
    /// Every cause, with `Other` last.
    pub fn all() -> impl Iterator<Item = Cause> + Clone {
        CAUSES.into_iter()
    }

    /// The name that recordings hold.
    pub fn name(self) -> &'static str {
        match self {
            Cause::Disk => "disk",
            Cause::Lock => "lock",
            Cause::Input => "input",
            Cause::Child => "child",
            Cause::Timer => "timer",
            Cause::Stopped => "stopped",
            Cause::Output => "output",
            Cause::Memory => "memory",
            Cause::Other => "other",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The time for which the threads of a reading or a row were asleep, summed over threads.
///
/// The [total](Blocked::total) is measured: it is what is left of the threads' lives after running
/// and waiting for a CPU. Its division among causes is sampled.
///
/// ```
/// use cpuscope::{Cause, Counter};
/// use std::time::Duration;
///
/// let mut counter = Counter::builder(std::process::id()).why(true).build()?;
/// let usage = counter.measure(Duration::from_millis(50))?;
/// if let Some(blocked) = usage.blocked() {
///     println!("{} threads were in disk wait for {:?}", blocked.threads(), blocked.time(Cause::Disk));
/// }
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Blocked {
    time: [Duration; CAUSES.len()],
    idle: [Duration; CAUSES.len()],
    unreadable: Duration,
    /// The part of the time of `Cause::Lock` that was for a file lock.
    pub(crate) file_lock: Duration,
    threads: u32,
    active_threads: u32,
    pub(crate) state_samples: u32,
}

impl Blocked {
    /// The time asleep for `cause`.
    pub fn time(&self, cause: Cause) -> Duration {
        self.time[cause as usize]
    }

    /// The time asleep for all causes together.
    pub fn total(&self) -> Duration {
        self.time.iter().sum()
    }

    /// The part of [`time`](Blocked::time) that belongs to threads that never ran in the window.
    pub fn idle_time(&self, cause: Cause) -> Duration {
        self.idle[cause as usize]
    }

    /// The part of the time of [`Cause::Other`] for which the OS would not tell the cause, as it
    /// will not for another user's process.
    pub fn unreadable_time(&self) -> Duration {
        self.unreadable
    }

    /// At how many moments of the window the states of the threads were read. With only a few,
    /// the causes are rough for threads that ran. They are exact for those that did not.
    pub fn state_samples(&self) -> u32 {
        self.state_samples
    }

    /// How many threads were seen in the window, including those that ended in it.
    pub fn threads(&self) -> u32 {
        self.threads
    }

    /// How many of those ran, or were ready to.
    pub fn active_threads(&self) -> u32 {
        self.active_threads
    }

    pub(crate) fn of_thread(is_active: bool) -> Blocked {
        Blocked { threads: 1, active_threads: is_active.into(), ..Blocked::default() }
    }

    /// Divides `time` of one thread among causes in the ratio of `weights`.
    pub(crate) fn divide(&mut self, time: Duration, weights: &Weights) {
        if time.is_zero() {
            return;
        }
        let weights = weights.with_unreadable_like(weights);
        let whole = weights.total();
        let mut left = time;
        if whole > 0.0 {
            let part = |weight: f64| time.mul_f64(weight / whole);
            let largest = Cause::all().max_by(|&a, &b| weights.of(a).total_cmp(&weights.of(b)));
            for cause in Cause::all().filter(|&cause| weights.of(cause) > 0.0) {
                let share = part(weights.of(cause)).min(left);
                self.book(cause, share);
                left -= share;
            }
            self.file_lock += part(weights.file_lock);
            if weights.unreadable > 0.0 {
                self.unreadable += left;
            } else {
                // What is left is rounding.
                self.book(largest.unwrap_or(Cause::Other), std::mem::take(&mut left));
            }
        }
        self.book(Cause::Other, left);
    }

    fn book(&mut self, cause: Cause, time: Duration) {
        self.time[cause as usize] += time;
        if self.active_threads == 0 {
            self.idle[cause as usize] += time;
        }
    }

    /// Adds a later window. Its threads may be the same ones, so only the larger count is certain.
    pub(crate) fn add_later(&mut self, later: &Blocked) {
        let earlier = *self;
        self.add(later);
        self.threads = earlier.threads.max(later.threads);
        self.active_threads = earlier.active_threads.max(later.active_threads);
        self.state_samples = earlier.state_samples.saturating_add(later.state_samples);
    }

    pub(crate) fn add(&mut self, other: &Blocked) {
        for index in 0..CAUSES.len() {
            self.time[index] += other.time[index];
            self.idle[index] += other.idle[index];
        }
        self.unreadable += other.unreadable;
        self.file_lock += other.file_lock;
        self.threads += other.threads;
        self.active_threads += other.active_threads;
        self.state_samples = self.state_samples.max(other.state_samples);
    }
}

/// What a thread is doing at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum ThreadState {
    /// Running, or waiting for a CPU.
    Runnable,
    Blocked(Cause),
    /// In `flock` or `fcntl`. That is a `Cause::Lock` which no thread is in for lack of work.
    FileLock,
    /// In an ordinary sleep, for which the OS gives no reason.
    Unreadable,
    /// A zombie, whose times are final.
    Ended,
}

/// The seconds that samples of one sleeping thread stand for, by cause.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Weights {
    causes: [f64; CAUSES.len()],
    unreadable: f64,
    /// This is in `causes` too.
    file_lock: f64,
}

impl Weights {
    /// A state that is not a sleep adds nothing.
    pub fn add(&mut self, state: ThreadState, weight: Duration) {
        match state {
            ThreadState::Blocked(cause) => self.causes[cause as usize] += weight.as_secs_f64(),
            ThreadState::FileLock => {
                self.add(ThreadState::Blocked(Cause::Lock), weight);
                self.file_lock += weight.as_secs_f64();
            }
            ThreadState::Unreadable => self.unreadable += weight.as_secs_f64(),
            ThreadState::Runnable | ThreadState::Ended => {}
        }
    }

    pub fn total(&self) -> f64 {
        self.causes.iter().sum::<f64>() + self.unreadable
    }

    fn of(&self, cause: Cause) -> f64 {
        self.causes[cause as usize]
    }

    /// Linux gives no reason for a thread that has only just gone to sleep. If it has named ordinary
    /// sleeps among `others` of the same thread, the unnamed ones are taken to be like those. Disk
    /// wait and stops get no share, since they are always told.
    pub fn with_unreadable_like(mut self, others: &Weights) -> Weights {
        let ordinary =
            [Cause::Lock, Cause::Input, Cause::Output, Cause::Child, Cause::Timer, Cause::Other];
        let named: f64 = ordinary.iter().map(|&cause| others.of(cause)).sum();
        if named > 0.0 {
            for cause in ordinary {
                self.causes[cause as usize] += self.unreadable * others.of(cause) / named;
            }
            self.file_lock += self.unreadable * others.file_lock / named;
            self.unreadable = 0.0;
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ms, seeded};
    use proptest::prelude::*;

    fn divided(time: Duration, samples: &[(ThreadState, u64)]) -> Blocked {
        let mut weights = Weights::default();
        for &(state, weight) in samples {
            weights.add(state, ms(weight));
        }
        let mut blocked = Blocked::of_thread(true);
        blocked.divide(time, &weights);
        blocked
    }

    const DISK: ThreadState = ThreadState::Blocked(Cause::Disk);
    const LOCK: ThreadState = ThreadState::Blocked(Cause::Lock);

    #[test]
    fn samples_only_divide_the_time() {
        let blocked = divided(ms(400), &[(DISK, 750), (LOCK, 250), (ThreadState::Runnable, 900)]);
        assert_eq!([Cause::Disk, Cause::Lock].map(|it| blocked.time(it)), [ms(300), ms(100)]);
        assert_eq!(divided(ms(400), &[]).time(Cause::Other), ms(400));
    }

    #[test]
    fn sleep_with_no_reason_is_never_taken_for_disk_wait() {
        let hidden = divided(ms(400), &[(DISK, 250), (ThreadState::Unreadable, 750)]);
        assert_eq!((hidden.time(Cause::Disk), hidden.unreadable_time()), (ms(100), ms(300)));
        let named = divided(ms(400), &[(DISK, 250), (LOCK, 500), (ThreadState::Unreadable, 250)]);
        assert_eq!((named.time(Cause::Lock), named.unreadable_time()), (ms(300), ms(0)));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn the_causes_add_up_exactly(time in 0u64..1 << 50, weights: [u16; 3]) {
            let states = [DISK, LOCK, ThreadState::Unreadable];
            let samples: Vec<_> = states.into_iter().zip(weights.map(u64::from)).collect();
            let blocked = divided(Duration::from_nanos(time), &samples);
            prop_assert_eq!(blocked.total(), Duration::from_nanos(time));
            prop_assert!(blocked.unreadable_time() <= blocked.time(Cause::Other));
        }
    }
}
