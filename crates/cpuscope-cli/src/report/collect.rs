//! The lines of recordings, reduced to one track for each target of each file.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::audit::CUT_SHORT;
use super::sizing::Sizer;
use super::spike_finder::SpikeFinder;
use super::timeline::{self, CommandLine, Timeline};
use super::track::Track;
use crate::failure::Failure;
use crate::output::listing::MACHINE;
use crate::record::{
    Event, EventKind, Line, Listed, Process, Reading, Row, Start, Statistics, Step, Summary,
    bytes_of_words, is_pid, tidy_rows, window_start,
};
use crate::scale::{Capacity, Scale};
use crate::summary::{Summarizer, keep_highest};
use crate::text::{printable, truncate};

const MAX_TRACKS: usize = 1000;
/// Steps for one track, and for all together. They set the memory used and the size of the HTML.
const MAX_STEPS: usize = 8192;
const MAX_STEPS_IN_ALL: usize = 16384;
const MIN_STEPS: usize = 128;
/// The memory for the processes of all timelines, and for the summaries of all runs. Nothing else
/// grows with the length of a recording.
const MAX_PROCESS_BYTES: usize = 256 << 20;
const MAX_RUN_BYTES: usize = 256 << 20;
/// A number of CPUs outside this range comes from a damaged line, or from dividing by zero.
const PLAUSIBLE_CORES: std::ops::Range<f64> = 1e-3..1e6;
/// Longer names are cut, so that memory is bounded whatever the file holds.
const MAX_NAME_BYTES: usize = 1024;

/// Takes the lines of one file after another.
#[derive(Debug)]
pub struct Collector {
    /// `None` if no picture is wanted.
    scale: Option<Scale>,
    /// How many more bytes of each may be kept.
    room_for_processes: usize,
    room_for_runs: usize,
    /// Each target starts with a copy of it.
    sizer: Option<Sizer>,
    /// Whether the lines are those that a [`Part`](super::part::Part) has admitted.
    takes_parts: bool,
    tracks: Vec<Track>,
    files: usize,
    file: File,
}

#[derive(Debug, Default)]
struct File {
    recording_start: Option<Timestamp>,
    origin: Option<Timestamp>,
    interval_s: Option<f64>,
    cpus: Option<u32>,
    machine: Option<String>,
    is_private: bool,
    /// How many times `run` has launched each label. Whatever it looks like, that is only a name.
    launches: HashMap<String, u64>,
    /// The watched targets that the latest start line says hold all their descendants.
    trees: Vec<String>,
    targets: Vec<Target>,
    by_label: HashMap<String, usize>,
    statistics: HashMap<String, Statistics>,
}

#[derive(Debug, Default)]
struct Target {
    name: Option<String>,
    summarizer: Summarizer,
    timeline: Timeline,
    sizer: Option<Sizer>,
    spikes: SpikeFinder,
    runs: Vec<Summary>,
    run_ends: Vec<usize>,
    restarts: u64,
    has_readings: bool,
    is_machine: bool,
    is_listed_tree: bool,
    runs_seen: Option<RangeInclusive<u64>>,
    /// The CPUs that are 100% on the chart, as last known.
    cores: Option<f64>,
    /// The summary line of the file. It has the exit code and the true peak memory, which the
    /// readings lack.
    stated: Option<Summary>,
}

impl Target {
    /// Whether it has only the summaries of runs, as `run --format json` prints them.
    fn is_bare(&self) -> bool {
        !self.has_readings && !self.runs.is_empty()
    }
}

impl Collector {
    pub fn new(scale: Option<Scale>) -> Collector {
        Collector {
            scale,
            room_for_processes: 0,
            room_for_runs: MAX_RUN_BYTES,
            sizer: None,
            takes_parts: false,
            tracks: Vec::new(),
            files: 0,
            file: File::default(),
        }
    }

    /// Keeps each process for a timeline or a comparison. Otherwise only the costliest are kept.
    pub fn keep_processes(&mut self) {
        self.room_for_processes = MAX_PROCESS_BYTES;
    }

    /// Has each track work out the settings of a container, and what `quota_cores` would have done.
    pub fn size(&mut self, quota_cores: Option<f64>) {
        self.sizer = Some(Sizer::new(quota_cores));
    }

    /// Says that the lines are only a part of a recording, which began at `start`.
    pub fn set_part_of(&mut self, start: Option<Timestamp>) {
        self.takes_parts = true;
        self.file.recording_start = start;
    }

