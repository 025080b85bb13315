//! The `task-clock` of one process.

use super::{open_event, refusal, software_event};
use crate::error::{Error, Result};
use crate::sys::linux::{clock, proc};
use perf_event_open_sys::bindings as perf;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

/// The time of all threads of one process, up to date even while they run.
pub(in crate::sys::linux) struct TaskClock {
    events: Vec<OwnedFd>,
    /// The latest count, and the total that it stood for.
    counted: Duration,
    total: Duration,
    /// How far apart perf and the CPU clock were allowed to be at the largest correction so far.
    lead: Duration,
    /// How stale the CPU clock can be.
    slack: Duration,
    cpus: u32,
}

impl TaskClock {
    pub fn open(pid: u32) -> Result<TaskClock> {
        let mut attr = software_event(perf::PERF_COUNT_SW_TASK_CLOCK);
        attr.set_inherit(1);
        attr.set_inherit_thread(1);
        let total = clock::cpu_time(pid).map_err(|_| Error::exited(pid))?;
        let tids = proc::tids(pid)
            .map_err(|cause| Error::os(format_args!("list the threads of process {pid}"), cause))?;
        let mut events = Vec::new();
        for tid in tids {
            match open_event(attr, tid) {
                Ok(event) => events.push(event),
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                Err(cause) => return Err(refusal(pid, cause)),
            }
        }
        let cpus = clock::cpus().max(1);
        let slack = clock::precision().lag * cpus.min(events.len() as u32);
        Ok(TaskClock { events, counted: Duration::ZERO, total, lead: Duration::ZERO, slack, cpus })
    }

    pub fn count(&self) -> io::Result<Duration> {
        self.events.iter().try_fold(Duration::ZERO, |sum, event| {
            let mut count = [0; 8];
            rustix::io::read(event, &mut count)?;
            Ok(sum + Duration::from_nanos(u64::from_ne_bytes(count)))
        })
    }

    /// The total for a `count`. perf misses a little at each wake-up, a thread born while we
    /// were attaching, and all that follows a setuid `exec`, and it counts the time for which a
    /// hypervisor took the CPU away. So it is kept as near to the CPU clock, if that can still be
    /// read, as that clock's own staleness with `threads` allows.
    pub fn total(
        &mut self,
        count: Duration,
        cpu_clock: Option<Duration>,
        threads: impl FnOnce() -> u32,
    ) -> Duration {
        self.total += count.saturating_sub(std::mem::replace(&mut self.counted, count));
        let Some(cpu_clock) = cpu_clock else { return self.total };
        let lag = clock::precision().lag;
        if self.total > cpu_clock + lag {
            let lead = lag * threads().clamp(1, self.cpus);
            if self.total > cpu_clock + lead {
                (self.total, self.lead) = (cpu_clock + lead, self.lead.max(lead));
            }
        }
        if self.total + self.slack < cpu_clock {
            (self.total, self.lead) = (cpu_clock - self.slack, self.lead.max(self.slack));
        }
        self.total
    }

    /// What a reading can be off by, once perf has been seen to drift.
    pub fn step(&self) -> Duration {
        self.lead * 2
    }
}
