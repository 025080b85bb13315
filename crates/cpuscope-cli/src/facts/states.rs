//! The states in which threads spend their time: the one list, with its labels.

use cpuscope::Cause;

use super::figure::Figure;
use crate::record::{Causes, Reading, Row, Summary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadState {
    Running,
    /// On a run queue, and not because of a quota.
    Waiting,
    Throttled,
    Blocked(Cause),
    /// Asleep for a whole window, in a state that does not hold it back. A pool that waits for
    /// work sleeps on a lock, but no lock holds it back.
    Idle,
}

impl ThreadState {
    /// First running, then what holds a thread back, then the sleeps that it chooses.
    pub const ALL: [ThreadState; 13] = [
        ThreadState::Running,
        ThreadState::Waiting,
        ThreadState::Throttled,
        ThreadState::Blocked(Cause::Disk),
        ThreadState::Blocked(Cause::Memory),
        ThreadState::Blocked(Cause::Output),
        ThreadState::Blocked(Cause::Stopped),
        ThreadState::Blocked(Cause::Lock),
        ThreadState::Blocked(Cause::Input),
        ThreadState::Blocked(Cause::Child),
        ThreadState::Blocked(Cause::Timer),
        ThreadState::Blocked(Cause::Other),
        ThreadState::Idle,
    ];

    pub fn label(self) -> &'static str {
        match self {
            ThreadState::Running => "running",
            ThreadState::Waiting => "waiting for a CPU",
            ThreadState::Throttled => "throttled",
            ThreadState::Blocked(Cause::Disk) => "disk wait",
            ThreadState::Blocked(Cause::Memory) => "memory wait",
            ThreadState::Blocked(Cause::Output) => "output wait",
            ThreadState::Blocked(Cause::Lock) => "lock wait",
            ThreadState::Blocked(Cause::Stopped) => "stopped",
            ThreadState::Blocked(Cause::Input) => "input wait",
            ThreadState::Blocked(Cause::Child) => "child wait",
            ThreadState::Blocked(Cause::Timer) => "timer sleep",
            ThreadState::Blocked(_) => "other sleep",
            ThreadState::Idle => "idle",
        }
    }

    /// One word of at most five letters, for a margin or a narrow column.
    pub fn short_label(self) -> &'static str {
        match self {
            ThreadState::Running => "run",
            ThreadState::Waiting => "CPU",
            ThreadState::Throttled => "quota",
            ThreadState::Blocked(Cause::Stopped) => "stop",
            ThreadState::Blocked(Cause::Memory) => "mem",
            ThreadState::Blocked(Cause::Output) => "write",
            ThreadState::Blocked(cause) => cause.name(),
            ThreadState::Idle => "idle",
        }
    }

    /// Whether the state is forced on a thread that has work. A wait for a lock may be, but it
    /// looks just like a wait for work.
    pub fn holds_back(self) -> bool {
        matches!(
            self,
            ThreadState::Waiting
                | ThreadState::Throttled
                | ThreadState::Blocked(
                    Cause::Disk | Cause::Memory | Cause::Output | Cause::Stopped
                )
        )
    }
}

/// The time that a target's threads spent in each state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ThreadStates {
    /// Thread-seconds, in the order of [`ThreadState::ALL`].
    pub thread_s: [f64; ThreadState::ALL.len()],
    pub window_s: f64,
    /// False if the times are lower bounds.
    pub complete: bool,
}

/// The times that readings, summaries and rows have in common.
struct Times {
    cpu_s: f64,
    waiting_s: Option<f64>,
    throttled_s: Option<f64>,
    blocked_s: Option<Causes>,
    idle_s: Option<Causes>,
}

impl ThreadStates {
    /// Like the two below, it is `None` if nothing is known but the CPU time.
    pub fn of_reading(reading: &Reading) -> Option<ThreadStates> {
        let &Reading { cpu_s, waiting_s, throttled_s, blocked_s, idle_s, .. } = reading;
        let times = Times { cpu_s, waiting_s, throttled_s, blocked_s, idle_s };
        ThreadStates::new(times, reading.window_s, reading.complete && reading.waiting_complete)
    }

