//! The account of a member that reaps children: what it was credited with, and what it owes.

use crate::model::cpu_time::CpuTime;
use std::ops::AddAssign;
use std::time::Duration;

/// What a reaped process is expected to add to its parent's `cutime`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Bill {
    /// Time that is in the total already, and must not be counted again.
    pub counted: CpuTime,
    /// Further time that the process is estimated to have used after it was last seen.
    pub estimated: Duration,
    /// The most further time that it can have used, if it was another program than the target's.
    pub excused: Duration,
    /// Nobody saw the end of the process, so there is more time than `counted`.
    pub is_open_ended: bool,
    /// The kernel may credit more than the process and its children used.
    pub is_inflated: bool,
}

impl AddAssign for Bill {
    fn add_assign(&mut self, other: Bill) {
        self.counted += other.counted;
        self.estimated += other.estimated;
        self.excused = self.excused.saturating_add(other.excused);
        self.is_open_ended |= other.is_open_ended;
        self.is_inflated |= other.is_inflated;
    }
}

/// Growth of a `cutime` beyond the time that was read from the clocks of the children.
#[derive(Clone, Copy, Debug)]
pub(super) struct NewTime {
    pub cpu: CpuTime,
    /// The part of `cpu` that no child that we saw explains.
    pub unexplained: Duration,
    /// Further growth, which children that run other programs than the target's explain.
    pub excused: Duration,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Account {
    /// Growth of its `cutime` that no bill has been paid from yet.
    pub credit: CpuTime,
    /// The part of `credit` that is kept for the next round, for a bill that is still to come.
    reserved: CpuTime,
    /// Bills that its `cutime` does not show yet, since that is rounded down.
    pub owed: Bill,
    /// In this round it has paid an inflated bill, so the rest of its credit cannot be believed.
    is_inflated: bool,
    /// In this round an `exec` has erased its `cutime`, and with it what would have paid its bills.
    pub was_erased: bool,
    /// How much rounding could hide at the latest sample.
    pub hidden_at_sample: Duration,
    pub has_reaped_since_sample: bool,
}

impl Account {
    /// Pays as much of the counted part of `bill` as the credit covers, and returns the rest.
    pub fn pay(&mut self, mut bill: Bill) -> Bill {
        let credit = self.credit;
        self.is_inflated |= bill.is_inflated;
        self.credit = credit.less(bill.counted);
        bill.counted = bill.counted.less(credit);
        bill
    }

    /// Pays what it owes from its credit.
    pub fn pay_own_bills(&mut self) {
        self.owed = self.pay(self.owed);
    }

    /// Keeps up to `amount` of the credit for the next round. Returns how much is still wanted.
    pub fn reserve(&mut self, amount: Duration) -> Duration {
        let reserved = self.take_credit(amount);
        self.reserved += reserved;
        amount - reserved.total()
    }

    /// Drops the credit that cannot be believed, and returns how much that was.
    pub fn drop_inflated_credit(&mut self) -> Duration {
        self.owed.is_inflated = false;
        if !std::mem::take(&mut self.is_inflated) {
            return Duration::ZERO;
        }
        std::mem::take(&mut self.credit).total()
    }

    /// Ends a round, and returns the credit that no bill was paid from.
    pub fn take_new_time(&mut self) -> NewTime {
        let excused = self.take_credit(self.owed.excused).total();
        self.owed.excused -= excused;
        let cpu = std::mem::replace(&mut self.credit, std::mem::take(&mut self.reserved));
        let unexplained = cpu.total().saturating_sub(self.owed.estimated);
        self.owed.estimated = self.owed.estimated.saturating_sub(cpu.total());
        if self.owed.counted.is_zero() {
            self.owed.is_open_ended = false;
        }
        NewTime { cpu, unexplained, excused }
    }

    /// Writes off what it owes beyond `rounding`, since that much can never be credited. Returns
    /// how much that was.
    pub fn write_off_beyond(&mut self, rounding: Duration) -> Duration {
        let shortfall = self.owed.counted.total().saturating_sub(rounding);
        self.owed.counted = self.owed.counted.less(CpuTime::split(shortfall, self.owed.counted));
        self.owed.estimated = self.owed.estimated.min(self.hidden(rounding));
        self.owed.excused = self.owed.excused.min(self.hidden(rounding));
        shortfall
    }

    /// The most time that rounding can hide and that nobody has measured.
    pub fn hidden(&self, rounding: Duration) -> Duration {
        rounding.saturating_sub(self.owed.counted.total())
    }

    fn take_credit(&mut self, most: Duration) -> CpuTime {
        let taken = CpuTime::split(most.min(self.credit.total()), self.credit);
        self.credit = self.credit.less(taken);
        taken
    }
}
