//! The accounts of a set of processes, kept so that each CPU second counts once, when it is used.
//!
//! A tree's total is own time plus reaped time, over its live members. When a member is reaped,
//! all that we have counted of it turns up again in its parent's reaped time. So it leaves its
//! parent a *debt*, and only growth beyond the debt is new.
//!
//! The OS credits a parent before it removes the child. Members are read ancestors first, so
//! a credit is never seen while the child that caused it still seems to be there. The opposite,
//! a debt whose credit came too late for the scan, is settled by scanning again.

mod member;
mod settle;

pub(crate) use member::{Member, Since, Spent};
pub(crate) use settle::{Leaver, Settlement};

use super::cpu_time::{CpuTime, Times};
use super::process::{ClockProbe, Inspect, Lookup, ProcessId, ProcessInfo};
use crate::error::Result;
use member::Presence;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// Ancestors before descendants.
    members: Vec<Member>,
    positions: HashMap<ProcessId, usize>,
    /// The latest member to have had each PID.
    holders: HashMap<u32, ProcessId>,
    /// How far a reaped time can be below the truth. `None` if children's time does not count.
    children_rounding: Option<Duration>,
    newcomers: bool,
}

impl Ledger {
    pub fn new(children_rounding: Option<Duration>) -> Ledger {
        Ledger { children_rounding, ..Ledger::default() }
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn members_mut(&mut self) -> &mut [Member] {
        &mut self.members
    }

    pub fn position(&self, id: ProcessId) -> Option<usize> {
        self.positions.get(&id).copied()
    }

    pub fn get(&self, pid: u32) -> Option<&Member> {
        self.holder(pid).map(|at| &self.members[at])
    }

    pub fn get_mut(&mut self, pid: u32) -> Option<&mut Member> {
        self.holder(pid).map(|at| &mut self.members[at])
    }

    fn holder(&self, pid: u32) -> Option<usize> {
        self.position(*self.holders.get(&pid)?)
    }

    pub fn admit(&mut self, member: Member) {
        if self.positions.contains_key(&member.id()) {
            return;
        }
        self.positions.insert(member.id(), self.members.len());
        self.holders.insert(member.id().pid, member.id());
        self.members.push(member);
        self.newcomers = true;
    }

    /// Forgets the members that fail `keep`, as if they had never been there.
    pub fn retain(&mut self, keep: impl Fn(&Member) -> bool) {
        if self.members.iter().all(&keep) {
            return;
        }
        for at in 0..self.members.len() {
            let heir = self.heirs(at).find(|&heir| keep(&self.members[heir]));
            self.members[at].heir = heir.map(|heir| self.members[heir].id());
        }
        self.members.retain(keep);
        self.reindex();
    }

    /// The whole name of the member at `at`, worked out at most once for each program it runs.
    pub fn name(&mut self, at: usize, view: &mut dyn Inspect) -> Arc<str> {
        let member = &mut self.members[at];
        let gone = member.is_gone();
        let info = &member.info;
        let find = || if gone { Arc::clone(&info.comm) } else { view.names(info).shown };
        Arc::clone(member.name.get_or_insert_with(find))
    }

    /// Makes the next scan take a full look at `pid`.
    pub fn doubt(&mut self, pid: u32) {
        if let Some(member) = self.get_mut(pid) {
            member.stale = true;
        }
    }

    /// Takes in, from a tracer, who the parent of `pid` was when it exited.
    pub fn exited_under(&mut self, pid: u32, parent: u32) {
        if let Some(at) =
            self.holder(pid).filter(|&at| self.members[at].traced && self.members[at].is_alive())
        {
            self.members[at].info.parent = parent;
            self.members[at].heir = self.parent_of(at);
        }
    }

    /// Takes in that a child of `pid`, perhaps one that was never a member, has gone.
    pub fn lost_child(&mut self, pid: u32) {
        if let Some(parent) = self.get_mut(pid).filter(|parent| parent.is_alive()) {
            parent.round.lost_child = true;
            parent.stale |= !parent.round.reaped && !parent.info.ignores_sigchld;
        }
    }

    /// Takes in the final total of `pid`, with that of the children it reaped.
    pub fn close(&mut self, pid: u32, total: CpuTime) {
        let Some(member) = self.get_mut(pid) else { return };
        let rest = total.less(member.info.own.split() + member.info.reaped);
        member.round.growth += rest;
        member.info.reaped += rest;
        (member.presence, member.round.ended, member.stale) = (Presence::Closed, true, true);
    }

    /// Takes in that `pid` has ended, whatever the table still says.
    pub fn vanish(&mut self, pid: u32) {
        if let Some(member) = self.get_mut(pid).filter(|member| !member.is_gone()) {
            member.vanish();
        }
    }

    /// What has been counted of `pid` and of the descendants that vanished with it, if it has
    /// just vanished without our having seen its final times.
    pub fn counted_of_vanished(&self, pid: u32) -> Option<Duration> {
        let vanished = |at: usize| self.members[at].presence == Presence::Vanished;
        let top = self.holder(pid).filter(|&at| vanished(at) && !self.members[at].info.exited)?;
        let went_with_it = |&at: &usize| {
            at == top
                || (vanished(at)
                    && self.heirs(at).take_while(|&heir| vanished(heir)).any(|heir| heir == top))
        };
        Some(
            (top..self.members.len())
                .filter(went_with_it)
                .map(|at| self.members[at].counted().total())
                .sum(),
        )
    }

    /// Whether another scan would change what the ledger would settle on.
    pub fn needs_scan(&self) -> bool {
        self.members.iter().any(|member| member.stale)
    }

    /// Looks at every member. One that has not run costs a glance. After a failure the ledger
    /// is sound, and a later scan picks up the rest.
    pub fn scan(&mut self, view: &mut dyn Inspect) -> Result<()> {
        self.link_newcomers();
        for at in 0..self.members.len() {
            if self.members[at].is_gone() {
                self.members[at].stale = false;
                continue;
            }
            let (id, known) = (self.members[at].id(), self.members[at].info.own);
            let glance = view.probe_clock(id.pid);
            let sight = match glance {
                ClockProbe::Time(time) if !self.needs_look(at) => {
                    if time == known.total {
                        continue;
                    }
                    view.recall(id.pid, time)
                        .map_or_else(|| view.inspect(id.pid), |it| Ok(Lookup::Found(it)))?
                }
                ClockProbe::Gone => Lookup::Gone,
                _ => view.inspect(id.pid)?,
            };
            let member = &mut self.members[at];
            match sight {
                Lookup::Found(info) if info.id == id || member.provisional => {
                    member.update(info);
                    // Without a fine clock, a fork is too cheap to show in the member's time.
                    member.round.moved |= glance == ClockProbe::Unknown;
                    self.members[at].heir = self.parent_of(at);
                }
                Lookup::Hidden if !matches!(glance, ClockProbe::Time(time) if time < known.total) =>
                {
                    let total =
                        if let ClockProbe::Time(time) = glance { time } else { known.total };
                    let own = Times { total, ..known };
                    member.update(ProcessInfo { own, rss_bytes: None, ..member.info.clone() });
                    member.presence = Presence::Hidden;
                }
                _ => member.vanish(),
            }
        }
        Ok(())
    }

    /// Whether a member may have changed although its clock has not.
    fn needs_look(&self, at: usize) -> bool {
        let member = &self.members[at];
        member.stale
            || self.heirs(at).next().is_some_and(|heir| {
                let heir = &self.members[heir].round;
                let (counted, step) = (member.counted().total(), self.step());
                // It has a new parent, or its parent's credit may be for it, being half reaped.
                heir.ended || (counted > step && counted <= heir.growth.total() + step)
            })
    }

    /// Charges the members that have vanished to their heirs.
    pub fn pass_on_debts(&mut self) {
        for at in 0..self.members.len() {
            if self.members[at].presence != Presence::Vanished {
                continue;
            }
            self.members[at].presence = Presence::Departed;
            self.pay(at, at);
            // If its parent has ended too, it may have been orphaned first and gone to any ancestor.
            let parent = self.heirs(at).next().filter(|&parent| !self.members[parent].round.ended);
            let may_reap = |member: &Member| {
                member.presence != Presence::Departed && !member.info.ignores_sigchld
            };
            let heir =
                parent.or_else(|| self.heirs(at).find(|&heir| may_reap(&self.members[heir])));
            let Some(heir) = heir.filter(|_| self.children_rounding.is_some()) else { continue };
            let (counted, step) = (self.members[at].counted(), self.step());
            if parent.is_some() {
                self.lost_child(self.members[heir].id().pid);
            }
            let debtor = &mut self.members[heir];
            debtor.debt += counted;
            debtor.round.newly_indebted = true;
            if debtor.debt.total() > debtor.round.growth.total() + step
                && !debtor.info.ignores_sigchld
            {
                // The credit is late, or went to a subreaper further up.
                for doubted in self.heirs(heir).chain([heir]).collect::<Vec<_>>() {
                    self.members[doubted].stale = true;
                }
            }
        }
    }

    fn step(&self) -> Duration {
        self.children_rounding.unwrap_or_default()
    }

    /// The positions of a member's heir, of that one's heir, and so on. It ends even if a table
    /// with stale parents has made a cycle.
    fn heirs(&self, at: usize) -> impl Iterator<Item = usize> + '_ {
        let next = |&at: &usize| self.position(self.members[at].heir?);
        std::iter::successors(next(&at), next).take(self.members.len())
    }

    fn parent_of(&self, at: usize) -> Option<ProcessId> {
        let info = &self.members[at].info;
        let parent = *self.holders.get(&info.parent)?;
        (parent.pid != info.id.pid && parent.start <= info.id.start).then_some(parent)
    }

    /// Gives heirs to those who have none, and puts ancestors first again if need be.
    fn link_newcomers(&mut self) {
        if !std::mem::take(&mut self.newcomers) {
            return;
        }
        let mut in_order = true;
        for at in 0..self.members.len() {
            if self.members[at].heir.is_none() {
                self.members[at].heir = self.parent_of(at);
                in_order &= self.heirs(at).next().is_none_or(|heir| heir < at);
            }
        }
        if !in_order {
            let depth = |at: usize| (self.members[at].id(), self.heirs(at).count());
            let depths: HashMap<ProcessId, usize> = (0..self.members.len()).map(depth).collect();
            self.members.sort_by_key(|member| depths[&member.id()]);
            self.reindex();
        }
    }

    fn reindex(&mut self) {
        self.positions.clear();
        self.positions.extend(self.members.iter().map(Member::id).zip(0..));
        self.holders.retain(|_, id| self.positions.contains_key(id));
    }
}
