//! The table of all processes.

use super::process::PRECISION;
use super::{calls, names, tick_rate};
use crate::Source;
use crate::decode::macos::{self, TickRate};
use crate::decode::program::first_word_of_title;
use crate::error::{Error, Result};
use crate::model::formula::Precision;
use crate::model::ledger::ChildTimes;
use crate::model::process::{ClockProbe, Inspect, Lookup, Names, ProcessInfo};
use crate::sys::Table;
use std::collections::HashMap;
use std::time::{Duration, SystemTime};

pub(super) struct RusageTable {
    rate: TickRate,
    child_times: ChildTimes,
    /// The unreadable processes that were looked up since the latest listing, by their parents.
    hidden: HashMap<u32, Vec<u32>>,
}

impl RusageTable {
    pub fn new(source: Source) -> Result<RusageTable> {
        let child_times = macos::child_times(&calls::kernel_release().unwrap_or_default());
        Ok(RusageTable { rate: tick_rate(source)?, child_times, hidden: HashMap::new() })
    }
}

impl Inspect for RusageTable {
    fn probe_clock(&mut self, pid: u32) -> ClockProbe {
        match calls::rusage(pid) {
            Ok(usage) => usage.probe_clock(self.rate),
            Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => ClockProbe::Gone,
            Err(_) => ClockProbe::Unknown,
        }
    }

    fn inspect(&mut self, pid: u32) -> Result<Lookup> {
        let info = calls::rusage(pid).and_then(|usage| {
            Ok(calls::kinfo(pid)?.map(|kinfo| usage.process_info(&kinfo, self.rate)))
        });
        match info {
            Ok(Some(info)) => Ok(Lookup::Found(ProcessInfo {
                session: calls::session(pid).unwrap_or_default(),
                threads: calls::thread_count(pid).unwrap_or_default(),
                ..info
            })),
            Ok(None) => Ok(Lookup::Gone),
            Err(cause) => match cause.raw_os_error() {
                Some(libc::ESRCH) => Ok(Lookup::Gone),
                Some(libc::EPERM | libc::EACCES) => {
                    if let Some(parent) = calls::parent(pid) {
                        self.hidden.entry(parent).or_default().push(pid);
                    }
                    Ok(Lookup::Hidden)
                }
                _ => Err(Error::os(format_args!("read process {pid}"), cause)),
            },
        }
    }

    fn names(&mut self, info: &ProcessInfo) -> Names {
        names(info.id.pid, &info.comm)
    }

    fn arguments(&mut self, pid: u32) -> Option<Vec<String>> {
        macos::arguments(&calls::invocation(pid)?)
    }

    fn age(&mut self, info: &ProcessInfo) -> Option<Duration> {
        let started = calls::kinfo(info.id.pid).ok()??.started;
        SystemTime::UNIX_EPOCH.checked_add(started)?.elapsed().ok()
    }
}

impl Table for RusageTable {
    fn source(&self) -> Source {
        Source::Rusage
    }

    fn precision(&self) -> Precision {
        PRECISION
    }

    fn child_times(&self) -> Option<ChildTimes> {
        Some(self.child_times)
    }

    fn pids(&mut self) -> Result<Vec<u32>> {
        self.hidden.clear();
        let mut pids = calls::pids().map_err(|cause| Error::os("list processes", cause))?;
        // The kernel is listed as 0, which the rest of the library takes for no process.
        pids.retain(|&pid| pid != 0);
        Ok(pids)
    }

    fn user_id(&mut self, pid: u32) -> Option<u32> {
        calls::user_id(pid)
    }

    fn has_title(&mut self, pid: u32) -> bool {
        let arguments = self.arguments(pid).unwrap_or_default();
        arguments.first().is_some_and(|first| first_word_of_title(first).is_some())
    }

    fn hidden_children(&mut self, pid: u32) -> Vec<u32> {
        self.hidden.get(&pid).cloned().unwrap_or_default()
    }

    /// Each service that launchd starts has the parent and the session of an orphan. Only its
    /// coalition shows that it is unrelated.
    fn cgroups(&mut self, pid: u32) -> Option<String> {
        Some(calls::coalition(pid)?.to_string())
    }
}
