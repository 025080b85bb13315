//! A number for people: rounded to the digits that are known, and marked if it may mislead.
//!
//! This is the only place that writes `~` and `>`.

use std::fmt;

/// A figure is marked as an estimate if it can be off by more than this part of itself.
const NOTABLE_DOUBT: f64 = 0.05;
/// A percentage that is within this many points misleads nobody, however small it is.
const NOTABLE_POINTS: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// `850 us`, `12.3 ms`, `1.25 s`, `2m 05s`, `3h 20m`, `2d 04h`.
    Seconds,
    /// `<0.1%`, `37.5%`, `187%`.
    Percent,
    /// A part of a whole, in whole percent: `<1%`, `86%`.
    Share,
    /// A mean number of cores or threads, with no unit: `<0.01`, `0.55`, `12.3`.
    Mean,
    /// `512 B`, `1.50 KiB`, `213 MiB`.
    Bytes,
    /// `1,234,567`.
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// It is within 5% of the truth.
    Exact,
    /// It may be off by more, either way.
    Estimate,
    /// The truth is higher, by an unknown amount.
    AtLeast,
}

/// It is displayed as in a table, `~140 ms`. For a sentence, see [`Figure::in_words`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub value: f64,
    pub unit: Unit,
    /// How far off the value may be, either way.
    doubt: f64,
    is_lower_bound: bool,
    /// For a change, whose value is its size: `+` or `-`.
    sign: &'static str,
}

impl Figure {
    pub fn new(value: f64, unit: Unit) -> Figure {
        Figure { value, unit, doubt: 0.0, is_lower_bound: false, sign: "" }
    }

    pub fn seconds(value: f64) -> Figure {
        Figure::new(value, Unit::Seconds)
    }

    pub fn percent(value: f64) -> Figure {
        Figure::new(value, Unit::Percent)
    }

    /// `None` if there is no whole to be a part of.
    pub fn share(part: f64, whole: f64) -> Option<Figure> {
        if whole > 0.0 { Some(Figure::new(100.0 * part / whole, Unit::Share)) } else { None }
    }

    /// A mean number of cores or threads.
    pub fn mean(value: f64) -> Figure {
        Figure::new(value, Unit::Mean)
    }

    pub fn bytes(value: u64) -> Figure {
        Figure::new(value as f64, Unit::Bytes)
    }

    pub fn count(value: u64) -> Figure {
        Figure::new(value as f64, Unit::Count)
    }

    /// States how far off the value may be, in its own unit. That decides its digits and its mark.
    pub fn give_or_take(self, doubt: f64) -> Figure {
        Figure { doubt: if doubt.is_finite() { doubt } else { 0.0 }, ..self }
    }

    pub fn at_least_unless(self, is_complete: bool) -> Figure {
        Figure { is_lower_bound: self.is_lower_bound || !is_complete, ..self }
    }

    /// Divides the value and its doubt, as from percent of core to percent of the machine.
    pub fn divided_by(self, divisor: f64) -> Figure {
        Figure { value: self.value / divisor, doubt: self.doubt / divisor, ..self }
    }

    /// A percentage of a core as a number of cores.
    pub fn in_cores(self) -> Figure {
        Figure { unit: Unit::Mean, ..self.divided_by(100.0) }
    }

    /// The figure as the size of a change: `+12 ms`, `~-12 ms` or `+12 ms or more`.
    pub fn as_change(self, is_increase: bool) -> Figure {
        Figure { sign: if is_increase { "+" } else { "-" }, ..self }
    }

    pub fn is_lower_bound(self) -> bool {
        self.is_lower_bound
    }

    pub fn doubt(self) -> f64 {
        self.doubt
    }

