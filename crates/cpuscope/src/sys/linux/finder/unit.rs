//! The cgroup of a systemd unit, by any name that `systemctl` knows it by.

use super::super::{cgroup, proc};
use super::removals::Removals;
use super::{Top, all_cgroups, list, mounted_tops, unit_files};
use crate::decode::cgroup_names::{is_pattern, slice_of_instances, unit_of, whole_unit_name};
use crate::decode::engines::{attended_name, attends_a_container, monitored_container};
use crate::error::{Error, ErrorKind, Result};
use crate::sys::CgroupFinder;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::path::PathBuf;

/// The slice at the top of the tree.
const ROOT_SLICE: &str = "-.slice";

type Cgroups = BTreeMap<String, PathBuf>;

pub(in crate::sys::linux) struct UnitFinder {
    pub(super) tops: Vec<Top>,
    /// Where the unit files of the system and of this user are.
    pub(super) system_files: Vec<PathBuf>,
    pub(super) user_files: Vec<PathBuf>,
    name: String,
    /// Whether the unit that was found first is a user's. While it is down, a unit of the other
    /// kind with the same name must not stand in for it.
    is_of_user: Option<bool>,
    removals: Removals,
    has_missed_a_run: bool,
}

impl UnitFinder {
    pub fn new(name: &str) -> UnitFinder {
        UnitFinder {
            tops: mounted_tops(),
            system_files: unit_files::directories(false),
            user_files: unit_files::directories(true),
            name: whole_unit_name(name),
            is_of_user: None,
            removals: Removals::default(),
            has_missed_a_run: false,
        }
    }

    /// The name or pattern of the cgroup, if the unit is of this kind.
    fn cgroup_name(&self, is_of_user: bool) -> String {
        let files = if is_of_user { &self.user_files } else { &self.system_files };
        unit_files::resolve(&self.name, files)
    }

    /// The kinds of unit that the name can mean. The system's comes first, as it does for
    /// `systemctl`.
    fn kinds(&self) -> Vec<bool> {
        self.is_of_user.map_or(vec![false, true], |is_of_user| vec![is_of_user])
    }

    fn choose(&mut self, cgroups: &Cgroups) -> Result<PathBuf> {
        if self.name == ROOT_SLICE
            && let Some(root) = cgroups.get("")
        {
            return Ok(root.clone());
        }
        for is_of_user in self.kinds() {
            let name = self.cgroup_name(is_of_user);
            let units = paths_of(&name, is_of_user, cgroups);
            let path = match (slice_with_all(&units, &name, is_of_user, cgroups), &units[..]) {
                (Some(slice), _) => slice,
                (None, []) => continue,
                // The only match of a pattern would not stay the only one.
                (None, [path]) if !is_pattern(&name) => path,
                (None, several) => {
                    return Err(Error::invalid(format!(
                        "{} can mean several units; give one unit, or its cgroup: {}",
                        self.name,
                        list(several)
                    )));
                }
            };
            self.is_of_user = Some(is_of_user);
            return Ok(cgroups[path].clone());
        }
        Err(self.unknown(cgroups))
    }

    fn unknown(&self, cgroups: &Cgroups) -> Error {
        if self.name.ends_with(".target") {
            let name = &self.name;
            return Error::invalid(format!("{name} has no cgroup; name its services, or a slice"));
        }
        let name = self.cgroup_name(self.is_of_user.unwrap_or(false));
        let units: BTreeSet<&str> =
            cgroups.keys().filter_map(|it| Some(unit_of(it)?.name)).collect();
        let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem).to_lowercase();
        let similar = list(units.iter().filter(|unit| unit.to_lowercase().contains(&stem)));
        let services = list(units.iter().filter(|unit| unit.ends_with(".service")));
        let candidates = if !similar.is_empty() {
            format!("similar ones are {similar}")
        } else if !services.is_empty() {
            format!("the running services are {services}")
        } else {
            "no cgroup that is visible here belongs to a systemd service".to_owned()
        };
        Error::new(ErrorKind::NotFound, format!("no unit {name} is running; {candidates}"))
    }

    /// This misses a run that also makes its slice.
    fn watch_slices(&mut self, cgroups: &Cgroups) {
        for (_, directory) in cgroups.iter().filter(|(path, _)| path.ends_with(".slice")) {
            self.removals.watch_below(directory);
        }
    }

    /// Whether a cgroup of the unit has been removed since the last call, while it was watched for.
    fn has_come_and_gone(&self) -> bool {
        self.removals.take_any(|removed| {
            let path = format!("/{removed}");
            let Some(unit) = unit_of(&path) else { return false };
            self.kinds().into_iter().any(|kind| matches(&self.cgroup_name(kind), unit.name))
        })
    }
}

/// The paths of the cgroups that `name` can mean, among the units of one kind.
fn paths_of<'a>(name: &str, is_of_user: bool, cgroups: &'a Cgroups) -> Vec<&'a String> {
    let is_meant = |path: &&String| {
        unit_of(path).is_some_and(|it| it.is_of_user == is_of_user && matches(name, it.name))
    };
    cgroups.keys().filter(is_meant).collect()
}

/// The slice of a template, if `pattern` means all its instances and those `units` are in there. It
/// also has the instances that start later, and those that have ended.
fn slice_with_all<'a>(
    units: &[&String],
    pattern: &str,
    is_of_user: bool,
    cgroups: &'a Cgroups,
) -> Option<&'a String> {
    match paths_of(&slice_of_instances(pattern, is_of_user)?, is_of_user, cgroups)[..] {
        [slice] if units.iter().all(|unit| unit.starts_with(slice)) => Some(slice),
        _ => None,
    }
}

/// Matches a pattern with the call that `systemctl` uses.
fn matches(name_or_pattern: &str, unit: &str) -> bool {
    if !is_pattern(name_or_pattern) {
        return name_or_pattern == unit;
    }
    let (Ok(pattern), Ok(unit)) = (CString::new(name_or_pattern), CString::new(unit)) else {
        return false;
    };
    // SAFETY: both strings end in a zero byte, and outlive the call.
    unsafe { libc::fnmatch(pattern.as_ptr(), unit.as_ptr(), libc::FNM_NOESCAPE) == 0 }
}

impl CgroupFinder for UnitFinder {
    fn find(&mut self) -> Result<PathBuf> {
        let cgroups = all_cgroups(&self.tops);
        let found = self.choose(&cgroups);
        self.has_missed_a_run = self.has_come_and_gone();
        match found {
            Ok(_) => self.removals = Removals::default(),
            Err(_) => self.watch_slices(&cgroups),
        }
        found
    }

    fn has_missed_a_run(&self) -> bool {
        self.has_missed_a_run
    }

    fn warning(&mut self) -> Option<String> {
        let directory = self.choose(&all_cgroups(&self.tops)).ok()?;
        // A container below the unit is in its account, and so is Podman's monitor of that one.
        let own_processes = cgroup::read_file(&directory, "cgroup.procs").ok()??;
        let commands: Vec<Vec<String>> = own_processes
            .lines()
            .filter_map(|pid| proc::arguments(pid.parse().ok()?))
            .filter(|it| attends_a_container(it) || monitored_container(it).is_some())
            .collect();
        if commands.is_empty() {
            return None;
        }
        let names: BTreeSet<&str> = commands.iter().filter_map(|it| attended_name(it)).collect();
        let which = if names.is_empty() { "that container".to_owned() } else { list(names) };
        Some(format!(
            "{} runs a container, whose CPU time is not in the unit's cgroup; measure {which}",
            self.name
        ))
    }
}
