//! All processes, from their CPU clocks and `/proc`.

use super::process::{no_such_source, procfs_precision};
use super::{clock, memory, proc};
use crate::Source;
use crate::decode::proc_stat::{inner_pid, number_in};
use crate::decode::program::first_word_of_title;
use crate::error::{Error, Result};
use crate::model::formula::Precision;
use crate::model::ledger::ChildTimes;
use crate::model::process::{ClockProbe, Inspect, Lookup, Names, ProcessInfo};
use crate::sys::Table;
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use std::ops::RangeInclusive;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

/// Beyond this many new PIDs, listing `/proc` is likely to be cheaper than trying each.
const MOST_PROBED: u32 = 8192;

/// This many cover the processes that run at one time in most trees.
const MOST_OPEN_STATS: usize = 24;

pub(super) struct ProcTable {
    source: Source,
    /// The file that holds the PID most recently given out.
    last_pid: Option<OwnedFd>,
    /// What it held at the latest call of `new_pids`.
    newest_pid: Option<u32>,
    /// The `stat` files that were read last, with the latest at the end. Opening one costs more than
    /// reading it, and a process that has run is likely to run again.
    open_stats: Vec<(u32, OwnedFd)>,
    /// A file is kept open only if its descriptor is below this, so that half of ours stay free.
    descriptor_bound: u64,
    /// Whether `/proc` is mounted with `hidepid`, once that has been asked.
    hides_processes: Option<bool>,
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
        let last_pid = proc::open("/proc/sys/kernel/ns_last_pid").ok();
        let descriptor_limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let mut table = ProcTable {
            source,
            last_pid,
            newest_pid: None,
            open_stats: Vec::new(),
            descriptor_bound: descriptor_limit / 2,
            hides_processes: None,
        };
        table.new_pids();
        Ok(table)
    }

    fn read_stat(&mut self, pid: u32) -> std::result::Result<ProcessInfo, Errno> {
        let buffer = &mut [0; _];
        if let Some(position) = self.open_stats.iter().rposition(|(open, _)| *open == pid) {
            let (_, file) = self.open_stats.remove(position);
            // The file fails once its process has gone, even if another has the PID by now.
            if let Ok(info) = proc::stat(&file, buffer).map(|stat| stat.info(pid)) {
                self.open_stats.push((pid, file));
                return Ok(info);
            }
        }
        if self.open_stats.len() == MOST_OPEN_STATS {
            self.open_stats.remove(0);
        }
        let file = proc::open(&format!("/proc/{pid}/stat"))?;
        let stat = proc::stat(&file, buffer)?;
        // `/proc` does not list threads, but opens them. A main thread lacks an exit signal too,
        // for the moment in which another thread's `exec` replaces it.
        if stat.has_no_exit_signal && proc::thread_group(pid) != Some(pid) {
            return Err(Errno::SRCH);
        }
        let info = stat.info(pid);
        // An open file would conceal that `hidepid` has come to hide a process and its children.
        if (file.as_raw_fd() as u64) < self.descriptor_bound && self.hides_processes != Some(true) {
            self.open_stats.push((pid, file));
        }
        Ok(info)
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
        // The clock comes first: the file then shows whose it was, and all it had done by then.
        let probe = self.probe_clock(pid);
        if probe == ClockProbe::Gone {
            return Ok(Lookup::Gone);
        }
        match self.read_stat(pid) {
            Ok(info) if info.threads == 0 => Ok(Lookup::Gone),
            Ok(mut info) => {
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

    fn peak_rss_bytes(&mut self, pid: u32) -> Option<u64> {
        Some(memory::resident(pid)?.peak_bytes)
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

    fn tells_new_pids(&self) -> bool {
        self.newest_pid.is_some()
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

    /// A process that we may see lists all its children, even those that `hidepid` hides.
    fn hidden_children(&mut self, pid: u32) -> Vec<u32> {
        if !*self.hides_processes.get_or_insert_with(proc::hides_processes) {
            return Vec::new();
        }
        self.open_stats.clear();
        let mut children = proc::children(pid);
        children.retain(|&child| matches!(self.inspect(child), Ok(Lookup::Hidden)));
        children
    }

    fn cgroups(&mut self, pid: u32) -> Option<String> {
        let cgroups = proc::cgroups(pid)?;
        // On cgroup v1, a process whose main thread is exiting shows as being in the root.
        matches!(self.inspect(pid), Ok(Lookup::Found(info)) if !info.is_exiting).then_some(cgroups)
    }
}
