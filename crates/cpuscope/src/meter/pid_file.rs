//! Reading a pid file, and working out which processes it means.

use super::{Host, Meter, group};
use crate::decode::pid_file;
use crate::error::{Error, ErrorKind, Result};
use crate::model::process::{Lookup, ProcessInfo};
use crate::options::Options;
use crate::sys::Table;
use crate::{Source, Target};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// A process may write its pid file a moment before, say, it forks for the last time.
const SLACK: Duration = Duration::from_secs(5);

/// A program is expected to write its pid file within this long of its start.
const LONGEST_START: Duration = Duration::from_secs(60);

/// A file is read no further than this, in case it is not a pid file at all.
const MOST_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PidFile {
    /// Never empty.
    pids: Vec<u32>,
    written: Option<SystemTime>,
}

/// The process that one line of a pid file means.
#[derive(Debug)]
pub(super) struct Entry {
    pub pid: u32,
    standing: Standing,
}

#[derive(Debug, PartialEq, Eq)]
enum Standing {
    Sound,
    NotRunning,
    /// It started well after the file was written, so it may have reused the PID.
    TooYoung,
    /// The file holds this number, which is the process's PID in its own namespace.
    Translated(u32),
    /// The number may come from another PID namespace, and mean one of these processes.
    Foreign(Vec<u32>),
}

impl Entry {
    pub fn is_current(&self) -> bool {
        !matches!(self.standing, Standing::NotRunning | Standing::TooYoung)
    }

    /// `remark` says what is done about a process that is too young.
    fn warning(&self, path: &Path, remark: &str) -> Option<String> {
        let (path, pid) = (path.display(), self.pid);
        Some(match &self.standing {
            Standing::Sound | Standing::NotRunning => return None,
            Standing::TooYoung => format!(
                "pid file {path} may be stale: process {pid} started well after it was written, and may have reused the PID{remark}"
            ),
            Standing::Translated(inner) => format!(
                "pid file {path} seems to come from another PID namespace, so process {pid} is measured, which is {inner} there"
            ),
            Standing::Foreign(others) if others.is_empty() => format!(
                "pid file {path} may come from another PID namespace: process {pid} here is init or part of the kernel"
            ),
            Standing::Foreign(others) => format!(
                "pid file {path} may come from another PID namespace, and mean one of {others:?} instead of process {pid}"
            ),
        })
    }
}

