//! Reads the threads of one process, and skips those that cannot have changed.

use crate::model::blocked::{Cause, ThreadState};
use crate::model::cpu_time::share;
use crate::model::evidence::Turns;
use crate::model::threads::{Switches, ThreadLog, ThreadTimes};
use crate::options::Options;
use crate::sys::{System, ThreadWatch};
use crate::thread_names::given_name;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// A dormant thread can be frozen, or woken and then starved, with no change to its times. So each
/// reading looks again at the states of this many, in turn.
const DORMANT_STATES_PER_READING: usize = 16;

/// A thread may get its name some time after its birth, but not after this much work.
const NAMED_WITHIN: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Thread {
    pub log: ThreadLog,
    /// Read only for a breakdown by thread or by pool, and for evidence.
    pub name: Option<Arc<str>>,
    /// The OS may have cut the name short.
    pub name_may_be_cut: bool,
    /// It has had CPU time in a row under this name.
    pub is_booked: bool,
    /// It was born while the counter ran.
    is_new: bool,
    /// Its CPU time, of which older parts count for less and less.
    pub recent_running: Duration,
    /// Its switches at the last read, and how many of them are of this window.
    switches: Option<Switches>,
    new_switches: Option<Switches>,
    /// Kept only while it is awake.
    watch: Option<Box<dyn ThreadWatch>>,
}

pub(super) struct ProcessThreads {
    system: &'static dyn System,
    options: Options,
    pid: u32,
    /// What the OS calls its main thread, if that has been read.
    main_name: Option<Arc<str>>,
    live: HashMap<u64, Thread>,
    /// Those of `live` that were not dormant at the last scan or reading.
    awake: Vec<u64>,
    /// Those that have gone since the last reading.
    gone: Vec<Thread>,
    /// A thread that is found now is new, and all its time counts.
    counts_from_birth: bool,
    /// The process itself was born while the counter ran.
    pub is_from_birth: bool,
    /// How many of its threads were runnable at each sample of this window.
    pub turns: Turns,
    /// The process has gone, so its PID may be another's by now.
    pub has_gone: bool,
    /// Since the last reading, a thread has ended and taken some of its times with it.
    pub lost_times: bool,
    pub measures_waiting: bool,
    /// The process's CPU clock, if that stood still throughout the last scan.
    steady_clock: Option<Duration>,
    /// The clock less the times of the live threads is the time of those that have exited. It was
    /// at most this.
    most_exited_time: Option<Duration>,
    /// Where the OS counts waiting only for the whole process: its total at the last reading.
    process_waiting: Option<Duration>,
}

impl Thread {
    /// Its switches in the window that has just ended, if the OS counts them.
    pub fn take_switches(&mut self) -> Option<Switches> {
        self.new_switches.take().or(self.switches.map(|_| Switches::default()))
    }
}

impl ProcessThreads {
    pub fn new(system: &'static dyn System, options: Options, pid: u32, from_birth: bool) -> Self {
        ProcessThreads {
            system,
            options,
            pid,
            main_name: None,
            live: HashMap::new(),
            awake: Vec::new(),
            gone: Vec::new(),
            counts_from_birth: from_birth,
            is_from_birth: from_birth,
            turns: Turns::default(),
            has_gone: false,
            lost_times: false,
            measures_waiting: false,
            steady_clock: None,
            most_exited_time: from_birth.then_some(Duration::ZERO),
            process_waiting: from_birth.then_some(Duration::ZERO),
        }
    }

    /// Reads the times of the threads. If that fails, they are left for the next scan.
    pub fn scan(&mut self) {
        if self.has_gone {
            return;
        }
        let scanned = match self.system.process_cpu_time(self.pid) {
            Some(clock) if self.options.why => self.scan_beside_clock(clock),
            _ => self.scan_all(),
        };
        match scanned {
            Some(()) => self.counts_from_birth = true,
            None => self.lost_times |= self.live.values().any(|it| !it.log.has_ended()),
        }
        self.find_awake();
    }

