//! The detail that any meter can add to a reading: rows, delays and the limit.

use super::Detail;
use crate::By;
use crate::model::process::ProcessId;
use crate::model::rows::{Gain, RowBook};
use crate::model::threads::{OpenWaits, ThreadBook, ThreadTimes};
use crate::model::why::{Delays, Limit};
use crate::options::Options;
use crate::sys::{Limits, System};
use std::time::Duration;

/// Limits seldom change, and finding them costs more than all the rest of a reading.
const LIMIT_LIFE_WHILE_BUSY: Duration = Duration::from_secs(2);
const LIMIT_LIFE_WHILE_IDLE: Duration = Duration::from_secs(30);
/// A target that has used less than this since the last survey is far below any limit.
const LEAST_WHILE_BUSY: Duration = Duration::from_millis(10);

pub(super) struct Describer {
    system: &'static dyn System,
    by: By,
    why: bool,
    rows: RowBook,
    threads: ThreadBook,
    queues: ThreadBook,
    open_waits: OpenWaits,
    delays: Delays,
    limits: Box<dyn Limits>,
    limit: Limit,
    surveyed: Option<Duration>,
    used_since_survey: Duration,
}

impl Describer {
    pub fn new(system: &'static dyn System, options: Options) -> Describer {
        Describer {
            system,
            by: options.by,
            why: options.why,
            rows: RowBook::default(),
            threads: ThreadBook::default(),
            queues: ThreadBook::default(),
            open_waits: OpenWaits::default(),
            delays: Delays::default(),
            limits: system.limits(),
            limit: Limit::default(),
            surveyed: None,
            used_since_survey: Duration::ZERO,
        }
    }

    pub fn use_limits(&mut self, limits: Box<dyn Limits>) {
        (self.limits, self.surveyed) = (limits, None);
    }

    /// Makes the next reading find the limit anew.
    pub fn forget_limit(&mut self) {
        self.surveyed = None;
    }

    /// A command that exits before its first reading is never surveyed, but its zombie still shows
    /// whether it kept the affinity that it inherited.
    pub fn correct_inherited_affinity(&mut self, command: u32) {
        if self.surveyed.is_none() {
            self.limit.affinity = self.limits.last_affinity(command).or(self.limit.affinity);
        }
    }

    pub fn wants_names(&self) -> bool {
        matches!(self.by, By::Process | By::Program)
    }

    pub fn book(&mut self, gain: Gain) {
        match self.by {
            By::Process => self.rows.add_process(gain),
            By::Program => self.rows.add_program(gain),
            By::None | By::Thread => {}
        }
    }

    /// Reads the threads of `process`. The first visit only takes a baseline, unless all that
    /// the process has done since its birth counts.
    pub fn visit(&mut self, process: ProcessId, from_birth: bool, moved: bool) {
        // One that has not run has nothing new to show, unless it has been kept waiting.
        if !self.why && (self.by != By::Thread || (!moved && self.threads.knows(process))) {
            return;
        }
        let pid = process.pid;
        let advance = |book: &mut ThreadBook, threads: Option<Vec<ThreadTimes>>| {
            let mut threads = threads?;
            let counts = from_birth || book.knows(process);
            book.advance(process, &mut threads);
            if !counts {
                for thread in &mut threads {
                    (thread.running, thread.waiting) =
                        (Duration::ZERO, thread.waiting.map(|_| Duration::ZERO));
                }
            }
            Some(threads)
        };
        let mut threads = Vec::new();
        if self.by == By::Thread {
            threads = advance(&mut self.threads, self.system.threads(pid)).unwrap_or_default();
            for thread in threads.iter().filter(|thread| !thread.running.is_zero()) {
                let name = self.system.thread_name(pid, thread.tid).filter(|name| !name.is_empty());
                let name = name.unwrap_or_else(|| format!("thread {}", thread.tid)).into();
                self.rows
                    .add_thread(thread.tid, Gain { pid, name, time: thread.running, first: false });
            }
        }
        if self.why {
            if threads.iter().all(|thread| thread.waiting.is_none()) {
                threads =
                    advance(&mut self.queues, self.system.queue_times(pid)).unwrap_or_default();
            }
            let now = self.system.now();
            for &thread in threads.iter().filter(|thread| thread.waiting.is_some()) {
                let runnable = self.system.is_runnable(pid, thread.tid);
                self.delays.seen += thread.running;
                *self.delays.queued.get_or_insert_default() +=
                    self.open_waits.waiting(thread, runnable, now);
            }
        }
    }

    pub fn retain(&mut self, keep: impl Fn(ProcessId) -> bool) {
        self.threads.retain(&keep);
        self.queues.retain(&keep);
    }

    /// Ends a stretch in which `cpu` was used. `pids` gives live processes to find the limit of.
    pub fn finish(&mut self, cpu: Duration, pids: impl FnOnce() -> Vec<u32>) -> Detail {
        let now = self.system.now();
        self.used_since_survey = self.used_since_survey.saturating_add(cpu);
        let life = match self.used_since_survey < LEAST_WHILE_BUSY {
            // Throttling by a quota that we do not know of yet would pass for waiting.
            _ if self.why => Duration::ZERO,
            true => LIMIT_LIFE_WHILE_IDLE,
            false => LIMIT_LIFE_WHILE_BUSY,
        };
        if self.surveyed.is_none_or(|at| now.saturating_sub(at) >= life) {
            let limit = self.limits.survey(&pids());
            // A process that has just gone still had its limit during the window.
            if limit.affinity.is_some() || self.limit.affinity.is_none() {
                (self.limit, self.surveyed) = (limit, Some(now));
                self.used_since_survey = Duration::ZERO;
            }
        }
        let delays = self.why.then(|| {
            self.open_waits.end_round();
            let next =
                Delays { queued: self.delays.queued.map(|_| Duration::ZERO), ..Delays::default() };
            let Delays { queued, seen, .. } = std::mem::replace(&mut self.delays, next);
            let group_throttled = self.limits.throttled();
            // Under a quota, waiting cannot be told from throttling without both.
            let queued = queued.filter(|_| group_throttled.is_some() || self.limit.quota.is_none());
            Delays { queued, seen, group_throttled }
        });
        let rows = if self.by == By::None { Vec::new() } else { self.rows.take(cpu) };
        // Affinity alone would pass for a limit that a hidden quota may put far lower.
        let limit = if self.limits.is_quota_unknown() { Limit::default() } else { self.limit };
        Detail { limit, delays, rows, ..Detail::default() }
    }
}
