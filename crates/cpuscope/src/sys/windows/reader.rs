//! The three sources, and which of them may be used here.

use super::cycles;
use super::handle::ProcessHandle;
use super::wine::{is_wine, times_are_true};
use crate::Source;
use crate::decode::windows::{CLOCK_TICK, times_precision};
use crate::decode::windows_cycles::CycleRate;
use crate::error::{Error, Result};
use crate::model::cpu_time::Times;
use crate::model::formula::Precision;

/// A source that is known to tell the truth on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reader {
    Times,
    Snapshot,
    Cycles(CycleRate),
}

impl Reader {
    pub fn new(source: Source) -> Result<Reader> {
        match source {
            Source::Auto | Source::Snapshot => Ok(Reader::Snapshot),
            Source::Times if times_are_true() => Ok(Reader::Times),
            Source::Times => Err(Error::unsupported(
                "cannot use `times`: this Wine answers with the caller's own CPU time; use the \
                 source `auto` or `snapshot`",
            )),
            Source::Cycles => cycles::rate().map(Reader::Cycles),
            other => Err(Error::unsupported(format!(
                "Windows has no source `{other}`; use `auto`, `times`, `snapshot` or `cycles`"
            ))),
        }
    }

    pub fn source(self) -> Source {
        match self {
            Reader::Times => Source::Times,
            Reader::Snapshot => Source::Snapshot,
            Reader::Cycles(_) => Source::Cycles,
        }
    }

    pub fn precision(self) -> Precision {
        match self {
            // Nothing promises that a running thread's count is fresher than the last tick.
            Reader::Cycles(_) => Precision { lag: CLOCK_TICK, ..Precision::default() },
            Reader::Times | Reader::Snapshot => times_precision(is_wine()),
        }
    }

    /// Reads through a handle. The snapshot lists the same times that a handle gives.
    pub fn read(self, pid: u32, handle: &ProcessHandle) -> Result<Times> {
        let failed = |cause| Error::os(format_args!("read the times of process {pid}"), cause);
        let cpu = handle.cpu().map_err(failed)?;
        let Reader::Cycles(rate) = self else { return Ok(Times::exact(cpu)) };
        rate.times(handle.cycles().map_err(failed)?, cpu).ok_or_else(|| {
            Error::unsupported(format!(
                "the cycle count of process {pid} disagrees with its CPU time; use the source `auto`"
            ))
        })
    }

    /// The totals of a process that has ended, which Wine does not keep.
    pub fn read_final(self, pid: u32, handle: &ProcessHandle) -> Result<Times> {
        if is_wine() { Err(Error::exited(pid)) } else { self.read(pid, handle) }
    }
}
