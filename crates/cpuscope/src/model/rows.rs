//! Who used the time: rows that always add up to the total.

use super::blocked::{Blocked, Cause};
use super::cpu_time::share;
use super::threads::ThreadSeconds;
use super::why::HeldBack;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// Bounds memory when nobody takes a reading for a long time. The rest goes unattributed.
const MOST_USERS: usize = 100_000;

/// One thread, pool, process or program in the breakdown of a reading.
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
    held_back: Option<Box<HeldBack>>,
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

    /// How many processes or threads used that time. `None` for unattributed time.
    pub fn count(&self) -> Option<u32> {
        self.key.as_ref().map(|_| self.count)
    }

    /// In a breakdown by program or pool, how many of [`count`](Row::count) no earlier reading has
    /// counted. Its sum over readings is the number of distinct processes or threads.
    pub fn started(&self) -> Option<u32> {
        self.key.as_ref().filter(|key| key.pid.is_none()).map(|_| self.started)
    }

    /// Its share of [`Usage::waiting_time`](crate::Usage::waiting_time). Like the three below, it
    /// is `None` if none of the row's threads was seen alive.
    pub fn waiting_time(&self) -> Option<Duration> {
        self.held_back.as_ref()?.waiting
    }

    /// Its share of [`Usage::throttled_time`](crate::Usage::throttled_time).
    pub fn throttled_time(&self) -> Option<Duration> {
        self.held_back.as_ref()?.throttled
    }

    /// Its share of [`Usage::blocked`](crate::Usage::blocked), with its threads that were idle.
    ///
    /// ```
    /// use cpuscope::{By, Cause, Counter};
    /// use std::time::Duration;
    ///
    /// let mut counter = Counter::builder(std::process::id()).by(By::Pool).why(true).build()?;
    /// for row in counter.measure(Duration::from_millis(20))?.rows() {
    ///     if let (Some(name), Some(blocked)) = (row.name(), row.blocked()) {
    ///         println!("{name}: {:?} in disk wait", blocked.time(Cause::Disk));
    ///     }
    /// }
    /// # Ok::<(), cpuscope::Error>(())
    /// ```
    pub fn blocked(&self) -> Option<&Blocked> {
        self.held_back.as_ref()?.blocked.as_ref()
    }

    /// Its share of [`Usage::thread_time`](crate::Usage::thread_time).
    pub fn thread_time(&self) -> Option<Duration> {
        self.held_back.as_ref()?.thread_time(self.cpu_time)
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
struct RowTotal {
    time: Duration,
    /// The PIDs or thread ids that used the time.
    users: HashSet<u64>,
    started: u32,
    /// The time that the threads of each process spent on a run queue.
    queued: HashMap<u32, Duration>,
    ran_lately: bool,
    held_back: Option<Box<HeldBack>>,
}

impl RowTotal {
    /// Whether it has used no CPU for a while, and only because it has had no work.
    fn is_idle(&self) -> bool {
        let blocked = self.held_back.as_ref().and_then(|it| it.blocked).unwrap_or_default();
        let stuck = blocked.time(Cause::Disk) + blocked.time(Cause::Stopped);
        self.time.is_zero() && !self.ran_lately && self.queued.is_empty() && stuck.is_zero()
    }
}

/// Collects rows between two readings.
#[derive(Debug, Default)]
pub(crate) struct RowBook {
    totals: HashMap<Key, RowTotal>,
    users: usize,
    /// The latest name of each process, which decides the row that its threads' states go to.
    names: HashMap<u32, Arc<str>>,
}

impl RowBook {
    pub fn add_program(&mut self, gain: Gain) {
        let key = Key { name: Arc::clone(&gain.name), pid: None, tid: None };
        self.add_time(key, gain.pid.into(), &gain);
    }

    pub fn add_process(&mut self, gain: Gain) {
        let key = Key { name: Arc::clone(&gain.name), pid: Some(gain.pid), tid: None };
        self.add_time(key, gain.pid.into(), &gain);
    }

    pub fn add_thread(&mut self, tid: u64, gain: Gain, states: Option<&ThreadSeconds>) {
        let key = Key { name: Arc::clone(&gain.name), pid: Some(gain.pid), tid: Some(tid) };
        if let Some(states) = states {
            self.add_states(key.clone(), gain.pid, states);
        }
        self.add_time(key, tid, &gain);
    }

    pub fn add_to_pool(&mut self, tid: u64, gain: Gain, states: Option<&ThreadSeconds>) {
        let key = Key { name: Arc::clone(&gain.name), pid: None, tid: None };
        if let Some(states) = states {
            self.add_states(key.clone(), gain.pid, states);
        }
        self.add_time(key, tid, &gain);
    }

    pub fn name_process(&mut self, pid: u32, name: Arc<str>) {
        if self.names.len() < MOST_USERS {
            self.names.insert(pid, name);
        }
    }

    /// Adds to the row of the process if it `has_own_row`, and otherwise to that of its program.
    pub fn add_states_of_process(&mut self, pid: u32, has_own_row: bool, states: &ThreadSeconds) {
        if let Some(name) = self.names.get(&pid) {
            let key = Key { name: Arc::clone(name), pid: has_own_row.then_some(pid), tid: None };
            self.add_states(key, pid, states);
        }
    }

    fn add_time(&mut self, key: Key, user: u64, gain: &Gain) {
        if self.users < MOST_USERS && !gain.time.is_zero() {
            let total = self.totals.entry(key).or_default();
            total.time += gain.time;
            total.started += u32::from(gain.first);
            self.users += usize::from(total.users.insert(user));
        }
    }

    fn add_states(&mut self, key: Key, pid: u32, states: &ThreadSeconds) {
        if states.blocked.threads() == 0 {
            return;
        }
        let total = self.totals.entry(key).or_default();
        if !states.queued.is_zero() {
            *total.queued.entry(pid).or_default() += states.queued;
        }
        total.ran_lately |= states.ran_lately;
        let held_back = total.held_back.get_or_insert_default();
        held_back.blocked.get_or_insert_default().add(&states.blocked);
    }

    /// Divides each row's time on a run queue into waiting and throttling. The throttling of the
    /// `whole` target goes to the processes that were throttled, as far as they queued.
    pub fn share_out(&mut self, whole: &HeldBack, was_throttled: impl Fn(u32) -> bool) {
        let throttled = whole.throttled.unwrap_or_default();
        let mut pids = HashSet::new();
        if !throttled.is_zero() {
            pids.extend(self.totals.values().flat_map(|total| total.queued.keys()));
            pids.retain(|&pid| was_throttled(pid));
        }
        let under_quota = |total: &RowTotal| -> Duration {
            total.queued.iter().filter(|(pid, _)| pids.contains(*pid)).map(|(_, time)| time).sum()
        };
        let all_under_quota = self.totals.values().map(under_quota).sum();
        for total in self.totals.values_mut() {
            let own = share(throttled.min(all_under_quota), under_quota(total), all_under_quota);
            let waiting = total.queued.values().sum::<Duration>().saturating_sub(own);
            if let Some(held_back) = &mut total.held_back {
                held_back.throttled = whole.throttled.and(Some(own));
                held_back.waiting = whole.waiting.and(Some(waiting));
            }
        }
    }

    /// Empties the book into rows that add up to `cpu`, largest first. The parts and the
    /// total are read microseconds apart, so the parts may have to shrink a little.
    pub fn take(&mut self, cpu: Duration) -> Vec<Row> {
        let mut totals = std::mem::take(self).totals;
        totals.retain(|_, total| !total.is_idle());
        let named: Duration = totals.values().map(|total| total.time).sum();
        let row = |(key, total): (Key, RowTotal)| Row {
            key: Some(key),
            cpu_time: share(total.time, cpu, named),
            // A row with no CPU time stands for at least one process or thread.
            count: total.users.len().max(1) as u32,
            started: total.started,
            held_back: total.held_back,
        };
        let mut rows: Vec<Row> = totals.into_iter().map(row).collect();
        let rest = cpu - rows.iter().map(Row::cpu_time).sum::<Duration>();
        match rows.iter_mut().max_by_key(|row| row.cpu_time) {
            Some(largest) if named > cpu => largest.cpu_time += rest,
            _ => {
                rows.push(Row { key: None, cpu_time: rest, count: 0, started: 0, held_back: None })
            }
        }
        rows.retain(|row| !row.cpu_time.is_zero() || row.held_back.is_some());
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

    #[test]
    fn throttling_goes_only_to_the_rows_under_the_quota_even_if_they_never_ran() {
        let mut book = RowBook::default();
        for (pid, name, queued) in [(1, "capped", 900), (2, "free", 300), (3, "idle", 0)] {
            let blocked = Blocked::of_thread(queued > 0);
            book.name_process(pid, name.into());
            let states =
                ThreadSeconds { running: ms(0), queued: ms(queued), blocked, ran_lately: false };
            book.add_states_of_process(pid, true, &states);
        }
        let whole =
            HeldBack { waiting: Some(ms(400)), throttled: Some(ms(800)), ..HeldBack::default() };
        book.share_out(&whole, |pid| pid == 1);
        let rows = book.take(ms(0));
        let seen: Vec<_> =
            rows.iter().map(|r| (r.name(), r.waiting_time(), r.throttled_time())).collect();
        let expected = [
            (Some("capped"), Some(ms(100)), Some(ms(800))),
            (Some("free"), Some(ms(300)), Some(ms(0))),
        ];
        assert_eq!(seen, expected);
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
