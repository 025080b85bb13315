//! Where the time of a step's threads went.

use crate::record::Reading;

/// From the bottom of the graph up: first running, then what holds a thread back, then plain sleep.
pub const STATES: [&str; 10] = [
    "running",
    "waiting for a CPU",
    "throttled",
    "disk wait",
    "lock wait",
    "stopped",
    "input wait",
    "child wait",
    "timer sleep",
    "other sleep",
];

#[derive(Clone, Copy, Debug)]
pub struct States {
    /// Thread-seconds in each of [`STATES`]. All are zero without `--why`.
    pub thread_s: [f64; STATES.len()],
    /// False if they are lower bounds.
    pub complete: bool,
}

impl States {
    pub(super) fn of(reading: &Reading) -> States {
        if reading.waiting_s.is_none() && reading.blocked_s.is_none() {
            return States { thread_s: [0.0; STATES.len()], complete: false };
        }
        let blocked = reading.blocked_s.unwrap_or_default();
        States {
            thread_s: [
                reading.cpu_s,
                reading.waiting_s.unwrap_or(0.0),
                reading.throttled_s.unwrap_or(0.0),
                blocked.disk,
                blocked.lock,
                blocked.stopped,
                blocked.input,
                blocked.child,
                blocked.timer,
                blocked.other,
            ],
            complete: reading.complete && reading.waiting_complete,
        }
    }

    pub(super) fn absorb(&mut self, next: &States) {
        for (own, next) in self.thread_s.iter_mut().zip(next.thread_s) {
            *own += next;
        }
        self.complete &= next.complete;
    }
}
