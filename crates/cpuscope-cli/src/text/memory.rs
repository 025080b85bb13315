//! A figure of memory, with what it means.
//!
//! Adding up the RSS of several processes counts a shared page once for each. So PSS is shown
//! where it is known, and a sum of RSS is always labelled.

use super::{Bound, units};
use crate::record::{Reading, Summary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// The resident memory of one process.
    Rss,
    Pss,
    SummedRss,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub bytes: u64,
    pub kind: MemoryKind,
    pub bound: Bound,
}

impl Memory {
    pub fn of_reading(reading: &Reading) -> Option<Memory> {
        let (bytes, kind) = match reading.pss_bytes {
            Some(bytes) => (bytes, MemoryKind::Pss),
            None => (reading.rss_bytes?, MemoryKind::of_rss(reading.processes)),
        };
        Some(Memory { bytes, kind, bound: Bound::Exact })
    }

    /// The peak that says most about what the target needs.
    pub fn of_summary(summary: &Summary) -> Option<Memory> {
        let Some(bytes) = summary.peak_pss_bytes else { return Memory::peak_rss(summary) };
        // The peak of PSS has been raised to that of one process, which no reading saw.
        let is_of_one_process =
            summary.peak_rss_bytes == Some(bytes) && summary.peak_rss_processes == Some(1);
        let kind = if is_of_one_process { MemoryKind::Rss } else { MemoryKind::Pss };
        Some(Memory { bytes, kind, bound: Bound::of(summary.peak_pss_complete) })
    }

    pub fn peak_rss(summary: &Summary) -> Option<Memory> {
        Some(Memory {
            bytes: summary.peak_rss_bytes?,
            kind: MemoryKind::of_rss(summary.peak_rss_processes),
            bound: Bound::of(summary.peak_rss_complete),
        })
    }

    /// `210 MiB` or `>210 MiB`. Show its kind's [label](MemoryKind::label) beside it.
    pub fn figure(self) -> String {
        format!("{}{}", self.bound.sign(), self.amount())
    }

    /// `80.0 MiB`, `at least 210 MiB (PSS)` or `2.84 GiB (summed RSS)`.
    pub fn labelled(self) -> String {
        let figure = format!("{}{}", self.bound.words(), self.amount());
        match self.kind {
            MemoryKind::Rss => figure,
            kind => format!("{figure} ({})", kind.label()),
        }
    }

    fn amount(self) -> String {
        match self.bound {
            Bound::Exact => units::bytes(self.bytes),
            Bound::Lower => units::bytes_rounded_down(self.bytes),
        }
    }
}

impl MemoryKind {
    fn of_rss(processes: Option<u32>) -> MemoryKind {
        if processes > Some(1) { MemoryKind::SummedRss } else { MemoryKind::Rss }
    }

    pub fn label(self) -> &'static str {
        match self {
            MemoryKind::Rss => "RSS",
            MemoryKind::Pss => "PSS",
            MemoryKind::SummedRss => "summed RSS",
        }
    }
}
