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
}
