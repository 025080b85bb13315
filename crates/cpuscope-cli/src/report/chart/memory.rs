//! The memory that a picture draws: which figure, its value in each step, and its peak.

use serde::Serialize;

use super::clock::Clock;
use super::layer::RowLabels;
use crate::facts::{Figure, Mark, Memory, MemoryKind, row_name};
use crate::report::timeline::{Held, Step};
use crate::report::track::Track;

/// A reading saw the peak if it came this close to it.
const NEAR_THE_PEAK: f64 = 0.95;
const NAME_COLUMNS: usize = 16;

/// PSS is chosen if every track of several processes has it, so that like is drawn with like.
pub fn kind_of(tracks: &[&Track]) -> MemoryKind {
    let mut kind = MemoryKind::Rss;
    for track in tracks {
        let all = || track.timeline.steps.iter().map(|step| &step.memory);
        if all().any(|held| held.is_rss_summed && held.pss_bytes.is_some()) {
            kind = MemoryKind::Pss;
        } else if all().any(|held| held.is_rss_summed) {
            return MemoryKind::SummedRss;
        }
    }
    kind
}

pub fn axis_label(kind: MemoryKind) -> &'static str {
    match kind {
        MemoryKind::Rss => "Memory",
        MemoryKind::SummedRss => "Summed RSS",
        MemoryKind::Pss => "Memory (PSS)",
    }
}

/// These become the columns of a series, and are described there.
#[derive(Debug, Default)]
pub struct MemoryColumns {
    pub kib: Vec<Option<u64>>,
    pub estimated: Vec<bool>,
    pub holders: Vec<Vec<(usize, u64)>>,
    pub holder_names: RowLabels,
}

impl MemoryColumns {
    /// Some readings lack PSS, above all in recordings of the first release. It is then estimated
    /// from their summed RSS, by its ratio to PSS where both were last known.
    pub fn new(track: &Track, steps: &[Step], kind: MemoryKind) -> MemoryColumns {
        // An estimate must not contradict the stated peak.
        let most_bytes = match Memory::of_summary(&track.summary) {
            Some(peak) if peak.figure.mark() == Mark::Exact => peak.figure.value as u64,
            _ => u64::MAX,
        };
        let mut pss_share = steps.iter().find_map(|step| pss_share_of(&step.memory)).unwrap_or(1.0);
        let mut columns = MemoryColumns::default();
        let mut previous_bytes = None;
        for step in steps {
            let held = &step.memory;
            pss_share = pss_share_of(held).unwrap_or(pss_share);
            // A process that is alone shares no page with another of the target's.
            let needs_pss = kind == MemoryKind::Pss && held.is_rss_summed;
            let estimate = |rss_bytes: u64| most_bytes.min((rss_bytes as f64 * pss_share) as u64);
            let bytes = if needs_pss {
                held.pss_bytes.or(held.rss_bytes.map(estimate))
            } else {
                held.rss_bytes
            };
            // A reading finds no memory once the target has exited, though it ran in that window.
            let last_known = previous_bytes.filter(|_| bytes.is_none() && step.cpu.amount > 0.0);
            previous_bytes = bytes;
            columns.kib.push(bytes.or(last_known).map(kib));
            let is_pss_estimated = held.is_pss_estimated || held.pss_bytes.is_none();
            columns.estimated.push(last_known.is_some() || (needs_pss && is_pss_estimated));
            let mut holders = Vec::new();
            for &(id, bytes) in &held.holders {
                let place = columns.holder_names.place_of(id, &track.timeline);
                holders.extend(place.map(|place| (place, kib(bytes))));
            }
            columns.holders.push(holders);
        }
        columns
    }
}

fn pss_share_of(held: &Held) -> Option<f64> {
    let rss_bytes = held.rss_bytes.filter(|&bytes| bytes > 0 && held.is_rss_summed)?;
    Some((held.pss_bytes? as f64 / rss_bytes as f64).min(1.0))
}

fn kib(bytes: u64) -> u64 {
    bytes.div_ceil(1024)
}

/// The peak that the summary states.
#[derive(Debug, Serialize)]
pub struct MemoryPeak {
    pub kib: u64,
    /// `None` if it came and went between two readings.
    pub at_s: Option<f64>,
    pub label: String,
}

impl MemoryPeak {
    /// Times are told by `clock` if there is one, and otherwise from the start.
    pub fn new(
        track: &Track,
        steps: &[Step],
        columns: &MemoryColumns,
        clock: Option<Clock>,
    ) -> Option<MemoryPeak> {
        let peak = Memory::of_summary(&track.summary)?.figure;
        let peak_bytes = peak.value as u64;
        let time = |at_s: f64| match clock {
            Some(clock) => clock.time_at(at_s).strftime("%T").to_string(),
            None => Figure::seconds(at_s).to_string(),
        };
        let mut fullest: Option<&Step> = None;
        let mut highest_kib = NEAR_THE_PEAK * kib(peak_bytes) as f64;
        for (n, step) in steps.iter().enumerate() {
            let kib = columns.kib[n].unwrap_or(0) as f64;
            let is_filled_in = columns.estimated[n] && step.memory.pss_bytes.is_none();
            if kib > highest_kib && !is_filled_in {
                (fullest, highest_kib) = (Some(step), kib);
            }
        }
        // The kernel's high-water mark tells only that the peak has passed.
        let first_after = steps.iter().find(|it| it.memory.high_water_bytes >= Some(peak_bytes));
        let when = match (fullest, first_after) {
            (Some(step), _) if step.readings == 1 => format!(" at {}", time(step.end_s)),
            (Some(step), _) => format!(" near {}", time(step.end_s)),
            (None, Some(step)) => format!(", between readings, by {}", time(step.end_s)),
            (None, None) => ", between readings".to_owned(),
        };
        // No step's tooltip can name the holder of a peak that no reading saw.
        let mut rows = track.summary.by.iter().flatten();
        let holder = rows.find(|row| fullest.is_none() && row.peak_rss_bytes == Some(peak_bytes));
        let whose = holder.map(|row| format!(" in {}", row_name(row, NAME_COLUMNS)));
        Some(MemoryPeak {
            kib: kib(peak_bytes),
            at_s: fullest.map(|step| step.end_s),
            label: format!("peak {}{}{when}", peak.in_words(), whose.unwrap_or_default()),
        })
    }
}
