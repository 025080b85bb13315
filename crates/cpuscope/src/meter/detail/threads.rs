//! The threads of all the processes of a target: their rows, and what held them back.

use super::process::{ProcessThreads, Thread};
use super::sampling::Sampling;
use super::seen::{SeenProcess, SeenThread};
use crate::By;
use crate::model::pool::pool_name;
use crate::model::process::ProcessId;
use crate::model::row_book::{Gain, GainKind, RowBook};
use crate::model::threads::ThreadSeconds;
use crate::options::Options;
use crate::sys::System;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// A thread's CPU time counts half as much towards its being at work after this long.
const HALF_LIFE: Duration = Duration::from_secs(1);

pub(super) struct Threads {
    system: &'static dyn System,
    options: Options,
    processes: HashMap<ProcessId, ProcessThreads>,
    sampling: Sampling,
    /// The thread that takes the samples. In a target that is this process, it is no evidence.
    sampler: Option<u64>,
    /// How many samples have been taken since the last reading.
    samples: u32,
    /// Our own CPU time when the present reading first visited a process.
    reading_began: Option<Duration>,
    /// Whether any thread has been read, and any waiting time, since the counter began.
    has_threads: bool,
    has_waiting: bool,
}

/// What the threads did in one window.
#[derive(Default)]
pub(super) struct ThreadWindow {
    pub total: ThreadSeconds,
    pub has_threads: bool,
    pub has_waiting: bool,
    /// A thread ended, and took some of its times with it.
    pub lost_times: bool,
    /// Only if evidence is wanted.
    pub processes: Vec<SeenProcess>,
}

impl Threads {
    pub fn new(system: &'static dyn System, options: Options) -> Threads {
        Threads {
            system,
            options,
            processes: HashMap::new(),
            sampling: Sampling::new(system.now()),
            sampler: None,
            samples: 0,
            reading_began: None,
            has_threads: false,
            has_waiting: false,
        }
    }

    fn process(&mut self, id: ProcessId, from_birth: bool) -> &mut ProcessThreads {
        let new = || ProcessThreads::new(self.system, self.options, id.pid, from_birth);
        self.processes.entry(id).or_insert_with(new)
    }

    pub fn visit(&mut self, id: ProcessId, from_birth: bool, has_run: bool) {
        let why = self.options.why;
        self.reading_began.get_or_insert_with(|| self.system.own_cpu_time());
        // One that has not run has nothing new to show, unless it has been kept waiting.
        if why || has_run || !self.processes.contains_key(&id) {
            let process = self.process(id, from_birth);
            process.scan();
            if why {
                process.read_closing_states();
            }
        }
    }

    pub fn retain(&mut self, keep: impl Fn(ProcessId) -> bool) {
        for (&id, process) in &mut self.processes {
            if !keep(id) {
                process.end();
            }
        }
    }

    pub fn next_sample(&self) -> Duration {
        self.sampling.next_sample()
    }

    /// `members` are the live processes, each with whether it counts from its birth.
    pub fn sample(&mut self, members: impl Iterator<Item = (ProcessId, bool)>) {
        let (now, weight) = (self.system.now(), self.sampling.weight());
        let at_start = self.system.own_cpu_time();
        let mut all_dormant = true;
        self.sampler = self.system.own_tid();
        for process in self.processes.values_mut() {
            all_dormant &= !process.sample(weight, self.sampler);
        }
        let after_sample = self.system.own_cpu_time();
        if self.sampling.is_scan_due(now) {
            for (id, from_birth) in members {
                self.process(id, from_birth).scan();
            }
            self.sampling.note_scan(now, self.system.own_cpu_time().saturating_sub(after_sample));
        }
        self.sampling.note_sample(now, after_sample.saturating_sub(at_start), all_dormant);
        self.samples = self.samples.saturating_add(1);
    }

    /// Each process that the last sample found blocked in a write, with the thread that was.
    pub fn blocked_writers(&self) -> impl Iterator<Item = (u32, u64)> {
        let live = self.processes.iter().filter(|(_, process)| !process.has_gone);
        live.filter_map(|(id, process)| Some((id.pid, process.blocked_writer()?)))
    }

    /// Each live process, with those of its threads that wait for input.
    pub fn readers(&self) -> HashMap<u32, Vec<u64>> {
        let live = self.processes.iter().filter(|(_, process)| !process.has_gone);
        live.map(|(id, process)| (id.pid, process.readers())).collect()
    }

