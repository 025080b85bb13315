//! What is known so far of one program's life in one process.

use super::record::{Arguments, ProgramRun};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Only the process table of Linux tells whether a process is asleep.
const POLLS_SEE_STATES: bool = cfg!(target_os = "linux");

/// The monotonic clock and the wall clock at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub monotonic: Duration,
    pub wall: SystemTime,
}

/// A run's moments are on the monotonic clock.
#[derive(Clone, Debug, Default)]
pub(super) struct Run {
    pub pid: u32,
    pub parent_pid: u32,
    pub name: Arc<str>,
    pub arguments: Option<Arguments>,
    pub start: Duration,
    pub end: Option<Duration>,
    pub measured: Duration,
    /// Its share of the time around an `exec`.
    pub divided: Duration,
    /// The estimate of its last stretch.
    pub tail: Duration,
    /// It may have used far more after the last look at it than `tail` says.
    pub may_be_too_low: bool,
    /// The time of the children that it reaped and that nobody saw.
    pub unseen_children: Duration,
    /// The time from each poll that found its main thread runnable to the next poll.
    pub runnable: Duration,
    pub has_had_threads: bool,
    pub peak_rss_bytes: Option<u64>,
    /// The kernel's high-water mark has been read since its last page fault.
    pub is_peak_known: bool,
}

impl Run {
    pub fn forget_time(&mut self) {
        self.measured = Duration::ZERO;
        self.divided = Duration::ZERO;
        self.unseen_children = Duration::ZERO;
        self.runnable = Duration::ZERO;
        self.may_be_too_low = false;
    }

    pub fn to_record(&self, tail_scale: f64, now: Now) -> ProgramRun {
        let wall = |at: Duration| {
            now.wall.checked_sub(now.monotonic.saturating_sub(at)).unwrap_or(now.wall)
        };
        let estimated_time = self.divided + self.tail.mul_f64(tail_scale);
        let own_time = self.measured + estimated_time;
        let knows_waiting = POLLS_SEE_STATES && !self.has_had_threads;
        ProgramRun {
            pid: self.pid,
            parent_pid: self.parent_pid,
            name: Arc::clone(&self.name),
            command: self.arguments.clone(),
            start: wall(self.start),
            end: self.end.map(wall),
            own_time,
            estimated_time,
            unseen_children_time: self.unseen_children,
            waiting_time: knows_waiting.then(|| self.runnable.saturating_sub(own_time)),
            peak_rss_bytes: self.peak_rss_bytes,
            is_peak_rss_complete: self.is_peak_known,
            is_own_time_complete: !self.may_be_too_low,
        }
    }
}
