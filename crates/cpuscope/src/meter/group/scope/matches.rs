//! The processes that match a PID, a name, a command line, a user or a pid file.

use super::exited_children::ExitedChildren;
use super::late_matches::LateMatches;
use super::selector::{Selection, Selector};
use super::tree::descends;
use super::{Polling, Round, Scope};
use crate::error::Result;
use crate::meter::process_cache::Depth;
use crate::meter::{Detail, LateStart};
use crate::model::ledger::{Member, Role, Settlement, Since};
use crate::model::process::{ClockProbe, Lookup, ProcessId};
use std::collections::HashSet;
use std::time::Duration;

/// A process may match only some time after its birth, once it has loaded its program or
/// written its pid file. If nothing matched meanwhile, its first window reaches back this far.
const LONGEST_START: Duration = Duration::from_secs(60);

/// A late match that has used no more than this is simply counted from its birth, a little late.
const MOST_COUNTED_LATE: Duration = Duration::from_millis(10);

pub(in crate::meter) struct Matches {
    /// It is dropped after the baseline if it has nothing more to tell.
    selector: Option<Selector>,
    /// Processes that match only after the baseline are measured too.
    admits_later: bool,
    late_matches: LateMatches,
    exited_children: ExitedChildren,
    /// Times since the last reading that are not in the total, if they apply to this target.
    exited_children_time: Option<Duration>,
    left_out_time: Option<Duration>,
    /// The generation of the cache at the baseline.
    baseline: Option<u64>,
    /// The generation since which there has been no live member, if there is none.
    vacant_since: Option<u64>,
    /// Live processes that have stopped matching. Their past has been counted.
    dismissed: HashSet<ProcessId>,
}

impl Matches {
    pub fn new(selector: Selector, follows: bool) -> Matches {
        Matches {
            admits_later: follows || matches!(selector, Selector::User(_)),
            selector: Some(selector),
            late_matches: LateMatches::default(),
            exited_children: ExitedChildren::default(),
            exited_children_time: None,
            left_out_time: None,
            baseline: None,
            vacant_since: None,
            dismissed: HashSet::new(),
        }
    }

    pub(super) fn select(&mut self, round: &mut Round) -> Result<Selection> {
        let Some(selector) = &mut self.selector else { return Ok(Selection::default()) };
        let mut selection = selector.select(round.cache, round.seen.unwrap_or_default())?;
        if !self.admits_later {
            if !selector.is_a_description() {
                self.selector = None;
            } else if round.seen.is_some() {
                self.late_matches.note(&selection, round);
                return Ok(Selection::default());
            }
        }
        // While the process that a pid file named runs on, there is something true to tell.
        match selection.obstacle.take() {
            Some(obstacle) if !round.was_running => Err(obstacle),
            _ => Ok(selection),
        }
    }

    /// Makes the `chosen` processes roots. Returns those of them that were not members.
    pub(super) fn admit_roots(&mut self, chosen: &[u32], round: &mut Round) -> Vec<u32> {
        if chosen.is_empty() {
            return Vec::new();
        }
        round.news.has_match = true;
        let returns = |&pid: &u32| {
            round.cache.get(pid).is_some_and(|cached| self.dismissed.contains(&cached.info.id))
        };
        if !chosen.iter().any(returns) && !has_live_root(round) {
            round.news.has_started = true;
        }
        let mut newcomers = Vec::new();
        for &pid in chosen {
            let Some(cached) = round.cache.get(pid) else { continue };
            if round.ledger.holds(&cached.info) {
                round.ledger.set_role(pid, Role::Root);
                continue;
            }
            // One that was born into a tree brings no descendants that the tree does not find.
            round.news.has_new_roots |=
                round.seen.is_none() || !descends(&cached.info, round.ledger, round.cache);
            self.enrol(pid, Role::Root, round);
            newcomers.push(pid);
        }
        newcomers
    }

