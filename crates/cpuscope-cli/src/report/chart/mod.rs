//! What a picture shows, apart from how it is drawn. The HTML page gets this as JSON.
//!
//! All text here is printable, but not yet escaped for markup.

mod captions;
mod clock;
pub mod colors;
mod layer;
mod memory;
mod series;
mod stacks;
mod states;

use serde::Serialize;

use super::timeline::widen;
use super::track::{Track, labels};
use crate::args::Scale;
use crate::doc::Block;
use crate::facts::{MemoryKind, ThreadStates, is_limit_far};
pub use clock::Clock;
use colors::PALETTE;
pub use layer::Layer;
use memory::MemoryColumns;
pub use memory::MemoryPeak;
pub use series::Series;

#[derive(Debug, Serialize)]
pub struct Chart {
    #[serde(skip)]
    pub title: String,
    /// The conclusion, in a few sentences.
    #[serde(skip)]
    pub answer: Vec<Block>,
    pub y_label: &'static str,
    pub memory_label: &'static str,
    /// Only for a lone series.
    pub memory_peak: Option<MemoryPeak>,
    pub span_s: f64,
    /// The Unix time of zero on the axis, if it is the same for all series.
    pub origin_s: Option<f64>,
    /// Set if the axis gives the time of day, and not the time since the start.
    #[serde(rename = "is_on_clock", serialize_with = "is_some")]
    pub axis_clock: Option<Clock>,
    /// Whether limits differ between series, and are therefore drawn in their colours.
    pub own_limits: bool,
    /// What the picture leaves out.
    pub notes: Vec<String>,
    /// What the marks in the key mean. The page has these under its tables instead.
    #[serde(skip)]
    pub key_notes: Vec<String>,
    pub series: Vec<Series>,
}

fn is_some<S: serde::Serializer>(clock: &Option<Clock>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(clock.is_some())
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
        let clock = Clock::shared_by(&shown);
        let axis_clock = clock.filter(|_| shown.iter().any(|track| Clock::suits(track)));
        let memory_kind = memory::kind_of(&shown);
        let mut memory_peak = None;
        let mut key_notes = Vec::new();
        let mut all_series = Vec::new();
        for (&place, color) in places.iter().zip(PALETTE) {
            let track = &tracks[place];
            let mut steps = track.timeline.steps.clone();
            if let Some(across) = across {
                widen(&mut steps, span_s / across as f64);
            }
            notes.extend(captions::caveats(track, &labels[place]));
            let memory = MemoryColumns::new(track, &steps, memory_kind);
            if shown.len() == 1 {
                memory_peak = MemoryPeak::new(track, &steps, &memory, axis_clock);
            }
            let mut series =
                Series::new(place, track, &steps, labels[place].clone(), color, memory);
            if shown.len() == 1 {
                series.stacks = stacks::of(track, &steps);
                series.states = states::layers(&steps);
                key_notes = captions::key_notes(track, &series.stacks[0].layers);
                let all_states = ThreadStates::of_summary(&track.summary);
                notes.extend(all_states.as_ref().and_then(states::note_on_idle_threads));
            }
            all_series.push(series);
        }
        if shown.iter().any(|track| track.is_repeated()) {
            notes.push("Runs are drawn one after another, and the key gives their mean.".into());
        }
        if shown.len() > 1 && clock.is_none() {
            notes.push("Each recording is drawn from its own start.".to_owned());
        }
        if memory_kind == MemoryKind::SummedRss {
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
            answer: captions::answer(tracks, &places),
            y_label,
            memory_label: memory::axis_label(memory_kind),
            memory_peak,
            span_s,
            origin_s: clock.map(Clock::unix_s),
            axis_clock,
            own_limits: all_series.len() > 1 && limits_differ(&all_series),
            notes,
            key_notes,
            series: all_series,
        }
    }

    /// The sentences of the answer, for a picture that takes only plain text.
    pub fn answer_as_text(&self) -> Vec<String> {
        let sentence = |block: &Block| match block {
            Block::Answer(phrase) | Block::Sentence(phrase) => Some(phrase.sentence()),
            _ => None,
        };
        self.answer.iter().filter_map(sentence).collect()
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

fn limits_differ(series: &[Series]) -> bool {
    let mut limits = series.iter().flat_map(|series| series.limit.iter().flatten());
    let first = limits.next();
    limits.any(|limit| Some(limit) != first)
}

/// A limit far above the curves would only flatten them.
fn drop_far_limits(series: &mut [Series]) {
    let highest = series.iter().flat_map(|series| &series.peak).copied().fold(0.0, f64::max);
    for limit in series.iter_mut().flat_map(|series| &mut series.limit) {
        limit.take_if(|limit| is_limit_far(*limit, highest));
    }
}