    pub fn add(&mut self, line: Line) -> Result<()> {
        match line {
            Line::Start(start) => self.add_start(start),
            Line::Reading(reading) => self.add_reading(reading)?,
            Line::Event(event) => self.add_event(event)?,
            Line::Process(process) => self.add_process(process)?,
            Line::Summary(summary) => self.add_summary(summary)?,
            Line::Statistics(mut statistics) => {
                shorten_names(&mut statistics.target, None);
                if self.file.statistics.len() < MAX_TRACKS {
                    self.file.statistics.insert(statistics.target.clone(), statistics);
                }
            }
        }
        Ok(())
    }

    fn add_start(&mut self, start: Start) {
        let mut machine = truncate(&printable(&start.os), 20).into_owned();
        if let Some(cpus) = start.cpus {
            machine += &format!(", {cpus} CPU{}", if cpus == 1 { "" } else { "s" });
        }
        self.file.machine = Some(machine);
        // The time axis of a part starts with its first reading.
        if !self.takes_parts {
            self.file.origin.get_or_insert(start.time);
        }
        self.file.interval_s = Some(start.interval_s);
        self.file.cpus = start.cpus;
        self.file.is_private |= start.private;
        self.file.trees = start.trees;
        self.file.trees.iter_mut().for_each(|label| shorten_names(label, None));
        if start.launched
            && self.file.launches.len() <= MAX_TRACKS
            && let Some(mut label) = start.targets.into_iter().next()
        {
            shorten_names(&mut label, None);
            *self.file.launches.entry(label).or_default() += 1;
        }
    }

    fn add_reading(&mut self, mut reading: Reading) -> Result<()> {
        shorten_names(&mut reading.target, reading.by.as_deref_mut());
        let mut index = self.index_of(&reading.target)?;
        if self.file.targets[index].is_bare() {
            // The summaries so far stand alone, so these readings are of another measurement.
            self.file.by_label.remove(&reading.target);
            index = self.index_of(&reading.target)?;
        }
        let steps = self.steps_per_track();
        let at_s = self.file.seconds_to(reading.time, reading.window_s);
        let target = &mut self.file.targets[index];
        target.has_readings = true;
        if let Some(stated) = &mut target.stated {
            // Readings follow the summary, so its exit code is no longer that of the whole file.
            stated.exit_code = None;
        }
        target.is_listed_tree = reading.listed == Some(Listed::Tree);
        let run = self.file.launches.get(&reading.target).copied();
        target.is_machine = run.is_none() && reading.target == MACHINE;
        target.spikes.is_of_machine = target.is_machine;
        if let Some(run) = run {
            let first = target.runs_seen.as_ref().map_or(run, |seen| *seen.start());
            target.runs_seen = Some(first..=run);
        } else if is_pid(&reading.target)
            && let Some(mut name) = reading.name.take()
        {
            shorten_names(&mut name, None);
            target.name = Some(name);
        }
        target.summarizer.set_interval(self.file.interval_s);
        target.summarizer.add(&reading);
        if let Some(sizer) = &mut target.sizer {
            sizer.add(&reading);
            if run.is_none() && !self.file.trees.contains(&reading.target) {
                sizer.refuse_memory(
                    "the recording may leave out its children; record it with `watch --tree` or `run`",
                );
            } else if self.takes_parts {
                sizer
                    .refuse_memory("its peak may lie outside this part; leave out --from and --to");
            }
        }

        let scale = self.scale.unwrap_or(Scale::Core);
        let cores = scale.cores(Capacity::of_recorded(&reading, self.file.cpus));
        if cores.is_some_and(|cores| PLAUSIBLE_CORES.contains(&cores)) {
            target.cores = cores;
        }
        let cores = match target.cores {
            Some(cores) => cores,
            // No CPU time is 0% on every scale, so any divisor will do.
            None if reading.cpu_s == 0.0 => 1.0,
            None => bail!(Failure::usage("its readings do not have that scale: use --scale core")),
        };
        let is_partial = target.summarizer.is_partial(&reading);
        // Only a picture needs the rows of each step.
        let mut unused_rows = None;
        if self.scale.is_none() {
            unused_rows = reading.by.take();
        }
        target.timeline.add(&reading, at_s, cores, is_partial);
        target.timeline.limit_steps(steps);

        reading.by = reading.by.or(unused_rows);
        if !is_partial {
            target.spikes.add(reading);
        }
        Ok(())
    }

