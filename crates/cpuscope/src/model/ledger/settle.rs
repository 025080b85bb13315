//! Closing a round of scans: what was used, and what left the tree's accounts.

use super::Ledger;
use super::account::Bill;
use super::member::{Fate, Member, MemberKey, Status};
use crate::model::cpu_time::CpuTime;
use std::time::Duration;

/// What the exit of a small process costs, and how fast an exit frees memory.
const EXIT_TIME: Duration = Duration::from_micros(400);
const BYTES_FREED_PER_NANOSECOND: u64 = 8;

/// The most that a process with this much memory spends on its exit after it has begun it.
pub(super) fn most_teardown(rss_bytes: Option<u64>) -> Duration {
    EXIT_TIME.max(Duration::from_nanos(rss_bytes.unwrap_or_default() / BYTES_FREED_PER_NANOSECOND))
}

/// `wait4` rounds to microseconds, and a zombie's clock may move a little after it was read there.
const CLOSING_ERROR: Duration = Duration::from_micros(100);

/// A member that has not reaped for this long is not expected to be hiding recent time.
const REAPING_FOR: Duration = Duration::from_millis(100);

/// The facts of one round.
#[derive(Debug, Default)]
pub(crate) struct Settlement {
    /// Time that the members' own clocks showed.
    pub own: CpuTime,
    /// The same by the count of cycles, in nanoseconds, where those clocks are only sampled.
    pub cycle_ns: u64,
    /// Time that only a `cutime` showed: unseen children, and the last stretch of seen ones.
    pub inherited: CpuTime,
    /// The part of `inherited` that no child that we saw explains, by the member that reaped it.
    pub unseen_children: Vec<(MemberKey, Duration)>,
    /// The most that rounding can hide, unmeasured, in the members that have reaped lately.
    pub hidden_by_rounding: Duration,
    pub escaped: Vec<Escaped>,
    /// The most that exits can have cost, where no `cutime` shows that.
    pub most_teardown: Duration,
    /// A member has run, or may have where the clocks cannot tell.
    pub has_member_run: bool,
    pub has_exits: bool,
    pub has_reaps: bool,
    /// A member has run whose children the kernel discards.
    pub has_discarder_run: bool,
    pub has_hidden_member: bool,
}

/// Time that no member will ever be credited with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Escaped {
    pub how: Escape,
    /// The most that it can be.
    pub most: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Escape {
    /// A process that is not a member reaped a member.
    ReapedOutside,
    /// The kernel reaped a member for its parent.
    Discarded,
    /// A bill was never paid, so a member was discarded or orphaned along with its parent.
    Unpaid,
    /// A member called `exec`, and the kernel erased its `cutime`.
    Erased,
}

/// What a process used between our last look at it and its exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tail {
    /// We read its final time, from its zombie.
    None,
    Estimated(Duration),
}

impl Ledger {
    /// The last stretch of a member that has gone.
    pub fn tail(&self, member: &Member) -> Tail {
        let own = member.info.own.total;
        if member.info.exited {
            return Tail::None;
        }
        // It ended at an unknown moment since the last look. But a process that is caught at a
        // random moment has, on average, as much of its life ahead as behind.
        let stretch = member.unseen_stretch();
        let cores = member.cores.clamp(0.0, self.rules.cpus as f32);
        Tail::Estimated((stretch / 2).mul_f32(cores).min(own))
    }

    /// Whether a process has been born, has exited or was reaped since the last call.
    pub fn take_churn(&mut self) -> bool {
        std::mem::take(&mut self.has_churned)
    }

    /// Ends the round, and drops the members that have gone. The latest scan must have reached
    /// all members.
    pub fn settle(&mut self) -> Settlement {
        let mut settlement = std::mem::take(&mut self.settlement);
        self.departed.clear();
        let is_pending = self.find_pending();
        let leaves = |ledger: &Ledger, at: usize| ledger.members[at].is_gone() && !is_pending[at];

        // Descendants come first, so that a member's bill holds those of its own children.
        let mut unclear = Vec::new();
        for at in (0..self.members.len()).rev() {
            if let Some(account) = &mut self.members[at].account {
                account.pay_own_bills();
            }
            if leaves(self, at) {
                self.pass_on_bill(at, &mut unclear, &mut settlement);
            }
        }
        for (at, bill) in unclear {
            self.charge_ancestors(at, bill, &mut settlement);
        }
        for at in (0..self.members.len()).filter(|&at| is_pending[at]) {
            self.reserve_credit_for(at);
        }
        for at in 0..self.members.len() {
            self.count_own_time(at, &mut settlement);
            if self.members[at].account.is_some() {
                self.count_inherited_time(at, leaves(self, at), &mut settlement);
            }
        }
        if self.members.iter().any(Member::is_gone) {
            let kept: Vec<usize> =
                (0..self.members.len()).filter(|&at| !leaves(self, at)).collect();
            let leaving = (0..self.members.len()).filter(|&at| leaves(self, at));
            self.departed = leaving.map(|at| self.members[at].id()).collect();
            self.rearrange(&kept);
        }
        self.settled_at = self.now;
        settlement
    }

