//! The typical value of some runs, and the interval of its change from other runs.
//!
//! The typical value is a trimmed mean, which leaves out the highest and the lowest tenth of the
//! runs. Its variance is Yuen's, in which those runs count as their nearest neighbours that were
//! kept. So one odd run neither moves the value nor widens its interval. With fewer than five runs
//! nothing is left out, and the intervals are those of Student and Welch.
//!
//! Odd runs that recur may be a cost of the command, which trimming would hide. The interval of a
//! change then reaches as far as that of the plain means.

use distrs::StudentsT;

use super::scatter::{Scatter, tick_of};
use crate::record::{Interval, SAME_WITHIN};

/// How two sets of runs were taken, which decides the interval of their difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Method {
    /// Whether the runs at the same place in each set came one right after the other. A drift of
    /// the machine then falls on both, and cancels out.
    pub is_paired: bool,
    /// How often this interval may miss. It is under 5% if it is one of several tries.
    pub error_rate: f64,
}

impl Method {
    /// Each set by itself. The interval does not cover a drift between one set and the other.
    pub const APART: Method = Method { is_paired: false, error_rate: 0.05 };
    /// A number of turns that was fixed beforehand.
    pub const IN_TURNS: Method = Method { is_paired: true, error_rate: 0.05 };

    /// The method for all figures but the total CPU time, on which alone the runs were stopped.
    pub fn for_details(self) -> Method {
        Method { is_paired: self.is_paired, ..Method::APART }
    }
}

pub fn trimmed_from_each_end(runs: usize) -> usize {
    (runs + 5) / 10
}

/// One figure over two or more runs.
#[derive(Clone, Debug)]
pub struct Estimate {
    pub value: f64,
    /// How many runs the value is the mean of.
    kept: usize,
    /// For each run in order: its winsorized value, less the mean of those.
    deviations: Vec<f64>,
    /// The tick that all the runs are multiples of, or zero.
    tick: f64,
    runs: Vec<f64>,
}

impl Estimate {
    /// Gives `None` for fewer than two values, which say nothing about noise.
    pub fn typical(values: &[f64]) -> Option<Estimate> {
        Estimate::trimming(values, trimmed_from_each_end(values.len()))
    }

    /// The plain mean, which is what all the runs cost together.
    pub fn mean(values: &[f64]) -> Option<Estimate> {
        Estimate::trimming(values, 0)
    }

    fn trimming(values: &[f64], from_each_end: usize) -> Option<Estimate> {
        if values.len() < 2 {
            return None;
        }
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let kept = &sorted[from_each_end..sorted.len() - from_each_end];
        let (lowest, highest) = (kept[0], kept[kept.len() - 1]);
        let winsorized: Vec<f64> = values.iter().map(|it| it.max(lowest).min(highest)).collect();
        let middle = mean(&winsorized);
        Some(Estimate {
            value: mean(kept),
            kept: kept.len(),
            deviations: winsorized.iter().map(|value| value - middle).collect(),
            tick: tick_of(values),
            runs: values.to_vec(),
        })
    }

    /// The sample standard deviation of the winsorized runs.
    pub fn stddev(&self) -> f64 {
        let squares: f64 = self.deviations.iter().map(|deviation| deviation.powi(2)).sum();
        (squares / (self.deviations.len() as f64 - 1.0)).sqrt()
    }

    pub fn interval(&self) -> Interval {
        let t = critical_t(Method::APART.error_rate, self.degrees_of_freedom());
        Interval::around(self.value, t * self.variance().sqrt())
    }

    /// The interval of this value less that of `base`.
    pub fn difference_from(&self, base: &Estimate, method: Method) -> Interval {
        let (t, covariance) = self.jointly_with(base, method);
        let variance = self.variance() + base.variance() - 2.0 * covariance;
        Interval::around(self.value - base.value, t * variance.max(0.0).sqrt())
    }

    /// The interval of the change from `base` as a fraction of it, so that 0.2 is 20% more.
    ///
    /// This is Fieller's interval, which counts the noise of the divisor too. Unless odd runs
    /// recur, it holds 0 exactly when [`difference_from`](Self::difference_from) does. There is none
    /// if `base` cannot be told from zero, since any ratio is then possible.
    pub fn change_from(&self, base: &Estimate, method: Method) -> Option<Interval> {
        // The ends are the ratios r at which `self - r × base` is t standard errors from zero.
        // They are the roots of a·r² - 2b·r + c.
        let (t, covariance) = self.jointly_with(base, method);
        let a = base.value.powi(2) - t * t * base.variance();
        let b = base.value * self.value - t * t * covariance;
        let c = self.value.powi(2) - t * t * self.variance();
        if a <= 0.0 {
            return None;
        }
        let root = (b * b - a * c).max(0.0).sqrt();
        let mut change = Interval::around(b / a - 1.0, root / a);
        if self.has_recurring_odd_runs() || base.has_recurring_odd_runs() {
            let of_means =
                Estimate::mean(&self.runs)?.difference_from(&Estimate::mean(&base.runs)?, method);
            change.high = change.high.max(of_means.high / base.value);
            // An increase of the typical run stands, however noisy the machine made the others.
            if change.low <= SAME_WITHIN {
                change.low = change.low.min(of_means.low / base.value);
            }
        }
        Some(change)
    }

    fn has_recurring_odd_runs(&self) -> bool {
        Scatter::of(&self.runs).is_some_and(|scatter| scatter.odd_runs.len() > 1)
    }

    /// The variance of the value. Runs that are rounded to a tick can all be off the same way, so
    /// that part does not shrink with their number.
    fn variance(&self) -> f64 {
        self.covariance(self) + self.tick.powi(2) / 12.0
    }

    fn covariance(&self, other: &Estimate) -> f64 {
        let pairs = self.deviations.iter().zip(&other.deviations);
        let products: f64 = pairs.map(|(own, other)| own * other).sum();
        products / (self.kept as f64 * self.degrees_of_freedom())
    }

    fn degrees_of_freedom(&self) -> f64 {
        self.kept as f64 - 1.0
    }

    /// The critical value of t for comparing the two values, and their covariance.
    fn jointly_with(&self, other: &Estimate, method: Method) -> (f64, f64) {
        let (own_degrees, other_degrees) = (self.degrees_of_freedom(), other.degrees_of_freedom());
        if method.is_paired {
            return (critical_t(method.error_rate, own_degrees), self.covariance(other));
        }
        // This is the Welch–Satterthwaite equation, which lets the sets differ in noise and size.
        let (own, others) = (self.variance(), other.variance());
        let divisor = own.powi(2) / own_degrees + others.powi(2) / other_degrees;
        let degrees = if divisor == 0.0 {
            own_degrees + other_degrees
        } else {
            (own + others).powi(2) / divisor
        };
        (critical_t(method.error_rate, degrees), 0.0)
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// How many standard errors an interval reaches to each side.
pub(super) fn critical_t(error_rate: f64, degrees_of_freedom: f64) -> f64 {
    // The quantile function is made for whole numbers, and rounding down only widens the
    // interval. The small addend keeps 17.999… from becoming 17.
    StudentsT::ppf(1.0 - error_rate / 2.0, (degrees_of_freedom + 1e-9).floor().max(1.0))
}
