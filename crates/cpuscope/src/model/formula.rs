//! The usage formula and its uncertainty, for every OS and every kind of target.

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
}

/// The bound on the error of `cpu`, the difference of two reads whose staleness was at most
/// `lag`, when the target could have had `most_running` threads on a CPU at once.
pub(crate) fn uncertainty(
    precision: Precision,
    lag: Duration,
    most_running: u32,
    cpu: Duration,
    elapsed: Duration,
) -> Duration {
    // Both reads can only be behind, so their errors offset each other rather than add up. And
    // a target that used two lags' worth of CPU cannot have had ten threads a whole lag behind.
    let lags_used = cpu.as_nanos().div_ceil(lag.as_nanos().max(1));
    let running = lags_used.clamp(1, most_running.max(1).into()) as u32;
    let mut bound = lag.saturating_mul(running).saturating_add(precision.step);
    if precision.update == Update::Sampled && !lag.is_zero() {
        // Each tick is a coin toss for each thread: allow two standard deviations.
        let tosses = elapsed.div_duration_f64(lag) * f64::from(running);
        let hit = (cpu.div_duration_f64(lag) / tosses).min(1.0);
        let spread = 2.0 * (tosses * hit * (1.0 - hit)).sqrt() * lag.as_secs_f64();
        bound = bound.saturating_add(Duration::try_from_secs_f64(spread).unwrap_or_default());
    }
    bound
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ms, seeded};
    use proptest::prelude::*;

    const TICKED: Precision =
        Precision { lag: Duration::from_millis(4), step: Duration::ZERO, update: Update::AtTick };

    #[test]
    fn two_busy_threads_are_200_percent_of_a_core_and_25_of_eight() {
        assert_eq!(percent(ms(1500), ms(750), 1.0), 200.0);
        assert_eq!(percent(ms(1500), ms(750), 8.0), 25.0);
        assert_eq!(percent(ms(150), ms(750), 0.2), 100.0);
    }

    #[test]
    fn uncertainty_grows_with_the_threads_that_can_be_running() {
        assert_eq!(uncertainty(TICKED, ms(4), 1, ms(750), ms(750)), ms(4));
        assert_eq!(uncertainty(TICKED, ms(4), 8, ms(6000), ms(750)), ms(32));
    }

    #[test]
    fn a_nearly_idle_process_with_many_threads_is_not_called_uncertain() {
        assert_eq!(uncertainty(TICKED, ms(4), 64, ms(1), ms(750)), ms(4));
    }

    #[test]
    fn a_sampled_source_is_least_sure_of_a_partial_load() {
        let sampled = Precision { lag: ms(10), step: ms(0), update: Update::Sampled };
        assert_eq!(uncertainty(sampled, ms(10), 1, ms(1000), ms(1000)), ms(10));
        assert_eq!(uncertainty(sampled, ms(10), 1, ms(500), ms(1000)), ms(110));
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
            let bound = uncertainty(TICKED, ms(4), phases.len() as u32, cpu, Duration::from_micros(window));
            prop_assert!(cpu.abs_diff(truth) <= bound);
        }
    }
}
