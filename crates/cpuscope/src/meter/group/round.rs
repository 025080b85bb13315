//! One round of a group, from finding its members to the verdict on its total.

use super::Group;
use super::scope::Found;
use crate::error::Result;
use crate::meter::process_cache::{Depth, ProcessCache};
use crate::meter::{Phase, Purpose};
use crate::model::ledger::{LeftOut, Member, Reach};
use std::time::Duration;

/// A tree that never holds still is settled as it is, and the open bills wait for the next round.
const MOST_SCANS: usize = 3;

/// A poll reads all the members of a group of up to this many, and in a larger one only those that
/// have run lately.
const MOST_POLLED: usize = 64;

/// However calm or large a group is, a poll reads all of it and settles its accounts this often.
const SETTLE_EVERY: Duration = Duration::from_millis(500);

/// The last members may fork, and then exit, faster than we find their children.
const MOST_LAST_ROUNDS: usize = 8;

impl Group {
    /// Brings the cache up to date for a sample, a poll, or a look of the watch on births.
    pub(super) fn refresh(
        &self,
        cache: &mut ProcessCache,
        batch_start: Duration,
        purpose: Purpose,
    ) -> Result<()> {
        match (self.members.depth(), purpose) {
            (None, Purpose::Poll) => cache.table.refresh_held(),
            (None, Purpose::Sample) => cache.table.refresh(),
            // Only a sample is worth a look at every process on the machine.
            (Some(depth), Purpose::Poll) => {
                cache.refresh(depth.min(Depth::Young), Some(batch_start))
            }
            (Some(depth), Purpose::Sample) => cache.refresh(depth, Some(batch_start)),
        }
    }

    /// One look of the watch on births. It admits the newborn members, and reads no others.
    pub(super) fn watch(&mut self, cache: &mut ProcessCache) -> Result<()> {
        if self.members.begin_round(cache, self.system.now(), Purpose::Poll) {
            self.admit(cache, Purpose::Poll)?;
        }
        Ok(())
    }

    /// Reads the members in a round that has begun. Returns the CPU time that was found, or `None`
    /// if a poll has found nothing that cannot wait for a later round.
    pub(super) fn update(
        &mut self,
        cache: &mut ProcessCache,
        purpose: Purpose,
    ) -> Result<Option<Duration>> {
        let may_wait = purpose == Purpose::Poll
            && self.members.ledger.unsettled_stretch() < SETTLE_EVERY
            && !self.members.has_orphans();
        let ledger = &mut self.members.ledger;
        let is_partial = may_wait && ledger.members().len() > MOST_POLLED;
        let reach = if is_partial { Reach::Active } else { Reach::All };
        ledger.read_clocks(cache, reach, may_wait);
        if may_wait && ledger.is_calm() && self.is_still_running() {
            return Ok(None);
        }
        let mut used = self.read_members(cache, reach, purpose)?;
        let uses_cache = self.members.depth().is_some();
        let was_misled = uses_cache && cache.relist_if_misled()?;
        // Only a round of all the members can show that the target has ended.
        if was_misled || (is_partial && self.watched.has_exited(&self.members.ledger)) {
            used += self.whole_round(cache, purpose)?;
        }

        for _ in 0..MOST_LAST_ROUNDS {
            let has_churned = self.note_churn();
            let ledger = &self.members.ledger;
            let may_have_ended = has_churned && !self.members.scope().is_running(ledger);
            let is_unsettled =
                ledger.alive().next().is_none() && ledger.members().iter().any(Member::is_gone);
            if !may_have_ended && !is_unsettled {
                break;
            }
            if uses_cache {
                cache.refresh_late_births()?;
            }
            used += self.whole_round(cache, purpose)?;
        }
        Ok(Some(used))
    }

    fn is_still_running(&self) -> bool {
        self.totals.phase == Phase::Running && self.members.scope().is_running(&self.members.ledger)
    }

    pub(super) fn whole_round(
        &mut self,
        cache: &mut ProcessCache,
        purpose: Purpose,
    ) -> Result<Duration> {
        self.members.begin_round(cache, self.system.now(), purpose);
        self.admit(cache, purpose)?;
        self.members.ledger.read_clocks(cache, Reach::All, false);
        self.read_members(cache, Reach::All, purpose)
    }

