//! What a count of cycles tells of a process's time.
//!
//! Windows samples times at clock ticks, but counts cycles at each context switch. Any count shows
//! whether a process has run. It can be taken for time only where Windows counts with a time-stamp
//! counter (TSC) that runs at one fixed rate.

use crate::model::cpu_time::{CpuTime, Times};
use std::time::Duration;

/// Whether CPUID promises an invariant TSC, given its highest extended leaf and a way to read
/// EDX of the power-management leaf.
pub(crate) fn is_invariant(highest_leaf: u32, edx_of: impl FnOnce(u32) -> u32) -> bool {
    const POWER_LEAF: u32 = 0x8000_0007;
    highest_leaf >= POWER_LEAF && edx_of(POWER_LEAF) & (1 << 8) != 0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CycleRate {
    per_second: u64,
}

impl CycleRate {
    const SLOWEST: CycleRate = CycleRate { per_second: 100_000_000 };
    /// No CPU is this fast, so at this rate cycles give the least time that they can have taken.
    const FASTEST: CycleRate = CycleRate { per_second: 8_000_000_000 };

    /// It is rounded up, so that one cycle is more than none.
    fn time(self, cycles: u64) -> Duration {
        let nanos = (u128::from(cycles) * 1_000_000_000).div_ceil(self.per_second.into());
        Duration::from_nanos_u128(nanos)
    }
}

/// The TSC and the clocks, read together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub tsc: u64,
    pub now: Duration,
    pub time_asleep: Duration,
}

/// Finds the rate of the TSC from two stamps. The first window of a counter lies between them, so
/// the rate is known by the time that there are cycles to convert.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Calibration {
    first: Option<Stamp>,
    rate: Option<CycleRate>,
    is_done: bool,
}

impl Calibration {
    /// A stamp is good to about a microsecond. This gives a thousandth, and `LONGEST` a millionth.
    pub const SHORTEST: Duration = Duration::from_millis(1);
    const LONGEST: Duration = Duration::from_secs(1);

    pub const fn new() -> Calibration {
        Calibration { first: None, rate: None, is_done: false }
    }

    /// The best rate so far. `stamp` is not called once that is good enough.
    pub fn rate(&mut self, stamp: impl FnOnce() -> Stamp) -> Option<CycleRate> {
        /// The time asleep jitters by up to a clock tick.
        const JITTER: Duration = Duration::from_millis(100);
        if self.is_done {
            return self.rate;
        }
        let last = stamp();
        let first = *self.first.get_or_insert(last);
        // While the machine sleeps, the TSC may run on or start again.
        if last.time_asleep > first.time_asleep + JITTER || last.tsc < first.tsc {
            self.first = Some(last);
            return self.rate;
        }
        let elapsed = last.now.saturating_sub(first.now);
        if elapsed >= Calibration::SHORTEST {
            let per_second = u128::from(last.tsc - first.tsc) * 1_000_000_000 / elapsed.as_nanos();
            let believable = CycleRate::SLOWEST.per_second..=CycleRate::FASTEST.per_second;
            match u64::try_from(per_second).ok().filter(|it| believable.contains(it)) {
                Some(per_second) => {
                    self.rate = Some(CycleRate { per_second });
                    self.is_done = elapsed >= Calibration::LONGEST;
                }
                None => self.first = Some(last),
            }
        }
        self.rate
    }
}

/// All that Windows has charged to a process.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Charge {
    pub sampled: CpuTime,
    /// Zero where cycles are not counted.
    pub cycles: u64,
}

/// The times of one process, from its successive charges. The rate improves as it goes, so each
/// stretch is converted once, at the rate that was known then.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CycleClock {
    latest: Charge,
    cycle_time: Duration,
    witnessed: Duration,
}

impl CycleClock {
    pub fn advance(&mut self, charge: Charge, rate: Option<CycleRate>) {
        // A snapshot can be older than a read through a handle.
        if charge.sampled.total() > self.latest.sampled.total() {
            self.latest.sampled = charge.sampled;
        }
        let cycles = charge.cycles.saturating_sub(self.latest.cycles);
        self.latest.cycles += cycles;
        if let Some(rate) = rate {
            self.cycle_time = self.cycle_time.saturating_add(rate.time(cycles));
        }
        // Many processes have been charged the same number of ticks. Less than a microsecond more
        // keeps one that takes over a PID from looking like its former holder at rest.
        let mark = Duration::from_nanos(self.latest.cycles % 1000);
        let ticked = self.latest.sampled.total().saturating_add(mark);
        self.witnessed = ticked.max(self.witnessed.saturating_add(CycleRate::FASTEST.time(cycles)));
    }

    /// The sampled times, but never growing by less than the cycles prove. So the total stands
    /// still only if the process has not run. Later ticks make up for what was counted ahead.
    pub fn witnessed_times(&self) -> Times {
        Times { total: self.witnessed, weights: self.latest.sampled }
    }

