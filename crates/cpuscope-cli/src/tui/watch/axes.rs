//! Which intervals a column covers and which percentage a row does, with round numbers to label.

use std::ops::Range;

use super::history::KEPT;

/// A column covers `slots / columns` intervals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Zoom {
    slots: i64,
    columns: i64,
}

impl Default for Zoom {
    fn default() -> Zoom {
        Zoom { slots: 1, columns: 1 }
    }
}

impl Zoom {
    const WIDEST_SLOT: i64 = 8;

    /// Shows all of `slots` in `columns`, as large as they can be.
    pub fn fitting(slots: i64, columns: u16) -> Zoom {
        let columns = i64::from(columns.max(1));
        Zoom { slots: slots.max(columns / Zoom::WIDEST_SLOT).max(1), columns }
    }

    pub fn closer(self) -> Zoom {
        match self.slots {
            1 => Zoom { columns: (self.columns * 2).min(Zoom::WIDEST_SLOT), ..self },
            slots => Zoom { slots: slots / 2, ..self },
        }
    }

    pub fn further(self) -> Zoom {
        match self.columns {
            1 => Zoom { slots: (self.slots * 2).min(KEPT as i64 / 32), ..self },
            columns => Zoom { columns: columns / 2, ..self },
        }
    }

    pub fn slots_in(self, columns: u16) -> i64 {
        i64::from(columns) * self.slots / self.columns
    }

    pub fn slots_per_column(self) -> f64 {
        self.slots as f64 / self.columns as f64
    }

    /// The slots of each column, up to `end`. They are counted from the start of the
    /// measurement, so that a column keeps its form as it scrolls.
    pub fn columns(self, end: i64, width: u16) -> impl Iterator<Item = Range<i64>> {
        let last = (end * self.columns + self.slots - 1) / self.slots;
        let first_slot = move |column: i64| (column * self.slots).div_euclid(self.columns);
        (last - i64::from(width)..last).map(move |column| {
            first_slot(column)..first_slot(column + 1).max(first_slot(column) + 1)
        })
    }
}

/// A vertical axis whose labels fall on the top edges of rows.
#[derive(Clone, Copy, Debug)]
pub struct Heights {
    step: f64,
    rows_per_step: u16,
}

impl Heights {
    /// The axis that reaches `highest` and wastes the least of `rows`.
    pub fn covering(highest: f64, rows: u16) -> Heights {
        // A reading of 100.4% should not shrink the whole graph.
        let highest = (highest * 0.99).max(1.0);
        let closest = (rows / 6).max(2).min(rows.max(1));
        let steps = (0..8).flat_map(|power| [1.0, 2.0, 5.0].map(|n| n * 10f64.powi(power)));
        let candidates = steps.chain([25.0]).filter_map(|step| {
            let rows_per_step = (f64::from(rows) * step / highest) as u16;
            let heights = Heights { step, rows_per_step: rows_per_step.min(rows) };
            (rows_per_step >= closest).then_some(heights)
        });
        // Of two axes that are nearly as good, this prefers the one with more labels.
        let waste = |it: &Heights| it.per_row() * (1.0 + 0.025 * f64::from(it.rows_per_step));
        let best = candidates.min_by(|a, b| waste(a).total_cmp(&waste(b)));
        best.unwrap_or(Heights { step: highest.ceil(), rows_per_step: rows.max(1) })
    }

    pub fn per_row(self) -> f64 {
        self.step / f64::from(self.rows_per_step)
    }

    /// The label of the row whose top edge is `rows` above the axis.
    pub fn label(self, rows: u16) -> Option<String> {
        let steps = f64::from(rows / self.rows_per_step);
        rows.is_multiple_of(self.rows_per_step).then(|| format!("{}%", self.step * steps))
    }
}

/// Round ages within `ages_s`, at least `least_s` apart, with their labels.
pub fn ages(ages_s: Range<f64>, least_s: f64) -> Vec<(f64, String)> {
    const STEPS_MS: [u64; 24] = [
        1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 15_000, 30_000, 60_000,
        120_000, 300_000, 600_000, 900_000, 1_800_000, 3_600_000, 10_800_000, 21_600_000,
    ];
    let days = || ((least_s / 86_400.0).ceil() as u64).saturating_mul(86_400_000);
    let step = STEPS_MS.into_iter().find(|&ms| ms as f64 >= least_s * 1e3).unwrap_or_else(days);
    let steps = |age_s: f64| age_s * 1e3 / step as f64;
    let label = |ms: u64| match (ms / 3_600_000, ms / 60_000 % 60, (ms % 60_000) as f64 / 1e3) {
        (0, 0, seconds) => format!("-{seconds}s"),
        (0, minutes, 0.0) => format!("-{minutes}m"),
        (0, minutes, seconds) => format!("-{minutes}m{seconds}s"),
        (hours, 0, 0.0) => format!("-{hours}h"),
        (hours, minutes, 0.0) => format!("-{hours}h{minutes}m"),
        (hours, minutes, seconds) => format!("-{hours}h{minutes}m{seconds}s"),
    };
    (steps(ages_s.start).ceil() as u64..=steps(ages_s.end) as u64)
        .map(|n| n.saturating_mul(step))
        .map(|ms| (ms as f64 / 1e3, label(ms)))
        .collect()
}
