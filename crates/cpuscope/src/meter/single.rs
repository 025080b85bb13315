//! The meter of one process.

use super::detail::{DetailReader, Peak};
use super::{Detail, Memory, Meter, Phase, Purpose, Totals, check_pid};
use crate::error::Result;
use crate::model::cpu_time::Times;
use crate::model::incomplete::Incomplete;
use crate::model::process::ProcessId;
use crate::model::row_book::Gain;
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
    peak: Peak,
    /// The time of the children that it had reaped at the last reading.
    reaped: Option<Duration>,
    /// The description is not read again before this.
    description_due: Duration,
    /// The process has run since the description was read, so that may have changed.
    description_is_old: bool,
    last_read: Duration,
    /// It has used CPU since the last reading.
    has_run: bool,
    /// It has had CPU time in a row.
    is_booked: bool,
    exit_poll: Duration,
    detail: DetailReader,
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
        peak: Peak::default(),
        reaped: None,
        has_run: true,
        is_booked: false,
        exit_poll: system.exit_poll(),
        detail: DetailReader::new(system, options),
    }))
}

impl Single {
    /// The process is pinned, so its PID alone tells it from others.
    fn id(&self) -> ProcessId {
        ProcessId { pid: self.pid, start: 0 }
    }

    fn renew_description(&mut self) {
        self.description_is_old = false;
        self.description_due = self.last_read + DESCRIPTION_LIFE;
        let mut now = self.process.describe();
        now.name = now.name.or(self.description.name.take());
        self.totals.threads = now.threads.unwrap_or(u32::MAX);
        self.peak.note_size(now.rss_bytes);
        if let Some(mark) = self.process.peak_rss_bytes() {
            self.peak.note_mark(mark);
        }
        self.description = now;
    }
}

impl Meter for Single {
    fn read(&mut self, batch_start: Duration, _: Purpose) -> Result<Totals> {
        self.last_read = batch_start;
        let (times, life) = self.process.read()?;
        let used = self.times.advance(times);
        self.has_run |= !used.is_zero();
        self.totals.cpu += used;
        if !used.is_zero() && self.process.is_time_disputed() {
            self.totals.incomplete.note(Incomplete::DisputedTicks);
        }
        self.totals.precision = self.process.precision();
        self.totals.phase = if life == Life::Running { Phase::Running } else { Phase::Ended };
        self.totals.processes = u32::from(life == Life::Running);
        Ok(self.totals)
    }

    fn take_detail(&mut self, cpu: Duration, elapsed: Duration) -> Detail {
        let has_run = std::mem::take(&mut self.has_run);
        self.description_is_old |= has_run;
        let is_alive = self.totals.phase == Phase::Running;
        if is_alive {
            if self.description_is_old && self.last_read >= self.description_due {
                self.renew_description();
            }
            self.detail.visit(self.id(), false, has_run);
        } else {
            self.description.rss_bytes = None;
            self.detail.retain(|_| false);
        }
        let (pid, name) = (self.pid, self.description.name.clone());
        if self.detail.wants_names()
            && let Some(name) = name.clone()
        {
            self.detail.name_process(pid, name.clone());
            self.detail.book(Gain::measured(pid, name, cpu, !self.is_booked));
            self.is_booked |= !cpu.is_zero();
        }
        let memory = Memory {
            rss_bytes: self.description.rss_bytes,
            peak_rss_bytes: self.peak.bytes(),
            is_peak_rss_complete: is_alive && self.peak.is_complete(),
            ..Memory::default()
        };
        self.detail.note_memory_of_one(pid, &memory);
        let detail = self.detail.finish(cpu, elapsed, || if is_alive { vec![pid] } else { vec![] });
        let reaped_before = std::mem::replace(&mut self.reaped, self.process.reaped_time());
        let mut detail = Detail { pid: Some(pid), name, memory, ..detail };
        if is_alive {
            detail.busiest_pid = Some(pid);
            detail.exited_children =
                self.reaped.zip(reaped_before).map(|(now, before)| now.saturating_sub(before));
        }
        detail
    }

    fn next_state_sample(&self) -> Option<Duration> {
        self.detail.next_state_sample()
    }

    fn sample_states(&mut self) {
        self.detail.sample_states([(self.id(), false)].into_iter());
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        self.process.exit_handle()
    }

    fn poll_every(&self) -> Option<Duration> {
        self.exit_handle().is_none().then_some(self.exit_poll)
    }
}