/// The meter for the processes of a pid file, and what its user should be warned of.
pub(super) fn open(
    host: &Host,
    path: &Path,
    options: Options,
) -> Result<(Box<dyn Meter>, Vec<String>)> {
    let warnings_of = |entries: &[Entry], remark: &str| -> Vec<String> {
        entries.iter().filter_map(|entry| entry.warning(path, remark)).collect()
    };
    if options.follow {
        let meter = group::open(host, &Target::pid_file(path), options)?;
        let entries = PidFile::read(path).map(|file| file.entries_on(host)).unwrap_or_default();
        let remark = "; it is ignored until it is written again, so touch it if it is right";
        return Ok((meter, warnings_of(&entries, remark)));
    }
    let entries = PidFile::read(path)?.entries_on(host);
    if let [only] = &entries[..] {
        let mut warnings = warnings_of(&entries, "");
        let (meter, others) = super::open(host, &Target::pid(only.pid), options)
            .map_err(|error| blame(path, only, &error))?;
        warnings.extend(others);
        return Ok((meter, warnings));
    }
    let shown = path.display();
    if !entries.iter().any(Entry::is_current) {
        let message = format!("pid file {shown} is stale: none of its processes is running");
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    let mut warnings = warnings_of(&entries, "; it is left out");
    for entry in entries.iter().filter(|entry| entry.standing == Standing::NotRunning) {
        warnings.push(format!("pid file {shown}: process {} is not running", entry.pid));
    }
    Ok((group::open(host, &Target::pid_file(path), options)?, warnings))
}

/// Restates an error about a PID as one about the file.
fn blame(path: &Path, entry: &Entry, error: &Error) -> Error {
    let message = match error.kind() {
        ErrorKind::NotFound | ErrorKind::Exited => entry.warning(path, "").unwrap_or_else(|| {
            format!("pid file {} is stale: process {} is not running", path.display(), entry.pid)
        }),
        _ => format!("pid file {}: {error}", path.display()),
    };
    Error::new(error.kind(), message).with_os_code(error.raw_os_error())
}

impl PidFile {
    fn read(path: &Path) -> Result<PidFile> {
        PidFile::read_unless_empty(path)?.ok_or_else(|| {
            let shown = path.display();
            Error::invalid(format!("pid file {shown} is empty; is its program still starting?"))
        })
    }

    /// `None` for a file that is missing or empty, which is normal during a restart.
    pub fn read_if_written(path: &Path) -> Result<Option<PidFile>> {
        match PidFile::read_unless_empty(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other,
        }
    }

    fn read_unless_empty(path: &Path) -> Result<Option<PidFile>> {
        let shown = path.display();
        // Opening a FIFO waits for a writer, and reading a device may never end.
        if fs::metadata(path).is_ok_and(|about| !about.is_file()) {
            let kind = if path.is_dir() { "a directory" } else { "a pipe, a socket or a device" };
            return Err(Error::invalid(format!("{shown} is {kind}, not a pid file")));
        }
        let mut bytes = Vec::new();
        let file = File::open(path)
            .and_then(|file| (&file).take(MOST_BYTES).read_to_end(&mut bytes).map(|_| file));
        let file = file.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::new(
                ErrorKind::NotFound,
                format!("pid file {shown} does not exist; check the path"),
            ),
            _ => Error::os(format_args!("read pid file {shown}"), cause),
        })?;
        let pids = pid_file::parse(&bytes)
            .map_err(|fault| Error::invalid(format!("pid file {shown} {fault}")))?;
        if pids.is_empty() {
            return Ok(None);
        }
        if pids.len() > 1 && bytes.len() as u64 == MOST_BYTES {
            return Err(Error::invalid(format!("pid file {shown} lists too many processes")));
        }
        let written = file.metadata().and_then(|about| about.modified()).ok();
        Ok(Some(PidFile { pids, written }))
    }

    /// Without a process table, the numbers are taken as they are.
    fn entries_on(&self, host: &Host) -> Vec<Entry> {
        if let Ok(mut table) = host.system.table(Source::Auto)
            && table.refresh().is_ok()
        {
            return self.entries(&mut *table);
        }
        self.pids.iter().map(|&pid| Entry { pid, standing: Standing::Sound }).collect()
    }

    pub fn entries(&self, table: &mut dyn Table) -> Vec<Entry> {
        let mut nested = None;
        self.pids.iter().map(|&pid| self.entry(pid, table, &mut nested)).collect()
    }

    /// `nested` keeps the list of the processes in other namespaces, which is costly to make.
    fn entry(
        &self,
        pid: u32,
        table: &mut dyn Table,
        nested: &mut Option<Vec<(u32, u32)>>,
    ) -> Entry {
        let here = match table.inspect(pid) {
            Ok(Lookup::Found(info)) if !info.exited => Some(info),
            Ok(Lookup::Found(_) | Lookup::Gone) => None,
            Ok(Lookup::Hidden) | Err(_) => return Entry { pid, standing: Standing::Sound },
        };
        let start = here.as_ref().map(|info| self.start_of(info, table));
        // The low PIDs that containers use belong to init and to kernel threads outside them.
        let is_unlikely =
            here.is_some() && (pid == 1 || table.arguments(pid).is_some_and(|it| it.is_empty()));
        if start == Some(Start::JustBefore) && !is_unlikely {
            return Entry { pid, standing: Standing::Sound };
        }

        let mut fitting = Vec::new();
        let mut older = Vec::new();
        for &(outer, inner) in nested.get_or_insert_with(|| table.nested_pids()).iter() {
            if inner == pid
                && outer != pid
                && let Ok(Lookup::Found(info)) = table.inspect(outer)
            {
                match self.start_of(&info, table) {
                    Start::JustBefore => fitting.push(outer),
                    Start::LongBefore => older.push(outer),
                    Start::After => {}
                }
            }
        }
        let standing = match (&fitting[..], start) {
            (&[outer], _) => return Entry { pid: outer, standing: Standing::Translated(pid) },
            ([], None) => Standing::NotRunning,
            ([], Some(Start::After)) => Standing::TooYoung,
            ([], Some(Start::LongBefore)) if is_unlikely => Standing::Foreign(older),
            ([], Some(_)) => Standing::Sound,
            _ => Standing::Foreign(fitting),
        };
        Entry { pid, standing }
    }

    fn start_of(&self, process: &ProcessInfo, table: &mut dyn Table) -> Start {
        let file_age = self.written.and_then(|written| written.elapsed().ok());
        match file_age.zip(table.age(process)) {
            Some((file, process)) if file > process + SLACK => Start::After,
            Some((file, process)) if process > file + LONGEST_START => Start::LongBefore,
            _ => Start::JustBefore,
        }
    }
}

/// When a process started, compared with when the file was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Start {
    LongBefore,
    /// Also when that cannot be told.
    JustBefore,
    After,
}
