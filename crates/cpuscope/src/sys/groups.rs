//! What a backend tells of cgroups and job objects: their members, accounts and limits.

use crate::Source;
use crate::error::Result;
use crate::model::cpu_time::Times;
use crate::model::evidence::{MemoryStrain, Quota};
use crate::model::formula::Precision;
use crate::model::memory::MemoryAccount;
use crate::model::units::Units;
use crate::model::why::Limit;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) trait Limits: Send + Sync {
    /// The CPUs that these processes may use between them.
    fn survey(&mut self, pids: &[u32]) -> Limit;

    /// Whether the last survey found a process whose quota could not be looked up.
    fn is_quota_unknown(&self) -> bool {
        false
    }

    /// How many CPUs a process that has exited, but has not been reaped, was allowed.
    fn last_affinity(&self, _pid: u32) -> Option<u32> {
        None
    }

    /// Time throttled since the last call, summed over CPUs, by the quotas of the last survey.
    fn throttled(&mut self) -> Option<Duration> {
        None
    }

    /// Whether `pid` may be under a quota that the last call of `throttled` found at work.
    fn was_throttled(&self, _pid: u32) -> bool {
        true
    }

    /// The quota that has throttled most since the last call, and the memory limit that was hit most.
    /// Call it after `throttled`.
    fn strain(&mut self) -> (Option<Quota>, Option<MemoryStrain>) {
        (None, None)
    }

    /// The directories with the CPU accounts of a target that is made of cgroups.
    fn account_directories(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The account of a target that is itself a cgroup.
    fn memory_account(&self) -> Option<MemoryAccount> {
        None
    }
}

/// Finds the directory of a cgroup that may have another one after each restart.
pub(crate) trait CgroupFinder: Send + Sync {
    /// `NotFound` while there is no such cgroup.
    fn find(&mut self) -> Result<PathBuf>;

    /// Whether the last `find` learned that a cgroup of the target had come and gone unseen.
    fn has_missed_a_run(&self) -> bool {
        false
    }

    /// What its user should know if the work of the target is done outside its cgroup.
    fn warning(&mut self) -> Option<String> {
        None
    }
}

impl CgroupFinder for PathBuf {
    fn find(&mut self) -> Result<PathBuf> {
        Ok(self.clone())
    }
}

/// A set of processes of which the OS keeps account: a cgroup or a job object.
pub(crate) trait KernelGroup: Send + Sync {
    fn source(&self) -> Source;

    /// The time of all members, past and present. `None` if the OS keeps no true total, and
    /// `Exited` if the set is no more.
    fn total(&mut self) -> Result<Option<Times>>;

    /// As `ProcessInfo::is_time_disputed`, for the last `total`.
    fn is_time_disputed(&self) -> bool {
        false
    }

    /// The precision of that total, if it is not that of the members' own times.
    fn precision(&self) -> Option<Precision> {
        None
    }

    fn members(&mut self) -> Result<Vec<u32>>;
}

/// The accounts that the kernel keeps of systemd units and containers.
pub(crate) trait UnitAccounts: Send + Sync {
    fn precision(&self) -> Precision;

    /// Adds what each has used since the last call. At the first, that is all that it has used.
    fn read(&mut self, units: &mut Units) -> Result<()>;
}
