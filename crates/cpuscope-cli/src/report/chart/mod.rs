//! What a picture shows, apart from how it is drawn. The HTML page gets this as JSON.
//!
//! All text here is printable, but not yet escaped for markup.

mod captions;
pub mod colors;
mod memory;
pub mod names;
mod stacks;
mod states;

use serde::Serialize;

use super::marks;
use super::timeline::{Step, widen};
use super::track::{Track, labels};
use crate::args::Scale;
use crate::record::{EventKind, Row};
use crate::text::printable;
use colors::PALETTE;
use memory::Memory;
pub use stacks::Layer;
use stacks::{Stack, stacks};

#[derive(Debug, Serialize)]
pub struct Chart {
    pub title: String,
    pub subtitle: String,
    pub y_label: &'static str,
    pub memory_label: &'static str,
    pub span_s: f64,
    /// Whether limits differ between series, and are therefore drawn in their colours.
    pub own_limits: bool,
    /// What the picture leaves out.
    pub notes: Vec<String>,
    pub series: Vec<Series>,
}

/// One track, as columns with an entry for each step.
#[derive(Debug, Serialize)]
pub struct Series {
    /// Its place in the list of tracks.
    #[serde(skip)]
    pub track: usize,
    pub label: String,
    pub detail: String,
    pub color: &'static str,
    /// The wall-clock time of zero, unless the clock was set back during the recording.
    pub origin_ms: Option<i64>,
    pub start: Vec<f64>,
    pub end: Vec<f64>,
    pub measured: Vec<f64>,
    pub readings: Vec<u64>,
    pub complete: Vec<bool>,
    pub mean: Vec<f64>,
    pub peak: Vec<f64>,
    pub limit: Vec<Option<f64>>,
    pub memory_kib: Vec<Option<u64>>,
    pub marks: Vec<(f64, &'static str)>,
    /// Ways to divide `mean`, the most telling first. Empty when tracks are overlaid.
    pub stacks: Vec<Stack>,
    /// Thread time by state. Empty when tracks are overlaid, or were recorded without it.
    pub states: Vec<Layer>,
    /// Empty if `states` is.
    pub states_complete: Vec<bool>,
}

/// The places of the tracks that a picture has colours for, in their given order. They are the
/// busiest, but of several files the first is always drawn, since the others are compared with it.
fn drawn(tracks: &[Track]) -> Vec<usize> {
    let several_files = tracks.iter().any(|track| track.file_index != tracks[0].file_index);
    let reserved = usize::from(several_files);
    let mut order: Vec<usize> = (0..tracks.len()).collect();
    order[reserved..].sort_by(|&a, &b| tracks[b].summary.cpu_s.total_cmp(&tracks[a].summary.cpu_s));
    order.truncate(PALETTE.len());
    order.sort_unstable();
    order
}

/// Each row's printable name in at most `columns`, then its thread or process id if it has one.
pub fn row_labels(rows: &[Row], columns: usize) -> Vec<String> {
    let names: Vec<&str> = rows.iter().map(Row::label).collect();
    let mut labels = names::shorten_apart(&names, columns);
    for (label, row) in labels.iter_mut().zip(rows) {
        if let Some(id) = row.id() {
            *label += &format!(" [{id}]");
        }
    }
    labels
}

impl Chart {
    /// `tracks` must not be empty. With `across`, steps are merged until about that many fit the width.
    pub fn new(tracks: &[Track], scale: Scale, across: Option<usize>) -> Chart {
        let places = drawn(tracks);
        let shown: Vec<&Track> = places.iter().map(|&place| &tracks[place]).collect();
        let span_s = shown.iter().map(|track| track.timeline.end_s()).fold(1e-3, f64::max);
        let mut notes = Vec::new();
        if shown.len() < tracks.len() {
            notes.push(note_on_choice(tracks, &shown));
        }
        // Labelled among all the tracks, so that a curve is called what the text calls it.
        let labels = labels(&tracks.iter().collect::<Vec<_>>(), 48);
        let memory = Memory::of(&shown);
        let mut all_series = Vec::new();
        for (&place, color) in places.iter().zip(PALETTE) {
            let track = &tracks[place];
            let mut steps = track.timeline.steps.clone();
            if let Some(across) = across {
                widen(&mut steps, span_s / across as f64);
            }
            notes.extend(captions::caveats(track, &labels[place]));
            let mut series =
                Series::new(place, track, &steps, labels[place].clone(), color, memory);
            if shown.len() == 1 {
                series.stacks = stacks(track, &steps);
                series.states = states::layers(&steps);
                notes.extend(marks::of_times(track.summary.by.as_deref().unwrap_or_default()));
            }
            if !series.states.is_empty() {
                notes.push(
                    "Time asleep is measured, and its division among causes is sampled.".into(),
                );
                series.states_complete = steps.iter().map(|step| step.states.complete).collect();
            }
            all_series.push(series);
        }
        if memory == Memory::Summed {
            notes.push("Summed RSS counts a shared page once for each process.".to_owned());
        }
        drop_far_limits(&mut all_series);
        let y_label = match scale {
            Scale::Core => "CPU, % of one core",
            Scale::Machine => "CPU, % of the machine",
            Scale::Limit => "CPU, % of its limit",
        };
        Chart {
            title: captions::title(&shown),
            subtitle: captions::subtitle(&shown),
            y_label,
            memory_label: memory.label(),
            span_s,
            own_limits: all_series.len() > 1 && limits_differ(&all_series),
            notes,
            series: all_series,
        }
    }
}

fn note_on_choice(tracks: &[Track], shown: &[&Track]) -> String {
    let all = tracks.len();
    if tracks.iter().all(|track| track.file_index == tracks[0].file_index) {
        format!("Only the busiest {} of {all} targets are shown.", shown.len())
    } else {
        format!("Of {all} targets, the first and the busiest {} others are shown.", shown.len() - 1)
    }
}

impl Series {
    fn new(
        place: usize,
        track: &Track,
        steps: &[Step],
        label: String,
        color: &'static str,
        memory: Memory,
    ) -> Series {
        let timeline = &track.timeline;
        let column = |value: fn(&Step) -> f64| steps.iter().map(value).collect();
        let mark = |&(at_s, kind): &(f64, EventKind)| {
            let name = match kind {
                EventKind::Exited => "exited",
                EventKind::Restarted => "restarted",
                EventKind::Gap | EventKind::Unknown => "gap",
            };
            (short_seconds(at_s), name)
        };
        let origin = if timeline.shift_s == 0.0 { track.origin } else { None };
        Series {
            track: place,
            label,
            detail: captions::totals(track),
            color,
            origin_ms: origin.map(|time| time.as_millisecond()),
            start: column(|step| short_seconds(step.start_s)),
            end: column(|step| short_seconds(step.end_s)),
            measured: column(|step| short_seconds(step.measured_s).max(1e-5)),
            readings: steps.iter().map(|step| step.readings).collect(),
            complete: steps.iter().map(|step| step.complete).collect(),
            mean: column(|step| short_percent(step.mean())),
            peak: column(|step| short_percent(step.peak())),
            limit: steps.iter().map(|step| step.limit.map(short_percent)).collect(),
            memory_kib: steps.iter().map(|step| memory.kib_in(step)).collect(),
            marks: timeline.marks.kept().iter().map(mark).collect(),
            stacks: Vec::new(),
            states: Vec::new(),
            states_complete: Vec::new(),
        }
    }

