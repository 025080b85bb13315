//! The truth about a load's CPU time, as bounds that hold however busy the machine is.

use std::time::Duration;

/// Measures the time for which a hypervisor takes this machine's CPUs away. perf counts that time
/// as used, so it can appear in any figure that only perf knows.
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
}