    pub fn of_summary(summary: &Summary) -> Option<ThreadStates> {
        let &Summary { cpu_s, waiting_s, throttled_s, blocked_s, idle_s, .. } = summary;
        let times = Times { cpu_s, waiting_s, throttled_s, blocked_s, idle_s };
        ThreadStates::new(times, summary.duration_s, summary.complete && summary.waiting_complete)
    }

    /// A row does not tell which of its threads were idle.
    pub fn of_row(row: &Row, window_s: f64) -> Option<ThreadStates> {
        let &Row { cpu_s, waiting_s, throttled_s, blocked_s, .. } = row;
        let times = Times { cpu_s, waiting_s, throttled_s, blocked_s, idle_s: None };
        ThreadStates::new(times, window_s, true)
    }

    fn new(times: Times, window_s: f64, complete: bool) -> Option<ThreadStates> {
        if times.waiting_s.is_none() && times.throttled_s.is_none() && times.blocked_s.is_none() {
            return None;
        }
        let blocked_s = times.blocked_s.unwrap_or_default();
        // What holds a thread back counts even if the thread never ran.
        let idle_s = |cause| {
            let is_forced = ThreadState::Blocked(cause).holds_back();
            if is_forced { 0.0 } else { times.idle_s.unwrap_or_default()[cause] }
        };
        let thread_s = ThreadState::ALL.map(|state| match state {
            ThreadState::Running => times.cpu_s,
            ThreadState::Waiting => times.waiting_s.unwrap_or(0.0),
            ThreadState::Throttled => times.throttled_s.unwrap_or(0.0),
            ThreadState::Blocked(cause) => (blocked_s[cause] - idle_s(cause)).max(0.0),
            ThreadState::Idle => Cause::all().map(idle_s).sum(),
        });
        Some(ThreadStates { thread_s, window_s, complete })
    }

    /// Adds the states of the next window.
    pub fn add(&mut self, next: &ThreadStates) {
        for (own, next) in self.thread_s.iter_mut().zip(next.thread_s) {
            *own += next;
        }
        self.window_s += next.window_s;
        self.complete &= next.complete;
    }

    /// Each state with its thread-seconds.
    pub fn iter(&self) -> impl Iterator<Item = (ThreadState, f64)> + use<> {
        ThreadState::ALL.into_iter().zip(self.thread_s)
    }

    pub fn seconds(&self, state: ThreadState) -> f64 {
        self.iter().find(|(it, _)| *it == state).map_or(0.0, |(_, seconds)| seconds)
    }

    /// The thread-seconds in a state, for people.
    pub fn time(&self, state: ThreadState) -> Figure {
        let is_complete = self.complete || state == ThreadState::Running;
        Figure::seconds(self.seconds(state)).at_least_unless(is_complete)
    }

    /// The mean number of threads in a state, for people.
    pub fn threads(&self, state: ThreadState) -> Figure {
        let is_complete = self.complete || state == ThreadState::Running;
        Figure::mean(self.seconds(state) / self.window_s).at_least_unless(is_complete)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_never_ran_are_idle_unless_the_disk_held_them() {
        let mut reading = Reading::new(jiff::Timestamp::UNIX_EPOCH, "pool", 1.0, 0.1);
        assert_eq!(ThreadStates::of_reading(&reading), None);
        reading.blocked_s = Some(Causes { lock: 18.5, disk: 1.0, ..Causes::default() });
        reading.idle_s = Some(Causes { lock: 18.0, disk: 1.0, ..Causes::default() });
        let states = ThreadStates::of_reading(&reading).unwrap();
        assert_eq!(states.seconds(ThreadState::Idle), 18.0);
        assert_eq!(states.seconds(ThreadState::Blocked(Cause::Lock)), 0.5);
        assert_eq!(states.seconds(ThreadState::Blocked(Cause::Disk)), 1.0);
    }

    #[test]
    fn every_cause_has_a_state() {
        assert!(Cause::all().all(|cause| ThreadState::ALL.contains(&ThreadState::Blocked(cause))));
    }
}
