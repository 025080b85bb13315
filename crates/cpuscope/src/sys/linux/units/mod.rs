//! Dividing the account of a cgroup among the units and containers below it.
//!
//! A cgroup's account includes those below it, even after they have been removed. So a unit's own
//! time is its growth less that of the units within it, and what a unit used after the last read
//! that saw it stays with its parent.

mod files;
mod names;
#[cfg(test)]
mod tests;

pub(super) use names::container_name;

use super::{cgroup, clock};
use crate::decode::cgroup::Hierarchy;
use crate::decode::cgroup_owner::{Owner, owner_of_account};
use crate::error::{Error, Result};
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::formula::Precision;
use crate::model::units::{UnitLimits, UnitUse, Units};
use crate::sys::UnitAccounts;
use files::Files;
use std::collections::BTreeMap;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

/// The accounts of a cgroup and of those below it are read at different moments, and that of the
/// root is only sampled. They may be this far out of step.
const MOST_SKEW: Duration = Duration::from_millis(100);

/// A slice that has more time than this beyond its units' is taken to have lost one.
const LEAST_LOST: Duration = Duration::from_millis(20);

/// Any user may nest cgroups without end. Those below this depth count for their ancestor.
const DEEPEST: usize = 32;

pub(super) struct UnitTree {
    top: Node,
}

impl UnitTree {
    /// Without a `directory`, the top is that of the first hierarchy that accounts for CPU time.
    pub fn open(directory: Option<&Path>) -> Result<UnitTree> {
        let mounted = |hierarchy| {
            let mount = cgroup::mounts().iter().find(|mount| mount.hierarchy == hierarchy)?;
            Some(Path::new(&mount.point))
        };
        let top = directory.or(mounted(Hierarchy::Cpuacct)).or(mounted(Hierarchy::Unified));
        let top = top.ok_or_else(|| {
            Error::unsupported("no cgroups are mounted here, so units cannot be told apart")
        })?;
        let shown = top.to_string_lossy();
        let path = cgroup::mounts().iter().find_map(|mount| mount.name(&shown));
        Ok(UnitTree { top: Node::new(top, path.unwrap_or_else(|| shown.into_owned()), 0, None) })
    }
}

impl UnitAccounts for UnitTree {
    fn precision(&self) -> Precision {
        clock::precision()
    }

    fn read(&mut self, units: &mut Units) -> Result<()> {
        match self.top.read(Above::default(), units) {
            Ok(_) => Ok(()),
            Err(cause) => {
                Err(Error::os(format_args!("read cgroup {}", self.top.directory.display()), cause))
            }
        }
    }
}

/// One cgroup.
struct Node {
    directory: Arc<Path>,
    /// Its name, as in `/proc/PID/cgroup`. That of the root is empty.
    path: String,
    /// It is 0 for the top, which is never replaced.
    inode: u64,
    owner: Owner,
    /// False for a cgroup that a unit or a container has made within itself.
    has_own_row: bool,
    /// By inode, since a unit that restarts gets a new cgroup with the old name.
    children: BTreeMap<u64, Node>,
    files: Files,
    /// The running totals at the last read.
    times: Option<Times>,
    throttled: Duration,
    pressure: Duration,
    /// By how much the units within it have run ahead of its own account.
    owed: Duration,
}

/// What the ancestors of a cgroup did since the last read.
#[derive(Clone, Copy, Default)]
struct Above {
    depth: usize,
    /// The growth of the parent's account, unless this is its first read.
    parent_used: Option<Duration>,
    was_throttled: bool,
}

/// What the cgroups below one did since the last read.
#[derive(Default)]
struct Below {
    /// Whether any of them has a row, and what those rows have taken.
    has_rows: bool,
    cpu: CpuTime,
    memory_bytes: u64,
    /// The throttling of those that have no row, and the highest of their inodes.
    throttled: Duration,
    newest_inode: u64,
}

impl Node {
    fn new(directory: &Path, path: String, inode: u64, parents_owner: Option<&Owner>) -> Node {
        let owner = owner_of_account(&path);
        Node {
            directory: directory.into(),
            has_own_row: parents_owner != Some(&owner),
            owner,
            inode,
            children: BTreeMap::new(),
            files: Files::new(directory, &path),
            path,
            times: None,
            throttled: Duration::ZERO,
            pressure: Duration::ZERO,
            owed: Duration::ZERO,
        }
    }

