//! The threads and the memory of the model kernel's processes.

use super::World;
use crate::model::blocked::{Cause, ThreadState};
use crate::model::cpu_time::CpuTime;
use crate::model::memory::{Resident, Rollup, Sharing};
use crate::model::threads::ThreadTimes;
use std::time::Duration;

/// How long the walk for PSS holds a process's memory lock, for each MiB.
const WALK_OF_A_MIB: Duration = Duration::from_micros(39);

/// What a thread does as time passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doing {
    Running,
    Queued,
    Asleep(Cause),
}

#[derive(Clone, Debug)]
pub(crate) struct ModelThread {
    pub name: String,
    pub doing: Doing,
    pub times: ThreadTimes,
    pub sleeps: u64,
    /// The kernel adds a wait for a CPU to `times` only when it ends.
    unbooked_wait: Duration,
}

impl ModelThread {
    pub fn state(&self) -> ThreadState {
        match self.doing {
            Doing::Running | Doing::Queued => ThreadState::Runnable,
            Doing::Asleep(cause) => ThreadState::Blocked(cause),
        }
    }
}

/// A process's memory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AddressSpace {
    own_bytes: u64,
    /// Every process of its image has these pages.
    shared_bytes: u64,
    /// Shared memory that no other process has mapped. The rest is anonymous.
    mapped_bytes: u64,
    peak_bytes: u64,
}

impl World {
    /// A process shows threads only once it has been given one. Returns the thread's id.
    pub fn start_thread(&mut self, pid: u32, name: &str, doing: Doing) -> u64 {
        let process = self.get(pid);
        let tid = process.threads.last_key_value().map_or(pid.into(), |(last, _)| last + 100_000);
        let times = ThreadTimes { tid, running: Duration::ZERO, waiting: Some(Duration::ZERO) };
        let (name, unbooked_wait) = (name.to_owned(), Duration::ZERO);
        process.threads.insert(tid, ModelThread { name, doing, times, sleeps: 0, unbooked_wait });
        process.info.threads = process.threads.len() as u32;
        tid
    }

    pub fn set_doing(&mut self, pid: u32, tid: u64, doing: Doing) {
        let thread = self.get(pid).threads.get_mut(&tid).unwrap();
        thread.sleeps += u64::from(matches!(doing, Doing::Asleep(_)));
        thread.doing = doing;
        if doing != Doing::Queued {
            *thread.times.waiting.get_or_insert_default() +=
                std::mem::take(&mut thread.unbooked_wait);
        }
    }

    pub fn thread(&self, pid: u32, tid: u64) -> Option<&ModelThread> {
        self.processes.get(&pid)?.threads.get(&tid)
    }

    pub(super) fn run_threads(&mut self, time: Duration) {
        let mut busy = Vec::new();
        for (&pid, process) in self.processes.iter_mut().filter(|(_, it)| !it.info.exited) {
            for thread in process.threads.values_mut() {
                match thread.doing {
                    Doing::Running => {
                        thread.times.running += time;
                        busy.push(pid);
                    }
                    Doing::Queued => thread.unbooked_wait += time,
                    Doing::Asleep(_) => {}
                }
            }
        }
        for pid in busy {
            self.burn(pid, CpuTime { user: time, ..CpuTime::ZERO });
        }
    }

    /// Makes a process hold `own_bytes` by itself, and `shared_bytes` with the rest of its image.
    pub fn hold(&mut self, pid: u32, own_bytes: u64, shared_bytes: u64) {
        self.burn(pid, CpuTime { system: Duration::from_micros(1), ..CpuTime::ZERO });
        let process = self.get(pid);
        let before = process.memory.unwrap_or_default();
        let bytes = own_bytes + shared_bytes;
        let peak_bytes = before.peak_bytes.max(bytes);
        process.memory =
            Some(AddressSpace { own_bytes, shared_bytes, mapped_bytes: 0, peak_bytes });
        *process.info.faults.get_or_insert(0) += own_bytes.saturating_sub(before.own_bytes) / 4096;
        // The process table only approximates the size.
        process.info.rss_bytes = Some(bytes.saturating_sub(128 << 10));
    }

    pub fn map_alone(&mut self, pid: u32, bytes: u64) {
        self.burn(pid, CpuTime { system: Duration::from_micros(1), ..CpuTime::ZERO });
        let process = self.get(pid);
        let memory = process.memory.get_or_insert_default();
        memory.mapped_bytes += bytes;
        memory.peak_bytes = memory.peak_bytes.max(memory.resident().bytes());
        *process.info.faults.get_or_insert(0) += bytes / 4096;
    }

    pub(super) fn resident(&self, pid: u32) -> Option<Resident> {
        Some(self.processes.get(&pid)?.memory?.resident())
    }

    pub(super) fn rollup(&mut self, pid: u32) -> Option<Rollup> {
        let process = self.processes.get(&pid)?;
        let memory = process.memory?;
        let sharers = self.processes.values().filter(|other| {
            other.info.image == process.info.image
                && other.memory.is_some_and(|memory| memory.shared_bytes > 0)
        });
        let rss_bytes = memory.resident().bytes();
        let share = memory.shared_bytes / sharers.count().max(1) as u64;
        self.memory_locks.push(WALK_OF_A_MIB * (rss_bytes >> 20) as u32);
        let pss_bytes = rss_bytes - memory.shared_bytes + share;
        Some(Rollup { rss_bytes, pss_bytes, sharing: self.sharing(pid)? })
    }

    pub(super) fn sharing(&self, pid: u32) -> Option<Sharing> {
        let AddressSpace { own_bytes, shared_bytes, .. } = self.processes.get(&pid)?.memory?;
        Some(Sharing {
            anonymous: shared_bytes as f64 / (own_bytes + shared_bytes) as f64,
            mapped: 0.0,
        })
    }
}

impl AddressSpace {
    fn resident(self) -> Resident {
        let AddressSpace { own_bytes, shared_bytes, mapped_bytes, peak_bytes } = self;
        Resident { anonymous_bytes: own_bytes + shared_bytes, mapped_bytes, peak_bytes }
    }
}
