//! What a picture shows, apart from how it is drawn. The HTML page gets this as JSON.
//!
//! All text here is printable, but not yet escaped for markup.

use serde::Serialize;

use super::collect::{Track, labels};
use super::timeline::{RowId, Step, Timeline};
use crate::args::Scale;
use crate::output::summary_text::{peak_cores, row_kind, row_name};
use crate::record::{EventKind, OTHERS, Row, Summary, UNATTRIBUTED};
use crate::text::{self, printable, truncate};

/// These hold up on both a light and a dark background.
const COLORS: [&str; 8] =
    ["#3b82c4", "#f0923b", "#45a776", "#dc5f66", "#9673d3", "#4fc0cc", "#dfbd45", "#dd8ac0"];
const OTHERS_COLOR: &str = "#7f8b9b";
const UNATTRIBUTED_COLOR: &str = "#b7bfca";

#[derive(Debug, Serialize)]
pub struct Chart {
    pub title: String,
    pub subtitle: String,
    pub y_label: &'static str,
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
    pub label: String,
    pub detail: String,
    pub color: &'static str,
    /// The wall-clock time of zero, unless the clock was set back during the recording.
    pub origin_ms: Option<i64>,
    pub start: Vec<f64>,
    pub end: Vec<f64>,
    pub measured: Vec<f64>,
    pub mean: Vec<f64>,
    pub peak: Vec<f64>,
    pub limit: Vec<Option<f64>>,
    pub rss_kib: Vec<Option<u64>>,
    pub marks: Vec<(f64, &'static str)>,
    /// Ways to divide `mean`, the most telling first. Empty when tracks are overlaid.
    pub stacks: Vec<Stack>,
}

#[derive(Debug, Serialize)]
pub struct Stack {
    pub name: &'static str,
    /// From the bottom up.
    pub layers: Vec<Layer>,
}

#[derive(Debug, Serialize)]
pub struct Layer {
    pub label: String,
    pub detail: String,
    pub color: &'static str,
    pub values: Vec<f64>,
}

/// The tracks that a picture has colours for: the busiest, in their given order.
pub fn drawn(tracks: &[Track]) -> Vec<&Track> {
    let mut order: Vec<usize> = (0..tracks.len()).collect();
    order.sort_by(|&a, &b| tracks[b].summary.cpu_s.total_cmp(&tracks[a].summary.cpu_s));
    order.truncate(COLORS.len());
    order.sort_unstable();
    order.into_iter().map(|index| &tracks[index]).collect()
}

/// The colour of each row's layer, for the rows that have one to themselves.
pub fn row_colors(rows: &[Row]) -> Vec<Option<&'static str>> {
    let mut unused = COLORS.into_iter();
    let color = |row: &Row| match row.name {
        None => Some(UNATTRIBUTED_COLOR),
        Some(_) if row.is_others() => None,
        Some(_) => unused.next(),
    };
    rows.iter().map(color).collect()
}

impl Chart {
    /// `tracks` must not be empty. With `across`, steps are merged until about that many fit the width.
    pub fn new(tracks: &[Track], scale: Scale, across: Option<usize>) -> Chart {
        let shown = drawn(tracks);
        let end_of = |track: &&Track| {
            let marks = track.timeline.marks.iter().map(|mark| mark.0);
            marks.chain(track.timeline.steps.last().map(|step| step.end_s)).fold(0.0, f64::max)
        };
        let span_s = shown.iter().map(end_of).fold(1e-3, f64::max);
        let mut notes = Vec::new();
        if shown.len() < tracks.len() {
            notes.push(format!(
                "Only the busiest {} of {} targets are shown.",
                shown.len(),
                tracks.len()
            ));
        }
        let mut series = Vec::new();
        for ((track, label), color) in shown.iter().zip(labels(&shown, 48)).zip(COLORS) {
            let mut timeline = track.timeline.clone();
            if let Some(across) = across {
                timeline.widen_steps(span_s / across as f64);
            }
            notes.extend(caveats(track, &label));
            let stacks =
                if shown.len() == 1 { stacks(&track.summary, &timeline.steps) } else { Vec::new() };
            series.push(Series { stacks, ..Series::new(track, &timeline, label, color) });
        }
        drop_far_limits(&mut series);
        let mut limits = series.iter().flat_map(|series| series.limit.iter().flatten());
        let first_limit = limits.next();
        let own_limits = series.len() > 1 && limits.any(|limit| Some(limit) != first_limit);
        let y_label = match scale {
            Scale::Core => "CPU, % of one core",
            Scale::Machine => "CPU, % of the machine",
            Scale::Limit => "CPU, % of its limit",
        };
        Chart {
            title: title(&shown),
            subtitle: subtitle(&shown),
            y_label,
            span_s,
            own_limits,
            notes,
            series,
        }
    }
}

