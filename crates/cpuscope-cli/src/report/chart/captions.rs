//! The words around a picture.

use crate::doc::Measured;
use crate::facts::Figure;
use crate::report::track::Track;
use crate::text::{printable, truncate};

/// `1.50 s of CPU in 2.00 s`, marked if it is a lower bound.
pub fn totals(track: &Track) -> String {
    let summary = &track.summary;
    let cpu_time = Figure::seconds(summary.cpu_s).at_least_unless(summary.complete).in_words();
    let mut totals = format!("{cpu_time} of CPU in {}", Figure::seconds(summary.duration_s));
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
    Measured::new(&track.summary, track.cpus).headline().sentence()
}
