//! Finding the cgroup of a systemd unit or of a container, by its name in the cgroup tree.

#[cfg(test)]
mod tests;

use super::{cgroup, engines};
use crate::decode::cgroup::Hierarchy;
use crate::decode::cgroup_names::{container_id, is_hexadecimal, unit_of, whole_unit_name};
use crate::error::{Error, ErrorKind, Result};
use crate::sys::CgroupFinder;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// On version 1, a unit without CPU accounting has a cgroup only here.
const SYSTEMD_HIERARCHY: &str = "/sys/fs/cgroup/systemd";

/// The length of an id as `docker ps` shows it. This many digits are not taken for a name.
const SHORT_ID: usize = 12;

/// Fewer digits than this are too likely to be a name, such as `db`.
const SHORTEST_PREFIX: usize = 4;

/// While the same containers run, the engines are asked for their names only this often.
const ANSWERS_LIFE: Duration = Duration::from_secs(10);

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

pub(super) struct UnitFinder {
    tops: Vec<Top>,
    name: String,
    /// Whether the unit that was found first is a user's. While it is down, a unit of the other
    /// kind with the same name must not stand in for it.
    is_of_user: Option<bool>,
}

impl UnitFinder {
    pub fn new(name: &str) -> UnitFinder {
        UnitFinder { tops: mounted_tops(), name: whole_unit_name(name), is_of_user: None }
    }

    fn unknown(&self, cgroups: &BTreeMap<String, PathBuf>) -> Error {
        let units: BTreeSet<&str> =
            cgroups.keys().filter_map(|it| Some(unit_of(it)?.name)).collect();
        let stem = self.name.rsplit_once('.').map_or("", |(stem, _)| stem).to_lowercase();
        let similar = list(units.iter().filter(|unit| unit.to_lowercase().contains(&stem)));
        let services = list(units.iter().filter(|unit| unit.ends_with(".service")));
        let candidates = if !similar.is_empty() {
            format!("similar ones are {similar}")
        } else if !services.is_empty() {
            format!("the running services are {services}")
        } else {
            "no cgroup that is visible here belongs to a systemd service".to_owned()
        };
        Error::new(ErrorKind::NotFound, format!("no unit {} is running; {candidates}", self.name))
    }
}

impl CgroupFinder for UnitFinder {
    fn find(&mut self) -> Result<PathBuf> {
        let cgroups = all_cgroups(&self.tops);
        let named = |is_of_user: bool| -> Vec<&String> {
            let is_named = |path: &&String| {
                unit_of(path).is_some_and(|it| it.name == self.name && it.is_of_user == is_of_user)
            };
            cgroups.keys().filter(is_named).collect()
        };
        // The system's unit comes first, as it does for `systemctl`.
        let is_of_user = self.is_of_user.unwrap_or_else(|| named(false).is_empty());
        match named(is_of_user)[..] {
            [] => Err(self.unknown(&cgroups)),
            [path] => {
                self.is_of_user = Some(is_of_user);
                Ok(cgroups[path].clone())
            }
            ref several => Err(Error::invalid(format!(
                "several units are called {}; give one of their cgroups: {}",
                self.name,
                list(several)
            ))),
        }
    }
}

pub(super) struct ContainerFinder {
    tops: Vec<Top>,
    /// A name, or the start of an id. The latter is made whole once it has been found.
    wanted: String,
    /// An engine has known it as a name, so it is never again taken for an id.
    is_name: bool,
    engines: Vec<PathBuf>,
    answers: engines::Answers,
    /// When the engines were last asked, and the ids of the containers that were running then.
    asked: Option<(Instant, Vec<String>)>,
}

impl ContainerFinder {
    pub fn new(wanted: &str) -> ContainerFinder {
        // Kubernetes writes an id as `containerd://ID`.
        let wanted = wanted.split_once("://").map_or(wanted, |(_, id)| id);
        ContainerFinder {
            tops: mounted_tops(),
            wanted: wanted.to_owned(),
            is_name: false,
            engines: engines::usual_commands(),
            answers: engines::Answers::default(),
            asked: None,
        }
    }

    fn ask_engines(&mut self, running: Vec<String>) {
        let is_fresh =
            |(at, ids): &(Instant, Vec<String>)| at.elapsed() < ANSWERS_LIFE && *ids == running;
        // An engine lists a new container a moment after it has made its cgroup.
        let knows_all = running.iter().all(|id| self.name_of(id).is_some());
        let may_be_behind = self.is_name && !knows_all;
        if may_be_behind || !self.asked.as_ref().is_some_and(is_fresh) {
            self.answers = engines::ask(&self.engines);
            self.asked = Some((Instant::now(), running));
        }
    }

    fn name_of(&self, id: &str) -> Option<&str> {
        let named = self.answers.containers.iter().find(|(_, named)| named == id);
        named.map(|(name, _)| name.as_str())
    }

    /// The ids among `running` that `wanted` can mean. A name comes before the start of an id, as
    /// it does for Docker.
    fn matching_ids<'a>(&mut self, running: &[&'a str]) -> Vec<&'a str> {
        let may_be_id = is_hexadecimal(&self.wanted) && self.wanted.len() >= SHORTEST_PREFIX;
        if !may_be_id || self.wanted.len() < SHORT_ID {
            self.ask_engines(running.iter().map(|id| id.to_string()).collect());
        }
        let named = self.answers.containers.iter().filter(|(name, _)| *name == self.wanted);
        let named: Vec<&str> = named.map(|(_, id)| id.as_str()).collect();
        self.is_name |= !named.is_empty();
        let prefix = self.wanted.to_ascii_lowercase();
        let is_meant = |id: &&str| {
            if self.is_name { named.contains(id) } else { may_be_id && id.starts_with(&prefix) }
        };
        running.iter().copied().filter(is_meant).collect()
    }

    fn describe(&self, ids: &[&str]) -> String {
        list(ids.iter().map(|id| match self.name_of(id) {
            Some(name) => format!("{} ({name})", &id[..SHORT_ID]),
            None => id[..SHORT_ID].to_owned(),
        }))
    }

    fn unknown(&self, running: &[&str]) -> Error {
        let mut message = format!("no container {} is running here", self.wanted);
        if running.is_empty() {
            message += "; no cgroup that is visible here belongs to a container";
        } else {
            message += &format!("; those running are {}", self.describe(running));
        }
        for failure in &self.answers.failures {
            message += &format!("; {failure}, so give an id");
        }
        if self.asked.is_some() && !self.answers.has_engine {
            message += "; only docker or podman can tell a name, so give an id";
        }
        Error::new(ErrorKind::NotFound, message)
    }
}

impl CgroupFinder for ContainerFinder {
    fn find(&mut self) -> Result<PathBuf> {
        let cgroups = all_cgroups(&self.tops);
        let mut containers: BTreeMap<&str, &Path> = BTreeMap::new();
        for (path, directory) in &cgroups {
            if let Some(id) = container_id(path) {
                // An engine inside a container can repeat its path below it. The first is the whole.
                containers.entry(id).or_insert(directory);
            }
        }
        let running: Vec<&str> = containers.keys().copied().collect();
        match self.matching_ids(&running)[..] {
            [] => Err(self.unknown(&running)),
            [id] => {
                if !self.is_name {
                    self.wanted = id.to_owned();
                }
                Ok(containers[id].to_owned())
            }
            ref several => Err(Error::invalid(format!(
                "{} can mean several containers; give one of {}",
                self.wanted,
                self.describe(several)
            ))),
        }
    }
}
