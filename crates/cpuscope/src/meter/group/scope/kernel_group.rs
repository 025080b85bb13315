//! A set of processes whose members and total the kernel keeps itself: a cgroup or a job object.

use super::{Found, Newcomer, View};
use crate::error::Result;
use crate::model::cpu_time::Times;
use crate::model::ledger::Role;
use crate::model::reconcile::KernelTime;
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

    /// Finds the new members, and the time used since the last call. Also returns all members' PIDs.
    pub fn read(&mut self, view: &mut View) -> Result<(Found, Vec<u32>)> {
        let total = self.group.total()?;
        let pids = self.group.members()?;
        let mut found = Found { is_only_polled: total.is_none(), ..Found::default() };
        for &pid in pids.iter().filter(|&&pid| view.ledger.get(pid).is_none()) {
            view.table.hold(pid);
            if let Some(info) = view.look_up(pid)? {
                let since = view.since(&info);
                found.newcomers.push(Newcomer { info, since, role: Role::Descendant });
            }
        }
        if let Some(total) = total {
            // If somebody has reset the counter, it counts from zero again.
            let has_lost_time = total.total < self.times.total;
            if has_lost_time {
                self.times = Times::default();
            }
            let cpu = self.times.advance(total);
            let is_disputed = !cpu.is_zero() && self.group.is_time_disputed();
            found.kernel_time = Some(KernelTime { cpu, has_lost_time, is_disputed });
            found.source = Some((self.group.source(), self.group.precision()));
        }
        Ok((found, pids))
    }
}
