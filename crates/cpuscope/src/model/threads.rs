//! Turns threads' cumulative times into what each did since the last look.

use super::process::ProcessId;
use std::collections::HashMap;
use std::time::Duration;

/// One thread's times: cumulative from the OS, or a difference from a [`ThreadBook`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadTimes {
    pub tid: u64,
    pub running: Duration,
    /// Time spent ready to run but not running, where the OS counts it.
    pub waiting: Option<Duration>,
}

#[derive(Debug, Default)]
pub(crate) struct ThreadBook {
    processes: HashMap<ProcessId, HashMap<u64, ThreadTimes>>,
}

impl ThreadBook {
    pub fn knows(&self, process: ProcessId) -> bool {
        self.processes.contains_key(&process)
    }

    /// Records `threads` and leaves in it what each has done since the last call. A thread that
    /// was not there then is new, and starts from zero.
    pub fn advance(&mut self, process: ProcessId, threads: &mut [ThreadTimes]) {
        let now = threads.iter().map(|thread| (thread.tid, *thread)).collect();
        let Some(before) = self.processes.insert(process, now) else { return };
        for thread in threads {
            // A smaller total means that the id has been reused.
            if let Some(old) = before.get(&thread.tid).filter(|old| old.running <= thread.running) {
                thread.running -= old.running;
                thread.waiting =
                    thread.waiting.map(|now| now.saturating_sub(old.waiting.unwrap_or_default()));
            }
        }
    }

    pub fn retain(&mut self, keep: impl Fn(ProcessId) -> bool) {
        self.processes.retain(|&process, _| keep(process));
    }
}

/// The waits of threads that are still queued. Linux books a wait only when it ends, so a starved
/// thread would seem idle, and then show more waiting than there was time.
#[derive(Debug, Default)]
pub(crate) struct OpenWaits {
    /// For each thread that was runnable: when we last looked, and what we have counted early.
    before: HashMap<u64, (Duration, Duration)>,
    now: HashMap<u64, (Duration, Duration)>,
}

impl OpenWaits {
    /// The waiting time of a thread, from what it has done since the last look.
    pub fn waiting(&mut self, thread: ThreadTimes, runnable: bool, now: Duration) -> Duration {
        let booked = thread.waiting.unwrap_or_default();
        let (waiting, early) = match self.before.get(&thread.tid) {
            Some(&(then, early)) if runnable && thread.running.is_zero() && booked.is_zero() => {
                (now.saturating_sub(then), early + now.saturating_sub(then))
            }
            Some(&(_, early)) => (booked.saturating_sub(early), early.saturating_sub(booked)),
            None => (booked, Duration::ZERO),
        };
        if runnable {
            self.now.insert(thread.tid, (now, early));
        }
        waiting
    }

    /// Call when every thread has been looked at.
    pub fn end_round(&mut self) {
        self.before = std::mem::take(&mut self.now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ms;

    fn thread(tid: u64, running: u64, waiting: u64) -> ThreadTimes {
        ThreadTimes { tid, running: ms(running), waiting: Some(ms(waiting)) }
    }

    #[test]
    fn old_threads_give_their_growth_and_new_or_reused_ids_their_all() {
        let mut book = ThreadBook::default();
        book.advance(ProcessId::default(), &mut [thread(1, 100, 10), thread(2, 900, 5)]);
        let mut later = [thread(1, 130, 15), thread(2, 7, 1), thread(3, 20, 2)];
        book.advance(ProcessId::default(), &mut later);
        assert_eq!(later, [thread(1, 30, 5), thread(2, 7, 1), thread(3, 20, 2)]);
    }

    #[test]
    fn a_starved_thread_waits_all_along_and_not_all_at_once() {
        let mut waits = OpenWaits::default();
        let looks = [(0, 0, true), (0, 0, true), (0, 0, true), (10, 490, false), (0, 0, true)];
        let mut seen = Vec::new();
        for (round, (running, booked, runnable)) in (0..).zip(looks) {
            seen.push(waits.waiting(thread(1, running, booked), runnable, ms(200 * round)));
            waits.end_round();
        }
        assert_eq!(seen, [0, 200, 200, 90, 0].map(ms));
    }
}