    fn find_awake(&mut self) {
        let now = self.system.now();
        self.awake = self.tids_where(|log| !log.is_dormant(now));
        for thread in self.live.values_mut().filter(|thread| thread.log.is_dormant(now)) {
            thread.watch = None;
        }
    }

    fn scan_all(&mut self) -> Option<()> {
        let threads = self.system.threads(self.pid)?;
        self.keep_only(&threads.iter().map(|thread| thread.tid).collect());
        self.take_in(threads);
        Some(())
    }

    /// The process's clock is the exact sum of the times of all its threads, past and present.
    /// While the threads that ran lately explain it, no dormant one has woken and none has exited.
    fn scan_beside_clock(&mut self, clock: Duration) -> Option<()> {
        let now = self.system.now();
        if self.steady_clock == Some(clock) {
            self.confirm_unchanged(now, |_| true);
            return Some(());
        }
        let tids = self.system.thread_ids(self.pid)?;
        let mut has_exits = self.keep_only(&tids.iter().copied().collect());
        let (dormant, awake): (Vec<u64>, Vec<u64>) = tids
            .iter()
            .partition(|tid| self.live.get(tid).is_some_and(|it| it.log.is_dormant(now)));
        self.take_in(self.system.thread_times(self.pid, &awake)?);

        if has_exits || self.has_unexplained_time(clock) {
            self.take_in(self.system.thread_times(self.pid, &dormant)?);
            has_exits |= self.has_unexplained_time(clock);
            self.lost_times |= has_exits && self.measures_waiting;
            // The bound below is tight only if the busy threads are read just before the clock.
            if dormant.len() > awake.len() {
                self.take_in(self.system.thread_times(self.pid, &awake)?);
            }
        } else {
            self.confirm_unchanged(now, |log| log.is_dormant(now));
        }

        let clock_after = self.system.process_cpu_time(self.pid)?;
        let at_most = clock_after.saturating_sub(self.time_of_live_threads());
        self.most_exited_time = match self.most_exited_time {
            // Keeping the lower figure lets growth that is too small to tell now add up.
            Some(before) if !has_exits => Some(before.min(at_most)),
            _ => Some(at_most),
        };
        self.steady_clock = (clock_after == clock).then_some(clock);
        Some(())
    }

    fn time_of_live_threads(&self) -> Duration {
        self.live.values().map(|thread| thread.log.times().running).sum()
    }

    /// `clock` must have been read before the threads were.
    fn has_unexplained_time(&self, clock: Duration) -> bool {
        let at_least = clock.saturating_sub(self.time_of_live_threads());
        self.most_exited_time.is_some_and(|at_most| at_least > at_most)
    }

    fn confirm_unchanged(&mut self, now: Duration, which: impl Fn(&ThreadLog) -> bool) {
        for thread in self.live.values_mut().filter(|thread| which(&thread.log)) {
            thread.log.advance(thread.log.times(), now);
        }
    }

    /// Ends the threads that are not among `tids`. Returns whether there were any.
    fn keep_only(&mut self, tids: &HashSet<u64>) -> bool {
        let missing: Vec<u64> = self.live.keys().filter(|it| !tids.contains(it)).copied().collect();
        for &tid in &missing {
            self.end_thread(tid);
        }
        !missing.is_empty()
    }

    fn end_thread(&mut self, tid: u64) {
        if let Some(mut thread) = self.live.remove(&tid) {
            // One that was seen as a zombie has given its final times.
            self.lost_times |= !thread.log.has_ended();
            thread.log.end(self.system.now());
            self.gone.push(Thread { watch: None, ..thread });
        }
    }

    pub fn end(&mut self) {
        self.keep_only(&HashSet::new());
        self.awake.clear();
        self.has_gone = true;
    }

