//! When a count of cycles may be taken for time.
//!
//! It may only where Windows counts with a time-stamp counter (TSC) that runs at one fixed rate.

use crate::model::cpu_time::{CpuTime, Times};
use std::time::Duration;

/// Whether CPUID promises an invariant TSC, given its highest extended leaf and a way to read
/// EDX of the power-management leaf.
pub(crate) fn is_invariant(highest_leaf: u32, edx_of: impl FnOnce(u32) -> u32) -> bool {
    const POWER_LEAF: u32 = 0x8000_0007;
    highest_leaf >= POWER_LEAF && edx_of(POWER_LEAF) & (1 << 8) != 0
}

/// What a thread measured of itself while it spun, to calibrate the cycle counter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trial {
    pub elapsed: Duration,
    /// The growth of the TSC in that time.
    pub stamps: u64,
    /// The cycles that Windows charged to the thread.
    pub cycles: u64,
    /// The tick-sampled time that Windows charged to it.
    pub sampled: Duration,
}

impl Trial {
    /// Eight clock ticks: enough that being one or two out does not hide a wrong rate.
    pub const LENGTH: Duration = Duration::from_millis(125);

    /// The rate, or why there is none.
    pub fn rate(self) -> Result<CycleRate, &'static str> {
        if self.sampled < Trial::LENGTH || self.elapsed < Trial::LENGTH / 2 {
            return Err("the machine is too busy to calibrate the cycle counter");
        }
        let per_second = u128::from(self.stamps) * 1_000_000_000 / self.elapsed.as_nanos();
        if !(100_000_000..=20_000_000_000).contains(&per_second) {
            return Err("the time-stamp counter runs at no believable rate");
        }
        let rate = CycleRate { per_second };
        if rate.time(self.cycles).abs_diff(self.sampled) > self.sampled / 3 {
            return Err("cycle counts disagree with CPU times here");
        }
        Ok(rate)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CycleRate {
    per_second: u128,
}

impl CycleRate {
    fn time(self, cycles: u64) -> Duration {
        Duration::from_nanos_u128(u128::from(cycles) * 1_000_000_000 / self.per_second)
    }

    /// The total from the cycles and its split from the `sampled` times. `None` if the two
    /// cannot both be true. Work that falls between ticks puts cycles far ahead, which is the
    /// reason to use them; nothing puts them far behind.
    pub fn times(self, cycles: u64, sampled: CpuTime) -> Option<Times> {
        const SLACK: Duration = Duration::from_secs(2);
        let total = self.time(cycles);
        if total.saturating_add(SLACK) < sampled.total() / 4 {
            return None;
        }
        Some(Times { total, weights: sampled })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu, ms, seeded};
    use proptest::prelude::*;

    /// Half a CPU at 3 GHz.
    const GOOD: Trial =
        Trial { elapsed: ms(250), stamps: 750_000_000, cycles: 375_000_000, sampled: ms(125) };

    #[test]
    fn the_invariant_bit_counts_only_if_its_leaf_exists() {
        assert!(is_invariant(0x8000_0008, |_| 0x100));
        assert!(!is_invariant(0x8000_0008, |_| !0x100));
        assert!(!is_invariant(0x8000_0004, |_| 0x100));
    }

    #[test]
    fn work_between_ticks_is_counted() {
        let times = GOOD.rate().unwrap().times(4_500_000_000, cpu(47, 15)).unwrap();
        assert_eq!(times, Times { total: ms(1500), weights: cpu(47, 15) });
    }

    #[test]
    fn cycles_on_another_scale_than_the_tsc_are_refused() {
        for cycles in [0, 3_000_000, 190_000_000, 750_000_000] {
            assert!(Trial { cycles, ..GOOD }.rate().unwrap_err().contains("disagree"));
        }
    }

    #[test]
    fn a_short_trial_or_a_stuck_counter_gives_no_rate() {
        assert!(Trial { sampled: ms(31), ..GOOD }.rate().unwrap_err().contains("busy"));
        assert!(Trial { stamps: 0, ..GOOD }.rate().unwrap_err().contains("believable"));
    }

    #[test]
    fn a_process_whose_cycles_fall_far_behind_its_times_gets_no_number() {
        let rate = GOOD.rate().unwrap();
        assert_eq!(rate.times(3_000_000_000, cpu(60_000, 0)), None);
        assert!(rate.times(1_000, cpu(16, 0)).is_some());
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_true_rate_is_found(mhz in 200u64..8000, wall in 125u64..1000, seconds in 0u64..1 << 30) {
            let per_ms = mhz * 1000;
            let trial = Trial { elapsed: ms(wall), stamps: per_ms * wall, cycles: per_ms * 125, sampled: ms(140) };
            let times = trial.rate().unwrap().times(per_ms * 1000 * seconds, CpuTime::ZERO);
            prop_assert_eq!(times.unwrap().total, Duration::from_secs(seconds));
        }
    }
}
