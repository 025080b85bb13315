//! Each thread's time, from when a tracer saw it put on a CPU and taken off.

use super::lineage::TraceEvent;
use std::collections::HashMap;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Record {
    /// Of a process, if `tid` is `pid`.
    Birth {
        tid: u32,
        pid: u32,
        parent: u32,
    },
    On {
        tid: u32,
    },
    Off {
        tid: u32,
    },
    Exit {
        tid: u32,
        pid: u32,
        parent: u32,
    },
    /// What needs no timing.
    Other(TraceEvent),
}

#[derive(Clone, Copy, Debug, Default)]
struct Laps {
    total: u64,
    running_since: Option<u64>,
}

impl Laps {
    fn stop(&mut self, at: u64) {
        let lap = self.running_since.take().map_or(0, |since| at.saturating_sub(since));
        self.total = self.total.saturating_add(lap);
    }
}

/// Times the threads that were born since tracing began, or since records were last lost.
#[derive(Debug, Default)]
pub(crate) struct Stopwatch(HashMap<u32, Laps>);

impl Stopwatch {
    /// Records must come in the order of `at`, which is in nanoseconds.
    pub fn take_in(&mut self, at: u64, record: Record, events: &mut Vec<TraceEvent>) {
        match record {
            Record::Birth { tid, pid, parent } => {
                self.0.insert(tid, Laps::default());
                events.push(match tid == pid {
                    true => TraceEvent::Fork { pid, parent },
                    false => TraceEvent::NewThread { pid },
                });
            }
            Record::On { tid } => _ = self.0.get_mut(&tid).map(|it| it.running_since = Some(at)),
            Record::Off { tid } => _ = self.0.get_mut(&tid).map(|laps| laps.stop(at)),
            Record::Exit { tid, pid, parent } => {
                let mut laps = self.0.remove(&tid).unwrap_or_default();
                laps.stop(at);
                events.push(TraceEvent::Exiting { pid, parent });
                events.push(TraceEvent::ThreadTime { pid, time: Duration::from_nanos(laps.total) });
            }
            Record::Other(event) => {
                // A sleep whose two ends were lost would pass for running.
                if event == TraceEvent::Lost {
                    self.0.clear();
                }
                events.push(event);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Record::*;
    use super::*;

    fn times(records: impl IntoIterator<Item = (u64, Record)>) -> Vec<(u32, u128)> {
        let (mut stopwatch, mut events) = (Stopwatch::default(), Vec::new());
        records.into_iter().for_each(|(at, record)| stopwatch.take_in(at, record, &mut events));
        let time = |event| match event {
            TraceEvent::ThreadTime { pid, time } => Some((pid, time.as_nanos())),
            _ => None,
        };
        events.into_iter().filter_map(time).collect()
    }

    #[test]
    fn each_thread_has_its_own_laps_and_the_last_ends_at_its_exit() {
        let records = [
            (0, Birth { tid: 7, pid: 7, parent: 1 }),
            (10, On { tid: 7 }),
            (15, Birth { tid: 8, pid: 7, parent: 7 }),
            (20, On { tid: 8 }),
            (30, Off { tid: 7 }),
            (120, Exit { tid: 8, pid: 7, parent: 1 }),
            (500, On { tid: 7 }),
            (503, Exit { tid: 7, pid: 7, parent: 1 }),
        ];
        assert_eq!(times(records), [(7, 100), (7, 23)]);
    }

    #[test]
    fn no_lap_spans_a_loss() {
        let records = [
            (0, Birth { tid: 7, pid: 7, parent: 1 }),
            (10, On { tid: 7 }),
            (10, Other(TraceEvent::Lost)),
            (900, Exit { tid: 7, pid: 7, parent: 1 }),
        ];
        assert_eq!(times(records), [(7, 0)]);
    }
}
