//! The usage formula and its uncertainty, for every OS and every kind of target.

use super::cpu_time::share;
use std::time::Duration;

/// 100 × CPU time ÷ elapsed time ÷ the CPUs that count as 100%.
pub(crate) fn percent(cpu: Duration, elapsed: Duration, cpus: f64) -> f64 {
    100.0 * cpu.as_secs_f64() / elapsed.as_secs_f64() / cpus
}

/// How far a source's total may be from the truth at the moment it is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Precision {
    /// How stale the time of each running thread can be.
    pub lag: Duration,
    /// How much the total can lose by being cut to whole units.
    pub step: Duration,
    pub update: Update,
}

/// When a source brings a running thread's time up to date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Update {
    /// At moments that we cannot know.
    #[default]
    Unknown,
    /// At each scheduler tick, so a read just after one is nearly fresh.
    AtTick,
    /// Never by measuring: whichever thread runs at a tick is charged all of it.
    Sampled,
    /// When it is asked for, though Windows does not promise that. So we allow for as many stale
    /// threads as were running on average, rather than for as many as can have been.
    Counted,
}

/// What a target used in one window.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub cpu: Duration,
    pub elapsed: Duration,
    /// The most threads that it can have had on a CPU at once.
    pub most_running: u32,
}

impl Window {
    /// A target that used two ticks' worth of CPU cannot have had ten threads run for a tick.
    fn threads_running(self, tick: Duration) -> u32 {
        let ticks_used = self.cpu.as_nanos().div_ceil(tick.as_nanos().max(1));
        ticks_used.clamp(1, self.most_running.max(1).into()) as u32
    }
}

/// The bound on the error of a window between two reads whose staleness was at most `lag`.
pub(crate) fn uncertainty(precision: Precision, lag: Duration, window: Window) -> Duration {
    // Both reads can only be behind, so their errors offset each other rather than add up.
    let staleness = if precision.update == Update::Counted {
        share(window.cpu, lag, window.elapsed).max(lag)
    } else {
        lag.saturating_mul(window.threads_running(lag))
    };
    let mut bound = staleness.saturating_add(precision.step);
    if precision.update == Update::Sampled {
        bound = bound.saturating_add(by_chance(precision.lag, window));
    }
    bound
}

/// How far chance can put a time off that was sampled at each `tick`.
///
/// Each tick is a coin toss for each thread. This is the farther end of Wilson's interval at two
/// standard deviations, which unlike the spread of the observed share holds when few ticks hit.
fn by_chance(tick: Duration, window: Window) -> Duration {
    const Z: f64 = 2.0;
    let tosses = window.elapsed.div_duration_f64(tick) * f64::from(window.threads_running(tick));
    let hit = (window.cpu.div_duration_f64(tick) / tosses).min(1.0);
    let shift = Z * Z * (0.5 - hit).abs();
    let spread = Z * (tosses * hit * (1.0 - hit) + Z * Z / 4.0).sqrt();
    let ticks = (shift + spread) * tosses / (tosses + Z * Z);
    Duration::try_from_secs_f64(ticks * tick.as_secs_f64()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ms, seeded};
    use proptest::prelude::*;

    const TICKED: Precision =
        Precision { lag: Duration::from_millis(4), step: Duration::ZERO, update: Update::AtTick };

    fn window(most_running: u32, cpu: Duration, elapsed: Duration) -> Window {
        Window { cpu, elapsed, most_running }
    }

    #[test]
    fn two_busy_threads_are_200_percent_of_a_core_and_25_of_eight() {
        assert_eq!(percent(ms(1500), ms(750), 1.0), 200.0);
        assert_eq!(percent(ms(1500), ms(750), 8.0), 25.0);
        assert_eq!(percent(ms(150), ms(750), 0.2), 100.0);
    }

    #[test]
    fn uncertainty_grows_with_the_threads_that_can_be_running() {
        assert_eq!(uncertainty(TICKED, ms(4), window(1, ms(750), ms(750))), ms(4));
        assert_eq!(uncertainty(TICKED, ms(4), window(8, ms(6000), ms(750))), ms(32));
    }

    #[test]
    fn a_nearly_idle_process_with_many_threads_is_not_called_uncertain() {
        assert_eq!(uncertainty(TICKED, ms(4), window(64, ms(1), ms(750))), ms(4));
    }

    const SAMPLED: Precision = Precision { lag: ms(10), step: ms(0), update: Update::Sampled };

    #[test]
    fn a_sampled_source_is_least_sure_of_a_partial_load() {
        let bound = |cpu| uncertainty(SAMPLED, ms(10), window(1, cpu, ms(1000))).as_millis();
        assert_eq!([ms(0), ms(500), ms(1000)].map(bound), [48, 108, 48]);
    }

    #[test]
    fn the_bound_of_a_sampled_source_holds_19_times_in_20_at_any_load() {
        for ticks in [6u64, 48, 128] {
            for percent in 1..100 {
                let (share, truth) = (percent as f64 / 100.0, ms(10 * ticks * percent) / 100);
                // The binomial chance of each number of hits follows from that of the one before.
                let mut chance = (1.0 - share).powi(ticks as i32);
                let mut covered = 0.0;
                for hits in 0..=ticks {
                    let seen = window(1, ms(10 * hits), ms(10 * ticks));
                    if seen.cpu.abs_diff(truth) <= uncertainty(SAMPLED, ms(10), seen) {
                        covered += chance;
                    }
                    chance *= (ticks - hits) as f64 / (hits + 1) as f64 * share / (1.0 - share);
                }
                assert!(covered >= 0.95, "{percent}% of {ticks}: {covered}");
            }
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn percent_inverts_to_the_cpu_time(cpu in 0u64..1 << 50, elapsed in 1u64..1 << 50, cpus in 1u32..4096) {
            let (cpu, elapsed) = (Duration::from_nanos(cpu), Duration::from_nanos(elapsed));
            let back = percent(cpu, elapsed, cpus.into()) / 100.0 * f64::from(cpus) * elapsed.as_secs_f64();
            prop_assert!((back - cpu.as_secs_f64()).abs() <= 1e-12 * cpu.as_secs_f64());
        }

        /// Busy threads, each brought up to date at its own tick, read at any two moments.
        #[test]
        fn the_bound_holds_for_ticked_threads(
            phases in prop::collection::vec(0u64..4000, 1..16),
            start in 4000u64..100_000,
            window in 8000u64..1_000_000,
        ) {
            let seen = |at: u64| phases.iter().map(|phase| at - (at - phase) % 4000).sum::<u64>();
            let cpu = Duration::from_micros(seen(start + window) - seen(start));
            let truth = Duration::from_micros(window * phases.len() as u64);
            let bound = uncertainty(TICKED, ms(4), self::window(phases.len() as u32, cpu, Duration::from_micros(window)));
            prop_assert!(cpu.abs_diff(truth) <= bound);
        }
    }
}
