//! The accounts of a set of processes, kept so that each CPU second counts once, when it is used.
//!
//! A tree's total is own time plus `cutime`, over its live members. When a member is reaped, all
//! that we have counted of it turns up again in its parent's `cutime`. So it leaves its parent a
//! *bill*, and only the growth beyond the bills is new time. A bill that is never paid proves
//! that time has left the tree.
//!
//! The kernel credits a parent before it removes the child. Members are read ancestors first, so
//! a credit is never seen without the child being seen to go. The opposite, a child that is gone
//! while its credit came too late for the scan, is resolved by reading the parent again.
//!
//! The ledger reports facts. What they mean for a total is decided in `reconcile`.

mod account;
mod member;
mod scan;
mod settle;

pub(crate) use member::{Member, MemberKey, Role, Since, Spent};
pub(crate) use scan::Reach;
pub(crate) use settle::{Escape, Settlement, Tail};

use super::process::{Inspect, ProcessId, ProcessInfo};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// How an OS credits a parent with the time of the children that it reaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChildTimes {
    /// How far a `cutime` can be below the truth.
    pub rounding: Duration,
    /// False where a parent that ignores SIGCHLD is credited with a wrong amount.
    pub is_true_while_ignoring: bool,
    /// False where a process starts from zero again when it calls `exec`.
    pub survives_exec: bool,
    /// False where a child's time is taken as it begins to exit, before its memory is freed.
    pub includes_teardown: bool,
}

impl ChildTimes {
    /// Of a kernel whose only fault is `rounding`.
    #[cfg_attr(not(any(target_os = "linux", test)), allow(dead_code))]
    pub fn rounded_to(rounding: Duration) -> ChildTimes {
        ChildTimes {
            rounding,
            is_true_while_ignoring: true,
            survives_exec: true,
            includes_teardown: true,
        }
    }
}

/// What the ledger needs to know of the machine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// `None` if the time of children does not count, or if the OS credits nobody with it.
    pub child_times: Option<ChildTimes>,
    /// How stale the clock of a running thread can be.
    pub clock_lag: Duration,
    pub cpus: u32,
}

#[derive(Debug)]
pub(crate) struct Ledger {
    rules: Rules,
    /// Ancestors come before their descendants.
    members: Vec<Member>,
    /// The position of the latest member to have had each PID.
    by_pid: HashMap<u32, usize>,
    /// The members that have been admitted, have run or have ended since `take_changed`.
    changed: Vec<usize>,
    /// When the current round began, and when the one before it did.
    now: Duration,
    previous_round: Duration,
    settled_at: Duration,
    scan: u64,
    /// The latest scan that found a reap.
    reap_scan: u64,
    admitted: u64,
    has_unlinked_members: bool,
    has_churned: bool,
    /// The members that left when the ledger was last settled.
    departed: Vec<ProcessId>,
    /// Facts about the round so far.
    settlement: Settlement,
    /// How much rounding could hide, at the latest sample, in members that have gone since.
    hidden_in_the_departed: Duration,
}

impl Ledger {
    pub fn new(rules: Rules, now: Duration) -> Ledger {
        Ledger {
            rules,
            members: Vec::new(),
            by_pid: HashMap::new(),
            changed: Vec::new(),
            now,
            previous_round: now,
            settled_at: now,
            scan: 1,
            reap_scan: 0,
            admitted: 0,
            has_unlinked_members: false,
            has_churned: false,
            departed: Vec::new(),
            settlement: Settlement::default(),
            hidden_in_the_departed: Duration::ZERO,
        }
    }

    pub fn begin_round(&mut self, now: Duration) {
        self.previous_round = self.now;
        self.now = now;
    }

    pub fn previous_round(&self) -> Duration {
        self.previous_round
    }

    /// The time from the latest round that was settled to the current one.
    pub fn unsettled_stretch(&self) -> Duration {
        self.now.saturating_sub(self.settled_at)
    }

    pub fn rules(&self) -> Rules {
        self.rules
    }

