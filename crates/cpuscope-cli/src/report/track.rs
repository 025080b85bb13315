//! All that a report keeps of one target in one file.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::sizing::Sizer;
use super::spike_finder::Spike;
use super::timeline::{Process, Timeline};
use crate::facts::Title;
use crate::record::Summary;
use crate::summary::Commands;
use crate::text::{printable, truncate};

/// A comparison has no more sides than this.
pub const MOST_COMPARED: usize = 8;

#[derive(Clone, Debug)]
pub struct Track {
    /// The file's printable name, and its place among the arguments.
    pub file: String,
    pub file_index: usize,
    /// Such as "linux, 8 CPUs".
    pub machine: Option<String>,
    pub cpus: Option<u32>,
    /// The moment that is zero on the timeline. In a part, it is later than `recording_start`.
    pub origin: Option<Timestamp>,
    pub recording_start: Option<Timestamp>,
    pub is_part: bool,
    /// Whether its file may hold secrets.
    pub is_private: bool,
    /// Whether `top` recorded it.
    pub is_machine: bool,
    /// Whether `top --tree` listed it.
    pub is_listed_tree: bool,
    /// How many times the whole recording launches it, and which of those runs have readings here,
    /// counted from 1.
    pub launches: u64,
    pub runs_seen: Option<RangeInclusive<u64>>,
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
    /// `None` unless settings for a container were asked for.
    pub sizer: Option<Sizer>,
    pub restarts: u64,
    /// Largest first.
    pub spikes: Vec<Spike>,
}

impl Track {
    /// Not yet made printable.
    pub fn title(&self) -> String {
        Title::new(&self.summary.target, self.name.as_deref(), None).to_string()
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

    /// Whether it has only the summaries of runs, as `run --format json` prints them.
    pub fn is_bare(&self) -> bool {
        !self.runs.is_empty() && self.timeline.steps.is_empty()
    }
}

/// The bare runs in a lone file are there to be compared with each other, unless `--repeat` made
/// them, or they are too many. So each becomes a track of its own.
pub fn split_runs(tracks: Vec<Track>) -> Vec<Track> {
    if tracks.iter().any(|track| track.file_index > 0) {
        return tracks;
    }
    let mut split = Vec::new();
    for track in tracks {
        if !track.is_bare() || track.has_statistics || track.runs.len() > MOST_COMPARED {
            split.push(track);
            continue;
        }
        for run in &track.runs {
            split.push(Track { summary: run.clone(), runs: vec![run.clone()], ..track.clone() });
        }
    }
    split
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
