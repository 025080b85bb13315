//! Who used the time: the book that collects rows, which always add up to the total.

use super::blocked::Cause;
use super::cpu_time::share;
use super::memory::RowMemory;
use super::rows::{Key, Row};
use super::threads::ThreadSeconds;
use super::why::HeldBack;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// Bounds memory when nobody takes a reading for a long time. The rest goes unattributed.
pub(super) const MOST_USERS: usize = 100_000;

/// An estimate is scaled up by at most this factor. The rest goes unattributed.
const MOST_GROWTH: u32 = 2;

/// A process or program that sleeps has a row only if it holds at least this much memory, and one
/// part in this many of what all the rows hold.
const LEAST_HELD_BYTES: u64 = 10 << 20;
const LEAST_HELD_PART: u64 = 20;

/// Time that one process used under one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Gain {
    pub pid: u32,
    pub name: Arc<str>,
    pub time: Duration,
    /// No time has been booked for this process under this name before.
    pub first: bool,
    pub kind: GainKind,
    /// The most memory that the process has been seen to hold under this name.
    pub peak_rss_bytes: Option<u64>,
}

impl Gain {
    pub fn measured(pid: u32, name: Arc<str>, time: Duration, first: bool) -> Gain {
        Gain { pid, name, time, first, kind: GainKind::Measured, peak_rss_bytes: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GainKind {
    Measured,
    /// Measured time around an `exec`, of which this is the program's estimated share.
    Divided,
    /// An estimate of the process's last stretch. It is scaled to what the total has room for.
    Tail,
    /// Time that the process reaped from children that were never seen.
    Children,
    /// Measured time that cannot be put down to one program.
    Unattributed,
}

#[derive(Debug, Default)]
struct RowTotal {
    time: Duration,
    /// The part of `time` that was divided by an estimate.
    divided: Duration,
    /// These two are not in `time`.
    tails: Duration,
    children: Duration,
    /// The PIDs or thread ids that used the time.
    users: HashSet<u64>,
    started: u32,
    /// The largest that polls found any of its processes, even one that has ended since.
    largest_polled_bytes: Option<u64>,
    /// The time that the threads of each process spent on a run queue.
    queued: HashMap<u32, Duration>,
    ran_lately: bool,
    held_back: Option<Box<HeldBack>>,
    memory: Option<RowMemory>,
}

impl RowTotal {
    /// Whether it has used no CPU for a while, and only because it has had no work.
    fn is_idle(&self) -> bool {
        let blocked = self.held_back.as_ref().and_then(|it| it.blocked).unwrap_or_default();
        let causes = [Cause::Disk, Cause::Memory, Cause::Output, Cause::Stopped];
        let stuck: Duration = causes.into_iter().map(|cause| blocked.time(cause)).sum();
        let time = self.time + self.tails + self.children;
        time.is_zero() && !self.ran_lately && self.queued.is_empty() && stuck.is_zero()
    }

    fn memory_bytes(&self) -> u64 {
        self.memory.as_ref().map_or(0, |memory| memory.bytes)
    }

    /// Whether the peak of every process that used its time is known.
    fn knows_every_peak(&self) -> bool {
        let Some(memory) = &self.memory else { return self.users.is_empty() };
        let live_users = memory.pids.iter().filter(|&&pid| self.users.contains(&pid.into()));
        memory.is_peak_complete && live_users.count() == self.users.len()
    }
}

/// Collects rows between two readings.
#[derive(Debug, Default)]
pub(crate) struct RowBook {
    totals: HashMap<Key, RowTotal>,
    users: usize,
    unattributed: Duration,
    counts_may_be_low: bool,
    /// The rows are of processes or programs, which have memory of their own.
    is_of_processes: bool,
    /// The latest name of each process, which decides the row that its memory and states go to.
    names: HashMap<u32, Arc<str>>,
}

impl RowBook {
    pub fn add_program(&mut self, gain: Gain) {
        self.is_of_processes = true;
        let key = Key::new(&gain.name, None, None);
        self.add_time(key, gain.pid.into(), &gain);
    }

    pub fn add_process(&mut self, gain: Gain) {
        self.is_of_processes = true;
        let key = Key::new(&gain.name, Some(gain.pid), None);
        self.add_time(key, gain.pid.into(), &gain);
    }

    pub fn add_thread(&mut self, tid: u64, gain: Gain, states: Option<&ThreadSeconds>) {
        let key = Key::new(&gain.name, Some(gain.pid), Some(tid));
        if let Some(states) = states {
            self.add_states(key.clone(), gain.pid, states);
        }
        self.add_time(key, tid, &gain);
    }

    pub fn add_to_pool(&mut self, tid: u64, gain: Gain, states: Option<&ThreadSeconds>) {
        let key = Key::new(&gain.name, None, None);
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

    /// The row of the process if it `has_own_row`, and otherwise that of its program.
    pub fn key_of_process(&self, pid: u32, has_own_row: bool) -> Option<Key> {
        Some(Key::new(self.names.get(&pid)?, has_own_row.then_some(pid), None))
    }

    pub fn add_states_of_process(&mut self, pid: u32, has_own_row: bool, states: &ThreadSeconds) {
        if let Some(key) = self.key_of_process(pid, has_own_row) {
            self.add_states(key, pid, states);
        }
    }

    pub fn add_memory(&mut self, key: Key, memory: RowMemory) {
        self.is_of_processes = true;
        self.totals.entry(key).or_default().memory = Some(memory);
    }

    fn add_time(&mut self, key: Key, user: u64, gain: &Gain) {
        if self.users >= MOST_USERS || gain.time.is_zero() {
            return;
        }
        if gain.kind == GainKind::Unattributed {
            self.unattributed += gain.time;
            return;
        }
        if gain.kind == GainKind::Children {
            let name = format!("(children of {})", gain.name).into();
            let key = Key { name, pid: None, tid: None, is_of_children: true };
            self.totals.entry(key).or_default().children += gain.time;
            return;
        }
        let total = self.totals.entry(key).or_default();
        match gain.kind {
            GainKind::Tail => total.tails += gain.time,
            _ => total.time += gain.time,
        }
        if gain.kind == GainKind::Divided {
            total.divided += gain.time;
        }
        total.started += u32::from(gain.first);
        total.largest_polled_bytes = total.largest_polled_bytes.max(gain.peak_rss_bytes);
        self.users += usize::from(total.users.insert(user));
    }

    pub fn note_counts_may_be_low(&mut self) {
        self.counts_may_be_low = true;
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

    /// Fits what has been booked into `cpu`. Measured time comes first. It is read microseconds
    /// apart from the total, so even that may have to shrink a little. Estimates are scaled to the
    /// kernel's total, and never the reverse.
    fn fit(&self, cpu: Duration) -> Fit {
        let sum =
            |part: fn(&RowTotal) -> Duration| self.totals.values().map(part).sum::<Duration>();
        let measured = sum(|total| total.time) + self.unattributed;
        let (children, tails) = (sum(|total| total.children), sum(|total| total.tails));
        let unread = cpu.saturating_sub(measured);
        let for_tails = unread.saturating_sub(children).min(tails * MOST_GROWTH);
        let for_children = (unread - for_tails).min(children * MOST_GROWTH);
        Fit {
            measured: Scale { from: measured, to: measured.min(cpu) },
            tails: Scale { from: tails, to: for_tails },
            children: Scale { from: children, to: for_children },
        }
    }

    /// The part of `cpu` that no row would get.
    pub fn unexplained(&self, cpu: Duration) -> Duration {
        let fit = self.fit(cpu);
        cpu.saturating_sub(fit.measured.to + fit.tails.to + fit.children.to)
    }

    pub fn tail_scale(&self, cpu: Duration) -> f64 {
        let tails = self.fit(cpu).tails;
        if tails.from.is_zero() { 1.0 } else { tails.to.div_duration_f64(tails.from) }
    }

    /// Empties the book into rows that add up to `cpu`, largest first.
    pub fn take(&mut self, cpu: Duration) -> Vec<Row> {
        let fit = self.fit(cpu);
        let RowBook { mut totals, counts_may_be_low, is_of_processes, .. } = std::mem::take(self);
        let all_held: u64 = totals.values().map(RowTotal::memory_bytes).sum();
        let least_held = LEAST_HELD_BYTES.max(all_held / LEAST_HELD_PART);
        totals.retain(|_, total| !total.is_idle() || total.memory_bytes() >= least_held);
        let mut rows = Vec::with_capacity(totals.len() + 1);
        for (key, total) in totals {
            let tails = fit.tails.apply(total.tails);
            rows.push(Row {
                cpu_time: fit.measured.apply(total.time)
                    + tails
                    + fit.children.apply(total.children),
                estimated_time: fit.measured.apply(total.divided) + tails,
                is_count_complete: !counts_may_be_low || key.pid.is_some(),
                // A row with no CPU time stands for at least one process or thread.
                count: total.users.len().max(1) as u32,
                started: total.started,
                memory_bytes: total.memory.as_ref().map(|memory| memory.bytes),
                peak_rss_bytes: total
                    .memory
                    .as_ref()
                    .map(|it| it.peak_bytes)
                    .max(total.largest_polled_bytes),
                is_peak_rss_complete: !is_of_processes || total.knows_every_peak(),
                held_back: total.held_back,
                key: Some(key),
            });
        }
        // Scaling rounds each row down by less than a nanosecond for each of its three parts.
        let rest = cpu - rows.iter().map(Row::cpu_time).sum::<Duration>();
        let is_rounding = rest <= Duration::from_nanos(3 * rows.len() as u64);
        match rows.iter_mut().max_by_key(|row| row.cpu_time) {
            Some(largest) if is_rounding => largest.cpu_time += rest,
            _ => rows.push(Row::unattributed(rest)),
        }
        rows.retain(|row| {
            let has_time = !row.cpu_time.is_zero() || row.held_back.is_some();
            has_time || row.started > 0 || row.memory_bytes.is_some()
        });
        rows.sort_by(|a, b| (Reverse(a.cpu_time), &a.key).cmp(&(Reverse(b.cpu_time), &b.key)));
        rows
    }
}

/// How each kind of booked time is scaled so that the rows add up to the total.
struct Fit {
    measured: Scale,
    tails: Scale,
    children: Scale,
}

struct Scale {
    from: Duration,
    to: Duration,
}

impl Scale {
    fn apply(&self, part: Duration) -> Duration {
        share(self.to, part, self.from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::blocked::Blocked;
    use crate::testing::{ms, seeded};
    use proptest::prelude::*;

    fn gain(pid: u32, name: &str, time: Duration, first: bool) -> Gain {
        Gain::measured(pid, name.into(), time, first)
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
            let states = ThreadSeconds { queued: ms(queued), blocked, ..ThreadSeconds::default() };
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
