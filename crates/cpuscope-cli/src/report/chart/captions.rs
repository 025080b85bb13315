//! The words around a picture.

use crate::output::summary_text::peak_cores;
use crate::record::Summary;
use crate::report::collect::Track;
use crate::text::{self, printable, truncate};

/// The total, marked if it is a lower bound.
pub fn cpu_time(summary: &Summary) -> String {
    let bound = summary.bound();
    format!("{}{}", bound.words(), bound.seconds(summary.cpu_s))
}

/// `1.50 s of CPU in 2.00 s`.
pub fn totals(summary: &Summary) -> String {
    format!("{} of CPU in {}", cpu_time(summary), text::seconds(summary.duration_s))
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
        headline(&track.summary)
    } else if tracks.iter().all(|track| track.file_index == tracks[0].file_index) {
        format!("{} targets in {}", tracks.len(), tracks[0].file)
    } else {
        "Each recording is drawn from its own start".to_owned()
    }
}

fn headline(summary: &Summary) -> String {
    let bound = summary.bound();
    let over = bound.sign();
    let mut parts = vec![
        totals(summary),
        format!("mean {over}{} cores", bound.cores(summary.mean_percent_of_core / 100.0)),
        format!("p95 {over}{}", bound.cores(summary.p95_percent_of_core / 100.0)),
        format!("peak {over}{}", peak_cores(summary, "±")),
    ];
    if let Some(bytes) = summary.peak_rss_bytes {
        parts.push(format!("peak memory {}", text::bytes(bytes)));
    }
    if let Some(code) = summary.exit_code {
        parts.push(format!("exit status {code}"));
    }
    parts.join(" · ")
}
