//! The flags of a counter, and the kinds of target.

use crate::status::{CPUSCOPE_INVALID_INPUT, Failure};
use cpuscope::{By, CounterBuilder, Remedy, Target};
use std::ffi::CStr;
use std::path::PathBuf;

/// A flag of a counter: include all descendants, even short-lived and orphaned ones.
/// Windows can miss those, and `is_complete` then says so.
pub const CPUSCOPE_TREE: u32 = 1;
/// A flag of a counter: wait for a target that is not there, and find it again after a restart.
/// While nothing matches, a reading is `CPUSCOPE_NOT_FOUND`. It changes nothing for a PID.
pub const CPUSCOPE_FOLLOW: u32 = 2;
/// A flag of a counter: tell the time spent waiting, throttled and blocked. It reads every thread.
pub const CPUSCOPE_WHY: u32 = 4;
/// A flag of a counter: a row for each thread. A counter has at most one `CPUSCOPE_BY_` flag.
pub const CPUSCOPE_BY_THREAD: u32 = 0x100;
/// A flag of a counter: a row for all the threads whose names differ only in their numbering.
pub const CPUSCOPE_BY_POOL: u32 = 0x200;
/// A flag of a counter: a row for each process.
pub const CPUSCOPE_BY_PROCESS: u32 = 0x400;
/// A flag of a counter: a row for all the processes of one name.
pub const CPUSCOPE_BY_PROGRAM: u32 = 0x800;

/// A kind of target: the processes that answer to a whole name, such as "postgres", summed.
pub const CPUSCOPE_TARGET_NAME: u32 = 1;
/// A kind of target: the processes whose PIDs are in a file.
pub const CPUSCOPE_TARGET_PID_FILE: u32 = 2;
/// A kind of target: a cgroup and those below it, by its path (Linux).
pub const CPUSCOPE_TARGET_CGROUP: u32 = 3;
/// A kind of target: a systemd unit (Linux).
pub const CPUSCOPE_TARGET_UNIT: u32 = 4;
/// A kind of target: a Docker, Podman or Kubernetes container, by its name or id (Linux).
pub const CPUSCOPE_TARGET_CONTAINER: u32 = 5;
/// A kind of target: the processes of a user, by name or uid (Linux and macOS).
pub const CPUSCOPE_TARGET_USER: u32 = 6;

fn invalid(message: String) -> Failure {
    Failure::new(CPUSCOPE_INVALID_INPUT, message)
}

pub(crate) fn builder(target: Target, flags: u32) -> Result<CounterBuilder, Failure> {
    let by = match flags & !(CPUSCOPE_TREE | CPUSCOPE_FOLLOW | CPUSCOPE_WHY) {
        0 => By::None,
        CPUSCOPE_BY_THREAD => By::Thread,
        CPUSCOPE_BY_POOL => By::Pool,
        CPUSCOPE_BY_PROCESS => By::Process,
        CPUSCOPE_BY_PROGRAM => By::Program,
        _ => {
            return Err(invalid(format!(
                "flags {flags:#x} are unknown; use CPUSCOPE_TREE, CPUSCOPE_FOLLOW, CPUSCOPE_WHY \
                 and at most one CPUSCOPE_BY_ flag"
            )));
        }
    };
    let has = |flag: u32| flags & flag != 0;
    let builder = target.counter().by(by);
    Ok(builder.tree(has(CPUSCOPE_TREE)).follow(has(CPUSCOPE_FOLLOW)).why(has(CPUSCOPE_WHY)))
}

pub(crate) fn flag_of(remedy: Option<Remedy>) -> u32 {
    match remedy {
        Some(Remedy::Tree) => CPUSCOPE_TREE,
        Some(Remedy::Follow) => CPUSCOPE_FOLLOW,
        _ => 0,
    }
}

pub(crate) fn target(kind: u32, text: &CStr) -> Result<Target, Failure> {
    if text.is_empty() {
        return Err(invalid("`target` must not be empty".into()));
    }
    match kind {
        CPUSCOPE_TARGET_NAME => Ok(Target::name(utf8(text)?)),
        CPUSCOPE_TARGET_PID_FILE => Ok(Target::pid_file(path(text)?)),
        CPUSCOPE_TARGET_CGROUP => Ok(Target::cgroup(path(text)?)),
        CPUSCOPE_TARGET_UNIT => Ok(Target::unit(utf8(text)?)),
        CPUSCOPE_TARGET_CONTAINER => Ok(Target::container(utf8(text)?)),
        CPUSCOPE_TARGET_USER => Ok(Target::user(utf8(text)?)),
        _ => Err(invalid(format!("kind {kind} is unknown; use a CPUSCOPE_TARGET_ constant"))),
    }
}

fn utf8(text: &CStr) -> Result<&str, Failure> {
    text.to_str().map_err(|_| invalid(format!("`target` must be UTF-8, and {text:?} is not")))
}

/// A Unix path is any bytes.
#[cfg(unix)]
fn path(text: &CStr) -> Result<PathBuf, Failure> {
    use std::os::unix::ffi::OsStrExt;
    Ok(std::ffi::OsStr::from_bytes(text.to_bytes()).into())
}

#[cfg(not(unix))]
fn path(text: &CStr) -> Result<PathBuf, Failure> {
    utf8(text).map(PathBuf::from)
}