    pub fn mark(self) -> Mark {
        let harmless = match self.unit {
            Unit::Percent | Unit::Share => NOTABLE_POINTS,
            Unit::Mean => NOTABLE_POINTS / 100.0,
            _ => 0.0,
        };
        let is_doubtful = self.doubt > harmless.max(NOTABLE_DOUBT * self.value);
        if self.is_lower_bound {
            Mark::AtLeast
        } else if is_doubtful && self.value > 0.0 && !self.is_too_small_to_show() {
            Mark::Estimate
        } else {
            Mark::Exact
        }
    }

    /// The figure for a sentence: `140 ms`, `about 140 ms` or `at least 140 ms`.
    pub fn in_words(self) -> String {
        self.marked_with("about ", "at least ")
    }

    fn marked_with(self, estimate: &str, at_least: &str) -> String {
        let figure = self.unmarked();
        match self.mark() {
            Mark::Exact => figure,
            Mark::Estimate => format!("{estimate}{figure}"),
            Mark::AtLeast if self.sign.is_empty() => format!("{at_least}{figure}"),
            Mark::AtLeast => format!("{figure} or more"),
        }
    }

    /// The figure for a place where a figure beside it already has the mark.
    pub fn unmarked(self) -> String {
        if self.is_too_small_to_show() && !self.is_lower_bound {
            return format!("{}<{}", self.sign, Figure::new(self.smallest(), self.unit).digits());
        }
        format!("{}{}", self.sign, self.digits())
    }

    /// The smallest value above zero that the unit can show.
    fn smallest(self) -> f64 {
        match self.unit {
            Unit::Seconds => 1e-6,
            Unit::Percent => 0.1,
            Unit::Mean => 0.01,
            Unit::Share | Unit::Bytes | Unit::Count => 1.0,
        }
    }

    /// Something small is never shown as zero.
    fn is_too_small_to_show(self) -> bool {
        self.value > 0.0 && self.value < self.smallest() / 2.0
    }

    fn digits(self) -> String {
        match self.unit {
            Unit::Seconds => self.time(),
            Unit::Percent | Unit::Share if self.value == 0.0 => "0%".to_owned(),
            Unit::Percent | Unit::Share => format!("{}%", self.in_units_of(1.0)),
            Unit::Mean => self.in_units_of(1.0),
            Unit::Bytes => self.size(),
            Unit::Count => with_commas(self.steps(1.0) as u64),
        }
    }

    fn time(self) -> String {
        if self.steps(1e-6) == 0.0 {
            return "0 s".to_owned();
        }
        for (size, name, next) in [(1e-6, "us", 1e3), (1e-3, "ms", 1e3), (1.0, "s", 60.0)] {
            if self.rounded(size).0 < next {
                return format!("{} {name}", self.in_units_of(size));
            }
        }
        let [seconds, minutes, hours] = [1.0, 60.0, 3600.0].map(|step| self.steps(step) as u64);
        if seconds < 3600 {
            format!("{}m {:02}s", seconds / 60, seconds % 60)
        } else if minutes < 48 * 60 {
            format!("{}h {:02}m", minutes / 60, minutes % 60)
        } else {
            format!("{}d {:02}h", hours / 24, hours % 24)
        }
    }

    fn size(self) -> String {
        let mut size = 1.0;
        for name in ["B", "KiB", "MiB", "GiB"] {
            if self.rounded(size).0 < 1024.0 {
                return format!("{} {name}", self.in_units_of(size));
            }
            size *= 1024.0;
        }
        format!("{} TiB", self.in_units_of(size))
    }

    fn in_units_of(self, size: f64) -> String {
        let (value, decimals) = self.rounded(size);
        format!("{value:.decimals$}")
    }

    /// The value in units of `size`, and its number of decimals. It has three digits, or fewer if
    /// the last would be all doubt.
    fn rounded(self, size: f64) -> (f64, usize) {
        let value = self.value / size;
        // Rounding to the nearest can carry into another digit, and rounding down cannot.
        let mut decimals: i32 = match if self.is_lower_bound { value.floor() } else { value } {
            ..9.995 => 2,
            ..99.95 => 1,
            _ => 0,
        };
        let step = |decimals: i32| size * 10f64.powi(-decimals);
        // Rounding must not itself move a figure by over a tenth.
        let known = self.doubt.min(self.value / 5.0);
        while step(decimals) < 0.99 * self.smallest() || step(decimals - 1) <= known {
            decimals -= 1;
        }
        (self.steps(step(decimals)) * 10f64.powi(-decimals), decimals.max(0) as usize)
    }

