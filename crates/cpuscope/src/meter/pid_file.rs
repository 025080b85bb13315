//! Reading a pid file, and judging whether it is stale.

use crate::Source;
use crate::decode::pid_file;
use crate::error::{Error, ErrorKind, Result};
use crate::model::process::{Inspect, Lookup, ProcessInfo};
use crate::sys::System;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// A process may write its pid file a moment before, say, it forks for the last time.
const PID_FILE_SLACK: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PidFile {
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
    pub fn read_if_written(path: &Path) -> Result<Option<PidFile>> {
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
                format!("pid file {shown} does not exist; check the path"),
            ),
            io::ErrorKind::IsADirectory => {
                Error::invalid(format!("{shown} is a directory, not a pid file"))
            }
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
            ErrorKind::NotFound | ErrorKind::Exited => {
                format!("pid file {path} is stale: process {pid} is not running")
            }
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
    pub fn predates(self, table: &mut dyn Inspect, info: &ProcessInfo) -> bool {
        let file_age = self.written.and_then(|written| written.elapsed().ok());
        file_age.zip(table.age(info)).is_some_and(|(file, process)| file > process + PID_FILE_SLACK)
    }
}
