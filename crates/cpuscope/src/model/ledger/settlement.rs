//! The facts that the ledger reports when it is settled.

use super::member::MemberKey;
use super::role::LeftOut;
use crate::model::cpu_time::CpuTime;
use std::time::Duration;

/// What has happened since the ledger was last settled.
#[derive(Debug, Default)]
pub(crate) struct Settlement {
    /// Time that the clocks of the members that count showed.
    pub own: CpuTime,
    /// Some of `own` is from a member whose time is disputed.
    pub has_disputed_time: bool,
    /// Time that counts and that only a `cutime` showed: of unseen children, and the last stretch
    /// of seen ones.
    pub inherited: CpuTime,
    /// Growth of a `cutime` that no child that we saw explains, by the member that reaped it.
    pub unexplained: Vec<(MemberKey, Duration)>,
    /// Time that was measured, but does not count.
    pub left_out: Vec<(LeftOut, Duration)>,
    /// The growth of the `cutime` of members that count, as far as it is not in the total.
    pub exited_children: Duration,
    pub escaped: Vec<Escaped>,
    /// The most that exits can have cost, where no `cutime` shows that.
    pub most_teardown: Duration,
    /// A member has reaped a child whose time counts.
    pub has_reaps: bool,
    /// A member has run whose children the kernel discards.
    pub has_discarder_run: bool,
    /// A member of a tree has run, on an OS that credits nobody with the children that we miss.
    pub is_only_polled: bool,
    pub has_hidden_member: bool,
}

impl Settlement {
    pub(super) fn leave_out(&mut self, reason: LeftOut, time: Duration) {
        if time.is_zero() {
            return;
        }
        match self.left_out.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, sum)) => *sum += time,
            None => self.left_out.push((reason, time)),
        }
    }
}

/// Time that may be the target's, and that no account of ours will ever show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Escaped {
    /// The member that used it, or whose children did.
    pub member: MemberKey,
    pub how: Escape,
    /// The most that it can be.
    pub most: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Escape {
    /// A process whose `cutime` does not count reaped a member.
    ReapedOutside,
    /// The kernel reaped a member for its parent.
    Discarded,
    /// A bill was never paid, so a member was discarded or orphaned along with its parent.
    Unpaid,
    /// A member called `exec`, and the kernel erased its `cutime`.
    Erased,
    /// A member began or ceased to match at an unknown moment between two looks.
    ChangedSides,
    /// A suspect ended, and took its last stretch with it.
    WithSuspect(LeftOut),
}
