//! Totals of `by` rows in bounded memory.

use std::collections::HashMap;

use crate::record::{OTHERS, Reading, Row, RowKind, tidy_rows};

/// Past this many rows the smaller half is merged into "(others)". A merged row that comes back
/// starts again, so the sum stays right and a named row is never too high.
const MAX_TRACKED: usize = 4096;
/// A reading's rows are rounded one by one, so they may fall short of its total by this much.
const ROUNDING_S: f64 = 1e-6;

#[derive(Clone, Debug, Default)]
pub struct RowTotals {
    any_rows: bool,
    /// Whether processes came and went unseen in any reading. They may have been of any program.
    missed_processes: bool,
    /// Only the amounts of these rows are filled in. Their identity is in the key.
    named: HashMap<Key, Row>,
    /// A key that is reused for every look-up, so that none allocates.
    probe: Key,
    unattributed: Row,
    /// The "(others)" rows of the readings.
    others: Row,
    /// The sum of the rows that were dropped to make room.
    evicted: Row,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    name: String,
    kind: RowKind,
    pid: Option<u32>,
    tid: Option<u64>,
}

/// A total as a summary has it, where `count` covers the whole measurement.
fn finished(total: &Row) -> Row {
    // `started` misses a process whose first reading had no time, and so no row.
    Row { count: total.started.max(total.count), started: None, ..total.clone() }
}

impl RowTotals {
    pub fn add(&mut self, reading: &Reading) {
        self.any_rows |= reading.by.is_some();
        let mut unexplained_s = reading.cpu_s;
        for row in reading.by.iter().flatten() {
            unexplained_s -= row.cpu_s;
            self.missed_processes |= !row.count_complete;
            match &row.name {
                None => self.unattributed.add_later(row),
                Some(_) if row.is_others() => self.others.add_later(row),
                Some(name) => self.add_named(name, row),
            }
        }
        if unexplained_s > ROUNDING_S {
            self.unattributed.cpu_s += unexplained_s;
        }
    }

    fn add_named(&mut self, name: &String, row: &Row) {
        self.probe.name.clone_from(name);
        self.probe.kind = row.kind();
        self.probe.pid = row.pid;
        self.probe.tid = row.tid;
        if let Some(total) = self.named.get_mut(&self.probe) {
            total.add_later(row);
            return;
        }
        if self.named.len() == MAX_TRACKED {
            self.evict_smaller_half();
        }
        self.named.entry(self.probe.clone()).or_default().add_later(row);
    }

    fn evict_smaller_half(&mut self) {
        let mut all: Vec<(Key, Row)> = self.named.drain().collect();
        all.sort_unstable_by(|a, b| b.1.cpu_s.total_cmp(&a.1.cpu_s).then_with(|| a.0.cmp(&b.0)));
        for (_, total) in all.drain(MAX_TRACKED / 2..) {
            self.evicted.add_other(&finished(&total));
        }
        self.named.extend(all);
    }

    /// `None` if no reading had rows.
    pub fn rows(&self) -> Option<Vec<Row>> {
        if !self.any_rows {
            return None;
        }
        let named = self.named.iter().map(|(key, total)| {
            let Row { name, kind, .. } = Row::new(key.kind, &key.name);
            Row { name, kind, pid: key.pid, tid: key.tid, ..finished(total) }
        });
        let mut others = Row::new(RowKind::Others, OTHERS);
        others.add_other(&finished(&self.others));
        others.add_other(&self.evicted);
        let unattributed = Row { count: None, ..finished(&self.unattributed) };
        let mut rows: Vec<Row> = named.chain([others, unattributed]).collect();
        for row in &mut rows {
            let is_one_process = row.pid.is_some();
            row.count_complete = !self.missed_processes || is_one_process || row.count.is_none();
        }
        tidy_rows(&mut rows);
        Some(rows)
    }
}
