//! How many CPUs processes may use, and how long their quotas have held them back.

use super::{cgroup, clock, proc};
use crate::decode::cgroup::{self as decode, Hierarchy, Mount};
use crate::model::why::Limit;
use crate::sys::Limits;
use rustix::process::Pid;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Default)]
pub(super) struct CpuLimits {
    /// The cgroup that is itself the target.
    target: Option<PathBuf>,
    /// The cgroups with a quota, and their throttled time when last read. `None` while we do
    /// not know which cgroups apply.
    throttles: Option<BTreeMap<PathBuf, Option<Duration>>>,
}

impl CpuLimits {
    pub fn under(target: PathBuf) -> CpuLimits {
        CpuLimits { target: Some(target), throttles: None }
    }

    /// The CPUs that processes in these cgroups may use between them.
    fn survey_quotas(&mut self, leaves: &BTreeSet<PathBuf>) -> Option<f64> {
        let mut quotas = BTreeMap::new();
        for leaf in leaves {
            for directory in leaf.ancestors().take_while(|directory| cgroup::is_cgroup(directory)) {
                quotas.entry(directory).or_insert_with(|| quota(directory));
            }
        }
        let mut before = self.throttles.take().unwrap_or_default();
        let limited =
            quotas.iter().filter(|(_, quota)| quota.is_some()).map(|(directory, _)| *directory);
        let mut watch = |directory: &Path| {
            before.remove_entry(directory).unwrap_or_else(|| (directory.into(), None))
        };
        self.throttles = (!leaves.is_empty()).then(|| limited.map(&mut watch).collect());

        // From the bottom up: a cgroup gets what those below it can use, or its quota if less.
        let mut usable: BTreeMap<&Path, f64> =
            leaves.iter().map(|leaf| (leaf.as_path(), f64::INFINITY)).collect();
        let mut total = 0.0;
        for (directory, quota) in quotas.iter().rev() {
            let own = usable
                .get(directory)
                .copied()
                .unwrap_or_default()
                .min(quota.unwrap_or(f64::INFINITY));
            match directory.parent().filter(|parent| quotas.contains_key(parent)) {
                Some(parent) => *usable.entry(parent).or_default() += own,
                None => total += own,
            }
        }
        (total > 0.0 && total.is_finite()).then_some(total)
    }
}

impl Limits for CpuLimits {
    fn survey(&mut self, pids: &[u32]) -> Limit {
        let leaves = match &self.target {
            Some(target) => BTreeSet::from([target.clone()]),
            None => {
                let memberships: BTreeSet<String> =
                    pids.iter().filter_map(|&pid| proc::cgroups(pid)).collect();
                memberships
                    .iter()
                    .filter_map(|file| quota_directory(cgroup::mounts(), file))
                    .collect()
            }
        };
        // Processes that have just gone leave the last survey standing.
        if leaves.is_empty() && self.throttles.is_some() {
            return Limit::default();
        }
        let affinity = affinity(pids).or_else(|| self.target.as_ref().map(|_| clock::cpus()));
        Limit { affinity, quota: self.survey_quotas(&leaves) }
    }

    fn last_affinity(&self, pid: u32) -> Option<u32> {
        affinity(&[pid])
    }

    fn throttled(&mut self) -> Option<Duration> {
        let mut since = Vec::new();
        for (directory, before) in self.throttles.as_mut()? {
            let now = throttled(directory);
            let growth = now
                .zip(std::mem::replace(before, now))
                .map(|(now, before)| now.saturating_sub(before));
            since.push(growth.map(|growth| (directory.as_path(), growth)));
        }
        // The first read of a cgroup is only a baseline.
        let since: BTreeMap<&Path, Duration> = since.into_iter().collect::<Option<_>>()?;
        // Nested quotas throttle the same threads at the same time, and separate ones add up.
        let outermost = since
            .keys()
            .filter(|inner| !inner.ancestors().skip(1).any(|outer| since.contains_key(outer)));
        let worst_within = |outer: &&Path| {
            since.iter().filter(|(inner, _)| inner.starts_with(outer)).map(|(_, time)| *time).max()
        };
        Some(outermost.filter_map(worst_within).sum())
    }
}

/// The directory with the quota of the process whose `/proc/PID/cgroup` is `membership`.
fn quota_directory(mounts: &[Mount], membership: &str) -> Option<PathBuf> {
    let within = |hierarchy| Some((hierarchy, decode::membership(membership, hierarchy)?));
    let (hierarchy, name) = within(Hierarchy::Cpu).or_else(|| within(Hierarchy::Unified))?;
    cgroup::directory(mounts, hierarchy, name)
}

