//! The peak, the percentiles and the outline of percent of core.

use jiff::Timestamp;

use super::outline::Outline;
use super::percentiles::Percentiles;
use crate::record::Reading;

#[derive(Clone, Debug, Default)]
pub struct Rates {
    pub peak: Option<Peak>,
    pub percentiles: Percentiles,
    pub outline: Outline,
}

/// The highest of many readings tends to be one that erred upwards, so it keeps its uncertainty.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub percent: f64,
    pub uncertainty: Option<f64>,
    pub time: Timestamp,
}

impl Rates {
    pub fn add(&mut self, reading: &Reading) {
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
