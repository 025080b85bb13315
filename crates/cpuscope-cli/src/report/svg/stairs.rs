//! Path data for steps.

use std::ops::Range;

use super::canvas::{LEFT, Panel, RIGHT, Svg};
use crate::report::chart::Series;

/// A stretch of readings is drawn at least this wide, however short it is.
const MIN_WIDTH: f64 = 4.0;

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
            let edges = self.edges(series, run.clone());
            let back = run.zip(edges).rev().map(|(step, (left, _))| (panel.y(lower(step)), left));
            path += &treads(back);
            path.push('z');
        }
        path
    }

    fn stairs(&self, series: &Series, panel: &Panel, run: Range<usize>, value: Values) -> String {
        let y = |step: usize| panel.y(value(step).unwrap_or(0.0));
        let edges = self.edges(series, run.clone());
        let start = format!("M{:.1} {:.1}", edges[0].0, y(run.start));
        start + &treads(run.zip(edges).map(|(step, (_, right))| (y(step), right)))
    }

    /// The left and right edge of each step of a run. A run that would be too narrow to see is
    /// widened, but not past the ends of the plot.
    fn edges(&self, series: &Series, run: Range<usize>) -> Vec<(f64, f64)> {
        let edges_of = |step: usize| (self.x(series.start[step]), self.x(series.end[step]));
        let mut edges: Vec<(f64, f64)> = run.map(edges_of).collect();
        let last = edges.len() - 1;
        if edges[last].1 - edges[0].0 < MIN_WIDTH {
            let left = edges[0].0.clamp(LEFT, RIGHT - MIN_WIDTH);
            edges[0].0 = left;
            edges[last].1 = left + MIN_WIDTH;
        }
        edges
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
