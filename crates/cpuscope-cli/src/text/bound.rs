//! Figures that may be only lower bounds.
//!
//! A lower bound is rounded down, since "at least 1.3 s" would be false of 1.26 s.

use super::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Exact,
    Lower,
}

impl Bound {
    pub fn of(is_complete: bool) -> Bound {
        if is_complete { Bound::Exact } else { Bound::Lower }
    }

    /// What goes before the figure in a sentence.
    pub fn words(self) -> &'static str {
        match self {
            Bound::Exact => "",
            Bound::Lower => "at least ",
        }
    }

    /// What goes before the figure in a table.
    pub fn sign(self) -> &'static str {
        match self {
            Bound::Exact => "",
            Bound::Lower => ">",
        }
    }

    pub fn seconds(self, value: f64) -> String {
        // These are the steps of the last digit that `units::seconds` shows.
        let step = match value {
            ..1e-3 => 1e-6,
            ..1e-2 => 1e-5,
            ..0.1 => 1e-4,
            ..1.0 => 1e-3,
            ..10.0 => 0.01,
            ..60.0 => 0.1,
            ..3600.0 => 1.0,
            ..172_800.0 => 60.0,
            _ => 3600.0,
        };
        units::seconds(self.round_down(value, step))
    }

    pub fn percent(self, value: f64) -> String {
        units::percent(self.round_down(value, 0.1))
    }

    /// A percentage with no decimals: `37%`.
    pub fn whole_percent(self, value: f64) -> String {
        format!("{:.0}%", self.round_down(value, 1.0))
    }

    /// A number of cores, without a unit.
    pub fn cores(self, value: f64) -> String {
        units::cores(self.round_down(value, 0.01))
    }

    /// A mean number of threads: `0.55`, `1.7`, `320`.
    pub fn threads(self, value: f64) -> String {
        match value {
            ..0.995 => format!("{:.2}", self.round_down(value, 0.01)),
            ..99.95 => format!("{:.1}", self.round_down(value, 0.1)),
            _ => format!("{:.0}", self.round_down(value, 1.0)),
        }
    }

    /// Leaves an exact value as it is, to be rounded to the nearest when it is shown.
    fn round_down(self, value: f64, step: f64) -> f64 {
        match self {
            Bound::Exact => value,
            // Without the slack, 0.29 / 0.01 would be just under 29 and lose a whole step.
            Bound::Lower => (value / step * (1.0 + 1e-12)).floor() * step,
        }
    }
}

/// A percentage for a table: `37.5%` if it is complete, and otherwise `>37.4%`.
pub fn percent_or_more(value: f64, is_complete: bool) -> String {
    let bound = Bound::of(is_complete);
    format!("{}{}", bound.sign(), bound.percent(value))
}

#[cfg(test)]
mod tests {
    use super::Bound::Lower;
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_lower_bound_is_rounded_down() {
        assert_eq!([0.01, 37.46].map(|it| percent_or_more(it, false)), [">0.0%", ">37.4%"]);
        assert_eq!([0.001, 0.29, 1.999].map(|it| Lower.cores(it)), ["0.00", "0.29", "1.99"]);
        assert_eq!(Lower.whole_percent(79.9), "79%");
        assert_eq!(
            [1e-9, 0.0009999, 0.9999, 1.2, 59.99, 3599.9, 7199.0].map(|it| Lower.seconds(it)),
            ["0 s", "999 us", "999 ms", "1.20 s", "59.9 s", "59m 59s", "1h 59m"]
        );
    }

    /// Reads a time back from its text.
    fn seconds_in(text: &str) -> f64 {
        let part = regex::Regex::new(r"([\d.]+) ?([a-z]+)").unwrap();
        let units =
            [("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0)];
        let size = |unit: &str| units.iter().find(|(name, _)| *name == unit).unwrap().1;
        part.captures_iter(text).map(|part| part[1].parse::<f64>().unwrap() * size(&part[2])).sum()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_time_is_shown_as_no_more_than_it_is_and_little_less(power in -4.0..7.0f64) {
            let value = 10f64.powf(power);
            let shown = seconds_in(&Lower.seconds(value));
            prop_assert!((0.97 * value..=value * (1.0 + 1e-9)).contains(&shown), "{value} {shown}");
        }
    }
}