    /// Adds to `units` what this cgroup and those below it have used since the last read, or since
    /// they were made.
    fn read(&mut self, above: Above, units: &mut Units) -> io::Result<Below> {
        let account = self.files.cpu()?;
        let is_new = self.times.is_none();
        let mut used = self.times.get_or_insert_default().advance(account.times);
        let mut throttled = account.throttled.map(|total| advance(&mut self.throttled, total));
        // A cgroup that has far more time than its parent has gained is not new. It has been
        // renamed, or could not be read before, so this read is only its baseline.
        let is_baseline =
            is_new && above.parent_used.is_some_and(|most| used.total() > 2 * most + MOST_SKEW);
        if is_baseline {
            (used, throttled) = (CpuTime::ZERO, None);
        }

        // A cgroup that has not run has no new child that has.
        if (is_new || !used.is_zero()) && above.depth < DEEPEST {
            self.list_children();
        }
        let here = Above {
            depth: above.depth + 1,
            parent_used: if is_new && !is_baseline { None } else { Some(used.total()) },
            was_throttled: above.was_throttled || throttled.is_some_and(|time| !time.is_zero()),
        };
        let newcomers = self.children.values().filter(|child| child.times.is_none());
        let newcomers: Vec<Arc<str>> = newcomers.map(|it| Arc::clone(&it.owner.name)).collect();
        let mut below = self.read_children(here, units);
        // Nested quotas throttle the same threads at the same time, so the longer time counts.
        below.throttled = below.throttled.max(throttled.unwrap_or_default());
        below.newest_inode = below.newest_inode.max(self.inode);
        if !self.has_own_row {
            return Ok(below);
        }

        let mut unit = self.own_use(used, &below);
        // The kernel does not tell which units an ancestor's quota has held back.
        if !below.throttled.is_zero() || (throttled.is_some() && !above.was_throttled) {
            unit.throttled = Some(below.throttled);
        }
        if is_baseline {
            unit.pressure = None;
        }
        // A unit gets a new cgroup at each start, so the lost time may be of its earlier runs.
        if unit.is_slice && unit.cpu.total() > LEAST_LOST {
            for name in newcomers {
                if let Some(newcomer) = units.0.get_mut(&name).filter(|it| !it.is_slice) {
                    newcomer.may_lack_time = true;
                }
            }
        }
        let memory_bytes = below.memory_bytes + unit.memory_bytes.unwrap_or(0);
        if !(unit.is_slice && unit.cpu.is_zero()) {
            units.add(Arc::clone(&self.owner.name), unit);
        }
        Ok(Below { has_rows: true, cpu: used, memory_bytes, ..Below::default() })
    }

    fn read_children(&mut self, above: Above, units: &mut Units) -> Below {
        let mut all = Below::default();
        self.children.retain(|_, child| {
            let Ok(below) = child.read(above, units) else { return false };
            all.has_rows |= below.has_rows;
            all.cpu += below.cpu;
            all.memory_bytes += below.memory_bytes;
            all.throttled += below.throttled;
            all.newest_inode = all.newest_inode.max(below.newest_inode);
            true
        });
        all
    }

    /// The part of this cgroup's account that no row `below` it has.
    fn own_use(&mut self, used: CpuTime, below: &Below) -> UnitUse {
        let taken = below.cpu.total() + self.owed;
        self.owed = taken.saturating_sub(used.total()).min(MOST_SKEW);
        let own = used.total().saturating_sub(taken);
        let mut unit = UnitUse {
            directory: Arc::clone(&self.directory),
            container: self.owner.container.clone(),
            is_slice: self.owner.is_slice,
            has_units_below: below.has_rows,
            layout: below.newest_inode,
            cpu: CpuTime::split(own, used.since(below.cpu)),
            may_lack_time: false,
            extra_uncertainty: Duration::ZERO,
            lifetime_cpu: None,
            throttled: None,
            pressure: None,
            memory_bytes: None,
            limits: UnitLimits::default(),
        };
        if self.files.is_sampled {
            // This is one standard deviation of a time that is counted in ticks.
            let variance = used.total().as_secs_f64() * clock::precision().lag.as_secs_f64();
            unit.extra_uncertainty = Duration::from_secs_f64(variance.sqrt()).min(own);
        }
        if self.owner.is_slice || self.files.is_sampled {
            return unit;
        }
        let pressure = self.files.pressure().map(|total| advance(&mut self.pressure, total));
        // Neither of these can be divided between a cgroup and the rows below it.
        if !below.has_rows {
            unit.pressure = pressure;
            unit.lifetime_cpu = self.times.map(|times| times.total);
        }
        let memory_bytes = self.files.memory_bytes();
        unit.memory_bytes = memory_bytes.map(|all| all.saturating_sub(below.memory_bytes));
        unit
    }

    fn list_children(&mut self) {
        // A directory has two links, and one for each subdirectory. Most cgroups have none, and
        // asking for that is far cheaper than listing their many files.
        if self.directory.metadata().is_ok_and(|about| about.nlink() == 2) {
            return self.children.clear();
        }
        let Ok(entries) = fs::read_dir(&self.directory) else { return };
        let mut known = std::mem::take(&mut self.children);
        for entry in entries.flatten() {
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            let child = known.remove(&entry.ino()).unwrap_or_else(|| {
                let path = format!("{}/{}", self.path, entry.file_name().to_string_lossy());
                Node::new(&entry.path(), path, entry.ino(), Some(&self.owner))
            });
            self.children.insert(entry.ino(), child);
        }
    }
}

/// Moves a running total on to `now`, and returns its growth.
fn advance(total: &mut Duration, now: Duration) -> Duration {
    now.saturating_sub(std::mem::replace(total, now))
}
