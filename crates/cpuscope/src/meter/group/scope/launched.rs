//! A command that we launch, with its descendants, and any trees that are measured beside it.

use super::kernel_group::{KernelAccount, admit_listed};
use super::orphans::{Origin, Strangers};
use super::tree::{Tree, admit_descendants, testify_to_any_tree};
use super::{LaunchedCommand, Polling, Round, Scope};
use crate::error::Result;
use crate::meter::process_cache::{Depth, ProcessCache};
use crate::model::ledger::{Ledger, Member, Role, Settlement, Since};
use crate::model::process::{ClockProbe, Inspect};
use crate::sys::{Child, Launch};
use std::sync::Arc;
use std::time::Duration;

pub(in crate::meter) struct Launched {
    child: Arc<dyn Child>,
    /// It goes on until whatever the command left running has exited too.
    waits_for_all: bool,
    /// The job that holds the command, on Windows.
    job: Option<KernelAccount>,
    strangers: Strangers,
    /// Children of ours that have appeared, and whose origin the next scan will help to tell.
    new_orphans: Vec<u32>,
    had_member_run: bool,
    reaped_peak_bytes: u64,
    guests: Vec<Tree>,
}

impl Launched {
    /// `cache` must be from before the launch.
    pub fn new(
        launch: Launch,
        waits_for_all: bool,
        guests: Vec<Tree>,
        cache: &ProcessCache,
    ) -> Launched {
        Launched {
            child: launch.child,
            waits_for_all,
            job: launch.account.map(KernelAccount::new),
            strangers: Strangers::new(cache),
            new_orphans: Vec::new(),
            had_member_run: true,
            reaped_peak_bytes: 0,
            guests,
        }
    }

    /// Admits the newborn processes that descend from a member, or that we have adopted from one.
    fn admit_newborn(&mut self, round: &mut Round) -> Result<()> {
        let seen = round.seen.unwrap_or_default();
        round.cache.confirm_parents(seen)?;
        let mut outsiders = admit_descendants(round.cache.born_since(seen), round, enrol);
        outsiders.retain(|&pid| Some(pid) != self.child.witness_pid());
        if !self.child.adopts_orphans() {
            return Ok(());
        }
        let (child, ledger) = (&self.child, &*round.ledger);
        round.evidence.has_doubtful_orphan |= self.strangers.watch(
            round.cache,
            |pid| ledger.get(pid).is_some(),
            |pid| _ = child.collect(pid),
        );
        for &pid in &outsiders {
            if round.cache.get(pid).is_some_and(|it| it.info.parent == round.cache.own_pid()) {
                if self.strangers.may_have_forked() {
                    self.new_orphans.push(pid);
                } else {
                    enrol(pid, round);
                }
            }
        }
        outsiders = admit_descendants(outsiders, round, enrol);
        self.judge_new_orphans(round);
        for cached in outsiders.into_iter().filter_map(|pid| round.cache.get(pid)) {
            if let Some(origin) = self.strangers.origin_of(cached.info.parent) {
                self.strangers.add(&cached.info, origin, false);
            }
        }
        Ok(())
    }

    /// Sets aside the orphans that appeared while a stranger was running.
    fn judge_new_orphans(&mut self, round: &mut Round) {
        if self.new_orphans.is_empty() {
            return;
        }
        let may_have_forked = |member: &Member| {
            let is_idle =
                round.cache.probe_clock(member.pid()) == ClockProbe::Time(member.info().own.total);
            !member.is_guest() && (self.had_member_run || !is_idle)
        };
        let is_in_doubt = round.ledger.members().iter().any(may_have_forked);
        let origin = if is_in_doubt { Origin::Doubtful } else { Origin::Stranger };
        for pid in std::mem::take(&mut self.new_orphans) {
            if let Some(cached) = round.cache.get(pid) {
                self.strangers.add(&cached.info, origin, true);
            }
        }
    }

