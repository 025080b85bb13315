//! How many CPUs processes may use, and how long their quotas have held them back.

use super::cgroup::{self, Cgroup, quota, read_file};
use super::{clock, memory, proc, strain};
use crate::decode::cgroup::{self as decode, Hierarchy};
use crate::model::evidence::{MemoryStrain, Quota};
use crate::model::memory::MemoryAccount;
use crate::model::why::Limit;
use crate::sys::Limits;
use rustix::process::Pid;
use rustix::thread::CpuSet;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Default)]
pub(super) struct CpuLimits {
    is_cgroup: bool,
    /// The directory with the quota of the cgroup that is itself the target.
    target: Option<PathBuf>,
    /// The directories with the CPU account and the memory account of that cgroup.
    usage: Option<PathBuf>,
    memory: Option<PathBuf>,
    /// The cgroup below that one which holds all its processes, if there is such a one.
    inner_memory: Option<PathBuf>,
    quotas: Quotas,
    /// The throttled time of each cgroup at the last read, if there has been one.
    throttled_before: Option<BTreeMap<PathBuf, Duration>>,
    /// The cgroups whose throttled time had grown at that read.
    throttling: Vec<PathBuf>,
    /// The first processes of the last survey, which are the busy ones.
    foremost: Vec<u32>,
    periods: strain::Counters,
    memory_hits: strain::Counters,
}

/// What the last survey found.
#[derive(Default)]
enum Quotas {
    #[default]
    NotSurveyed,
    /// The cgroup of some process is out of our sight.
    Unknown,
    /// The cgroups that have a quota, of those that the target is in or below.
    In(Vec<PathBuf>),
}

impl CpuLimits {
    /// A cgroup that has no directory for quotas gets those of its members.
    pub fn of_cgroup(cgroup: &Cgroup) -> CpuLimits {
        CpuLimits {
            is_cgroup: true,
            target: cgroup.quota.clone(),
            usage: cgroup.usage.clone(),
            memory: cgroup.memory.clone(),
            ..CpuLimits::default()
        }
    }

    /// The cgroups that the processes of the cgroup `target` are in. Their limits bind as its own
    /// do: Podman sets those of a container on a child, and a slice has those of its units.
    fn survey_target(&mut self, target: PathBuf) -> BTreeSet<PathBuf> {
        let occupied = cgroup::occupied(&target);
        self.inner_memory = match (&occupied[..], &self.memory) {
            ([only], Some(memory)) if *only != target => {
                only.strip_prefix(&target).ok().map(|below| memory.join(below))
            }
            _ => None,
        };
        if occupied.is_empty() { BTreeSet::from([target]) } else { occupied.into_iter().collect() }
    }

    /// The CPUs that processes in these cgroups may use between them, if quotas limit that.
    fn survey_quotas(&mut self, leaves: &BTreeSet<PathBuf>) -> Option<f64> {
        // A cgroup with no quota has an infinite one here.
        let mut quotas: BTreeMap<&Path, f64> = BTreeMap::new();
        for leaf in leaves {
            for directory in leaf.ancestors().take_while(|directory| cgroup::is_cgroup(directory)) {
                if quotas.contains_key(directory) {
                    break;
                }
                let Ok(quota) = quota(directory) else {
                    self.quotas = Quotas::Unknown;
                    return None;
                };
                quotas.insert(directory, quota.unwrap_or(f64::INFINITY));
            }
        }
        let limited = quotas.iter().filter(|(_, quota)| quota.is_finite());
        self.quotas = Quotas::In(limited.map(|(directory, _)| directory.into()).collect());

        // From the bottom up: a cgroup gets what those below it can use, or its quota if less.
        let mut usable: BTreeMap<&Path, f64> =
            leaves.iter().map(|leaf| (leaf.as_path(), f64::INFINITY)).collect();
        let mut total = 0.0;
        for (directory, &quota) in quotas.iter().rev() {
            let own = usable.get(directory).copied().unwrap_or_default().min(quota);
            match directory.parent() {
                Some(parent) if quotas.contains_key(parent) => {
                    *usable.entry(parent).or_default() += own;
                }
                _ => total += own,
            }
        }
        (total > 0.0 && total.is_finite()).then_some(total)
    }

    /// The throttled time so far of each cgroup whose quota can hold the target back.
    fn read_throttled(&self) -> Option<BTreeMap<PathBuf, Duration>> {
        let Quotas::In(limited) = &self.quotas else { return None };
        let mut times = BTreeMap::new();
        for directory in limited.iter().filter(|it| !self.is_below_target(it)) {
            times.insert(directory.clone(), throttled(directory)?);
        }
        // Cgroups below the target come and go, so all of them are read each time.
        let mut unvisited: Vec<PathBuf> = self.target.iter().cloned().collect();
        while let Some(directory) = unvisited.pop() {
            for child in cgroup::children(&directory).unwrap_or_default() {
                // Without the CPU controller it has no such figure, and nor has any below it.
                if let Some(time) = throttled(&child) {
                    times.insert(child.clone(), time);
                    unvisited.push(child);
                }
            }
        }
        Some(times)
    }

