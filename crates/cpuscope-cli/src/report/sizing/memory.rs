//! The most memory that a target can have held. A limit that is too low kills, so this is an upper
//! bound or nothing.
//!
//! The highest reading will do if the recording vouches that no higher peak fell between readings.
//! Otherwise the processes of each window are taken to have had their own peaks at the same moment.

use std::collections::BTreeMap;

use cpuscope::Quantity;

use crate::record::{Reading, RowKind, Summary};

/// The next run will differ. A sum of peaks is itself the worst case, so it needs less room.
const HEADROOM: f64 = 1.25;
const HEADROOM_OVER_SUM: f64 = 1.1;
/// A PSS that is worked out from resident sizes can be this much too low.
const ESTIMATE_MARGIN: f64 = 1.1;
const MIB: u64 = 1 << 20;
/// A container needs some memory for the kernel and its runtime, however small its program is.
const SMALLEST_LIMIT_BYTES: u64 = 16 * MIB;
/// Bounds the size of `windows`.
const MOST_PROCESSES: u64 = 100_000;

#[derive(Clone, Debug, Default)]
pub struct MemoryNeeds {
    highest_reading_bytes: u64,
    /// The peak of the largest process. The last reading of a run knows it best.
    largest_bytes: u64,
    /// For each number of processes whose peaks a window lacked, the most that the others can have
    /// held. It is negative if shared pages, which every peak counts again, outweigh that.
    windows: BTreeMap<u64, i128>,
    /// The latest readings, newest first.
    recent: [Moment; 3],
    latest: Missed,
    earlier_runs: Missed,
    has_several_processes: bool,
    /// Releases whose rows have no peaks did not look for a joint peak between readings.
    has_peaks_in_rows: bool,
    /// Why there is no upper bound, if that is known from more than the readings.
    pub refusal: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Moment {
    processes: u64,
    rss_bytes: u64,
    /// By how much `rss_bytes` counts shared pages again.
    shared_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Missed {
    peak_of_a_process: bool,
    joint_peak: bool,
}

/// What a limit rests on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    HighestReading,
    /// `seen_bytes` is the most that it is known to have held.
    SumOfPeaks {
        seen_bytes: u64,
    },
    /// What the kernel charged its cgroup for.
    Cgroup,
}

pub enum MemoryAdvice {
    Limit {
        limit_bytes: u64,
        most_bytes: u64,
        basis: Basis,
    },
    /// There is no upper bound. `reason` ends in its remedy.
    Unknown {
        least_bytes: u64,
        reason: &'static str,
    },
}

impl MemoryNeeds {
    pub fn add(&mut self, reading: &Reading) {
        let rss_bytes = reading.rss_bytes.unwrap_or(0);
        let mut held_bytes = reading.pss_bytes.unwrap_or(rss_bytes);
        if reading.pss_estimated {
            held_bytes = rss_bytes.min((ESTIMATE_MARGIN * held_bytes as f64) as u64);
        }
        self.highest_reading_bytes = self.highest_reading_bytes.max(held_bytes);
        self.largest_bytes = self.largest_bytes.max(reading.peak_rss_bytes.unwrap_or(0));
        if reading.left_out_s.or(reading.exited_children_s).is_some() {
            self.refusal = Some("the recording leaves out its children; record it with --tree");
        }
        self.latest = Missed {
            peak_of_a_process: !reading.peak_rss_complete || self.largest_bytes == 0,
            joint_peak: !reading.joint_peak_complete,
        };

        let now = Moment {
            processes: reading.processes.unwrap_or(1).into(),
            rss_bytes,
            shared_bytes: rss_bytes.saturating_sub(held_bytes),
        };
        self.recent = [now, self.recent[0], self.recent[1]];
        self.add_window(reading);
    }

