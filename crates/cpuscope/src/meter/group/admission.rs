//! Who is in a group's ledger: what the scopes find, and the descendants of those.

use super::family::role_of_ancestor;
use super::scope::{Found, Newcomer, Scope, View};
use crate::error::Result;
use crate::meter::Purpose;
use crate::meter::process_cache::{Depth, ProcessCache};
use crate::model::ledger::{Ledger, Member, Role, Since};
use crate::model::polling::LONGEST_UNSEEN;
use crate::model::process::{ClockProbe, ProcessInfo};
use crate::model::reconcile::RoundFacts;
use std::time::Duration;

/// A newborn process that a scope may claim as an orphan of a member.
struct Orphan {
    info: ProcessInfo,
    /// The position of that scope.
    scope: usize,
    /// The generation of the cache, and the time, of a look that did not find it yet.
    unknown_at: (u64, Duration),
    /// The exit that orphaned it can show one scan later than it does, so it is judged twice.
    has_been_judged: bool,
}

/// The ledger of a group, with all that decides who is in it.
pub(super) struct Members {
    pub ledger: Ledger,
    /// What has been found since the ledger was last settled.
    pub evidence: RoundFacts,
    /// The target's own scope, and then those of the *guests*: the trees that are measured beside a
    /// launched command.
    pub scopes: Vec<Box<dyn Scope>>,
    orphans: Vec<Orphan>,
    /// The generation of the cache at the previous round, and at the previous sample.
    seen: Option<u64>,
    sampled: Option<u64>,
    sampled_at: Duration,
    /// The target had a live process at the previous sample.
    pub was_running: bool,
    /// What the current round is for.
    purpose: Purpose,
    /// The cache's count of unseen PIDs at the previous round.
    unseen_pids: u32,
    own_pid: u32,
}

impl Members {
    pub fn new(ledger: Ledger, scopes: Vec<Box<dyn Scope>>, own_pid: u32) -> Members {
        Members {
            ledger,
            evidence: RoundFacts::default(),
            scopes,
            orphans: Vec::new(),
            seen: None,
            sampled: None,
            sampled_at: Duration::ZERO,
            was_running: false,
            purpose: Purpose::Sample,
            unseen_pids: 0,
            own_pid,
        }
    }

    pub fn scope(&self) -> &dyn Scope {
        &*self.scopes[0]
    }

    /// How fresh the cache must be at a sample. `None` if no scope looks at it.
    pub fn depth(&self) -> Option<Depth> {
        self.scopes.iter().filter_map(|scope| scope.depth()).max()
    }

    pub fn has_orphans(&self) -> bool {
        !self.orphans.is_empty()
    }

    /// Begins a round at `now`. Returns whether any process has been born or has changed since the
    /// previous one.
    pub fn begin_round(&mut self, cache: &ProcessCache, now: Duration, purpose: Purpose) -> bool {
        let was_watching = purpose == Purpose::Poll || self.purpose == Purpose::Poll;
        self.purpose = purpose;
        self.ledger.begin_round(now);
        let unseen = cache.unseen_pids().wrapping_sub(self.unseen_pids);
        self.unseen_pids = cache.unseen_pids();
        let Some(seen) = self.seen else { return true };
        self.evidence.has_unseen_pids |= unseen > 0;
        let stretch = now.saturating_sub(self.ledger.previous_round());
        if stretch > LONGEST_UNSEEN {
            self.evidence.unwatched_time += stretch * unseen.min(self.ledger.rules().cpus);
            if was_watching && unseen > 0 && self.scope().counts_any_newborn() {
                self.evidence.while_held_up += stretch - LONGEST_UNSEEN;
            }
        }
        cache.known.latest_change() > seen
    }

    /// Takes in that a look of the watch on births found nothing new at `at`.
    pub fn note_quiet_look(&mut self, at: Duration) {
        self.purpose = Purpose::Poll;
        self.ledger.begin_round(at);
    }

    /// Takes in that a sample has just been taken, which begins another window.
    pub fn end_window(&mut self, is_running: bool) {
        self.sampled = self.seen;
        self.sampled_at = self.ledger.now();
        self.was_running = is_running;
    }

    /// Brings the ledger's members up to date. Returns what else the target's own scope found.
    pub fn admit(&mut self, cache: &mut ProcessCache) -> Result<Found> {
        let seen = self.seen.unwrap_or_default();
        let may_have_descendants = cache.known.latest_change() > seen
            && self.scopes.iter().any(|scope| scope.has_descendants());
        if may_have_descendants {
            cache.confirm_parents(seen)?;
            // Whether a new match descends from a member decides its role, so these come first.
            self.admit_descendants(seen, cache);
        }
        let mut news = Found::default();
        for position in 0..self.scopes.len() {
            let (scope, mut view) = self.scope_and_view(position, cache);
            let mut found = scope.find(&mut view)?;
            self.apply(&mut found, position, cache);
            if position == 0 {
                news = found;
            }
        }
        self.evidence.is_only_polled |= news.is_only_polled;
        // The kernel's account of a launched command has nothing of the guests.
        match news.kernel_time {
            Some(time) if self.scopes.len() == 1 => self.evidence.add_kernel_time(time),
            _ => news.source = None,
        }
        if may_have_descendants && self.seen.is_some() {
            self.note_orphans(seen, cache);
        }
        self.seen = Some(cache.known.generation());
        Ok(news)
    }

