//! The Windows backend.

mod births;
mod checks;
mod clock;
mod console;
mod cycles;
mod handle;
mod job;
mod launch;
mod limits;
mod names;
mod process;
mod snapshot;
mod standby;
mod table;
#[cfg(test)]
mod tests;
mod waiter;

use super::{ExitWatch, Launch, Limits, Process, System, Table, Waiter};
use crate::error::Result;
use crate::model::blocked::ThreadState;
use crate::model::process::ProcessId;
use crate::model::threads::ThreadTimes;
use crate::{Check, Source};
use handle::ProcessHandle;
use std::process::Command;
use std::time::Duration;

pub(super) struct Windows;

impl System for Windows {
    fn now(&self) -> Duration {
        clock::now()
    }

    fn time_asleep(&self) -> Duration {
        clock::time_asleep() + standby::time()
    }

    fn share_snapshot_since(&self, batch_start: Duration) -> bool {
        snapshot::expire_before(batch_start);
        true
    }

    fn cpus(&self) -> u32 {
        limits::cpus()
    }

    fn check_pid(&self, pid: u32) -> Result<()> {
        process::check_pid(pid)
    }

    fn open(&self, pid: u32, source: Source) -> Result<Box<dyn Process>> {
        process::pin(pid, source, ProcessHandle::open(pid))
    }

    fn table(&self, source: Source) -> Result<Box<dyn Table>> {
        Ok(Box::new(table::SnapshotTable::new(source)?))
    }

    fn watch_exit(&self, process: ProcessId) -> Option<Box<dyn ExitWatch>> {
        Some(Box::new(ProcessHandle::open(process.pid).ok()?))
    }

    /// Each look at a process that we may not open lists every thread on the machine.
    fn exit_poll(&self) -> Duration {
        Duration::from_millis(500)
    }

    fn waiter(&self) -> Result<Box<dyn Waiter>> {
        Ok(Box::new(waiter::TimerWaiter::new()?))
    }

    fn threads(&self, pid: u32) -> Option<Vec<ThreadTimes>> {
        Some(snapshot::shared().current().ok()?.find(pid)?.threads().collect())
    }

    fn thread_name(&self, pid: u32, tid: u64) -> Option<String> {
        names::thread_name(pid, tid.try_into().ok()?)
    }

    fn thread_states(&self, pid: u32, _: &[u64]) -> Vec<(u64, ThreadState)> {
        let mut snapshot = snapshot::shared();
        let record = snapshot.current().ok().and_then(|listing| listing.find(pid));
        record.map(|record| record.thread_states().collect()).unwrap_or_default()
    }

    fn limits(&self) -> Box<dyn Limits> {
        Box::new(limits::CpuLimits)
    }

    fn contains_launched_commands(&self) -> bool {
        true
    }

    fn busy_time(&self) -> Option<Duration> {
        clock::busy_time(&limits::group_sizes())
    }

    fn launch(&self, command: &mut Command, relay_signals: bool) -> Result<Launch> {
        launch::launch(command, relay_signals)
    }

    fn checks(&self) -> Vec<Check> {
        checks::all()
    }
}
