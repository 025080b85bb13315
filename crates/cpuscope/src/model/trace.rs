//! What a tracer reports about the processes that descend from those it is attached to.
//!
//! A tracer is a second witness beside polling. It misses no process for being brief, but its
//! times are less exact than the kernel's own, and it can lose sight of a process.

use std::sync::Arc;
use std::time::Duration;

/// Something that happened to one process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TraceEvent {
    pub pid: u32,
    /// When it happened, by `System::now`.
    pub at: Duration,
    pub change: Change,
}

/// Each `time` is the CPU time of the process since its birth, if the tracer has timed all of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Change {
    Born {
        parent: u32,
    },
    /// It called `exec`, or else renamed itself.
    Named {
        comm: Arc<str>,
        is_exec: bool,
        time: Option<Duration>,
    },
    /// Its last thread is exiting. The time leaves out the rest of that exit.
    Exited {
        parent: u32,
        time: Option<Duration>,
    },
    /// It runs on, but the tracer will report no more of it or of its later children.
    Detached,
    /// Events of any process may have been lost. The PID means nothing.
    Lost,
}
