//! When two commands that take turns have run often enough.
//!
//! Testing a 95% interval after every turn would sooner or later find a change that is not there.
//! So the 5% of misses are shared out, as in the rule of Haybittle and Peto for clinical trials.
//! The early tests are few and strict, and the one when time is up gets what they leave.

use super::estimate::{Estimate, Method};
use crate::record::Verdict;

/// With fewer turns than this, one odd run cannot be left out.
pub const FEWEST_TURNS: usize = 5;

#[derive(Debug)]
pub struct Stopping {
    /// The increase that is allowed, as a fraction, if the question is whether it was exceeded.
    limit: Option<f64>,
    next_test_at: usize,
}

impl Stopping {
    /// The method for runs that [`can_tell`](Self::can_tell) has stopped.
    pub const EARLY: Method = Method { error_rate: 0.001, ..Method::IN_TURNS };
    /// The method for runs that it has not.
    pub const AT_THE_END: Method = Method { error_rate: 0.03, ..Method::IN_TURNS };

    pub fn new(limit: Option<f64>) -> Stopping {
        Stopping { limit, next_test_at: FEWEST_TURNS }
    }

    /// Call it after each turn, with the times of all the runs so far.
    pub fn can_tell(&mut self, base: &[f64], new: &[f64]) -> bool {
        let turns = base.len();
        if turns < self.next_test_at {
            return false;
        }
        self.next_test_at = turns + turns / 4;
        let Some((base, new)) = Estimate::typical(base).zip(Estimate::typical(new)) else {
            return false;
        };
        let Some(change) = new.change_from(&base, Stopping::EARLY) else { return false };
        if let Some(limit) = self.limit {
            return change.low > limit || change.high <= limit;
        }
        match Verdict::of(change, None) {
            Verdict::Same => true,
            Verdict::Inconclusive => false,
            // The size of the change is wanted too, so the ends must agree to a factor of two.
            Verdict::Costlier => change.high <= 2.0 * change.low,
            Verdict::Cheaper => change.low >= 2.0 * change.high,
        }
    }
}
