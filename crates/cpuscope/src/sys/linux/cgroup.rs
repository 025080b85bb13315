//! Finding cgroups, and reading one as a target.

use crate::Source;
use crate::decode::cgroup::{self as decode, Hierarchy, Mount};
use crate::error::{Error, ErrorKind, Result};
use crate::model::cpu_time::Times;
use crate::sys::KernelGroup;
use crate::sys::fork::PerProcess;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

pub(super) fn mounts() -> &'static [Mount] {
    static MOUNTS: PerProcess<Vec<Mount>> = PerProcess::new();
    MOUNTS.get_or_init(|| mounts_in("/proc/self/mountinfo"))
}

/// The mounts that `pid` sees, as paths through its root directory. Only its own user and root
/// may follow those. The kernel names their cgroups from our cgroup namespace, as it does in
/// `/proc/PID/cgroup`, so the two can be compared.
pub(super) fn mounts_of(pid: u32) -> Vec<Mount> {
    let mut mounts = mounts_in(&format!("/proc/{pid}/mountinfo"));
    for mount in &mut mounts {
        mount.point.insert_str(0, &format!("/proc/{pid}/root"));
    }
    mounts
}

fn mounts_in(mountinfo: &str) -> Vec<Mount> {
    decode::mounts(&String::from_utf8_lossy(&fs::read(mountinfo).unwrap_or_default()))
}

/// Whether quotas are kept in a version 1 hierarchy of their own on this machine.
pub(super) fn has_version_1_quotas() -> bool {
    let ours = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    decode::membership(&ours, Hierarchy::Cpu).is_some()
}

/// Whether the machine's top cgroup is mounted, as opposed to a container's own.
pub(super) fn sees_the_root() -> bool {
    // Version 1 has the first file only at the top, and version 2 has the second everywhere else.
    mounts().iter().any(|mount| match mount.hierarchy {
        Hierarchy::Cpu => Path::new(&mount.point).join("release_agent").exists(),
        Hierarchy::Unified if !has_version_1_quotas() => {
            !Path::new(&mount.point).join("cgroup.type").exists()
        }
        _ => false,
    })
}

/// The cgroups directly below `directory`.
pub(super) fn children(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory)?.flatten();
    let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    Ok(directories.map(|entry| entry.path()).collect())
}

/// The topmost cgroups that have a process of their own, of `directory` and those below it.
pub(super) fn occupied(directory: &Path) -> Vec<PathBuf> {
    if read_file(directory, "cgroup.procs").is_ok_and(|pids| pids.is_some_and(|it| !it.is_empty()))
    {
        return vec![directory.to_owned()];
    }
    children(directory).unwrap_or_default().iter().flat_map(|child| occupied(child)).collect()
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

/// `None` if there is no such file. The path may lead through another process's mounts, where
/// anything can be in its place, so the read neither blocks nor goes on without end.
pub(super) fn read_file(directory: &Path, name: &str) -> io::Result<Option<String>> {
    let mut options = fs::OpenOptions::new();
    let file = match options.read(true).custom_flags(libc::O_NONBLOCK).open(directory.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    io::read_to_string(file.take(4096)).map(Some)
}

pub(super) fn quota(directory: &Path) -> io::Result<Option<f64>> {
    if let Some(max) = read_file(directory, "cpu.max")? {
        return Ok(decode::quota(&max));
    }
    match read_file(directory, "cpu.cfs_quota_us")? {
        Some(quota) if !quota.starts_with('-') => {
            let period = read_file(directory, "cpu.cfs_period_us")?.unwrap_or_default();
            Ok(decode::quota(&format!("{quota} {period}")))
        }
        _ => Ok(None),
    }
}

pub(super) struct Cgroup {
    /// Where its members are listed.
    directory: PathBuf,
    /// A restart makes a new cgroup under the same path, which counts from zero again.
    inode: u64,
    /// Version 1 may keep usage, quotas and memory in other hierarchies, under the same name.
    pub usage: Option<PathBuf>,
    /// `None` if the hierarchy with the quotas has no such cgroup. Its members may still have
    /// quotas there, each under another name.
    pub quota: Option<PathBuf>,
    pub memory: Option<PathBuf>,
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
        let has_quota_file = |file| directory.join(file).exists();
        let quota = if has_quota_file("cpu.max")
            || has_quota_file("cpu.cfs_quota_us")
            || !has_version_1_quotas()
        {
            Some(directory.clone())
        } else {
            twin(&[Hierarchy::Cpu])
        };
        let memory = twin(&[Hierarchy::Memory]).or_else(|| Some(directory.clone()));
        let inode = directory.metadata().map_or(0, |about| about.ino());
        Ok(Cgroup { directory, inode, usage, quota, memory })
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

/// The processes in the cgroup in `directory` and in those below it.
pub(super) fn members(directory: &Path) -> io::Result<Vec<u32>> {
    let mut pids = Vec::new();
    add_members(directory, &mut pids)?;
    Ok(pids)
}

fn add_members(directory: &Path, pids: &mut Vec<u32>) -> io::Result<()> {
    let listed = fs::read_to_string(directory.join("cgroup.procs"))?;
    // A process of another PID namespace is listed as 0.
    pids.extend(listed.lines().filter_map(|line| line.parse::<u32>().ok()).filter(|&pid| pid != 0));
    for child in children(directory)? {
        // It may have just been removed, or be a threaded cgroup, which lists no processes.
        let _ = add_members(&child, pids);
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
        let pids = members(&self.directory).map_err(|cause| self.failure(cause))?;
        // Callers read the total first, so this shows that it came from the same cgroup too.
        if !self.directory.metadata().is_ok_and(|about| about.ino() == self.inode) {
            return Err(self.failure(io::ErrorKind::NotFound.into()));
        }
        Ok(pids)
    }
}
