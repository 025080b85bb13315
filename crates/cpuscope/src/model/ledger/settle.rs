//! Closing a round of scans: what was used, by whom, and what may have been missed.

use super::Ledger;
use super::member::{Presence, Round};
use crate::model::cpu_time::CpuTime;
use crate::model::incomplete::Incomplete;
use crate::model::process::Inspect;
use crate::model::rows::Gain;
use std::collections::HashMap;
use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct Settlement {
    /// Time that members used themselves.
    pub own: CpuTime,
    /// Time that only reaped accounts show: unseen children, and the last stretch of seen ones.
    pub inherited: CpuTime,
    /// How far the sum of the two can be off because reaped times are cut to whole ticks.
    pub doubt: Duration,
    /// Who used `own`.
    pub gains: Vec<Gain>,
    pub miss: Option<Incomplete>,
    /// Whether any process was reaped or ended.
    pub churned: bool,
    /// The members that left.
    pub leavers: HashMap<u32, Leaver>,
}

/// The ways in which the time of a member's last children was lost as it left.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leaver {
    /// With its own, which nobody in the ledger seems to have been credited with.
    pub leaked: bool,
    pub discarded: bool,
}

impl Leaver {
    pub fn loses_children(self) -> bool {
        self.leaked || self.discarded
    }
}

impl Ledger {
    /// Ends the round and drops the members that have gone. `naming` is the view to find whole
    /// names with, if gains should have them.
    pub fn settle(&mut self, mut naming: Option<&mut dyn Inspect>) -> Settlement {
        self.pass_on_debts();
        let mut settlement = Settlement::default();
        self.find_leaks(&mut settlement);
        self.pay_debts(&mut settlement);
        let (step, counts_children) = (self.step(), self.children_rounding.is_some());
        for at in 0..self.members.len() {
            let member = &mut self.members[at];
            let round = std::mem::take(&mut member.round);
            let counts = counts_children || member.presence == Presence::Closed;
            let inherited = if counts { round.growth } else { CpuTime::ZERO };
            member.reaped_last_round = round.reaped;
            member.unreported.own += round.own;
            member.unreported.inherited += inherited;
            settlement.own += round.own;
            settlement.inherited += inherited;
            settlement.churned |= round.reaped || round.ended;
            if round.reaped || (member.is_gone() && member.info.reap_mark != 0) {
                settlement.doubt += step;
            }
            if !round.own.is_zero() {
                let (pid, first) = (member.id().pid, !std::mem::replace(&mut member.booked, true));
                let name = match &mut naming {
                    Some(view) => self.name(at, *view),
                    None => member.info.comm.clone(),
                };
                settlement.gains.push(Gain { pid, name, time: round.own.total(), first });
            }
        }
        self.retain(|member| !member.is_gone());
        settlement
    }

    /// Finds the members whose time, or whose children's, nobody in the ledger is credited with.
    fn find_leaks(&mut self, settlement: &mut Settlement) {
        let counts_children = self.children_rounding.is_some();
        for at in 0..self.members.len() {
            let member = &mut self.members[at];
            let Round { lost_child, reaped, moved, .. } = member.round;
            if lost_child
                && !reaped
                && !member.reaped_last_round
                && !member.stale
                && member.is_alive()
            {
                member.seen_discarding = !member.is_hidden();
            }
            let member = &self.members[at];
            let credited =
                self.heirs(at).next().map(|heir| &self.members[heir]).is_some_and(|heir| {
                    counts_children && !heir.discards_children() && !heir.round.leaked
                });
            // A zombie's times were final when we read them, so nothing is lost with it.
            let leaked = member.presence == Presence::Departed && !credited && !member.info.exited;
            let miss = if member.is_hidden() && counts_children {
                Some(Incomplete::Hidden)
            } else if counts_children
                && moved
                && member.discards_children()
                && !member.traces_children
            {
                Some(Incomplete::Discarded)
            } else {
                (leaked && !member.traced).then_some(Incomplete::Tail)
            };
            settlement.miss = settlement.miss.max(miss);
            if member.is_gone() {
                // What it was seen to reap in this round has been counted.
                let (leaked, discarded) =
                    (leaked && !reaped, member.discards_children() && !reaped);
                settlement.leavers.insert(member.id().pid, Leaver { leaked, discarded });
            }
            self.members[at].round.leaked = leaked;
        }
    }

    /// Leaves in each member's growth only what is new.
    fn pay_debts(&mut self, settlement: &mut Settlement) {
        let step = self.step();
        for at in (0..self.members.len()).rev() {
            self.pay(at, at);
            let member = &self.members[at];
            // A departed member's debt went to its heir. A small one may yet be paid out of what
            // rounding hides.
            if member.presence == Presence::Departed || member.debt.total() <= step {
                continue;
            }
            let (discards, is_gone) = (member.discards_children(), member.is_gone());
            let credit_may_come =
                (member.stale || member.round.newly_indebted) && !member.info.ignores_sigchld;
            if !discards {
                // A subreaper that has just ended is no longer among its heirs.
                let ended = (0..at).filter(|&other| self.members[other].round.ended);
                for heir in self.heirs(at).chain(ended).collect::<Vec<_>>() {
                    self.pay(at, heir);
                }
            }
            if self.members[at].debt.total() <= step {
                continue;
            } else if credit_may_come && !is_gone {
                self.members[at].stale = true;
                continue;
            } else if !discards {
                settlement.miss = settlement.miss.max(Some(Incomplete::Tail));
            }
            self.members[at].debt = CpuTime::ZERO;
        }
    }

    pub(super) fn pay(&mut self, debtor: usize, payer: usize) {
        let (debt, growth) = (self.members[debtor].debt, self.members[payer].round.growth);
        if !debt.is_zero() {
            self.members[debtor].debt = debt.less(growth);
            self.members[payer].round.growth = growth.less(debt);
        }
    }
}