    fn take_in(&mut self, threads: Vec<ThreadTimes>) {
        let now = self.system.now();
        for times in threads {
            let tid = times.tid;
            self.measures_waiting |= times.waiting.is_some();
            // A smaller total means that the id has been reused.
            if self.live.get(&tid).is_some_and(|old| old.log.times().running > times.running) {
                self.end_thread(tid);
            }
            let needs_name = match self.live.get_mut(&tid) {
                Some(thread) => thread.log.advance(times, now),
                None => {
                    let log = self.new_log(times, now);
                    let is_new = self.counts_from_birth;
                    let switches = is_new.then(Switches::default);
                    self.live.insert(tid, Thread { log, is_new, switches, ..Thread::default() });
                    // A thread that has no CPU time has a row only for what held it back.
                    self.counts_from_birth || self.options.why
                }
            };
            // Evidence does without later changes of name, but for those that `exec` makes.
            let may_be_renamed = (self.live[&tid].is_new && times.running < NAMED_WITHIN)
                || tid == u64::from(self.pid)
                || self.live[&tid].name.is_none();
            let is_for_evidence = self.options.why && times.waiting.is_some() && may_be_renamed;
            if needs_name && (self.options.by.is_of_threads() || is_for_evidence) {
                self.read_name(tid);
            }
        }
    }

    fn new_log(&self, times: ThreadTimes, now: Duration) -> ThreadLog {
        if !self.counts_from_birth {
            return ThreadLog::since_now(times, now);
        }
        let age = self.options.why.then(|| self.system.least_thread_age(self.pid, times.tid));
        ThreadLog::since_birth(times, now, age.flatten().unwrap_or_default())
    }

    fn read_name(&mut self, tid: u64) {
        let mut name = self.system.thread_name(self.pid, tid).filter(|name| !name.is_empty());
        if tid == u64::from(self.pid) && name.is_some() {
            self.main_name = name.as_deref().map(Arc::from);
        }
        let mut may_be_cut = name.as_ref().is_some_and(|it| self.system.thread_name_may_be_cut(it));
        if self.pid == self.system.own_pid()
            && let Some(given) = given_name(tid)
        {
            (name, may_be_cut) = (Some(given), false);
        }
        if let (Some(name), Some(thread)) = (name, self.live.get_mut(&tid))
            && thread.name.as_deref() != Some(&name)
        {
            thread.name = Some(name.into());
            thread.name_may_be_cut = may_be_cut;
            thread.is_booked = false;
        }
    }

    /// The name of its main thread, if that has been read.
    pub fn known_name(&self) -> Option<Arc<str>> {
        self.main_name.clone()
    }

    pub fn main_thread_name(&self) -> Option<Arc<str>> {
        self.known_name()
            .or_else(|| Some(self.system.thread_name(self.pid, self.pid.into())?.into()))
    }

    fn tids_where(&self, wanted: impl Fn(&ThreadLog) -> bool) -> Vec<u64> {
        let live = self.live.iter().filter(|(_, thread)| !thread.log.has_ended());
        live.filter(|(_, thread)| wanted(&thread.log)).map(|(&tid, _)| tid).collect()
    }

    fn read_states(&mut self, tids: &[u64], weight: Duration) {
        if tids.is_empty() {
            return;
        }
        let now = self.system.now();
        for (tid, state) in self.system.thread_states(self.pid, tids) {
            if let Some(thread) = self.live.get_mut(&tid)
                && !thread.log.has_ended()
            {
                thread.log.observe(state, now, weight);
            }
        }
    }

