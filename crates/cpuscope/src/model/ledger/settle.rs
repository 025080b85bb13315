//! Closing a round of scans: what was used, and what left the tree's accounts.

use super::account::{Bill, NewTime};
use super::member::{Fate, Member, Status};
use super::role::{Children, LeftOut, Role};
use super::settlement::{Escape, Escaped, Settlement};
use super::{LATELY, Ledger};
use std::time::Duration;

/// `wait4` rounds to microseconds, and a zombie's clock may move a little after it was read there.
const CLOSING_ERROR: Duration = Duration::from_micros(100);

impl Ledger {
    /// An estimate of what a member that has gone used after our last look at it. `None` if we
    /// read its final time, from its zombie.
    pub fn tail(&self, member: &Member) -> Option<Duration> {
        if member.info.exited {
            return None;
        }
        // The member ended at an unknown moment since the last look. But a process that is caught
        // at a random moment has, on average, as much of its life ahead as behind.
        let cores = member.cores.clamp(0.0, self.rules.cpus as f32);
        Some((member.unseen_stretch() / 2).mul_f32(cores).min(member.info.own.total))
    }

    /// Ends the round, and drops the members that have gone. The latest scan must have reached
    /// all members.
    pub fn settle(&mut self) -> Settlement {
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
                self.pass_on_bill(at, &mut unclear);
            }
        }
        // A bill with a choice of payers must not take the credit that another one depends on.
        unclear.sort_by_cached_key(|&(at, _)| {
            self.ancestors(at).filter(|&ancestor| self.members[ancestor].can_owe()).count()
        });
        for (at, bill) in unclear {
            self.charge_ancestors(at, bill);
        }
        for at in (0..self.members.len()).filter(|&at| is_pending[at]) {
            self.reserve_credit_for(at);
        }
        let are_all_billed = !is_pending.contains(&true);
        for at in 0..self.members.len() {
            if are_all_billed {
                self.members[at].former_parent = None;
            }
            self.count_own_time(at);
            self.note_doubts(at);
            if self.members[at].account.is_some() {
                self.count_inherited_time(at, leaves(self, at));
            }
        }
        if self.alive().next().is_none() {
            self.note_young_strays();
        }
        if self.members.iter().any(Member::is_gone) {
            let kept: Vec<usize> =
                (0..self.members.len()).filter(|&at| !leaves(self, at)).collect();
            for at in (0..self.members.len()).filter(|&at| !is_pending[at]) {
                let member = &self.members[at];
                if member.is_gone() {
                    self.departed.push((member.id(), member.role));
                    if !member.is_guest {
                        self.last_run_of_departed.insert(member.role, self.now);
                    }
                }
            }
            self.rearrange(&kept);
        }
        self.settled_at = self.now;
        std::mem::take(&mut self.settlement)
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
        if let Some(tail) = self.tail(member) {
            bill.is_open_ended = true;
            if member.role == Role::LeftOut(LeftOut::Child) {
                bill.excused = self.most_unknown(member);
            } else {
                bill.estimated += tail;
            }
        }
        bill
    }

    fn pass_on_bill(&mut self, at: usize, unclear: &mut Vec<(usize, Bill)>) {
        let member = &self.members[at];
        let bill = self.bill_of(member);
        match (member.status, member.parent) {
            (Status::Gone(Fate::Closed { .. }), _) => {
                // The last stretch is in the final total, which the member's own account was
                // credited with.
                let tail = self.tail(member).unwrap_or_default();
                self.members[at].account().owed.estimated += tail;
            }
            (Status::Gone(Fate::Reaped), Some(parent)) => {
                self.members[parent].account().owed += bill;
                self.note_reaper(at, parent);
            }
            (Status::Gone(Fate::Unclear), _) => unclear.push((at, bill)),
            (Status::Gone(Fate::Discarded), _) => self.note_escape(at, Escape::Discarded),
            _ => self.note_escape(at, Escape::ReapedOutside),
        }
    }

    /// Notes time that a reap moves between a member that counts and an account that does not.
    fn note_reaper(&mut self, child: usize, reaper: usize) {
        let (member, reaper) = (&self.members[child], &self.members[reaper]);
        if !member.counts() && reaper.counts() {
            self.settlement.exited_children += member.counted().total();
        }
        if member.has_changed_sides || (member.counts() && !self.counts_cutime_of(reaper)) {
            self.note_escape(child, Escape::ReapedOutside);
        }
    }

    fn counts_cutime_of(&self, member: &Member) -> bool {
        member.counts() && matches!(self.rules.children, Children::InTree | Children::Match)
    }

    /// Notes that the last stretch of the member at `at` has reached no account that counts.
    fn note_escape(&mut self, at: usize, how: Escape) {
        let most = self.most_unknown(&self.members[at]);
        self.note_escape_of(most, at, how);
    }

    fn note_escape_of(&mut self, most: Duration, at: usize, how: Escape) {
        let member = &self.members[at];
        let how = match member.role {
            _ if member.has_changed_sides => Escape::ChangedSides,
            Role::Root | Role::Descendant => how,
            Role::LeftOut(reason @ (LeftOut::Stray | LeftOut::DoubtfulOrphan)) => {
                Escape::WithSuspect(reason)
            }
            Role::LeftOut(_) => return,
        };
        self.settlement.escaped.push(Escaped { member: member.key, how, most });
    }

    /// The most time that a member can have taken with it without anybody having measured it.
    fn most_unknown(&self, member: &Member) -> Duration {
        // Children that it reaped matter only if their time is put down with its own.
        let account = member.account.as_ref();
        let account = account.filter(|_| !member.counts() || self.counts_cutime_of(member));
        let mut most = Duration::ZERO;
        if !member.info.exited {
            let stretch = member.unseen_stretch() + self.rules.clock_lag;
            let threads = if account.is_some() { u32::MAX } else { member.info.threads };
            most = stretch.saturating_mul(threads.clamp(1, self.rules.cpus));
        }
        if let (Some(account), Some(rounding)) = (account, self.rounding()) {
            most += account.hidden(rounding);
        }
        most
    }

    /// Charges the bill of a member whose parent ended too. It is paid by any ancestor that has
    /// reaped since, and one of those that stay in the ledger owes the rest.
    fn charge_ancestors(&mut self, at: usize, mut bill: Bill) {
        let member = &self.members[at];
        let is_marking = self.is_sure_to_mark_its_reaper(member);
        let may_have_reaped = |ancestor: &Member| {
            ancestor.is_hidden() || ancestor.scans.reaped > member.scans.present || !is_marking
        };
        let mut reapers: Vec<usize> = self.ancestors(at).collect();
        reapers.retain(|&ancestor| may_have_reaped(&self.members[ancestor]));
        // If an ancestor reaped the member and then escaped, the member's time went with it.
        let lost_ancestor = self.ancestors(at).find_map(|at| match self.members[at].status {
            Status::Gone(Fate::Discarded) => Some(Escape::Discarded),
            Status::Gone(Fate::Outside) => Some(Escape::ReapedOutside),
            _ if self.members[at].discards_children() => Some(Escape::Discarded),
            _ => None,
        });

        for &reaper in &reapers {
            bill = self.members[reaper].account().pay(bill);
        }
        // The rest will show in the `cutime` of the true reaper, and would be counted again if
        // another ancestor owed it. Few ancestors are subreapers, so the nearest one whose rounding
        // can hide the rest owes it. Where a lower `cutime` may be discarded, the highest one does.
        reapers.retain(|&reaper| self.members[reaper].can_owe());
        let can_hide = |&&reaper: &&usize| self.can_hide(reaper, bill.counted.total());
        let nearest = if lost_ancestor.is_none() { reapers.iter().find(can_hide) } else { None };
        let Some(&reaper) = nearest.or(reapers.last()) else {
            return self.note_escape(at, lost_ancestor.unwrap_or(Escape::Unpaid));
        };
        self.members[reaper].account().owed += bill;
        match lost_ancestor {
            Some(how) => self.note_escape(at, how),
            None => self.note_reaper(at, reaper),
        }
    }

    /// How far the `cutime` of the member at `at` can be below the truth. `None` if it cannot be read.
    fn rounding_of(&self, at: usize) -> Option<Duration> {
        match self.members[at].status {
            Status::Present => self.rounding(),
            Status::Gone(Fate::Closed { rounding }) => Some(rounding),
            Status::Gone(_) | Status::Hidden => None,
        }
    }

    /// Whether the member at `at` can have been credited with `time` more than its `cutime` shows.
    fn can_hide(&self, at: usize, time: Duration) -> bool {
        match (&self.members[at].account, self.rounding_of(at)) {
            (Some(account), Some(rounding)) => time <= account.hidden(rounding) + CLOSING_ERROR,
            _ => true,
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

    pub(super) fn count_own_time(&mut self, at: usize) {
        let member = &mut self.members[at];
        if member.unsettled.is_zero() {
            return;
        }
        let own = std::mem::take(&mut member.unsettled);
        if let Role::LeftOut(reason) = member.role {
            self.settlement.leave_out(reason, own.total());
        } else {
            member.unreported.own += own;
            self.settlement.own += own;
        }
    }

    /// Notes whether the member at `at` can have children of which we learn nothing.
    fn note_doubts(&mut self, at: usize) {
        let (member, is_tree) = (&self.members[at], self.is_tree());
        if !member.counts() {
            return;
        }
        self.settlement.has_hidden_member |= is_tree && member.is_hidden();
        if member.last_moved.is_some_and(|at| at > self.settled_at || at == self.now) {
            self.settlement.is_only_polled |= is_tree && self.rules.child_times.is_none();
            let children_matter = match self.rules.children {
                Children::InTree => true,
                Children::Match | Children::MayMatch => member.has_had_children,
                Children::DoNotMatch => false,
            };
            self.settlement.has_discarder_run |= children_matter && member.discards_children();
        }
    }

    /// A tree that ends just after a stray has appeared may only have become a daemon. Nothing then
    /// bounds what it goes on to use.
    fn note_young_strays(&mut self) {
        for at in 0..self.members.len() {
            let member = &self.members[at];
            let is_young = self.now.saturating_sub(member.admitted_at) < LATELY;
            if member.role == Role::LeftOut(LeftOut::Stray) && member.is_alive() && is_young {
                self.note_escape_of(Duration::MAX, at, Escape::ReapedOutside);
            }
        }
    }

    fn count_inherited_time(&mut self, at: usize, leaves: bool) {
        let counts_cutime = self.counts_cutime_of(&self.members[at]);
        let account = self.members[at].account();
        let was_erased = std::mem::take(&mut account.was_erased);
        let inflated = account.drop_inflated_credit();
        let new_time = account.take_new_time();
        if counts_cutime && !inflated.is_zero() {
            self.note_escape_of(inflated, at, Escape::Discarded);
        }
        self.book_new_time(at, new_time);

        // What a member without a final `cutime` owes is part of its own bill, or will be later.
        let is_pending = self.members[at].is_gone() && !leaves;
        let rounding = if is_pending { None } else { self.rounding_of(at) };
        let account = self.members[at].account();
        if counts_cutime && leaves {
            self.hidden_in_the_departed += account.hidden_at_sample;
        }
        let Some(rounding) = rounding else { return };
        let is_unpaid = account.write_off_beyond(rounding) > CLOSING_ERROR;
        if counts_cutime && is_unpaid && account.owed.is_open_ended && !was_erased {
            self.note_escape_of(Duration::MAX, at, Escape::Unpaid);
        }
    }

    /// Counts or leaves out the time that only the `cutime` of the member at `at` shows.
    fn book_new_time(&mut self, at: usize, new_time: NewTime) {
        let NewTime { cpu, unexplained, excused } = new_time;
        let counts_cutime = self.counts_cutime_of(&self.members[at]);
        let (member, settlement) = (&mut self.members[at], &mut self.settlement);
        if let Role::LeftOut(reason) = member.role {
            settlement.leave_out(reason, cpu.total());
            settlement.leave_out(LeftOut::Child, excused);
            return;
        }
        settlement.leave_out(LeftOut::Child, excused);
        settlement.exited_children += excused;
        if !counts_cutime {
            let may_match = self.rules.children == Children::MayMatch;
            let reason = if may_match { LeftOut::MatchingChild } else { LeftOut::Child };
            settlement.leave_out(reason, cpu.total());
            settlement.exited_children += cpu.total();
            return;
        }
        member.unreported.inherited += cpu;
        settlement.inherited += cpu;
        if unexplained.is_zero() {
            return;
        }
        settlement.unexplained.push((member.key, unexplained));
        let misses_teardown = self.rules.child_times.is_some_and(|times| !times.includes_teardown);
        if misses_teardown && member.info.reap_mark != 0 {
            // Nothing tells how many children these were. But a process is torn down in far less
            // time than it took to set up.
            settlement.most_teardown += unexplained / 2;
        }
    }

    /// How far the rounding of `cutime`s can have put the total off since the last call. Both
    /// samples can only be too low, so their errors offset each other rather than add up.
    pub fn take_rounding_error(&mut self) -> Duration {
        let rounding = self.rounding().unwrap_or_default();
        let mut before = std::mem::take(&mut self.hidden_in_the_departed);
        let mut after = Duration::ZERO;
        for at in 0..self.members.len() {
            if self.counts_cutime_of(&self.members[at])
                && let Some(account) = &mut self.members[at].account
                && std::mem::take(&mut account.has_reaped_since_sample)
            {
                before += account.hidden_at_sample;
                account.hidden_at_sample = account.hidden(rounding);
                after += account.hidden_at_sample;
            }
        }
        before.max(after)
    }
}
