//! The interval of a change, and what it shows.

use serde::Serialize;

/// A change of under this fraction is none. The same code differs by about that much with the
/// length of its path, or its place in memory.
pub const SAME_WITHIN: f64 = 0.02;

/// A range that holds the true value 95 times in 100.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn around(middle: f64, margin: f64) -> Interval {
        Interval { low: middle - margin, high: middle + margin }
    }

    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Cheaper,
    Costlier,
    Same,
    Inconclusive,
}

impl Verdict {
    /// What the interval of a change shows. `limit` is the increase that is allowed, if there is
    /// one. A change that may be over it is not called the same, however small it is.
    pub fn of(change: Interval, limit: Option<f64>) -> Verdict {
        let most = SAME_WITHIN.min(limit.unwrap_or(SAME_WITHIN));
        if -SAME_WITHIN <= change.low && change.high <= most {
            Verdict::Same
        } else if change.low > 0.0 {
            Verdict::Costlier
        } else if change.high < 0.0 {
            Verdict::Cheaper
        } else {
            Verdict::Inconclusive
        }
    }
}
