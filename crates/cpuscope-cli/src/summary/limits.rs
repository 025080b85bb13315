//! The CPU limit over a whole measurement, in which it may have changed.

use crate::record::Reading;

/// Gives the limit that each kind of figure is a percentage of.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    latest_cores: Option<f64>,
    has_changed: bool,
    /// Whether a reading with CPU time had no known limit.
    missed_some: bool,
    /// The CPU time that the limits allowed, and the time for which they were known.
    allowed_s: f64,
    known_s: f64,
}

impl Limits {
    pub fn add(&mut self, reading: &Reading) {
        let Some(cores) = reading.limit_cores else {
            self.missed_some |= reading.cpu_s > 0.0;
            return;
        };
        self.has_changed |= self.latest_cores.is_some_and(|latest| latest != cores);
        self.latest_cores = Some(cores);
        self.allowed_s += cores * reading.window_s;
        self.known_s += reading.window_s;
    }

    /// The limit for a figure of the present: the last one known.
    pub fn latest_cores(&self) -> Option<f64> {
        self.latest_cores
    }

    /// The limit for a mean: the mean of the limits, weighted by time.
    pub fn mean_cores(&self) -> Option<f64> {
        if self.missed_some || self.known_s == 0.0 {
            return None;
        }
        Some(self.allowed_s / self.known_s)
    }

    /// The limit for a percentile or a peak. There is none if the limit changed, because the
    /// readings would then rank in another order.
    pub fn constant_cores(&self) -> Option<f64> {
        if self.missed_some || self.has_changed { None } else { self.latest_cores }
    }
}