    fn is_below_target(&self, directory: &Path) -> bool {
        self.target.as_ref().is_some_and(|top| directory.starts_with(top) && directory != top)
    }
}

impl Limits for CpuLimits {
    fn survey(&mut self, pids: &[u32]) -> Limit {
        self.foremost = pids.iter().copied().take(2).collect();
        let leaves = match &self.target {
            Some(target) => Some(self.survey_target(target.clone())),
            None => quota_directories(pids),
        };
        let mut affinity = affinity(pids);
        if self.is_cgroup && affinity.is_none() {
            affinity = Some(clock::cpus());
        }
        // If all the processes have just gone, the last survey stands.
        if affinity.is_none() {
            return Limit::default();
        }
        let Some(leaves) = leaves else {
            self.quotas = Quotas::Unknown;
            return Limit { affinity, quota: None };
        };
        Limit { affinity, quota: self.survey_quotas(&leaves) }
    }

    fn is_quota_unknown(&self) -> bool {
        matches!(self.quotas, Quotas::Unknown)
    }

    fn last_affinity(&self, pid: u32) -> Option<u32> {
        affinity(&[pid])
    }

    fn throttled(&mut self) -> Option<Duration> {
        let before = self.throttled_before.take();
        self.throttled_before = self.read_throttled();
        let (before, now) = (before?, self.throttled_before.as_ref()?);
        let mut growth = BTreeMap::new();
        for (directory, time) in now {
            let earlier = match before.get(directory) {
                Some(&earlier) => earlier,
                // All those below the target were read last time, so this one is new.
                None if self.is_below_target(directory) => Duration::ZERO,
                None => return None,
            };
            growth.insert(directory.as_path(), time.saturating_sub(earlier));
        }
        growth.retain(|_, time| !time.is_zero());
        self.throttling = growth.keys().map(PathBuf::from).collect();
        Some(combine_throttled(&growth))
    }

    fn strain(&mut self) -> (Option<Quota>, Option<MemoryStrain>) {
        let limited = self.throttled_before.iter().flat_map(BTreeMap::keys);
        (self.periods.quota(limited), self.memory_hits.memory(&self.foremost))
    }

    fn memory_account(&self) -> Option<MemoryAccount> {
        let mut account = memory::account(self.memory.as_ref()?)?;
        if let Some(inner) = self.inner_memory.as_deref().and_then(memory::account) {
            account.limit_bytes = inner.limit_bytes;
        }
        Some(account)
    }

    fn account_directories(&self) -> Vec<PathBuf> {
        self.usage.iter().cloned().collect()
    }

    fn was_throttled(&self, pid: u32) -> bool {
        let Some(leaf) = quota_directories(&[pid]).and_then(|mut all| all.pop_first()) else {
            return true;
        };
        // One cgroup can have several paths, through the mounts of different processes.
        let identity = |path: &Path| path.metadata().ok().map(|about| (about.dev(), about.ino()));
        let throttling: Vec<_> = self.throttling.iter().filter_map(|it| identity(it)).collect();
        leaf.ancestors().filter_map(identity).any(|ancestor| throttling.contains(&ancestor))
    }
}

/// Nested quotas throttle the same threads at the same time, so the longer time counts. The
/// times of separate quotas add up.
fn combine_throttled(times: &BTreeMap<&Path, Duration>) -> Duration {
    let mut below: BTreeMap<&Path, Duration> = BTreeMap::new();
    let mut total = Duration::ZERO;
    for (directory, &own) in times.iter().rev() {
        let time = own.max(below.get(directory).copied().unwrap_or_default());
        match directory.ancestors().skip(1).find(|outer| times.contains_key(outer)) {
            Some(outer) => *below.entry(outer).or_default() += time,
            None => total += time,
        }
    }
    total
}

