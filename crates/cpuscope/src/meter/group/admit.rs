//! Who joins a group, and from when their time counts.

use super::Group;
use crate::error::Result;
use crate::meter::kin::descends;
use crate::meter::launched::Running;
use crate::meter::process_cache::{CachedProcess, ProcessCache};
use crate::meter::{LateStart, State};
use crate::model::incomplete::Incomplete;
use crate::model::ledger::{Member, Since};
use crate::model::process::{ClockProbe, ProcessId};
use std::time::Duration;

/// A process may match only some time after its birth, once it has loaded its program or
/// written its pid file. If nothing matched meanwhile, its first window reaches back this far.
const LONGEST_START: Duration = Duration::from_secs(60);
/// Otherwise no more than this of its past is counted, late.
const MOST_COUNTED_LATE: Duration = Duration::from_millis(10);

impl Group {
    /// Admits new roots and descendants. Returns the newborn processes that stay outside.
    pub(super) fn admit(&mut self, cache: &mut ProcessCache) -> Result<Vec<u32>> {
        let finds_descendants = self.options.tree && !self.is_every() && self.account.is_none();
        if finds_descendants {
            cache.confirm_parents(self.seen)?;
        }
        let before = self.ledger.members().len();
        let new_roots = self.admit_roots(cache)?;
        if !finds_descendants {
            return Ok(Vec::new());
        }
        // A new root may have had descendants for a long time.
        let mut outsiders =
            cache.since(if new_roots { 0 } else { self.seen }, |generations| generations.born);
        outsiders.retain(|&pid| cache.get(pid).is_some_and(|known| !self.holds(known)));
        let reaper = self.command.as_ref().and_then(Running::reaper);
        loop {
            let count = outsiders.len();
            outsiders.retain(|&pid| {
                let Some(known) = cache.get(pid) else { return false };
                let belongs = descends(&known.info, &self.ledger, cache)
                    || Some(known.info.parent) == reaper
                    || self.traces(known);
                if belongs {
                    self.enrol(known, false);
                }
                !belongs
            });
            if outsiders.len() == count {
                break;
            }
        }
        if new_roots && self.began.is_some() {
            let ids: Vec<ProcessId> =
                self.ledger.members().iter().skip(before).map(Member::id).collect();
            if let Some(tracing) = &mut self.tracing {
                // Without a tracer these are polled, and readings say what that can miss.
                let _ = tracing.attach(&mut self.ledger, ids);
            }
        }
        outsiders.retain(|&pid| {
            self.began.is_some()
                && cache.get(pid).is_some_and(|known| known.generations.born > self.seen)
        });
        Ok(outsiders)
    }

    /// Returns whether any root is new to the ledger.
    fn admit_roots(&mut self, cache: &mut ProcessCache) -> Result<bool> {
        let verdicts = self.selector.judge(cache, self.seen)?;
        // While the process that a pid file named runs on, there is something true to tell.
        if let Some(obstacle) = verdicts.obstacle.filter(|_| self.totals.state != State::Running) {
            return Err(obstacle);
        }
        let dismissed = |member: &Member| match verdicts.replaces {
            true => member.root && !verdicts.chosen.contains(&member.id().pid),
            false => verdicts.dismissed.contains(&member.id().pid),
        };
        if self.options.tree {
            let members = self.ledger.members_mut().iter_mut();
            members
                .filter(|member| verdicts.replaces && dismissed(member))
                .for_each(|member| member.root = false);
        } else if verdicts.replaces
            || verdicts.dismissed.iter().any(|&pid| self.ledger.get(pid).is_some())
        {
            self.dismissed.retain(|id| cache.get(id.pid).is_some_and(|known| known.info.id == *id));
            for member in self.ledger.members().iter().filter(|member| dismissed(member)) {
                self.dismissed.insert(member.id());
                let glance = cache.table.probe_clock(member.id().pid);
                if member.is_alive() && glance != ClockProbe::Time(member.info.own.total) {
                    self.totals.incomplete.note(Incomplete::Matching);
                }
            }
            self.ledger.retain(|member| !dismissed(member));
        }
        if verdicts.chosen.is_empty() {
            return Ok(false);
        }

        let survives = |member: &Member| {
            let now = cache.get(member.id().pid).map(|known| &known.info);
            member.root
                && member.is_alive()
                && now.is_some_and(|now| now.id == member.id() && !now.exited)
        };
        let returns = |&pid: &u32| {
            cache.get(pid).is_some_and(|known| self.dismissed.contains(&known.info.id))
        };
        if !self.ledger.members().iter().any(survives) && !verdicts.chosen.iter().any(returns) {
            self.totals.restarts += u32::from(std::mem::replace(&mut self.had_root, true));
            self.describer.forget_limit();
        }
        let mut any_new = false;
        for known in verdicts.chosen.iter().filter_map(|&pid| cache.get(pid)) {
            match self.ledger.position(known.info.id) {
                Some(at) => self.ledger.members_mut()[at].root = true,
                None => {
                    // One born into the tree brings no descendants that the tree does not find.
                    any_new |= self.began.is_none() || !descends(&known.info, &self.ledger, cache);
                    self.enrol(known, true);
                    if self.options.tree && !self.is_every() {
                        self.strays.note_root(&known.info, cache);
                    }
                }
            }
        }
        Ok(any_new)
    }

    /// Makes the current window begin no later than `time`.
    fn reach_back_to(&mut self, time: Duration) {
        let this_round = self.totals.late_start.filter(|start| start.seen == self.seen);
        let at = this_round.map_or(time, |start| start.at.min(time));
        self.totals.late_start = Some(LateStart { seen: self.seen, at });
    }

    fn holds(&self, known: &CachedProcess) -> bool {
        let member = self.ledger.get(known.info.id.pid);
        member.is_some_and(|member| member.provisional || member.id() == known.info.id)
    }

    fn traces(&self, known: &CachedProcess) -> bool {
        let (info, pid) = (&known.info, known.info.id.pid);
        self.tracing.as_ref().is_some_and(|tracing| {
            tracing.lineage.knows(pid)
                || (info.exited && tracing.lineage.knows_zombie(pid, &info.comm))
        })
    }

    fn enrol(&mut self, known: &CachedProcess, root: bool) {
        let used = known.info.own.total + known.info.reaped.total();
        let born_since =
            |generation: Option<u64>| generation.is_some_and(|it| known.generations.born > it);
        let since = if self.dismissed.remove(&known.info.id) || !born_since(self.began) {
            Since::Now
        } else if known.generations.born > self.seen {
            Since::Birth
        } else if used <= MOST_COUNTED_LATE {
            self.totals.extra_uncertainty += used;
            Since::Birth
        } else if born_since(self.vacant_since)
            && self.system.now().saturating_sub(known.born_after) <= LONGEST_START
        {
            self.reach_back_to(known.born_after);
            Since::Birth
        } else {
            Since::Now
        };
        if since == Since::Now && self.began.is_some() {
            self.totals.incomplete.note(Incomplete::Matching);
        }
        let mut member = Member::new(known.info.clone(), since);
        let pid = known.info.id.pid;
        let traced = self.tracing.as_ref().is_some_and(|tracing| tracing.lineage.accounts_for(pid));
        (member.root, member.traced, member.traces_children) = (root, traced, traced);
        self.ledger.admit(member);
    }
}
