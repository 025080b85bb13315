//! One process, pinned by the start time that comes with every sample.

use super::{calls, names, tick_rate};
use crate::Source;
use crate::decode::macos::{Rusage, TickRate};
use crate::error::{Error, ErrorKind, Result};
use crate::model::cpu_time::Times;
use crate::model::formula::{Precision, Update};
use crate::sys::{Description, ExitHandle, Life, Process};
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// Time is measured, but a running thread's is brought up to date only once in a quantum.
pub(super) const PRECISION: Precision =
    Precision { lag: Duration::from_millis(10), step: Duration::ZERO, update: Update::Unknown };

pub(super) struct Pinned {
    pid: u32,
    rate: TickRate,
    latest: Rusage,
    /// The name, with the UUID of the executable that it belongs to.
    name: Option<([u8; 16], Arc<str>)>,
}

fn failure(pid: u32, cause: io::Error, if_gone: fn(u32) -> Error) -> Error {
    match cause.raw_os_error() {
        Some(libc::ESRCH) => if_gone(pid),
        code @ Some(libc::EPERM) => {
            let message = format!(
                "macOS tells the CPU time of process {pid} only to its own user and root; use sudo"
            );
            Error::new(ErrorKind::PermissionDenied, message).with_os_code(code)
        }
        _ => Error::os(format_args!("read process {pid}"), cause),
    }
}

impl Pinned {
    pub fn open(pid: u32, source: Source) -> Result<Pinned> {
        let rate = tick_rate(source)?;
        let latest = calls::rusage(pid).map_err(|cause| failure(pid, cause, Error::no_process))?;
        Ok(Pinned { pid, rate, latest, name: None })
    }
}

impl Process for Pinned {
    fn source(&self) -> Source {
        Source::Rusage
    }

    fn precision(&self) -> Precision {
        PRECISION
    }

    fn read(&mut self) -> Result<(Times, Life)> {
        let pid = self.pid;
        let usage = calls::rusage(pid).map_err(|cause| failure(pid, cause, Error::exited))?;
        if usage.started != self.latest.started {
            return Err(Error::exited(pid));
        }
        self.latest = usage;
        Ok((usage.own(self.rate), if usage.has_ended() { Life::Ended } else { Life::Running }))
    }

    fn describe(&mut self) -> Description {
        let outdated = self.name.as_ref().is_none_or(|(uuid, _)| *uuid != self.latest.uuid);
        if outdated && let Ok(Some(kinfo)) = calls::kinfo(self.pid) {
            self.name = Some((self.latest.uuid, names(self.pid, &kinfo.name).shown));
        }
        Description {
            name: self.name.as_ref().map(|(_, name)| name.clone()),
            rss_bytes: self.latest.rss_bytes(),
            threads: calls::thread_count(self.pid),
        }
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        Some(ExitHandle(self.pid as usize))
    }
}