    /// The stretches before and between its steps, each as its start and end.
    pub fn holes(&self) -> Vec<(f64, f64)> {
        let previous_ends = std::iter::once(0.0).chain(self.end.iter().copied());
        previous_ends.zip(self.start.iter().copied()).filter(|(from, to)| to > from).collect()
    }
}

fn limits_differ(series: &[Series]) -> bool {
    let mut limits = series.iter().flat_map(|series| series.limit.iter().flatten());
    let first = limits.next();
    limits.any(|limit| Some(limit) != first)
}

/// A limit far above the curves would only flatten them.
fn drop_far_limits(series: &mut [Series]) {
    let highest = series.iter().flat_map(|series| &series.peak).copied().fold(0.0, f64::max);
    for limit in series.iter_mut().flat_map(|series| &mut series.limit) {
        limit.take_if(|limit| *limit > 1.5 * highest);
    }
}

/// Rounded, to keep the page small.
fn short_seconds(value: f64) -> f64 {
    (value * 1e5).round() / 1e5
}

/// Rounded, to keep the page small.
fn short_percent(value: f64) -> f64 {
    let steps = if value < 1.0 { 1e4 } else { 1e2 };
    (value * steps).round() / steps
}

/// Text as HTML or XML, safe between tags and in a quoted attribute.
pub fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}
