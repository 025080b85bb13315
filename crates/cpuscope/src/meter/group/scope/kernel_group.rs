//! A set of processes whose members and total the kernel keeps itself: a cgroup or a job object.

use super::Round;
use crate::error::Result;
use crate::model::cpu_time::Times;
use crate::model::ledger::{Role, Since};
use crate::sys::KernelGroup;

pub(super) struct KernelAccount {
    group: Box<dyn KernelGroup>,
    /// Its total at the previous read.
    times: Times,
}

impl KernelAccount {
    pub fn new(group: Box<dyn KernelGroup>) -> KernelAccount {
        KernelAccount { group, times: Times::default() }
    }

    /// Adds the time used since the last call to the evidence, and returns the members' PIDs.
    pub fn read(&mut self, round: &mut Round) -> Result<Vec<u32>> {
        let total = self.group.total()?;
        let pids = self.group.members()?;
        let Some(total) = total else {
            round.evidence.is_only_polled = true;
            return Ok(pids);
        };
        // Somebody has reset the counter, which then counts from zero again.
        if total.total < self.times.total {
            self.times = Times::default();
            round.evidence.has_kernel_lost_time = true;
        }
        *round.evidence.kernel_time.get_or_insert_default() += self.times.advance(total);
        round.news.source = Some(self.group.source());
        round.news.precision = self.group.sampling();
        round.evidence.is_kernel_time_sampled = round.news.precision.is_some();
        Ok(pids)
    }

    /// The members' PIDs, for a target that the total covers only a part of.
    pub fn members(&mut self) -> Result<Vec<u32>> {
        self.group.members()
    }
}

/// Admits those of `pids` that are not members yet. The ones that were first found after
/// `generation` count from their birth.
pub(super) fn admit_listed(pids: &[u32], generation: u64, round: &mut Round) -> Result<()> {
    for &pid in pids {
        if round.ledger.get(pid).is_none()
            && let Some(cached) = round.cache.look_up(pid)?
        {
            let since =
                if cached.generations.born > generation { Since::Birth } else { Since::Now };
            round.ledger.admit(&cached.info, since, Role::Descendant);
        }
    }
    Ok(())
}
