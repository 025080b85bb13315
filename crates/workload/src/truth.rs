//! The truth about a load's CPU time, as bounds that hold however busy the machine is.

use crate::Report;
use std::fmt::Debug;
use std::time::Duration;

/// How far a load's own report can be behind for each of its other threads that is running.
const REPORT_LAG: Duration = Duration::from_millis(if cfg!(windows) { 20 } else { 10 });
/// The most that a process uses between its last report and going to sleep or exiting.
const AFTER_REPORT: Duration = Duration::from_millis(if cfg!(windows) { 60 } else { 10 });

/// The least and the most CPU time that can have been used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Truth {
    pub least: Duration,
    pub most: Duration,
}

impl Truth {
    /// The truth about a window of length `elapsed`, which lies somewhere between two reports of a
    /// load that has `spinners` busy threads.
    pub fn of_spinners(before: Report, after: Report, elapsed: Duration, spinners: u32) -> Truth {
        let used = after.cpu - before.cpu;
        let lag = REPORT_LAG * spinners;
        let outside_window = (after.at - before.at).saturating_sub(elapsed);
        let least = used.saturating_sub(outside_window * (spinners + 1) + lag);
        Truth { least, most: used + lag }
    }

    /// Adds a process that reported just before it went to sleep or exited.
    pub fn and(self, report: Report) -> Truth {
        Truth { least: self.least + report.cpu, most: self.most + report.cpu + AFTER_REPORT }
    }

    /// Panics, showing `context`, unless `time` is within `tolerance` of the bounds.
    #[track_caller]
    pub fn check_time(self, time: Duration, tolerance: Duration, context: impl Debug) {
        let agrees = time + tolerance >= self.least && time <= self.most + tolerance;
        assert!(agrees, "{time:?} ± {tolerance:?} is not within {self:?}: {context:?}");
    }
}

/// Measures the time for which a hypervisor takes this machine's CPUs away. Nothing here can
/// watch meanwhile, and the source perf counts that time as used.
#[derive(Clone, Copy, Debug)]
pub struct Stolen(Duration);

impl Stolen {
    /// `/proc/stat` counts in steps of this length.
    const STEP: Duration = Duration::from_millis(10);

    pub fn from_now() -> Stolen {
        let stat = std::fs::read_to_string("/proc/stat").unwrap_or_default();
        let steps = stat.split_whitespace().nth(8).and_then(|steps| steps.parse().ok());
        Stolen(Stolen::STEP * steps.unwrap_or(0))
    }

    /// The most that can have been stolen since `from_now`.
    pub fn so_far(self) -> Duration {
        Stolen::from_now().0 - self.0 + Stolen::STEP
    }

    /// Raises the upper bound of `truth` by that much.
    pub fn allow(self, truth: Truth) -> Truth {
        Truth { most: truth.most + self.so_far(), ..truth }
    }
}
