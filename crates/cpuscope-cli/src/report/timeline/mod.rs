//! One target's readings along a time axis, in a bounded number of steps.
//!
//! At first each reading is a step. When there are too many, neighbours are merged, and a step then
//! holds both the mean and the highest of its readings, so that no spike is lost.

mod held;
pub mod lanes;
mod marks;
mod process;
mod row_id;
mod step;

use std::collections::{HashMap, HashSet};

pub use held::Held;
pub use marks::Marks;
pub use process::{CommandLine, Process};
pub use row_id::RowId;
pub use step::{Step, Use, widen};

use crate::facts::row_name;
use crate::record::{EventKind, Reading, Row};

const LABEL_COLUMNS: usize = 60;
/// The labels of rows that no step holds any more are dropped once there are this many labels.
const MIN_LABELS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub steps: Vec<Step>,
    pub marks: Marks,
    /// In the order of their lines.
    pub processes: Vec<Process>,
    /// Stretches between readings that nothing covers, and their total length.
    pub holes: u64,
    pub holes_s: f64,
    /// How far later readings were moved because the wall clock went back.
    pub shift_s: f64,
    /// The labels of the rows in `steps`, and how many were in use when that was last checked.
    labels: HashMap<RowId, String>,
    labels_in_use: usize,
    /// New readings join the last step until it is about this wide.
    width_s: f64,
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
        let step = Step::of(reading, self.place(at_s, reading.window_s), cores, partial);
        // Only the first of several partial readings joins, or they would all end up in one step.
        let may_join = partial && !self.after_partial;
        self.after_partial = partial;
        match self.steps.last_mut() {
            Some(last) if last.has_room_for(&step, self.width_s) => last.absorb(&step),
            Some(last) if may_join && last.end_s == step.start_s => last.absorb(&step),
            _ => self.steps.push(step),
        }
        if let Some(rows) = &reading.by {
            self.keep_labels(rows);
        }
    }

    /// The start and end of a window on the axis. It goes right after the last one, unless the
    /// wall clock says that time is missing.
    fn place(&mut self, at_s: f64, window_s: f64) -> (f64, f64) {
        let last_end_s = self.steps.last().map_or(0.0, |step| step.end_s);
        let end_s = at_s + self.shift_s;
        let missing_s = end_s - window_s - last_end_s;
        let jitter_s = (0.75 * window_s).max(0.1);
        // After an exit or a gap, even a short break is real and not jitter.
        let shortest_hole_s = if self.after_event { 0.001 } else { jitter_s };
        self.after_event = false;
        if missing_s > shortest_hole_s {
            if !self.steps.is_empty() {
                self.holes += 1;
                self.holes_s += missing_s;
            }
            return (end_s - window_s, end_s);
        }
        let clock_went_back = missing_s < -jitter_s;
        if clock_went_back {
            self.shift_s -= missing_s;
            return (last_end_s, last_end_s + window_s);
        }
        (last_end_s, end_s.max(last_end_s + window_s / 4.0))
    }

    fn keep_labels(&mut self, rows: &[Row]) {
        for row in rows.iter().filter(|row| row.name.is_some() && !row.is_others()) {
            self.labels.entry(RowId::of(row)).or_insert_with(|| row_name(row, LABEL_COLUMNS));
        }
        if self.labels.len() > MIN_LABELS.max(2 * self.labels_in_use) {
            let rows = self.steps.iter().flat_map(|step| &step.rows);
            let mut in_use: HashSet<RowId> = rows.map(|row| row.0).collect();
            let holders = self.steps.iter().flat_map(|step| &step.memory.holders);
            in_use.extend(holders.map(|holder| holder.0));
            self.labels.retain(|id, _| in_use.contains(id));
            self.labels_in_use = self.labels.len();
        }
    }

    /// The printable label of a row of some step, unless that row is "(others)".
    pub fn label_of(&self, id: RowId) -> Option<&str> {
        self.labels.get(&id).map(String::as_str)
    }

    pub fn mark(&mut self, at_s: f64, kind: EventKind) {
        self.after_event = true;
        self.marks.add((at_s + self.shift_s).max(0.0), kind);
    }

    /// The time of the last thing on the axis.
    pub fn end_s(&self) -> f64 {
        let steps = self.steps.iter().map(|step| step.end_s);
        let marks = self.marks.kept().iter().map(|mark| mark.0);
        let processes = self.processes.iter().map(|it| it.end_s.unwrap_or(it.start_s));
        steps.chain(marks).chain(processes).fold(0.0, f64::max)
    }

    /// Processes that run on after the last step are shown as outliving the recording.
    pub fn end_processes_with_the_steps(&mut self) {
        let last_end_s = self.steps.last().map_or(0.0, |step| step.end_s);
        self.processes.retain(|process| process.start_s <= last_end_s);
        for process in &mut self.processes {
            if process.end_s > Some(last_end_s) {
                process.end_s = None;
            }
        }
    }

    /// Merges steps until there are at most `most`, which must be 4 or more.
    pub fn limit_steps(&mut self, most: usize) {
        while self.steps.len() > most {
            let covered_s: f64 = self.steps.iter().map(|step| step.end_s - step.start_s).sum();
            self.width_s = (2.0 * self.width_s).max(2.0 * covered_s / most as f64).max(1e-6);
            widen(&mut self.steps, self.width_s);
            self.steps.shrink_to(most + 1);
        }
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
        assert_eq!(timeline.steps.iter().map(|step| step.cpu.amount).sum::<f64>(), 2_500_375.0);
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
    fn only_the_labels_of_rows_in_steps_are_kept() {
        let row = |n: u32| {
            let cpu_s = if n == 777 { 1.0 } else { 0.01 };
            Row { name: Some(format!("program{n}")), cpu_s, ..Row::default() }
        };
        let mut timeline = Timeline::default();
        for n in 1..=20_000 {
            let reading = Reading { by: Some(vec![row(n)]), ..reading(1.0, 100.0) };
            timeline.add(&reading, f64::from(n), 1.0, false);
            timeline.limit_steps(8);
        }
        assert!(timeline.labels.len() <= MIN_LABELS);
        assert_eq!(timeline.label_of(RowId::of(&row(777))), Some("program777"));
    }
}