    /// The value as a whole number of steps. A lower bound is rounded down, since "at least 1.3 s"
    /// would be false of 1.26 s.
    fn steps(self, step: f64) -> f64 {
        // Without the slack, 0.29 / 0.01 would be just under 29 and lose a whole step.
        let steps = self.value / step * (1.0 + 1e-12);
        if self.is_lower_bound { steps.floor() } else { steps.round() }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.marked_with("~", ">"))
    }
}

fn with_commas(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", with_commas(value / 1000), value % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn rounding_carries_into_the_next_unit_and_nothing_small_is_zero() {
        let times = [0.0, 1e-9, 0.00085, 0.0123, 0.9999, 59.99, 125.0, 3599.9, 2e5];
        assert_eq!(
            times.map(|it| Figure::seconds(it).to_string()),
            ["0 s", "<1 us", "850 us", "12.3 ms", "1.00 s", "1m 00s", "2m 05s", "1h 00m", "2d 08h"]
        );
        let sizes = [512, 1536, (1 << 20) - 1].map(|it| Figure::bytes(it).to_string());
        assert_eq!(sizes, ["512 B", "1.50 KiB", "1.00 MiB"]);
        let percents = [0.0, 0.01, 37.46, 187.3].map(|it| Figure::percent(it).to_string());
        assert_eq!(percents, ["0%", "<0.1%", "37.5%", "187%"]);
        assert_eq!(Figure::share(1.0, 300.0).unwrap().to_string(), "<1%");
        assert_eq!(Figure::count(1_002_003).to_string(), "1,002,003");
    }

    #[test]
    fn doubt_takes_digits_away_and_is_marked_above_five_percent() {
        let time = |value, doubt| Figure::seconds(value).give_or_take(doubt).to_string();
        assert_eq!(time(2.634, 0.004), "2.63 s");
        assert_eq!(time(2.634, 0.12), "2.6 s");
        assert_eq!(time(2.634, 0.14), "~2.6 s");
        assert_eq!(time(0.1432, 0.1432), "~140 ms");
        let percent = |value, doubt| Figure::percent(value).give_or_take(doubt).to_string();
        assert_eq!(percent(0.01, 4.0), "<0.1%");
        assert_eq!(percent(2.0, 0.5), "2.0%");
        assert_eq!(percent(37.46, 4.0), "~37%");
    }

    #[test]
    fn a_lower_bound_is_rounded_down() {
        let at_least = |figure: Figure| figure.at_least_unless(false).to_string();
        assert_eq!(at_least(Figure::percent(37.46)), ">37.4%");
        assert_eq!(at_least(Figure::mean(0.29)), ">0.29");
        assert_eq!(at_least(Figure::bytes((1 << 20) - 1)), ">1023 KiB");
        assert_eq!(
            [1e-9, 0.0009999, 0.9999, 59.99, 3599.9].map(|it| at_least(Figure::seconds(it))),
            [">0 s", ">999 us", ">999 ms", ">59.9 s", ">59m 59s"]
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
        fn a_time_is_shown_as_what_it_is(power in -4.0..7.0f64, doubt in 0.0..1.0f64) {
            let value = 10f64.powf(power);
            let least = seconds_in(&Figure::seconds(value).at_least_unless(false).to_string());
            prop_assert!((0.97 * value..=value * (1.0 + 1e-9)).contains(&least));
            let shown = seconds_in(&Figure::seconds(value).give_or_take(doubt * value).to_string());
            prop_assert!((shown / value - 1.0).abs() <= 0.011 + doubt.min(0.2) / 2.0);
        }
    }
}
