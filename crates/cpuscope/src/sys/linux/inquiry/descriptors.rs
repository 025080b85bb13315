//! The descriptors of processes, and who is at the other end of one.

use super::netlink;
use crate::model::evidence::Who;
use crate::sys::linux::{proc, threads};
use rustix::fs::{AtFlags, RawDir};
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::OwnedFd;

/// Listeners and standard input are nearly always among the first descriptors of a process. A search
/// tries those of every process before it goes on, and it gives up after the second range.
const SEARCHED: [Range<usize>; 2] = [0..32, 32..1024];

/// One entry of `/proc/PID/fd`.
struct Descriptor<'a> {
    directory: &'a OwnedFd,
    number: &'a CStr,
    /// Such as `pipe:[1234]`, or a path.
    target: &'a [u8],
}

impl Descriptor<'_> {
    /// The permissions of the link show how the descriptor was opened.
    fn is_readable(&self) -> bool {
        let link = rustix::fs::statat(self.directory, self.number, AtFlags::SYMLINK_NOFOLLOW);
        link.is_ok_and(|link| link.st_mode & libc::S_IRUSR != 0)
    }
}

/// Calls `is_wanted` for the descriptors of a process that are at these positions, until it says yes.
fn find(pid: u32, positions: Range<usize>, mut is_wanted: impl FnMut(&Descriptor) -> bool) -> bool {
    let Ok(directory) = proc::open(&format!("/proc/{pid}/fd")) else { return false };
    let (mut listing, mut link) = ([MaybeUninit::uninit(); 2048], [0; 256]);
    let mut entries = RawDir::new(&directory, &mut listing);
    for position in 0..positions.end {
        let Some(Ok(entry)) = entries.next() else { break };
        let number = entry.file_name();
        if position >= positions.start
            && let Ok(length) = rustix::fs::readlinkat_raw(&directory, number, &mut link[..])
            && is_wanted(&Descriptor { directory: &directory, number, target: &link[..length] })
        {
            return true;
        }
    }
    false
}

fn socket_inode(target: &[u8]) -> Option<u64> {
    str::from_utf8(target.strip_prefix(b"socket:[")?.strip_suffix(b"]")?).ok()?.parse().ok()
}

pub(super) fn socket_inodes(pid: u32) -> Vec<u64> {
    let mut inodes = Vec::new();
    find(pid, 0..usize::MAX, |descriptor| {
        inodes.extend(socket_inode(descriptor.target));
        false
    });
    inodes
}

/// Which of several processes that share a descriptor is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Prefer {
    /// A server's master, whose workers have inherited its listener.
    Oldest,
    /// The program that was given the descriptor, and not the manager that has kept a copy.
    Youngest,
}

fn holder(prefer: Prefer, is_wanted: impl Fn(&Descriptor) -> bool) -> Option<u32> {
    let mut pids = proc::numbered("/proc").ok()?;
    if prefer == Prefer::Youngest {
        pids.reverse();
    }
    let search = |positions: Range<usize>| {
        pids.iter().copied().find(|&pid| find(pid, positions.clone(), &is_wanted))
    };
    SEARCHED.into_iter().find_map(search)
}

pub(super) fn listener_holder(inode: u64) -> Option<u32> {
    holder(Prefer::Oldest, |descriptor| socket_inode(descriptor.target) == Some(inode))
}

fn socket_holder(inode: u64) -> Option<u32> {
    holder(Prefer::Youngest, |descriptor| socket_inode(descriptor.target) == Some(inode))
}

pub(super) fn unix_peer(pid: u32) -> Option<u32> {
    let mut inodes = Vec::new();
    find(pid, SEARCHED[0].clone(), |descriptor| {
        let is_standard = matches!(descriptor.number.to_bytes(), b"0" | b"1" | b"2");
        inodes.extend(socket_inode(descriptor.target).filter(|_| !is_standard));
        false
    });
    let mut peers = inodes.iter().filter_map(|&inode| netlink::unix_peer(inode));
    socket_holder(peers.rfind(|peer| !inodes.contains(peer))?)
}

pub(super) fn reader(pid: u32, tid: u64) -> Option<Who> {
    let target = match threads::written_descriptor(pid, tid) {
        Some(number) => {
            let path = format!("/proc/{pid}/fd/{number}");
            rustix::fs::readlink(path, Vec::new()).ok()?.into_bytes()
        }
        None if threads::sleeps_on_a_pipe(pid, tid) => only_pipe_written(pid)?,
        None => return None,
    };
    if target.starts_with(b"/dev/pts/") || target.starts_with(b"/dev/tty") {
        return Some(Who { address: String::from_utf8(target).ok(), ..Who::default() });
    }
    let Some(inode) = socket_inode(&target) else {
        return Some(Who { pid: pipe_reader(&target), ..Who::default() });
    };
    if let Some(peer) = netlink::unix_peer(inode) {
        return Some(Who { pid: socket_holder(peer), ..Who::default() });
    }
    let sockets = netlink::tcp_sockets().unwrap_or_default();
    let Some(ours) = sockets.iter().find(|socket| socket.inode == inode) else {
        return Some(Who::default());
    };
    let theirs =
        sockets.iter().find(|it| it.peer() == ours.address() && it.address() == ours.peer());
    let pid = theirs.and_then(|socket| socket_holder(socket.inode));
    Some(Who { pid, address: Some(ours.peer().to_string()), name: None })
}

/// A shell loop and the `sleep` in it both hold the loop's input, and nothing shows which of them
/// reads it. So this gives the highest ancestor that holds the pipe, whose tree has the reader.
fn pipe_reader(pipe: &[u8]) -> Option<u32> {
    let is_read_end = |it: &Descriptor| it.target == pipe && it.is_readable();
    let parent_of = |pid: u32| {
        let file = proc::open(&format!("/proc/{pid}/stat")).ok()?;
        Some(proc::stat(file, &mut [0; _]).ok()?.parent())
    };
    let session_of = |pid: u32| {
        // SAFETY: the call takes no pointers. It gives 0 for a session that began outside our PID
        // namespace, which rustix's wrapper cannot return.
        unsafe { libc::getsid(pid as libc::pid_t) }
    };
    let mut reader = holder(Prefer::Youngest, is_read_end)?;
    // A manager outside the reader's session keeps descriptors for its services, and reads none.
    while let Some(parent) = parent_of(reader)
        && session_of(parent) == session_of(reader)
        && find(parent, SEARCHED[0].clone(), is_read_end)
    {
        reader = parent;
    }
    Some(reader)
}

/// Where Yama hides which descriptor a thread writes to, it is still certain if the process has
/// only one pipe that it writes to and does not read.
fn only_pipe_written(pid: u32) -> Option<Vec<u8>> {
    let (mut written, mut read) = (Vec::new(), Vec::new());
    find(pid, 0..usize::MAX, |descriptor| {
        if descriptor.target.starts_with(b"pipe:") {
            let ends = if descriptor.is_readable() { &mut read } else { &mut written };
            ends.push(descriptor.target.to_vec());
        }
        false
    });
    written.retain(|pipe| !read.contains(pipe));
    let pipe = written.pop()?;
    written.iter().all(|other| *other == pipe).then_some(pipe)
}
