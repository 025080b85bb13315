//! One pinned process: by a handle, or by its creation time in the snapshot.

use super::handle::ProcessHandle;
use super::{cycles, names, snapshot};
use crate::Source;
use crate::decode::windows_cycles::{Charge, ProcessClock};
use crate::decode::windows_snapshot::Record;
use crate::error::{Error, ErrorKind, Result};
use crate::model::cpu_time::Times;
use crate::model::formula::Precision;
use crate::model::process::ProcessId;
use crate::sys::{Description, ExitHandle, ExitWatch, Life, Process};
use std::io;
use std::sync::Arc;

pub(super) fn check_pid(pid: u32) -> Result<()> {
    let refuse = |cause: String| Err(Error::invalid(format!("{pid} is not a PID: {cause}")));
    if i32::try_from(pid).is_err() {
        return refuse("it is out of range".to_owned());
    }
    // Windows ignores the low two bits, so the numbers just above a PID open its process.
    match ProcessHandle::open(pid).map(|handle| handle.pid()) {
        Ok(opened) if opened == pid => return Ok(()),
        Ok(opened) => return refuse(format!("the nearest process is {opened}; check the number")),
        Err(_) => {}
    }
    let mut snapshot = snapshot::shared();
    let has_it = |process: &Record| process.threads().any(|thread| thread.tid == u64::from(pid));
    match snapshot.renew()?.processes().find(has_it).map(Record::pid) {
        Some(owner) => refuse(format!(
            "it is a thread of process {owner}; measure {owner}, broken down by thread"
        )),
        None => Ok(()),
    }
}

/// Pins `pid`. `opened` is the result of trying to open it.
pub(super) fn pin(
    pid: u32,
    source: Source,
    opened: io::Result<ProcessHandle>,
) -> Result<Box<dyn Process>> {
    let source = cycles::resolve(source, opened.is_ok())?;
    let cause = match opened {
        Ok(handle) if handle.pid() != pid => return Err(Error::no_process(pid)),
        // A process that has exited can still be opened while anyone holds a handle on it.
        Ok(handle) if handle.has_ended() => return Err(Error::zombie(pid)),
        Ok(handle) if source == Source::Snapshot => {
            let failed = |cause| Error::os(format_args!("identify process {pid}"), cause);
            let id = ProcessId { pid, start: handle.created().map_err(failed)? };
            return Ok(Box::new(Listed::new(id, Some(handle), source)));
        }
        Ok(handle) => {
            // Some of the system's own processes have no executable file to be named after.
            let name = names::of_handle(pid, &handle).or_else(|| listed_name(pid));
            let clock = ProcessClock::default();
            return Ok(Box::new(Opened { pid, handle, source, clock, name }));
        }
        Err(cause) => cause,
    };
    // The error code does not reliably tell a missing process from a forbidden one.
    let listed = snapshot::shared().renew()?.find(pid).map(Record::created);
    let start = listed.ok_or_else(|| Error::no_process(pid))?;
    if source != Source::Times {
        return Ok(Box::new(Listed::new(ProcessId { pid, start }, None, source)));
    }
    let message = format!(
        "cannot open process {pid}: {cause}; use the source `auto` or `snapshot`, which need no \
         access to it"
    );
    Err(Error::new(ErrorKind::PermissionDenied, message).with_os_code(cause.raw_os_error()))
}

pub(super) fn charge(pid: u32, handle: &ProcessHandle) -> Result<Charge> {
    handle
        .charge()
        .map_err(|cause| Error::os(format_args!("read the times of process {pid}"), cause))
}

fn listed_name(pid: u32) -> Option<Arc<str>> {
    let program = snapshot::shared().renew().ok()?.find(pid)?.name()?;
    Some(names::of_program(pid, &program).shown)
}

/// A process that is read through its handle.
struct Opened {
    pid: u32,
    handle: ProcessHandle,
    source: Source,
    clock: ProcessClock,
    name: Option<Arc<str>>,
}

impl Process for Opened {
    fn source(&self) -> Source {
        self.source
    }

    fn precision(&self) -> Precision {
        cycles::account(self.source).precision()
    }

    fn read(&mut self) -> Result<(Times, Life)> {
        // Times are final only if the process had ended before they were read.
        let life = if self.handle.has_ended() { Life::Ended } else { Life::Running };
        let charge = charge(self.pid, &self.handle)?;
        self.clock.advance(charge, cycles::account(self.source));
        Ok((self.clock.times(), life))
    }

    fn is_time_disputed(&self) -> bool {
        self.clock.is_disputed()
    }

    fn describe(&mut self) -> Description {
        let rss_bytes = if self.handle.has_ended() { None } else { self.handle.working_set() };
        Description { name: self.name.clone(), rss_bytes, threads: None }
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        Some(self.handle.handle())
    }
}

/// A process that is read from the snapshot. Its handle, if we may open one, signals its exit.
struct Listed {
    id: ProcessId,
    handle: Option<ProcessHandle>,
    source: Source,
    clock: ProcessClock,
    description: Description,
}

impl Listed {
    fn new(id: ProcessId, handle: Option<ProcessHandle>, source: Source) -> Listed {
        let name = listed_name(id.pid).or_else(|| names::of_handle(id.pid, handle.as_ref()?));
        let description = Description { name, ..Description::default() };
        Listed { id, handle, source, clock: ProcessClock::default(), description }
    }

    fn read_snapshot(&mut self) -> Result<Option<Charge>> {
        let mut snapshot = snapshot::shared();
        let record = snapshot.current()?.find(self.id.pid);
        let record = record.filter(|record| record.created() == self.id.start);
        self.description.rss_bytes = record.and_then(Record::working_set);
        self.description.threads = record.map(Record::thread_count);
        Ok(record.map(Record::charge))
    }
}

impl Process for Listed {
    fn source(&self) -> Source {
        self.source
    }

    fn precision(&self) -> Precision {
        cycles::account(self.source).precision()
    }

    fn read(&mut self) -> Result<(Times, Life)> {
        let (charge, life) = match (self.read_snapshot()?, &self.handle) {
            (Some(charge), None) => (charge, Life::Running),
            (Some(charge), Some(handle)) if !handle.has_ended() => (charge, Life::Running),
            (_, Some(handle)) => (charge(self.id.pid, handle)?, Life::Ended),
            (None, None) => return Err(Error::exited(self.id.pid)),
        };
        self.clock.advance(charge, cycles::account(self.source));
        Ok((self.clock.times(), life))
    }

    fn is_time_disputed(&self) -> bool {
        self.clock.is_disputed()
    }

    fn describe(&mut self) -> Description {
        self.description.clone()
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        self.handle.as_ref().map(ExitWatch::handle)
    }
}
