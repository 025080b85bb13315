//! The words around a picture.

use super::colors;
use super::layer::Layer;
use crate::doc::tables::{CHILDREN_NOTE, ESTIMATE_NOTE};
use crate::doc::{Block, Style};
use crate::facts::{Figure, wall_time};
use crate::record::RowKind;
use crate::report::blocks;
use crate::report::compare::comparisons;
use crate::report::track::Track;
use crate::summary::mean_of_runs;
use crate::text::{printable, truncate};

pub fn title(tracks: &[&Track]) -> String {
    let mut targets: Vec<String> = Vec::new();
    for target in tracks.iter().map(|track| track.title()) {
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    format!("CPU use of {}", truncate(&printable(&targets.join(", ")), 120))
}

/// The conclusion, as the text gives it: the verdicts if there are any, and otherwise the answer
/// for each track that is drawn. `drawn` are places in `tracks`.
pub fn answer(tracks: &[Track], drawn: &[usize]) -> Vec<Block> {
    let mut answer = Vec::new();
    let mut unanswered = drawn.to_vec();
    for comparison in comparisons(tracks, Style::default()) {
        let is_drawn = comparison.members.iter().any(|member| drawn.contains(member));
        if is_drawn && !comparison.answer.is_empty() {
            unanswered.retain(|place| !comparison.members.contains(place));
            answer.extend(comparison.answer);
        }
    }
    for place in unanswered {
        answer.extend(blocks::answer(&tracks[place]));
    }
    answer
}

/// `1.50 s of CPU in 2.00 s`, for the key of a comparison.
pub fn totals(track: &Track) -> String {
    let mean = track.is_repeated().then(|| mean_of_runs(&track.runs));
    let summary = mean.as_ref().unwrap_or(&track.summary);
    let cpu_time = Figure::seconds(summary.cpu_s).at_least_unless(track.summary.complete);
    let per_run = if track.is_repeated() { " per run" } else { "" };
    format!("{} of CPU in {}{per_run}", cpu_time.in_words(), wall_time(summary).in_words())
}

/// Explains what is not plain in the key of these layers.
pub fn key_notes(track: &Track, layers: &[Layer]) -> Vec<String> {
    let mut notes = Vec::new();
    if layers.iter().any(|layer| layer.is_estimated) {
        notes.push(ESTIMATE_NOTE.to_owned());
    }
    let mut rows = track.summary.by.iter().flatten().zip(colors::of_rows(track));
    if rows.any(|(row, color)| row.kind() == RowKind::Children && color.is_some()) {
        notes.push(CHILDREN_NOTE.to_owned());
    }
    notes
}

/// What the picture of one track leaves out.
pub fn caveats(track: &Track, label: &str) -> Vec<String> {
    let mut notes = Vec::new();
    if track.timeline.steps.is_empty() {
        notes.push(format!("{label} has a summary but no readings to draw."));
    }
    let kept = track.timeline.processes.len() as u64;
    if kept < track.commands.count() && !track.is_part {
        let [kept, all] = [kept, track.commands.count()].map(Figure::count);
        notes.push(format!("Only the first {kept} of the {all} processes of {label} are kept."));
    }
    if track.is_part
        && let Some(origin) = track.origin
    {
        let from = origin.strftime("%F %T UTC");
        notes.push(format!("This is the part of {label} that starts at {from}."));
    }
    let marks = &track.timeline.marks;
    let marked = marks.kept().len();
    if marks.events() > marked as u64 {
        let events = Figure::count(marks.events());
        notes.push(format!("{marked} of the {events} events of {label} are marked."));
    }
    notes
}
