//! A figure of memory, with what it means.
//!
//! Adding up the RSS of several processes counts a shared page once for each. So PSS is shown
//! where it is known, and a sum of RSS is always labelled.

use super::figure::Figure;
use crate::record::{Reading, Summary};

/// A PSS that is worked out from resident sizes is taken to be good to this part of itself.
const ESTIMATE_DOUBT: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// The resident memory of one process.
    Rss,
    Pss,
    SummedRss,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub figure: Figure,
    pub kind: MemoryKind,
}

impl Memory {
    pub fn of_reading(reading: &Reading) -> Option<Memory> {
        let (bytes, kind) = match reading.pss_bytes {
            Some(bytes) => (bytes, MemoryKind::Pss),
            None => (reading.rss_bytes?, MemoryKind::of_rss(reading.processes)),
        };
        Some(Memory { figure: size(bytes, reading.pss_estimated), kind })
    }

    /// The peak that says most about what the target needs.
    pub fn of_summary(summary: &Summary) -> Option<Memory> {
        let Some(bytes) = summary.peak_pss_bytes else { return Memory::peak_rss(summary) };
        // The peak of PSS has been raised to that of one process, which no reading saw.
        let is_of_one_process =
            summary.peak_rss_bytes == Some(bytes) && summary.peak_rss_processes == Some(1);
        let kind = if is_of_one_process { MemoryKind::Rss } else { MemoryKind::Pss };
        Some(Memory {
            figure: size(bytes, summary.peak_pss_estimated)
                .at_least_unless(summary.peak_pss_complete),
            kind,
        })
    }

    pub fn peak_rss(summary: &Summary) -> Option<Memory> {
        Some(Memory {
            figure: Figure::bytes(summary.peak_rss_bytes?)
                .at_least_unless(summary.peak_rss_complete),
            kind: MemoryKind::of_rss(summary.peak_rss_processes),
        })
    }
}

fn size(bytes: u64, is_estimated: bool) -> Figure {
    let doubt = if is_estimated { ESTIMATE_DOUBT * bytes as f64 } else { 0.0 };
    Figure::bytes(bytes).give_or_take(doubt)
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
