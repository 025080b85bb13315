//! Turns perf's records of threads into events of processes, with their CPU times.
//!
//! A process's time is the sum of its threads' turns on a CPU.

use super::trace::{Change, TraceEvent};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// Something that happened to a thread of process `pid`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    /// In nanoseconds.
    pub at: u64,
    pub pid: u32,
    pub tid: u32,
    pub kind: RecordKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum RecordKind {
    /// The thread is new, and so is the process if `tid` is `pid`.
    Fork {
        parent: u32,
    },
    SwitchIn,
    SwitchOut,
    Comm {
        comm: Arc<str>,
        is_exec: bool,
    },
    /// It has mapped some code, as every `exec` goes on to do.
    Mmap,
    Exit {
        parent: u32,
    },
    Lost,
}

impl Record {
    pub fn lost(at: u64) -> Record {
        Record { at, pid: 0, tid: 0, kind: RecordKind::Lost }
    }
}

#[derive(Clone, Debug, Default)]
struct Timed {
    /// The turns that are over, in nanoseconds.
    total: u64,
    /// Each live thread, with the start of its turn if it is on a CPU.
    threads: HashMap<u32, Option<u64>>,
}

impl Timed {
    /// The thread that writes records under `tid`. A thread that calls `exec` takes over the id of
    /// the main thread, once all the others have exited.
    fn thread(&mut self, tid: u32) -> Option<&mut Option<u64>> {
        if self.threads.len() == 1 && !self.threads.contains_key(&tid) {
            let (_, turn) = self.threads.drain().next()?;
            self.threads.insert(tid, turn);
        }
        self.threads.get_mut(&tid)
    }

    fn end_turn(&mut self, tid: u32, at: u64) {
        if let Some(start) = self.thread(tid).and_then(Option::take) {
            self.total = self.total.saturating_add(at.saturating_sub(start));
        }
    }

    fn time(&self, at: u64) -> Duration {
        let running = self.threads.values().flatten().map(|&start| at.saturating_sub(start));
        Duration::from_nanos(running.fold(self.total, u64::saturating_add))
    }
}

/// Times the processes that were born since tracing began, or since records were last lost.
#[derive(Debug, Default)]
pub(crate) struct Stopwatch {
    processes: HashMap<u32, Timed>,
    /// The processes that have begun an `exec` and have mapped none of the new program yet.
    loading: Vec<u32>,
}

impl Stopwatch {
    /// The time of `pid` up to `at`, if it is being timed.
    pub fn time_so_far(&self, pid: u32, at: u64) -> Option<Duration> {
        Some(self.processes.get(&pid)?.time(at))
    }

    /// Records must come in the order of their times.
    pub fn take_in(&mut self, record: Record) -> Option<TraceEvent> {
        let Record { at, pid, tid, kind } = record;
        let change = match kind {
            // Two attachments report the same birth.
            RecordKind::Fork { .. } if tid == pid && self.processes.contains_key(&pid) => {
                return None;
            }
            RecordKind::Fork { parent } if tid == pid => {
                self.processes.insert(pid, Timed { total: 0, threads: [(tid, None)].into() });
                Change::Born { parent }
            }
            RecordKind::Fork { .. } => {
                self.processes.get_mut(&pid)?.threads.insert(tid, None);
                return None;
            }
            RecordKind::SwitchIn => {
                *self.processes.get_mut(&pid)?.thread(tid)? = Some(at);
                return None;
            }
            RecordKind::SwitchOut => {
                self.processes.get_mut(&pid)?.end_turn(tid, at);
                return None;
            }
            // The name of a process is that of its main thread.
            RecordKind::Comm { .. } if tid != pid => return None,
            RecordKind::Comm { comm, is_exec } => {
                if is_exec {
                    self.loading.push(pid);
                }
                Change::Named { comm, is_exec, time: self.time_so_far(pid, at) }
            }
            RecordKind::Mmap => {
                self.loading.retain(|&loading| loading != pid);
                return None;
            }
            RecordKind::Exit { parent } => self.take_in_exit(pid, tid, parent, at)?,
            RecordKind::Lost => {
                // A sleep whose two ends were lost would pass for running.
                *self = Stopwatch::default();
                Change::Lost
            }
        };
        Some(TraceEvent { pid, at: Duration::from_nanos(at), change })
    }

    fn take_in_exit(&mut self, pid: u32, tid: u32, parent: u32, at: u64) -> Option<Change> {
        // The kernel detaches perf from a process that execs a set-id or unreadable program, and
        // reports that as an exit. Only the missing mappings tell it from a real one.
        if let Some(index) = self.loading.iter().position(|&loading| loading == pid) {
            self.loading.swap_remove(index);
            self.processes.remove(&pid);
            return Some(Change::Detached);
        }
        let process = self.processes.get_mut(&pid)?;
        process.end_turn(tid, at);
        process.threads.remove(&tid);
        if !process.threads.is_empty() {
            return None;
        }
        let time = self.processes.remove(&pid).map(|process| process.time(at));
        Some(Change::Exited { parent, time })
    }
}

#[cfg(test)]
mod tests {
    use super::RecordKind::*;
    use super::*;

    /// The last event of process 7, given its records as times, thread ids and kinds.
    fn last_change(records: impl IntoIterator<Item = (u64, u32, RecordKind)>) -> Change {
        let mut stopwatch = Stopwatch::default();
        let take_in = |(at, tid, kind)| stopwatch.take_in(Record { at, pid: 7, tid, kind });
        records.into_iter().filter_map(take_in).last().unwrap().change
    }

    fn exited_after(nanoseconds: u64) -> Change {
        Change::Exited { parent: 1, time: Some(Duration::from_nanos(nanoseconds)) }
    }

    fn exec() -> RecordKind {
        Comm { comm: "cc".into(), is_exec: true }
    }

    #[test]
    fn a_process_ends_with_its_last_thread_and_has_the_turns_of_all() {
        let records = [
            (0, 7, Fork { parent: 1 }),
            (10, 7, SwitchIn),
            (15, 8, Fork { parent: 7 }),
            (20, 8, SwitchIn),
            (30, 7, SwitchOut),
            (120, 8, Exit { parent: 1 }),
            (500, 7, SwitchIn),
            (503, 7, Exit { parent: 1 }),
        ];
        assert_eq!(last_change(records), exited_after(123));
    }

    #[test]
    fn a_thread_that_execs_is_still_timed_under_the_id_of_the_main_thread() {
        let records = [
            (0, 7, Fork { parent: 1 }),
            (10, 7, SwitchIn),
            (15, 8, Fork { parent: 7 }),
            (20, 8, SwitchIn),
            (30, 7, Exit { parent: 1 }),
            (40, 7, exec()),
            (41, 7, Mmap),
            (100, 7, SwitchOut),
            (200, 7, SwitchIn),
            (1200, 7, Exit { parent: 1 }),
        ];
        assert_eq!(last_change(records), exited_after(1100));
    }

    #[test]
    fn an_exit_in_the_middle_of_an_exec_is_the_tracer_being_detached() {
        let records = [(0, 7, Fork { parent: 1 }), (40, 7, exec()), (41, 7, Exit { parent: 1 })];
        assert_eq!(last_change(records), Change::Detached);
    }

    #[test]
    fn no_time_is_given_for_a_life_with_a_loss_in_it() {
        let records = [
            (0, 7, Fork { parent: 1 }),
            (10, 7, SwitchIn),
            (10, 0, Lost),
            (900, 7, Exit { parent: 1 }),
        ];
        assert_eq!(last_change(records), Change::Lost);
    }
}
