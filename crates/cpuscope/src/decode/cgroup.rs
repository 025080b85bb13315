//! The files of cgroups, versions 1 and 2, and those that say where they are.

use crate::model::cpu_time::{CpuTime, Times};
use std::time::Duration;

/// A cgroup hierarchy that has to do with CPU time or memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hierarchy {
    /// Version 1, with quotas.
    Cpu,
    /// Version 1, with usage.
    Cpuacct,
    /// Version 1, with the account of memory.
    Memory,
    /// Version 2, with all of those.
    Unified,
}

impl Hierarchy {
    fn is_among(self, controllers: &str) -> bool {
        match self {
            Hierarchy::Cpu => controllers.split(',').any(|name| name == "cpu"),
            Hierarchy::Cpuacct => controllers.split(',').any(|name| name == "cpuacct"),
            Hierarchy::Memory => controllers.split(',').any(|name| name == "memory"),
            Hierarchy::Unified => controllers.is_empty(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mount {
    pub hierarchy: Hierarchy,
    /// The cgroup that the mount point shows. In a container it may not be the top one.
    pub root: String,
    pub point: String,
}

impl Mount {
    /// The directory of the cgroup called `name`, if this mount reaches it.
    pub fn directory(&self, name: &str) -> Option<String> {
        let below = name.strip_prefix(self.root.trim_end_matches('/'))?;
        let reached = (below.is_empty() || below.starts_with('/'))
            && !below.split('/').any(|part| part == "..");
        reached.then(|| format!("{}{}", self.point, below.trim_end_matches('/')))
    }

    /// The name of the cgroup in `directory`, if that is under this mount.
    pub fn name(&self, directory: &str) -> Option<String> {
        let below = directory
            .strip_prefix(&self.point)
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some(format!("{}{below}", self.root.trim_end_matches('/')))
    }
}

/// The mounts in a `mountinfo` file.
pub(crate) fn mounts(mountinfo: &str) -> Vec<Mount> {
    let mut found = Vec::new();
    for (place, kind) in mountinfo.lines().filter_map(|line| line.split_once(" - ")) {
        let controllers = match kind.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => "",
            ["cgroup", _, options] if !options.is_empty() => options,
            _ => continue,
        };
        let [_, _, _, root, point, ..] = place.split(' ').collect::<Vec<_>>()[..] else { continue };
        for hierarchy in [Hierarchy::Cpu, Hierarchy::Cpuacct, Hierarchy::Memory, Hierarchy::Unified]
        {
            if hierarchy.is_among(controllers) {
                found.push(Mount { hierarchy, root: unescape(root), point: unescape(point) });
            }
        }
    }
    found
}

fn unescape(path: &str) -> String {
    path.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
}

/// The cgroup that a `/proc/PID/cgroup` file names in `hierarchy`.
pub(crate) fn membership(file: &str, hierarchy: Hierarchy) -> Option<&str> {
    file.lines().find_map(|line| {
        let (controllers, name) = line.split_once(':')?.1.split_once(':')?;
        hierarchy.is_among(controllers).then(|| name.strip_suffix(" (deleted)").unwrap_or(name))
    })
}

/// In CPUs, from `cpu.max` or from `cpu.cfs_quota_us` and `cpu.cfs_period_us` together.
pub(crate) fn quota(quota_and_period: &str) -> Option<f64> {
    let mut numbers =
        quota_and_period.split_whitespace().map(|word| word.parse::<u64>().ok().filter(|&n| n > 0));
    Some(numbers.next()?? as f64 / numbers.next()?? as f64)
}

pub(crate) fn value(file: &str, key: &str) -> Option<u64> {
    file.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.trim().parse().ok())
}

/// From a `cpu.stat` file of either version.
pub(crate) fn throttled(cpu_stat: &str) -> Option<Duration> {
    let v2 = value(cpu_stat, "throttled_usec").map(Duration::from_micros);
    v2.or_else(|| value(cpu_stat, "throttled_time").map(Duration::from_nanos))
}

/// From a pressure file: the microseconds for which some task has been stalled.
pub(crate) fn pressure_us(file: &str) -> Option<u64> {
    file.lines().find(|line| line.starts_with("some "))?.rsplit_once("total=")?.1.parse().ok()
}

/// From a version 2 `cpu.stat` file.
pub(crate) fn usage_v2(cpu_stat: &str) -> Option<Times> {
    let time = |key| value(cpu_stat, key).map(Duration::from_micros);
    Some(Times {
        total: time("usage_usec")?,
        weights: CpuTime { user: time("user_usec")?, system: time("system_usec")? },
    })
}

/// From `cpuacct.usage` and `cpuacct.stat`. The second counts ticks, which do for a ratio.
pub(crate) fn usage_v1(usage: &str, stat: &str) -> Option<Times> {
    let weight = |key| value(stat, key).map(Duration::from_millis);
    let total = Duration::from_nanos(usage.trim().parse().ok()?);
    Some(Times { total, weights: CpuTime { user: weight("user")?, system: weight("system")? } })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu, ms, seeded};
    use proptest::prelude::*;

    const IN_A_CONTAINER: &str = "\
        30 25 0:26 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n\
        31 25 0:27 /docker/abc /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n\
        32 25 0:28 / /mnt/my\\040groups rw - cgroup2 cgroup2 rw,nsdelegate\n\
        33 25 0:29 / /proc rw - proc proc rw\n";

    #[test]
    fn a_container_s_mount_shows_its_own_cgroup_at_the_top() {
        let found = mounts(IN_A_CONTAINER);
        let hierarchies: Vec<_> = found.iter().map(|mount| mount.hierarchy).collect();
        assert_eq!(hierarchies, [Hierarchy::Cpu, Hierarchy::Cpuacct, Hierarchy::Unified]);
        assert_eq!(
            found[0].directory("/docker/abc/web").unwrap(),
            "/sys/fs/cgroup/cpu,cpuacct/web"
        );
        assert_eq!(found[0].name("/sys/fs/cgroup/cpu,cpuacct/web").unwrap(), "/docker/abc/web");
        assert_eq!(found[0].directory("/docker/abcdef"), None);
        assert_eq!(found[2].directory("/").unwrap(), "/mnt/my groups");
        assert_eq!(found[2].directory("/../outside"), None);
    }

    #[test]
    fn membership_is_by_whole_controller_name() {
        let file = "3:cpuset:/set\n2:cpu,cpuacct:/a:b\n0::/gone (deleted)\n";
        assert_eq!(membership(file, Hierarchy::Cpu), Some("/a:b"));
        assert_eq!(membership(file, Hierarchy::Unified), Some("/gone"));
    }

    #[test]
    fn no_quota_is_none_in_both_versions() {
        assert_eq!(quota("20000 100000\n"), Some(0.2));
        assert_eq!([quota("max 100000\n"), quota("-1\n 100000\n"), quota("5 0")], [None; 3]);
    }

    #[test]
    fn each_version_has_its_own_units() {
        assert_eq!(throttled("nr_throttled 3\nthrottled_usec 7000\n"), Some(ms(7)));
        assert_eq!(throttled("nr_throttled 3\nthrottled_time 7000000\n"), Some(ms(7)));
        assert_eq!(pressure_us("some avg10=0.5 total=70\nfull avg10=0.1 total=9\n"), Some(70));
        let v2 = usage_v2("usage_usec 4000\nuser_usec 3000\nsystem_usec 1000\n").unwrap();
        let v1 = usage_v1("4000000\n", "user 75\nsystem 25\n").unwrap();
        assert_eq!([v1.split(), v2.split()], [cpu(3, 1); 2]);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_quota_is_always_a_positive_number(text in "(-?[0-9]{1,21}|max|inf|NaN)[ \n](-?[0-9]{1,21})?") {
            prop_assert!(quota(&text).is_none_or(|cpus| cpus > 0.0 && cpus.is_finite()));
        }
    }
}