    fn add_process(&mut self, mut process: Process) -> Result<()> {
        shorten_names(&mut process.target, None);
        shorten_names(&mut process.name, None);
        self.file.is_private |= process.command.is_some();
        let index = self.index_of(&process.target)?;
        let end_s = process.end.map(|end| self.file.seconds_to(end, 0.0));
        let start_s = self.file.seconds_to(process.start, 0.0);
        let target = &mut self.file.targets[index];
        target.summarizer.add_process(&process);
        if self.room_for_processes == 0 {
            return Ok(());
        }
        let shift_s = target.timeline.shift_s;
        let process = timeline::Process {
            pid: process.pid,
            parent_pid: process.parent_pid,
            name: process.name,
            command: process.command.as_deref().map(CommandLine::new),
            start_s: start_s + shift_s,
            end_s: end_s.map(|end_s| end_s + shift_s),
            own_s: process.own_s,
            estimated_s: process.estimated_s,
            own_complete: process.own_complete,
            peak_rss_bytes: process.peak_rss_bytes,
            peak_rss_complete: process.peak_rss_complete,
        };
        self.room_for_processes = self.room_for_processes.saturating_sub(process.bytes());
        target.timeline.processes.push(process);
        Ok(())
    }

    fn add_event(&mut self, mut event: Event) -> Result<()> {
        if event.event == EventKind::Unknown {
            return Ok(());
        }
        shorten_names(&mut event.target, None);
        let index = self.index_of(&event.target)?;
        let at_s = self.file.seconds_to(event.time, 0.0);
        let target = &mut self.file.targets[index];
        if event.event == EventKind::Restarted {
            target.restarts += 1;
        }
        target.timeline.mark(at_s, event.event);
        Ok(())
    }

    fn add_summary(&mut self, mut summary: Summary) -> Result<()> {
        if let Some(rows) = &mut summary.by {
            tidy_rows(rows);
        }
        shorten_names(&mut summary.target, summary.by.as_deref_mut());
        if self.takes_parts {
            // It is of the whole recording. All that it says of a part is that time may be missing.
            if let Some(&index) = self.file.by_label.get(&summary.target) {
                let Summary { complete, incomplete_reason, .. } = summary;
                let stated = Summary { complete, incomplete_reason, ..Summary::default() };
                self.file.targets[index].stated = Some(stated);
            }
            return Ok(());
        }
        let index = self.index_of(&summary.target)?;
        let target = &mut self.file.targets[index];
        if summary.exit_code.is_some() {
            let Some(room) = self.room_for_runs.checked_sub(bytes_of(&summary)) else {
                bail!("its runs take over {} MiB of memory: report on fewer", MAX_RUN_BYTES >> 20);
            };
            self.room_for_runs = room;
            target.runs.push(summary.clone());
            target.run_ends.push(target.timeline.processes.len());
            target.summarizer.end_run();
            if let Some(sizer) = &mut target.sizer {
                sizer.end_run(&summary);
            }
        } else if !target.has_readings {
            // It stands alone and is of no run, so the next one is of another measurement.
            self.file.by_label.remove(&summary.target);
        }
        if let Some(earlier) = target.stated.take() {
            carry_over(&mut summary, earlier);
        }
        target.stated = Some(summary);
        Ok(())
    }

    fn index_of(&mut self, label: &str) -> Result<usize> {
        if let Some(&index) = self.file.by_label.get(label) {
            return Ok(index);
        }
        let index = self.file.targets.len();
        if self.tracks.len() + index == MAX_TRACKS {
            bail!("there are over {MAX_TRACKS} targets: pick some with grep, or use --format csv");
        }
        self.file.targets.push(Target { sizer: self.sizer.clone(), ..Target::default() });
        self.file.by_label.insert(label.to_owned(), index);
        // There is now less room for each of the others.
        let steps = self.steps_per_track();
        let finished = self.tracks.iter_mut().map(|track| &mut track.timeline);
        let open = self.file.targets.iter_mut().map(|target| &mut target.timeline);
        finished.chain(open).for_each(|timeline| timeline.limit_steps(steps));
        Ok(index)
    }

    fn steps_per_track(&self) -> usize {
        (MAX_STEPS_IN_ALL / (self.tracks.len() + self.file.targets.len()))
            .clamp(MIN_STEPS, MAX_STEPS)
    }

