//! The words around a picture.

use crate::output::summary_text::peak_cores;
use crate::report::track::Track;
use crate::text::{self, Memory, printable, truncate};

/// `1.50 s of CPU in 2.00 s`, marked if it is a lower bound.
pub fn totals(track: &Track) -> String {
    let summary = &track.summary;
    let bound = summary.bound();
    let cpu_time = format!("{}{}", bound.words(), bound.seconds(summary.cpu_s));
    let mut totals = format!("{cpu_time} of CPU in {}", text::seconds(summary.duration_s));
    if track.is_repeated() && !track.timeline.steps.is_empty() {
        totals += &format!(" over {} runs", track.runs.len());
    }
    totals
}

/// What the picture of one track leaves out.
pub fn caveats(track: &Track, label: &str) -> Vec<String> {
    let mut notes = Vec::new();
    if !track.summary.complete {
        let reason = track.summary.incomplete_reason.as_deref();
        let reason = printable(reason.unwrap_or("some CPU time was not seen"));
        let reason = truncate(&reason, 200);
        notes.push(format!("{label} is incomplete: {}.", reason.trim_end_matches('.')));
    }
    if track.timeline.steps.is_empty() {
        notes.push(format!("{label} has a summary but no readings to draw."));
    }
    let kept = track.timeline.processes.len() as u64;
    if kept < track.commands.count() && !track.is_part {
        let [kept, all] = [kept, track.commands.count()].map(text::count);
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
        let events = text::count(marks.events());
        notes.push(format!("{marked} of the {events} events of {label} are marked."));
    }
    notes
}

pub fn title(tracks: &[&Track]) -> String {
    let mut targets: Vec<String> = Vec::new();
    for target in tracks.iter().map(|track| track.title()) {
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    format!("CPU use of {}", truncate(&printable(&targets.join(", ")), 120))
}

pub fn subtitle(tracks: &[&Track]) -> String {
    if let [track] = tracks {
        headline(track)
    } else if tracks.iter().all(|track| track.file_index == tracks[0].file_index) {
        format!("{} targets in {}", tracks.len(), tracks[0].file)
    } else {
        "Each recording is drawn from its own start".to_owned()
    }
}

fn headline(track: &Track) -> String {
    let summary = &track.summary;
    let bound = summary.bound();
    let over = bound.sign();
    let mut parts = vec![
        totals(track),
        format!("mean {over}{} cores", bound.cores(summary.mean_percent_of_core / 100.0)),
    ];
    if let Some(p95) = summary.p95_to_show() {
        parts.push(format!("p95 {over}{}", bound.cores(p95 / 100.0)));
    }
    if !summary.is_peak_unclear() {
        parts.push(format!("peak {over}{}", peak_cores(summary, "±")));
    }
    if let Some(memory) = Memory::of_summary(summary) {
        parts.push(format!("peak memory {}", memory.labelled()));
    }
    if let Some(code) = summary.exit_code {
        parts.push(format!("exit status {code}"));
    }
    parts.join(" · ")
}
