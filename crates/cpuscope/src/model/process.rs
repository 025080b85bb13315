//! What can be known of one process at one moment.

use super::cpu_time::{CpuTime, Times};
use crate::error::Result;
use std::sync::Arc;
use std::time::Duration;

/// A process, as opposed to a PID, which may be reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ProcessId {
    pub pid: u32,
    /// When it started, in any unit that orders processes by age. It survives `exec`.
    pub start: u64,
}

/// One row of the process table. What an OS does not have keeps its default.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProcessInfo {
    pub id: ProcessId,
    pub parent: u32,
    pub session: u32,
    pub group: u32,
    /// The name that the table itself holds, which may be cut short.
    pub comm: Arc<str>,
    /// Changes when the process loads another program. It is zero whenever that cannot be seen.
    pub image: u64,
    pub own: Times,
    /// `own` is sampled at clock ticks, and Windows' count of its cycles disagrees.
    pub is_time_disputed: bool,
    /// Its `cutime` and `cstime`: the time of the children that it has waited for, and of theirs.
    pub reaped: CpuTime,
    /// Changes when it reaps a child, even one too brief to move `reaped`.
    pub reap_mark: u64,
    /// Reaping it is sure to change its parent's `reap_mark`.
    pub marks_its_reaper: bool,
    /// The kernel reaps its children for it, and credits nobody with their time.
    pub ignores_sigchld: bool,
    /// It has not called `exec` since it was forked.
    pub is_fork: bool,
    /// It is in the middle of an `exec`, so its arguments are not in place yet.
    pub is_loading: bool,
    /// Its main thread waits for something other than a CPU or a disk.
    pub is_asleep: bool,
    /// Its main thread has begun to exit.
    pub is_exiting: bool,
    /// It is a zombie, and its times are final.
    pub exited: bool,
    /// It is a zombie whose parent may or may not have been credited with its time yet.
    pub is_being_reaped: bool,
    pub threads: u32,
    pub rss_bytes: Option<u64>,
    /// Its page faults, where its resident memory cannot grow without one.
    pub faults: Option<u64>,
}

impl ProcessInfo {
    /// What its parent's `cutime` would grow by if it were reaped now.
    pub fn time_with_reaped(&self) -> Duration {
        self.own.total + self.reaped.total()
    }

    /// Whether the process has called `exec`, or has renamed itself, since `earlier`.
    pub fn has_another_program_than(&self, earlier: &ProcessInfo) -> bool {
        self.comm != earlier.comm || (self.image != earlier.image && self.image != 0)
    }

    /// Whether only its arguments can show if the process has called `exec` since it had `faults`.
    /// The image of another user's process is hidden, but no `exec` is without page faults.
    pub fn may_hide_an_exec(&self, faults: Option<u64>) -> bool {
        self.image == 0 && self.faults != faults && !self.is_fork && !self.is_exiting
    }
}

/// Which program used the time between two looks at a process that called `exec` in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SideOfExec {
    Before,
    After,
    Unknown,
}

impl SideOfExec {
    /// If just one of the two programs was found running, the time is taken to be that one's.
    pub fn of(was_asleep: bool, is_asleep: bool) -> SideOfExec {
        match (was_asleep, is_asleep) {
            (false, true) => SideOfExec::Before,
            (true, false) => SideOfExec::After,
            _ => SideOfExec::Unknown,
        }
    }
}

/// The cheapest look at a PID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClockProbe {
    /// The CPU time of whichever process has the PID. If that has not moved, the process has
    /// done nothing: it has not forked, reaped, exited or been replaced.
    Time(Duration),
    /// No process has the PID.
    Gone,
    /// Only a full lookup can tell.
    Unknown,
}

/// A full look at a PID.
#[derive(Clone, Debug)]
pub(crate) enum Lookup {
    Found(ProcessInfo),
    /// A process has the PID, but we may not see it. Windows hides none.
    #[cfg_attr(windows, allow(dead_code))]
    Hidden,
    Gone,
}

/// The names that a process goes by.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Names {
    /// The whole name of its program, or of the script that it interprets.
    pub shown: Arc<str>,
    /// Other names that find it, such as the interpreter's.
    pub aliases: Vec<String>,
}

/// A way to look at processes.
pub(crate) trait Inspect {
    fn probe_clock(&mut self, pid: u32) -> ClockProbe;

    /// Fails only for reasons of our own, such as having run out of descriptors.
    fn inspect(&mut self, pid: u32) -> Result<Lookup>;

    /// A lookup that somebody has made since the process's clock came to show `time`.
    fn recall(&self, _pid: u32, _time: Duration) -> Option<ProcessInfo> {
        None
    }

    fn names(&mut self, info: &ProcessInfo) -> Names;

    /// The arguments of `pid`, with the program first.
    fn arguments(&mut self, pid: u32) -> Option<Vec<String>>;

    /// The kernel's high-water mark of the resident memory of `pid`, since its last `exec`.
    fn peak_rss_bytes(&mut self, _pid: u32) -> Option<u64> {
        None
    }

    /// How long ago the process started, sleep included.
    fn age(&mut self, info: &ProcessInfo) -> Option<Duration>;
}
