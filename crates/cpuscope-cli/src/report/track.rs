//! All that a report keeps of one target in one file.

use jiff::Timestamp;

use super::spikes::Spike;
use super::timeline::{Process, Timeline};
use crate::output::listing::MACHINE;
use crate::record::Summary;
use crate::statistics::Spread;
use crate::summary::Commands;
use crate::text::{self, printable, truncate};

#[derive(Clone, Debug)]
pub struct Track {
    /// The file's printable name, and its place among the arguments.
    pub file: String,
    pub file_index: usize,
    /// Such as "linux, 8 CPUs".
    pub machine: Option<String>,
    /// The moment that is zero on the timeline. In a part, it is later than `recording_start`.
    pub origin: Option<Timestamp>,
    pub recording_start: Option<Timestamp>,
    pub is_part: bool,
    /// The name of the process, if the target is a PID.
    pub name: Option<String>,
    pub summary: Summary,
    /// The summary line of each time that `run` ran the command.
    pub runs: Vec<Summary>,
    /// For each run, how many of the timeline's processes had come by its end.
    pub run_ends: Vec<usize>,
    /// Whether a `statistics` line says that the runs of its target in this file belong together.
    pub has_statistics: bool,
    pub outline: Vec<Option<f64>>,
    pub timeline: Timeline,
    pub commands: Commands,
    pub restarts: u64,
    /// Largest first.
    pub spikes: Vec<Spike>,
}

impl Track {
    /// Not yet made printable.
    pub fn title(&self) -> String {
        self.summary.title(self.name.as_deref())
    }

    pub fn is_repeated(&self) -> bool {
        self.runs.len() > 1
    }

    /// The summaries whose mean stands for the track in a comparison.
    pub fn runs_or_whole(&self) -> &[Summary] {
        if self.is_repeated() { &self.runs } else { std::slice::from_ref(&self.summary) }
    }

    /// The processes of each of [`runs_or_whole`](Self::runs_or_whole).
    pub fn processes_by_run(&self) -> Vec<&[Process]> {
        let all = self.timeline.processes.as_slice();
        if !self.is_repeated() {
            return vec![all];
        }
        let starts = std::iter::once(&0).chain(&self.run_ends);
        starts.zip(&self.run_ends).map(|(&start, &end)| &all[start..end]).collect()
    }

    /// Whether the timeline holds every `process` line, each with no time but the track's.
    pub fn has_all_commands(&self) -> bool {
        let kept = self.timeline.processes.len() as u64;
        kept > 0 && kept >= self.commands.count() && !self.is_part
    }

    /// The exit status of the first run that failed.
    pub fn failure(&self) -> Option<i32> {
        self.runs.iter().filter_map(|run| run.exit_code).find(|&code| code != 0)
    }

    pub fn seconds_from_start(&self, time: Timestamp) -> f64 {
        let start = self.recording_start.unwrap_or(time);
        time.duration_since(start).as_secs_f64().max(0.0)
    }

    fn note_on_runs(&self) -> Option<String> {
        let spread = Spread::of(&self.runs.iter().map(|run| run.cpu_s).collect::<Vec<_>>())?;
        let bound = self.summary.bound();
        let mut mean = format!("{}{} of CPU", bound.words(), bound.seconds(spread.mean));
        if self.summary.complete {
            let interval = spread.interval();
            let [low, high] = [interval.low.max(0.0), interval.high].map(text::seconds);
            mean += &format!(" (95% interval {low} to {high})");
        }
        let whose = if self.timeline.steps.is_empty() { "the first" } else { "all together" };
        Some(format!("{}, with a mean of {mean}; the rest here is of {whose}", spread.runs))
    }

    /// Facts about the recording that a summary line has no place for.
    pub fn notes(&self) -> Vec<(&'static str, String)> {
        let mut notes = Vec::new();
        if self.is_part {
            let from_s = self.origin.map_or(0.0, |origin| self.seconds_from_start(origin));
            let mut part = format!("from {} after the start", text::seconds(from_s));
            if self.commands.count() > 0 {
                part += "; a command has all its CPU time, even that outside the part";
            }
            notes.push(("part", part));
        }
        if let Some(runs) = self.note_on_runs() {
            notes.push(("runs", runs));
        }
        // The machine is recorded in order to find spikes, so finding none is an answer too.
        if self.summary.target == MACHINE && self.spikes.is_empty() {
            notes.push(("spikes", "none stands out from its usual use".to_owned()));
        }
        if self.restarts > 0 {
            notes.push(("restarts", text::count(self.restarts)));
        }
        let Timeline { holes, holes_s, .. } = self.timeline;
        // The time between runs is no gap in any of them.
        if holes > 0 && !self.is_repeated() {
            let length = text::seconds(holes_s);
            let plural = if holes == 1 { "" } else { "s" };
            notes.push((
                "unmeasured",
                format!("{length} more, in {} gap{plural}", text::count(holes)),
            ));
        }
        if let Some(origin) = self.origin {
            let machine = self.machine.as_ref().map(|machine| format!(" on {machine}"));
            notes.push((
                "recorded",
                format!("{}{}", origin.strftime("%F %T UTC"), machine.unwrap_or_default()),
            ));
        }
        notes
    }
}

/// Makes one track of the runs of a command that are summaries without readings, as
/// `run --format json` prints them. In a lone file they stay apart, to be compared with each
/// other, unless `--repeat` made them.
pub fn join_runs(tracks: Vec<Track>) -> Vec<Track> {
    let several_files = tracks.iter().any(|track| track.file_index > 0);
    let is_bare_run = |track: &Track| !track.runs.is_empty() && track.timeline.steps.is_empty();
    let mut joined: Vec<Track> = Vec::new();
    for mut track in tracks {
        let is_same_command = |first: &&mut Track| {
            first.file_index == track.file_index
                && first.summary.target == track.summary.target
                && is_bare_run(first)
        };
        if is_bare_run(&track)
            && (several_files || track.has_statistics)
            && let Some(first) = joined.iter_mut().find(is_same_command)
        {
            first.runs.append(&mut track.runs);
            first.timeline.processes.append(&mut track.timeline.processes);
            first.run_ends.push(first.timeline.processes.len());
            first.summary.waiting_complete &= track.summary.waiting_complete;
            if first.summary.complete && !track.summary.complete {
                first.summary.complete = false;
                first.summary.incomplete_reason = track.summary.incomplete_reason;
            }
        } else {
            joined.push(track);
        }
    }
    joined
}

/// The shortest printable label that tells each track from the others.
pub fn labels(tracks: &[&Track], columns: usize) -> Vec<String> {
    let one_file = tracks.iter().all(|track| track.file_index == tracks[0].file_index);
    let one_each = tracks.windows(2).all(|pair| pair[0].file_index != pair[1].file_index);
    let label = |track: &&Track| {
        let target = printable(&track.title()).into_owned();
        if one_file {
            truncate(&target, columns).into_owned()
        } else if one_each {
            tail(&track.file, columns)
        } else {
            format!("{}: {}", tail(&track.file, columns / 2), truncate(&target, columns / 2))
        }
    };
    let plain: Vec<String> = tracks.iter().map(label).collect();
    let mut labels = plain.clone();
    for (index, label) in labels.iter_mut().enumerate() {
        if plain.iter().filter(|other| *other == label).count() > 1 {
            *label += &format!(" #{}", index + 1);
        }
    }
    labels
}

/// The end of a path, which is the part that differs.
fn tail(path: &str, columns: usize) -> String {
    let reversed: String = path.chars().rev().collect();
    truncate(&reversed, columns).chars().rev().collect()
}
