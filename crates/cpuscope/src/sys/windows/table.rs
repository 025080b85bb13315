//! The table of all processes, from the snapshot.

use super::handle::ProcessHandle;
use super::reader::Reader;
use super::snapshot::Snapshot;
use super::wine::is_wine;
use super::{clock, names};
use crate::Source;
use crate::decode::windows::comparable_name;
use crate::error::Result;
use crate::model::cpu_time::Times;
use crate::model::formula::Precision;
use crate::model::ledger::ChildTimes;
use crate::model::process::{ClockProbe, Inspect, Lookup, Names, ProcessId, ProcessInfo};
use crate::sys::Table;
use std::collections::HashMap;
use std::time::Duration;

/// How long the final times of a process are kept, for counters that are read at other moments.
const KEEP_EXITED: Duration = Duration::from_secs(1);

/// A process that has been looked at.
struct CachedProcess {
    info: ProcessInfo,
    /// Keeps its final times readable. It also keeps its PID from being reused, which would give
    /// its children a false parent.
    handle: Option<ProcessHandle>,
    /// It is kept because it does not change, and under Wine reading it stops the process for a moment.
    arguments: Option<Vec<String>>,
    /// When the snapshot first lacked it.
    unlisted_since: Option<Duration>,
}

pub(super) struct SnapshotTable {
    reader: Reader,
    snapshot: Snapshot,
    offsets: HashMap<u32, usize>,
    known: HashMap<u32, CachedProcess>,
}

impl SnapshotTable {
    pub fn new(source: Source) -> Result<SnapshotTable> {
        let mut table = SnapshotTable {
            reader: Reader::new(source)?,
            snapshot: Snapshot::new(),
            offsets: HashMap::new(),
            known: HashMap::new(),
        };
        table.refresh()?;
        Ok(table)
    }

    fn inspect_exited(&self, pid: u32) -> Lookup {
        let final_info = || {
            let known = self.known.get(&pid)?;
            let own = self.reader.read_final(pid, known.handle.as_ref()?).ok()?;
            Some(ProcessInfo {
                own,
                exited: true,
                threads: 0,
                rss_bytes: None,
                ..known.info.clone()
            })
        };
        final_info().map_or(Lookup::Gone, Lookup::Found)
    }
}

impl Inspect for SnapshotTable {
    /// Never gives a time, since a clock that has not moved proves nothing here: a process can
    /// start another between two ticks and be charged nothing.
    fn probe_clock(&mut self, pid: u32) -> ClockProbe {
        if self.offsets.contains_key(&pid) || self.known.contains_key(&pid) {
            ClockProbe::Unknown
        } else {
            ClockProbe::Gone
        }
    }

    fn inspect(&mut self, pid: u32) -> Result<Lookup> {
        let listing = self.snapshot.listing();
        let find = |pid| listing.at(*self.offsets.get(&pid)?);
        let Some(record) = find(pid) else { return Ok(self.inspect_exited(pid)) };
        let id = ProcessId { pid, start: record.created() };
        let reader = self.reader;
        let CachedProcess { info, handle, .. } = self.known.entry(pid).or_insert_with(|| {
            let comm = record.name().unwrap_or_default().into();
            // Under Wine a handle adds nothing to the snapshot, as it gives no final times.
            let needs_handle = reader != Reader::Snapshot || !is_wine();
            let handle = if needs_handle { ProcessHandle::open_exactly(id) } else { None };
            CachedProcess {
                info: ProcessInfo { id, comm, ..ProcessInfo::default() },
                handle,
                arguments: None,
                unlisted_since: None,
            }
        });
        // Only a handle shows an exit. A count of no threads does not, as "Secure System" never has
        // any. `exited` also promises final times, which neither the snapshot nor Wine can give.
        info.exited = !is_wine() && handle.as_ref().is_some_and(ProcessHandle::has_ended);
        info.own = match &handle {
            _ if reader == Reader::Snapshot && !info.exited => Times::exact(record.cpu()),
            Some(handle) => reader.read(pid, handle)?,
            None => return Ok(Lookup::Hidden),
        };
        info.parent = record.parent(find(record.creator()));
        info.threads = record.thread_count();
        info.rss_bytes = record.working_set();
        Ok(Lookup::Found(info.clone()))
    }

    fn names(&mut self, info: &ProcessInfo) -> Names {
        names::of_program(info.id.pid, &info.comm)
    }

    fn arguments(&mut self, pid: u32) -> Option<Vec<String>> {
        let Some(known) = self.known.get_mut(&pid) else { return names::arguments(pid) };
        if known.arguments.is_none() {
            known.arguments = names::arguments(pid);
        }
        known.arguments.clone()
    }

    fn age(&mut self, info: &ProcessInfo) -> Option<Duration> {
        clock::since(info.id.start)
    }
}

impl Table for SnapshotTable {
    fn source(&self) -> Source {
        self.reader.source()
    }

    fn precision(&self) -> Precision {
        self.reader.precision()
    }

    fn child_times(&self) -> Option<ChildTimes> {
        None
    }

    fn refresh(&mut self) -> Result<()> {
        if !self.snapshot.renew_if_stale()? {
            return Ok(());
        }
        let listing = self.snapshot.listing();
        self.offsets.clear();
        self.offsets.extend(listing.processes().map(|record| (record.pid(), record.offset)));
        let now = clock::now();
        self.known.retain(|pid, known| {
            match self.offsets.get(pid).and_then(|&at| listing.at(at)) {
                Some(record) => record.created() == known.info.id.start,
                None if known.handle.is_none() || is_wine() => false,
                None => now.saturating_sub(*known.unlisted_since.get_or_insert(now)) < KEEP_EXITED,
            }
        });
        Ok(())
    }

    fn pids(&mut self) -> Result<Vec<u32>> {
        Ok(self.snapshot.listing().processes().map(|record| record.pid()).collect())
    }

    fn comparable_name(&self, name: &str) -> String {
        comparable_name(name)
    }
}