    /// Finds the members whose time may be in a `cutime` already, but whose bill must wait for
    /// another scan.
    fn find_pending(&self) -> Vec<bool> {
        let mut is_pending = vec![false; self.members.len()];
        for (at, member) in self.members.iter().enumerate() {
            let is_unread = |ancestor: usize| {
                let ancestor = &self.members[ancestor];
                match ancestor.status {
                    Status::Gone(fate) => fate == Fate::Undecided,
                    _ => ancestor.needs_lookup,
                }
            };
            let must_wait = match member.status {
                Status::Gone(Fate::Undecided) => true,
                Status::Gone(Fate::Unclear) => self.ancestors(at).any(is_unread),
                Status::Gone(_) => false,
                _ => member.needs_lookup && !member.is_alive(),
            };
            if must_wait {
                is_pending[at] = true;
                // Its bill may have to be paid from the credit of an ancestor that is gone.
                for ancestor in self.ancestors(at).filter(|&at| self.members[at].is_gone()) {
                    is_pending[ancestor] = true;
                }
            }
        }
        is_pending
    }

    fn bill_of(&self, member: &Member) -> Bill {
        let mut bill = member.account.as_ref().map(|account| account.owed).unwrap_or_default();
        bill.counted = member.counted();
        bill.is_inflated |= self.may_inflate_its_reaper(member);
        match self.tail(member) {
            Tail::None => {}
            Tail::Estimated(time) => {
                bill.estimated += time;
                bill.is_open_ended = true;
            }
        }
        bill
    }

    fn pass_on_bill(
        &mut self,
        at: usize,
        unclear: &mut Vec<(usize, Bill)>,
        settlement: &mut Settlement,
    ) {
        let member = &self.members[at];
        let bill = self.bill_of(member);
        let mut escape = |how| {
            let most_unknown = self.most_unknown(member);
            settlement.escaped.push(Escaped { how, most: most_unknown });
        };
        match (member.status, member.parent) {
            (Status::Gone(Fate::Closed { .. }), _) => {
                // Its last stretch is in its final total, which its own account was credited with.
                if let Tail::Estimated(time) = self.tail(member) {
                    self.members[at].account().owed.estimated += time;
                }
            }
            (Status::Gone(Fate::Reaped), Some(parent)) => {
                self.members[parent].account().owed += bill
            }
            (Status::Gone(Fate::Unclear), _) => unclear.push((at, bill)),
            (Status::Gone(Fate::Discarded), _) => escape(Escape::Discarded),
            _ => escape(Escape::ReapedOutside),
        }
    }

    /// The most time that a member can have taken with it without anybody having measured it.
    fn most_unknown(&self, member: &Member) -> Duration {
        let mut most = match self.tail(member) {
            Tail::None => Duration::ZERO,
            Tail::Estimated(_) => {
                let stretch = member.unseen_stretch() + self.rules.clock_lag;
                let has_had_children = member.account.is_some();
                let threads = if has_had_children { u32::MAX } else { member.info.threads };
                stretch.saturating_mul(threads.clamp(1, self.rules.cpus))
            }
        };
        if let (Some(account), Some(rounding)) = (&member.account, self.rounding()) {
            most += account.hidden(rounding);
        }
        most
    }

