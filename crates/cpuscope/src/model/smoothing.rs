//! Evens out the steps in which a rounded `cutime` arrives.
//!
//! Linux rounds `cutime` and `cstime` down to 10 ms each, so the last stretch of each child arrives
//! late and in steps. Booked as they come, those steps draw a busy machine above its own capacity.
//! So a step is held back, and fills the rounds in which a child's time has yet to arrive.
//! Nothing is ever booked early, so the total stays at or below the truth.

use super::ledger::Settlement;
use super::polling::LONGEST_UNSEEN;
use std::time::Duration;

/// How far back the tree's recent pace looks.
const PACE_MEMORY: Duration = Duration::from_millis(100);

/// Once no child has been reaped for that long, held time is let go at this part of one CPU. All of
/// it is then gone within about a second.
const RELEASE_RATE: f64 = 0.02;

/// The reading in which time is first held back comes out too low. So nothing is held until a reading
/// has had a reap, which spares a single reading, and then the limit rises over this many.
const READINGS_TO_FULL_ROOM: u32 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Smoother {
    /// How far a `cutime` can be below the truth.
    rounding: Duration,
    /// The CPUs that the tree has kept busy lately.
    pace: f64,
    /// Measured time that is left for a later reading, and the most that it may be.
    held: Duration,
    room: Duration,
    has_reaped_since_reading: bool,
    time_since_reap: Duration,
}

impl Smoother {
    pub fn new(rounding: Duration) -> Smoother {
        Smoother { rounding, ..Smoother::default() }
    }

    /// Takes in a round of length `stretch`.
    pub fn take_in(&mut self, round: &Settlement, stretch: Duration) {
        let own = round.own.total();
        let measured = own + round.inherited.total();
        let expected = stretch.mul_f64(self.pace).max(own);
        let has_slowed = measured < expected / 2;
        if round.has_reaps && stretch > LONGEST_UNSEEN {
            // The pace may have changed in so long a round, so nothing tells a step from real work.
            self.held = Duration::ZERO;
        } else if round.has_reaps || has_slowed {
            // No more is held than an idle stretch of `PACE_MEMORY` lets go of.
            let most = self.room.min(PACE_MEMORY.mul_f64(self.pace));
            self.held = (self.held + measured).saturating_sub(expected).min(most);
        }
        self.time_since_reap += stretch;
        if round.has_reaps {
            self.has_reaped_since_reading = true;
            self.time_since_reap = Duration::ZERO;
        } else if self.time_since_reap > PACE_MEMORY {
            self.held = self.held.saturating_sub(stretch.mul_f64(RELEASE_RATE));
        }
        let surplus = measured.as_secs_f64() - self.pace * stretch.as_secs_f64();
        self.pace = (self.pace + surplus / stretch.max(PACE_MEMORY).as_secs_f64()).max(0.0);
    }

    /// Ends a reading, and returns the measured time that is to be left out of it.
    pub fn end_reading(&mut self, has_target_ended: bool) -> Duration {
        if has_target_ended {
            *self = Smoother::new(self.rounding);
        }
        if std::mem::take(&mut self.has_reaped_since_reading) {
            self.room = self.rounding.min(self.room + self.rounding / READINGS_TO_FULL_ROOM);
        }
        self.held
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu, ms};

    /// A reading of 100 ms, of children that keep one CPU busy and are too brief to be seen. Their
    /// time arrives in steps of 10 ms, `steps` of them in all. Returns the time that is published.
    fn reading(smoother: &mut Smoother, steps: u64) -> Duration {
        let held_before = smoother.held;
        for round in 0..25 {
            let arrived = (round + 1) * steps / 25 - round * steps / 25;
            let inherited = cpu(10 * arrived, 0);
            let round = Settlement { inherited, has_reaps: steps > 0, ..Settlement::default() };
            smoother.take_in(&round, ms(4));
        }
        ms(10 * steps) + held_before - smoother.end_reading(false)
    }

    #[test]
    fn steps_are_evened_out_from_the_second_reading_on_and_idleness_lets_go_of_the_rest() {
        let mut smoother = Smoother::new(ms(20));
        assert_eq!(reading(&mut smoother, 11), ms(110));
        let readings = [9, 11].repeat(10).into_iter().map(|steps| reading(&mut smoother, steps));
        let readings: Vec<Duration> = readings.collect();
        assert!(readings[10..].iter().all(|time| time.abs_diff(ms(100)) < ms(7)), "{readings:?}");
        let rest = reading(&mut smoother, 0);
        assert_eq!(readings.iter().sum::<Duration>() + rest, ms(2000));
    }

    #[test]
    fn a_tree_that_goes_on_without_reaping_has_nothing_held_after_a_while() {
        let mut smoother = Smoother::new(ms(20));
        for steps in [10, 10, 10, 10, 10, 12] {
            reading(&mut smoother, steps);
        }
        assert!(smoother.end_reading(false) > ms(10));
        for _ in 0..60 {
            smoother.take_in(&Settlement { own: cpu(20, 0), ..Settlement::default() }, ms(20));
        }
        assert_eq!(smoother.end_reading(false), Duration::ZERO);
    }
}
