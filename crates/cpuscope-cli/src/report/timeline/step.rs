//! A stretch of the time axis: one reading, or several neighbours merged.

use super::held::Held;
use super::row_id::RowId;
use crate::facts::ThreadStates;
use crate::record::Reading;

/// A step keeps at least this many of its largest rows.
const ROWS_PER_STEP: usize = 24;

/// The CPU use of a target, or of one part of it, during a step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Use {
    /// In percent-seconds on the chart's scale. Divided by the measured time, it is a height.
    pub amount: f64,
    /// The highest that it was in any one reading, as a percentage on the chart's scale.
    pub peak: f64,
}

impl Use {
    fn absorb(&mut self, other: Use) {
        self.amount += other.amount;
        self.peak = self.peak.max(other.peak);
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub start_s: f64,
    pub end_s: f64,
    pub measured_s: f64,
    pub readings: u64,
    /// False if any of its readings is a lower bound.
    pub complete: bool,
    pub cpu: Use,
    pub user: Use,
    pub system: Use,
    pub unattributed: Use,
    pub rows: Vec<(RowId, Use)>,
    pub limit: Option<f64>,
    pub memory: Held,
    /// `None` without `--why`.
    pub states: Option<ThreadStates>,
}

impl Step {
    /// `cores` is the number of CPUs that is 100% on the chart. A `partial` reading is so short
    /// that its rate is mostly timing noise, so it sets no peak.
    pub(super) fn of(
        reading: &Reading,
        (start_s, end_s): (f64, f64),
        cores: f64,
        partial: bool,
    ) -> Step {
        let scale = 100.0 / cores;
        let use_of = |cpu_s: f64| {
            let amount = cpu_s * scale;
            Use { amount, peak: if partial { 0.0 } else { amount / reading.window_s } }
        };
        let system_s = reading.system_s.unwrap_or(0.0);
        let mut step = Step {
            start_s,
            end_s,
            measured_s: reading.window_s,
            readings: 1,
            complete: reading.complete,
            cpu: use_of(reading.cpu_s),
            user: use_of(reading.cpu_s - system_s),
            system: use_of(system_s),
            unattributed: Use::default(),
            rows: Vec::new(),
            limit: reading.limit_cores.map(|limit| limit * scale),
            memory: Held::of(reading),
            states: ThreadStates::of_reading(reading),
        };
        let Some(rows) = &reading.by else {
            step.unattributed = step.cpu;
            return step;
        };
        // A sleeping process can have a row for its memory alone.
        for row in rows.iter().filter(|row| row.cpu_s > 0.0) {
            match row.name {
                Some(_) => step.add_row(RowId::of(row), use_of(row.cpu_s)),
                None => step.unattributed.absorb(use_of(row.cpu_s)),
            }
        }
        step
    }

    pub fn mean(&self) -> f64 {
        self.cpu.amount / self.measured_s
    }

    /// The highest reading.
    pub fn peak(&self) -> f64 {
        self.cpu.peak.max(self.mean())
    }

    /// Nothing, if the row is absent or was too small to keep.
    pub fn row(&self, id: RowId) -> Use {
        self.rows.iter().find(|row| row.0 == id).map(|row| row.1).unwrap_or_default()
    }

    pub(super) fn absorb(&mut self, next: &Step) {
        self.end_s = next.end_s;
        self.measured_s += next.measured_s;
        self.readings += next.readings;
        self.complete &= next.complete;
        self.cpu.absorb(next.cpu);
        self.user.absorb(next.user);
        self.system.absorb(next.system);
        self.unattributed.absorb(next.unattributed);
        self.limit = next.limit.or(self.limit);
        self.memory.absorb(&next.memory);
        match (&mut self.states, &next.states) {
            (Some(states), Some(next)) => states.add(next),
            (states, next) => *states = states.or(*next),
        }
        for &(id, used) in &next.rows {
            self.add_row(id, used);
        }
    }

    fn add_row(&mut self, id: RowId, used: Use) {
        if let Some(row) = self.rows.iter_mut().find(|row| row.0 == id) {
            row.1.absorb(used);
            return;
        }
        if self.rows.len() == 2 * ROWS_PER_STEP {
            self.rows.sort_by(|a, b| b.1.amount.total_cmp(&a.1.amount));
            self.rows.truncate(ROWS_PER_STEP);
        }
        self.rows.push((id, used));
    }

    /// Whether this step would still be about `width_s` wide with `next` in it. That is judged by
    /// the middle of `next`, so that jitter does not make steps uneven.
    pub(super) fn has_room_for(&self, next: &Step, width_s: f64) -> bool {
        next.start_s.midpoint(next.end_s) - self.start_s < width_s
    }
}

/// Merges neighbours until they are about `width_s` wide.
pub fn widen(steps: &mut Vec<Step>, width_s: f64) {
    steps.dedup_by(|next, last| {
        let merge = last.has_room_for(next, width_s);
        if merge {
            last.absorb(next);
        }
        merge
    });
}
