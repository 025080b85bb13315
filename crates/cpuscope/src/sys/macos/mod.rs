//! The macOS backend: thin calls here, and what they mean in `decode::macos`.

mod calls;
mod checks;
mod process;
mod table;
mod waiter;

use super::fork::PerProcess;
use super::{ExitHandle, ExitWatch, Launch, Limits, Process, System, Table, Waiter, unix};
use crate::decode::macos::{self, TickRate};
use crate::error::{Error, Result};
use crate::model::blocked::ThreadState;
use crate::model::process::{Names, ProcessId};
use crate::model::threads::ThreadTimes;
use crate::model::why::Limit;
use crate::{Check, Source};
use std::process::Command;
use std::time::Duration;

const HIGHEST_PID: u32 = 99_999;

pub(super) struct MacOs;

/// The rate of the times that `source` gives.
fn tick_rate(source: Source) -> Result<TickRate> {
    static RATE: PerProcess<Option<TickRate>> = PerProcess::new();
    if !matches!(source, Source::Auto | Source::Rusage) {
        let message = format!("macOS has no source `{source}`; use `auto` or `rusage`");
        return Err(Error::unsupported(message));
    }
    RATE.get_or_init(calls::tick_rate).ok_or_else(|| {
        Error::unsupported("cannot learn the unit of CPU times under Rosetta; use an arm64 build")
    })
}

fn names(pid: u32, short: &str) -> Names {
    macos::names(short, calls::path(pid).as_deref(), &calls::invocation(pid).unwrap_or_default())
}

impl System for MacOs {
    fn now(&self) -> Duration {
        calls::now()
    }

    fn time_asleep(&self) -> Duration {
        // Being preempted between the two clocks can only make the difference too small, so the
        // larger of two tries is taken.
        let difference = || calls::clock(libc::CLOCK_MONOTONIC_RAW).saturating_sub(calls::now());
        difference().max(difference())
    }

    fn cpus(&self) -> u32 {
        let count = calls::number(c"hw.activecpu").and_then(|count| count.try_into().ok());
        let usable = || std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
        count.filter(|&count| count > 0).unwrap_or_else(usable)
    }

    fn check_pid(&self, pid: u32) -> Result<()> {
        if pid > HIGHEST_PID {
            return Err(Error::invalid(format!(
                "{pid} is out of range for a PID, which is at most {HIGHEST_PID}"
            )));
        }
        Ok(())
    }

    fn open(&self, pid: u32, source: Source) -> Result<Box<dyn Process>> {
        Ok(Box::new(process::Pinned::open(pid, source)?))
    }

    fn table(&self, source: Source) -> Result<Box<dyn Table>> {
        Ok(Box::new(table::RusageTable::new(source)?))
    }

    fn watch_exit(&self, process: ProcessId) -> Option<Box<dyn ExitWatch>> {
        Some(Box::new(ExitHandle(process.pid as usize)))
    }

    fn waiter(&self) -> Result<Box<dyn Waiter>> {
        Ok(Box::new(waiter::QueueWaiter::default()))
    }

    fn threads(&self, pid: u32) -> Option<Vec<ThreadTimes>> {
        let times = |tid| {
            let thread = calls::thread(pid, tid)?;
            Some(macos::thread_times(tid, thread.pth_user_time, thread.pth_system_time))
        };
        Some(calls::thread_ids(pid).ok()?.into_iter().filter_map(times).collect())
    }

    fn thread_name(&self, pid: u32, tid: u64) -> Option<String> {
        Some(macos::text(&calls::thread(pid, tid)?.pth_name.map(|byte| byte as u8)))
    }

    fn queue_times(&self, pid: u32) -> Option<Vec<ThreadTimes>> {
        Some(vec![calls::rusage(pid).ok()?.queue_times(tick_rate(Source::Rusage).ok()?)?])
    }

    fn thread_states(&self, pid: u32, tids: &[u64]) -> Vec<(u64, ThreadState)> {
        let state = |&tid| Some((tid, macos::thread_state(calls::thread(pid, tid)?.pth_run_state)));
        tids.iter().filter_map(state).collect()
    }

    fn limits(&self) -> Box<dyn Limits> {
        Box::new(MacOs)
    }

    fn own_children(&self) -> Option<super::OwnChildren> {
        Some(unix::child::own_children(Vec::new))
    }

    fn user_id(&self, name_or_uid: &str) -> Result<u32> {
        super::unix::users::id_of(name_or_uid)
    }

    fn user_name(&self, id: u32) -> Option<String> {
        super::unix::users::name_of(id)
    }

    /// Orphans go to launchd, and there is no way to have them come to us.
    fn launch(&self, command: &mut Command, relay_signals: bool) -> Result<Launch> {
        unix::child::launch(command, relay_signals, || None, || None)
    }

    fn checks(&self) -> Vec<Check> {
        checks::all()
    }
}

impl Limits for MacOs {
    /// A process cannot be tied to some of the CPUs here.
    fn survey(&mut self, _: &[u32]) -> Limit {
        Limit { affinity: Some(self.cpus()), quota: None }
    }
}