impl Series {
    fn new(track: &Track, timeline: &Timeline, label: String, color: &'static str) -> Series {
        let steps = &timeline.steps;
        let column = |value: fn(&Step) -> f64| steps.iter().map(value).collect();
        let name = |kind: EventKind| match kind {
            EventKind::Exited => "exited",
            EventKind::Restarted => "restarted",
            EventKind::Gap | EventKind::Unknown => "gap",
        };
        let Summary { cpu_s, duration_s, .. } = track.summary;
        Series {
            label,
            detail: format!("{} of CPU in {}", text::seconds(cpu_s), text::seconds(duration_s)),
            color,
            origin_ms: track
                .origin
                .filter(|_| timeline.shift_s == 0.0)
                .map(|time| time.as_millisecond()),
            start: column(|step| short_seconds(step.start_s)),
            end: column(|step| short_seconds(step.end_s)),
            measured: column(|step| short_seconds(step.measured_s).max(1e-5)),
            mean: column(|step| short_percent(step.mean())),
            peak: column(|step| short_percent(step.peak())),
            limit: steps.iter().map(|step| step.limit.map(short_percent)).collect(),
            rss_kib: steps
                .iter()
                .map(|step| step.rss_bytes.map(|bytes| bytes.div_ceil(1024)))
                .collect(),
            marks: timeline
                .marks
                .iter()
                .map(|&(at_s, kind)| (short_seconds(at_s), name(kind)))
                .collect(),
            stacks: Vec::new(),
        }
    }
}

/// A limit far above the curves would only flatten them.
fn drop_far_limits(series: &mut [Series]) {
    let highest = series.iter().flat_map(|series| &series.peak).copied().fold(0.0, f64::max);
    for limit in series.iter_mut().flat_map(|series| &mut series.limit) {
        limit.take_if(|limit| *limit > 1.5 * highest);
    }
}

fn short_seconds(value: f64) -> f64 {
    (value * 1e5).round() / 1e5
}

fn short_percent(value: f64) -> f64 {
    let steps = if value < 1.0 { 1e4 } else { 1e2 };
    (value * steps).round() / steps
}

