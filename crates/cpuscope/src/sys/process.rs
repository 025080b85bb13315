//! What a backend tells of one pinned process, and of the table of all processes.

use super::ExitHandle;
use crate::Source;
use crate::error::Result;
use crate::model::blocked::ThreadState;
use crate::model::cpu_time::Times;
use crate::model::formula::Precision;
use crate::model::ledger::ChildTimes;
use crate::model::process::Inspect;
use std::sync::Arc;
use std::time::Duration;

pub(crate) trait ThreadWatch: Send + Sync {
    fn state(&self) -> Option<ThreadState>;
}

/// One pinned process.
pub(crate) trait Process: Send + Sync {
    /// Never `Auto`.
    fn source(&self) -> Source;

    fn precision(&self) -> Precision;

    /// Its times, and whether they are final. `Exited` once the OS no longer has them or the
    /// PID belongs to another. This is the hot path: no allocation unless it fails.
    fn read(&mut self) -> Result<(Times, Life)>;

    /// As `ProcessInfo::is_time_disputed`, for the last `read`.
    fn is_time_disputed(&self) -> bool {
        false
    }

    /// Optional detail. Called after a `read`, and only if the process has used CPU.
    fn describe(&mut self) -> Description;

    /// The kernel's high-water mark of its resident memory, as of the last `describe`.
    fn peak_rss_bytes(&self) -> Option<u64> {
        None
    }

    /// The time of the children that it has reaped, as of the last `describe`.
    fn reaped_time(&self) -> Option<Duration> {
        None
    }

    /// Without one, the process is polled.
    fn exit_handle(&self) -> Option<ExitHandle>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Running,
    Ended,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Description {
    pub name: Option<Arc<str>>,
    pub rss_bytes: Option<u64>,
    pub threads: Option<u32>,
}

/// All processes.
pub(crate) trait Table: Inspect + Send {
    /// Never `Auto`.
    fn source(&self) -> Source;

    /// Of each process's own time.
    fn precision(&self) -> Precision;

    /// `None` if the OS credits nobody with the time of children, so that a tree can only be polled.
    fn child_times(&self) -> Option<ChildTimes>;

    /// Called before each round of looks, by each of perhaps many counters at once. A table that
    /// works from a snapshot renews it here, as `System::share_snapshot_since` allows.
    fn refresh(&mut self) -> Result<()> {
        Ok(())
    }

    /// Stands in for `refresh` before a round that looks only at processes that are held, and so
    /// may need no snapshot.
    fn refresh_held(&mut self) -> Result<()> {
        self.refresh()
    }

    /// Keeps the final times of `pid` readable, on a system that has no zombies.
    fn hold(&mut self, _pid: u32) {}

    fn pids(&mut self) -> Result<Vec<u32>>;

    /// Whether `new_pids` works here, so that births can be watched at next to no cost.
    fn tells_new_pids(&self) -> bool {
        false
    }

    /// The numbers that have been given out since the last call, or since the table was made. Some
    /// are of threads, and some of processes that do not show yet. `None` if only `pids` can tell.
    fn new_pids(&mut self) -> Option<std::ops::RangeInclusive<u32>> {
        None
    }

    /// The effective user of `pid`.
    fn user_id(&mut self, _pid: u32) -> Option<u32> {
        None
    }

    /// Whether `pid` has written a title over the arguments that it was started with.
    fn has_title(&mut self, _pid: u32) -> bool {
        false
    }

    /// Each process of a nested PID namespace, as its PID here and its PID there.
    fn nested_pids(&mut self) -> Vec<(u32, u32)> {
        Vec::new()
    }

    /// The form in which two program names are compared.
    fn comparable_name(&self, name: &str) -> String {
        name.to_owned()
    }

    /// The children of `pid` that we may not see, as far as the OS tells of them.
    fn hidden_children(&mut self, _pid: u32) -> Vec<u32> {
        Vec::new()
    }

    /// The cgroups of `pid`, or on macOS its coalition, in any form that can be compared.
    fn cgroups(&mut self, _pid: u32) -> Option<String> {
        None
    }
}
