//! The model kernel's tracer. Like perf it writes records of threads, which go through the real
//! stopwatch, and it can be inexact, late or deaf.

use super::Fake;
use crate::error::{Error, Result};
use crate::model::stopwatch::{Record, RecordKind, Stopwatch};
use crate::model::trace::TraceEvent;
use crate::sys::Tracer;
use std::time::Duration;

#[derive(Default)]
pub(crate) struct Trace {
    /// How far its times are off, in thousandths. A hypervisor makes them too long.
    pub error: i32,
    /// The share of the machine's time that is said to be stolen, if it is not what `error` implies.
    pub stolen_share: Option<f64>,
    /// What each exit costs after it has been reported.
    pub exit_time: Duration,
    /// How long it takes to begin tracing the monitor. perf's first event can take a while.
    pub start_time: Duration,
    /// A birth is reported only once the new process has run.
    pub is_late: bool,
    /// What the tracer is said to have cost since it was last asked.
    pub overhead: Duration,
    records: Vec<Record>,
    unreported_births: Vec<(u32, u32)>,
    clock: u64,
}

impl Trace {
    pub fn record(&mut self, pid: u32, kind: RecordKind) {
        if let Some(index) = self.unreported_births.iter().position(|&(born, _)| born == pid) {
            let (_, parent) = self.unreported_births.remove(index);
            self.record(pid, RecordKind::Fork { parent });
        }
        self.records.push(Record { at: self.clock, pid, tid: pid, kind });
    }

    pub fn fork(&mut self, pid: u32, parent: u32) {
        self.unreported_births.push((pid, parent));
    }

    pub fn run(&mut self, pid: u32, time: Duration) {
        self.record(pid, RecordKind::SwitchIn);
        self.clock += (time.as_nanos() as i128 * i128::from(1000 + self.error) / 1000) as u64;
        self.record(pid, RecordKind::SwitchOut);
    }

    /// Drops all that has not been drained, as a full buffer does.
    pub fn overflow(&mut self) {
        self.records.clear();
        self.report_loss();
    }

    pub fn report_loss(&mut self) {
        self.records.push(Record::lost(self.clock));
    }
}

pub(super) struct FakeTracer {
    fake: Fake,
    stopwatch: Stopwatch,
}

impl FakeTracer {
    pub fn new(fake: Fake) -> FakeTracer {
        FakeTracer { fake, stopwatch: Stopwatch::default() }
    }
}

impl Drop for FakeTracer {
    fn drop(&mut self) {
        // A test that fails while it holds the world has poisoned it.
        let Ok(mut world) = self.fake.0.lock() else { return };
        world.trace.records.clear();
        for process in world.processes.values_mut() {
            process.traced = false;
        }
    }
}

impl Tracer for FakeTracer {
    fn attach(&mut self, pid: u32) -> Result<()> {
        self.fake.world().processes.get_mut(&pid).ok_or(Error::exited(pid))?.traced = true;
        Ok(())
    }

    fn attach_to_caller(&mut self) -> Result<()> {
        let mut world = self.fake.world();
        let (monitor, start_time) = (world.monitor, world.trace.start_time);
        if !start_time.is_zero() {
            world.pass(start_time);
        }
        drop(world);
        self.attach(monitor)
    }

    fn most_attached_at_once(&self) -> usize {
        usize::MAX
    }

    fn drain(&mut self) -> Vec<TraceEvent> {
        let mut world = self.fake.world();
        let now = world.now;
        let events = world.trace.records.drain(..).filter_map(|it| self.stopwatch.take_in(it));
        events.map(|event| TraceEvent { at: now, ..event }).collect()
    }

    fn time_so_far(&self, pid: u32) -> Option<Duration> {
        self.stopwatch.time_so_far(pid, 0)
    }

    fn take_overhead(&mut self) -> Duration {
        std::mem::take(&mut self.fake.world().trace.overhead)
    }

    fn stolen_share(&mut self) -> f64 {
        let world = self.fake.world();
        let error = f64::from(world.trace.error.max(0));
        world.trace.stolen_share.unwrap_or(error / (1000.0 + error))
    }
}
