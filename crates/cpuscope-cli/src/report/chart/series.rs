//! One track as columns, with an entry for each step.

use serde::{Serialize, Serializer};

use super::captions;
use super::clock::Clock;
use super::layer::{Layer, RowLabels, short_percent};
use super::memory::MemoryColumns;
use super::stacks::Stack;
use super::states::threads_in;
use crate::facts::{Figure, ThreadState, row_name, row_time};
use crate::record::EventKind;
use crate::report::timeline::Step;
use crate::report::track::Track;

/// Only the largest spikes draw the pointer to them, or nothing else could be pointed at.
const MOST_SPIKES: usize = 10;
const NAME_COLUMNS: usize = 28;

#[derive(Debug, Serialize)]
pub struct Series {
    /// Its place in the list of tracks.
    #[serde(skip)]
    pub track: usize,
    pub label: String,
    pub detail: String,
    pub color: &'static str,
    pub start: Vec<f64>,
    pub end: Vec<f64>,
    pub measured: Vec<f64>,
    #[serde(serialize_with = "without_last_repeats")]
    pub readings: Vec<u64>,
    #[serde(serialize_with = "without_last_repeats")]
    pub complete: Vec<bool>,
    pub mean: Vec<f64>,
    pub peak: Vec<f64>,
    #[serde(serialize_with = "without_last_repeats")]
    pub limit: Vec<Option<f64>>,
    pub memory_kib: Vec<Option<u64>>,
    #[serde(serialize_with = "without_last_repeats")]
    pub memory_estimated: Vec<bool>,
    /// Who held the most memory in each step: places in `holder_names`, each with its KiB.
    #[serde(serialize_with = "without_last_repeats")]
    pub holders: Vec<Vec<(usize, u64)>>,
    pub holder_names: RowLabels,
    /// Where labels collide the earlier in this list is shown. Exits say least, so they come last.
    pub marks: Vec<(f64, &'static str)>,
    /// Largest first.
    pub spikes: Vec<Spike>,
    /// Ways to divide `mean`, the most telling first. Empty when tracks are overlaid.
    pub stacks: Vec<Stack>,
    /// Thread time by state. Empty when tracks are overlaid, or were recorded without it.
    pub states: Vec<Layer>,
    /// The mean number of idle threads, which are counted but have no layer.
    #[serde(serialize_with = "without_last_repeats")]
    pub idle: Vec<f64>,
    #[serde(serialize_with = "without_last_repeats")]
    pub states_complete: Vec<bool>,
}

#[derive(Debug, Serialize)]
pub struct Spike {
    start: f64,
    end: f64,
    title: String,
    /// Names, each with its CPU time in the spike.
    who: Vec<(String, String)>,
}

impl Series {
    /// `steps` are the track's, perhaps merged further. The series has no layers yet.
    pub fn new(
        place: usize,
        track: &Track,
        steps: &[Step],
        label: String,
        color: &'static str,
        memory: MemoryColumns,
    ) -> Series {
        let column = |value: fn(&Step) -> f64| steps.iter().map(value).collect();
        let mark = |&(at_s, kind): &(f64, EventKind)| {
            let name = match kind {
                EventKind::Exited => "exited",
                EventKind::Restarted => "restarted",
                EventKind::Gap | EventKind::Unknown => "gap",
            };
            (short_seconds(at_s), name)
        };
        let mut marks = track.timeline.marks.kept().to_vec();
        marks.sort_by_key(|&(_, kind)| kind == EventKind::Exited);
        Series {
            track: place,
            label,
            detail: captions::totals(track),
            color,
            start: column(|step| short_seconds(step.start_s)),
            end: column(|step| short_seconds(step.end_s)),
            measured: column(|step| short_seconds(step.measured_s).max(1e-5)),
            readings: steps.iter().map(|step| step.readings).collect(),
            complete: steps.iter().map(|step| step.complete).collect(),
            mean: column(|step| short_percent(step.mean())),
            peak: column(|step| short_percent(step.peak())),
            limit: steps.iter().map(|step| step.limit.map(short_percent)).collect(),
            memory_kib: memory.kib,
            memory_estimated: memory.estimated,
            holders: memory.holders,
            holder_names: memory.holder_names,
            marks: marks.iter().map(mark).collect(),
            spikes: spikes(track),
            stacks: Vec::new(),
            states: Vec::new(),
            idle: steps.iter().map(|step| threads_in(step, ThreadState::Idle)).collect(),
            states_complete: steps
                .iter()
                .map(|it| it.states.is_none_or(|it| it.complete))
                .collect(),
        }
    }

    /// The stretches before and between its steps, each as its start and end.
    pub fn holes(&self) -> Vec<(f64, f64)> {
        let previous_ends = std::iter::once(0.0).chain(self.end.iter().copied());
        previous_ends.zip(self.start.iter().copied()).filter(|(from, to)| to > from).collect()
    }

    /// Whether merging has put some reading visibly above its step.
    pub fn has_hidden_peaks(&self) -> bool {
        let visible = self.peak.iter().copied().fold(0.0, f64::max) / 50.0;
        self.peak.iter().zip(&self.mean).any(|(peak, mean)| peak - mean > visible)
    }
}

fn spikes(track: &Track) -> Vec<Spike> {
    let Some(clock) = Clock::of(track) else { return Vec::new() };
    let mut spikes = Vec::new();
    for spike in track.spikes.iter().take(MOST_SPIKES) {
        let start_s = clock.seconds_to(spike.start);
        let who =
            spike.who.iter().map(|row| (row_name(row, NAME_COLUMNS), row_time(row).to_string()));
        spikes.push(Spike {
            start: short_seconds(start_s),
            end: short_seconds(start_s + spike.length_s),
            title: format!("Spike of {}", Figure::seconds(spike.length_s)),
            who: who.collect(),
        });
    }
    spikes
}

/// Rounded, to keep the page small.
fn short_seconds(value: f64) -> f64 {
    (value * 1e5).round() / 1e5
}

/// Writes a column without the repeats of its last entry, which the page puts back. These columns
/// often hold one value throughout.
fn without_last_repeats<T: PartialEq + Serialize, S: Serializer>(
    column: &[T],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let last_run = column.iter().rev().take_while(|entry| Some(*entry) == column.last()).count();
    column[..column.len() - last_run.saturating_sub(1)].serialize(serializer)
}
