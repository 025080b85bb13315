//! The table of all processes: from the snapshot, and through handles for those that are held.

use super::handle::ProcessHandle;
use super::process::charge;
use super::{clock, cycles, names, snapshot};
use crate::Source;
use crate::decode::windows::comparable_name;
use crate::decode::windows_cycles::{Account, ProcessClock};
use crate::decode::windows_snapshot::{Listing, Record};
use crate::error::Result;
use crate::model::formula::Precision;
use crate::model::ledger::ChildTimes;
use crate::model::process::{ClockProbe, Inspect, Lookup, Names, ProcessId, ProcessInfo};
use crate::sys::Table;
use std::collections::HashMap;
use std::time::Duration;

/// How long the final times of a process are kept, for counters that are read at other moments.
const KEEP_EXITED: Duration = Duration::from_secs(1);

#[derive(Default)]
struct KnownProcess {
    info: ProcessInfo,
    clock: ProcessClock,
    /// A counter wants it held, which gives a handle only if we may open one.
    is_held: bool,
    /// Keeps its final times readable. It also keeps its PID from being reused, which would give
    /// its children a false parent.
    handle: Option<ProcessHandle>,
    /// They do not change, so they are read once.
    arguments: Option<Vec<String>>,
    /// It is in the latest snapshot.
    is_listed: bool,
    /// When it was found to have exited.
    exited_at: Option<Duration>,
}

impl KnownProcess {
    fn new(id: ProcessId, parent: u32, program: String) -> KnownProcess {
        let info = ProcessInfo { id, parent, comm: program.into(), ..ProcessInfo::default() };
        KnownProcess { info, ..KnownProcess::default() }
    }

    /// Reads it through its handle if it has ended, or if the snapshot is no use for it. Only a
    /// handle shows an exit: a count of no threads does not, as "Secure System" never has any.
    fn read_handle(&mut self, is_snapshot_current: bool, account: Account) -> Result<()> {
        let Some(handle) = self.handle.as_ref().filter(|_| !self.info.exited) else {
            return Ok(());
        };
        if handle.has_ended() {
            self.clock.advance(charge(self.info.id.pid, handle)?, account);
            (self.info.exited, self.info.threads, self.info.rss_bytes) = (true, 0, None);
            self.exited_at = Some(clock::now());
        } else if !(is_snapshot_current && self.is_listed) {
            self.clock.advance(charge(self.info.id.pid, handle)?, account);
            self.info.rss_bytes = handle.working_set();
        }
        Ok(())
    }
}

pub(super) struct SnapshotTable {
    source: Source,
    known: HashMap<u32, KnownProcess>,
    /// The count of the snapshot that was last taken in.
    snapshot_count: u64,
    listed_at: Duration,
    /// False in a round that has done without a snapshot so far.
    is_snapshot_current: bool,
}

impl SnapshotTable {
    pub fn new(source: Source) -> Result<SnapshotTable> {
        let source = cycles::resolve(source, false)?;
        let known = HashMap::new();
        let mut table = SnapshotTable {
            source,
            known,
            snapshot_count: 0,
            listed_at: Duration::ZERO,
            is_snapshot_current: false,
        };
        snapshot::expire_before(clock::now());
        table.refresh()?;
        Ok(table)
    }

    fn take_in(&mut self, listing: Listing) {
        let records: HashMap<u32, Record> =
            listing.processes().map(|record| (record.pid(), record)).collect();
        let is_same =
            |known: &KnownProcess, record: &Record| record.created() == known.info.id.start;
        self.known.retain(|pid, known| {
            known.is_listed = records.get(pid).is_some_and(|record| is_same(known, record));
            if !known.is_listed && known.handle.as_ref().is_some_and(ProcessHandle::has_ended) {
                known.exited_at.get_or_insert_with(clock::now);
            }
            known.is_listed || known.handle.is_some()
        });
        let account = cycles::account(self.source);
        for (&pid, &record) in &records {
            let known = self.known.entry(pid).or_insert_with(|| {
                let id = ProcessId { pid, start: record.created() };
                KnownProcess::new(id, 0, record.name().unwrap_or_default())
            });
            // A process that we hold may have taken over the PID since the snapshot.
            if is_same(known, &record) && !known.info.exited {
                known.is_listed = true;
                known.clock.advance(record.charge(), account);
                known.info.parent = record.parent(records.get(&record.creator()).copied());
                known.info.threads = record.thread_count();
                known.info.rss_bytes = record.working_set();
            }
        }
    }

