//! The memory that a target held during a step.

use crate::record::Reading;

/// Each figure is the highest of the step's readings.
#[derive(Clone, Debug, Default)]
pub struct Held {
    pub rss_bytes: Option<u64>,
    /// Whether a reading was of several processes, whose shared pages its RSS counts repeatedly.
    pub is_rss_summed: bool,
    pub pss_bytes: Option<u64>,
    /// The most that one process had held by the end of the step, between readings too.
    pub high_water_bytes: Option<u64>,
}

impl Held {
    pub fn of(reading: &Reading) -> Held {
        Held {
            rss_bytes: reading.rss_bytes,
            is_rss_summed: reading.processes > Some(1),
            pss_bytes: reading.pss_bytes,
            high_water_bytes: reading.peak_rss_bytes,
        }
    }

    pub fn absorb(&mut self, next: &Held) {
        self.rss_bytes = self.rss_bytes.max(next.rss_bytes);
        self.is_rss_summed |= next.is_rss_summed;
        self.pss_bytes = self.pss_bytes.max(next.pss_bytes);
        self.high_water_bytes = self.high_water_bytes.max(next.high_water_bytes);
    }
}
