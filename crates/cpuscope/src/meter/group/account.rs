//! Groups whose members and total the OS keeps itself: cgroups and job objects.

use super::Group;
use crate::error::{ErrorKind, Result};
use crate::meter::process_cache::ProcessCache;
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::incomplete::Incomplete;
use crate::model::ledger::{Member, Since};
use crate::model::process::ClockProbe;
use crate::sys::KernelGroup;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub(super) struct Accounted {
    /// Where to look for a cgroup, and to look again if it is removed.
    path: Option<PathBuf>,
    open: Option<Box<dyn KernelGroup>>,
    times: Times,
}

impl Accounted {
    pub fn cgroup(path: &Path) -> Accounted {
        Accounted { path: Some(path.to_owned()), open: None, times: Times::default() }
    }

    pub fn job(job: Box<dyn KernelGroup>) -> Accounted {
        Accounted { path: None, open: Some(job), times: Times::default() }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }
}

impl Group {
    /// Makes the members those that the OS lists. Returns the time that they have used since the
    /// last call, if the OS knows it.
    pub(super) fn read_account(&mut self, cache: &mut ProcessCache) -> Result<Option<CpuTime>> {
        let was_open = self.account.as_ref().is_some_and(Accounted::is_open);
        self.open_cgroup()?;
        let Some(Accounted { open: Some(account), times, path }) = &mut self.account else {
            return Ok(None);
        };
        let (total, listed) =
            match account.total().and_then(|total| Ok((total, account.members()?))) {
                Err(error) if error.kind() == ErrorKind::Exited => {
                    self.account = path.as_deref().map(Accounted::cgroup);
                    // What it used since the last look went with it.
                    self.ledger.retain(|_| false);
                    self.totals.incomplete.note(Incomplete::Tail);
                    let may_be_back = was_open && self.options.follow;
                    return if may_be_back {
                        self.read_account(cache)
                    } else {
                        Ok(Some(CpuTime::ZERO))
                    };
                }
                other => other?,
            };
        let listed: HashSet<u32> = listed.into_iter().collect();
        if path.is_some() {
            // One that is no longer listed but still runs has been moved elsewhere.
            let pids = self.ledger.members().iter().map(|member| member.id().pid);
            let left: HashSet<u32> = pids
                .filter(|&pid| {
                    !listed.contains(&pid) && cache.table.probe_clock(pid) != ClockProbe::Gone
                })
                .collect();
            self.ledger.retain(|member| !left.contains(&member.id().pid));
        }
        for &pid in listed.iter().filter(|&&pid| self.ledger.get(pid).is_none()).collect::<Vec<_>>()
        {
            if let Some(known) = cache.look_up(pid)? {
                let newborn =
                    path.is_none() || (self.began.is_some() && known.generations.born > self.seen);
                self.ledger.admit(Member::new(
                    known.info.clone(),
                    if newborn { Since::Birth } else { Since::Now },
                ));
            }
        }
        if total.is_some() {
            self.totals.source = account.source();
        }
        Ok(total.map(|total| times.advance(total)))
    }

    fn open_cgroup(&mut self) -> Result<()> {
        let Some(Accounted { path: Some(path), open: open @ None, .. }) = &mut self.account else {
            return Ok(());
        };
        match self.system.cgroup(path) {
            Ok((account, limits)) => {
                *open = Some(account);
                self.describer.use_limits(limits);
                self.totals.restarts += u32::from(std::mem::replace(&mut self.had_root, true));
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::NotFound && self.options.follow => Ok(()),
            Err(error) => Err(error),
        }
    }
}