    /// The command itself, until its final total has been taken in.
    fn command_member<'a>(&self, ledger: &'a Ledger) -> Option<&'a Member> {
        ledger.get(self.child.pid()).filter(|member| member.is_root() && !member.is_guest())
    }
}

fn enrol(pid: u32, round: &mut Round) {
    if let Some(cached) = round.cache.get(pid) {
        round.ledger.admit(&cached.info, Since::Birth, Role::Descendant);
    }
}

impl Scope for Launched {
    fn depth(&self) -> Option<Depth> {
        Some(Depth::Births)
    }

    fn polling(&self) -> Polling {
        Polling::Always
    }

    fn is_told_of_births(&self) -> bool {
        self.job.is_some() && self.guests.is_empty()
    }

    fn admit(&mut self, round: &mut Round) -> Result<()> {
        match &mut self.job {
            Some(job) => {
                // The job's total has nothing of the guests, so with those the ledger must do.
                let pids = if self.guests.is_empty() { job.read(round)? } else { job.members()? };
                for &pid in &pids {
                    round.cache.table.hold(pid);
                }
                admit_listed(&pids, 0, round)?;
            }
            None => self.admit_newborn(round)?,
        }
        self.guests.iter_mut().try_for_each(|guest| guest.admit(round))
    }

    /// Waits for the command and its orphans where they have exited.
    fn collect(&mut self, round: &mut Round) -> Result<()> {
        let own_pid = round.cache.own_pid();
        let mut waitable = Vec::new();
        for member in round.ledger.members().iter().filter(|member| !member.is_closed()) {
            let is_command = member.is_root() && !member.is_guest();
            let is_our_orphan = self.child.adopts_orphans()
                && member.info().parent == own_pid
                && !member.is_guest()
                && !member.is_gone();
            // A zombie is read before it is reaped, which tells its own time from its children's.
            let may_have_exited = !member.is_alive() || member.is_hidden();
            let has_no_zombie = round.ledger.rounding().is_none();
            if (is_command || is_our_orphan) && (may_have_exited || has_no_zombie) {
                waitable.push(member.pid());
            }
        }
        for pid in waitable {
            let Some(usage) = self.child.collect(pid) else { continue };
            self.reaped_peak_bytes =
                self.reaped_peak_bytes.max(usage.peak_rss_bytes.unwrap_or_default());
            match usage.cpu {
                Some(total) => round.ledger.close(pid, total, Duration::ZERO),
                None => round.ledger.remove(pid),
            }
        }
        self.guests.iter_mut().try_for_each(|guest| guest.collect(round))
    }

    fn testify(&mut self, settlement: &Settlement, round: &mut Round) {
        self.had_member_run = !settlement.own.is_zero() || settlement.has_exits;
        if self.job.is_none() {
            testify_to_any_tree(settlement, round);
        }
        round.evidence.is_awaited = self.guests.is_empty();
        for guest in &mut self.guests {
            guest.testify(settlement, round);
        }
    }

    fn is_running(&self, ledger: &Ledger) -> bool {
        if self.command_member(ledger).is_some() || self.child.collect(self.child.pid()).is_none() {
            return true;
        }
        // A zombie of ours is not alive, but it has yet to give its final total.
        let is_left = |member: &Member| !member.is_guest() && !member.is_gone();
        let is_waited_for = |member: &Member| member.is_alive() || self.child.adopts_orphans();
        self.waits_for_all
            && !self.child.interrupted()
            && ledger.members().iter().any(|member| is_left(member) && is_waited_for(member))
    }

    fn command(&self) -> Option<LaunchedCommand> {
        Some(LaunchedCommand {
            pid: self.child.pid(),
            reaped_peak_bytes: self.reaped_peak_bytes,
            inherited_rss_bytes: self.child.inherited_rss_bytes(),
        })
    }

    fn member_to_watch<'a>(&self, ledger: &'a Ledger) -> Option<&'a Member> {
        let mut own_members = ledger.members().iter().filter(|member| !member.is_guest());
        self.command_member(ledger).or_else(|| own_members.find(|member| member.is_alive()))
    }
}
