//! All processes, from their CPU clocks and `/proc`.

use super::process::{no_such_source, procfs_precision};
use super::{clock, proc};
use crate::Source;
use crate::decode::proc_stat::number_in;
use crate::error::{Error, Result};
use crate::model::formula::Precision;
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
    /// What it held at the two latest calls of `new_pids`.
    marks: [Option<u32>; 2],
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
                    "source perf measures one PID; with auto, a tree uses perf for names",
                ));
            }
            other => return Err(no_such_source(other)),
        };
        // Only a clock tells a process from a thread at a glance.
        let last_pid =
            proc::open("/proc/sys/kernel/ns_last_pid").ok().filter(|_| source == Source::Clock);
        Ok(ProcTable { source, last_pid, marks: [None; 2] })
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
        let glance = self.probe_clock(pid);
        let buffer = &mut [0; _];
        match proc::open(&format!("/proc/{pid}/stat")).and_then(|file| proc::stat(file, buffer)) {
            Ok(stat)
                if stat.is_being_reaped() || stat.threads() == 0 || glance == ClockProbe::Gone =>
            {
                Ok(Lookup::Gone)
            }
            Ok(stat) => {
                let mut info = stat.entry(pid);
                if let ClockProbe::Time(time) = glance {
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
}

impl Table for ProcTable {
    fn source(&self) -> Source {
        self.source
    }

    fn precision(&self) -> Precision {
        if self.source == Source::Clock { clock::precision() } else { procfs_precision() }
    }

    fn children_rounding(&self) -> Option<Duration> {
        Some(procfs_precision().step)
    }

    fn pids(&mut self) -> Result<Vec<u32>> {
        proc::numbered("/proc").map_err(|cause| Error::os("list /proc", cause))
    }

    fn new_pids(&mut self) -> Option<RangeInclusive<u32>> {
        let buffer = &mut [0; _];
        let newest =
            number_in(proc::reread(self.last_pid.as_ref()?, buffer).ok()?.trim_ascii())? as u32;
        let [older, old] = self.marks;
        self.marks = [old.filter(|&old| old <= newest), Some(newest)];
        // A PID is given out a moment before its process shows, so each is tried twice.
        let first = older.or(old)?;
        (first <= old? && old? <= newest && newest - first <= MOST_PROBED)
            .then(|| first + 1..=newest)
    }

    fn command_line(&mut self, pid: u32) -> Option<String> {
        Some(proc::arguments(pid)?.join(" "))
    }

    fn age(&mut self, info: &ProcessInfo) -> Option<Duration> {
        clock::since_boot().checked_sub(proc::units().duration(info.id.start))
    }

    fn may_be_kin(&mut self, member: u32, other: u32) -> bool {
        proc::cgroups(member).zip(proc::cgroups(other)).is_none_or(|(ours, theirs)| ours == theirs)
    }
}
