//! Path data for steps.

use std::ops::Range;

use super::{Panel, Svg};
use crate::report::chart::Series;

impl Svg {
    /// A staircase that breaks where time or the value is missing.
    pub(super) fn line(&self, series: &Series, panel: &Panel, value: Values) -> String {
        runs(series, value).into_iter().map(|run| self.stairs(series, panel, run, value)).collect()
    }

    /// The area between two staircases.
    pub(super) fn band(
        &self,
        series: &Series,
        panel: &Panel,
        upper: Values,
        lower: &dyn Fn(usize) -> f64,
    ) -> String {
        let mut path = String::new();
        for run in runs(series, upper) {
            path += &self.stairs(series, panel, run.clone(), upper);
            let back = run.rev().map(|step| (panel.y(lower(step)), self.x(series.start[step])));
            path += &treads(back);
            path.push('z');
        }
        path
    }

    fn stairs(&self, series: &Series, panel: &Panel, run: Range<usize>, value: Values) -> String {
        let y = |step: usize| panel.y(value(step).unwrap_or(0.0));
        // A lone step stays visible, however short it is.
        let left = self.x(series.start[run.start]).min(self.x(series.end[run.end - 1]) - 1.0);
        format!(
            "M{left:.1} {:.1}{}",
            y(run.start),
            treads(run.clone().map(|step| (y(step), self.x(series.end[step]))))
        )
    }
}

/// A step's value, by its index.
type Values<'a> = &'a dyn Fn(usize) -> Option<f64>;

/// Path commands that go to each height and then along to each `x`.
fn treads(points: impl Iterator<Item = (f64, f64)>) -> String {
    let mut points = points.peekable();
    let mut path = String::new();
    while let Some((y, x)) = points.next() {
        if points.peek().is_none_or(|next| next.0 != y) {
            path += &format!("V{y:.1}H{x:.1}");
        }
    }
    path
}

/// The stretches of steps that have a value and touch each other.
fn runs(series: &Series, value: Values) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for step in (0..series.start.len()).filter(|&step| value(step).is_some()) {
        match runs.last_mut() {
            Some(run) if run.end == step && series.end[step - 1] >= series.start[step] => {
                run.end += 1
            }
            _ => runs.push(step..step + 1),
        }
    }
    runs
}