fn quota(directory: &Path) -> Option<f64> {
    let text = |file| fs::read_to_string(directory.join(file)).ok();
    let v1 = || {
        Some(
            text("cpu.cfs_quota_us").filter(|quota| !quota.starts_with('-'))?
                + " "
                + &text("cpu.cfs_period_us")?,
        )
    };
    decode::quota(&text("cpu.max").or_else(v1)?)
}

fn throttled(directory: &Path) -> Option<Duration> {
    decode::throttled(&fs::read_to_string(directory.join("cpu.stat")).ok()?)
}

/// Affinity belongs to threads, so a process may use more CPUs than its main thread.
fn affinity(pids: &[u32]) -> Option<u32> {
    let online = clock::cpus() as usize;
    let mut allowed = BTreeSet::new();
    let other_threads = pids.iter().flat_map(|&pid| proc::tids(pid).unwrap_or_default());
    for tid in pids.iter().copied().chain(other_threads) {
        let Some(mask) = Pid::from_raw(tid as i32)
            .and_then(|tid| rustix::thread::sched_getaffinity(Some(tid)).ok())
        else {
            continue;
        };
        allowed.extend(
            (0..rustix::thread::CpuSet::MAX_CPU)
                .filter(|&cpu| mask.is_set(cpu))
                .take(mask.count() as usize),
        );
        if allowed.len() >= online {
            break;
        }
    }
    (!allowed.is_empty()).then_some(allowed.len() as u32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ms;

    /// A version 2 hierarchy, from each cgroup's name and `cpu.max`.
    fn hierarchy(groups: &[(&str, &str)]) -> (tempfile::TempDir, Vec<Mount>) {
        let top = tempfile::tempdir().unwrap();
        for (name, max) in [("", "max 100000")].iter().chain(groups) {
            let directory = top.path().join(name);
            fs::create_dir_all(&directory).unwrap();
            for (file, text) in
                [("cgroup.procs", ""), ("cpu.max", max), ("cpu.stat", "throttled_usec 5000\n")]
            {
                fs::write(directory.join(file), text).unwrap();
            }
        }
        let point = top.path().to_str().unwrap().to_owned();
        (top, vec![Mount { hierarchy: Hierarchy::Unified, root: "/".into(), point }])
    }

    fn survey(limits: &mut CpuLimits, mounts: &[Mount], names: &[&str]) -> Option<f64> {
        let leaf = |name| quota_directory(mounts, &format!("0::/{name}\n")).unwrap();
        limits.survey_quotas(&names.iter().map(leaf).collect())
    }

    #[test]
    fn an_ancestor_s_quota_binds_and_its_throttling_is_read() {
        let (top, mounts) = hierarchy(&[("pod", "20000 100000"), ("pod/app", "150000 100000")]);
        let mut limits = CpuLimits::default();
        assert_eq!(survey(&mut limits, &mounts, &["pod/app"]), Some(0.2));
        assert_eq!(limits.throttled(), None);
        fs::write(top.path().join("pod/cpu.stat"), "throttled_usec 795000\n").unwrap();
        fs::write(top.path().join("pod/app/cpu.stat"), "throttled_usec 15000\n").unwrap();
        survey(&mut limits, &mounts, &["pod/app"]);
        assert_eq!((limits.throttled(), limits.throttled()), (Some(ms(790)), Some(ms(0))));
    }

    #[test]
    fn separate_quotas_add_up_unless_one_member_has_none() {
        let (_top, mounts) =
            hierarchy(&[("a", "50000 100000"), ("b", "25000 100000"), ("free", "max 100000")]);
        assert_eq!(survey(&mut CpuLimits::default(), &mounts, &["a", "b"]), Some(0.75));
        assert_eq!(survey(&mut CpuLimits::default(), &mounts, &["a", "free"]), None);
    }

    #[test]
    fn throttling_is_unknown_without_a_cgroup_and_zero_without_a_quota() {
        let (_top, mounts) = hierarchy(&[("free", "max 100000")]);
        let mut limits = CpuLimits::default();
        assert_eq!(limits.throttled(), None);
        survey(&mut limits, &mounts, &["free"]);
        assert_eq!(limits.throttled(), Some(ms(0)));
    }
}