fn stacks(summary: &Summary, steps: &[Step]) -> Vec<Stack> {
    let layer =
        |label: &str, cpu_s: f64, color: &'static str, amount: &dyn Fn(&Step) -> f64| Layer {
            label: label.to_owned(),
            detail: text::seconds(cpu_s),
            color,
            values: steps
                .iter()
                .map(|step| short_percent(amount(step).max(0.0) / step.measured_s))
                .collect(),
        };
    let mut stacks = Vec::new();
    if let Some(rows) = summary.by.as_deref().filter(|rows| !rows.is_empty()) {
        let amount_of = |ids: &[RowId], step: &Step| {
            step.rows.iter().filter(|row| ids.contains(&row.0)).fold(0.0, |sum, row| sum + row.1)
        };
        let (mut layers, mut ids, mut others_s, mut unattributed_s) =
            (Vec::new(), Vec::new(), 0.0, 0.0);
        for (row, color) in rows.iter().zip(row_colors(rows)) {
            match (&row.name, color) {
                (None, _) => unattributed_s += row.cpu_s,
                (_, None) => others_s += row.cpu_s,
                (_, Some(color)) => {
                    let id = RowId::of(row);
                    layers.push(layer(&row_name(row, 28), row.cpu_s, color, &|step| {
                        amount_of(&[id], step)
                    }));
                    ids.push(id);
                }
            }
        }
        if others_s > 0.0 {
            let rest = |step: &Step| step.cpu - step.unattributed - amount_of(&ids, step);
            layers.push(layer(OTHERS, others_s, OTHERS_COLOR, &rest));
        }
        if unattributed_s > 0.0 {
            layers.push(layer(UNATTRIBUTED, unattributed_s, UNATTRIBUTED_COLOR, &|step| {
                step.unattributed
            }));
        }
        stacks.push(Stack { name: row_kind(rows), layers });
    }
    if let Some((user_s, system_s)) = summary.user_s.zip(summary.system_s) {
        let user = layer("user", user_s, COLORS[0], &|step| step.cpu - step.system);
        let system = layer("system", system_s, COLORS[1], &|step| step.system);
        stacks.push(Stack { name: "user and system", layers: vec![user, system] });
    }
    if stacks.is_empty() {
        stacks.push(Stack {
            name: "total",
            layers: vec![layer("CPU", summary.cpu_s, COLORS[0], &|step| step.cpu)],
        });
    }
    stacks
}

fn caveats(track: &Track, label: &str) -> Vec<String> {
    let (summary, timeline) = (&track.summary, &track.timeline);
    let mut notes = Vec::new();
    if !summary.complete {
        let reason =
            printable(summary.incomplete_reason.as_deref().unwrap_or("some CPU time was not seen"));
        notes.push(format!(
            "{label} is incomplete: {}.",
            truncate(&reason, 200).trim_end_matches('.')
        ));
    }
    if timeline.steps.is_empty() {
        notes.push(format!("{label} has a summary but no readings to draw."));
    }
    if timeline.events > timeline.marks.len() as u64 {
        let events = text::count(timeline.events);
        notes.push(format!(
            "{} of the {events} events of {label} are marked.",
            timeline.marks.len()
        ));
    }
    notes
}

fn title(tracks: &[&Track]) -> String {
    let mut targets: Vec<String> = Vec::new();
    for target in tracks.iter().map(|track| track.title()) {
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    format!("CPU use of {}", truncate(&printable(&targets.join(", ")), 120))
}

fn subtitle(tracks: &[&Track]) -> String {
    let [Track { summary: s, .. }] = tracks else {
        return match tracks.iter().all(|track| track.file_index == tracks[0].file_index) {
            true => format!("{} targets in {}", tracks.len(), tracks[0].file),
            false => "Each recording is drawn from its own start".to_owned(),
        };
    };
    let at_least = s.at_least();
    let mut parts = vec![
        format!("{at_least}{} of CPU in {}", text::seconds(s.cpu_s), text::seconds(s.duration_s)),
        format!("mean {} cores", text::cores(s.mean_percent_of_core / 100.0)),
        format!("p95 {}", text::cores(s.p95_percent_of_core / 100.0)),
        format!("peak {}", peak_cores(s, "±")),
    ];
    parts.extend(s.peak_rss_bytes.map(|bytes| format!("peak memory {}", text::bytes(bytes))));
    parts.extend(s.exit_code.map(|code| format!("exit status {code}")));
    parts.join(" · ")
}

/// Text as HTML or XML, safe between tags and in a quoted attribute.
pub fn escape(text: &str) -> String {
    let replacements =
        [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    replacements
        .iter()
        .fold(printable(text).into_owned(), |text, (from, to)| text.replace(*from, to))
}
