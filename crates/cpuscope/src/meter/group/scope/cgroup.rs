//! A cgroup and those below it. The kernel keeps its total, and the ledger only names the members.

use super::kernel_group::{KernelAccount, admit_listed};
use super::{Polling, Round, Scope};
use crate::error::{ErrorKind, Result};
use crate::meter::process_cache::Depth;
use crate::model::ledger::{Ledger, Member};
use crate::model::process::ClockProbe;
use crate::sys::{CgroupFinder, System};
use std::collections::HashSet;

pub(in crate::meter) struct Cgroup {
    system: &'static dyn System,
    finder: Box<dyn CgroupFinder>,
    /// It is looked for again whenever it has been removed.
    follows: bool,
    account: Option<KernelAccount>,
}

impl Cgroup {
    pub fn new(
        system: &'static dyn System,
        finder: Box<dyn CgroupFinder>,
        follows: bool,
    ) -> Cgroup {
        Cgroup { system, finder, follows, account: None }
    }

    fn open(&mut self, round: &mut Round) -> Result<()> {
        match self.finder.find().and_then(|path| self.system.cgroup(&path)) {
            Ok((group, limits)) => {
                self.account = Some(KernelAccount::new(group));
                round.news.limits = Some(limits);
                round.news.has_started = true;
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::NotFound && self.follows => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The PIDs in the cgroup. `None` if it does not exist, or has just been removed.
    fn read(&mut self, round: &mut Round) -> Result<Option<Vec<u32>>> {
        let Some(account) = &mut self.account else { return Ok(None) };
        match account.read(round) {
            Err(error) if error.kind() == ErrorKind::Exited => {
                self.account = None;
                round.ledger.retain(|_| false);
                round.evidence.kernel_time.get_or_insert_default();
                round.evidence.has_kernel_lost_time = true;
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

impl Scope for Cgroup {
    fn depth(&self) -> Option<Depth> {
        Some(Depth::Births)
    }

    fn polling(&self) -> Polling {
        Polling::ForNames
    }

    fn admit(&mut self, round: &mut Round) -> Result<()> {
        let mut pids = self.read(round)?;
        if pids.is_none() && (self.follows || round.seen.is_none()) {
            self.open(round)?;
            pids = self.read(round)?;
        }
        let Some(pids) = pids else { return Ok(()) };

        // A member that is no longer listed, but still runs, has been moved elsewhere.
        let listed: HashSet<u32> = pids.iter().copied().collect();
        let mut moved = HashSet::new();
        for pid in round.ledger.members().iter().map(Member::pid) {
            if !listed.contains(&pid) && round.cache.table.probe_clock(pid) != ClockProbe::Gone {
                let has_exited = round.cache.look_up(pid)?.is_none_or(|cached| cached.info.exited);
                if !has_exited {
                    moved.insert(pid);
                }
            }
        }
        if !moved.is_empty() {
            round.ledger.retain(|member| !moved.contains(&member.pid()));
        }
        admit_listed(&pids, round.seen.unwrap_or(u64::MAX), round)
    }

    fn is_running(&self, _: &Ledger) -> bool {
        self.account.is_some()
    }

    fn member_to_watch<'a>(&self, _: &'a Ledger) -> Option<&'a Member> {
        None
    }
}
