//! The states of threads.

use cpuscope::Cause;
use ratatui::style::Color;

use crate::text::Why;
use crate::tui::theme::{CAUTION, USER};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadState {
    Running,
    Waiting,
    Throttled,
    Blocked(Cause),
    /// Asleep for the whole window, and neither in disk wait nor stopped.
    Idle,
}

/// Each with its name, its label in the graph's margin, and its colour.
pub const STATES: [(ThreadState, &str, &str, Color); 11] = [
    (ThreadState::Running, "running", "run", USER),
    (ThreadState::Waiting, "queued for a CPU", "queue", CAUTION),
    (ThreadState::Throttled, "throttled", "quota", Color::Red),
    (ThreadState::Blocked(Cause::Disk), "disk", "disk", Color::LightBlue),
    (ThreadState::Blocked(Cause::Lock), "lock", "lock", Color::Magenta),
    (ThreadState::Blocked(Cause::Stopped), "stopped", "stop", Color::Red),
    (ThreadState::Blocked(Cause::Input), "input", "input", Color::Green),
    (ThreadState::Blocked(Cause::Child), "child", "child", Color::Green),
    (ThreadState::Blocked(Cause::Timer), "timer", "timer", Color::Green),
    (ThreadState::Blocked(Cause::Other), "other", "other", Color::Gray),
    (ThreadState::Idle, "idle", "idle", Color::Reset),
];

/// The mean number of threads in each of [`STATES`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Threads(pub [f32; STATES.len()]);

impl Threads {
    /// `None` if nothing is known but the CPU time.
    pub fn of(why: &Why) -> Option<Threads> {
        if why.waiting_s.is_none() && why.throttled_s.is_none() && why.blocked_s.is_none() {
            return None;
        }
        let blocked_s = why.blocked_s.unwrap_or_default();
        let idle_s = |cause| match cause {
            Cause::Disk | Cause::Stopped => 0.0,
            _ => why.idle_s[cause],
        };
        let seconds_in = |state| match state {
            ThreadState::Running => why.cpu_s,
            ThreadState::Waiting => why.waiting_s.unwrap_or(0.0),
            ThreadState::Throttled => why.throttled_s.unwrap_or(0.0),
            ThreadState::Blocked(cause) => (blocked_s[cause] - idle_s(cause)).max(0.0),
            ThreadState::Idle => Cause::all().map(idle_s).sum(),
        };
        Some(Threads(STATES.map(|(state, ..)| (seconds_in(state) / why.window_s) as f32)))
    }

    pub fn total(&self) -> f32 {
        self.0.iter().sum()
    }

    pub fn mean(all: impl Iterator<Item = Threads>) -> Option<Threads> {
        let mut sum = Threads::default();
        let mut count = 0;
        for threads in all {
            for (total, part) in sum.0.iter_mut().zip(threads.0) {
                *total += part;
            }
            count += 1;
        }
        if count == 0 { None } else { Some(Threads(sum.0.map(|total| total / count as f32))) }
    }
}