    /// Admits a cached process, from its birth if that is sure to make no false spike.
    pub(super) fn enrol(&mut self, pid: u32, role: Role, round: &mut Round) {
        let Some(cached) = round.cache.get(pid) else { return };
        let used = cached.info.own.total + cached.info.reaped.total();
        let is_born_since =
            |generation: Option<u64>| generation.is_some_and(|it| cached.generations.born > it);
        let age = round.now.saturating_sub(cached.born_after);
        let since = if self.dismissed.remove(&cached.info.id) || !is_born_since(self.baseline) {
            Since::Now
        } else if is_born_since(round.seen) {
            Since::Birth
        } else if used <= MOST_COUNTED_LATE {
            round.evidence.counted_late += used;
            Since::Birth
        } else if is_born_since(self.vacant_since) && age <= LONGEST_START {
            let earliest = round.news.late_start.map_or(Duration::MAX, |start| start.at);
            let generation = round.cache.generation();
            round.news.late_start =
                Some(LateStart { generation, at: earliest.min(cached.born_after) });
            Since::Birth
        } else {
            Since::Now
        };
        round.evidence.has_match_changed |= since == Since::Now && round.seen.is_some();
        round.ledger.admit(&cached.info, since, role);
    }

    /// Finds the time that may be the target's and that its options leave out.
    fn find_left_out(&mut self, round: &mut Round) {
        let late = self.late_matches.review(round);
        let mut of_children = late.of_children;
        let mut has_discarder_run = false;
        let is_tree = round.ledger.rounding().is_some();
        if !is_tree && round.cache.table.child_times().is_some() {
            let reaped = self.exited_children.review(&self.late_matches, round);
            *self.exited_children_time.get_or_insert_default() += reaped.uncounted;
            of_children += reaped.unseen;
            has_discarder_run = reaped.has_discarder_run;
        }
        // A PID or a pid file says exactly which processes are meant.
        if self.selector.as_ref().is_some_and(Selector::is_a_description) {
            *self.left_out_time.get_or_insert_default() += of_children + late.of_others;
            round.evidence.left_out_children += of_children;
            round.evidence.left_out_matches += late.of_others;
            round.evidence.has_discarding_match |= has_discarder_run;
        }
    }

    fn dismiss(&mut self, selection: &Selection, round: &mut Round) {
        let has_left = |member: &Member| {
            if selection.replaces {
                !selection.chosen.contains(&member.pid())
            } else {
                selection.dismissed.contains(&member.pid())
            }
        };
        let is_member = |&pid: &u32| round.ledger.get(pid).is_some();
        if !selection.replaces && !selection.dismissed.iter().any(is_member) {
            return;
        }
        let cache = &mut *round.cache;
        self.dismissed.retain(|id| cache.get(id.pid).is_some_and(|cached| cached.info.id == *id));
        for member in round.ledger.members().iter().filter(|member| has_left(member)) {
            self.dismissed.insert(member.id());
            let is_idle =
                cache.table.probe_clock(member.pid()) == ClockProbe::Time(member.info().own.total);
            round.evidence.has_match_changed |= member.is_alive() && !is_idle;
        }
        round.ledger.retain(|member| !has_left(member));
    }
}

/// Asks the OS, since a poll looks only for births, and leaves the dead in the cache.
fn has_live_root(round: &mut Round) -> bool {
    for member in round.ledger.members() {
        if !member.is_root() || !member.is_alive() {
            continue;
        }
        match round.cache.table.inspect(member.pid()) {
            Ok(Lookup::Gone) => {}
            Ok(Lookup::Found(now)) if now.exited || !member.is(&now) => {}
            // One that cannot be read is not known to have gone.
            _ => return true,
        }
    }
    false
}

impl Scope for Matches {
    fn depth(&self) -> Option<Depth> {
        self.selector.as_ref().map(Selector::depth)
    }

    fn polling(&self) -> Polling {
        Polling::Never
    }

    fn admit(&mut self, round: &mut Round) -> Result<()> {
        let selection = self.select(round)?;
        self.dismiss(&selection, round);
        self.admit_roots(&selection.chosen, round);
        Ok(())
    }

    fn add_detail(&mut self, detail: &mut Detail) {
        detail.exited_children = self.exited_children_time.take();
        detail.left_out = self.left_out_time.take();
    }

    fn testify(&mut self, _: &Settlement, round: &mut Round) {
        self.find_left_out(round);
        let generation = round.cache.generation();
        self.baseline.get_or_insert(generation);
        if round.ledger.members().iter().any(Member::is_alive) {
            self.vacant_since = None;
        } else {
            self.vacant_since.get_or_insert(generation);
        }
    }
}
