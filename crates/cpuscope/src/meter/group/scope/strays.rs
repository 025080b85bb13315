//! Processes that may have left an attached tree before we saw them in it, by a double fork.
//!
//! They are not counted, since they may be strangers. But while one is busy, the total is in doubt.

use super::Round;
use crate::meter::process_cache::ProcessCache;
use crate::model::ledger::{Member, Settlement};
use crate::model::process::{ClockProbe, ProcessId, ProcessInfo};
use std::collections::HashSet;
use std::time::Duration;

/// Bounds the cost of watching processes that may not be ours at all.
const MOST_SUSPECTS: usize = 64;

#[derive(Default)]
pub(super) struct Strays {
    /// The ancestors of the roots, one of which would adopt the tree's orphans.
    adopters: Vec<ProcessInfo>,
    /// The sessions of the roots, which outlast them.
    sessions: HashSet<u32>,
    /// Newborn processes that were not admitted, in this round and in the one before. The exit of
    /// the parent that left one behind can show a round earlier or later than it does.
    newborn: Vec<u32>,
    newborn_before: Vec<u32>,
    could_orphan_before: bool,
    /// Each with its CPU time when it was last looked at.
    suspects: Vec<(ProcessId, Duration)>,
}

impl Strays {
    /// Learns the ancestors of a root.
    pub fn note_root(&mut self, root: u32, cache: &ProcessCache) {
        let mut descendant = cache.get(root);
        if self.sessions.len() < MOST_SUSPECTS {
            self.sessions.extend(descendant.map(|root| root.info.session));
        }
        while let Some(ancestor) = descendant.and_then(|it| cache.get(it.info.parent)) {
            if self.adopters.iter().any(|adopter| adopter.id == ancestor.info.id) {
                break;
            }
            self.adopters.push(ancestor.info.clone());
            descendant = Some(ancestor);
        }
        self.adopters.retain(|adopter| cache.get(adopter.id.pid).is_some());
    }

    pub fn note_outsiders(&mut self, newborn: impl Iterator<Item = u32>) {
        self.newborn.extend(newborn);
    }

    /// Returns whether a suspect has used CPU since the last call.
    pub fn review(&mut self, settlement: &Settlement, round: &mut Round) -> bool {
        // Only a process of the tree that ends can orphan another.
        let has_ended = settlement.has_exits
            || settlement.has_reaps
            || settlement.has_discarder_run
            || (round.evidence.unseen_pids > 0 && !settlement.own.is_zero());
        let could_orphan = has_ended && settlement.has_member_run;
        let mut candidates =
            std::mem::replace(&mut self.newborn_before, std::mem::take(&mut self.newborn));
        if !could_orphan {
            candidates.clear();
        }
        candidates.extend(&self.newborn_before);
        for pid in candidates {
            self.consider(pid, could_orphan || self.could_orphan_before, round);
        }
        self.could_orphan_before = could_orphan;
        self.has_busy_suspect(round)
    }

    /// The same for Windows, where an orphan keeps the PID of its dead parent, and an exit leaves
    /// no sign. Any process that has run may have started one that left an orphan.
    pub fn review_without_adoption(&mut self, settlement: &Settlement, round: &mut Round) -> bool {
        let is_old_suspect_busy = self.has_busy_suspect(round);
        let could_orphan = settlement.has_member_run || is_old_suspect_busy;
        for pid in std::mem::take(&mut self.newborn) {
            self.consider(pid, could_orphan || self.could_orphan_before, round);
        }
        let is_new_suspect_busy = self.has_busy_suspect(round);
        self.could_orphan_before = could_orphan || is_new_suspect_busy;
        is_old_suspect_busy || is_new_suspect_busy
    }

    fn consider(&mut self, pid: u32, could_be_orphan: bool, round: &mut Round) {
        let Some(info) = round.cache.get(pid).map(|cached| cached.info.clone()) else { return };
        let is_suspect = |pid| self.suspects.iter().any(|(suspect, _)| suspect.pid == pid);
        if is_suspect(pid) {
            return;
        }
        if is_suspect(info.parent) || (could_be_orphan && self.looks_orphaned(&info, round)) {
            if self.suspects.len() == MOST_SUSPECTS {
                self.suspects.remove(0);
            }
            self.suspects.push((info.id, Duration::ZERO));
        }
    }

    fn has_busy_suspect(&mut self, round: &mut Round) -> bool {
        let mut is_any_busy = false;
        self.suspects.retain_mut(|(id, seen)| {
            if round.ledger.get(id.pid).is_some() {
                return false;
            }
            if round.cache.table.probe_clock(id.pid) == ClockProbe::Time(*seen) {
                return true;
            }
            // It has run, if only to exit.
            let found = round.cache.look_up(id.pid).ok().flatten();
            let time = found.filter(|it| it.info.id == *id).map(|it| it.info.own.total);
            is_any_busy |= time != Some(*seen);
            *seen = time.unwrap_or_default();
            time.is_some()
        });
        is_any_busy
    }

    fn looks_orphaned(&self, info: &ProcessInfo, round: &mut Round) -> bool {
        if round.ledger.rounding().is_none() {
            let parent = round.cache.get(info.parent).map(|parent| &parent.info);
            return parent.is_none_or(|parent| parent.exited || parent.id.start > info.id.start);
        }
        // An ordinary child of a shell is in the shell's session. Init may share any session, and
        // may be hidden from us, as it is on macOS.
        let adopts = |adopter: &ProcessInfo| {
            adopter.id.pid == info.parent && adopter.session != info.session
        };
        if info.parent != 1 && !self.adopters.iter().any(adopts) {
            return false;
        }
        let members = round.ledger.members();
        let is_in_our_session = self.sessions.contains(&info.session)
            || members.iter().any(|member| member.info().session == info.session);
        let leader = round.cache.look_up(info.session).ok().flatten();
        let is_in_new_session = leader.is_none_or(|it| it.info.exited || it.info.id == info.id);
        let live_member = members.iter().find(|member| member.is_alive()).map(Member::pid);
        (is_in_our_session || is_in_new_session)
            && live_member.is_none_or(|member| round.cache.table.may_be_kin(member, info.id.pid))
    }
}
