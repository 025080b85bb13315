//! What a backend tells of the children of this process, such as a command that it has launched.

use super::KernelGroup;
use crate::error::Result;
use crate::model::cpu_time::CpuTime;
use std::process::ExitStatus;
use std::sync::Arc;

pub(crate) struct Launch {
    pub child: Arc<dyn Child>,
    /// The job that the command was put into, where there are jobs.
    pub account: Option<Box<dyn KernelGroup>>,
}

/// What is known of a child of ours once it has been waited for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ExitUsage {
    /// Its own time, with that of the children it reaped where the OS adds those. `None` if the
    /// OS does not tell the truth about it.
    pub cpu: Option<CpuTime>,
    /// The most memory that one of those processes held.
    pub peak_rss_bytes: Option<u64>,
}

/// The children of this process, whoever in it started them.
pub(crate) struct OwnChildren {
    /// Those that have not been waited for. `None` if they cannot be listed, or leave no trace.
    pub pids: Option<Vec<u32>>,
    /// The time of all those that have been waited for, and the highest of their peaks.
    pub reaped: CpuTime,
    pub peak_rss_bytes: u64,
}

/// A command that we launched. Dropping it leaves the command running.
pub(crate) trait Child: Send + Sync {
    fn pid(&self) -> u32;

    /// Whether the command's orphans become children of this process.
    fn adopts_orphans(&self) -> bool;

    /// Waits for `pid`, which is the command or an adopted orphan, if it has exited. Never
    /// blocks. For the command it gives the same answer again on later calls.
    fn collect(&self, pid: u32) -> Option<ExitUsage>;

    /// The command's status, if `collect` or `wait` has seen it exit.
    fn status(&self) -> Option<ExitStatus>;

    /// Blocks until the command exits, without keeping other threads out of `collect`.
    fn wait(&self) -> Result<ExitStatus>;

    /// Whether a request to terminate has ended the command, or came when it had already ended.
    fn interrupted(&self) -> bool;

    /// A child of ours that only listens for signals, and is no part of the command's tree.
    fn witness_pid(&self) -> Option<u32> {
        None
    }

    /// The peak memory that the command began with. `collect` cannot report one that is no higher.
    fn inherited_rss_bytes(&self) -> u64 {
        0
    }

    fn died_of_ctrl_c(&self) -> bool {
        false
    }
}
