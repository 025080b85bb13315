//! Tells the threads that work from those that are idle, and gathers them into pools.

use super::super::seen::{SeenProcess, SeenThread};
use crate::model::evidence::{
    Activity, Evidence, HotThread, Micros, Pool, Runtime, Times, Turns, keep_heaviest, micros,
};
use crate::model::pool::pool_name;
use std::collections::HashMap;
use std::time::Duration;

/// A thread that has lately run for less than one part in this many of the busiest thread's time
/// only keeps house.
const LEAST_PART_OF_BUSIEST: u32 = 50;

/// One reading keeps this many pools, and this many threads and processes.
const MOST_POOLS: usize = 12;
const MOST_SINGLED_OUT: usize = 4;

/// A process, with what the inquiry has added to what was seen of it.
pub(super) struct Subject<'a> {
    pub seen: &'a SeenProcess,
    /// The part of its time on a run queue that was throttling.
    pub throttled_part: f64,
    /// The time for which its connections awaited replies.
    pub awaiting: Micros,
}

/// Fills in the threads' times, the pools, the hot threads and the turns. `program_of` is called
/// only for processes that work.
pub(super) fn describe(
    evidence: &mut Evidence,
    subjects: &[Subject],
    mut program_of: impl FnMut(&SeenProcess) -> (String, Runtime),
) {
    let threads = subjects.iter().flat_map(|subject| &subject.seen.threads);
    let least_running =
        threads.map(|it| it.recent_running).max().unwrap_or_default() / LEAST_PART_OF_BUSIEST;
    let mut pools: HashMap<String, Pool> = HashMap::new();
    for subject in subjects {
        let workers = sort_out(evidence, subject, least_running);
        if workers.is_empty() {
            continue;
        }
        let (program, runtime) = program_of(subject.seen);
        let (pid, main_thread) = (subject.seen.id.pid, subject.seen.main_thread.as_deref());
        let mut turns = Turns { pid, runtime, ..subject.seen.turns.clone() };
        let mut most_running = 0;
        for (thread, times) in workers {
            let name = match thread.name.as_deref().filter(|&name| Some(name) != main_thread) {
                Some(name) => pool_name(name, None, thread.name_may_be_cut),
                None => program.clone(),
            };
            let (running_us, runnable_us) = (times.of(Activity::Running), times.runnable());
            if running_us >= most_running {
                (turns.pool, most_running) = (name.clone(), running_us);
            }
            turns.threads += 1;
            turns.running_us += running_us;
            turns.lock_us += times.of(Activity::Lock);
            let pool = pools.entry(name.clone()).or_default();
            pool.threads += 1;
            pool.us.add(&times);
            evidence.working_us.add(&times);
            let (tid, wakeups) = (thread.tid, thread.switches.map_or(0, |it| it.voluntary));
            evidence.threads.push(HotThread {
                pid,
                tid,
                name,
                runtime,
                running_us,
                runnable_us,
                wakeups,
            });
        }
        if turns.threads > 1 {
            evidence.turns.push(turns);
        }
    }
    evidence.pools = pools.into_iter().map(|(name, pool)| Pool { name, ..pool }).collect();
    evidence.pools.sort_by(|a, b| a.name.cmp(&b.name));
    keep_heaviest(&mut evidence.pools, MOST_POOLS);
    keep_heaviest(&mut evidence.threads, MOST_SINGLED_OUT);
    keep_heaviest(&mut evidence.turns, MOST_SINGLED_OUT);
}

/// Books the idle threads of a process, and returns the others with their times.
fn sort_out<'a>(
    evidence: &mut Evidence,
    subject: &Subject<'a>,
    least_running: Duration,
) -> Vec<(&'a SeenThread, Times)> {
    let mut threads = Vec::with_capacity(subject.seen.threads.len());
    for thread in &subject.seen.threads {
        let seconds = &thread.seconds;
        let mut times = Times::new(seconds.running, seconds.queued, &seconds.blocked);
        let throttled = micros(seconds.queued.mul_f64(subject.throttled_part));
        times.shift(Activity::Waiting, Activity::Throttled, throttled);
        threads.push((thread, times));
    }
    // Which thread awaits a reply is not known. It is taken to be among those that have run
    // lately, if any has.
    threads.sort_by_key(|(thread, _)| std::cmp::Reverse(thread.recent_running));
    let mut awaiting = subject.awaiting;
    let has_run = threads.first().is_some_and(|(thread, _)| !thread.recent_running.is_zero());
    for (_, times) in threads.iter_mut().filter(|(it, _)| !has_run || !it.recent_running.is_zero())
    {
        awaiting -= times.shift(Activity::Input, Activity::Reply, awaiting);
    }
    threads.retain(|(thread, times)| {
        let has_run = !thread.recent_running.is_zero() && thread.recent_running >= least_running;
        // A busy machine makes even a housekeeper wait, but only a starved thread for half its life.
        let is_held_up = times.stuck() > times.total() / 20 || times.runnable() > times.total() / 2;
        if !has_run && !is_held_up {
            evidence.idle_threads += 1;
            evidence.idle_us.add(times);
        }
        has_run || is_held_up
    });
    threads
}