    /// Samples the threads that are not dormant. Returns whether there are any. `sampler` is the
    /// calling thread, which would find itself always runnable.
    pub fn sample(&mut self, weight: Duration, sampler: Option<u64>) -> bool {
        let (now, mut unwatched) = (self.system.now(), Vec::new());
        for &tid in &self.awake {
            let Some(thread) = self.live.get_mut(&tid).filter(|it| !it.log.has_ended()) else {
                continue;
            };
            if thread.watch.is_none() {
                thread.watch = self.system.watch_thread(self.pid, tid);
            }
            match thread.watch.as_ref().map(|watch| watch.state()) {
                Some(Some(state)) => thread.log.observe(state, now, weight),
                Some(None) => {}
                None => unwatched.push(tid),
            }
        }
        self.read_states(&unwatched, weight);
        if self.awake.len() > 1 {
            let is_sampler_among = sampler.is_some_and(|tid| self.awake.contains(&tid));
            let runnable =
                self.awake_in(ThreadState::Runnable).saturating_sub(is_sampler_among.into());
            self.turns.samples[runnable.min(2) as usize] += 1;
            self.turns.runnable += u64::from(runnable);
        }
        !self.awake.is_empty()
    }

    fn awake_in(&self, state: ThreadState) -> u32 {
        let awake = self.awake.iter().filter_map(|tid| self.live.get(tid));
        awake.filter(|thread| thread.log.state() == Some(state)).count() as u32
    }

    /// A thread that the last sample found blocked in a write.
    pub fn blocked_writer(&self) -> Option<u64> {
        let writing = Some(ThreadState::Blocked(Cause::Output));
        let is_writing = |tid: &u64| self.live.get(tid).is_some_and(|it| it.log.state() == writing);
        self.awake.iter().copied().find(is_writing)
    }

    /// Those of its threads that can be awaiting a reply, as of the last look at each.
    pub fn readers(&self) -> Vec<u64> {
        let may_read = |state| matches!(state, None | Some(ThreadState::Blocked(Cause::Input)));
        self.tids_where(|log| may_read(log.state()))
    }

    /// Reads what is needed at the end of a window, after a scan.
    pub fn read_closing_states(&mut self) {
        let now = self.system.now();
        let is_settled = |log: &ThreadLog| log.is_dormant(now) && log.state().is_some();
        let mut dormant = self.tids_where(is_settled);
        dormant.sort_by_cached_key(|tid| self.live[tid].log.state_read_at());
        dormant.truncate(DORMANT_STATES_PER_READING);
        let mut tids = self.tids_where(|log| !is_settled(log));
        tids.append(&mut dormant);
        self.read_states(&tids, Duration::ZERO);
        self.find_awake();
        for (&tid, thread) in &mut self.live {
            let is_runnable = thread.log.state() == Some(ThreadState::Runnable);
            let has_run = is_runnable || !thread.log.running().is_zero();
            if (has_run || thread.switches.is_none())
                && let Some(switches) = self.system.switches(self.pid, tid)
            {
                thread.new_switches = Some(switches.since(thread.switches.unwrap_or(switches)));
                thread.switches = Some(switches);
                thread.log.set_sleep_count(is_runnable.then_some(switches.voluntary));
            }
        }
        if self.live.values().all(|thread| thread.log.times().waiting.is_none()) {
            self.share_out_process_waiting();
        }
    }

    /// macOS counts waiting only for a whole process. Threads get it in the ratio of their CPU
    /// time, or evenly if none has run.
    fn share_out_process_waiting(&mut self) {
        let whole = self.system.queue_times(self.pid).unwrap_or_default();
        let Some(total) = whole.first().and_then(|times| times.waiting) else { return };
        self.measures_waiting = true;
        let growth = total.saturating_sub(self.process_waiting.unwrap_or(total));
        self.process_waiting = Some(total);
        let weight = |thread: &Thread| thread.log.running() + Duration::from_nanos(1);
        let weights = self.live.values().map(weight).sum();
        for thread in self.live.values_mut() {
            thread.log.add_queued(share(growth, weight(thread), weights));
        }
    }

    /// Calls `close` for each thread that has lived since the last call.
    pub fn close_window(&mut self, close: impl FnMut(&mut Thread)) {
        let mut gone = std::mem::take(&mut self.gone);
        self.live.values_mut().chain(&mut gone).for_each(close);
    }
}
