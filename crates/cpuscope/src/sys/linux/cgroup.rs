//! Finding cgroups, and reading one as a target.

use crate::Source;
use crate::decode::cgroup::{self as decode, Hierarchy, Mount};
use crate::error::{Error, ErrorKind, Result};
use crate::model::cpu_time::Times;
use crate::sys::KernelGroup;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

pub(super) fn mounts() -> &'static [Mount] {
    static MOUNTS: OnceLock<Vec<Mount>> = OnceLock::new();
    MOUNTS.get_or_init(|| {
        decode::mounts(&String::from_utf8_lossy(
            &fs::read("/proc/self/mountinfo").unwrap_or_default(),
        ))
    })
}

/// The directory of the cgroup called `name` in `hierarchy`, if it exists.
pub(super) fn directory(mounts: &[Mount], hierarchy: Hierarchy, name: &str) -> Option<PathBuf> {
    let mounts = mounts.iter().filter(|mount| mount.hierarchy == hierarchy);
    mounts
        .filter_map(|mount| mount.directory(name))
        .map(PathBuf::from)
        .find(|directory| is_cgroup(directory))
}

pub(super) fn is_cgroup(directory: &Path) -> bool {
    directory.join("cgroup.procs").exists()
}

pub(super) struct Cgroup {
    /// Where its members are listed.
    directory: PathBuf,
    /// A restart makes a new cgroup under the same path, which counts from zero again.
    inode: u64,
    /// Version 1 may keep usage and quotas in other hierarchies, under the same name.
    usage: Option<PathBuf>,
    quota: PathBuf,
}

impl Cgroup {
    pub fn open(path: &Path) -> Result<Cgroup> {
        let named = |name: &str, order: &[Hierarchy]| {
            order.iter().find_map(|&hierarchy| directory(mounts(), hierarchy, name))
        };
        let by_name = || {
            let name = format!("/{}", path.to_str()?.trim_start_matches('/'));
            named(&name, &[Hierarchy::Cpuacct, Hierarchy::Unified, Hierarchy::Cpu])
        };
        let given = path.canonicalize().ok().filter(|path| is_cgroup(path));
        let directory = given.or_else(by_name).ok_or_else(|| {
            let message = format!(
                "there is no cgroup {}; give its directory, or its name from /proc/PID/cgroup",
                path.display()
            );
            Error::new(ErrorKind::NotFound, message)
        })?;
        let name = mounts().iter().find_map(|mount| mount.name(directory.to_str()?));
        let twin = |order: &[Hierarchy]| named(name.as_deref()?, order);
        let has_usage = read_usage(&directory).is_ok_and(|usage| usage.is_some());
        let usage = if has_usage { Some(directory.clone()) } else { twin(&[Hierarchy::Cpuacct]) };
        let quota = twin(&[Hierarchy::Cpu]).unwrap_or_else(|| directory.clone());
        let inode = directory.metadata().map_or(0, |about| about.ino());
        Ok(Cgroup { directory, inode, usage, quota })
    }

    pub fn quota_directory(&self) -> PathBuf {
        self.quota.clone()
    }

    fn failure(&self, cause: io::Error) -> Error {
        let shown = self.directory.display();
        if cause.kind() == io::ErrorKind::NotFound || cause.raw_os_error() == Some(libc::ENODEV) {
            return Error::new(ErrorKind::Exited, format!("cgroup {shown} has been removed"));
        }
        Error::os(format_args!("read cgroup {shown}"), cause)
    }
}

fn read_usage(directory: &Path) -> io::Result<Option<Times>> {
    let text = |file| fs::read_to_string(directory.join(file));
    match text("cpuacct.usage") {
        Ok(usage) => Ok(decode::usage_v1(&usage, &text("cpuacct.stat")?)),
        Err(_) => Ok(decode::usage_v2(&text("cpu.stat")?)),
    }
}

fn add_members(directory: &Path, pids: &mut Vec<u32>) -> io::Result<()> {
    let listed = fs::read_to_string(directory.join("cgroup.procs"))?;
    // A process of another PID namespace is listed as 0.
    pids.extend(listed.lines().filter_map(|line| line.parse::<u32>().ok()).filter(|&pid| pid != 0));
    for entry in fs::read_dir(directory)?.flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            // It may have just been removed, or be a threaded cgroup, which lists no processes.
            let _ = add_members(&entry.path(), pids);
        }
    }
    Ok(())
}

impl KernelGroup for Cgroup {
    fn source(&self) -> Source {
        Source::Cgroup
    }

    fn total(&mut self) -> Result<Option<Times>> {
        let Some(directory) = &self.usage else { return Ok(None) };
        let times =
            read_usage(directory).and_then(|times| times.ok_or(io::ErrorKind::InvalidData.into()));
        times.map(Some).map_err(|cause| self.failure(cause))
    }

    fn members(&mut self) -> Result<Vec<u32>> {
        let mut pids = Vec::new();
        add_members(&self.directory, &mut pids).map_err(|cause| self.failure(cause))?;
        // Members are asked for after the total, so this vouches for both.
        if !self.directory.metadata().is_ok_and(|about| about.ino() == self.inode) {
            return Err(self.failure(io::ErrorKind::NotFound.into()));
        }
        Ok(pids)
    }
}
