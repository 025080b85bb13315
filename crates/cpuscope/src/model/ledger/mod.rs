//! The accounts of a set of processes, kept so that each CPU second counts once, when it is used.
//!
//! A tree's total is own time plus `cutime`, over its live members. When a member is reaped, all
//! that we have counted of it turns up again in its parent's `cutime`. So it leaves its parent a
//! *bill*, and only the growth beyond the bills is new time. A bill that is never paid proves
//! that time has left the tree.
//!
//! The kernel credits a parent before it removes the child. Whenever a member shows a reap, its
//! descendants are read after it, so a credit is never seen without the child being seen to go. The
//! opposite, a child that is gone while its credit came too late for the scan, is resolved by
//! reading the parent again.
//!
//! The ledger also holds processes whose time is left out of the total: the children of a target
//! that is not a tree, and processes that are only suspected of being the target's. They are read
//! in the same way, so one count tells how much a total may lack.
//!
//! The ledger reports facts. What they mean for a total is decided in `reconcile`.

mod account;
mod fate;
mod member;
mod names;
mod role;
mod scan;
mod settle;
mod settlement;

pub(crate) use member::{Member, MemberKey, Since, Spent};
pub(crate) use role::{Children, LeftOut, Role};
pub(crate) use scan::Reach;
pub(crate) use settlement::{Escape, Settlement};

use super::process::{ProcessId, ProcessInfo};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// A member counts as active for this long after it has run, and as young after it was admitted.
const LATELY: Duration = Duration::from_secs(1);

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

/// What the ledger needs to know of the target and the machine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub children: Children,
    /// `None` if the OS credits nobody with the time of children.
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
    /// When a member that counts was last found to have exited, or to have lost a child.
    last_exit: Option<Duration>,
    /// For each role, when a member that had it was last found to have run before it left.
    last_run_of_departed: HashMap<Role, Duration>,
    /// The members that left when the ledger was last settled.
    departed: Vec<(ProcessId, Role)>,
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
            last_exit: None,
            last_run_of_departed: HashMap::new(),
            departed: Vec::new(),
            settlement: Settlement::default(),
            hidden_in_the_departed: Duration::ZERO,
        }
    }

    pub fn begin_round(&mut self, now: Duration) {
        self.previous_round = self.now;
        self.now = now;
    }

    /// When the current round began.
    pub fn now(&self) -> Duration {
        self.now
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

    /// How far a `cutime` can be below the truth. `None` if the OS keeps none.
    pub fn rounding(&self) -> Option<Duration> {
        self.rules.child_times.map(|times| times.rounding)
    }

    pub fn is_tree(&self) -> bool {
        self.rules.children == Children::InTree
    }

    /// The latest moment at which a process of the target may have left an orphan behind.
    pub fn last_exit(&self) -> Option<Duration> {
        self.last_exit
    }

    /// Whether a member with `role`, other than a guest, may have run since `moment`.
    pub fn has_run_since(&self, moment: Duration, role: Role) -> bool {
        let mut members = self.members.iter().filter(|it| it.role == role && !it.is_guest);
        members.any(|member| member.has_run_since(moment))
            || self.last_run_of_departed.get(&role).is_some_and(|&at| at >= moment)
    }

    /// Whether a member that counts has been born or has exited since the last call.
    pub fn take_churn(&mut self) -> bool {
        std::mem::take(&mut self.has_churned)
    }

    /// The live members whose time counts.
    pub fn alive(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().filter(|member| member.is_alive() && member.counts())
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

    /// The member that has `pid`, or that had it when it left at the latest settlement.
    pub fn recent_holder(&self, pid: u32) -> Option<(ProcessId, Role)> {
        match self.get(pid) {
            Some(member) => Some((member.id(), member.role)),
            None => self.departed.iter().copied().find(|(id, _)| id.pid == pid),
        }
    }

    pub fn find(&self, id: ProcessId) -> Option<&Member> {
        self.get(id.pid).filter(|member| member.id() == id)
    }

    pub fn admit(&mut self, info: &ProcessInfo, since: Since, role: Role, is_guest: bool) {
        if self.holds(info) {
            return;
        }
        let mut member = Member::new(info.clone(), since, role);
        member.is_identified = true;
        member.is_guest = is_guest;
        if member.info.reap_mark != 0
            && let Some(rounding) = self.rounding()
        {
            member.account().hidden_at_sample = rounding;
        }
        self.push(member);
    }

    /// Admits a process that has not been looked up, or cannot be. Its time counts from birth, or
    /// else from what its `clock` shows now.
    pub fn admit_by_pid(
        &mut self,
        pid: u32,
        parent: u32,
        comm: Arc<str>,
        clock: Option<Duration>,
        role: Role,
    ) {
        let id = ProcessId { pid, start: 0 };
        let mut info = ProcessInfo { id, parent, comm, ..ProcessInfo::default() };
        info.own.total = clock.unwrap_or_default();
        let since = if clock.is_some() { Since::Now } else { Since::Birth };
        self.push(Member { needs_lookup: true, ..Member::new(info, since, role) });
    }

    fn push(&mut self, mut member: Member) {
        self.admitted += 1;
        member.key = MemberKey(self.admitted);
        member.scans.present = self.scan;
        member.admitted_at = self.now;
        member.last_alive = if member.from_birth { self.previous_round } else { self.now };
        if member.from_birth {
            member.last_moved = Some(self.now);
            self.has_churned |= member.counts();
        }
        let at = self.members.len();
        self.by_pid.insert(member.pid(), at);
        self.members.push(member);
        self.members[at].parent = self.find_parent(at);
        if let Some(parent) = self.members[at].parent {
            self.members[at].is_guest |= self.members[parent].is_guest;
            self.members[parent].has_had_children = true;
        }
        self.changed.push(at);
        self.has_unlinked_members = true;
    }

    pub fn set_role(&mut self, pid: u32, role: Role) {
        let Some(&at) = self.by_pid.get(&pid) else { return };
        if self.members[at].counts() != role.counts() {
            self.count_own_time(at);
            let member = &mut self.members[at];
            let is_unread_newborn = member.from_birth && member.info.own.total.is_zero();
            if !is_unread_newborn {
                member.has_changed_sides = true;
                member.from_birth = false;
                member.needs_lookup = true;
            }
            self.has_churned = true;
            self.changed.push(at);
        }
        self.members[at].role = role;
        self.members[at].has_been_root |= role == Role::Root;
    }

    /// Forgets the members that fail `keep`. What they have used so far stays counted.
    pub fn retain(&mut self, keep: impl Fn(&Member) -> bool) {
        let order: Vec<usize> =
            (0..self.members.len()).filter(|&at| keep(&self.members[at])).collect();
        self.rearrange(&order);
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
            member.earlier_name = None;
        }
    }

    /// The positions of a member's ancestors, nearest first. Those that an ancestor has just been
    /// taken from are among them, since they may have reaped the member before that. It ends even if
    /// a table with stale parents has made a cycle.
    fn ancestors(&self, at: usize) -> impl Iterator<Item = usize> + '_ {
        let above = |&at: &usize| self.members[at].former_parent.or(self.members[at].parent);
        std::iter::successors(self.members[at].parent, above).take(self.members.len())
    }

    /// The member that has the parent PID of the member at `at`, unless that PID has been reused.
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
            let member = &mut self.members[old];
            member.parent = parent;
            member.former_parent = member.former_parent.and_then(|at| moved_to[at]);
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
