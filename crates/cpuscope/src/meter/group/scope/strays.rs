//! Processes that may have left an attached tree before we saw them in it.
//!
//! A double fork leaves a process to init or to a subreaper above the tree, and `CLONE_PARENT` gives
//! one the root's parent. Such a *stray* is not counted, since it may be a stranger. But the total
//! is in doubt by as much as it uses.

use super::View;
use crate::model::ledger::{LeftOut, Role};
use crate::model::process::{ClockProbe, ProcessInfo};
use std::collections::HashSet;
use std::time::Duration;

/// Bounds the cost of a target with very many roots or members.
const MOST_COMPARED: usize = 16;

/// An ancestor of a root. One of them adopts the tree's orphans.
struct Adopter {
    info: ProcessInfo,
    /// How many looks in a row have found its clock standing still.
    idle_looks: u32,
}

/// What a process has inherited from its parent and seldom changes. `None` is unknown.
#[derive(PartialEq, Eq)]
struct Home {
    user: Option<u32>,
    cgroups: Option<String>,
}

impl Home {
    fn of(pid: u32, view: &mut View) -> Home {
        Home { user: view.table.user_id(pid), cgroups: view.table.cgroups(pid) }
    }

    fn may_be(&self, other: &Home) -> bool {
        let users_differ = self.user.zip(other.user).is_some_and(|(ours, theirs)| ours != theirs);
        let cgroups = self.cgroups.as_ref().zip(other.cgroups.as_ref());
        !users_differ && cgroups.is_none_or(|(ours, theirs)| ours == theirs)
    }
}

#[derive(Default)]
pub(super) struct Strays {
    adopters: Vec<Adopter>,
    /// The sessions and the homes of the latest roots, which outlast them.
    sessions: HashSet<u32>,
    homes: Vec<Home>,
}

impl Strays {
    pub fn note_root(&mut self, root: &ProcessInfo, view: &mut View) {
        if self.homes.len() == MOST_COMPARED {
            return;
        }
        let home = Home::of(root.id.pid, view);
        if !self.homes.contains(&home) {
            self.homes.push(home);
        }
        if self.sessions.len() < MOST_COMPARED {
            self.sessions.insert(root.session);
        }
        for ancestor in view.known.lineage(root.parent) {
            let is_known = self.adopters.iter().any(|adopter| adopter.info.id == ancestor.info.id);
            if !is_known && view.ledger.find(ancestor.info.id).is_none() {
                self.adopters.push(Adopter { info: ancestor.info.clone(), idle_looks: 0 });
            }
        }
    }

    /// Notes which adopters have run, and forgets those that have gone.
    pub fn watch_adopters(&mut self, view: &mut View) {
        self.adopters.retain_mut(|adopter| {
            let probe = view.table.probe_clock(adopter.info.id.pid);
            adopter.idle_looks = match probe {
                ClockProbe::Time(time) if time == adopter.info.own.total => adopter.idle_looks + 1,
                ClockProbe::Time(time) => {
                    adopter.info.own.total = time;
                    0
                }
                _ => 0,
            };
            probe != ClockProbe::Gone
        });
    }

    /// Whether `newborn` does not look like its parent's own child, and could be one of the tree's.
    pub fn looks_orphaned(&self, newborn: &ProcessInfo, view: &mut View) -> bool {
        if view.ledger.rounding().is_none() {
            // On Windows an orphan keeps the PID of its dead parent.
            return view.known.parent_of(newborn).is_none_or(|parent| parent.info.exited);
        }
        self.is_adopted(newborn, view)
            && self.could_have_its_session(newborn, view)
            && self.could_have_its_home(newborn, view)
    }

    /// Whether a member has done what it takes to leave `orphan` behind, since `born_after`.
    pub fn may_come_from_a_member(
        &self,
        orphan: &ProcessInfo,
        born_after: Duration,
        view: &View,
    ) -> bool {
        let ledger = view.ledger;
        // A double fork takes the exit of the process in the middle.
        if ledger.last_exit().is_some_and(|at| at >= born_after) {
            return true;
        }
        // A stray can fork twice too.
        if ledger.has_run_since(born_after, Role::LeftOut(LeftOut::Stray)) {
            return true;
        }
        // `CLONE_PARENT` takes no exit, and under `SA_NOCLDWAIT` an exit leaves no sign.
        for member in ledger.alive().filter(|member| member.has_run_since(born_after)) {
            let info = member.info();
            let is_sibling = info.parent == orphan.parent && info.session == orphan.session;
            if is_sibling || is_fork_of(orphan, info) {
                return true;
            }
        }
        false
    }

    /// Whether the parent of `newborn` is above the tree, and cannot well have forked it itself.
    fn is_adopted(&self, newborn: &ProcessInfo, view: &mut View) -> bool {
        // Init may share any session, and may be hidden from us, as it is on macOS.
        if newborn.parent == 1 {
            return true;
        }
        let Some(parent) = self.adopters.iter().find(|it| it.info.id.pid == newborn.parent) else {
            return false;
        };
        let Ok(Some(now)) = view.look_up(newborn.parent) else { return false };
        // A fork just after one refresh of the cache shows only at the next, hence two looks. The
        // clock of a process that has only just woken has not moved yet.
        let has_not_run =
            parent.idle_looks >= 2 && now.is_asleep && now.own.total == parent.info.own.total;
        let looks_like_a_member = !is_fork_of(newborn, &now)
            && view.ledger.alive().any(|member| is_fork_of(newborn, member.info()));
        now.session != newborn.session || has_not_run || looks_like_a_member
    }

    /// A process cannot join a session. It stays in that of its parent, or starts one.
    fn could_have_its_session(&self, newborn: &ProcessInfo, view: &mut View) -> bool {
        let session = newborn.session;
        if self.sessions.contains(&session)
            || view.ledger.alive().any(|it| it.info().session == session)
        {
            return true;
        }
        let leader = view.look_up(session).ok().flatten();
        leader.is_none_or(|leader| leader.exited || leader.id == newborn.id)
    }

    /// The daemon of another user, or in another cgroup, is not ours.
    fn could_have_its_home(&self, newborn: &ProcessInfo, view: &mut View) -> bool {
        let home = Home::of(newborn.id.pid, view);
        // A process that ends as we first see it has lost its cgroup, and was too brief to matter.
        let is_ending = |now: ProcessInfo| now.is_exiting && now.threads <= 1;
        if home.cgroups.is_none()
            && view.look_up(newborn.id.pid).ok().flatten().is_none_or(is_ending)
        {
            return false;
        }
        if self.homes.iter().any(|ours| ours.may_be(&home)) {
            return true;
        }
        for member in view.ledger.alive().take(MOST_COMPARED) {
            let ours = Home::of(member.pid(), view);
            // A member that has just exited tells nothing.
            if ours.cgroups.is_some() && ours.may_be(&home) {
                return true;
            }
        }
        false
    }
}

/// Whether `child` has not called `exec` yet, and runs the same program as `parent`.
fn is_fork_of(child: &ProcessInfo, parent: &ProcessInfo) -> bool {
    child.is_fork && child.comm == parent.comm && child.image == parent.image
}
