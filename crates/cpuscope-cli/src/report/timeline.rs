//! One target's readings along a time axis, in a bounded number of steps.
//!
//! At first each reading is a step. When there are too many, neighbours are merged, and a step then
//! holds both the mean and the highest of its readings, so that no spike is lost.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::record::{EventKind, Reading, Row};

/// A step keeps at least this many of its largest rows.
const ROWS_PER_STEP: usize = 24;
const MAX_MARKS: usize = 256;

/// Stands for a row's identity, so that steps hold no names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowId(u64);

impl RowId {
    pub fn of(row: &Row) -> RowId {
        let mut hasher = DefaultHasher::new();
        (&row.name, row.pid, row.tid).hash(&mut hasher);
        RowId(hasher.finish())
    }
}

/// A stretch of time. Amounts of CPU are in percent-seconds on the chart's scale, so that dividing
/// one by `measured_s` gives a height.
#[derive(Clone, Debug)]
pub struct Step {
    pub start_s: f64,
    pub end_s: f64,
    pub measured_s: f64,
    pub cpu: f64,
    pub system: f64,
    pub unattributed: f64,
    pub rows: Vec<(RowId, f64)>,
    peak: f64,
    pub limit: Option<f64>,
    pub rss_bytes: Option<u64>,
}

impl Step {
    pub fn mean(&self) -> f64 {
        self.cpu / self.measured_s
    }

    /// The highest reading.
    pub fn peak(&self) -> f64 {
        self.peak.max(self.mean())
    }

    fn absorb(&mut self, next: &Step) {
        self.end_s = next.end_s;
        self.measured_s += next.measured_s;
        self.cpu += next.cpu;
        self.system += next.system;
        self.unattributed += next.unattributed;
        self.peak = self.peak.max(next.peak);
        self.limit = next.limit.or(self.limit);
        self.rss_bytes = self.rss_bytes.max(next.rss_bytes);
        for &(id, amount) in &next.rows {
            self.add_row(id, amount);
        }
    }

    fn add_row(&mut self, id: RowId, amount: f64) {
        if let Some(row) = self.rows.iter_mut().find(|row| row.0 == id) {
            row.1 += amount;
            return;
        }
        if self.rows.len() == 2 * ROWS_PER_STEP {
            self.rows.sort_by(|a, b| b.1.total_cmp(&a.1));
            self.rows.truncate(ROWS_PER_STEP);
        }
        self.rows.push((id, amount));
    }

    /// Judged by the middle of `next`, so that jitter does not make steps uneven.
    fn has_room_for(&self, next: &Step, width_s: f64) -> bool {
        next.start_s.midpoint(next.end_s) - self.start_s < width_s
    }
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub steps: Vec<Step>,
    /// Events. If there are very many, those that crowd together are thinned.
    pub marks: Vec<(f64, EventKind)>,
    pub events: u64,
    /// Stretches between readings that nothing covers, and their total length.
    pub holes: u64,
    pub holes_s: f64,
    /// How far later readings were moved because the wall clock went back.
    pub shift_s: f64,
    width_s: f64,
    mark_spacing_s: f64,
    after_event: bool,
    after_partial: bool,
}

impl Timeline {
    /// Adds a reading that ended `at_s` into the recording by the wall clock. `cores` is the number
    /// of CPUs that is 100% on the chart. A `partial` reading joins the step before it.
    pub fn add(&mut self, reading: &Reading, at_s: f64, cores: f64, partial: bool) {
        // Windows are written to the nanosecond; one shorter than that has no rate.
        if reading.window_s < 1e-9 {
            return;
        }
        let (start_s, end_s) = self.place(at_s, reading.window_s);
        let scale = 100.0 / cores;
        let mut step = Step {
            start_s,
            end_s,
            measured_s: reading.window_s,
            cpu: reading.cpu_s * scale,
            system: reading.system_s.unwrap_or(0.0) * scale,
            unattributed: if reading.by.is_some() { 0.0 } else { reading.cpu_s * scale },
            rows: Vec::new(),
            peak: if partial { 0.0 } else { reading.percent_of_core / cores },
            limit: reading.limit_cores.map(|limit| limit * scale),
            rss_bytes: reading.rss_bytes,
        };
        for row in reading.by.iter().flatten() {
            match row.name {
                Some(_) => step.add_row(RowId::of(row), row.cpu_s * scale),
                None => step.unattributed += row.cpu_s * scale,
            }
        }
        // A run of partial readings must not all end up in one step.
        let joins_last = !std::mem::replace(&mut self.after_partial, partial);
        match self.steps.last_mut() {
            Some(last) if last.has_room_for(&step, self.width_s) => last.absorb(&step),
            Some(last) if partial && last.end_s == start_s && joins_last => last.absorb(&step),
            _ => self.steps.push(step),
        }
    }