    /// Returns whether a member has come or gone since the last call.
    pub(super) fn note_churn(&mut self) -> bool {
        let has_churned = self.members.ledger.take_churn();
        if has_churned {
            self.was_present = true;
            if let Some(polls) = &mut self.polls {
                polls.note_churn(self.system.now());
            }
        }
        has_churned
    }

    /// Step 1: finds the new members.
    pub(super) fn admit(&mut self, cache: &mut ProcessCache, purpose: Purpose) -> Result<()> {
        let Found { has_started, source, limits, .. } = self.members.admit(cache)?;
        if let Some(limits) = limits {
            self.detail.use_limits(limits);
        }
        if purpose == Purpose::Sample {
            // The scope has just read the cgroup's total, which the rows by unit must add up to.
            self.detail.read_units();
        }
        if has_started {
            self.starts += 1;
            self.was_present = true;
            self.detail.forget_limit();
        }
        if let Some((source, precision)) = source {
            self.totals.source = source;
            self.totals.precision = precision.unwrap_or(self.totals.precision);
        }
        Ok(())
    }

    /// With `Reach::Active` this only watches the members, and a later round adds up what it saw.
    fn read_members(
        &mut self,
        cache: &mut ProcessCache,
        reach: Reach,
        purpose: Purpose,
    ) -> Result<Duration> {
        self.scan(cache, reach, purpose)?;
        self.name(cache);
        let used = if reach == Reach::Active { Duration::ZERO } else { self.settle() };
        for gain in self.runs.iter_mut().flat_map(|runs| runs.take_gains()) {
            self.detail.book(gain);
        }
        Ok(used)
    }

    /// Step 2: reads the members until it is clear what became of each one that has gone.
    fn scan(&mut self, cache: &mut ProcessCache, reach: Reach, purpose: Purpose) -> Result<()> {
        self.members.ledger.scan(cache, reach)?;
        let members_before = self.members.ledger.members().len();
        if reach != Reach::Active {
            self.members.judge_orphans(cache);
        }
        let has_descendants = self.members.scope().has_descendants();
        if purpose == Purpose::Sample && has_descendants && self.members.ledger.is_tree() {
            self.members.admit_hidden_children(cache);
        }
        if self.members.ledger.members().len() > members_before {
            self.members.ledger.scan(cache, reach)?;
        }
        for _ in 1..MOST_SCANS {
            self.note_exit_of_command();
            self.members.collect_exits(cache)?;
            self.members.ledger.decide_fates();
            if !self.members.ledger.needs_scan() {
                return Ok(());
            }
            self.members.ledger.scan(cache, reach)?;
        }
        self.members.ledger.decide_fates();
        Ok(())
    }

    /// The zombie of a launched command shows more than `wait4` does, so it is read before that.
    fn note_exit_of_command(&mut self) {
        let Some(command) = self.members.scope().command() else { return };
        if let Some(zombie) = self.members.ledger.get(command.pid)
            && zombie.info().exited
            && !zombie.is_gone()
        {
            self.detail.note_command_exit(zombie.id());
        }
    }

    /// Step 3: holds new processes and reads their names and arguments, while they still run.
    fn name(&mut self, cache: &mut ProcessCache) {
        let ledger = &mut self.members.ledger;
        for at in ledger.take_changed() {
            let member = &ledger.members()[at];
            if member.is_alive() && member.counts() {
                cache.table.hold(member.pid());
            }
            if let Some(runs) = &mut self.runs {
                runs.update(ledger, at, cache);
            }
        }
    }

    /// Steps 4 and 5: settles the accounts, and has the reconciler judge them.
    fn settle(&mut self) -> Duration {
        let ledger = &mut self.members.ledger;
        let stretch = ledger.unsettled_stretch();
        let settlement = ledger.settle();
        let evidence = std::mem::take(&mut self.members.evidence);
        if let Some(runs) = &mut self.runs {
            runs.settle(&settlement, &evidence, ledger);
        }
        for (reason, time) in &settlement.left_out {
            if let (Some(sum), LeftOut::Child | LeftOut::MatchingChild | LeftOut::LateMatch) =
                (&mut self.left_out, reason)
            {
                *sum += *time;
            }
        }
        if let Some(sum) = &mut self.exited_children {
            *sum += settlement.exited_children;
        }
        self.reconciler.take_in(&settlement, &evidence, stretch, ledger.now())
    }
}
