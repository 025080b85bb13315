//! The rows of consecutive readings, added up.

use super::row_book::MOST_USERS;
use super::rows::{Key, Row};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct RowTotals {
    named: HashMap<Key, Row>,
    unattributed: Duration,
    /// Processes came and went unseen in some reading. They may have been of any program.
    counts_may_be_low: bool,
}

impl RowTotals {
    pub fn add(&mut self, row: Row) {
        self.counts_may_be_low |= !row.is_count_complete;
        let has_room = self.named.len() < MOST_USERS;
        let Some(key) = &row.key else {
            self.unattributed += row.cpu_time;
            return;
        };
        match self.named.get_mut(key) {
            Some(total) => add_later(total, &row),
            None if has_room => _ = self.named.insert(key.clone(), row),
            None => self.unattributed += row.cpu_time,
        }
    }

    /// The totals, largest first.
    pub fn into_rows(self) -> Vec<Row> {
        let mut rows: Vec<Row> = self.named.into_values().collect();
        for row in &mut rows {
            if let Some(started) = row.started() {
                // `started` misses a process whose first reading had no time, and so no row.
                row.count = row.count.max(started);
                row.is_count_complete = !self.counts_may_be_low;
            }
        }
        if !self.unattributed.is_zero() {
            rows.push(Row::unattributed(self.unattributed));
        }
        rows.sort_by(|a, b| (Reverse(a.cpu_time), &a.key).cmp(&(Reverse(b.cpu_time), &b.key)));
        rows
    }
}

fn add_later(total: &mut Row, later: &Row) {
    total.cpu_time += later.cpu_time;
    total.estimated_time += later.estimated_time;
    // The two may count the same processes, so only the larger count is certain.
    total.count = total.count.max(later.count);
    total.started = total.started.saturating_add(later.started);
    total.memory_bytes = later.memory_bytes;
    total.peak_rss_bytes = total.peak_rss_bytes.max(later.peak_rss_bytes);
    total.is_peak_rss_complete &= later.is_peak_rss_complete;
    if let Some(held_back) = &later.held_back {
        total.held_back.get_or_insert_default().add_later(held_back);
    }
}
