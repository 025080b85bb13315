//! Which cgroup's CPU quota or memory limit has been holding its processes back.

use super::{cgroup, proc};
use crate::decode::cgroup::{self as decode, Hierarchy};
use crate::decode::cgroup_names::{SHORT_ID_LENGTH, container_id};
use crate::decode::memory::cgroup_bytes;
use crate::model::evidence::{MemoryStrain, Quota};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Two counters of each cgroup, as they were at the last read.
#[derive(Default)]
pub(super) struct Counters(BTreeMap<PathBuf, [u64; 2]>);

impl Counters {
    /// Takes in the counters now. Returns the cgroup whose first one has grown most, with the growth
    /// of both.
    fn most_grown(&mut self, now: BTreeMap<PathBuf, [u64; 2]>) -> Option<(PathBuf, [u64; 2])> {
        let before = std::mem::replace(&mut self.0, now);
        let growth_of = |(directory, now): (&PathBuf, &[u64; 2])| {
            let before = before.get(directory)?;
            Some((directory.clone(), [0, 1].map(|at| now[at].saturating_sub(before[at]))))
        };
        self.0.iter().filter_map(growth_of).max_by_key(|&(_, [first, _])| first)
    }

    /// Of these cgroups, the one that has been throttled in the most periods.
    pub fn quota<'a>(&mut self, directories: impl Iterator<Item = &'a PathBuf>) -> Option<Quota> {
        let periods_of = |directory: &PathBuf| {
            let stat = text(directory, "cpu.stat")?;
            let count = |key| decode::value(&stat, key);
            Some((directory.clone(), [count("nr_throttled")?, count("nr_periods")?]))
        };
        let (directory, [throttled_periods, periods]) =
            self.most_grown(directories.filter_map(periods_of).collect())?;
        let millicores = (1000.0 * cgroup::quota(&directory).ok()??).round() as u32;
        Some(Quota { cgroup: short_name(&directory), millicores, periods, throttled_periods })
    }

    /// Of the cgroups that hold these processes, the one that has hit its memory limit most often.
    pub fn memory(&mut self, pids: &[u32]) -> Option<MemoryStrain> {
        let leaves: BTreeSet<PathBuf> =
            pids.iter().filter_map(|&pid| memory_directory(pid)).collect();
        let mut now = BTreeMap::new();
        for directory in leaves.iter().flat_map(|leaf| leaf.ancestors()) {
            if let Some(hits) = hits(directory) {
                let pressure =
                    text(directory, "memory.pressure").and_then(|it| decode::pressure_us(&it));
                now.insert(directory.to_owned(), [hits, pressure.unwrap_or_default()]);
            }
        }
        let (directory, [hits, pressure_us]) =
            self.most_grown(now).filter(|(_, [hits, _])| *hits > 0)?;
        let limits = ["memory.high", "memory.max", "memory.limit_in_bytes"];
        let limit_bytes =
            limits.iter().filter_map(|file| cgroup_bytes(&text(&directory, file)?)).min()?;
        Some(MemoryStrain { cgroup: short_name(&directory), limit_bytes, hits, pressure_us })
    }
}

fn text(directory: &Path, file: &str) -> Option<String> {
    cgroup::read_file(directory, file).ok()?
}

/// How often a cgroup has come up against a memory limit of its own.
fn hits(directory: &Path) -> Option<u64> {
    match text(directory, "memory.events.local") {
        Some(events) => Some(decode::value(&events, "high")? + decode::value(&events, "max")?),
        None => text(directory, "memory.failcnt")?.trim().parse().ok(),
    }
}

fn memory_directory(pid: u32) -> Option<PathBuf> {
    let membership = proc::cgroups(pid)?;
    let within = |hierarchy| {
        cgroup::directory(cgroup::mounts(), hierarchy, decode::membership(&membership, hierarchy)?)
    };
    within(Hierarchy::Memory).or_else(|| within(Hierarchy::Unified))
}

/// What people call a cgroup. A container sees its own cgroup at the top of the mount.
fn short_name(directory: &Path) -> String {
    // Podman sets the limits of a container on a child of its cgroup.
    let mut nearest = directory.ancestors().take(2);
    if let Some(id) = nearest.find_map(|it| container_id(it.to_str()?)) {
        return format!("container {}", &id[..SHORT_ID_LENGTH]);
    }
    match directory.file_name().filter(|_| directory.parent().is_some_and(cgroup::is_cgroup)) {
        Some(name) => name.to_string_lossy().into_owned(),
        None => "its container".to_owned(),
    }
}
