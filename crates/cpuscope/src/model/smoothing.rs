//! An estimate of the time that a rounded `cutime` does not show yet.
//!
//! Linux rounds `cutime` and `cstime` down to 10 ms each, so the last stretch of each child arrives
//! late and in steps. Booked as they come, those steps draw a busy machine above its own capacity.
//! So a round in which a child was reaped is assumed to have gone on at the tree's recent pace, as
//! far as the rounding has room for that. The kernel's steps then pay for the estimate.

use super::ledger::Settlement;
use std::time::Duration;

/// How far back the recent pace looks.
const PACE_MEMORY: Duration = Duration::from_millis(60);

/// An estimate that no step confirms fades over this long, so that it errs on the low side.
const ESTIMATE_MEMORY: Duration = Duration::from_millis(150);

/// Over a longer round than this, the recent pace says nothing about the end of it.
const LONGEST_ROUND: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Smoother {
    /// The CPUs that the tree has kept busy lately.
    pace: f64,
    ahead: Duration,
}

impl Smoother {
    /// Time that has probably been used, beyond what has been measured.
    pub fn ahead(&self) -> Duration {
        self.ahead
    }

    /// Takes in a round of length `stretch`, in which the measured time grew by `measured`.
    pub fn take_in(&mut self, ledger: &Settlement, measured: Duration, stretch: Duration) {
        if stretch.is_zero() || stretch > LONGEST_ROUND {
            self.ahead = self.ahead.saturating_sub(ledger.inherited.total());
            self.ahead = self.ahead.min(ledger.hidden_by_rounding);
            return;
        }
        let mut ahead = self.ahead.mul_f64(1.0 - stretch.div_duration_f64(ESTIMATE_MEMORY));
        if ledger.has_reaps {
            let expected = stretch.mul_f64(self.pace).max(ledger.own.total());
            ahead = (ahead + expected).saturating_sub(measured);
        }
        self.ahead = ahead.min(ledger.hidden_by_rounding);

        let weight = stretch.div_duration_f64(PACE_MEMORY);
        self.pace += weight * (measured.div_duration_f64(stretch) - self.pace);
    }
}
