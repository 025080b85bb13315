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
use crate::model::process::{Entry, Glance, Inspect, Names, ProcessId, Sight};
use crate::sys::Table;
use std::collections::HashMap;
use std::time::Duration;

/// How long the final times of a process are kept, for counters that are read at other moments.
const KEEP_DEPARTED: Duration = Duration::from_secs(1);

/// A process that has been looked at.
struct Known {
    entry: Entry,
    /// Keeps its final times readable, and its PID from naming a false parent.
    handle: Option<ProcessHandle>,
    /// It does not change, and under Wine reading it stops the process for a moment.
    command_line: Option<String>,
    /// When the snapshot first lacked it.
    departed: Option<Duration>,
}

pub(super) struct SnapshotTable {
    reader: Reader,
    snapshot: Snapshot,
    offsets: HashMap<u32, usize>,
    known: HashMap<u32, Known>,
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

    fn inspect_departed(&self, pid: u32) -> Sight {
        let last_look = || {
            let known = self.known.get(&pid)?;
            let own = self.reader.read_final(pid, known.handle.as_ref()?).ok()?;
            Some(Entry { own, exited: true, threads: 0, rss_bytes: None, ..known.entry.clone() })
        };
        last_look().map_or(Sight::Gone, Sight::Seen)
    }
}

impl Inspect for SnapshotTable {
    /// Never `Time`: a process can start another between two ticks and be charged nothing.
    fn glance(&mut self, pid: u32) -> Glance {
        match self.offsets.contains_key(&pid) || self.known.contains_key(&pid) {
            true => Glance::Unknown,
            false => Glance::Gone,
        }
    }

    fn inspect(&mut self, pid: u32) -> Result<Sight> {
        let listing = self.snapshot.listing();
        let find = |pid| listing.at(*self.offsets.get(&pid)?);
        let Some(record) = find(pid) else { return Ok(self.inspect_departed(pid)) };
        let id = ProcessId { pid, start: record.created() };
        let reader = self.reader;
        let Known { entry, handle, .. } = self.known.entry(pid).or_insert_with(|| {
            let short_name = record.name().unwrap_or_default().into();
            let useful = reader != Reader::Snapshot || !is_wine();
            let handle = useful.then(|| ProcessHandle::open_exactly(id)).flatten();
            Known {
                entry: Entry { id, short_name, ..Entry::default() },
                handle,
                command_line: None,
                departed: None,
            }
        });
        // Having no threads would not be proof: "Secure System" never has any. And an entry
        // that has exited promises final times, which neither the snapshot nor Wine can give.
        entry.exited = !is_wine() && handle.as_ref().is_some_and(ProcessHandle::has_ended);
        entry.own = match &handle {
            _ if reader == Reader::Snapshot && !entry.exited => Times::exact(record.cpu()),
            Some(handle) => reader.read(pid, handle)?,
            None => return Ok(Sight::Hidden),
        };
        entry.parent = record.parent(find(record.creator()));
        entry.threads = record.thread_count();
        entry.rss_bytes = record.working_set();
        Ok(Sight::Seen(entry.clone()))
    }

    fn names(&mut self, entry: &Entry) -> Names {
        names::of_program(entry.id.pid, &entry.short_name)
    }
}

impl Table for SnapshotTable {
    fn source(&self) -> Source {
        self.reader.source()
    }

    fn precision(&self) -> Precision {
        self.reader.precision()
    }

    fn reaped_step(&self) -> Option<Duration> {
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
                Some(record) => record.created() == known.entry.id.start,
                None if known.handle.is_none() || is_wine() => false,
                None => now.saturating_sub(*known.departed.get_or_insert(now)) < KEEP_DEPARTED,
            }
        });
        Ok(())
    }

    fn pids(&mut self) -> Result<Vec<u32>> {
        Ok(self.snapshot.listing().processes().map(|record| record.pid()).collect())
    }

    fn command_line(&mut self, pid: u32) -> Option<String> {
        let read = || names::arguments(pid).map(|arguments| arguments.join(" "));
        let Some(known) = self.known.get_mut(&pid) else { return read() };
        known.command_line = known.command_line.take().or_else(read);
        known.command_line.clone()
    }

    fn age(&mut self, entry: &Entry) -> Option<Duration> {
        clock::since(entry.id.start)
    }

    fn comparable_name(&self, name: &str) -> String {
        comparable_name(name)
    }
}
