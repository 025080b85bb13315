//! Deciding which processes descend from a tree, when their parents may already be gone.

use super::process_cache::ProcessCache;
use crate::model::ledger::Ledger;
use crate::model::process::{ClockProbe, ProcessId, ProcessInfo};
use std::time::Duration;

/// Bounds the cost of watching processes that may not be ours at all.
const MOST_SUSPECTS: usize = 64;

/// Whether the process table alone shows that `info` descends from a member.
pub(super) fn descends(info: &ProcessInfo, ledger: &Ledger, cache: &ProcessCache) -> bool {
    // The member that had `pid` when the process began, unless a stranger had taken it over.
    let elder = |pid: u32| {
        let member = ledger.get(pid).filter(|member| member.id().start <= info.id.start)?;
        let replaced = cache.get(pid).is_some_and(|now| {
            !member.provisional && now.info.id != member.id() && now.info.id.start <= info.id.start
        });
        // A member may have become a leader since the ledger last looked.
        let latest = cache.get(pid).map(|now| &now.info).filter(|now| now.id == member.id());
        (!replaced).then_some(
            latest.filter(|now| now.own.total > member.info.own.total).unwrap_or(&member.info),
        )
    };
    // Only descendants can be in a session that a member leads. A process group that a member
    // leads also holds the rest of its shell pipeline and their children, so that tells only of
    // an orphan.
    let is_orphan = || {
        info.parent == 1
            || cache.get(info.parent).is_some_and(|parent| parent.info.session != info.session)
    };
    elder(info.parent).is_some()
        || elder(info.session).is_some_and(|leader| leader.session == info.session)
        || elder(info.group).is_some_and(|leader| {
            leader.group == info.group && leader.parent != info.parent && is_orphan()
        })
}

/// Processes that may have left the tree between two samples, by a double fork. They are not
/// counted, since they may be strangers, but while they are busy the total is in doubt.
#[derive(Default)]
pub(super) struct Strays {
    /// Those who would adopt the tree's orphans.
    adopters: Vec<ProcessInfo>,
    suspects: Vec<(ProcessId, Duration)>,
    churned_before: bool,
}

impl Strays {
    /// Learns the ancestors of a root.
    pub fn note_root(&mut self, root: &ProcessInfo, cache: &ProcessCache) {
        let mut parent = root.parent;
        while let Some(known) =
            cache.get(parent).filter(|_| !self.adopters.iter().any(|a| a.id.pid == parent))
        {
            self.adopters.push(known.info.clone());
            parent = known.info.parent;
        }
        self.adopters.retain(|adopter| cache.get(adopter.id.pid).is_some());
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
        cache: &mut ProcessCache,
    ) -> bool {
        let possible = churned | std::mem::replace(&mut self.churned_before, churned);
        for &pid in newborn {
            let Some(info) = cache.get(pid).map(|known| known.info.clone()) else { continue };
            let under_suspect = self.suspects.iter().any(|(suspect, _)| suspect.pid == info.parent);
            let suspect = under_suspect || (possible && self.looks_orphaned(&info, ledger, cache));
            if suspect {
                if self.suspects.len() == MOST_SUSPECTS {
                    self.suspects.remove(0);
                }
                self.suspects.push((info.id, Duration::ZERO));
            }
        }
        let mut busy = false;
        self.suspects.retain_mut(|(id, seen)| {
            if cache.table.probe_clock(id.pid) == ClockProbe::Time(*seen) {
                return true;
            }
            let known = cache.look_up(id.pid).ok().flatten();
            let Some(known) = known.filter(|known| known.info.id == *id) else { return false };
            busy |= std::mem::replace(seen, known.info.own.total) != *seen;
            true
        });
        busy
    }

    fn looks_orphaned(
        &self,
        info: &ProcessInfo,
        ledger: &Ledger,
        cache: &mut ProcessCache,
    ) -> bool {
        // An ordinary child of a shell is in the shell's session. Init may share any session, and
        // may be hidden from us, as it is on macOS.
        let adopts = |adopter: &ProcessInfo| {
            adopter.id.pid == info.parent && adopter.session != info.session
        };
        if info.parent != 1 && !self.adopters.iter().any(adopts) {
            return false;
        }
        let Some(member) = ledger.members().iter().find(|member| member.is_alive()) else {
            return false;
        };
        let in_our_session =
            ledger.members().iter().any(|member| member.info.session == info.session);
        let in_new_session = info.session == info.id.pid || cache.get(info.session).is_none();
        (in_our_session || in_new_session) && cache.table.may_be_kin(member.id().pid, info.id.pid)
    }
}
