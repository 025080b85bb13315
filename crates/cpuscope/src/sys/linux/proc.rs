//! Reading `/proc`.

use crate::decode::proc_stat::{self, Stat, Units};
use crate::decode::program;
use crate::model::process::Names;
use crate::sys::fork::PerProcess;
use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::Errno;
use std::fs::{self, File};
use std::io::Read;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

/// The kernel cuts a process's name to this many bytes.
pub(super) const LONGEST_NAME: usize = 15;

/// Room for all the fields of a `stat` file that we use.
pub(super) type Buffer = [u8; 1024];

pub(super) fn units() -> Units {
    static UNITS: PerProcess<Units> = PerProcess::new();
    *UNITS.get_or_init(|| {
        let units = Units {
            ticks_per_second: rustix::param::clock_ticks_per_second(),
            page_bytes: rustix::param::page_size() as u64,
            has_startcode: true,
        };
        let buffer = &mut [0; _];
        let own = read("/proc/self/stat", buffer).ok().and_then(|bytes| Stat::parse(bytes, units));
        Units { has_startcode: own.is_none_or(|own| own.startcode() != 0), ..units }
    })
}

/// Whether `/proc` is there and numbers processes as our system calls do. One that was mounted
/// for another PID namespace would describe strangers.
pub(super) fn is_ours() -> bool {
    static OURS: PerProcess<bool> = PerProcess::new();
    *OURS.get_or_init(|| {
        fs::read_link("/proc/self")
            .is_ok_and(|link| link.as_os_str() == std::process::id().to_string().as_str())
    })
}

pub(super) fn open(path: &str) -> Result<OwnedFd, Errno> {
    if !is_ours() {
        return Err(Errno::NOENT);
    }
    rustix::io::retry_on_intr(|| {
        rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
    })
}

/// The present contents of a small file that is already open.
pub(super) fn reread(file: impl AsFd, buffer: &mut Buffer) -> Result<&[u8], Errno> {
    let length = rustix::io::retry_on_intr(|| rustix::io::pread(&file, &mut buffer[..], 0))?;
    Ok(&buffer[..length])
}

pub(super) fn read<'a>(path: &str, buffer: &'a mut Buffer) -> Result<&'a [u8], Errno> {
    reread(open(path)?, buffer)
}

/// A file of any length. `fs::read` would take six calls or more for one whose size shows as zero.
pub(super) fn read_whole(path: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    File::from(open(path).ok()?).take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub(super) fn stat(file: impl AsFd, buffer: &mut Buffer) -> Result<Stat<'_>, Errno> {
    Stat::parse(reread(file, buffer)?, units()).ok_or(Errno::BADMSG)
}

/// The entries of a directory that are numbers.
pub(super) fn numbered(directory: &str) -> Result<Vec<u32>, Errno> {
    let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
    let mut entries = RawDir::new(open(directory)?, &mut buffer);
    let mut numbers = Vec::new();
    while let Some(entry) = entries.next() {
        if let Some(number) = proc_stat::number_in(entry?.file_name().to_bytes()) {
            numbers.push(number as u32);
        }
    }
    Ok(numbers)
}

pub(super) fn tids(pid: u32) -> Result<Vec<u32>, Errno> {
    numbered(&format!("/proc/{pid}/task"))
}

/// The children of all the threads of `pid`.
pub(super) fn children(pid: u32) -> Vec<u32> {
    let mut children = Vec::new();
    for tid in tids(pid).unwrap_or_default() {
        let list = read_whole(&format!("/proc/{pid}/task/{tid}/children")).unwrap_or_default();
        let numbers = list.split(|&byte| byte == b' ').filter_map(proc_stat::number_in);
        children.extend(numbers.map(|child| child as u32));
    }
    children
}

/// Whether `/proc` may hide the processes of other users.
pub(super) fn hides_processes() -> bool {
    let mounts = read_whole("/proc/self/mounts").unwrap_or_default();
    String::from_utf8_lossy(&mounts).contains("hidepid=")
}

pub(super) fn thread_group(tid: u32) -> Option<u32> {
    proc_stat::thread_group(read(&format!("/proc/{tid}/status"), &mut [0; _]).ok()?)
}

pub(super) fn arguments(pid: u32) -> Option<Vec<String>> {
    Some(proc_stat::arguments(&read_whole(&format!("/proc/{pid}/cmdline"))?))
}

pub(super) fn names(pid: u32, short: &str) -> Names {
    let executable = fs::read_link(format!("/proc/{pid}/exe")).ok();
    let executable = executable.as_ref().map(|path| path.to_string_lossy());
    program::names(short, LONGEST_NAME, executable.as_deref(), &arguments(pid).unwrap_or_default())
}

pub(super) fn cgroups(pid: u32) -> Option<String> {
    if is_ours() { fs::read_to_string(format!("/proc/{pid}/cgroup")).ok() } else { None }
}
