//! Budgets of time, such as for optional work that may take only a share of a core.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// Allows work for as long as its cost stays within a share of the time that passes.
#[derive(Debug)]
pub(crate) struct Budget {
    share: f64,
    /// How much may be saved up, to be spent at once.
    savings: Duration,
    /// What has been spent and not yet earned, as of `as_of`.
    debt: Duration,
    as_of: Duration,
}

impl Budget {
    pub const fn new(share: f64, savings: Duration) -> Budget {
        Budget { share, savings, debt: Duration::ZERO, as_of: Duration::ZERO }
    }

    fn debt_at(&self, now: Duration) -> Duration {
        self.debt.saturating_sub(now.saturating_sub(self.as_of).mul_f64(self.share))
    }

    pub fn allows(&self, now: Duration) -> bool {
        self.debt_at(now) <= self.savings
    }

    pub fn spend(&mut self, cost: Duration, now: Duration) {
        self.debt = self.debt_at(now).saturating_add(cost);
        self.as_of = now;
    }

    /// Adds to what the passing of time earns.
    pub fn earn(&mut self, amount: Duration) {
        self.debt = self.debt.saturating_sub(amount);
    }

    /// Leaves an overdrawn budget empty, but no longer in debt.
    pub fn write_off_overdraft(&mut self) {
        self.debt = self.debt.min(self.savings);
    }
}

/// Cuts time into slots, and picks one moment at random within each. A sample taken then stands
/// for its slot without bias, whatever the period of the load and however the slots vary.
#[derive(Debug)]
pub(crate) struct Jitter {
    random: RandomState,
    slot_end: Duration,
    slot: Duration,
    moment: Duration,
}

impl Jitter {
    pub fn new(now: Duration, slot: Duration) -> Jitter {
        let mut jitter = Jitter { random: RandomState::new(), slot_end: now, slot, moment: now };
        jitter.next_slot(now, slot);
        jitter
    }

    pub fn moment(&self) -> Duration {
        self.moment
    }

    /// The length of the slot that `moment` is in.
    pub fn slot(&self) -> Duration {
        self.slot
    }

    /// Slots that have been missed are dropped.
    pub fn next_slot(&mut self, now: Duration, length: Duration) {
        let start = self.slot_end.max(now);
        let fraction = self.random.hash_one(start) as f64 / u64::MAX as f64;
        self.moment = start + length.mul_f64(fraction);
        self.slot = length;
        self.slot_end = start + length;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ms;

    #[test]
    fn work_that_is_always_wanted_gets_its_share_and_its_savings() {
        let mut budget = Budget::new(0.01, ms(30));
        let mut spent = ms(0);
        for now in (0..1000).map(|step| ms(100 * step)) {
            if budget.allows(now) {
                budget.spend(ms(20), now);
                spent += ms(20);
            }
        }
        assert!((ms(1000)..=ms(1050)).contains(&spent), "{spent:?}");
    }

    #[test]
    fn earnings_can_be_spent_at_once_but_only_so_much_is_saved() {
        let mut budget = Budget::new(0.0, ms(20));
        let mut allows_after = |spent, earned| {
            budget.spend(ms(spent), ms(0));
            budget.earn(ms(earned));
            budget.allows(ms(0))
        };
        assert!(allows_after(110, 100));
        assert!(allows_after(0, 100));
        assert!(!allows_after(21, 0));
    }

    #[test]
    fn a_load_with_the_period_of_the_slots_is_seen_in_all_its_phases() {
        let mut jitter = Jitter::new(ms(0), ms(10));
        let mut in_first_quarter = 0;
        for slot in 0..10_000 {
            let offset = jitter.moment() - ms(10 * slot);
            assert!(offset <= ms(10));
            in_first_quarter += u32::from(offset < ms(10) / 4);
            jitter.next_slot(jitter.moment(), ms(10));
        }
        // This is eleven standard deviations either way.
        assert!((2000..3000).contains(&in_first_quarter), "{in_first_quarter}");
    }
}
