//! Totals of `by` rows in bounded memory.

use std::collections::HashMap;

use crate::record::{OTHERS, Reading, Row, add_known, tidy_rows};

/// Past this many rows the smaller half is merged into "(others)". A merged row that comes back
/// starts again, so the sum stays right and a named row is never too high.
const MAX_TRACKED: usize = 4096;
/// A reading's rows are rounded one by one, so they may fall short of its total by this much.
const ROUNDING_S: f64 = 1e-6;

#[derive(Clone, Debug, Default)]
pub struct RowTotals {
    any_rows: bool,
    named: HashMap<Key, Total>,
    /// Reused for look-ups, which then allocate nothing.
    probe: Key,
    unattributed_s: f64,
    /// The "(others)" rows of the readings.
    others: Total,
    evicted_s: f64,
    evicted_count: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    name: String,
    pid: Option<u32>,
    tid: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Total {
    cpu_s: f64,
    largest_count: Option<u32>,
    started: Option<u32>,
}

impl Total {
    fn add(&mut self, row: &Row) {
        self.cpu_s += row.cpu_s;
        self.largest_count = self.largest_count.max(row.count);
        self.started = add_known(self.started, row.started);
    }

    fn count(&self) -> Option<u32> {
        // `started` misses a process whose first reading had no time, and so no row.
        self.started.max(self.largest_count)
    }
}

impl RowTotals {
    pub fn add(&mut self, reading: &Reading) {
        self.any_rows |= reading.by.is_some();
        let mut unexplained_s = reading.cpu_s;
        for row in reading.by.iter().flatten() {
            unexplained_s -= row.cpu_s;
            match &row.name {
                None => self.unattributed_s += row.cpu_s,
                Some(_) if row.is_others() => self.others.add(row),
                Some(name) => self.add_named(name, row),
            }
        }
        if unexplained_s > ROUNDING_S {
            self.unattributed_s += unexplained_s;
        }
    }

    fn add_named(&mut self, name: &String, row: &Row) {
        self.probe.name.clone_from(name);
        (self.probe.pid, self.probe.tid) = (row.pid, row.tid);
        if let Some(total) = self.named.get_mut(&self.probe) {
            return total.add(row);
        }
        if self.named.len() == MAX_TRACKED {
            self.evict_smaller_half();
        }
        self.named.entry(self.probe.clone()).or_default().add(row);
    }

    fn evict_smaller_half(&mut self) {
        let mut all: Vec<(Key, Total)> = self.named.drain().collect();
        all.sort_unstable_by(|a, b| b.1.cpu_s.total_cmp(&a.1.cpu_s).then_with(|| a.0.cmp(&b.0)));
        for (_, total) in all.drain(MAX_TRACKED / 2..) {
            self.evicted_s += total.cpu_s;
            self.evicted_count = add_known(self.evicted_count, total.count());
        }
        self.named.extend(all);
    }

    /// `None` if no reading had rows.
    pub fn rows(&self) -> Option<Vec<Row>> {
        if !self.any_rows {
            return None;
        }
        let named = self.named.iter().map(|(key, total)| Row {
            name: Some(key.name.clone()),
            cpu_s: total.cpu_s,
            count: total.count(),
            started: None,
            pid: key.pid,
            tid: key.tid,
        });
        let others = Row {
            name: Some(OTHERS.to_owned()),
            cpu_s: self.others.cpu_s + self.evicted_s,
            count: add_known(self.others.count(), self.evicted_count),
            ..Row::default()
        };
        let unattributed = Row { cpu_s: self.unattributed_s, ..Row::default() };
        let mut rows: Vec<Row> = named.chain([others, unattributed]).collect();
        tidy_rows(&mut rows);
        Some(rows)
    }
}
