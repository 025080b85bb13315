//! The names that systemd and container engines give to cgroups.

/// The kinds of systemd unit that have a cgroup.
const UNIT_SUFFIXES: [&str; 6] = [".service", ".scope", ".slice", ".socket", ".mount", ".swap"];

/// Every engine writes a container's id as this many hexadecimal digits.
const ID_LENGTH: usize = 64;

/// Engines show this many digits of an id, and accept them in its place.
pub(crate) const SHORT_ID_LENGTH: usize = 12;

/// A unit of this machine's systemd, or of the systemd of one of its users.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unit<'a> {
    pub name: &'a str,
    pub is_of_user: bool,
}

fn has_unit_suffix(name: &str) -> bool {
    UNIT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// A unit's name or pattern as `systemctl` reads it, where `nginx` is `nginx.service`.
pub(crate) fn whole_unit_name(name: &str) -> String {
    let is_whole = has_unit_suffix(name) || is_trigger(name) || name.ends_with(".target");
    if is_whole || is_pattern(name) { name.to_owned() } else { format!("{name}.service") }
}

pub(crate) fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// Whether the unit runs nothing itself, but starts another.
pub(crate) fn is_trigger(name: &str) -> bool {
    name.ends_with(".timer") || name.ends_with(".path")
}

/// The unit that the trigger `name` starts, given its unit file.
pub(crate) fn triggered_unit(name: &str, file: &str) -> String {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let instance = stem.split_once('@').map_or("", |(_, instance)| instance);
    let mut settings = file.lines().filter_map(|line| line.split_once('='));
    match settings.find(|(key, _)| key.trim() == "Unit") {
        Some((_, unit)) => unit.trim().replace("%i", instance),
        None => format!("{stem}.service"),
    }
}

/// For `work@1.service`: its template `work@.service`, and its instance `1`.
pub(crate) fn template_of(name: &str) -> Option<(String, &str)> {
    let (prefix, rest) = name.split_once('@')?;
    let (instance, suffix) = rest.rsplit_once('.')?;
    Some((format!("{prefix}@.{suffix}"), instance))
}

/// For a pattern of all the instances of a template, such as `work@*`: the slice that systemd puts
/// them in unless it is told otherwise.
pub(crate) fn slice_of_instances(pattern: &str, is_of_user: bool) -> Option<String> {
    let prefix = pattern.trim_end_matches(".service").strip_suffix("@*")?;
    let parent = if is_of_user { "app" } else { "system" };
    // A dash in the name of a slice stands for a level of the tree.
    Some(format!("{parent}-{}.slice", prefix.replace('-', "\\x2d")))
}

/// The unit whose cgroup has this path. The units of a systemd inside a container are not ours.
pub(crate) fn unit_of(path: &str) -> Option<Unit<'_>> {
    let (ancestors, leaf) = path.rsplit_once('/')?;
    let mut is_of_user = false;
    for ancestor in ancestors.split('/') {
        if ancestor.starts_with("user@") {
            is_of_user = true;
        } else if container_id(ancestor).is_some()
            || ancestor == "lxc"
            || ancestor.starts_with("lxc.")
            || (has_unit_suffix(ancestor) && !ancestor.ends_with(".slice"))
        {
            return None;
        }
    }
    // systemd puts `_` before a name that could be taken for one of the kernel's files.
    let name = leaf.strip_prefix('_').unwrap_or(leaf);
    has_unit_suffix(name).then_some(Unit { name, is_of_user })
}

pub(crate) fn is_hexadecimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The id of the container whose cgroup has this path. The cgroupfs driver names it `ID` or
/// `ENGINE-ID`, and the systemd driver `ENGINE-ID.scope` or `SLICE:ENGINE:ID`.
pub(crate) fn container_id(path: &str) -> Option<&str> {
    let leaf = path.rsplit('/').next()?;
    let id = leaf.strip_suffix(".scope").unwrap_or(leaf).rsplit(['-', ':']).next()?;
    // Podman and CRI-O keep a container's monitor in another cgroup with the same id.
    let is_container = id.len() == ID_LENGTH && is_hexadecimal(id) && !leaf.contains("conmon");
    is_container.then_some(id)
}

/// The uid of the user whose own systemd manages the cgroup with this path.
pub(crate) fn user_of(path: &str) -> Option<u32> {
    path.split('/').find_map(|it| it.strip_prefix("user@")?.strip_suffix(".service")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_engine_and_driver_gives_the_id() {
        let id = "0123456789abcdef".repeat(4);
        let pod = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1f_2e.slice";
        let rootless = "user.slice/user-1000.slice/user@1000.service/user.slice";
        for (layout, is_container) in [
            ("/docker/ID".to_owned(), true),
            ("/system.slice/docker-ID.scope".to_owned(), true),
            ("/machine.slice/libpod-ID.scope".to_owned(), true),
            ("/libpod_parent/libpod-ID".to_owned(), true),
            (format!("/{rootless}/libpod-ID.scope"), true),
            ("/kubepods/burstable/pod1f-2e/ID".to_owned(), true),
            ("/kubepods/besteffort/pod1f-2e/crio-ID".to_owned(), true),
            (format!("/{pod}/cri-containerd-ID.scope"), true),
            (format!("/{pod}/crio-ID.scope"), true),
            (
                "/system.slice/containerd.service/kubepods-pod1f.slice:cri-containerd:ID"
                    .to_owned(),
                true,
            ),
            (format!("/{pod}/crio-conmon-ID.scope"), false),
            ("/machine.slice/libpod-conmon-ID.scope".to_owned(), false),
            ("/machine.slice/libpod-ID.scope/container".to_owned(), false),
            ("/machine.slice/machine-libpod_pod_ID.slice".to_owned(), false),
        ] {
            let path = layout.replace("ID", &id);
            assert_eq!(container_id(&path), is_container.then_some(&*id), "{layout}");
        }
    }

    #[test]
    fn a_unit_is_of_the_system_or_of_a_user_and_never_of_a_container() {
        let unit = |name, is_of_user| Some(Unit { name, is_of_user });
        let in_docker = format!("/docker/{}/system.slice/cron.service", "a".repeat(64));
        for (path, expected) in [
            ("/system.slice/cron.service", unit("cron.service", false)),
            ("/system.slice/_cpu.service", unit("cpu.service", false)),
            (
                "/system.slice/system-getty.slice/getty@tty1.service",
                unit("getty@tty1.service", false),
            ),
            ("/user.slice/user-7.slice/user@7.service", unit("user@7.service", false)),
            (
                "/user.slice/user-7.slice/user@7.service/app.slice/a.service",
                unit("a.service", true),
            ),
            ("/system.slice/systemd-udevd.service/udev", None),
            ("/machine.slice/machine-a.scope/payload/system.slice/cron.service", None),
            ("/lxc.payload.web/system.slice/cron.service", None),
            (&in_docker, None),
        ] {
            assert_eq!(unit_of(path), expected, "{path}");
        }
    }
}
