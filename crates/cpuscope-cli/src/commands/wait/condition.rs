//! Whether usage has stayed above or below a threshold. No OS and no clock: time is the sum of
//! the windows of the readings.

use std::time::Duration;

/// The windows of readings are measured, so six of 500 ms can add up to just under 3 s. A
/// shortfall of this much is forgiven, or of a hundredth of the time asked for if that is less.
const JITTER: Duration = Duration::from_millis(2);

/// A percentage that usage must be strictly beyond.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    Above(f64),
    Below(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    /// The mean over a window. If it is not complete, the truth may be higher.
    Reading { percent: f64, window: Duration, complete: bool },
    /// The target is gone or new, the machine slept, or there is no number.
    Interruption,
}

#[derive(Clone, Debug)]
pub struct Condition {
    threshold: Threshold,
    needed: Duration,
    /// A reading that comes very late is only a mean, which one spike could have made. So no
    /// reading counts for more than this.
    longest_window: Duration,
    streak: Streak,
}

#[derive(Clone, Copy, Debug)]
enum Streak {
    /// The next window is partly from before the target came, or before the machine woke.
    Interrupted,
    Unmet,
    HeldFor(Duration),
}

impl Condition {
    /// Readings are expected every `interval`. It takes at least one, even if `length` is zero.
    pub fn new(threshold: Threshold, length: Duration, interval: Duration) -> Condition {
        Condition {
            threshold,
            needed: length - JITTER.min(length / 100),
            longest_window: interval.saturating_mul(2),
            streak: Streak::Unmet,
        }
    }

    pub fn add(&mut self, evidence: Evidence) {
        self.streak = match (self.streak, evidence) {
            (_, Evidence::Interruption) => Streak::Interrupted,
            (Streak::Interrupted, _) => Streak::Unmet,
            (_, Evidence::Reading { percent, window, complete }) => {
                let proven = match self.threshold {
                    Threshold::Above(threshold) => percent > threshold,
                    Threshold::Below(threshold) => percent < threshold && complete,
                };
                let held = self.held_for().saturating_add(window.min(self.longest_window));
                if proven { Streak::HeldFor(held) } else { Streak::Unmet }
            }
        };
    }

    /// For how long, up to the latest evidence, usage has been beyond the threshold.
    pub fn held_for(&self) -> Duration {
        match self.streak {
            Streak::HeldFor(held) => held,
            Streak::Interrupted | Streak::Unmet => Duration::ZERO,
        }
    }

    pub fn is_met(&self) -> bool {
        matches!(self.streak, Streak::HeldFor(held) if held >= self.needed)
    }
}

#[cfg(test)]
mod tests {
    use super::Evidence::{Interruption, Reading};
    use super::Threshold::{Above, Below};
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    const INTERVAL: Duration = Duration::from_millis(500);

    fn whole(percent: f64) -> Evidence {
        Reading { percent, window: INTERVAL, complete: true }
    }

    /// The index of the evidence that first meets the condition.
    fn fires_at(threshold: Threshold, length_ms: u64, seen: &[Evidence]) -> Option<usize> {
        let mut condition = Condition::new(threshold, Duration::from_millis(length_ms), INTERVAL);
        assert!(!condition.is_met());
        seen.iter().position(|&evidence| {
            condition.add(evidence);
            condition.is_met()
        })
    }

    #[test]
    fn bursts_do_not_add_up() {
        let bursts = [100.0, 100.0, 0.0].map(whole).repeat(20);
        assert_eq!(fires_at(Above(80.0), 3000, &bursts), None);
        assert_eq!(fires_at(Above(80.0), 1000, &bursts), Some(1));
    }

    #[test]
    fn the_threshold_itself_is_neither_above_nor_below() {
        assert_eq!(fires_at(Above(0.0), 0, &[whole(0.0), whole(0.001)]), Some(1));
        assert_eq!(fires_at(Below(5.0), 0, &[whole(5.0), whole(4.999)]), Some(1));
    }

