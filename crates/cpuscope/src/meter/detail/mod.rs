//! What a meter adds to the totals of a reading: rows, what held it back, the limit and memory.
//!
//! A meter `book`s CPU time as it counts it. At a reading it `visit`s each live process, `retain`s
//! those, and calls `finish`. Between readings it calls `sample_states` when that is due.

mod limit;
mod memory;
mod process;
mod sampling;
mod seen;
mod threads;
mod units;
mod why;

pub(super) use memory::{Holder, Reaped};
pub(crate) use memory::{Memory, Peak};
pub(super) use units::UnitReader;

use super::Detail;
use crate::model::evidence::{Cpus, Evidence, micros};
use crate::model::memory::RowMemory;
use crate::model::process::{ProcessId, ProcessInfo};
use crate::model::row_book::{Gain, RowBook};
use crate::model::why::{Delays, HeldBack, Limit};
use crate::options::Options;
use crate::sys::{Limits, System};
use crate::{By, Quantity};
use limit::LimitCache;
use memory::GroupMemory;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use threads::{ThreadWindow, Threads};
use why::Investigator;

/// The total and the threads are read a moment apart, so they can differ by this much. More time
/// than that without a thread shows that threads came and went unseen.
const READ_NOISE: Duration = Duration::from_millis(10);

pub(super) struct DetailReader {
    system: &'static dyn System,
    options: Options,
    rows: RowBook,
    /// Only if threads are asked about.
    threads: Option<Box<Threads>>,
    /// Only with `why`.
    investigator: Option<Box<Investigator>>,
    limit: LimitCache,
    /// Only for a cgroup that is broken down by unit.
    units: Option<Box<UnitReader>>,
    /// Used only for a target of several processes.
    memory: GroupMemory,
    /// The `reap_mark` of each process that has reaped a child, at the last reading.
    reap_marks: HashMap<ProcessId, u64>,
    /// Since the last reading, a process has ended that may never have been seen.
    has_unseen_exit: bool,
}

impl DetailReader {
    pub fn new(system: &'static dyn System, options: Options) -> DetailReader {
        let wants_threads = options.why || options.by.is_of_threads();
        DetailReader {
            system,
            options,
            rows: RowBook::default(),
            threads: wants_threads.then(|| Box::new(Threads::new(system, options))),
            investigator: options.why.then(|| Box::new(Investigator::new(system, options.tree))),
            limit: LimitCache::new(system.limits()),
            units: None,
            memory: GroupMemory::new(system),
            reap_marks: HashMap::new(),
            has_unseen_exit: false,
        }
    }

    pub fn use_limits(&mut self, limits: Box<dyn Limits>) {
        // Only a cgroup has limits of its own, and it holds the children of its members.
        self.investigator =
            self.options.why.then(|| Box::new(Investigator::new(self.system, true)));
        if self.options.by == By::Unit {
            let directories = limits.account_directories();
            let accounts = directories.iter().map(|it| self.system.unit_accounts(Some(it)));
            self.units = Some(Box::new(UnitReader::new(self.system, accounts.flatten().collect())));
        }
        self.limit.source = limits;
        self.limit.expire();
    }

    /// For a breakdown by unit, reads their accounts.
    pub fn read_units(&mut self) {
        if let Some(units) = &mut self.units {
            // If the cgroup has just been removed, its time goes unattributed.
            _ = units.read(|_| ());
        }
    }

    /// Makes the next reading find the limit anew.
    pub fn forget_limit(&mut self) {
        self.limit.expire();
    }

    /// Reads what the zombie of a launched command still shows. Call it before that is reaped.
    pub fn note_command_exit(&mut self, command: ProcessId) {
        self.limit.correct_inherited_affinity(command.pid);
        self.memory.note_command_exit(command);
        if let Some(investigator) = &mut self.investigator {
            investigator.note_command_exit(command);
            self.visit(command, true, true);
        }
    }

