//! What repeated runs say about a figure, and about its change from one set of runs to another.
//!
//! Every interval is a two-sided 95% confidence interval from Student's t distribution. It
//! takes the runs to be independent, so it covers their scatter, and not a drift of the machine
//! between one set and the other.

use distrs::StudentsT;

/// A range that holds the true value 95 times in 100.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    fn around(middle: f64, margin: f64) -> Interval {
        Interval { low: middle - margin, high: middle + margin }
    }

    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }
}

/// One figure over two or more runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub runs: usize,
    pub mean: f64,
    /// The sample standard deviation.
    pub stddev: f64,
}

impl Spread {
    /// Gives `None` for fewer than two values, which say nothing about noise.
    pub fn of(values: &[f64]) -> Option<Spread> {
        if values.len() < 2 {
            return None;
        }
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Some(Spread { runs: values.len(), mean, stddev: (squares / (count - 1.0)).sqrt() })
    }

    /// The interval of the mean.
    pub fn interval(&self) -> Interval {
        let t = critical_t(self.degrees_of_freedom());
        Interval::around(self.mean, t * self.variance_of_mean().sqrt())
    }

    /// The interval of this mean less that of `base`, by Welch's method, which lets the two
    /// differ in noise and in their number of runs.
    pub fn difference_from(&self, base: &Spread) -> Interval {
        let variance = self.variance_of_mean() + base.variance_of_mean();
        let t = critical_t(self.joint_degrees_of_freedom(base));
        Interval::around(self.mean - base.mean, t * variance.sqrt())
    }

    /// The interval of the change from `base` as a fraction of it, so that 0.2 is 20% more.
    ///
    /// This is Fieller's interval, which counts the noise of the divisor too. It holds 0 exactly
    /// when [`difference_from`](Self::difference_from) does. There is none if the mean of `base`
    /// cannot be told from zero, since any ratio is then possible.
    pub fn change_from(&self, base: &Spread) -> Option<Interval> {
        // The ends are the ratios r at which `self - r × base` is t standard errors from zero.
        // They are the roots of a·r² - 2b·r + c.
        let t_squared = critical_t(self.joint_degrees_of_freedom(base)).powi(2);
        let a = base.mean.powi(2) - t_squared * base.variance_of_mean();
        let b = base.mean * self.mean;
        let c = self.mean.powi(2) - t_squared * self.variance_of_mean();
        if a <= 0.0 {
            return None;
        }
        let root = (b * b - a * c).max(0.0).sqrt();
        Some(Interval::around(b / a - 1.0, root / a))
    }

    fn variance_of_mean(&self) -> f64 {
        self.stddev.powi(2) / self.runs as f64
    }

    fn degrees_of_freedom(&self) -> f64 {
        self.runs as f64 - 1.0
    }

    /// The Welch–Satterthwaite equation.
    fn joint_degrees_of_freedom(&self, other: &Spread) -> f64 {
        let own = self.variance_of_mean();
        let others = other.variance_of_mean();
        let divisor =
            own.powi(2) / self.degrees_of_freedom() + others.powi(2) / other.degrees_of_freedom();
        if divisor == 0.0 {
            return self.degrees_of_freedom() + other.degrees_of_freedom();
        }
        (own + others).powi(2) / divisor
    }
}

/// How many standard errors a 95% interval reaches to each side.
fn critical_t(degrees_of_freedom: f64) -> f64 {
    // The quantile function is made for whole numbers, and rounding down only widens the
    // interval. The small addend keeps 17.999… from becoming 17.
    StudentsT::ppf(0.975, (degrees_of_freedom + 1e-9).floor().max(1.0))
}

#[cfg(test)]
mod tests {
    use distrs::Normal;
    use proptest::prelude::RngExt;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    fn assert_near(found: f64, expected: f64) {
        assert!((found - expected).abs() < 1e-3, "{found} is not {expected}");
    }

    fn noisy(random: &mut TestRng, runs: usize, mean: f64, stddev: f64) -> Spread {
        let mut draw = || Normal::ppf(random.random_range(1e-9..1.0), mean, stddev);
        Spread::of(&(0..runs).map(|_| draw()).collect::<Vec<_>>()).unwrap()
    }

    fn seeded() -> TestRng {
        TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32])
    }

    #[test]
    fn critical_values_are_those_of_the_printed_tables() {
        for (degrees, t) in [(1, 12.706), (2, 4.303), (3, 3.182), (9, 2.262), (120, 1.980)] {
            assert_near(critical_t(f64::from(degrees)), t);
        }
    }

    #[test]
    fn a_small_sample_matches_the_sums_on_paper() {
        let spread = Spread::of(&[1.0, 2.0, 3.0, 6.0]).unwrap();
        assert_near(spread.mean, 3.0);
        assert_near(spread.stddev, (14.0f64 / 3.0).sqrt());
        assert_near(spread.interval().high, 3.0 + 3.1824 * spread.stddev / 2.0);
        assert_eq!(Spread::of(&[1.0]), None);
    }

    #[test]
    fn runs_without_noise_give_a_point_and_a_base_of_zero_gives_no_ratio() {
        let steady = |value| Spread::of(&[value; 3]).unwrap();
        assert_eq!(steady(3.0).change_from(&steady(2.0)), Some(Interval { low: 0.5, high: 0.5 }));
        assert_eq!(steady(3.0).change_from(&steady(0.0)), None);
        assert_eq!(steady(3.0).change_from(&Spread::of(&[0.0, 0.0, 1.0]).unwrap()), None);
    }

    #[test]
    fn intervals_hold_the_truth_95_times_in_100() {
        let mut random = seeded();
        for (base_runs, new_runs, new_stddev) in [(10, 10, 0.1), (5, 20, 0.3), (30, 4, 0.05)] {
            let mut held = [0; 3];
            for _ in 0..4000 {
                let base = noisy(&mut random, base_runs, 2.0, 0.1);
                let new = noisy(&mut random, new_runs, 2.4, new_stddev);
                let difference = new.difference_from(&base);
                let change = new.change_from(&base).unwrap();
                assert_eq!(difference.contains(0.0), change.contains(0.0));
                held[0] += usize::from(base.interval().contains(2.0));
                held[1] += usize::from(difference.contains(0.4));
                held[2] += usize::from(change.contains(0.2));
            }
            assert!(held.iter().all(|times| (3740..3880).contains(times)), "{held:?}");
        }
    }
}
