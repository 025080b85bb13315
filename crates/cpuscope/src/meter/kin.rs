//! Deciding which processes descend from a tree, when their parents may already be gone.

use super::census::Census;
use crate::model::ledger::Ledger;
use crate::model::process::{Entry, Glance, ProcessId};
use std::time::Duration;

/// Bounds the cost of watching processes that may not be ours at all.
const MOST_SUSPECTS: usize = 64;

/// Whether the process table alone shows that `entry` descends from a member.
pub(super) fn descends(entry: &Entry, ledger: &Ledger, census: &Census) -> bool {
    // The member that had `pid` when the process began, unless a stranger had taken it over.
    let elder = |pid: u32| {
        let member = ledger.get(pid).filter(|member| member.id().start <= entry.id.start)?;
        let replaced = census.get(pid).is_some_and(|now| {
            !member.provisional
                && now.entry.id != member.id()
                && now.entry.id.start <= entry.id.start
        });
        // A member may have become a leader since the ledger last looked.
        let latest = census.get(pid).map(|now| &now.entry).filter(|now| now.id == member.id());
        (!replaced).then_some(
            latest.filter(|now| now.own.total > member.entry.own.total).unwrap_or(&member.entry),
        )
    };
    // Only descendants can be in a session that a member leads. A process group that a member
    // leads also holds the rest of its shell pipeline and their children, so that tells only of
    // an orphan.
    let is_orphan = || {
        entry.parent == 1
            || census.get(entry.parent).is_some_and(|parent| parent.entry.session != entry.session)
    };
    elder(entry.parent).is_some()
        || elder(entry.session).is_some_and(|leader| leader.session == entry.session)
        || elder(entry.group).is_some_and(|leader| {
            leader.group == entry.group && leader.parent != entry.parent && is_orphan()
        })
}

/// Processes that may have left the tree between two samples, by a double fork. They are not
/// counted, since they may be strangers, but while they are busy the total is in doubt.
#[derive(Default)]
pub(super) struct Strays {
    /// Those who would adopt the tree's orphans.
    adopters: Vec<Entry>,
    suspects: Vec<(ProcessId, Duration)>,
    churned_before: bool,
}

impl Strays {
    /// Learns the ancestors of a root.
    pub fn note_root(&mut self, root: &Entry, census: &Census) {
        let mut parent = root.parent;
        while let Some(known) =
            census.get(parent).filter(|_| !self.adopters.iter().any(|a| a.id.pid == parent))
        {
            self.adopters.push(known.entry.clone());
            parent = known.entry.parent;
        }
        self.adopters.retain(|adopter| census.get(adopter.id.pid).is_some());
    }

    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// Considers `newborn` processes that were not admitted. Returns whether a suspect has used
    /// CPU. `churned` says whether a process of the tree ended, as one must have to orphan another.
    pub fn review(
        &mut self,
        newborn: &[u32],
        churned: bool,
        ledger: &Ledger,
        census: &mut Census,
    ) -> bool {
        let possible = churned | std::mem::replace(&mut self.churned_before, churned);
        for &pid in newborn {
            let Some(entry) = census.get(pid).map(|known| known.entry.clone()) else { continue };
            let under_suspect =
                self.suspects.iter().any(|(suspect, _)| suspect.pid == entry.parent);
            let suspect =
                under_suspect || (possible && self.looks_orphaned(&entry, ledger, census));
            if suspect {
                if self.suspects.len() == MOST_SUSPECTS {
                    self.suspects.remove(0);
                }
                self.suspects.push((entry.id, Duration::ZERO));
            }
        }
        let mut busy = false;
        self.suspects.retain_mut(|(id, seen)| {
            if census.table.glance(id.pid) == Glance::Time(*seen) {
                return true;
            }
            let known = census.look_up(id.pid).ok().flatten();
            let Some(known) = known.filter(|known| known.entry.id == *id) else { return false };
            busy |= std::mem::replace(seen, known.entry.own.total) != *seen;
            true
        });
        busy
    }

    fn looks_orphaned(&self, entry: &Entry, ledger: &Ledger, census: &mut Census) -> bool {
        // An ordinary child of a shell is in the shell's session. Init may share any session, and
        // may be hidden from us, as it is on macOS.
        let adopts =
            |adopter: &Entry| adopter.id.pid == entry.parent && adopter.session != entry.session;
        if entry.parent != 1 && !self.adopters.iter().any(adopts) {
            return false;
        }
        let Some(member) = ledger.members().iter().find(|member| member.is_alive()) else {
            return false;
        };
        let in_our_session =
            ledger.members().iter().any(|member| member.entry.session == entry.session);
        let in_new_session = entry.session == entry.id.pid || census.get(entry.session).is_none();
        (in_our_session || in_new_session) && census.table.may_be_kin(member.id().pid, entry.id.pid)
    }
}
