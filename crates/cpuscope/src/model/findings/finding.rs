//! One answer to "what held it back?".

use crate::model::evidence::Who;
use std::fmt;

/// What a [`Finding`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// A thread, or every CPU that the target may use, is always running.
    Busy,
    /// It is busy, and mostly in the kernel.
    Kernel,
    /// Several threads share the work, and just one at a time is runnable.
    Serial,
    /// A CPU quota throttles it.
    Quota,
    /// It waits for a CPU.
    Cpu,
    /// It awaits replies on TCP connections.
    Peer,
    /// It is blocked on a full pipe or socket.
    Output,
    /// It is blocked on a file lock.
    Lock,
    /// It is in disk wait.
    Disk,
    /// It is held up by reclaim, major faults or a memory limit.
    Memory,
    /// It waits for a child that is not a part of the target.
    Child,
    /// A signal, a debugger or a freezer has stopped it.
    Stopped,
    /// It is nearly idle, but wakes hundreds of times a second.
    Wakeups,
    /// It sleeps, and nothing shows work that is held up. A deadlock in memory looks the same.
    Idle,
}

impl FindingKind {
    /// The name that recordings hold.
    pub fn name(self) -> &'static str {
        match self {
            FindingKind::Busy => "busy",
            FindingKind::Kernel => "kernel",
            FindingKind::Serial => "serial",
            FindingKind::Quota => "quota",
            FindingKind::Cpu => "cpu",
            FindingKind::Peer => "peer",
            FindingKind::Output => "output",
            FindingKind::Lock => "lock",
            FindingKind::Disk => "disk",
            FindingKind::Memory => "memory",
            FindingKind::Child => "child",
            FindingKind::Stopped => "stopped",
            FindingKind::Wakeups => "wakeups",
            FindingKind::Idle => "idle",
        }
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Something that limited a target, with its culprit and what to try next.
///
/// ```
/// let mut counter = cpuscope::Counter::builder(std::process::id()).why(true).build()?;
/// for finding in counter.measure(std::time::Duration::from_millis(50))?.findings() {
///     println!("{}: {}", finding.kind(), finding.text());
/// }
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub(super) kind: FindingKind,
    pub(super) text: String,
    pub(super) share: f64,
    pub(super) who: Option<Who>,
    pub(super) next: Option<String>,
}

impl Finding {
    /// What it says, for programs to match on.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// One sentence for people. The wording may change, and it holds names that processes chose,
    /// so escape it before you show it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The part of the working threads' time that it accounts for, from 0 to 1. For
    /// [`Peer`](FindingKind::Peer) it is a lower bound.
    pub fn share(&self) -> f64 {
        self.share
    }

    /// The culprit, if one is known.
    pub fn who(&self) -> Option<&Who> {
        self.who.as_ref()
    }

    /// A command or a step to try. A command holds numbers, and no name that a process chose.
    pub fn next(&self) -> Option<&str> {
        self.next.as_deref()
    }

    pub(super) fn blaming(self, who: Option<Who>) -> Finding {
        Finding { who, ..self }
    }

    pub(super) fn then(self, next: impl Into<Option<String>>) -> Finding {
        Finding { next: next.into(), ..self }
    }
}
