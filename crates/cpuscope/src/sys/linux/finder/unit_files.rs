//! The unit that a name stands for, by systemd's unit files. A cgroup has only a unit's own name,
//! and neither that of an alias nor that of the timer which starts it.

use super::super::cgroup::read_file;
use crate::decode::cgroup_names::{is_trigger, template_of, triggered_unit};
use std::env;
use std::path::{Path, PathBuf};

/// The directories with the unit files of the system, or of this user. The first has precedence.
pub(super) fn directories(is_of_user: bool) -> Vec<PathBuf> {
    let mut directories: Vec<PathBuf> = Vec::new();
    if is_of_user {
        let below = |variable, path| env::var_os(variable).map(|top| Path::new(&top).join(path));
        directories.extend(below("XDG_RUNTIME_DIR", "systemd/transient"));
        directories.extend(below("HOME", ".config/systemd/user"));
    } else {
        directories.push("/run/systemd/transient".into());
    }
    let kind = if is_of_user { "user" } else { "system" };
    for top in ["/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"] {
        directories.push(format!("{top}/systemd/{kind}").into());
    }
    directories
}

/// The name that the cgroup of the unit `name` would have.
pub(super) fn resolve(name: &str, directories: &[PathBuf]) -> String {
    let name = own_name(name, directories);
    if !is_trigger(&name) {
        return name;
    }
    let text = file_of(&name, directories)
        .and_then(|file| read_file(file.parent()?, file.file_name()?.to_str()?).ok()?);
    own_name(&triggered_unit(&name, &text.unwrap_or_default()), directories)
}

/// An alias is a link to a unit file of another name and the same type.
fn own_name(name: &str, directories: &[PathBuf]) -> String {
    let file =
        file_of(name, directories).filter(|it| it.extension() == Path::new(name).extension());
    let Some(own) = file.as_ref().and_then(|file| file.file_name()?.to_str()) else {
        return name.to_owned();
    };
    match template_of(name) {
        Some((_, instance)) => own.replacen("@.", &format!("@{instance}."), 1),
        None => own.to_owned(),
    }
}

/// The file of a unit or else of its template, with all links followed.
fn file_of(name: &str, directories: &[PathBuf]) -> Option<PathBuf> {
    let find = |name: &str| directories.iter().find_map(|it| it.join(name).canonicalize().ok());
    find(name).or_else(|| find(&template_of(name)?.0))
}
