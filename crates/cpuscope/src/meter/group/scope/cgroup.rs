//! A cgroup and those below it. The kernel keeps its total, and the ledger only names the members.

use super::kernel_group::KernelAccount;
use super::{Found, Scope, View};
use crate::error::{ErrorKind, Result};
use crate::model::ledger::{Ledger, Member, Since};
use crate::model::process::ClockProbe;
use crate::model::reconcile::KernelTime;
use crate::sys::{CgroupFinder, System};
use std::collections::HashSet;

/// Opening a counter takes this many looks. A followed target that cannot be looked up passes for
/// absent during those, so that it fails its own readings and not the start of other targets.
const LOOKS_WHILE_OPENING: u32 = 2;

pub(in crate::meter) struct Cgroup {
    system: &'static dyn System,
    finder: Box<dyn CgroupFinder>,
    /// It is looked for again whenever it has been removed.
    follows: bool,
    account: Option<KernelAccount>,
    looks: u32,
}

impl Cgroup {
    pub fn new(
        system: &'static dyn System,
        finder: Box<dyn CgroupFinder>,
        follows: bool,
    ) -> Cgroup {
        Cgroup { system, finder, follows, account: None, looks: 0 }
    }

    /// Looks for the cgroup, and reads it if it is there.
    fn open(&mut self, view: &mut View) -> Result<Found> {
        let mut found = match self.finder.find().and_then(|path| self.system.cgroup(&path)) {
            Ok((group, limits)) => {
                self.account = Some(KernelAccount::new(group));
                Found { has_started: true, limits: Some(limits), ..self.read(view)? }
            }
            Err(error) if self.waits_despite(error.kind()) => Found::default(),
            Err(error) => return Err(error),
        };
        // A cgroup can be found late, or take over the name of another. Its total then holds the
        // time of earlier windows, which would be a false spike in this one.
        let has_old_member = found.newcomers.iter().any(|it| matches!(it.since, Since::Now));
        if has_old_member && view.sampled.is_some() && found.kernel_time.is_some() {
            found.kernel_time = Some(lost_time());
        }
        if self.finder.has_missed_a_run() {
            found.has_started = true;
            found.kernel_time.get_or_insert_default().has_lost_time = true;
        }
        Ok(found)
    }

    fn waits_despite(&self, failure: ErrorKind) -> bool {
        let may_pass = match failure {
            ErrorKind::NotFound => true,
            ErrorKind::PermissionDenied | ErrorKind::Other => self.looks <= LOOKS_WHILE_OPENING,
            _ => false,
        };
        self.follows && may_pass
    }

    fn read(&mut self, view: &mut View) -> Result<Found> {
        let Some(account) = &mut self.account else { return Ok(Found::default()) };
        let members = view.ledger.members().iter().map(Member::pid);
        let (mut found, listed) = match account.read(view) {
            Err(error) if error.kind() == ErrorKind::Exited => {
                self.account = None;
                let kernel_time = Some(lost_time());
                return Ok(Found { kernel_time, moved_out: members.collect(), ..Found::default() });
            }
            other => other?,
        };
        // A member that is no longer listed, but still runs, has been moved elsewhere.
        let listed: HashSet<u32> = listed.into_iter().collect();
        for pid in members.filter(|pid| !listed.contains(pid)) {
            if view.table.probe_clock(pid) != ClockProbe::Gone
                && view.look_up(pid)?.is_some_and(|info| !info.exited)
            {
                found.moved_out.push(pid);
            }
        }
        Ok(found)
    }
}

fn lost_time() -> KernelTime {
    KernelTime { has_lost_time: true, ..KernelTime::default() }
}

impl Scope for Cgroup {
    fn has_descendants(&self) -> bool {
        false
    }

    fn find(&mut self, view: &mut View) -> Result<Found> {
        self.looks = self.looks.saturating_add(1);
        let of_old_cgroup = self.read(view)?;
        if self.account.is_some() || !(self.follows || view.seen.is_none()) {
            return Ok(of_old_cgroup);
        }
        if of_old_cgroup.kernel_time.is_none() {
            return self.open(view);
        }
        // The end of the old cgroup must be told. A failure to find a new one can wait for a round.
        let mut found = self.open(view).unwrap_or_default();
        found.kernel_time.get_or_insert_default().has_lost_time = true;
        found.moved_out = of_old_cgroup.moved_out;
        Ok(found)
    }

    fn is_running(&self, _: &Ledger) -> bool {
        self.account.is_some()
    }

    fn member_to_watch<'a>(&self, _: &'a Ledger) -> Option<&'a Member> {
        None
    }
}
