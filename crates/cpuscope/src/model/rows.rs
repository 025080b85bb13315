//! Who used the time: rows that always add up to the total.

use super::cpu_time::share;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// Bounds memory when nobody takes a reading for a long time. The rest goes unattributed.
const MOST_USERS: usize = 100_000;

/// One thread, process or program in the breakdown of a reading.
///
/// ```
/// use cpuscope::{By, Counter};
/// use std::time::Duration;
///
/// let mut counter = Counter::builder(std::process::id()).by(By::Thread).build()?;
/// for row in counter.next_usage(Duration::from_millis(20))?.rows() {
///     println!("{:?} {}", row.cpu_time(), row.name().unwrap_or("(unattributed)"));
/// }
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    key: Option<Key>,
    cpu_time: Duration,
    count: u32,
    started: u32,
}

impl Row {
    /// The name, which the process chose and which may hold anything. `None` for the one row of
    /// time that could not be given a name.
    pub fn name(&self) -> Option<&str> {
        self.key.as_ref().map(|key| &*key.name)
    }

    /// The process, in a breakdown by process or by thread.
    pub fn pid(&self) -> Option<u32> {
        self.key.as_ref()?.pid
    }

    /// The thread, in a breakdown by thread.
    pub fn tid(&self) -> Option<u64> {
        self.key.as_ref()?.tid
    }

    /// Its share of the reading's CPU time.
    pub fn cpu_time(&self) -> Duration {
        self.cpu_time
    }

    /// How many processes or threads the row stands for. `None` for unattributed time.
    pub fn count(&self) -> Option<u32> {
        self.key.as_ref().map(|_| self.count)
    }

    /// In a breakdown by program, how many of [`count`](Row::count) no earlier reading has
    /// counted. Its sum over readings is the number of distinct processes.
    pub fn started(&self) -> Option<u32> {
        self.key.as_ref().filter(|key| key.pid.is_none()).map(|_| self.started)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    name: Arc<str>,
    pid: Option<u32>,
    tid: Option<u64>,
}

/// Time that one process used under one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Gain {
    pub pid: u32,
    pub name: Arc<str>,
    pub time: Duration,
    /// No time has been booked for this process under this name before.
    pub first: bool,
}

#[derive(Debug, Default)]
struct Tally {
    time: Duration,
    pids: HashSet<u32>,
    started: u32,
}

/// Collects rows between two readings.
#[derive(Debug, Default)]
pub(crate) struct RowBook {
    tallies: HashMap<Key, Tally>,
    users: usize,
}

impl RowBook {
    pub fn add_program(&mut self, gain: Gain) {
        self.add(None, None, gain);
    }

    pub fn add_process(&mut self, gain: Gain) {
        self.add(Some(gain.pid), None, gain);
    }

    pub fn add_thread(&mut self, tid: u64, gain: Gain) {
        self.add(Some(gain.pid), Some(tid), gain);
    }

    fn add(&mut self, pid: Option<u32>, tid: Option<u64>, gain: Gain) {
        if self.users < MOST_USERS && !gain.time.is_zero() {
            let tally = self.tallies.entry(Key { name: gain.name, pid, tid }).or_default();
            tally.time += gain.time;
            tally.started += u32::from(gain.first);
            self.users += usize::from(tally.pids.insert(gain.pid));
        }
    }

    /// Empties the book into rows that add up to `total`, largest first. The parts and the
    /// total are read microseconds apart, so the parts may have to shrink a little.
    pub fn take(&mut self, total: Duration) -> Vec<Row> {
        let tallies = std::mem::take(self).tallies;
        let named: Duration = tallies.values().map(|tally| tally.time).sum();
        let row = |(key, tally): (Key, Tally)| Row {
            key: Some(key),
            cpu_time: share(tally.time, total, named),
            count: tally.pids.len() as u32,
            started: tally.started,
        };
        let mut rows: Vec<Row> = tallies.into_iter().map(row).collect();
        let rest = total - rows.iter().map(Row::cpu_time).sum::<Duration>();
        match rows.iter_mut().max_by_key(|row| row.cpu_time) {
            Some(largest) if named > total => largest.cpu_time += rest,
            _ => rows.push(Row { key: None, cpu_time: rest, count: 0, started: 0 }),
        }
        rows.retain(|row| !row.cpu_time.is_zero());
        rows.sort_by(|a, b| (Reverse(a.cpu_time), &a.key).cmp(&(Reverse(b.cpu_time), &b.key)));
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ms, seeded};
    use proptest::prelude::*;

    fn gain(pid: u32, name: &str, time: Duration, first: bool) -> Gain {
        Gain { pid, name: name.into(), time, first }
    }

    #[test]
    fn programs_count_each_process_once_and_the_rest_is_unattributed() {
        let mut book = RowBook::default();
        book.add_program(gain(1, "cc1", ms(30), true));
        book.add_program(gain(1, "cc1", ms(30), false));
        book.add_program(gain(2, "cc1", ms(10), false));
        book.add_program(gain(3, "as", ms(5), true));
        let rows = book.take(ms(100));
        let seen: Vec<_> =
            rows.iter().map(|r| (r.name(), r.cpu_time(), r.count(), r.started())).collect();
        let expected = [
            (Some("cc1"), ms(70), Some(2), Some(1)),
            (None, ms(25), None, None),
            (Some("as"), ms(5), Some(1), Some(1)),
        ];
        assert_eq!(seen, expected);
        assert!(book.take(ms(0)).is_empty());
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn rows_add_up_to_the_total(times in prop::collection::vec(0u64..1 << 32, 0..30), total in 0u64..1 << 36) {
            let mut book = RowBook::default();
            for (pid, time) in (0..).zip(times) {
                book.add_process(gain(pid, "p", Duration::from_nanos(time), true));
            }
            let rows = book.take(Duration::from_nanos(total));
            prop_assert_eq!(rows.iter().map(Row::cpu_time).sum::<Duration>(), Duration::from_nanos(total));
            prop_assert!(rows.is_sorted_by_key(|row| Reverse(row.cpu_time())));
        }
    }
}
