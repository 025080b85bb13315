//! The memory that a target held during a step.

use std::cmp::Reverse;

use super::row_id::RowId;
use crate::record::Reading;

const MOST_HOLDERS: usize = 3;
/// A row that holds less than this part of the largest row's memory is not worth naming.
const NOTABLE_PART: f64 = 0.1;

/// Each figure is the highest of the step's readings.
#[derive(Clone, Debug, Default)]
pub struct Held {
    pub rss_bytes: Option<u64>,
    /// Whether a reading was of several processes, whose shared pages its RSS counts repeatedly.
    pub is_rss_summed: bool,
    pub pss_bytes: Option<u64>,
    pub is_pss_estimated: bool,
    /// The rows with the most memory at the fullest reading, largest first, with their bytes.
    pub holders: Vec<(RowId, u64)>,
    /// The most that one process had held by the end of the step, between readings too.
    pub high_water_bytes: Option<u64>,
}

impl Held {
    pub fn of(reading: &Reading) -> Held {
        Held {
            rss_bytes: reading.rss_bytes,
            is_rss_summed: reading.processes > Some(1),
            pss_bytes: reading.pss_bytes,
            is_pss_estimated: reading.pss_estimated,
            holders: holders(reading),
            high_water_bytes: reading.peak_rss_bytes,
        }
    }

    pub fn absorb(&mut self, next: &Held) {
        if next.rss_bytes > self.rss_bytes {
            self.holders.clone_from(&next.holders);
        }
        if next.pss_bytes > self.pss_bytes {
            self.is_pss_estimated = next.is_pss_estimated;
        }
        self.rss_bytes = self.rss_bytes.max(next.rss_bytes);
        self.is_rss_summed |= next.is_rss_summed;
        self.pss_bytes = self.pss_bytes.max(next.pss_bytes);
        self.high_water_bytes = self.high_water_bytes.max(next.high_water_bytes);
    }
}

fn holders(reading: &Reading) -> Vec<(RowId, u64)> {
    let rows = reading.by.iter().flatten().filter(|row| !row.is_others());
    let mut sizes: Vec<_> = rows.filter_map(|row| Some((row, row.memory_bytes?))).collect();
    sizes.sort_by_key(|&(_, bytes)| Reverse(bytes));
    sizes.truncate(MOST_HOLDERS);
    let least = sizes.first().map_or(0.0, |&(_, bytes)| NOTABLE_PART * bytes as f64);
    sizes.retain(|&(_, bytes)| bytes as f64 >= least);
    sizes.iter().map(|&(row, bytes)| (RowId::of(row), bytes)).collect()
}