    /// Where a window goes: right after the last one, unless the clock says that time is missing.
    fn place(&mut self, at_s: f64, window_s: f64) -> (f64, f64) {
        let last_end_s = self.steps.last().map_or(0.0, |step| step.end_s);
        let end_s = at_s + self.shift_s;
        let missing_s = end_s - window_s - last_end_s;
        let jitter_s = (0.75 * window_s).max(0.1);
        let after_event = std::mem::take(&mut self.after_event);
        if missing_s > if after_event { 0.001 } else { jitter_s } {
            if !self.steps.is_empty() {
                self.holes += 1;
                self.holes_s += missing_s;
            }
            return (end_s - window_s, end_s);
        }
        if missing_s < -jitter_s {
            self.shift_s -= missing_s;
            return (last_end_s, last_end_s + window_s);
        }
        (last_end_s, end_s.max(last_end_s + window_s / 4.0))
    }

    pub fn mark(&mut self, at_s: f64, kind: EventKind) {
        self.after_event = true;
        self.marks.push(((at_s + self.shift_s).max(0.0), kind));
        while self.marks.len() > MAX_MARKS {
            self.mark_spacing_s = (2.0 * self.mark_spacing_s).max(0.001);
            self.marks.sort_by(|a, b| a.0.total_cmp(&b.0));
            self.marks.dedup_by(|next, last| next.0 - last.0 < self.mark_spacing_s);
        }
        self.events += 1;
    }

    /// Merges steps until there are at most `most`, which must be 4 or more.
    pub fn limit_steps(&mut self, most: usize) {
        while self.steps.len() > most {
            let covered_s: f64 = self.steps.iter().map(|step| step.end_s - step.start_s).sum();
            self.widen_steps((2.0 * self.width_s).max(2.0 * covered_s / most as f64).max(1e-6));
            self.steps.shrink_to(most + 1);
        }
    }

    /// Merges steps until they are about `width_s` wide.
    pub fn widen_steps(&mut self, width_s: f64) {
        self.width_s = self.width_s.max(width_s);
        self.steps.dedup_by(|next, last| {
            let merge = last.has_room_for(next, width_s);
            if merge {
                last.absorb(next);
            }
            merge
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(window_s: f64, percent: f64) -> Reading {
        Reading::new(jiff::Timestamp::UNIX_EPOCH, "t", window_s, window_s * percent / 100.0)
    }

    fn extents(timeline: &Timeline) -> Vec<(f64, f64)> {
        timeline.steps.iter().map(|step| (step.start_s, step.end_s)).collect()
    }

    #[test]
    fn merging_keeps_the_spike_the_total_and_a_long_gap() {
        let mut timeline = Timeline::default();
        for n in 1..=100_000 {
            let at_s = f64::from(n) + if n > 50_000 { 1e5 } else { 0.0 };
            timeline.add(&reading(1.0, if n == 777 { 400.0 } else { 25.0 }), at_s, 1.0, false);
            timeline.limit_steps(100);
        }
        assert!((45..=100).contains(&timeline.steps.len()));
        let spikes: Vec<_> = timeline.steps.iter().filter(|step| step.peak() > 25.0).collect();
        assert_eq!((spikes.len(), spikes[0].peak()), (1, 400.0));
        assert!((spikes[0].start_s..spikes[0].end_s).contains(&776.5));
        assert_eq!(timeline.steps.iter().map(|step| step.cpu).sum::<f64>(), 2_500_375.0);
        assert_eq!(
            timeline.steps.windows(2).filter(|pair| pair[1].start_s > pair[0].end_s).count(),
            1
        );
        assert_eq!((timeline.holes, timeline.holes_s), (1, 1e5));
    }

    #[test]
    fn time_runs_on_when_the_clock_is_set_back() {
        let mut timeline = Timeline::default();
        for at_s in [1.0, 2.0, -3597.0, -3596.0] {
            timeline.add(&reading(1.0, 50.0), at_s, 1.0, false);
        }
        assert_eq!(extents(&timeline), [(0.0, 1.0), (1.0, 2.0), (2.0, 3.0), (3.0, 4.0)]);
    }

    #[test]
    fn a_partial_reading_draws_no_spike() {
        let mut timeline = Timeline::default();
        timeline.add(&reading(1.0, 0.0), 1.0, 1.0, false);
        timeline.add(&reading(0.001, 400.0), 1.001, 1.0, true);
        assert_eq!(extents(&timeline), [(0.0, 1.001)]);
        assert!(timeline.steps[0].peak() < 1.0);
    }

    #[test]
    fn crowded_events_are_thinned_and_a_lone_one_is_kept() {
        let mut timeline = Timeline::default();
        timeline.mark(0.0, EventKind::Gap);
        (1000..10_000).for_each(|n| timeline.mark(f64::from(n), EventKind::Restarted));
        assert!(timeline.marks.len() <= MAX_MARKS);
        assert_eq!(timeline.marks[0], (0.0, EventKind::Gap));
        assert!(timeline.marks[1..].windows(2).all(|pair| pair[1].0 - pair[0].0 < 200.0));
    }
}