    /// How far a `cutime` can be below the truth. `None` if the time of children does not count.
    pub fn rounding(&self) -> Option<Duration> {
        self.rules.child_times.map(|times| times.rounding)
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The latest member to have had `pid`, which may be gone.
    pub fn get(&self, pid: u32) -> Option<&Member> {
        self.by_pid.get(&pid).map(|&at| &self.members[at])
    }

    /// Whether the process that `info` describes is a member.
    pub fn holds(&self, info: &ProcessInfo) -> bool {
        self.get(info.id.pid).is_some_and(|member| member.is(info))
    }

    /// The member that has `pid`, or that had it when it left in the latest round.
    pub fn recent_holder(&self, pid: u32) -> Option<ProcessId> {
        let departed = || self.departed.iter().copied().find(|id| id.pid == pid);
        self.get(pid).map(Member::id).or_else(departed)
    }

    pub fn contains(&self, id: ProcessId) -> bool {
        self.get(id.pid).is_some_and(|member| member.id() == id)
    }

    pub fn admit(&mut self, info: &ProcessInfo, since: Since, role: Role) {
        if self.holds(info) {
            return;
        }
        let mut member = Member::new(info.clone(), since, role);
        member.is_identified = true;
        if member.info.reap_mark != 0
            && let Some(rounding) = self.rounding()
        {
            member.account().hidden_at_sample = rounding;
        }
        self.push(member);
    }

    /// Admits a newborn process that has not been looked up yet.
    pub fn admit_by_pid(&mut self, pid: u32, parent: u32, comm: Arc<str>, role: Role) {
        let id = ProcessId { pid, start: 0 };
        let info = ProcessInfo { id, parent, comm, ..ProcessInfo::default() };
        self.push(Member::new(info, Since::Birth, role));
    }

    fn push(&mut self, mut member: Member) {
        self.admitted += 1;
        member.key = MemberKey(self.admitted);
        member.scans.present = self.scan;
        member.last_alive = if member.from_birth { self.previous_round } else { self.now };
        if member.from_birth {
            member.last_moved = Some(self.now);
            self.has_churned = true;
        }
        let at = self.members.len();
        self.by_pid.insert(member.pid(), at);
        self.members.push(member);
        self.members[at].parent = self.find_parent(at);
        if let Some(parent) = self.members[at].parent {
            self.members[at].is_guest = self.members[parent].is_guest;
        }
        self.changed.push(at);
        self.has_unlinked_members = true;
    }

    pub fn set_role(&mut self, pid: u32, role: Role) {
        if let Some(&at) = self.by_pid.get(&pid) {
            self.members[at].role = role;
        }
    }

    /// Marks the members so far, and the descendants that they will have, as measured beside a
    /// command that is about to be launched.
    pub fn make_all_guests(&mut self) {
        for member in &mut self.members {
            member.is_guest = true;
        }
    }

    /// Forgets the members that fail `keep`. What they have used so far stays counted.
    pub fn retain(&mut self, keep: impl Fn(&Member) -> bool) {
        let order: Vec<usize> =
            (0..self.members.len()).filter(|&at| keep(&self.members[at])).collect();
        self.rearrange(&order);
    }

    /// The whole name of the member at `at`, worked out at most once for each program it runs.
    pub fn name(&mut self, at: usize, view: &mut dyn Inspect) -> Arc<str> {
        let member = &mut self.members[at];
        if let Some(name) = &member.name {
            return Arc::clone(name);
        }
        if member.is_gone() {
            return Arc::clone(&member.info.comm);
        }
        Arc::clone(member.name.insert(view.names(&member.info).shown))
    }

    /// The positions of the members that have been admitted, have run or have ended since the
    /// last call, ancestors first.
    pub fn take_changed(&mut self) -> Vec<usize> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.sort_unstable();
        changed.dedup();
        changed
    }

    pub fn clear_unreported(&mut self) {
        for member in &mut self.members {
            member.unreported = Spent::default();
        }
    }

    /// The positions of a member's ancestors, nearest first. It ends even if a table with stale
    /// parents has made a cycle.
    fn ancestors(&self, at: usize) -> impl Iterator<Item = usize> + '_ {
        let parent_of = |&at: &usize| self.members[at].parent;
        std::iter::successors(parent_of(&at), parent_of).take(self.members.len())
    }

    /// The member that has the PID of this one's parent, unless it is too young to be that.
    fn find_parent(&self, at: usize) -> Option<usize> {
        let child = &self.members[at];
        let position = *self.by_pid.get(&child.info.parent)?;
        let is_older =
            !child.is_identified || self.members[position].id().start <= child.id().start;
        (position != at && is_older).then_some(position)
    }

    /// Finds parents for the members that have none, and puts ancestors first again if need be.
    fn link_members(&mut self) {
        if !std::mem::take(&mut self.has_unlinked_members) {
            return;
        }
        let mut is_in_order = true;
        for at in 0..self.members.len() {
            let member = &self.members[at];
            if member.parent.is_none() && member.is_identified && !member.is_gone() {
                self.members[at].parent = self.find_parent(at);
            }
            is_in_order &= self.members[at].parent.is_none_or(|parent| parent < at);
        }
        if !is_in_order {
            let mut order: Vec<usize> = (0..self.members.len()).collect();
            order.sort_by_cached_key(|&at| self.ancestors(at).count());
            self.rearrange(&order);
        }
    }

    /// Keeps only the members at the positions in `order`, in that order.
    fn rearrange(&mut self, order: &[usize]) {
        if order.len() == self.members.len() && order.is_sorted() {
            return;
        }
        let mut moved_to = vec![None; self.members.len()];
        for (new, &old) in order.iter().enumerate() {
            moved_to[old] = Some(new);
        }
        let nearest_kept = |&old: &usize| self.ancestors(old).find_map(|at| moved_to[at]);
        let parents: Vec<Option<usize>> = order.iter().map(nearest_kept).collect();
        for (&old, parent) in order.iter().zip(parents) {
            self.members[old].parent = parent;
        }
        if order.is_sorted() {
            let mut kept = moved_to.iter();
            self.members.retain(|_| kept.next().is_some_and(Option::is_some));
        } else {
            let take = |&old: &usize| std::mem::take(&mut self.members[old]);
            self.members = order.iter().map(take).collect();
        }
        self.changed = self.changed.iter().filter_map(|&old| moved_to[old]).collect();
        self.by_pid.retain(|_, at| match moved_to[*at] {
            Some(new) => {
                *at = new;
                true
            }
            None => false,
        });
    }
}
