//! The mean, the percentiles and the peak of a target's CPU use, and which of them can be shown.

use super::figure::Figure;
use super::rows::row_time;
use crate::record::{Reading, Row, Summary};

/// The highest of many readings tends to be one that erred upwards. So a peak is left out if it
/// can be off by more than this part of itself.
const MOST_DOUBT: f64 = 0.15;
/// A peak that is within this many points is shown however small it is. It tells of an idle target.
const SMALL_DOUBT_POINTS: f64 = 5.0;
/// A limit that is more than this many times the highest point of a graph would only flatten it.
const FAR_LIMIT: f64 = 2.5;

/// Figures in percent of core. One that would be mostly doubt, or would tell nothing, is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    pub mean: Figure,
    pub median: Option<Figure>,
    pub p95: Option<Figure>,
    pub peak: Option<Figure>,
}

impl Rates {
    /// `cpus` is the number of logical CPUs of the machine, which no figure may exceed.
    pub fn of(summary: &Summary, cpus: Option<u32>) -> Rates {
        let figure =
            |percent: f64| capped(Figure::percent(percent), cpus).at_least_unless(summary.complete);
        let peak = summary.peak_percent_of_core;
        let p95 = summary.p95_percent_of_core;
        let doubt = summary.peak_uncertainty_percent_of_core.unwrap_or(0.0);
        let mean = figure(summary.mean_percent_of_core);
        let mut rates = Rates { mean, median: None, p95: None, peak: None };
        let Some(clear_peak) = peak_to_show(peak, doubt, cpus).filter(|_| summary.readings > 1)
        else {
            return rates;
        };
        rates.median = Some(figure(summary.p50_percent_of_core));
        rates.peak = Some(clear_peak.at_least_unless(summary.complete));
        // Among few readings, the 95th percentile is the peak itself.
        if p95 < peak {
            rates.p95 = Some(figure(p95).give_or_take(doubt * p95 / peak));
        }
        rates
    }
}

/// The highest of some readings, in percent of core, unless its `doubt` is too much of it.
pub fn peak_to_show(percent: f64, doubt: f64, cpus: Option<u32>) -> Option<Figure> {
    let is_clear = doubt <= SMALL_DOUBT_POINTS.max(MOST_DOUBT * percent);
    is_clear.then(|| capped(Figure::percent(percent), cpus).give_or_take(doubt))
}

/// The OS charges time in lumps, so a short window can read more than all the CPUs can give.
pub fn capped(mut percent: Figure, cpus: Option<u32>) -> Figure {
    if let Some(cpus) = cpus {
        percent.value = percent.value.min(100.0 * f64::from(cpus));
    }
    percent
}

pub fn wall_time(summary: &Summary) -> Figure {
    Figure::seconds(summary.duration_s + summary.down_s.unwrap_or(0.0))
        .at_least_unless(!summary.cut_short)
}

/// The total of one reading, in percent of core.
pub fn rate_of_reading(reading: &Reading, cpus: Option<u32>) -> Figure {
    let doubt = reading.percent_of_core_for(reading.uncertainty_s.unwrap_or(0.0));
    let percent = capped(Figure::percent(reading.percent_of_core), cpus);
    percent.give_or_take(doubt).at_least_unless(reading.complete)
}

/// A row's part of its reading, in percent of core.
pub fn rate_of_row(row: &Row, reading: &Reading, cpus: Option<u32>) -> Figure {
    let doubt = reading.percent_of_core_for(row_time(row).doubt());
    capped(Figure::percent(reading.percent_of_core_for(row.cpu_s)), cpus).give_or_take(doubt)
}

/// Whether a graph should leave out its limit. Both are in the same unit.
pub fn is_limit_far(limit: f64, highest: f64) -> bool {
    limit > FAR_LIMIT * highest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_reading_shows_no_more_than_the_cpus() {
        let reading = Reading::new(jiff::Timestamp::UNIX_EPOCH, "app", 0.001, 0.0043);
        let row = Row { cpu_s: 0.0043, ..Row::default() };
        assert_eq!(rate_of_reading(&reading, Some(2)).value, 200.0);
        assert_eq!(rate_of_row(&row, &reading, Some(2)).value, 200.0);
    }

    #[test]
    fn a_peak_is_never_mostly_doubt_or_above_the_cpus() {
        let shown = |p95_percent_of_core, peak_percent_of_core, doubt| {
            let summary = Summary {
                readings: 50,
                p95_percent_of_core,
                peak_percent_of_core,
                peak_uncertainty_percent_of_core: Some(doubt),
                complete: true,
                ..Summary::default()
            };
            let rates = Rates::of(&summary, Some(2));
            [rates.p95, rates.peak].map(|it| it.map(|it| it.to_string()).unwrap_or_default())
        };
        assert_eq!(shown(101.0, 118.7, 44.2), ["", ""]);
        assert_eq!(shown(204.0, 207.0, 8.0), ["200%", "200%"]);
        assert_eq!(shown(150.0, 150.0, 19.0), ["", "~150%"]);
        assert_eq!(shown(0.0, 0.0, 4.0), ["", "0%"]);
    }
}