    fn let_go_of_exited(&mut self) {
        let now = clock::now();
        self.known.retain(|_, known| {
            known.is_listed || known.exited_at.is_none_or(|at| now.saturating_sub(at) < KEEP_EXITED)
        });
    }

    /// Brings what is known of `pid` up to date.
    fn look(&mut self, pid: u32) -> Result<Option<&ProcessInfo>> {
        let has_handle = self.known.get(&pid).is_some_and(|known| known.handle.is_some());
        if !has_handle && !self.is_snapshot_current {
            self.refresh()?;
        }
        let Some(known) = self.known.get_mut(&pid) else { return Ok(None) };
        known.read_handle(self.is_snapshot_current, cycles::account(self.source))?;
        known.info.own = known.clock.times();
        known.info.is_time_disputed = known.clock.is_disputed();
        Ok(Some(&known.info))
    }
}

impl Inspect for SnapshotTable {
    fn probe_clock(&mut self, pid: u32) -> ClockProbe {
        match self.look(pid) {
            Ok(Some(info)) => ClockProbe::Time(info.own.total),
            Ok(None) => ClockProbe::Gone,
            Err(_) => ClockProbe::Unknown,
        }
    }

    fn inspect(&mut self, pid: u32) -> Result<Lookup> {
        Ok(self.look(pid)?.cloned().map_or(Lookup::Gone, Lookup::Found))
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
        self.source
    }

    fn precision(&self) -> Precision {
        cycles::account(self.source).precision()
    }

    fn child_times(&self) -> Option<ChildTimes> {
        None
    }

    fn refresh(&mut self) -> Result<()> {
        let mut snapshot = snapshot::shared();
        snapshot.current()?;
        if snapshot.count() != self.snapshot_count {
            (self.snapshot_count, self.listed_at) = (snapshot.count(), clock::now());
            self.take_in(snapshot.listing());
            self.let_go_of_exited();
        }
        self.is_snapshot_current = true;
        Ok(())
    }

    fn refresh_held(&mut self) -> Result<()> {
        // Processes that have exited are let go only at a listing, since nothing else can then
        // show that they are gone.
        if clock::now().saturating_sub(self.listed_at) > KEEP_EXITED {
            return self.refresh();
        }
        self.is_snapshot_current = false;
        Ok(())
    }

    fn hold(&mut self, pid: u32) {
        if let Some(known) = self.known.get_mut(&pid)
            && std::mem::replace(&mut known.is_held, true)
        {
            return;
        }
        let Ok(handle) = ProcessHandle::open(pid) else { return };
        let Ok(start) = handle.created() else { return };
        let id = ProcessId { pid, start };
        if let Some(known) = self.known.get_mut(&pid).filter(|known| known.info.id == id) {
            known.handle = Some(handle);
        } else if let Some(basic) = handle.basic_information()
            && let Some(program) = names::program(&handle).filter(|name| !name.is_empty())
        {
            let newborn = KnownProcess::new(id, basic.InheritedFromUniqueProcessId as u32, program);
            self.known.insert(pid, KnownProcess { is_held: true, handle: Some(handle), ..newborn });
        }
    }

    fn pids(&mut self) -> Result<Vec<u32>> {
        let listed = self.known.iter().filter(|(_, known)| known.is_listed);
        Ok(listed.map(|(&pid, _)| pid).collect())
    }

    fn comparable_name(&self, name: &str) -> String {
        comparable_name(name)
    }
}