    /// Adds up the peaks of all the processes that lived in the window of `reading`.
    fn add_window(&mut self, reading: &Reading) {
        let (mut peaks_bytes, mut without_peak, mut in_rows) = (0, 0, 0);
        let mut highest_row_bytes = 0;
        let rows = reading.by.iter().flatten();
        for row in rows.filter(|it| it.kind() == RowKind::Named && it.tid.is_none() && !it.pool) {
            let count = u64::from(row.count.unwrap_or(1));
            in_rows += count;
            highest_row_bytes = highest_row_bytes.max(row.peak_rss_bytes.unwrap_or(0));
            match row.peak_rss_bytes.filter(|_| row.peak_rss_complete) {
                Some(bytes) => peaks_bytes += i128::from(bytes) * i128::from(count),
                None => without_peak += count,
            }
        }
        self.has_peaks_in_rows |= highest_row_bytes > 0;

        // A row counts only the processes that ran. The others hold what they did before.
        let [now, before, _] = self.recent;
        let alive = now.processes.max(before.processes);
        let asleep = alive.saturating_sub(in_rows);
        if highest_row_bytes > 0 {
            let held_bytes = now.rss_bytes.max(before.rss_bytes);
            peaks_bytes += i128::from(asleep.saturating_mul(highest_row_bytes).min(held_bytes));
        } else {
            without_peak += asleep;
        }
        self.has_several_processes |= alive.max(in_rows) > 1;

        // A process that exits gives up its memory up to a reading before it leaves the rows.
        let shared_bytes = self.recent.iter().map(|moment| moment.shared_bytes).max().unwrap_or(0);
        let most = self.windows.entry(without_peak.min(MOST_PROCESSES)).or_insert(i128::MIN);
        *most = (*most).max(peaks_bytes - i128::from(shared_bytes));
    }

    /// Each reading tells of all the time before it, but only within its own run.
    pub fn end_run(&mut self) {
        self.earlier_runs.peak_of_a_process |= self.latest.peak_of_a_process;
        self.earlier_runs.joint_peak |= self.latest.joint_peak;
    }

    pub fn advise(mut self, summary: &Summary) -> MemoryAdvice {
        self.end_run();
        if summary.peak_rss_processes == Some(1) {
            self.largest_bytes = self.largest_bytes.max(summary.peak_rss_bytes.unwrap_or(0));
        }
        let seen_bytes = self.highest_reading_bytes.max(self.largest_bytes);
        let charged_bytes = summary.amounts.0.get(Quantity::CgroupMemory).unwrap_or(0);
        if let Some(reason) = self.why_unbounded(summary) {
            return MemoryAdvice::Unknown { least_bytes: seen_bytes.max(charged_bytes), reason };
        }
        let is_vouched_for = !self.earlier_runs.joint_peak
            && summary.peak_pss_complete
            && (self.has_peaks_in_rows || !self.has_several_processes);
        let (mut most_bytes, mut basis) = (seen_bytes, Basis::HighestReading);
        if !is_vouched_for && self.sum_of_peaks() > most_bytes {
            (most_bytes, basis) = (self.sum_of_peaks(), Basis::SumOfPeaks { seen_bytes });
        }
        if charged_bytes > most_bytes {
            (most_bytes, basis) = (charged_bytes, Basis::Cgroup);
        }
        let over_seen = HEADROOM * seen_bytes.max(charged_bytes) as f64;
        let wanted = over_seen.max(HEADROOM_OVER_SUM * most_bytes as f64);
        let mebibytes = (wanted as u64).div_ceil(MIB);
        let limit_bytes = mebibytes.saturating_mul(MIB).max(SMALLEST_LIMIT_BYTES);
        MemoryAdvice::Limit { limit_bytes, most_bytes, basis }
    }

    fn why_unbounded(&self, summary: &Summary) -> Option<&'static str> {
        let amounts = &summary.amounts.0;
        let charged = amounts.get(Quantity::CgroupMemory).zip(amounts.get(Quantity::MemoryLimit));
        if self.refusal.is_some() {
            self.refusal
        } else if charged.is_some_and(|(bytes, limit)| bytes as f64 > 0.95 * limit as f64) {
            Some("it was at its memory limit; record it with a higher one")
        } else if self.earlier_runs.peak_of_a_process {
            Some("the peak of a process was not seen; record it from start to end with `run`")
        } else if !summary.complete {
            Some("the recording is incomplete; record it from start to end with `run`")
        } else {
            None
        }
    }

    /// A process whose own peak is unknown is taken to be as large as the largest.
    fn sum_of_peaks(&self) -> u64 {
        let mut most = 0;
        for (&without_peak, &others_bytes) in &self.windows {
            most =
                most.max(others_bytes + i128::from(without_peak) * i128::from(self.largest_bytes));
        }
        u64::try_from(most).unwrap_or(u64::MAX)
    }
}
