//! The lines of recordings, reduced to one track for each target of each file.

use std::collections::HashMap;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::timeline::Timeline;
use crate::failure::Failure;
use crate::record::{
    Event, EventKind, Line, Reading, Row, Summary, is_pid, tidy_rows, window_start,
};
use crate::scale::{Capacity, Scale};
use crate::summary::{Summarizer, keep_highest};
use crate::text::{self, printable, truncate};

const MAX_TRACKS: usize = 1000;
/// Steps for one track, and for all together. They set the memory used and the size of the HTML.
const MAX_STEPS: usize = 8192;
const MAX_STEPS_IN_ALL: usize = 16384;
const MIN_STEPS: usize = 128;
/// A number of CPUs outside this range comes from a damaged line, or from dividing by zero.
const PLAUSIBLE_CORES: std::ops::Range<f64> = 1e-3..1e6;
/// Longer names are cut, so that memory is bounded whatever the file holds.
const MAX_NAME_BYTES: usize = 1024;

/// All that is kept of one target in one file.
#[derive(Clone, Debug)]
pub struct Track {
    /// The file's printable name, and its place among the arguments.
    pub file: String,
    pub file_index: usize,
    /// Such as "linux, 8 CPUs".
    pub machine: Option<String>,
    /// The moment that is zero on the timeline.
    pub origin: Option<Timestamp>,
    /// The name of the process, if the target is a PID.
    pub name: Option<String>,
    pub summary: Summary,
    pub outline: Vec<Option<f64>>,
    pub timeline: Timeline,
    pub restarts: u64,
}

impl Track {
    /// Not yet made printable.
    pub fn title(&self) -> String {
        self.summary.title(self.name.as_deref())
    }

    /// Facts about the recording that a summary line has no place for.
    pub fn notes(&self) -> Vec<(&'static str, String)> {
        let mut notes = Vec::new();
        if self.restarts > 0 {
            notes.push(("restarts", text::count(self.restarts)));
        }
        let Timeline { holes, holes_s, .. } = self.timeline;
        if holes > 0 {
            let (length, plural) = (text::seconds(holes_s), if holes == 1 { "" } else { "s" });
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

/// Takes the lines of one file after another.
#[derive(Debug)]
pub struct Collector {
    /// `None` if no picture is wanted.
    scale: Option<Scale>,
    tracks: Vec<Track>,
    files: usize,
    file: File,
}

#[derive(Debug, Default)]
struct File {
    origin: Option<Timestamp>,
    interval_s: Option<f64>,
    cpus: Option<u32>,
    machine: Option<String>,
    targets: Vec<Target>,
    by_label: HashMap<String, usize>,
}

#[derive(Debug, Default)]
struct Target {
    name: Option<String>,
    summarizer: Summarizer,
    timeline: Timeline,
    restarts: u64,
    has_readings: bool,
    /// The CPUs that are 100% on the chart, as last known.
    cores: Option<f64>,
    /// The summary line of the file. It has the exit code and the true peak memory, which the
    /// readings lack.
    stated: Option<Summary>,
}

impl Collector {
    pub fn new(scale: Option<Scale>) -> Collector {
        Collector { scale, tracks: Vec::new(), files: 0, file: File::default() }
    }

    pub fn add(&mut self, line: Line) -> Result<()> {
        match line {
            Line::Start(start) => {
                let cpus =
                    start.cpus.map(|n| format!(", {n} CPU{}", if n == 1 { "" } else { "s" }));
                self.file.machine = Some(format!(
                    "{}{}",
                    truncate(&printable(&start.os), 20),
                    cpus.unwrap_or_default()
                ));
                self.file.origin.get_or_insert(start.time);
                self.file.interval_s = Some(start.interval_s);
                self.file.cpus = start.cpus;
                Ok(())
            }
            Line::Reading(reading) => self.add_reading(reading),
            Line::Event(event) => self.add_event(event),
            Line::Summary(summary) => self.add_summary(summary),
            Line::Process(_) | Line::Statistics(_) => Ok(()),
        }
    }

    fn add_reading(&mut self, mut reading: Reading) -> Result<()> {
        shorten_names(&mut reading.target, reading.by.as_deref_mut());
        let index = self.index_of(&reading.target)?;
        let steps = self.steps_per_track();
        let at_s = self.file.seconds_to(reading.time, reading.window_s);
        let target = &mut self.file.targets[index];
        target.has_readings = true;
        if let Some(stated) = &mut target.stated {
            // Readings follow the summary, so its exit code is no longer that of the whole file.
            stated.exit_code = None;
        }
        if is_pid(&reading.target)
            && let Some(mut name) = reading.name.take()
        {
            shorten_names(&mut name, None);
            target.name = Some(name);
        }
        target.summarizer.set_interval(self.file.interval_s);
        target.summarizer.add(&reading);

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
        if self.scale.is_none() {
            reading.by = None;
        }
        target.timeline.add(&reading, at_s, cores, target.summarizer.is_partial(&reading));
        target.timeline.limit_steps(steps);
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
        let index = self.index_of(&summary.target)?;
        let target = &mut self.file.targets[index];
        if !target.has_readings {
            // It stands alone, as `run --format json` prints it. The next one is another run.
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
        self.file.targets.push(Target::default());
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

    /// Ends the current file, whose printable name is `name`.
    pub fn end_file(&mut self, name: &str) -> Result<()> {
        let file = std::mem::take(&mut self.file);
        let before = self.tracks.len();
        for target in file.targets {
            let summary = match (target.summarizer.summary(), target.stated) {
                (Some(mut summary), Some(stated)) => {
                    summary.exit_code = stated.exit_code;
                    carry_over(&mut summary, stated);
                    summary
                }
                (Some(summary), None) | (None, Some(summary)) => summary,
                (None, None) => continue,
            };
            self.tracks.push(Track {
                file: name.to_owned(),
                file_index: self.files,
                machine: file.machine.clone(),
                origin: file.origin,
                name: target.name,
                summary,
                outline: target.summarizer.outline().to_vec(),
                timeline: target.timeline,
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

/// Takes from a summary line what sampling cannot see: the OS's own peak memory, and time that
/// turned out to be missing only at the end.
fn carry_over(summary: &mut Summary, stated: Summary) {
    keep_highest(summary, &stated);
    if !stated.complete {
        summary.complete = false;
        summary.incomplete_reason = stated.incomplete_reason.or(summary.incomplete_reason.take());
    }
}

fn shorten_names(target: &mut String, rows: Option<&mut [Row]>) {
    let names = rows.into_iter().flatten().filter_map(|row| row.name.as_mut());
    for name in names.chain([target]).filter(|name| name.len() > MAX_NAME_BYTES) {
        *name = format!("{}..", &name[..name.floor_char_boundary(MAX_NAME_BYTES - 2)]);
    }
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