    /// The time of the cycles that have been converted so far.
    pub fn cycle_time(&self) -> Duration {
        self.cycle_time
    }

    /// The total from the cycles and its split from the sampled times. `None` if the two cannot
    /// both be true. Work that falls between ticks puts cycles far ahead, which is the reason to
    /// use them; nothing puts them far behind.
    pub fn counted_times(&self) -> Option<Times> {
        const SLACK: Duration = Duration::from_secs(2);
        if self.cycle_time.saturating_add(SLACK) < self.latest.sampled.total() / 4 {
            return None;
        }
        Some(Times { total: self.cycle_time, weights: self.latest.sampled })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu, ms, seeded};
    use proptest::prelude::*;

    const RATE: Option<CycleRate> = Some(CycleRate { per_second: 3_000_000_000 });

    fn stamp(tsc: u64, now: Duration) -> impl FnOnce() -> Stamp {
        move || Stamp { tsc, now, time_asleep: Duration::ZERO }
    }

    fn charged(sampled: CpuTime, cycles: u64) -> CycleClock {
        let mut clock = CycleClock::default();
        clock.advance(Charge { sampled, cycles }, RATE);
        clock
    }

    #[test]
    fn the_invariant_bit_counts_only_if_its_leaf_exists() {
        assert!(is_invariant(0x8000_0008, |_| 0x100));
        assert!(!is_invariant(0x8000_0008, |_| !0x100));
        assert!(!is_invariant(0x8000_0004, |_| 0x100));
    }

    #[test]
    fn work_between_ticks_is_counted() {
        let times = charged(cpu(47, 15), 4_500_000_000).counted_times();
        assert_eq!(times, Some(Times { total: ms(1500), weights: cpu(47, 15) }));
    }

    #[test]
    fn a_process_whose_cycles_fall_far_behind_its_times_gets_no_number() {
        assert_eq!(charged(cpu(60_000, 0), 3_000_000_000).counted_times(), None);
        assert!(charged(cpu(16, 0), 1_000).counted_times().is_some());
    }

    #[test]
    fn time_that_cycles_proved_is_not_counted_again_when_a_tick_comes() {
        let mut clock = charged(cpu(0, 0), 8_000_000);
        assert_eq!(clock.witnessed_times().total, ms(1));
        clock.advance(Charge { sampled: cpu(16, 0), cycles: 16_000_000 }, RATE);
        assert_eq!(clock.witnessed_times().total, ms(16));
    }

    #[test]
    fn a_moment_or_a_stuck_counter_gives_no_rate() {
        let mut calibration = Calibration::new();
        assert_eq!(calibration.rate(stamp(0, ms(5))), None);
        assert_eq!(calibration.rate(stamp(3000, ms(5) + Duration::from_micros(1))), None);
        assert_eq!(calibration.rate(stamp(3000, ms(500))), None);
    }

    #[test]
    fn a_sleep_of_the_machine_does_not_change_the_rate() {
        let mut calibration = Calibration::new();
        calibration.rate(stamp(0, ms(0)));
        assert_eq!(calibration.rate(stamp(30_000_000, ms(10))), RATE);
        let woken = |tsc, now| move || Stamp { tsc, now, time_asleep: ms(500) };
        assert_eq!(calibration.rate(woken(3_000_000_000, ms(500))), RATE);
        assert_eq!(calibration.rate(woken(6_000_000_000, ms(1500))), RATE);
        assert_eq!(calibration.rate(|| unreachable!("a second is enough")), RATE);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_true_rate_is_found(mhz in 200u64..8000, window in 1u64..2000, seconds in 0u64..1 << 30) {
            let per_ms = mhz * 1000;
            let mut calibration = Calibration::new();
            calibration.rate(stamp(77, ms(3)));
            let rate = calibration.rate(stamp(77 + per_ms * window, ms(3 + window)));
            prop_assert_eq!(rate.unwrap().time(per_ms * 1000 * seconds), Duration::from_secs(seconds));
        }

        #[test]
        fn a_total_grows_exactly_when_the_process_runs(
            steps in prop::collection::vec((0u64..3, 0u64..5000, any::<bool>()), 1..20),
        ) {
            let (mut clock, mut charge) = (CycleClock::default(), Charge::default());
            for (ticks, cycles, has_rate) in steps {
                let before = clock.witnessed_times().total;
                if ticks > 0 {
                    charge.cycles += cycles + 1;
                    charge.sampled += cpu(16 * (ticks - 1), 0);
                }
                clock.advance(charge, RATE.filter(|_| has_rate));
                prop_assert_eq!(clock.witnessed_times().total > before, ticks > 0);
            }
        }
    }
}