    /// Makes the totals of a target lower bounds, because its recording stops before it did.
    pub fn mark_cut_short(&mut self, label: &str) {
        if let Some(&index) = self.file.by_label.get(label)
            && self.file.targets[index].has_readings
        {
            let stated = self.file.targets[index].stated.get_or_insert_default();
            stated.complete = false;
            stated.mark_cut_short();
            stated.incomplete_reason = Some(CUT_SHORT.to_owned());
        }
    }

    /// Ends the current file, whose printable name is `name`.
    pub fn end_file(&mut self, name: &str) -> Result<()> {
        let file = std::mem::take(&mut self.file);
        let before = self.tracks.len();
        for mut target in file.targets {
            if let Some(down_s) = target.stated.as_ref().and_then(|stated| stated.down_s) {
                target.summarizer.add_downtime(down_s);
            }
            let mut summary = match (target.summarizer.summary(), target.stated) {
                (Some(mut summary), Some(stated)) => {
                    summary.exit_code = stated.exit_code;
                    summary.left_running = stated.left_running;
                    carry_over(&mut summary, stated);
                    summary
                }
                (Some(summary), None) => summary,
                (None, Some(summary)) if !self.takes_parts => summary,
                (None, _) => continue,
            };
            let statistics = file.statistics.get(&summary.target);
            if let Some(statistics) = statistics {
                summary.over_budget.clone_from(&statistics.over_budget);
            }
            if self.takes_parts {
                target.timeline.end_processes_with_the_steps();
            }
            let launches = file.launches.get(&summary.target).copied().unwrap_or(0);
            self.tracks.push(Track {
                file: name.to_owned(),
                file_index: self.files,
                machine: file.machine.clone(),
                cpus: file.cpus,
                origin: file.origin,
                recording_start: file.recording_start.or(file.origin),
                is_part: self.takes_parts,
                is_private: file.is_private,
                is_machine: target.is_machine,
                is_listed_tree: target.is_listed_tree,
                launches,
                runs_seen: target.runs_seen,
                name: target.name,
                spikes: target.spikes.finish(),
                summary,
                runs: target.runs,
                run_ends: target.run_ends,
                has_statistics: statistics.is_some(),
                commands: target.summarizer.commands().clone(),
                outline: target.summarizer.outline().to_vec(),
                timeline: target.timeline,
                sizer: target.sizer,
                restarts: target.restarts,
            });
        }
        self.files += 1;
        if self.tracks.len() == before {
            bail!("it has no readings: record for at least one interval");
        }
        Ok(())
    }

    pub fn into_tracks(self) -> Vec<Track> {
        self.tracks
    }
}

impl File {
    /// Seconds from the start of the recording. Without a start line, that is where the first
    /// window began.
    fn seconds_to(&mut self, time: Timestamp, window_s: f64) -> f64 {
        let origin = self.origin.get_or_insert_with(|| window_start(time, window_s));
        time.duration_since(*origin).as_secs_f64()
    }
}

/// Takes from a summary line what sampling cannot see: the OS's own peak memory, time that
/// turned out to be missing only at the end, and the verdict on a budget.
fn carry_over(summary: &mut Summary, stated: Summary) {
    keep_highest(summary, &stated);
    if stated.cut_short {
        summary.mark_cut_short();
    }
    if let Some(exceeded) = stated.over_budget {
        let all = summary.over_budget.get_or_insert_default();
        all.extend(exceeded);
        all.sort();
        all.dedup();
    }
    if !stated.complete {
        summary.complete = false;
        summary.incomplete_reason = stated.incomplete_reason.or(summary.incomplete_reason.take());
    }
}

/// About how much memory a summary takes.
fn bytes_of(summary: &Summary) -> usize {
    let mut bytes = size_of::<Summary>() + summary.target.len();
    for row in summary.by.iter().flatten() {
        bytes += size_of::<Row>() + row.label().len();
    }
    for step in summary.steps.iter().flatten() {
        bytes += size_of::<Step>() + step.name.len() + bytes_of_words(step.command.as_deref());
    }
    bytes
}

fn shorten_names(target: &mut String, rows: Option<&mut [Row]>) {
    let names = rows.into_iter().flatten().filter_map(|row| row.name.as_mut());
    for name in names.chain([target]).filter(|name| name.len() > MAX_NAME_BYTES) {
        *name = format!("{}..", &name[..name.floor_char_boundary(MAX_NAME_BYTES - 2)]);
    }
}
