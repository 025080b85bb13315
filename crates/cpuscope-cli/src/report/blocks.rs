//! What a report says, as blocks for the text, the Markdown and the page.

use std::ops::RangeInclusive;

use super::compare::comparisons;
use super::track::Track;
use super::{ranking, spikes};
use crate::doc::{Block, Measured, Phrase, Style};
use crate::facts::Figure;

/// The whole report. A verdict comes first if there is one, and otherwise each track's answer.
pub fn of_report(tracks: &[Track], style: Style) -> Vec<Block> {
    if let Some(ranking) = ranking::of_trees(tracks, style.rows) {
        return vec![ranking];
    }
    let mut blocks = Vec::new();
    let mut afterwards = Vec::new();
    let mut is_in_verdict = vec![false; tracks.len()];
    for comparison in comparisons(tracks, style) {
        if comparison.answer.is_empty() {
            afterwards.extend(comparison.details);
            continue;
        }
        blocks.extend(comparison.answer);
        blocks.extend(comparison.details);
        for index in comparison.members {
            is_in_verdict[index] = true;
        }
    }
    let has_several_files = tracks.iter().any(|track| track.file_index > 0);
    for (track, is_in_verdict) in tracks.iter().zip(is_in_verdict) {
        if is_in_verdict && !style.is_verbose {
            continue;
        }
        if has_several_files {
            blocks.push(Block::Heading(Phrase::name(&track.file)));
        }
        blocks.extend(answer(track));
        blocks.extend(details(track, style));
    }
    if style.is_verbose {
        blocks.extend(afterwards);
    }
    blocks
}

/// The conclusion on one track, in a few sentences.
pub fn answer(track: &Track) -> Vec<Block> {
    spikes::answer(track, measured(track).answer())
}

/// All that follows [`answer`]: facts if `style` is verbose, and tables.
pub fn details(track: &Track, style: Style) -> Vec<Block> {
    let mut blocks = measured(track).details(style);
    blocks.extend(spikes::table(track, style.rows));
    blocks
}

fn measured(track: &Track) -> Measured<'_> {
    let whole = &track.summary;
    let mut measured = if track.is_repeated() {
        Measured::of_runs(&track.runs, track.cpus)
    } else {
        Measured { outline: &track.outline, ..Measured::new(whole, track.cpus) }
    };
    // The whole recording can tell what no run does: that it was cut short, or kept to a budget.
    if !whole.complete {
        measured.summary.complete = false;
        measured.summary.incomplete_reason.clone_from(&whole.incomplete_reason);
    }
    measured.summary.over_budget.clone_from(&whole.over_budget);
    measured.title = track.title();
    // A part need not hold any run whole, so it has a sum in place of a mean.
    if let Some(runs) = runs_of_part(track).filter(|runs| runs.start() < runs.end()) {
        measured.title += &format!(", summed over {} runs", runs.end() - runs.start() + 1);
    }
    measured.commands = Some(&track.commands);
    measured.remarks = remarks(track);
    if let Some(origin) = track.origin {
        let machine = track.machine.as_ref().map(|machine| format!(" on {machine}"));
        let when = Phrase::from(origin.strftime("%F %T UTC").to_string());
        measured.facts.push(("recorded", when.then(machine)));
    }
    measured.facts.push(("file", Phrase::name(&track.file)));
    measured
}

/// The runs that a part of a recording of several reaches into.
fn runs_of_part(track: &Track) -> Option<RangeInclusive<u64>> {
    if track.is_part && track.launches > 1 { track.runs_seen.clone() } else { None }
}

/// What a summary line has no place for.
fn remarks(track: &Track) -> Vec<Phrase> {
    let mut remarks = Vec::new();
    if track.is_part {
        let from_s = track.origin.map_or(0.0, |origin| track.seconds_from_start(origin));
        let part = Phrase::from("This is the part from ").then(Figure::seconds(from_s));
        let runs = runs_of_part(track).map(|runs| match runs.into_inner() {
            (first, last) if first == last => format!(", in run {first} of {}", track.launches),
            (first, last) => format!(", in runs {first} to {last} of {}", track.launches),
        });
        remarks.push(part.then(" after the start").then(runs).then("."));
        if track.commands.count() > 0 {
            remarks.push("A command has all its CPU time, even that outside the part.".into());
        }
    }
    if track.restarts > 0 {
        remarks.push(Phrase::from("It had ").then(counted(track.restarts, "restart")).then("."));
    }
    // The time between runs is no gap in any of them.
    if track.timeline.holes > 0 && !track.is_repeated() && runs_of_part(track).is_none() {
        let length = Phrase::from("Another ").then(Figure::seconds(track.timeline.holes_s));
        let gaps = counted(track.timeline.holes, "gap");
        remarks.push(length.then(", in ").then(gaps).then(", was not measured."));
    }
    remarks
}

fn counted(count: u64, noun: &str) -> Phrase {
    let plural = if count == 1 { "" } else { "s" };
    Phrase::from(Figure::count(count)).then(format!(" {noun}{plural}"))
}
