//! The time of the children that matches reap, when the target is not a tree.
//!
//! A parent's `cutime` grows by the whole life of each child that it reaps. Of that, we may have
//! counted a part, because the child matched too. We may have seen a part used by another program,
//! which the user did not ask for. The rest may well be the target's, and is missing from its total.

use super::Round;
use super::late_matches::LateMatches;
use crate::model::process::{ClockProbe, ProcessId};
use std::collections::HashMap;
use std::time::Duration;

/// What is known of the time of a child.
#[derive(Clone, Copy, Debug, Default)]
struct Known {
    /// It is in the total, or came before the baseline.
    counted: Duration,
    /// It was seen to be used outside the target.
    seen: Duration,
}

#[derive(Debug, Default)]
struct Child {
    parent: u32,
    time: Known,
    /// Another program is taken to use as much before it ends as it did in the latest round.
    expected_tail: Duration,
}

#[derive(Debug, Default)]
struct Parent {
    cutime: Duration,
    own: Duration,
    /// The time of children that have ended, and that its `cutime` does not show yet.
    expected: Known,
    has_had_children: bool,
}

/// What the members reaped in one round.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reaped {
    pub uncounted: Duration,
    /// The part of `uncounted` that nobody saw being used.
    pub unseen: Duration,
    /// A member has run that has children, and has the kernel discard their time.
    pub has_discarder_run: bool,
}

#[derive(Default)]
pub(super) struct ExitedChildren {
    /// The members.
    parents: HashMap<ProcessId, Parent>,
    /// The live children of members.
    children: HashMap<ProcessId, Child>,
}

impl ExitedChildren {
    pub fn review(&mut self, late_matches: &LateMatches, round: &mut Round) -> Reaped {
        self.find_family(round);
        self.watch_children(late_matches, round);
        let mut reaped = Reaped::default();
        for member in round.ledger.members() {
            let Some(parent) = self.parents.get_mut(&member.id()) else { continue };
            let info = member.info();
            // macOS starts it from zero at an `exec`.
            if info.reaped.total() < parent.cutime {
                parent.cutime = Duration::ZERO;
            }
            let mut growth = info.reaped.total().saturating_sub(parent.cutime);
            parent.cutime += growth;
            let counted = growth.min(parent.expected.counted);
            parent.expected.counted -= counted;
            growth -= counted;
            reaped.uncounted += growth;
            if !growth.is_zero() {
                // What is left of this was an estimate that was too high, and excuses no later child.
                growth = growth.saturating_sub(std::mem::take(&mut parent.expected.seen));
            }
            reaped.unseen += growth;

            let has_run = info.own.total != parent.own;
            parent.own = info.own.total;
            reaped.has_discarder_run |= has_run && parent.has_had_children && info.ignores_sigchld;
        }
        reaped
    }

    fn find_family(&mut self, round: &Round) {
        self.parents.retain(|&id, _| round.ledger.contains(id));
        let mut newcomers = round.cache.born_since(round.seen.unwrap_or_default());
        for member in round.ledger.members() {
            self.parents.entry(member.id()).or_insert_with(|| {
                newcomers.push(member.pid());
                let mut parent = Parent { own: member.info().own.total, ..Parent::default() };
                if !member.counts_from_birth() {
                    parent.cutime = member.info().reaped.total();
                }
                parent
            });
        }
        newcomers.sort_unstable();
        newcomers.dedup();
        for info in newcomers.into_iter().filter_map(|pid| Some(&round.cache.get(pid)?.info)) {
            if let Some(parent) = round.ledger.get(info.parent) {
                self.parents.entry(parent.id()).or_default().has_had_children = true;
                let child = Child { parent: info.parent, ..Child::default() };
                self.children.entry(info.id).or_insert(child);
            }
        }
    }

    /// Notes the time of each child, and tells the parents of those that have ended to expect it.
    fn watch_children(&mut self, late_matches: &LateMatches, round: &mut Round) {
        let mut ended = HashMap::new();
        self.children.retain(|&id, child| {
            let is_alive = child.watch(id, late_matches, round);
            if !is_alive {
                ended.insert(id.pid, std::mem::take(child));
            }
            is_alive
        });
        for child in ended.values() {
            // If its parent has ended too, its time goes on up with that of the parent.
            let ancestors = std::iter::successors(Some(child), |it| ended.get(&it.parent));
            let reaper =
                ancestors.take(ended.len()).last().and_then(|top| round.ledger.get(top.parent));
            if let Some(parent) = reaper.and_then(|member| self.parents.get_mut(&member.id())) {
                parent.expected.counted += child.time.counted;
                parent.expected.seen += child.time.seen + child.expected_tail;
            }
        }
    }
}

impl Child {
    /// Returns whether it is still alive.
    fn watch(&mut self, id: ProcessId, late_matches: &LateMatches, round: &mut Round) -> bool {
        if let Some(member) = round.ledger.get(id.pid).filter(|member| member.id() == id) {
            self.time = Known { counted: member.info().time_with_reaped(), seen: Duration::ZERO };
            self.expected_tail = Duration::ZERO;
            return member.is_alive();
        }
        let Some(info) = round.cache.get(id.pid).map(|it| &it.info).filter(|it| it.id == id) else {
            return false;
        };
        let has_exited = info.exited;
        let seen = info.time_with_reaped().saturating_sub(self.time.counted);
        self.expected_tail = seen.saturating_sub(self.time.seen);
        if has_exited || late_matches.contains(id) {
            self.expected_tail = Duration::ZERO;
        }
        self.time.seen = seen;
        // The cache was read before the parent was, and the child may have been reaped in between.
        !has_exited && round.cache.table.probe_clock(id.pid) != ClockProbe::Gone
    }
}
