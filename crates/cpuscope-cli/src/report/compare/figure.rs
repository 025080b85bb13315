//! One value in a comparison, and its change from the baseline.

use crate::record::Summary;
use crate::record::quantity::Unit;
use crate::report::marks;
use crate::statistics::{Interval, Spread};
use crate::text::{self, Bound, Memory, MemoryKind};

const UNKNOWN: &str = "?";

#[derive(Clone, Debug)]
pub struct Figure {
    /// One for each run.
    pub values: Vec<f64>,
    pub bound: Bound,
    /// How much of the values together is an estimate.
    pub estimated_s: f64,
    pub uncertainty: Option<f64>,
}

impl Figure {
    pub fn exact(values: Vec<f64>) -> Figure {
        Figure { values, bound: Bound::Exact, estimated_s: 0.0, uncertainty: None }
    }

    /// Gives `None` if any run lacks the value.
    pub fn of_runs(runs: &[Summary], value: impl Fn(&Summary) -> Option<f64>) -> Option<Figure> {
        runs.iter().map(value).collect::<Option<_>>().map(Figure::exact)
    }

    pub fn mean(&self) -> f64 {
        self.values.iter().sum::<f64>() / self.values.len() as f64
    }

    pub fn is_estimated(&self) -> bool {
        marks::is_estimated(self.values.iter().sum(), self.estimated_s)
    }

    pub fn spread(&self) -> Option<Spread> {
        Spread::of(&self.values)
    }

    /// Adds another figure of the same runs.
    pub fn add(&mut self, other: &Figure) {
        for (own, other) in self.values.iter_mut().zip(&other.values) {
            *own += other;
        }
        self.estimated_s += other.estimated_s;
        if other.bound == Bound::Lower {
            self.bound = Bound::Lower;
        }
    }
}

pub fn show(figure: Option<&Figure>, unit: Unit) -> String {
    let Some(figure) = figure else { return UNKNOWN.to_owned() };
    let estimate = if figure.is_estimated() { "~" } else { "" };
    let amount = amount(figure.mean(), figure.bound, figure.uncertainty, unit);
    format!("{}{estimate}{amount}", figure.bound.sign())
}

fn amount(value: f64, bound: Bound, uncertainty: Option<f64>, unit: Unit) -> String {
    let (number, uncertainty, suffix) = match unit {
        Unit::Seconds => (bound.seconds(value), uncertainty.map(text::seconds), ""),
        Unit::Percent => (bound.percent(value), uncertainty.map(|it| text::uncertainty(it, 1)), ""),
        Unit::PercentOfCore | Unit::Cores => {
            let one_core = if unit == Unit::Cores { 1.0 } else { 100.0 };
            let uncertainty = uncertainty.map(|it| text::uncertainty(it / one_core, 2));
            (bound.cores(value / one_core), uncertainty, " cores")
        }
        Unit::Bytes => {
            let memory = Memory { bytes: value as u64, kind: MemoryKind::Rss, bound };
            (memory.figure().trim_start_matches('>').to_owned(), None, "")
        }
        // The mean of several counts need not be whole.
        Unit::Plain if value.fract() != 0.0 && bound == Bound::Exact => {
            (format!("{value:.1}"), None, "")
        }
        Unit::Plain => (text::count(value as u64), None, ""),
    };
    let uncertainty = uncertainty.map(|it| format!(" +/- {it}")).unwrap_or_default();
    format!("{number}{uncertainty}{suffix}")
}

#[derive(Debug)]
pub struct Change {
    pub text: String,
    pub direction: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    More,
    Less,
    /// There is no change, or none is known, or it cannot be told from noise.
    Neither,
}

impl Change {
    pub(super) fn between(before: Option<&Figure>, after: Option<&Figure>, unit: Unit) -> Change {
        let neither = |text: &str| Change { text: text.to_owned(), direction: Direction::Neither };
        let (Some(before), Some(after)) = (before, after) else { return neither(UNKNOWN) };
        let size = (after.mean() - before.mean()).abs();
        let (direction, sign, smaller, larger) = if after.mean() > before.mean() {
            (Direction::More, '+', before, after)
        } else {
            (Direction::Less, '-', after, before)
        };
        // If the smaller figure may be too low, not even the direction is known.
        if smaller.bound == Bound::Lower || (size < 1e-9 && larger.bound == Bound::Lower) {
            return neither(UNKNOWN);
        }
        if size < 1e-9 {
            return neither("same");
        }
        if size <= before.uncertainty.unwrap_or(0.0) + after.uncertainty.unwrap_or(0.0) {
            return neither("noise");
        }

        let spreads = before.spread().zip(after.spread());
        let interval = spreads.and_then(|(before, after)| after.change_from(&before));
        if let Some((before, after)) = spreads
            && after.difference_from(&before).contains(0.0)
        {
            return match interval {
                _ if larger.bound == Bound::Lower => neither(UNKNOWN),
                Some(interval) => neither(&format!("noise ({})", percent_range(interval))),
                None => neither("noise"),
            };
        }

        let estimate = if before.is_estimated() || after.is_estimated() { "~" } else { "" };
        let mut text = format!("{estimate}{sign}{}", amount(size, larger.bound, None, unit));
        if larger.bound == Bound::Lower {
            text += " or more";
        } else if let Some(interval) = interval {
            text += &format!(" ({})", percent_range(interval));
        } else if before.mean() > 0.0 && spreads.is_none() {
            text += &format!(" ({sign}{})", text::percent(100.0 * size / before.mean()));
        }
        Change { text, direction }
    }
}

/// An interval of fractions as `-1.2% to +3.5%`, rounded outwards.
pub fn percent_range(interval: Interval) -> String {
    // The slack keeps the error of a float from adding a step, and adding zero turns -0 into 0.
    let low = (interval.low.max(-1.0) * 1000.0 + 1e-6).floor() / 10.0 + 0.0;
    let high = (interval.high * 1000.0 - 1e-6).ceil() / 10.0 + 0.0;
    format!("{low:+.1}% to {high:+.1}%")
}
