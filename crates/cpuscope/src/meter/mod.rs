//! Meters: each kind of target's way to its cumulative totals. They join `sys` to `model`.

mod birth_watch;
mod detail;
mod group;
mod host;
mod pid_file;
mod process_cache;
mod single;
mod units;

pub(crate) use birth_watch::BirthWatch;
pub(crate) use detail::{Memory, Peak};
pub(crate) use group::{Identity, LaunchPlan, Listed, Share};
pub(crate) use host::Host;

use crate::error::{Error, Result};
use crate::model::cpu_time::CpuTime;
use crate::model::formula::Precision;
use crate::model::incomplete::{IncompleteCounts, Remedies};
use crate::model::units::Units;
use crate::model::why::{HeldBack, Limit};
use crate::options::Options;
use crate::sys::{ExitHandle, System};
use crate::target::Kind;
use crate::{By, ProgramRun, Row, Source, Target};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) trait Meter: Send + Sync {
    /// The totals now. `batch_start` is when the caller began to read all its meters.
    fn read(&mut self, batch_start: Duration, purpose: Purpose) -> Result<Totals>;

    /// Takes the detail of the window since the last call, in which `cpu` was used, and starts
    /// the next. For a baseline, `elapsed` is zero.
    fn take_detail(&mut self, cpu: Duration, elapsed: Duration) -> Detail;

    /// Becomes ready when the target may have ended.
    fn exit_handle(&self) -> Option<ExitHandle>;

    /// Tells the meter that its handle became ready.
    fn notice_exit(&mut self) {}

    /// The runs of programs that have not ended yet, if those are kept.
    fn open_runs(&self) -> Vec<ProgramRun> {
        Vec::new()
    }

    /// How soon after its latest read the meter wants a poll, whatever the interval.
    fn poll_every(&self) -> Option<Duration>;

    /// The watch that tells when to poll, if the meter's own polls are too rare to find a birth.
    fn birth_watch(&self) -> Option<BirthWatch> {
        None
    }

    /// Tells the meter that its watch still had no news at `at`.
    fn note_quiet_look(&mut self, _at: Duration) {}

    /// When to call `sample_states`, if the states of threads are wanted.
    fn next_state_sample(&self) -> Option<Duration>;

    /// Reads what the threads are doing. It leaves the totals alone.
    fn sample_states(&mut self);
}

/// Why a meter is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The totals will be compared with others.
    Sample,
    /// It is read between samples, to find exits and short-lived children. Only the phase in its
    /// totals is up to date, unless it has ended.
    Poll,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Running,
    /// It was there at the previous read, and these are its last totals.
    Ended,
    /// Nothing matches.
    Absent,
}

/// Everything here is cumulative or current, so that any two can be compared.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub cpu: CpuTime,
    pub source: Source,
    pub precision: Precision,
    /// Uncertainty that belongs to events, such as a reap, rather than to a read.
    pub extra_uncertainty: Duration,
    pub incomplete: IncompleteCounts,
    pub remedies: Remedies,
    pub restarts: u32,
    pub processes: u32,
    /// The most threads that there can be.
    pub threads: u32,
    pub phase: Phase,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Detail {
    pub pid: Option<u32>,
    pub name: Option<Arc<str>>,
    pub memory: Memory,
    pub quantities: crate::model::quantity::Quantities,
    pub limit: Limit,
    pub held_back: Option<Box<HeldBack>>,
    pub evidence: Option<Box<crate::Evidence>>,
    pub rows: Vec<Row>,
    pub listing: Vec<Listed>,
    pub identity: Identity,
    pub units: Units,
    /// These two are known only for one of those units.
    pub cgroup: Option<Arc<Path>>,
    pub pressure: Option<Duration>,
    pub parent_pid: Option<u32>,
    pub lifetime_cpu: Option<Duration>,
    pub busiest_pid: Option<u32>,
    /// Times that are not in the total. `Usage` says what each one is.
    pub exited_children: Option<Duration>,
    pub left_out: Option<Duration>,
    pub machine: Option<Duration>,
    pub ended_runs: Vec<ProgramRun>,
}

/// The meter for `target`, and what its user should be warned of.
pub(crate) fn open(
    host: &Host,
    target: &Target,
    options: Options,
) -> Result<(Box<dyn Meter>, Vec<String>)> {
    match &target.0 {
        Kind::Every if options.by == By::Unit => {
            Ok((units::open(host.system, options)?, Vec::new()))
        }
        kind if options.by == By::Unit && !kind.is_cgroup() => Err(has_no_units()),
        Kind::Pid(pid) if !options.tree => {
            Ok((single::open(host.system, *pid, options)?, Vec::new()))
        }
        Kind::PidFile(path) => pid_file::open(host, path, options),
        Kind::Unit(name) => {
            let meter = group::open(host, target, options)?;
            Ok((meter, host.system.unit_finder(name)?.warning().into_iter().collect()))
        }
        _ => Ok((group::open(host, target, options)?, Vec::new())),
    }
}

pub(crate) fn has_no_units() -> Error {
    Error::invalid("only a slice, another cgroup or the whole machine can be broken down by unit")
}

fn check_pid(system: &dyn System, pid: u32) -> Result<()> {
    if pid == 0 {
        return Err(Error::invalid("0 is not the PID of a process"));
    }
    system.check_pid(pid)
}