/// The directories with the quotas of `pids`. `None` if that of a live one cannot be found.
fn quota_directories(pids: &[u32]) -> Option<BTreeSet<PathBuf>> {
    // In a fixed order, a cgroup is reached by the same path at each survey.
    let pids: BTreeSet<u32> = pids.iter().copied().collect();
    let mut mounts = cgroup::mounts().to_vec();
    let mut memberships = BTreeSet::new();
    let mut directories = BTreeSet::new();
    for pid in pids {
        let Some(membership) = proc::cgroups(pid) else {
            let kernel_has_cgroups = !proc::is_ours() || Path::new("/proc/self/cgroup").exists();
            if kernel_has_cgroups && allowed_cpus(pid).is_some() {
                return None;
            }
            continue;
        };
        // A hierarchy that has never been mounted is not listed, and can have no quota.
        let Some((hierarchy, name)) = quota_cgroup(&membership) else { continue };
        if !memberships.insert(name.to_owned()) {
            continue;
        }
        let mut directory = cgroup::directory(&mounts, hierarchy, name);
        if directory.is_none() {
            mounts.extend(cgroup::mounts_of(pid));
            directory = cgroup::directory(&mounts, hierarchy, name);
        }
        directories.insert(directory?);
    }
    Some(directories)
}

/// The cgroup with the quota of the process whose `/proc/PID/cgroup` is `membership`.
fn quota_cgroup(membership: &str) -> Option<(Hierarchy, &str)> {
    let within = |hierarchy| Some((hierarchy, decode::membership(membership, hierarchy)?));
    within(Hierarchy::Cpu).or_else(|| within(Hierarchy::Unified))
}

fn throttled(directory: &Path) -> Option<Duration> {
    decode::throttled(&read_file(directory, "cpu.stat").ok()??)
}

/// `None` if the thread has gone.
fn allowed_cpus(tid: u32) -> Option<CpuSet> {
    rustix::thread::sched_getaffinity(Some(Pid::from_raw(tid as i32)?)).ok()
}

/// Affinity belongs to threads, so a process may use more CPUs than its main thread.
fn affinity(pids: &[u32]) -> Option<u32> {
    let online = clock::cpus() as usize;
    let mut allowed = BTreeSet::new();
    let other_threads = pids.iter().flat_map(|&pid| proc::tids(pid).unwrap_or_default());
    for mask in pids.iter().copied().chain(other_threads).filter_map(allowed_cpus) {
        let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu));
        allowed.extend(cpus.take(mask.count() as usize));
        if allowed.len() >= online {
            break;
        }
    }
    (!allowed.is_empty()).then_some(allowed.len() as u32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::cgroup::Mount;
    use crate::testing::ms;
    use std::fs;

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
        let leaf =
            |name| cgroup::directory(mounts, Hierarchy::Unified, &format!("/{name}")).unwrap();
        limits.survey_quotas(&names.iter().map(leaf).collect())
    }

    #[test]
    fn the_quota_of_an_ancestor_binds_and_its_throttling_is_read() {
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
        assert_eq!((limits.throttled(), limits.throttled()), (None, Some(ms(0))));
    }

    #[test]
    fn throttling_below_a_target_adds_up_even_in_a_cgroup_that_is_new() {
        let (top, _) = hierarchy(&[("slice", "max 100000"), ("slice/a", "20000 100000")]);
        let slice = top.path().join("slice");
        let mut limits = CpuLimits::of_cgroup(&Cgroup::open(&slice).unwrap());
        assert_eq!(limits.survey(&[]).quota, None);
        limits.throttled();
        fs::create_dir(slice.join("b")).unwrap();
        fs::write(slice.join("a/cpu.stat"), "throttled_usec 305000\n").unwrap();
        fs::write(slice.join("b/cpu.stat"), "throttled_usec 40000\n").unwrap();
        assert_eq!(limits.throttled(), Some(ms(340)));
    }

    #[test]
    fn a_cgroup_has_the_limits_of_those_that_its_processes_are_in() {
        let (top, _) = hierarchy(&[("a", "30000 100000"), ("b", "max 100000")]);
        let write = |file: &str, text| fs::write(top.path().join(file), text).unwrap();
        for file in ["memory.current", "a/memory.current", "a/memory.max", "a/cgroup.procs"] {
            write(file, "7\n");
        }
        let mut limits = CpuLimits::of_cgroup(&Cgroup::open(top.path()).unwrap());
        let mut survey =
            || (limits.survey(&[]).quota, limits.memory_account().unwrap().limit_bytes);
        assert_eq!(survey(), (Some(0.3), Some(7)));
        write("b/cgroup.procs", "8\n");
        assert_eq!(survey(), (None, None));
    }

    #[test]
    fn a_quota_file_that_cannot_be_read_is_not_the_absence_of_a_quota() {
        let (top, mounts) = hierarchy(&[("app", "20000 100000")]);
        fs::remove_file(top.path().join("app/cpu.max")).unwrap();
        fs::create_dir(top.path().join("app/cpu.max")).unwrap();
        let mut limits = CpuLimits::default();
        survey(&mut limits, &mounts, &["app"]);
        assert!(limits.is_quota_unknown());
        assert_eq!((limits.throttled(), limits.throttled()), (None, None));
    }
}