    #[test]
    fn a_lower_bound_can_prove_above_and_never_below() {
        let at_least = [Reading { percent: 50.0, window: INTERVAL, complete: false }; 9];
        assert_eq!(fires_at(Above(40.0), 1000, &at_least), Some(1));
        assert_eq!(fires_at(Above(60.0), 1000, &at_least), None);
        assert_eq!(fires_at(Below(60.0), 1000, &at_least), None);
    }

    #[test]
    fn the_window_in_which_a_target_came_back_does_not_count() {
        let seen = [whole(0.0), Interruption, whole(0.0), whole(0.0), whole(0.0)];
        assert_eq!(fires_at(Below(5.0), 1000, &seen), Some(4));
    }

    #[test]
    fn one_very_late_reading_is_not_enough() {
        let late = Reading { percent: 30.0, window: Duration::from_secs(60), complete: true };
        assert_eq!(fires_at(Above(20.0), 3000, &[late]), None);
    }

    #[test]
    fn jitter_does_not_cost_another_interval() {
        let short = |micros| {
            let window = INTERVAL - Duration::from_micros(micros);
            [Reading { percent: 0.0, window, complete: true }; 9]
        };
        assert_eq!(fires_at(Below(5.0), 3000, &short(50)), Some(5));
        assert_eq!(fires_at(Below(5.0), 3000, &short(5000)), Some(6));
    }

    fn history() -> impl Strategy<Value = Vec<Evidence>> {
        let reading = (0..=10u8, 1..=10u64, prop::bool::weighted(0.9)).prop_map(
            |(tens, tenths, complete)| Reading {
                percent: f64::from(tens) * 10.0,
                window: Duration::from_millis(tenths * 100),
                complete,
            },
        );
        vec(prop_oneof![9 => reading, 1 => Just(Interruption)], 0..60)
    }

    fn threshold() -> impl Strategy<Value = Threshold> {
        (0..=10u8, any::<bool>()).prop_map(|(tens, above)| {
            if above { Above(f64::from(tens) * 10.0) } else { Below(f64::from(tens) * 10.0) }
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        /// The definition, by looking back over the whole history.
        #[test]
        fn it_fires_as_soon_as_an_unbroken_stretch_is_long_enough(
            seen in history(), threshold in threshold(), tenths in 0..40u64,
        ) {
            let counts = |at: usize| match (seen[at], threshold) {
                _ if at > 0 && seen[at - 1] == Interruption => None,
                (Reading { percent, window, .. }, Above(most)) if percent > most => Some(window),
                (Reading { percent, window, complete: true }, Below(least)) if percent < least => {
                    Some(window)
                }
                _ => None,
            };
            let long_enough = |end: &usize| (0..=*end).any(|start| {
                let stretch: Option<Duration> = (start..=*end).map(counts).sum();
                stretch >= Some(Duration::from_millis(tenths * 100))
            });
            prop_assert_eq!(fires_at(threshold, tenths * 100, &seen), (0..seen.len()).find(long_enough));
        }

        /// Whatever an incomplete reading hid, a verdict on it stands.
        #[test]
        fn the_whole_truth_would_have_fired_no_later(
            seen in history(), threshold in threshold(), length in 0..4000u64, hidden in 0.0..200.0,
        ) {
            let truth: Vec<_> = seen.iter().map(|&evidence| match evidence {
                Reading { percent, window, complete: false } => {
                    Reading { percent: percent + hidden, window, complete: true }
                }
                other => other,
            }).collect();
            if let Some(at) = fires_at(threshold, length, &seen) {
                prop_assert!(fires_at(threshold, length, &truth).is_some_and(|first| first <= at));
            }
        }

        #[test]
        fn missing_data_never_makes_it_fire_sooner(
            seen in history(), threshold in threshold(), length in 0..4000u64, lost in 0..60usize,
        ) {
            let mut holed = seen.clone();
            if let Some(evidence) = holed.get_mut(lost) {
                *evidence = Interruption;
            }
            if let Some(at) = fires_at(threshold, length, &holed) {
                prop_assert!(fires_at(threshold, length, &seen).is_some_and(|first| first <= at));
            }
        }
    }
}
