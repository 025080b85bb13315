//! Finding the processes that a target names.

use super::process_cache::{Depth, ProcessCache};
use crate::Source;
use crate::decode::pid_file;
use crate::error::{Error, ErrorKind, Result};
use crate::model::process::{Lookup, ProcessInfo};
use crate::sys::{System, Table};
use crate::target::Predicate;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A process may write its pid file a moment before, say, it forks for the last time.
const PID_FILE_SLACK: Duration = Duration::from_secs(5);

pub(super) enum Selector {
    /// No more roots will come.
    Done,
    Pid(u32),
    Name(String),
    CommandLine(String, Predicate),
    /// With the contents that were last acted on.
    PidFile(PathBuf, Option<PidFile>),
    Every,
}

/// Changes to the roots.
#[derive(Default)]
pub(super) struct Verdicts {
    pub chosen: Vec<u32>,
    /// Processes that no longer match, if they ever did.
    pub dismissed: Vec<u32>,
    /// The chosen process takes the place of all earlier roots.
    pub replaces: bool,
    /// Why it cannot be told whether there is a new root.
    pub obstacle: Option<Error>,
}

impl Verdicts {
    fn add(&mut self, pid: u32, matches: bool) {
        if matches { &mut self.chosen } else { &mut self.dismissed }.push(pid);
    }
}

impl Selector {
    pub fn depth(&self) -> Depth {
        match self {
            Selector::Name(_) | Selector::CommandLine(..) => Depth::Changes,
            _ => Depth::Births,
        }
    }

    /// Judges what has changed in `cache` since `generation`.
    pub fn judge(&mut self, cache: &mut ProcessCache, generation: u64) -> Result<Verdicts> {
        let mut verdicts = Verdicts::default();
        match self {
            Selector::Done => {}
            Selector::Pid(pid) => verdicts.chosen.extend(cache.look_up(*pid)?.map(|_| *pid)),
            Selector::Every => {
                verdicts.chosen = cache.since(generation, |generations| generations.born)
            }
            Selector::Name(wanted) => {
                let wanted = cache.table.comparable_name(wanted);
                for (pid, names) in cache.renamed_since(generation).iter() {
                    verdicts.add(*pid, names.contains(&wanted));
                }
            }
            Selector::CommandLine(pattern, matches) => {
                for pid in cache.candidates(generation, |generations| generations.ran) {
                    let line = cache.command_line(pid);
                    let line = line.filter(|line| !line.is_empty() && matches.0(line));
                    let mut only_passed_it_on =
                        |line: &str| line.contains(&**pattern) && cache.is_our_caller(pid);
                    verdicts.add(pid, line.is_some_and(|line| !only_passed_it_on(&line)));
                }
            }
            Selector::PidFile(path, acted_on) => {
                let file = match PidFile::read_if_written(path) {
                    Ok(Some(file)) if Some(file) != *acted_on => file,
                    other => return Ok(Verdicts { obstacle: other.err(), ..verdicts }),
                };
                let info = cache.look_up(file.pid)?.map(|known| known.info.clone());
                *acted_on = Some(file);
                if info.is_some_and(|info| !info.exited && !file.predates(&mut *cache.table, &info))
                {
                    (verdicts.chosen, verdicts.replaces) = (vec![file.pid], true);
                }
            }
        }
        Ok(verdicts)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PidFile {
    pub pid: u32,
    written: Option<SystemTime>,
}

impl PidFile {
    pub fn read(path: &Path) -> Result<PidFile> {
        PidFile::read_unless_empty(path)?.ok_or_else(|| {
            let shown = path.display();
            Error::invalid(format!("pid file {shown} is empty; is its program still starting?"))
        })
    }

    /// `None` for a file that is missing or empty, which is normal during a restart.
    fn read_if_written(path: &Path) -> Result<Option<PidFile>> {
        match PidFile::read_unless_empty(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other,
        }
    }

    fn read_unless_empty(path: &Path) -> Result<Option<PidFile>> {
        let shown = path.display();
        let mut bytes = Vec::new();
        let file = File::open(path)
            .and_then(|file| (&file).take(4096).read_to_end(&mut bytes).map(|_| file));
        let file = file.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::new(
                ErrorKind::NotFound,
                format!("pid file {shown} does not exist; check the path, or use --follow to wait for it"),
            ),
            io::ErrorKind::IsADirectory => Error::invalid(format!("{shown} is a directory, not a pid file")),
            _ => Error::os(format_args!("read pid file {shown}"), cause),
        })?;
        let pid = pid_file::parse(&bytes)
            .map_err(|fault| Error::invalid(format!("pid file {shown} {fault}")))?;
        let written = file.metadata().and_then(|about| about.modified()).ok();
        Ok(pid.map(|pid| PidFile { pid, written }))
    }

    /// Restates an error about the PID as one about the file.
    pub fn blame(self, path: &Path, error: &Error) -> Error {
        let (path, pid) = (path.display(), self.pid);
        let message = match error.kind() {
            ErrorKind::NotFound | ErrorKind::Exited => format!(
                "pid file {path} is stale: process {pid} is not running; use --follow to wait for a new one"
            ),
            _ => format!("pid file {path}: {error}"),
        };
        Error::new(error.kind(), message).with_os_code(error.raw_os_error())
    }

    pub fn staleness_warning(self, system: &dyn System, path: &Path) -> Option<String> {
        let mut table = system.table(Source::Auto).ok()?;
        table.refresh().ok()?;
        let Ok(Lookup::Found(info)) = table.inspect(self.pid) else { return None };
        self.predates(&mut *table, &info).then(|| {
            format!(
                "pid file {} may be stale: process {} started well after it was written, and may have reused the PID",
                path.display(),
                self.pid
            )
        })
    }

    /// Whether the file was written well before the process that it names began.
    fn predates(self, table: &mut dyn Table, info: &ProcessInfo) -> bool {
        let file_age = self.written.and_then(|written| written.elapsed().ok());
        file_age.zip(table.age(info)).is_some_and(|(file, process)| file > process + PID_FILE_SLACK)
    }
}