    fn apply(&mut self, found: &mut Found, scope: usize, cache: &mut ProcessCache) {
        if !found.moved_out.is_empty() {
            found.moved_out.sort_unstable();
            self.ledger.retain(|member| found.moved_out.binary_search(&member.pid()).is_err());
        }
        for &(pid, role) in &found.roles {
            self.ledger.set_role(pid, role);
        }
        // A newcomer that is not newborn may have had descendants for any length of time.
        let mut family_since = None;
        for newcomer in std::mem::take(&mut found.newcomers) {
            let generation = if newcomer.since == Since::Birth { self.sampled } else { None };
            let generation = generation.unwrap_or_default();
            family_since = Some(generation.min(family_since.unwrap_or(generation)));
            self.enrol(&newcomer, scope > 0);
        }
        if let Some(generation) = family_since.filter(|_| self.scopes[scope].has_descendants()) {
            self.admit_descendants(generation, cache);
        }
    }

    fn enrol(&mut self, newcomer: &Newcomer, is_guest: bool) {
        let Newcomer { info, since, role } = newcomer;
        if *since == Since::Now && role.counts() && self.sampled.is_some() {
            self.evidence.before_admission += info.time_with_reaped();
        }
        self.ledger.admit(info, *since, *role, is_guest);
    }

    /// Admits those of the processes born since `generation` that descend from a member.
    fn admit_descendants(&mut self, generation: u64, cache: &ProcessCache) {
        let mut candidates = cache.known.born_since(generation);
        // Each pass can make members of the parents of more of them.
        loop {
            let members_before = self.ledger.members().len();
            candidates.retain(|cached| {
                if self.ledger.holds(&cached.info) {
                    return false;
                }
                let Some(role) = role_of_ancestor(&cached.info, &self.ledger, &cache.known) else {
                    return true;
                };
                let is_newborn = self.sampled.is_some_and(|sampled| cached.born > sampled);
                let since = if is_newborn { Since::Birth } else { Since::Now };
                let role = role.of_child(self.ledger.rules().children);
                self.enrol(&Newcomer { info: cached.info.clone(), since, role }, false);
                false
            });
            if candidates.is_empty() || self.ledger.members().len() == members_before {
                return;
            }
        }
    }

    /// Sets aside the newborn processes that may be orphans of members, until the next scan.
    fn note_orphans(&mut self, seen: u64, cache: &mut ProcessCache) {
        let unknown_at = (seen, self.ledger.previous_round());
        for position in 0..self.scopes.len() {
            let (scope, mut view) = self.scope_and_view(position, cache);
            let mut orphans = Vec::new();
            for cached in view.known.born_since(seen) {
                if !view.ledger.holds(&cached.info) && scope.may_claim(&cached.info, &mut view) {
                    let info = cached.info.clone();
                    orphans.push(Orphan {
                        info,
                        scope: position,
                        unknown_at,
                        has_been_judged: false,
                    });
                }
            }
            self.orphans.append(&mut orphans);
        }
    }

    /// Admits the orphans that their scopes claim. Call it after a scan of all members.
    pub fn judge_orphans(&mut self, cache: &mut ProcessCache) {
        for orphan in std::mem::take(&mut self.orphans) {
            let (generation, born_after) = orphan.unknown_at;
            let (scope, view) = self.scope_and_view(orphan.scope, cache);
            if let Some(role) = scope.claim(&orphan.info, born_after, &view) {
                self.ledger.admit(&orphan.info, Since::Birth, role, orphan.scope > 0);
                self.admit_descendants(generation, cache);
            } else if !orphan.has_been_judged {
                self.orphans.push(Orphan { has_been_judged: true, ..orphan });
            }
        }
    }

    /// Admits the children that are hidden from us, of which only the clock can be read.
    pub fn admit_hidden_children(&mut self, cache: &mut ProcessCache) {
        let is_baseline = self.sampled.is_none();
        let may_have_forked =
            |member: &&Member| is_baseline || member.has_run_since(self.sampled_at);
        let parents: Vec<u32> =
            self.ledger.alive().filter(may_have_forked).map(Member::pid).collect();
        for parent in parents {
            for pid in cache.table.hidden_children(parent) {
                if self.ledger.get(pid).is_some() {
                    continue;
                }
                let clock = match cache.table.probe_clock(pid) {
                    _ if !is_baseline => None,
                    ClockProbe::Time(time) => Some(time),
                    _ => Some(Duration::ZERO),
                };
                self.ledger.admit_by_pid(pid, parent, "(hidden)".into(), clock, Role::Descendant);
            }
        }
    }

    /// Closes the accounts of the members whose final totals the scopes can get.
    pub fn collect_exits(&mut self, cache: &mut ProcessCache) -> Result<()> {
        for position in 0..self.scopes.len() {
            let (scope, mut view) = self.scope_and_view(position, cache);
            for exit in scope.collect(&mut view)? {
                self.evidence.doubtful_time += exit.doubtful_time;
                match exit.total {
                    Some(total) => self.ledger.close(exit.pid, total, exit.rounding),
                    None => self.ledger.remove(exit.pid),
                }
            }
        }
        Ok(())
    }

    fn scope_and_view<'a>(
        &'a mut self,
        position: usize,
        cache: &'a mut ProcessCache,
    ) -> (&'a mut dyn Scope, View<'a>) {
        let view = View {
            ledger: &self.ledger,
            known: &cache.known,
            table: &mut *cache.table,
            seen: self.seen,
            sampled: self.sampled,
            was_running: self.was_running,
            purpose: self.purpose,
            own_pid: self.own_pid,
        };
        (&mut *self.scopes[position], view)
    }
}
