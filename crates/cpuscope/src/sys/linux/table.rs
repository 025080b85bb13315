//! All processes, from their CPU clocks and `/proc`.

use super::process::{no_such_source, procfs_precision};
use super::{clock, proc};
use crate::Source;
use crate::decode::proc_stat::{inner_pid, number_in};
use crate::decode::program::first_word_of_title;
use crate::error::{Error, Result};
use crate::model::formula::Precision;
use crate::model::ledger::ChildTimes;
use crate::model::process::{ClockProbe, Inspect, Lookup, Names, ProcessInfo};
use crate::sys::Table;
use rustix::io::Errno;
use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::time::Duration;

/// Beyond this many new PIDs, listing `/proc` is likely to be cheaper than trying each.
const MOST_PROBED: u32 = 8192;

pub(super) struct ProcTable {
    source: Source,
    /// The file that holds the PID most recently given out.
    last_pid: Option<OwnedFd>,
    /// What it held at the latest call of `new_pids`.
    newest_pid: Option<u32>,
}

impl ProcTable {
    pub fn new(wanted: Source) -> Result<ProcTable> {
        if !proc::is_ours() {
            let message = "finding processes needs /proc, mounted for this PID namespace; mount it, or measure one PID";
            return Err(Error::unsupported(message));
        }
        let source = match wanted {
            Source::Auto | Source::Clock if clock::cpu_clocks_work() => Source::Clock,
            Source::Auto | Source::Procfs => Source::Procfs,
            Source::Clock => {
                return Err(Error::unsupported(
                    "this kernel or sandbox refuses CPU clocks; use source procfs",
                ));
            }
            Source::Perf => {
                return Err(Error::invalid(
                    "source perf measures one process by its PID; give a PID, or use source auto",
                ));
            }
            other => return Err(no_such_source(other)),
        };
        // Only a clock tells a process from a thread without a read of `/proc`.
        let last_pid =
            proc::open("/proc/sys/kernel/ns_last_pid").ok().filter(|_| source == Source::Clock);
        Ok(ProcTable { source, last_pid, newest_pid: None })
    }
}

impl Inspect for ProcTable {
    fn probe_clock(&mut self, pid: u32) -> ClockProbe {
        match (self.source == Source::Clock).then(|| clock::cpu_time(pid)) {
            Some(Ok(time)) => ClockProbe::Time(time),
            Some(Err(cause)) if cause.raw_os_error() == Some(libc::EINVAL) => ClockProbe::Gone,
            _ => ClockProbe::Unknown,
        }
    }

    fn inspect(&mut self, pid: u32) -> Result<Lookup> {
        // The kernel takes the calling thread's id, and no other thread's, for its process's.
        if pid == rustix::thread::gettid().as_raw_pid() as u32 && pid != std::process::id() {
            return Ok(Lookup::Gone);
        }
        // The clock comes first: the file then shows whose it was, and all it had done by then.
        let probe = self.probe_clock(pid);
        let buffer = &mut [0; _];
        match proc::open(&format!("/proc/{pid}/stat")).and_then(|file| proc::stat(file, buffer)) {
            Ok(stat) if stat.threads() == 0 || probe == ClockProbe::Gone => Ok(Lookup::Gone),
            Ok(stat) => {
                let mut info = stat.info(pid);
                if let ClockProbe::Time(time) = probe {
                    info.own.total = time;
                }
                Ok(Lookup::Found(info))
            }
            Err(Errno::SRCH) => Ok(Lookup::Gone),
            // With `hidepid=2`, being hidden looks just like being gone.
            Err(Errno::NOENT) if matches!(self.probe_clock(pid), ClockProbe::Time(_)) => {
                Ok(Lookup::Hidden)
            }
            Err(Errno::NOENT) => Ok(Lookup::Gone),
            Err(Errno::PERM | Errno::ACCESS) => Ok(Lookup::Hidden),
            Err(cause) => Err(Error::os(format_args!("read process {pid}"), cause)),
        }
    }

    fn names(&mut self, info: &ProcessInfo) -> Names {
        proc::names(info.id.pid, &info.comm)
    }

    fn arguments(&mut self, pid: u32) -> Option<Vec<String>> {
        proc::arguments(pid)
    }

    fn age(&mut self, info: &ProcessInfo) -> Option<Duration> {
        clock::since_boot().checked_sub(proc::units().duration(info.id.start))
    }
}

impl Table for ProcTable {
    fn source(&self) -> Source {
        self.source
    }

    fn precision(&self) -> Precision {
        if self.source == Source::Clock { clock::precision() } else { procfs_precision() }
    }

    fn child_times(&self) -> Option<ChildTimes> {
        Some(ChildTimes::rounded_to(procfs_precision().step))
    }

    fn pids(&mut self) -> Result<Vec<u32>> {
        proc::numbered("/proc").map_err(|cause| Error::os("list /proc", cause))
    }

    fn new_pids(&mut self) -> Option<RangeInclusive<u32>> {
        let buffer = &mut [0; _];
        let newest =
            number_in(proc::reread(self.last_pid.as_ref()?, buffer).ok()?.trim_ascii())? as u32;
        let previous = self.newest_pid.replace(newest)?;
        // After a wrap, listing `/proc` is the simplest way.
        (previous <= newest && newest - previous <= MOST_PROBED).then(|| previous + 1..=newest)
    }

    /// The owner of the directory is right even where the files in it belong to root.
    fn user_id(&mut self, pid: u32) -> Option<u32> {
        Some(rustix::fs::stat(format!("/proc/{pid}")).ok()?.st_uid)
    }

    fn has_title(&mut self, pid: u32) -> bool {
        let bytes = proc::read_whole(&format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let first = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        // A title of one word shows only by the padding after it.
        let is_padded = bytes
            .get(first.len()..)
            .is_some_and(|rest| rest.len() > 1 && rest.iter().all(|&byte| byte == 0));
        is_padded || first_word_of_title(&String::from_utf8_lossy(first)).is_some()
    }

    fn nested_pids(&mut self) -> Vec<(u32, u32)> {
        let with_inner =
            |pid| Some((pid, inner_pid(&proc::read_whole(&format!("/proc/{pid}/status"))?)?));
        self.pids().unwrap_or_default().into_iter().filter_map(with_inner).collect()
    }

    fn may_be_kin(&mut self, member: u32, other: u32) -> bool {
        let is_same = proc::cgroups(member) == proc::cgroups(other);
        // On cgroup v1, a process whose main thread is exiting shows as being in the root.
        let mut may_have_moved =
            |pid| !matches!(self.inspect(pid), Ok(Lookup::Found(info)) if !info.is_exiting);
        is_same || may_have_moved(member) || may_have_moved(other)
    }
}
