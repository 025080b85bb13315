//! Finding the cgroup of a systemd unit or of a container, by its name in the cgroup tree.

mod container;
mod removals;
#[cfg(test)]
mod tests;
mod unit;
mod unit_files;

pub(super) use container::ContainerFinder;
pub(super) use unit::UnitFinder;

use super::cgroup;
use crate::decode::cgroup::Hierarchy;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// On version 1, a unit without CPU accounting has a cgroup only here.
const SYSTEMD_HIERARCHY: &str = "/sys/fs/cgroup/systemd";

const MOST_CANDIDATES: usize = 12;

/// The top of a mounted hierarchy.
#[derive(Clone, Debug)]
struct Top {
    /// The path of the cgroup that is mounted there. It is empty for the root cgroup.
    path: String,
    directory: PathBuf,
}

/// The hierarchies that keep an account of CPU time come first.
fn mounted_tops() -> Vec<Top> {
    let mut tops = Vec::new();
    for hierarchy in [Hierarchy::Cpuacct, Hierarchy::Unified, Hierarchy::Cpu] {
        for mount in cgroup::mounts().iter().filter(|mount| mount.hierarchy == hierarchy) {
            let path = mount.root.trim_end_matches('/').to_owned();
            tops.push(Top { path, directory: PathBuf::from(&mount.point) });
        }
    }
    tops.push(Top { path: String::new(), directory: SYSTEMD_HIERARCHY.into() });
    tops
}

/// The path of every cgroup, with its directory in the first hierarchy that has it. A cgroup comes
/// before those below it.
fn all_cgroups(tops: &[Top]) -> BTreeMap<String, PathBuf> {
    let mut all = BTreeMap::new();
    for top in tops {
        let mut unvisited = vec![(top.path.clone(), top.directory.clone())];
        while let Some((path, directory)) = unvisited.pop() {
            for child in cgroup::children(&directory).unwrap_or_default() {
                let leaf = child.file_name().unwrap_or_default().to_string_lossy();
                unvisited.push((format!("{path}/{leaf}"), child.clone()));
            }
            all.entry(path).or_insert(directory);
        }
    }
    all
}

/// A list for a message of one line.
fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let mut items: Vec<String> =
        items.into_iter().map(|item| item.as_ref().replace(char::is_control, "?")).collect();
    if items.len() > MOST_CANDIDATES {
        let more = items.len() - MOST_CANDIDATES;
        items.truncate(MOST_CANDIDATES);
        items.push(format!("and {more} more"));
    }
    items.join(", ")
}
