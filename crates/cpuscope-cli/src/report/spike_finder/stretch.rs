//! Readings in a row, summed: how far they stand out, and which rows rose.

use std::collections::HashMap;

use jiff::Timestamp;

use super::height::{Height, Surroundings};
use super::moment::{Moment, RowKey};
use crate::record::Row;

/// One high reading is a spike if it clears that by this many times the noise. Several in a row
/// need less each, by the root of their number.
const NOISE_MARGIN: f64 = 3.0;
const ROWS_PER_SPIKE: usize = 64;
/// A row is named if it made this share of a spike.
const NOTABLE_SHARE: f64 = 0.15;
const MOST_NAMED: usize = 3;

#[derive(Clone, Debug)]
pub struct Spike {
    pub start: Timestamp,
    pub length_s: f64,
    /// The highest reading as percent of core, and how many points it may be off.
    pub peak: f64,
    pub peak_uncertainty: f64,
    pub complete: bool,
    /// Those that rose most above their own usual use, each with all its time in the spike.
    pub who: Vec<Row>,
    /// The CPU time beyond what is usual, which is the size of a spike.
    pub excess_s: f64,
}

#[derive(Debug)]
pub struct Stretch {
    /// Its `who` is not filled in yet.
    pub spike: Spike,
    /// Each row's sum, and how much of its time is beyond what is usual for it.
    rows: HashMap<RowKey, (Row, f64)>,
    /// By how many points its readings cleared the bar, and the square of what they need.
    clearance: f64,
    needed_squared: f64,
}

impl Stretch {
    pub fn starting_with(moment: &Moment) -> Stretch {
        let spike = Spike {
            start: moment.start,
            length_s: 0.0,
            peak: moment.percent,
            peak_uncertainty: moment.uncertainty,
            complete: true,
            who: Vec::new(),
            excess_s: 0.0,
        };
        Stretch { spike, rows: HashMap::new(), clearance: 0.0, needed_squared: 0.0 }
    }

    pub fn add(&mut self, moment: &Moment, height: Height, usual: &Surroundings) {
        let spike = &mut self.spike;
        spike.length_s += moment.length_s;
        spike.excess_s += height.rise * moment.length_s / 100.0;
        spike.complete &= moment.complete;
        if moment.percent > spike.peak {
            (spike.peak, spike.peak_uncertainty) = (moment.percent, moment.uncertainty);
        }
        self.clearance += height.clearance;
        self.needed_squared += (NOISE_MARGIN * height.noise).powi(2);
        for part in &moment.parts {
            let Row { name, kind, pid, tid, pool, .. } = &*part.row;
            let blank = || {
                let (name, kind, pid, tid, pool) = (name.clone(), *kind, *pid, *tid, *pool);
                (Row { name, kind, pid, tid, pool, ..Row::default() }, 0.0)
            };
            let (sum, rise_s) = self.rows.entry(part.key).or_insert_with(blank);
            sum.cpu_s += part.cpu_s;
            sum.estimated_s += part.estimated_s;
            sum.take_origin_if_larger(&part.row, part.cpu_s);
            *rise_s += part.cpu_s - usual.rows[&part.key].level * moment.length_s / 100.0;
        }
        self.limit_rows();
    }

    /// Whether it is higher than noise explains. It must have only high readings.
    pub fn is_spike(&self) -> bool {
        self.clearance.powi(2) >= self.needed_squared
    }

    pub fn append(&mut self, next: Stretch) {
        let spike = &mut self.spike;
        spike.length_s += next.spike.length_s;
        spike.excess_s += next.spike.excess_s;
        spike.complete &= next.spike.complete;
        if next.spike.peak > spike.peak {
            (spike.peak, spike.peak_uncertainty) = (next.spike.peak, next.spike.peak_uncertainty);
        }
        for (key, (row, more_s)) in next.rows {
            let Some((sum, rise_s)) = self.rows.get_mut(&key) else {
                self.rows.insert(key, (row, more_s));
                continue;
            };
            sum.cpu_s += row.cpu_s;
            sum.estimated_s += row.estimated_s;
            sum.take_origin_if_larger(&row, row.origin_cpu_s);
            *rise_s += more_s;
        }
        self.limit_rows();
    }

    fn limit_rows(&mut self) {
        if self.rows.len() > 2 * ROWS_PER_SPIKE {
            self.rows = self.take_rows_by_rise().into_iter().take(ROWS_PER_SPIKE).collect();
        }
    }

    fn take_rows_by_rise(&mut self) -> Vec<(RowKey, (Row, f64))> {
        let mut rows: Vec<_> = self.rows.drain().collect();
        rows.sort_by(|(a_key, (_, a)), (b_key, (_, b))| b.total_cmp(a).then(a_key.cmp(b_key)));
        rows
    }

    pub fn into_spike(mut self) -> Spike {
        let notable_s = NOTABLE_SHARE * self.spike.excess_s;
        for (_, (row, rise_s)) in self.take_rows_by_rise().into_iter().take(MOST_NAMED) {
            // A steady server is often the largest row of a spike, and yet not its cause.
            if rise_s >= notable_s {
                self.spike.who.push(row);
            }
        }
        self.spike
    }
}