    /// Ends a window of length `elapsed`, and adds its threads to `rows`.
    pub fn close_window(&mut self, elapsed: Duration, rows: &mut RowBook) -> ThreadWindow {
        let (system, options) = (self.system, self.options);
        let now = system.now();
        // The reading itself is one more sample.
        let samples = std::mem::take(&mut self.samples).saturating_add(1);
        let mut window = ThreadWindow::default();
        let fading = 0.5_f64.powf(elapsed.div_duration_f64(HALF_LIFE));
        for (id, process) in &mut self.processes {
            let main_thread =
                if options.by == By::Pool { process.main_thread_name() } else { None };
            let mut whole = ThreadSeconds::default();
            let (known_name, mut threads) = (process.known_name(), Vec::new());
            process.close_window(|thread| {
                let mut seconds = thread.log.close_window(now, elapsed);
                seconds.blocked.state_samples = samples;
                whole.add(&seconds);
                let is_sampler = self.sampler == Some(thread.log.times().tid);
                if options.why && seconds.blocked.threads() > 0 && !is_sampler {
                    threads.push(seen_thread(thread, seconds, fading));
                }
                let has_time = !(seconds.running + seconds.tail).is_zero();
                if options.by.is_of_threads() && (options.why || has_time) {
                    let name = row_name(options.by, thread, main_thread.as_deref());
                    book_thread(rows, options, id.pid, name, thread, &seconds);
                }
            });
            if options.why && options.by.is_of_processes() {
                rows.add_states_of_process(id.pid, options.by == By::Process, &whole);
            }
            if options.why {
                window.processes.push(SeenProcess {
                    id: *id,
                    main_thread: known_name,
                    threads,
                    turns: std::mem::take(&mut process.turns),
                    is_from_birth: process.is_from_birth,
                    has_run: !whole.running.is_zero() || process.lost_times,
                    has_gone: process.has_gone,
                });
            }
            window.total.add(&whole);
            window.lost_times |= std::mem::take(&mut process.lost_times);
            self.has_waiting |= process.measures_waiting;
        }
        self.processes.retain(|_, process| !process.has_gone);
        if let Some(began) = self.reading_began.take() {
            self.sampling.note_reading(system.own_cpu_time().saturating_sub(began), elapsed);
        }
        self.has_threads |= window.total.blocked.threads() > 0;
        window.total.blocked.state_samples = samples;
        ThreadWindow { has_threads: self.has_threads, has_waiting: self.has_waiting, ..window }
    }
}

fn seen_thread(thread: &mut Thread, seconds: ThreadSeconds, fading: f64) -> SeenThread {
    let earlier = if seconds.ran_lately { thread.recent_running } else { Duration::ZERO };
    thread.recent_running = earlier.mul_f64(fading) + seconds.running;
    SeenThread {
        tid: thread.log.times().tid,
        name: thread.name.clone(),
        name_may_be_cut: thread.name_may_be_cut,
        seconds,
        recent_running: thread.recent_running,
        is_alive: !thread.log.has_ended(),
        state: thread.log.state().filter(|_| !thread.log.has_ended()),
        switches: thread.take_switches(),
    }
}

fn row_name(by: By, thread: &Thread, main_thread: Option<&str>) -> Arc<str> {
    match (&thread.name, by) {
        (Some(name), By::Pool) => pool_name(name, main_thread, thread.name_may_be_cut).into(),
        (Some(name), _) => Arc::clone(name),
        (None, By::Pool) => "thread *".into(),
        (None, _) => format!("thread {}", thread.log.times().tid).into(),
    }
}

fn book_thread(
    rows: &mut RowBook,
    options: Options,
    pid: u32,
    name: Arc<str>,
    thread: &mut Thread,
    seconds: &ThreadSeconds,
) {
    let add = if options.by == By::Pool { RowBook::add_to_pool } else { RowBook::add_thread };
    let tid = thread.log.times().tid;
    let measured = Gain::measured(pid, Arc::clone(&name), seconds.running, !thread.is_booked);
    add(rows, tid, measured, options.why.then_some(seconds));
    thread.is_booked |= !seconds.running.is_zero();
    if !seconds.tail.is_zero() {
        let tail = Gain::measured(pid, name, seconds.tail, !thread.is_booked);
        add(rows, tid, Gain { kind: GainKind::Tail, ..tail }, None);
    }
}
