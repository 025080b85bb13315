//! Many readings of one target become one summary, in bounded memory.

mod outline;
mod percentiles;
mod rows;

use jiff::Timestamp;

use crate::record::{Reading, Summary};
use outline::Outline;
use percentiles::Percentiles;
use rows::RowTotals;

/// Sums up the readings of one target.
///
/// Percentiles are weighted by time. They are exact up to 4,096 readings, and after that at most
/// 0.2% of their value (or 0.001 points) too high.
#[derive(Clone, Debug, Default)]
pub struct Summarizer {
    interval_s: Option<f64>,
    target: String,
    readings: u64,
    duration_s: f64,
    cpu_s: f64,
    user: Part,
    system: Part,
    waiting: Part,
    throttled: Part,
    waiting_incomplete: bool,
    quota_cores: Option<f64>,
    quota_changed: bool,
    full: Rates,
    partial: Rates,
    peak_rss_bytes: Option<u64>,
    incomplete: bool,
    incomplete_reason: Option<String>,
    rows: RowTotals,
}

impl Summarizer {
    /// `interval_s` is the interval that was asked for, if it is known.
    pub fn new(interval_s: Option<f64>) -> Summarizer {
        Summarizer { interval_s, ..Summarizer::default() }
    }

    /// Changes the interval for the readings still to come.
    pub fn set_interval(&mut self, interval_s: Option<f64>) {
        self.interval_s = interval_s;
    }

    /// Whether the window is under half the interval, as the last one often is. Its rate is mostly
    /// timing noise, so it counts in the totals, but in the peak and percentiles only if no full
    /// reading exists.
    pub fn is_partial(&self, reading: &Reading) -> bool {
        self.interval_s.is_some_and(|interval| reading.window_s < interval / 2.0)
    }

    pub fn add(&mut self, reading: &Reading) {
        if self.readings == 0 {
            self.target.clone_from(&reading.target);
        }
        self.readings += 1;
        self.duration_s += reading.window_s;
        self.cpu_s += reading.cpu_s;
        let busy = reading.cpu_s > 0.0;
        self.user.add(reading.user_s, busy);
        self.system.add(reading.system_s, busy);
        self.waiting.add(reading.waiting_s, busy);
        self.throttled.add(reading.throttled_s, busy);
        self.waiting_incomplete |= !reading.waiting_complete;
        if let Some(quota) = reading.quota_cores {
            self.quota_changed |= self.quota_cores.replace(quota).is_some_and(|old| old != quota);
        }
        if self.is_partial(reading) {
            self.partial.add(reading);
        } else {
            self.full.add(reading);
        }
        self.peak_rss_bytes = self.peak_rss_bytes.max(reading.rss_bytes);
        if !reading.complete {
            self.incomplete = true;
            if self.incomplete_reason.is_none() {
                self.incomplete_reason.clone_from(&reading.incomplete_reason);
            }
        }
        self.rows.add(reading);
    }

    /// `None` until some time has been measured.
    pub fn summary(&self) -> Option<Summary> {
        let rates = self.rates();
        let peak = rates.peak.filter(|_| self.duration_s > 0.0)?;
        let mean = 100.0 * self.cpu_s / self.duration_s;
        // A busy partial reading can lift the mean over every full one. The peak was then at least
        // the mean, at no known moment.
        let peak_is_known = mean <= peak.percent + 0.001;
        Some(Summary {
            target: self.target.clone(),
            duration_s: self.duration_s,
            readings: self.readings,
            cpu_s: self.cpu_s,
            user_s: self.user.whole(),
            system_s: self.system.whole(),
            mean_percent_of_core: mean,
            p50_percent_of_core: rates.percentiles.at(0.50)?,
            p95_percent_of_core: rates.percentiles.at(0.95)?,
            peak_percent_of_core: peak.percent.max(mean),
            peak_uncertainty_percent_of_core: peak.uncertainty.filter(|_| peak_is_known),
            peak_time: peak_is_known.then_some(peak.time),
            peak_rss_bytes: self.peak_rss_bytes,
            complete: !self.incomplete,
            incomplete_reason: self.incomplete_reason.clone(),
            waiting_s: self.waiting.sum,
            waiting_complete: !(self.waiting_incomplete
                || self.waiting.is_lower_bound()
                || self.throttled.is_lower_bound()),
            throttled_s: self.throttled.sum,
            quota_cores: self.quota_cores.filter(|_| !self.quota_changed),
            by: self.rows.rows(),
            exit_code: None,
        })
    }

    /// Percent of core from start to end in at most 512 steps, each the highest of its readings:
    /// what [`crate::text::sparkline`] takes.
    pub fn outline(&self) -> &[Option<f64>] {
        self.rates().outline.steps()
    }

    fn rates(&self) -> &Rates {
        if self.full.peak.is_some() { &self.full } else { &self.partial }
    }
}

/// The sum of a value that a reading may lack.
#[derive(Clone, Copy, Debug, Default)]
struct Part {
    sum: Option<f64>,
    missed: bool,
}

impl Part {
    fn add(&mut self, value: Option<f64>, matters: bool) {
        match value {
            Some(value) => *self.sum.get_or_insert(0.0) += value,
            None => self.missed |= matters,
        }
    }

    fn whole(self) -> Option<f64> {
        self.sum.filter(|_| !self.missed)
    }

    fn is_lower_bound(self) -> bool {
        self.sum.is_some() && self.missed
    }
}

/// The highest of many readings tends to be one that erred upwards, so it keeps its uncertainty.
#[derive(Clone, Copy, Debug)]
struct Peak {
    percent: f64,
    uncertainty: Option<f64>,
    time: Timestamp,
}

#[derive(Clone, Debug, Default)]
struct Rates {
    peak: Option<Peak>,
    percentiles: Percentiles,
    outline: Outline,
}

impl Rates {
    fn add(&mut self, reading: &Reading) {
        let percent = reading.percent_of_core;
        if self.peak.is_none_or(|peak| percent > peak.percent) {
            let uncertainty = reading.uncertainty_s.map(|s| reading.percent_of_core_for(s));
            let uncertainty = uncertainty.filter(|points| points.is_finite());
            self.peak = Some(Peak { percent, uncertainty, time: reading.time });
        }
        self.percentiles.add(percent, reading.window_s);
        self.outline.add(percent);
    }
}

#[cfg(test)]
mod tests;
