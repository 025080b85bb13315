//! Linux's answers to an inquiry, from `/proc` and `sock_diag`.

mod descriptors;
mod netlink;

use super::proc;
use crate::decode::{locks, proc_stat};
use crate::model::evidence::{BlindSpot, Runtime, Who};
use crate::model::sockets::{TcpSocket, Traffic};
use crate::sys::{Inquiry, ProcessCounts};
use rustix::io::Errno;
use rustix::process::Pid;
use std::time::Duration;

/// How the executables of runtimes begin.
const RUNTIMES: [(&str, Runtime); 4] = [
    ("python", Runtime::Python),
    ("java", Runtime::Java),
    ("node", Runtime::Node),
    ("ruby", Runtime::Ruby),
];

/// A process can give itself a name of any length, and a sentence has room for this many characters.
const LONGEST_NAME: usize = 64;

pub(super) struct ProcInquiry;

impl Inquiry for ProcInquiry {
    fn counts(&self, pid: u32) -> Option<ProcessCounts> {
        let buffer = &mut [0; _];
        let stat = proc::stat(proc::open(&format!("/proc/{pid}/stat")).ok()?, buffer).ok()?;
        let (faults, reaped_faults) = stat.minor_and_major_faults();
        let parent = stat.parent();
        let io = proc::read(&format!("/proc/{pid}/io"), buffer).unwrap_or_default();
        let [read, written] = ["read_bytes:", "write_bytes:"].map(|key| proc_stat::value(io, key));
        let storage_bytes = read.zip(written).map(<[u64; 2]>::from);
        Some(ProcessCounts { parent, faults, reaped_faults, storage_bytes })
    }

    fn program(&self, pid: u32) -> Option<(String, Runtime)> {
        let comm = super::threads::name(pid, pid.into())?;
        let names = proc::names(pid, &comm);
        let is_run_by = |runtime: &str| {
            let mut all = names.aliases.iter().map(String::as_str).chain([&*names.shown]);
            let is_version =
                |rest: &str| !rest.starts_with(|c: char| c.is_alphabetic() || c == '_');
            all.any(|name| name.strip_prefix(runtime).is_some_and(is_version))
        };
        let runtime = RUNTIMES.iter().find(|(name, _)| is_run_by(name));
        let name = names.shown.chars().take(LONGEST_NAME).collect();
        Some((name, runtime.map_or(Runtime::Native, |&(_, runtime)| runtime)))
    }

    fn pids(&self) -> Vec<u32> {
        proc::numbered("/proc").unwrap_or_default()
    }

    fn children(&self, pid: u32, tid: u64) -> Vec<u32> {
        let list =
            proc::read_whole(&format!("/proc/{pid}/task/{tid}/children")).unwrap_or_default();
        String::from_utf8_lossy(&list).split(' ').filter_map(|word| word.parse().ok()).collect()
    }

    fn nice(&self, tid: u64) -> i32 {
        let Some(thread) = Pid::from_raw(tid as i32) else { return 0 };
        // SAFETY: the call takes no pointers. The C library's wrapper is a stub in musl.
        let policy = unsafe { libc::syscall(libc::SYS_sched_getscheduler, tid as libc::pid_t) };
        if policy == libc::c_long::from(libc::SCHED_IDLE) {
            return 20;
        }
        rustix::process::getpriority_process(Some(thread)).unwrap_or_default()
    }

    fn stolen_time(&self) -> Option<Duration> {
        let (stolen, _) = proc_stat::stolen_and_busy(proc::read("/proc/stat", &mut [0; _]).ok()?)?;
        Some(proc::units().duration(stolen))
    }

    fn blind_spot(&self, pid: u32) -> Option<BlindSpot> {
        let network_of =
            |process: &str| rustix::fs::readlink(format!("/proc/{process}/ns/net"), Vec::new());
        match network_of(&pid.to_string()) {
            Ok(network) => (Ok(network) != network_of("self")).then_some(BlindSpot::OtherNetwork),
            Err(Errno::ACCESS | Errno::PERM) if rustix::process::geteuid().is_root() => {
                Some(BlindSpot::Capability)
            }
            Err(Errno::ACCESS | Errno::PERM) => {
                // The kernel gives a process's files to root once the process has changed its user.
                let owner = rustix::fs::stat(format!("/proc/{pid}/stat")).ok()?.st_uid;
                Some(if owner == 0 { BlindSpot::OnlyRoot } else { BlindSpot::OtherUser })
            }
            Err(_) => None,
        }
    }

    fn is_event_loop(&self, pid: u32, tid: u64) -> bool {
        super::threads::sleeps_in_epoll(pid, tid)
    }

    fn socket_inodes(&self, pid: u32) -> Vec<u64> {
        descriptors::socket_inodes(pid)
    }

    fn tcp_sockets(&self) -> Option<Vec<TcpSocket>> {
        netlink::tcp_sockets()
    }

    fn traffic(&self, sockets: &[TcpSocket]) -> Vec<(u64, Traffic)> {
        netlink::traffic(sockets)
    }

    fn listener_holder(&self, inode: u64) -> Option<u32> {
        descriptors::listener_holder(inode)
    }

    fn reader(&self, pid: u32, tid: u64) -> Option<Who> {
        descriptors::reader(pid, tid)
    }

    fn unix_peer(&self, pid: u32) -> Option<u32> {
        descriptors::unix_peer(pid)
    }

    fn lock_holder(&self, pid: u32) -> Option<u32> {
        locks::holder(&String::from_utf8_lossy(&proc::read_whole("/proc/locks")?), pid)
    }
}