    pub fn wants_names(&self) -> bool {
        self.options.by.is_of_processes()
    }

    pub fn book(&mut self, gain: Gain) {
        if self.options.why && self.wants_names() {
            self.name_process(gain.pid, Arc::clone(&gain.name));
        }
        match self.options.by {
            By::Process => self.rows.add_process(gain),
            By::Program => self.rows.add_program(gain),
            By::None | By::Thread | By::Pool | By::Unit => {}
        }
    }

    /// The factor by which the estimates of last stretches must be multiplied to fit into `cpu`.
    pub fn tail_scale(&self, cpu: Duration) -> f64 {
        if self.wants_names() { self.rows.tail_scale(cpu) } else { 1.0 }
    }

    pub fn note_counts_may_be_low(&mut self) {
        if self.wants_names() {
            self.rows.note_counts_may_be_low();
        }
    }

    /// If `wants_names`, call it for each live process at each reading. Even a process that has used
    /// no CPU adds its memory and its sleep to a row.
    pub fn name_process(&mut self, pid: u32, name: Arc<str>) {
        self.rows.name_process(pid, name);
    }

    /// Reads the threads of `process`. The first visit only takes a baseline, unless all that
    /// the process has done since its birth counts.
    pub fn visit(&mut self, process: ProcessId, from_birth: bool, has_run: bool) {
        if let Some(threads) = &mut self.threads {
            threads.visit(process, from_birth, has_run);
        }
    }

    /// For a target that includes the children of `parent`: notes whether it has reaped any.
    pub fn check_for_reaps(&mut self, parent: &ProcessInfo, is_baseline: bool) {
        if parent.reap_mark != 0 {
            let before = self.reap_marks.insert(parent.id, parent.reap_mark);
            self.has_unseen_exit |= !is_baseline && before != Some(parent.reap_mark);
        }
    }

    /// Takes the processes that are not kept to have ended.
    pub fn retain(&mut self, keep: impl Fn(ProcessId) -> bool) {
        self.reap_marks.retain(|&id, _| keep(id));
        if let Some(threads) = &mut self.threads {
            threads.retain(keep);
        }
    }

    pub fn next_state_sample(&self) -> Option<Duration> {
        let threads = self.threads.as_ref()?;
        self.options.why.then(|| threads.next_sample())
    }

    /// `members` are the live processes, each with whether it counts from its birth.
    pub fn sample_states(&mut self, members: impl Iterator<Item = (ProcessId, bool)>) {
        if let Some(threads) = &mut self.threads {
            threads.sample(members);
            if let Some(investigator) = &mut self.investigator {
                investigator.sample(|| threads.readers());
                investigator.find_readers(threads.blocked_writers());
            }
        }
    }

    /// The memory of a group whose live processes are `holders`. Call it before `finish`.
    pub fn memory_of(
        &mut self,
        holders: &[Holder],
        reaped: Option<Reaped>,
        is_baseline: bool,
    ) -> Memory {
        let memory = &mut self.memory;
        if self.has_unseen_exit {
            memory.note_unseen_exit();
        }
        let read = memory.read(holders, reaped, is_baseline);
        if self.options.by.is_of_processes() && !is_baseline {
            let has_own_row = self.options.by == By::Process;
            for (row, held) in memory.by_row(|pid| self.rows.key_of_process(pid, has_own_row)) {
                self.rows.add_memory(row, held);
            }
        }
        read
    }

    /// Gives the row of a target that is one process its `memory`. Call it before `finish`.
    pub fn note_memory_of_one(&mut self, pid: u32, memory: &Memory) {
        if let Some(row) = self.rows.key_of_process(pid, self.options.by == By::Process)
            && let (Some(bytes), Some(peak_bytes)) = (memory.rss_bytes, memory.peak_rss_bytes)
        {
            let is_peak_complete = memory.is_peak_rss_complete;
            let pids = vec![pid];
            self.rows.add_memory(row, RowMemory { bytes, peak_bytes, is_peak_complete, pids });
        }
    }

