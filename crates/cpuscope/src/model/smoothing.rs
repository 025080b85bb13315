//! Evens out the steps in which a rounded `cutime` arrives.
//!
//! Linux rounds `cutime` and `cstime` down to 10 ms each, so the last stretch of each child arrives
//! late and in steps. Booked as they come, those steps draw a busy machine above its own capacity.
//! A total that is always late by the *same* amount has true readings. So we estimate how much the
//! rounding hides, and hold back a few milliseconds whenever it hides less than it has lately.
//! Nothing is ever booked early, so the total stays at or below the truth.

use super::ledger::Settlement;
use std::time::Duration;

/// How far back the tree's recent pace looks.
const PACE_MEMORY: Duration = Duration::from_millis(60);

/// An estimate that no step confirms fades over this much reaping.
const ESTIMATE_MEMORY: Duration = Duration::from_millis(150);

/// What is held back is let go at this part of one CPU.
const RELEASE_RATE: f64 = 0.01;

/// Nothing is held back after a round longer than this, or once the tree has been idle this long.
const LONGEST_ROUND: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Smoother {
    /// The CPUs that the tree has kept busy lately.
    pace: f64,
    /// The estimate of what the rounding hides now.
    hidden: Duration,
    /// How late the total is kept: the most that the rounding has hidden lately.
    delay: Duration,
    idle_for: Duration,
}

impl Smoother {
    /// Measured time that is best left for a later reading.
    pub fn held_back(&self) -> Duration {
        self.delay.saturating_sub(self.hidden)
    }

    /// Takes in a round of length `stretch`, in which the measured time grew by `measured`.
    pub fn take_in(&mut self, ledger: &Settlement, measured: Duration, stretch: Duration) {
        self.idle_for = if measured.is_zero() { self.idle_for + stretch } else { Duration::ZERO };
        if stretch > LONGEST_ROUND || self.idle_for > LONGEST_ROUND {
            self.hidden = self.hidden.saturating_sub(ledger.inherited.total());
            self.delay = self.hidden;
            return;
        }
        if ledger.has_reaps {
            // A child has ended, and the tree is assumed to have gone on at its recent pace.
            let expected = stretch.mul_f64(self.pace).max(ledger.own.total());
            let faded = self.hidden.mul_f64(1.0 - stretch.div_duration_f64(ESTIMATE_MEMORY));
            self.hidden =
                (faded + expected).saturating_sub(measured).min(ledger.hidden_by_rounding);
        }
        self.delay = self.delay.saturating_sub(stretch.mul_f64(RELEASE_RATE)).max(self.hidden);
        self.pace += (measured.as_secs_f64() - self.pace * stretch.as_secs_f64())
            / PACE_MEMORY.as_secs_f64();
    }
}
