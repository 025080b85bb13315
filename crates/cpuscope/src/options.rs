//! The choices that a counter is built with.

use crate::Error;
use std::{fmt, str::FromStr};

/// Where CPU time is read from.
///
/// ```
/// let source: cpuscope::Source = "procfs".parse()?;
/// assert_eq!(source.to_string(), "procfs");
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// The best source that works for the target. A reading never has this one.
    #[default]
    Auto,
    /// Linux: the process CPU clock. It counts nanoseconds and needs no privilege.
    Clock,
    /// Linux: `/proc/PID/stat`, in steps of 10 ms.
    Procfs,
    /// Linux: perf's `task-clock`. Exact for a running thread, but it needs permission.
    Perf,
    /// Linux: a cgroup's own account. Cgroup targets always use it.
    Cgroup,
    /// Windows: `GetProcessTimes`, which is sampled at clock ticks of 15.6 ms.
    Times,
    /// Windows: the same times from the list of all processes, which needs no access to the target.
    Snapshot,
    /// Windows: exact counts of cycles. `Auto` takes them if the time-stamp counter has a fixed rate.
    Cycles,
    /// macOS: `proc_pid_rusage`.
    Rusage,
}

impl Source {
    const NAMES: [(Source, &'static str); 9] = [
        (Source::Auto, "auto"),
        (Source::Clock, "clock"),
        (Source::Procfs, "procfs"),
        (Source::Perf, "perf"),
        (Source::Cgroup, "cgroup"),
        (Source::Times, "times"),
        (Source::Snapshot, "snapshot"),
        (Source::Cycles, "cycles"),
        (Source::Rusage, "rusage"),
    ];

    /// The name that it is parsed from, and that recordings hold.
    pub fn name(self) -> &'static str {
        name_of(&Self::NAMES, self)
    }
}

/// How a reading is broken down into [`Row`](crate::Row)s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum By {
    /// No breakdown.
    #[default]
    None,
    /// A row for each thread.
    Thread,
    /// A row for each process.
    Process,
    /// A row for all the processes of one name.
    Program,
    /// A row for all the threads whose names differ only in their numbering, which is shown as
    /// `*`: `GC Thread#*`. A name that the kernel may have cut short ends in `…`.
    Pool,
    /// Linux, for a cgroup or for [every process](crate::Target::every_process): a row for each
    /// systemd unit or container. [`each_unit`](crate::Usage::each_unit) tells more of them.
    ///
    /// A row counts as one unit, whatever its processes. The whole machine is read from its cgroups
    /// alone, so its readings count no processes either.
    Unit,
}

impl By {
    const NAMES: [(By, &'static str); 6] = [
        (By::Thread, "thread"),
        (By::Pool, "pool"),
        (By::Process, "process"),
        (By::Program, "program"),
        (By::Unit, "unit"),
        (By::None, "none"),
    ];

    /// The name that it is parsed from.
    pub fn name(self) -> &'static str {
        name_of(&Self::NAMES, self)
    }

    pub(crate) fn is_of_threads(self) -> bool {
        matches!(self, By::Thread | By::Pool)
    }

    pub(crate) fn is_of_processes(self) -> bool {
        matches!(self, By::Process | By::Program)
    }
}

fn name_of<T: PartialEq>(names: &[(T, &'static str)], wanted: T) -> &'static str {
    let found = names.iter().find(|(value, _)| *value == wanted);
    found.map_or("", |(_, name)| name)
}

fn parse<T: Copy>(names: &[(T, &str)], what: &str, text: &str) -> Result<T, Error> {
    let found = names.iter().find(|(_, name)| *name == text);
    found.map(|(value, _)| *value).ok_or_else(|| {
        let known: Vec<&str> = names.iter().map(|(_, name)| *name).collect();
        Error::invalid(format!("{text:?} is not a {what}; use one of {}", known.join(", ")))
    })
}

impl FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Source, Error> {
        parse(&Self::NAMES, "source", text)
    }
}

impl FromStr for By {
    type Err = Error;

    fn from_str(text: &str) -> Result<By, Error> {
        parse(&Self::NAMES, "breakdown", text)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for By {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Everything a builder collects that decides what is measured.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    pub source: Source,
    pub by: By,
    pub tree: bool,
    pub follow: bool,
    pub why: bool,
    pub commands: bool,
}
