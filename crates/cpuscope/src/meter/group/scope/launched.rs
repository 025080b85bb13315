//! A command that we launch, with its descendants.
//!
//! On Linux we are a subreaper, and adopt every orphan among our descendants. If a shell started us
//! by `exec`, those include the shell's background jobs. They are *strangers*, and nothing in an
//! orphan shows where it came from. But only a process that has run can have forked.

use super::kernel_group::KernelAccount;
use super::{Exit, Found, LaunchedCommand, Newcomer, Scope, View};
use crate::error::Result;
use crate::meter::process_cache::Depth;
use crate::model::ledger::{Ledger, LeftOut, Member, Role, Since};
use crate::model::process::ProcessInfo;
use crate::sys::{Child, Launch};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const STRANGER: Role = Role::LeftOut(LeftOut::Stranger);
const DOUBTFUL: Role = Role::LeftOut(LeftOut::DoubtfulOrphan);

/// A child that ends this soon after the command is a part of it, as `ls` is in `cat <(ls)`.
const GRACE: Duration = Duration::from_millis(100);

/// The scope until the command has started. It finds the children that we have already.
pub(in crate::meter) struct BeforeLaunch;

impl Scope for BeforeLaunch {
    fn find(&mut self, view: &mut View) -> Result<Found> {
        let mut found = Found::default();
        for cached in view.known.born_since(0) {
            if cached.info.parent == view.own_pid {
                let info = cached.info.clone();
                found.newcomers.push(Newcomer { info, since: Since::Now, role: STRANGER });
            }
        }
        Ok(found)
    }
}

pub(in crate::meter) struct Launched {
    child: Arc<dyn Child>,
    /// It goes on until whatever the command left running has exited too.
    waits_for_all: bool,
    /// When the command was first seen to have ended.
    ended_at: OnceLock<Duration>,
    /// The job that holds the command, on Windows.
    job: Option<KernelAccount>,
    reaped_peak_bytes: u64,
}

impl Launched {
    pub fn new(launch: Launch, waits_for_all: bool) -> Launched {
        let job = launch.account.map(KernelAccount::new);
        Launched {
            child: launch.child,
            waits_for_all,
            ended_at: OnceLock::new(),
            job,
            reaped_peak_bytes: 0,
        }
    }

    /// The command itself, until its final total has been taken in.
    fn command_member<'a>(&self, ledger: &'a Ledger) -> Option<&'a Member> {
        ledger.get(self.child.pid()).filter(|member| is_command(member))
    }
}

fn is_command(member: &Member) -> bool {
    member.is_root() && !member.is_guest()
}

fn is_of_command(member: &Member) -> bool {
    member.counts() && !member.is_guest()
}

impl Scope for Launched {
    fn depth(&self) -> Option<Depth> {
        if self.job.is_some() { None } else { Some(Depth::Births) }
    }

    fn has_descendants(&self) -> bool {
        self.job.is_none()
    }

    fn find(&mut self, view: &mut View) -> Result<Found> {
        let Some(job) = &mut self.job else { return Ok(Found::default()) };
        let (mut found, _) = job.read(view)?;
        for newcomer in &mut found.newcomers {
            newcomer.since = Since::Birth;
        }
        Ok(found)
    }

    fn may_claim(&mut self, newborn: &ProcessInfo, view: &mut View) -> bool {
        let is_witness = Some(newborn.id.pid) == self.child.witness_pid();
        self.child.adopts_orphans() && newborn.parent == view.own_pid && !is_witness
    }

    fn claim(&self, _: &ProcessInfo, born_after: Duration, view: &View) -> Option<Role> {
        let ledger = view.ledger;
        if !ledger.has_run_since(born_after, STRANGER)
            && !ledger.has_run_since(born_after, DOUBTFUL)
        {
            return Some(Role::Descendant);
        }
        let may_be_the_commands = ledger.has_run_since(born_after, Role::Root)
            || ledger.has_run_since(born_after, Role::Descendant)
            || ledger.has_run_since(born_after, DOUBTFUL);
        Some(if may_be_the_commands { DOUBTFUL } else { STRANGER })
    }

    /// Waits for the command and for the orphans that we have adopted, where they have exited.
    fn collect(&mut self, view: &mut View) -> Result<Vec<Exit>> {
        let mut exits = Vec::new();
        for member in view.ledger.members().iter().filter(|member| !member.is_closed()) {
            // A child from before the launch is for our caller to wait for.
            let is_adopted = self.child.adopts_orphans()
                && member.info().parent == view.own_pid
                && member.counts_from_birth()
                && !member.is_gone();
            // A zombie is read before it is reaped, which tells its own time from its children's.
            let has_zombies = view.ledger.rounding().is_some();
            let may_have_exited = !member.is_alive() || member.is_hidden() || !has_zombies;
            if (is_command(member) || is_adopted)
                && may_have_exited
                && let Some(usage) = self.child.collect(member.pid())
            {
                if member.counts() {
                    let peak = usage.peak_rss_bytes.unwrap_or_default();
                    self.reaped_peak_bytes = self.reaped_peak_bytes.max(peak);
                }
                let (rounding, doubtful_time) = (Duration::ZERO, Duration::ZERO);
                exits.push(Exit { pid: member.pid(), total: usage.cpu, rounding, doubtful_time });
            }
        }
        Ok(exits)
    }

    fn is_running(&self, ledger: &Ledger) -> bool {
        if self.command_member(ledger).is_some() || self.child.collect(self.child.pid()).is_none() {
            return true;
        }
        // A zombie of ours is not alive, but it has yet to give its final total.
        let is_left = |member: &Member| is_of_command(member) && !member.is_gone();
        let is_waited_for = |member: &Member| member.is_alive() || self.child.adopts_orphans();
        let ended_at = *self.ended_at.get_or_init(|| ledger.now());
        (self.waits_for_all || ledger.now() < ended_at + GRACE)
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
        self.command_member(ledger).or_else(|| ledger.alive().find(|it| is_of_command(it)))
    }
}
