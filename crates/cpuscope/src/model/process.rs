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
    /// Changes when the process loads another program, if the OS lets us see that.
    pub image: u64,
    pub own: Times,
    /// The time of the children that it has waited for, and of theirs.
    pub reaped: CpuTime,
    /// Changes at every reap, even one too small to move `reaped`.
    pub reap_mark: u64,
    /// Its children vanish when they exit, and nobody is credited with their time.
    pub ignores_sigchld: bool,
    /// Dead but still listed. Its times are final.
    pub exited: bool,
    pub threads: u32,
    pub rss_bytes: Option<u64>,
}

/// The cheapest look at a PID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClockProbe {
    /// The CPU time of whichever process has the PID. If that has not moved, the process has
    /// done nothing: it has not forked, reaped, exited or been replaced.
    Time(Duration),
    /// No process has the PID.
    Gone,
    /// Only a full look can tell.
    Unknown,
}

/// A full look at a PID.
#[derive(Clone, Debug)]
pub(crate) enum Lookup {
    Found(ProcessInfo),
    /// A process has the PID, but we may not see it.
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

    /// A full look that somebody has taken since the process's time became `time`.
    fn recall(&self, _pid: u32, _time: Duration) -> Option<ProcessInfo> {
        None
    }

    fn names(&mut self, info: &ProcessInfo) -> Names;
}