    /// Ends a window of length `elapsed` in which `cpu` was used. `pids` gives live processes to
    /// find the limit of.
    pub fn finish(
        &mut self,
        cpu: Duration,
        elapsed: Duration,
        pids: impl FnOnce() -> Vec<u32>,
    ) -> Detail {
        let window = self.threads.as_mut().map(|it| it.close_window(elapsed, &mut self.rows));
        if self.options.why {
            // Throttling by a quota that we do not know of yet would pass for waiting.
            self.limit.expire();
        }
        let limit = self.limit.get(self.system.now(), cpu, pids);
        let mut detail = Detail { limit, ..Detail::default() };
        if let Some(account) = self.limit.source.memory_account() {
            detail.quantities.set(Quantity::CgroupMemory, Some(account.bytes));
            detail.quantities.set(Quantity::MemoryLimit, account.limit_bytes);
        }
        if let Some(window) = window
            && self.options.why
        {
            let held_back = self.explain(&window, cpu, limit);
            self.gather_evidence(&window, &held_back, cpu, elapsed, &mut detail);
            detail.held_back = Some(Box::new(held_back));
        }
        self.has_unseen_exit = false;
        if self.options.by == By::Pool && self.rows.unexplained(cpu) > (cpu / 20).max(READ_NOISE) {
            self.rows.note_counts_may_be_low();
        }
        if let Some(units) = &mut self.units {
            units.finish(cpu, &mut detail);
        } else if self.options.by != By::None {
            if let Some(held_back) = &detail.held_back {
                self.rows.share_out(held_back, |pid| self.limit.source.was_throttled(pid));
            }
            detail.rows = self.rows.take(cpu);
        }
        detail
    }

    fn gather_evidence(
        &mut self,
        window: &ThreadWindow,
        held_back: &HeldBack,
        cpu: Duration,
        elapsed: Duration,
        detail: &mut Detail,
    ) {
        let (Some(investigator), Some(threads)) = (&mut self.investigator, &self.threads) else {
            return;
        };
        // Connections are looked at here too, for a caller that never lets states be sampled.
        investigator.sample(|| threads.readers());
        let throttled = held_back.throttled.unwrap_or_default();
        let pids = window.processes.iter().map(|process| process.id.pid);
        let is_throttled =
            |pid: &u32| !throttled.is_zero() && self.limit.source.was_throttled(*pid);
        let throttled_pids = pids.filter(is_throttled).collect();
        let (quota, memory) = self.limit.source.strain();
        let online = self.system.cpus();
        let cpus =
            Cpus { allowed: detail.limit.affinity.unwrap_or(online), online, ..Cpus::default() };
        let mut evidence =
            Evidence { cpu_us: micros(cpu), cpus, quota, memory, ..Evidence::default() };
        let window =
            why::Window { processes: &window.processes, elapsed, throttled, throttled_pids };
        investigator.close_window(&window, &mut evidence, &mut detail.quantities);
        detail.evidence = Some(Box::new(evidence));
    }

    fn explain(&mut self, window: &ThreadWindow, cpu: Duration, limit: Limit) -> HeldBack {
        let group_throttled = self.limit.source.throttled();
        // Under a known quota, waiting cannot be told from throttling without both.
        let has_waiting =
            window.has_waiting && (group_throttled.is_some() || limit.quota.is_none());
        let delays = Delays {
            queued: has_waiting.then_some(window.total.queued),
            seen: window.total.running,
            active_threads: window.total.blocked.active_threads(),
            group_throttled,
        };
        let mut held_back = delays.explain(cpu);
        held_back.partial |= window.lost_times || self.has_unseen_exit;
        held_back.blocked = window.has_threads.then_some(window.total.blocked);
        held_back
    }
}
