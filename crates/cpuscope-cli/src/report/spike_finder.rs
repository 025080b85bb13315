//! Finding the largest spikes of one target, in bounded memory.
//!
//! A spike is a stretch of readings that are all well above the median. The median is known only
//! at the end, so readings wait in a batch, and each batch is judged by the median of everything
//! up to its end. Spikes thus keep their exact times, however long the recording is.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::record::{Reading, Row, window_start};

const BATCH: usize = 1024;
/// A reading of a spike is above the median by both of these, even less its uncertainty.
const LEAST_RISE_IN_POINTS: f64 = 20.0;
const LEAST_RISE_AS_SHARE: f64 = 0.5;
const MAX_SPIKES: usize = 100;
/// These bound the rows that are kept for a reading, a spike and the time between spikes.
const ROWS_PER_READING: usize = 8;
const ROWS_PER_SPIKE: usize = 64;
const ROWS_BETWEEN_SPIKES: usize = 1024;
/// A row is named if it made this share of a spike.
const NOTABLE_SHARE: f64 = 0.15;
const MAX_NAMED: usize = 3;

#[derive(Clone, Debug)]
pub struct Spike {
    pub start: Timestamp,
    pub length_s: f64,
    pub cpu_s: f64,
    /// The highest reading as percent of core, and how many points it may be off.
    pub peak: f64,
    pub peak_uncertainty: f64,
    pub complete: bool,
    /// Those that rose most above their own usual use, each with all its time in the spike.
    pub who: Vec<Row>,
}

impl Spike {
    /// The CPU time beyond what is usual, which is the size of a spike.
    fn excess_s(&self, median: f64) -> f64 {
        self.cpu_s - self.length_s * median / 100.0
    }

    fn is_high(&self, median: f64) -> bool {
        let least_rise = LEAST_RISE_IN_POINTS.max(LEAST_RISE_AS_SHARE * median);
        self.peak - self.peak_uncertainty >= median + least_rise
    }

    /// Whether `next` follows with less than half of its own length between them.
    fn is_continued_by(&self, next: &Spike) -> bool {
        let between_s = next.start.duration_since(self.start).as_secs_f64() - self.length_s;
        between_s.abs() < next.length_s / 2.0
    }

    fn absorb(&mut self, next: Spike) {
        self.length_s += next.length_s;
        self.cpu_s += next.cpu_s;
        self.complete &= next.complete;
        if next.peak > self.peak {
            self.peak = next.peak;
            self.peak_uncertainty = next.peak_uncertainty;
        }
        for row in next.who {
            let is_same =
                |own: &&mut Row| own.name == row.name && own.pid == row.pid && own.tid == row.tid;
            match self.who.iter_mut().find(is_same) {
                Some(own) => own.add_later(&row),
                None => self.who.push(row),
            }
        }
        if self.who.len() > 2 * ROWS_PER_SPIKE {
            keep_largest(&mut self.who, ROWS_PER_SPIKE);
        }
    }
}

fn keep_largest(rows: &mut Vec<Row>, most: usize) {
    if rows.len() > most {
        rows.sort_by(|a, b| b.cpu_s.total_cmp(&a.cpu_s));
        rows.truncate(most);
        rows.shrink_to_fit();
    }
}

#[derive(Debug, Default)]
pub struct SpikeFinder {
    /// The readings that are not yet judged, each as a spike of its own.
    batch: Vec<Spike>,
    /// The spike that the last judged reading belongs to.
    open: Option<Spike>,
    found: Vec<Spike>,
    usual: Usual,
}

impl SpikeFinder {
    pub fn add(&mut self, reading: Reading) {
        if reading.window_s < 1e-9 {
            return;
        }
        let peak_uncertainty = reading.percent_of_core_for(reading.uncertainty_s.unwrap_or(0.0));
        let mut who = reading.by.unwrap_or_default();
        keep_largest(&mut who, ROWS_PER_READING);
        self.batch.push(Spike {
            start: window_start(reading.time, reading.window_s),
            length_s: reading.window_s,
            cpu_s: reading.cpu_s,
            peak: reading.percent_of_core,
            peak_uncertainty,
            complete: reading.complete,
            who,
        });
    }

    /// Whether [`judge`](Self::judge) is due.
    pub fn is_batch_full(&self) -> bool {
        self.batch.len() >= BATCH
    }

    /// `median` is the percent of core of all the readings so far.
    pub fn judge(&mut self, median: f64) {
        for reading in std::mem::take(&mut self.batch) {
            if !reading.is_high(median) {
                self.close();
                self.usual.add(reading);
            } else if let Some(open) = &mut self.open
                && open.is_continued_by(&reading)
            {
                open.absorb(reading);
            } else {
                self.close();
                self.open = Some(reading);
            }
        }
        self.found.retain(|spike| spike.is_high(median));
        self.found.sort_by(|a, b| b.excess_s(median).total_cmp(&a.excess_s(median)));
        self.found.truncate(MAX_SPIKES);
    }

    fn close(&mut self) {
        if let Some(spike) = self.open.take() {
            self.found.push(spike);
        }
    }

    /// The spikes, largest first.
    pub fn finish(mut self, median: f64) -> Vec<Spike> {
        self.judge(median);
        // The last spike may have run to the end, and needs its place among the others.
        self.close();
        self.judge(median);
        for spike in &mut self.found {
            spike.who = self.usual.culprits(spike, median);
        }
        self.found
    }
}

/// What each name uses outside spikes. A steady server is often the largest row of a spike, and
/// yet not its cause.
#[derive(Debug, Default)]
struct Usual {
    length_s: f64,
    cpu_s: HashMap<(Option<String>, Option<u64>), f64>,
}

impl Usual {
    fn add(&mut self, reading: Spike) {
        self.length_s += reading.length_s;
        for row in reading.who {
            let id = row.id();
            *self.cpu_s.entry((row.name, id)).or_default() += row.cpu_s;
        }
        if self.cpu_s.len() > 2 * ROWS_BETWEEN_SPIKES {
            let mut all: Vec<_> = self.cpu_s.drain().collect();
            all.sort_by(|a, b| b.1.total_cmp(&a.1));
            self.cpu_s.extend(all.into_iter().take(ROWS_BETWEEN_SPIKES));
        }
    }

    fn culprits(&self, spike: &Spike, median: f64) -> Vec<Row> {
        let rise_s = |row: &Row| match self.cpu_s.get(&(row.name.clone(), row.id())) {
            Some(usual_s) => row.cpu_s - spike.length_s * usual_s / self.length_s,
            None => row.cpu_s,
        };
        let mut rows = spike.who.clone();
        rows.sort_by(|a, b| rise_s(b).total_cmp(&rise_s(a)));
        let notable_s = NOTABLE_SHARE * spike.excess_s(median);
        let notable = rows.iter().filter(|row| rise_s(row) >= notable_s).count();
        rows.truncate(notable.clamp(1, MAX_NAMED));
        rows
    }
}
