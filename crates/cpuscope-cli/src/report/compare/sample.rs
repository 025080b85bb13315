//! One value over the runs of one side of a comparison, and its change from the baseline.

use crate::doc::{Phrase, Tone};
use crate::facts::{Figure, Unit};
use crate::record::Summary;
use crate::statistics::{Estimate, Interval, Method, Verdict};

pub const UNKNOWN: &str = "?";

#[derive(Clone, Debug)]
pub struct Sample {
    /// One for each run.
    pub values: Vec<f64>,
    pub unit: Unit,
    /// False if the values are lower bounds.
    pub is_complete: bool,
    /// How much of the values together is an estimate.
    pub estimated: f64,
    /// How far off a single value may be.
    pub uncertainty: f64,
}

impl Sample {
    pub fn new(values: Vec<f64>, unit: Unit) -> Sample {
        Sample { values, unit, is_complete: true, estimated: 0.0, uncertainty: 0.0 }
    }

    /// Gives `None` if any run lacks the figure.
    pub fn of_runs(
        runs: &[Summary],
        figure: impl Fn(&Summary) -> Option<Figure>,
    ) -> Option<Sample> {
        let figures: Vec<Figure> = runs.iter().map(figure).collect::<Option<_>>()?;
        let mut sample =
            Sample::new(figures.iter().map(|it| it.value).collect(), figures.first()?.unit);
        sample.is_complete = !figures.iter().any(|figure| figure.is_lower_bound());
        if let [only] = figures[..] {
            sample.uncertainty = only.doubt();
        }
        Some(sample)
    }

    /// The value of a typical run, which an odd one does not move.
    pub fn typical(&self) -> f64 {
        Estimate::typical(&self.values).map_or_else(|| self.values[0], |typical| typical.value)
    }

    fn doubt(&self) -> f64 {
        self.uncertainty + self.estimated / self.values.len() as f64
    }

    pub fn figure(&self) -> Figure {
        let figure = Figure::new(self.typical(), self.unit);
        figure.give_or_take(self.doubt()).at_least_unless(self.is_complete)
    }

    /// Adds another value of the same runs.
    pub fn add(&mut self, other: &Sample) {
        for (own, other) in self.values.iter_mut().zip(&other.values) {
            *own += other;
        }
        self.estimated += other.estimated;
        self.is_complete &= other.is_complete;
    }
}

/// How a value differs from that of the baseline. Intervals and ratios are fractions of that.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// Not even its direction is known, as when the smaller value is a lower bound.
    Unknown,
    Same,
    /// It cannot be told from the scatter of the runs, or from the uncertainty of a single value.
    Noise(Option<Interval>),
    Shown {
        is_increase: bool,
        size: Figure,
        ratio: Option<f64>,
        interval: Option<Interval>,
    },
}

impl Change {
    pub fn between(before: Option<&Sample>, after: Option<&Sample>, method: Method) -> Change {
        let (Some(before), Some(after)) = (before, after) else { return Change::Unknown };
        let size = (after.typical() - before.typical()).abs();
        let is_increase = after.typical() > before.typical();
        let (smaller, larger) = if is_increase { (before, after) } else { (after, before) };
        let estimates = Estimate::typical(&before.values).zip(Estimate::typical(&after.values));
        let interval =
            estimates.as_ref().and_then(|(before, after)| after.change_from(before, method));
        let doubt = before.doubt() + after.doubt();
        // The scatter of repeated runs includes the errors of their estimates.
        let is_noise = match &estimates {
            Some((before, after)) => {
                size < 1e-9
                    || interval
                        .unwrap_or_else(|| after.difference_from(before, method))
                        .contains(0.0)
            }
            None => size < 1e-9 || size <= doubt,
        };
        if !smaller.is_complete || (is_noise && !larger.is_complete) {
            return Change::Unknown;
        }
        // Runs can agree by chance, or by being rounded to the same tick.
        if size < 1e-9 && interval.is_none_or(|it| Verdict::of(it, None) == Verdict::Same) {
            return Change::Same;
        }
        if is_noise {
            return Change::Noise(interval);
        }
        let figure = Figure::new(size, before.unit).give_or_take(doubt);
        // A baseline whose runs cannot be told from zero has no interval, and allows any ratio.
        let has_ratio = larger.is_complete
            && before.typical() > 0.0
            && interval.is_some() == estimates.is_some();
        Change::Shown {
            is_increase,
            size: figure.at_least_unless(larger.is_complete).as_change(is_increase),
            ratio: has_ratio.then(|| size / before.typical()),
            interval: interval.filter(|_| has_ratio),
        }
    }

    pub fn interval(self) -> Option<Interval> {
        match self {
            Change::Noise(interval) | Change::Shown { interval, .. } => interval,
            Change::Unknown | Change::Same => None,
        }
    }

    /// The change as a table's cell: `+376 ms (+19.3% to +44.0%)`.
    pub fn cell(self) -> Phrase {
        match self {
            Change::Unknown => UNKNOWN.into(),
            Change::Same => "same".into(),
            Change::Noise(None) => "noise".into(),
            Change::Noise(Some(interval)) => format!("noise ({})", percent_range(interval)).into(),
            Change::Shown { is_increase, size, ratio, interval } => {
                let mut cell = Phrase::from(size);
                if let Some(interval) = interval {
                    cell.push(format!(" ({})", percent_range(interval)));
                } else if let Some(ratio) = ratio {
                    let percent = Figure::new(100.0 * ratio, Unit::Share).as_change(is_increase);
                    cell = cell.then(" (").then(percent).then(")");
                }
                Phrase { tone: if is_increase { Tone::Worse } else { Tone::Better }, ..cell }
            }
        }
    }
}

/// An interval of fractions as `-1.2% to +3.5%`, rounded outwards.
pub fn percent_range(interval: Interval) -> String {
    // The slack keeps the error of a float from adding a step, and adding zero turns -0 into 0.
    let low = (interval.low.max(-1.0) * 1000.0 + 1e-6).floor() / 10.0 + 0.0;
    let high = (interval.high * 1000.0 - 1e-6).ceil() / 10.0 + 0.0;
    format!("{low:+.1}% to {high:+.1}%")
}
