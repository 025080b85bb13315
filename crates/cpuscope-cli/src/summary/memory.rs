//! The peaks of memory.

use crate::record::{Reading, Summary};

/// The first release read PSS only now and then. Its peak still holds if summed RSS rose by no
/// more than this in between.
const UNSEEN_GROWTH: f64 = 1.05;

#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryPeaks {
    /// The highest summed RSS, and the number of processes in that sum.
    rss_bytes: u64,
    rss_processes: Option<u32>,
    /// The most that any one process is known to have held.
    one_process_bytes: u64,
    pss_bytes: Option<u64>,
    is_pss_estimated: bool,
    /// The highest summed RSS of several processes, at readings with PSS and without it.
    rss_with_pss: u64,
    rss_without_pss: u64,
    missed_a_peak: bool,
    missed_joint_peak: bool,
}

impl MemoryPeaks {
    pub fn add(&mut self, reading: &Reading) {
        let rss_bytes = reading.rss_bytes.unwrap_or(0);
        if rss_bytes > self.rss_bytes {
            self.rss_bytes = rss_bytes;
            self.rss_processes = reading.processes;
        }
        if reading.pss_bytes.is_some() {
            if reading.pss_bytes > self.pss_bytes {
                self.pss_bytes = reading.pss_bytes;
                self.is_pss_estimated = reading.pss_estimated;
            }
            self.rss_with_pss = self.rss_with_pss.max(rss_bytes);
        } else if reading.processes == Some(1) {
            self.one_process_bytes = self.one_process_bytes.max(rss_bytes);
        } else {
            self.rss_without_pss = self.rss_without_pss.max(rss_bytes);
        }
        self.one_process_bytes = self.one_process_bytes.max(reading.peak_rss_bytes.unwrap_or(0));
        // Each reading tells of all the time before it, so the latest one decides.
        self.missed_a_peak = !reading.peak_rss_complete;
        self.missed_joint_peak = !reading.joint_peak_complete;
    }

    pub fn write_to(&self, summary: &mut Summary) {
        if self.rss_bytes > 0 {
            summary.peak_rss_bytes = Some(self.rss_bytes);
            summary.peak_rss_processes = self.rss_processes;
        }
        summary.peak_pss_bytes = self.pss_bytes;
        summary.peak_pss_estimated = self.is_pss_estimated;
        summary.raise_memory_peaks(self.one_process_bytes);
        let seen_bytes = self.rss_with_pss.max(self.one_process_bytes) as f64;
        let grew_unseen = self.rss_without_pss as f64 > UNSEEN_GROWTH * seen_bytes;
        let missed = self.missed_a_peak || self.missed_joint_peak;
        summary.peak_rss_complete = !missed;
        summary.peak_pss_complete = self.pss_bytes.is_none() || !(missed || grew_unseen);
    }
}

/// Raises the peaks of memory in `summary` to those in `other`. A summary line can know of a peak
/// that its readings do not.
pub fn keep_highest(summary: &mut Summary, other: &Summary) {
    if other.peak_rss_bytes > summary.peak_rss_bytes.or(Some(0)) {
        summary.peak_rss_bytes = other.peak_rss_bytes;
        summary.peak_rss_processes = other.peak_rss_processes;
        summary.peak_rss_complete &= other.peak_rss_complete;
    }
    if other.peak_pss_bytes > summary.peak_pss_bytes {
        summary.peak_pss_bytes = other.peak_pss_bytes;
        summary.peak_pss_estimated = other.peak_pss_estimated;
        summary.peak_pss_complete &= other.peak_pss_complete;
    }
}