    /// Charges the bill of a member whose parent ended too. It is paid by any ancestor that has
    /// reaped since, and one of those that stay in the ledger owes the rest.
    fn charge_ancestors(&mut self, at: usize, mut bill: Bill, settlement: &mut Settlement) {
        let member = &self.members[at];
        let is_marking = self.is_sure_to_mark_its_reaper(member);
        let may_have_reaped = |ancestor: &Member| {
            ancestor.is_hidden() || ancestor.scans.reaped > member.scans.present || !is_marking
        };
        let mut reapers: Vec<usize> = self.ancestors(at).collect();
        reapers.retain(|&ancestor| may_have_reaped(&self.members[ancestor]));
        // Whoever reaped it, nobody is credited if that one has escaped in turn.
        let lost_ancestor = self.ancestors(at).find_map(|at| match self.members[at].status {
            Status::Gone(Fate::Discarded) => Some(Escape::Discarded),
            Status::Gone(Fate::Outside) => Some(Escape::ReapedOutside),
            _ if self.members[at].discards_children() => Some(Escape::Discarded),
            _ => None,
        });
        let most_unknown = self.most_unknown(member);

        // What rounding hides will show in the `cutime` of the true reaper, and would be counted
        // again if another one owed it. The one that pays the most is taken for the true one.
        let mut debtor = None;
        let mut most_paid = Duration::ZERO;
        for &reaper in &reapers {
            let billed = bill.counted.total();
            bill = self.members[reaper].account().pay(bill);
            let paid = billed.saturating_sub(bill.counted.total());
            let stays = !self.members[reaper].is_gone() || self.members[reaper].is_closed();
            // If nothing tells, a debt is safest above the ancestor whose account will be lost.
            let is_safer = lost_ancestor.is_some() && most_paid.is_zero();
            if stays && (debtor.is_none() || paid > most_paid || is_safer) {
                debtor = Some(reaper);
                most_paid = paid;
            }
        }
        match debtor {
            Some(reaper) => {
                self.members[reaper].account().owed += bill;
                if let Some(how) = lost_ancestor {
                    settlement.escaped.push(Escaped { how, most: most_unknown });
                }
            }
            None => {
                let how = lost_ancestor.unwrap_or(Escape::Unpaid);
                settlement.escaped.push(Escaped { how, most: most_unknown });
            }
        }
    }

    fn reserve_credit_for(&mut self, at: usize) {
        let bill = self.bill_of(&self.members[at]);
        let mut wanted =
            if bill.is_inflated { Duration::MAX } else { bill.counted.total() + bill.estimated };
        let ancestors: Vec<usize> = self.ancestors(at).collect();
        for ancestor in ancestors {
            if let Some(account) = &mut self.members[ancestor].account {
                wanted = account.reserve(wanted);
            }
        }
    }

    fn count_own_time(&mut self, at: usize, settlement: &mut Settlement) {
        let member = &mut self.members[at];
        if !member.unsettled.is_zero() {
            let own = std::mem::take(&mut member.unsettled);
            member.unreported.own += own;
            settlement.own += own;
        }
        let has_run = member.last_moved.is_some_and(|at| at > self.settled_at || at == self.now);
        settlement.has_member_run |= has_run;
        if self.rules.child_times.is_some() {
            settlement.has_discarder_run |= has_run && member.discards_children();
            settlement.has_hidden_member |= member.is_hidden();
        }
    }

    fn count_inherited_time(&mut self, at: usize, leaves: bool, settlement: &mut Settlement) {
        let usual_rounding = self.rounding().unwrap_or_default();
        let member = &mut self.members[at];
        let Some(account) = &mut member.account else { return };
        let was_erased = std::mem::take(&mut account.was_erased);
        let most_unknown = account.drop_inflated_credit();
        if !most_unknown.is_zero() {
            let how = Escape::Discarded;
            settlement.escaped.push(Escaped { how, most: most_unknown });
        }
        let (inherited, unexplained) = account.take_new_time();
        member.unreported.inherited += inherited;
        settlement.inherited += inherited;
        if !unexplained.is_zero() && member.info.reap_mark != 0 {
            settlement.unseen_children.push((member.key, unexplained));
            if self.rules.child_times.is_some_and(|times| !times.includes_teardown) {
                // Nothing tells how many children these were. But a process is torn down in far
                // less time than it took to set up.
                settlement.most_teardown += unexplained / 2;
            }
        }
        if leaves {
            self.hidden_in_the_departed += account.hidden_at_sample;
        }
        let rounding = match member.status {
            Status::Present => usual_rounding,
            Status::Gone(Fate::Closed { rounding }) if leaves => rounding,
            // What it owes is part of its own bill, or will be once it can be read again.
            Status::Gone(_) | Status::Hidden => return,
        };
        let shortfall = account.write_off_beyond(rounding);
        if !was_erased && shortfall > CLOSING_ERROR && account.owed.is_open_ended {
            settlement.escaped.push(Escaped { how: Escape::Unpaid, most: Duration::MAX });
        }
        if !leaves {
            if self.now.saturating_sub(account.last_reap) < REAPING_FOR {
                settlement.hidden_by_rounding += account.hidden(rounding);
            }
        }
    }

    /// How far the rounding of `cutime`s can have put the total off since the last call. Both
    /// samples can only be too low, so their errors offset each other rather than add up.
    pub fn take_rounding_error(&mut self) -> Duration {
        let rounding = self.rounding().unwrap_or_default();
        let mut before = std::mem::take(&mut self.hidden_in_the_departed);
        let mut after = Duration::ZERO;
        for account in self.members.iter_mut().filter_map(|member| member.account.as_mut()) {
            if std::mem::take(&mut account.has_reaped_since_sample) {
                before += account.hidden_at_sample;
                account.hidden_at_sample = account.hidden(rounding);
                after += account.hidden_at_sample;
            }
        }
        before.max(after)
    }
}
