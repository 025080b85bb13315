//! CPU time in its two parts, and how an exact total is divided between them.

use std::ops::{Add, AddAssign};
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CpuTime {
    pub user: Duration,
    pub system: Duration,
}

impl CpuTime {
    pub const ZERO: CpuTime = CpuTime { user: Duration::ZERO, system: Duration::ZERO };

    pub fn total(self) -> Duration {
        self.user.saturating_add(self.system)
    }

    pub fn is_zero(self) -> bool {
        self == CpuTime::ZERO
    }

    /// Divides `total` in the ratio of `weights`. With no weights it is all user time, as it is
    /// for the Linux kernel.
    pub fn split(total: Duration, weights: CpuTime) -> CpuTime {
        let system = share(total, weights.system, weights.total());
        CpuTime { user: total - system, system }
    }

    /// The growth of each part since `earlier`.
    pub fn since(self, earlier: CpuTime) -> CpuTime {
        CpuTime {
            user: self.user.saturating_sub(earlier.user),
            system: self.system.saturating_sub(earlier.system),
        }
    }

    /// What is left after paying `other`, when one part may pay for the other. Two accounts of
    /// the same time agree on its total but not on its split.
    pub fn less(self, other: CpuTime) -> CpuTime {
        CpuTime::split(self.total().saturating_sub(other.total()), self.since(other))
    }
}

impl Add for CpuTime {
    type Output = CpuTime;

    fn add(self, other: CpuTime) -> CpuTime {
        CpuTime {
            user: self.user.saturating_add(other.user),
            system: self.system.saturating_add(other.system),
        }
    }
}

impl AddAssign for CpuTime {
    fn add_assign(&mut self, other: CpuTime) {
        *self = *self + other;
    }
}

/// `amount × part ÷ whole`, rounded down and never more than `amount`.
pub(crate) fn share(amount: Duration, part: Duration, whole: Duration) -> Duration {
    if whole.is_zero() || part.is_zero() {
        return Duration::ZERO;
    }
    if part >= whole {
        return amount;
    }
    let (amount_ns, part_ns, whole_ns) = (amount.as_nanos(), part.as_nanos(), whole.as_nanos());
    let nanos = match amount_ns.checked_mul(part_ns) {
        Some(product) => product / whole_ns,
        None => amount_ns / (whole_ns / part_ns),
    };
    Duration::from_nanos_u128(nanos.min(amount_ns))
}

/// Cumulative CPU time as an OS reports it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Times {
    pub total: Duration,
    /// Cumulative user and system time, perhaps sampled and so good only as a ratio.
    pub weights: CpuTime,
}

impl Times {
    /// For a source whose two parts add up to the total.
    pub fn exact(cpu: CpuTime) -> Times {
        Times { total: cpu.total(), weights: cpu }
    }

    pub fn split(self) -> CpuTime {
        CpuTime::split(self.total, self.weights)
    }

    /// Moves on to `next` and returns the time used in between, divided in the ratio of that
    /// stretch, or of the whole life if no sample fell into it. A total never falls.
    pub fn advance(&mut self, next: Times) -> CpuTime {
        if next.total <= self.total {
            return CpuTime::ZERO;
        }
        let recent = next.weights.since(self.weights);
        let weights = if recent.is_zero() { next.weights } else { recent };
        let used = CpuTime::split(next.total - self.total, weights);
        *self = next;
        used
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu, ms, seeded};
    use proptest::prelude::*;

    #[test]
    fn a_window_is_split_by_its_own_ratio_not_the_lifetime_one() {
        let mut times = Times { total: ms(9000), weights: cpu(9000, 0) };
        let used = times.advance(Times { total: ms(9100), weights: cpu(9024, 72) });
        assert_eq!(used, cpu(25, 75));
    }

    #[test]
    fn a_window_without_samples_takes_the_lifetime_ratio() {
        let mut times = Times { total: ms(400), weights: cpu(300, 100) };
        assert_eq!(times.advance(Times { total: ms(404), weights: cpu(300, 100) }), cpu(3, 1));
    }

    #[test]
    fn a_total_that_dips_is_not_counted_again_on_its_way_back() {
        let mut times = Times::exact(cpu(100, 0));
        assert_eq!(times.advance(Times::exact(cpu(0, 0))), CpuTime::ZERO);
        assert_eq!(times.advance(Times::exact(cpu(110, 0))), cpu(10, 0));
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn the_parts_always_add_up(total: u64, user: u64, system: u64, huge: bool) {
            let unit = if huge { Duration::from_secs } else { Duration::from_nanos };
            let weights = CpuTime { user: unit(user), system: unit(system) };
            prop_assert_eq!(CpuTime::split(unit(total), weights).total(), unit(total));
        }

        #[test]
        fn paying_takes_exactly_the_total(a: u32, b: u32, c: u32, d: u32) {
            let (have, pay) = (cpu(a.into(), b.into()), cpu(c.into(), d.into()));
            prop_assert_eq!(have.less(pay).total(), have.total().saturating_sub(pay.total()));
        }
    }
}
