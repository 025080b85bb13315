//! The three sources, and which of them may be used here.

use super::cycles;
use super::handle::ProcessHandle;
use super::wine::{is_wine, times_are_true};
use crate::Source;
use crate::decode::windows::{CYCLES_PRECISION, times_precision};
use crate::decode::windows_cycles::{Charge, CycleClock};
use crate::error::{Error, Result};
use crate::model::cpu_time::Times;
use crate::model::formula::Precision;
use std::time::Duration;

/// A source that is known to tell the truth on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reader {
    Times,
    Snapshot,
    Cycles,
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
            Source::Cycles => cycles::require_rate().map(|()| Reader::Cycles),
            other => Err(Error::unsupported(format!(
                "Windows has no source `{other}`; use `auto`, `times`, `snapshot` or `cycles`"
            ))),
        }
    }

    pub fn source(self) -> Source {
        match self {
            Reader::Times => Source::Times,
            Reader::Snapshot => Source::Snapshot,
            Reader::Cycles => Source::Cycles,
        }
    }

    pub fn precision(self) -> Precision {
        match self {
            Reader::Cycles => CYCLES_PRECISION,
            Reader::Times | Reader::Snapshot => times_precision(is_wine(), cycles::are_counted()),
        }
    }

    /// What this source makes of the charges that `clock` has taken in.
    pub fn times(self, pid: u32, clock: &CycleClock) -> Result<Times> {
        if self != Reader::Cycles {
            return Ok(clock.witnessed_times());
        }
        clock.counted_times().ok_or_else(|| {
            Error::unsupported(format!(
                "the cycle count of process {pid} disagrees with its CPU time; use the source `auto`"
            ))
        })
    }

    /// The time by the count of cycles, if that is a second opinion.
    pub fn cycle_time(self, clock: &CycleClock) -> Duration {
        if self == Reader::Cycles { Duration::ZERO } else { clock.cycle_time() }
    }
}

/// Reads through a handle. The snapshot lists the same figures.
pub(super) fn charge(pid: u32, handle: &ProcessHandle) -> Result<Charge> {
    let failed = |cause| Error::os(format_args!("read the times of process {pid}"), cause);
    let cycles = if cycles::are_counted() { handle.cycles().map_err(failed)? } else { 0 };
    Ok(Charge { sampled: handle.cpu().map_err(failed)?, cycles })
}

/// The same for a process that has ended, whose totals Wine does not keep.
pub(super) fn final_charge(pid: u32, handle: &ProcessHandle) -> Result<Charge> {
    if is_wine() { Err(Error::exited(pid)) } else { charge(pid, handle) }
}
