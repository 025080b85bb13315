//! What an OS can tell of the reasons that a target is held back, beyond the states of its threads.
//!
//! All of it is read from outside. Nothing here connects to a socket or reads a process's memory.

use crate::model::evidence::{BlindSpot, Runtime, Who};
use crate::model::sockets::{TcpSocket, Traffic};
use std::time::Duration;

/// The counts of a process since its birth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ProcessCounts {
    pub parent: u32,
    /// Minor and major page faults: its own, and those of the children that it has reaped.
    pub faults: [u64; 2],
    pub reaped_faults: [u64; 2],
    /// The bytes read from storage and written to it, with those of the children that it has reaped.
    pub storage_bytes: Option<[u64; 2]>,
}

pub(crate) trait Inquiry: Send + Sync {
    fn counts(&self, pid: u32) -> Option<ProcessCounts>;

    /// The name that a process is shown by, and what runs its code.
    fn program(&self, pid: u32) -> Option<(String, Runtime)>;

    fn pids(&self) -> Vec<u32>;

    fn children(&self, pid: u32, tid: u64) -> Vec<u32>;

    /// The nice value of a thread, with 20 for `SCHED_IDLE`.
    fn nice(&self, tid: u64) -> i32;

    /// The time for which a hypervisor has had the machine's CPUs.
    fn stolen_time(&self) -> Option<Duration>;

    /// What keeps us from seeing why a process sleeps, or from seeing its connections.
    fn blind_spot(&self, pid: u32) -> Option<BlindSpot>;

    /// Whether a thread sleeps in `epoll`, and so may wait for any of many descriptors.
    fn is_event_loop(&self, pid: u32, tid: u64) -> bool;

    /// The inodes of the sockets that a process has open.
    fn socket_inodes(&self, pid: u32) -> Vec<u64>;

    /// Every TCP socket in our network namespace that listens, connects or is connected.
    fn tcp_sockets(&self) -> Option<Vec<TcpSocket>>;

    /// The traffic of those of `sockets` that are still there, by inode.
    fn traffic(&self, sockets: &[TcpSocket]) -> Vec<(u64, Traffic)>;

    /// The server that has a listening socket open. This may look at the descriptors of every process.
    fn listener_holder(&self, inode: u64) -> Option<u32>;

    /// Who should be reading what a thread is blocked in writing. The name is left out, and so is
    /// all else if no reader is found. It is `None` if the thread was not caught in a write.
    fn reader(&self, pid: u32, tid: u64) -> Option<Who>;

    /// Another process that this one is connected to by a Unix socket, other than for its standard
    /// streams.
    fn unix_peer(&self, pid: u32) -> Option<u32>;

    /// The process that holds the file lock that a process waits for.
    fn lock_holder(&self, pid: u32) -> Option<u32>;
}
