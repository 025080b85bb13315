//! Which unit or container a process or a cgroup belongs to.

use super::cgroup_names::{SHORT_ID_LENGTH, container_id, unit_of};
use std::sync::Arc;

/// The container of the process, or else its innermost unit.
pub(crate) fn owner_of_process(cgroups: &str) -> Option<Owner> {
    let paths = |wanted: &'static str| {
        cgroups.lines().filter_map(move |line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            (controllers == wanted).then_some(path)
        })
    };
    // On version 1, only systemd's own hierarchy is sure to go down to the unit.
    paths("name=systemd").chain(paths("")).chain(paths("cpuacct")).find_map(owner_of_cgroup)
}

/// A unit, a container or another cgroup, under whose name time is listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Owner {
    pub name: Arc<str>,
    pub is_slice: bool,
    /// The path of its cgroup, if it is a container.
    pub container: Option<Arc<str>>,
}

impl Owner {
    fn named(name: &str) -> Owner {
        Owner { name: name.into(), is_slice: false, container: None }
    }
}

/// A cgroup that is in no unit or container goes by its path, which is empty for the root.
pub(crate) fn owner_of_account(path: &str) -> Owner {
    match unit_of(path).filter(|unit| unit.name.ends_with(".slice")) {
        Some(slice) => Owner { is_slice: true, ..Owner::named(&distinct_name(slice.name, path)) },
        None if path.is_empty() => Owner::named("(root cgroup)"),
        None => owner_of_cgroup(path).unwrap_or_else(|| Owner::named(path)),
    }
}

/// What the container whose cgroup has this path is called in a list. Each user and each engine can
/// have one of the same `name`, so the id stays.
pub(crate) fn container_label(path: &str, name: Option<String>) -> String {
    let id = container_id(path).map_or("", |id| &id[..SHORT_ID_LENGTH]);
    match name {
        Some(name) => format!("container {name} ({id})"),
        None => format!("container {id}"),
    }
}

/// The system and each user can all have a `dbus.service`, so a user's unit has the uid added.
fn distinct_name(unit: &str, path: &str) -> String {
    let mut ancestors = path.rsplit('/').skip(1);
    match ancestors.find_map(|it| it.strip_prefix("user@")?.strip_suffix(".service")) {
        Some(uid) => format!("{unit} (user {uid})"),
        None => unit.to_owned(),
    }
}

/// A unit or container can make cgroups of its own, so the ancestors of `path` are tried too.
fn owner_of_cgroup(mut path: &str) -> Option<Owner> {
    loop {
        if container_id(path).is_some() {
            return Some(Owner {
                container: Some(path.into()),
                ..Owner::named(&container_label(path, None))
            });
        }
        // A slice only groups units.
        if let Some(unit) = unit_of(path).filter(|unit| !unit.name.ends_with(".slice")) {
            return Some(Owner::named(&distinct_name(unit.name, path)));
        }
        path = path.rsplit_once('/')?.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owner_is_the_container_or_the_innermost_unit() {
        let id = "0123456789abcdef".repeat(4);
        let container = Some("container 0123456789ab");
        for (cgroups, expected) in [
            ("0::/system.slice/cron.service\n", Some("cron.service")),
            ("0::/system.slice/udevd.service/udev\n", Some("udevd.service")),
            (
                "0::/user.slice/user-7.slice/user@7.service/app.slice/a.scope\n",
                Some("a.scope (user 7)"),
            ),
            (
                "2:cpu:/system.slice\n1:name=systemd:/system.slice/a.service\n0::/\n",
                Some("a.service"),
            ),
            ("1:name=systemd:/\n0::/system.slice/a.service\n", Some("a.service")),
            ("0::/system.slice/docker-ID.scope/system.slice/cron.service\n", container),
            ("0::/system.slice/containerd.service/pod.slice:cri-containerd:ID\n", container),
            ("0::/system.slice\n", None),
            ("0::/\n", None),
            ("", None),
        ] {
            let owner = owner_of_process(&cgroups.replace("ID", &id));
            assert_eq!(owner.as_ref().map(|owner| &*owner.name), expected, "{cgroups}");
        }
    }
}
