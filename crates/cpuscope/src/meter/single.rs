//! The meter of one process.

use super::describer::Describer;
use super::{Detail, Meter, State, Totals, check_pid};
use crate::error::Result;
use crate::model::cpu_time::Times;
use crate::model::process::ProcessId;
use crate::model::rows::Gain;
use crate::options::Options;
use crate::sys::{Description, ExitHandle, Life, Process, System};
use std::time::Duration;

/// Name and memory cost more to read than all the rest, so faster readings share them.
const DESCRIPTION_LIFE: Duration = Duration::from_millis(80);

struct Single {
    pid: u32,
    process: Box<dyn Process>,
    times: Times,
    totals: Totals,
    description: Description,
    /// When the description is due again, and whether it may have changed since it was made.
    description_due: Duration,
    description_is_old: bool,
    last_read: Duration,
    /// It has used CPU since the last reading.
    moved: bool,
    booked: bool,
    exit_poll: Duration,
    describer: Describer,
}

pub(super) fn open(
    system: &'static dyn System,
    pid: u32,
    options: Options,
) -> Result<Box<dyn Meter>> {
    check_pid(system, pid)?;
    let process = system.open(pid, options.source)?;
    let totals = Totals { source: process.source(), threads: u32::MAX, ..Totals::default() };
    Ok(Box::new(Single {
        pid,
        process,
        times: Times::default(),
        totals,
        description: Description::default(),
        description_due: Duration::ZERO,
        description_is_old: true,
        last_read: Duration::ZERO,
        moved: true,
        booked: false,
        exit_poll: system.exit_poll(),
        describer: Describer::new(system, options),
    }))
}

impl Meter for Single {
    fn read(&mut self, round: Duration) -> Result<Totals> {
        self.last_read = round;
        let (times, life) = self.process.read()?;
        let used = self.times.advance(times);
        self.moved |= !used.is_zero();
        self.totals.cpu += used;
        self.totals.precision = self.process.precision();
        (self.totals.state, self.totals.processes) = match life {
            Life::Running => (State::Running, 1),
            Life::Ended => (State::Ended, 0),
        };
        Ok(self.totals)
    }

    fn describe(&mut self, cpu: Duration) -> Detail {
        let moved = std::mem::take(&mut self.moved);
        self.description_is_old |= moved;
        if self.totals.state == State::Ended {
            self.description.rss_bytes = None;
        } else if self.description_is_old && self.last_read >= self.description_due {
            (self.description_is_old, self.description_due) =
                (false, self.last_read + DESCRIPTION_LIFE);
            let mut now = self.process.describe();
            now.name = now.name.or(self.description.name.take());
            self.totals.threads = now.threads.unwrap_or(u32::MAX);
            self.description = now;
        }
        if self.totals.state == State::Running {
            self.describer.visit(ProcessId { pid: self.pid, start: 0 }, false, moved);
        }
        let Description { name, rss_bytes, .. } = self.description.clone();
        if let Some(name) = name.clone().filter(|_| !cpu.is_zero()) {
            let first = !std::mem::replace(&mut self.booked, true);
            self.describer.book(Gain { pid: self.pid, name, time: cpu, first });
        }
        let alive = self.totals.state == State::Running;
        let detail = self.describer.finish(cpu, || alive.then_some(self.pid).into_iter().collect());
        Detail { pid: Some(self.pid), name, rss_bytes, ..detail }
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        self.process.exit_handle()
    }

    fn look_every(&self) -> Option<Duration> {
        self.exit_handle().is_none().then_some(self.exit_poll)
    }
}
