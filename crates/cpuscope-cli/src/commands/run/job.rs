//! Running a command once and measuring it, as `run` and `compare` both do.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use cpuscope::{By, Launched, Launcher};

use super::handover::Handover;
use super::measurement::Measurement;
use crate::args::{Detail, TargetArg, pid_or_name};
use crate::child::{self, Descriptors, Input};
use crate::failure::{Failure, OURS_FAILED};
use crate::record::{Line, Summary, bounded_name};
use crate::text;

/// A label is at most this wide, because every line of a recording repeats it.
const LABEL_COLUMNS: usize = 80;

/// The summary of each run is kept until the last, and `report` reads no more than this many.
pub const MOST_RUNS: u64 = 10_000;

/// What goes with each run.
#[derive(Debug, clap::Args)]
pub struct EachRun {
    /// Run N times first, without measuring
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    pub warmup: u32,

    /// Run this shell command before each run, without measuring it
    #[arg(long, value_name = "CMD")]
    prepare: Option<OsString>,

    /// Give each run this file as its standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,

    /// Also wait for whatever the command leaves running
    #[arg(long)]
    wait_all: bool,

    /// Add a process that is already running, with its tree, such as a build daemon
    #[arg(long, value_name = "TARGET", value_parser = pid_or_name, allow_negative_numbers = true)]
    also: Vec<TargetArg>,
}

impl EachRun {
    /// The input that `--input` names, if it was given.
    pub fn named_input(&self) -> Option<Input> {
        self.input.clone().map(Input::Named)
    }
}

/// The command of a job, as the user gave it.
#[derive(Clone, Copy)]
pub enum Typed<'a> {
    Words(&'a [OsString]),
    ForShell(&'a OsStr),
}

impl Typed<'_> {
    fn command(self) -> Result<Command, Failure> {
        match self {
            Typed::Words(words) => child::command(words),
            Typed::ForShell(line) => child::shell(line),
        }
    }

    fn text(self) -> String {
        match self {
            Typed::Words(words) => {
                // The folder of the program may have spaces in its name.
                let program = words.first().and_then(|word| Path::new(word).file_name());
                let arguments = words.iter().skip(1).map(OsString::as_os_str);
                let words: Vec<&OsStr> = program.into_iter().chain(arguments).collect();
                words.join(OsStr::new(" ")).to_string_lossy().into()
            }
            Typed::ForShell(line) => line.to_string_lossy().into(),
        }
    }
}

/// A command, and how it is to be run and measured.
pub struct Job<'a> {
    pub typed: Typed<'a>,
    pub label: String,
    pub each_run: &'a EachRun,
    pub input: &'a Input,
    pub descriptors: &'a Descriptors,
    pub shows_output: bool,
    pub interval: Duration,
    pub detail: Detail,
}

/// One run of a job, after it has exited.
pub struct Run {
    pub command: Launched,
    pub exit_code: i32,
    /// `None` if there was no reading.
    pub summary: Option<Summary>,
    pub measurement: Measurement,
}

impl Job<'_> {
    /// `on_start` is called once the command has started, and `keep` with each line of its
    /// recording but the summary.
    pub fn run(&self, on_start: impl FnOnce(), keep: &mut dyn FnMut(&Line)) -> Result<Run> {
        self.prepare()?;
        let mut command = self.typed.command()?;
        self.direct_output(&mut command);
        self.input.give_to(&mut command)?;
        self.descriptors.rewind()?;
        let mut handover = Handover::new(&self.each_run.also);
        let (counter, command) = child::launch(self.launcher(), &mut command)?;
        on_start();

        // From here on, nothing that goes wrong may keep us from waiting for the command.
        let mut measurement = Measurement::new(self.interval);
        measurement.sample(self.label.clone(), counter, &command, self.detail, &mut |line| {
            handover.add(line);
            keep(line);
        });
        let status = command.wait().map_err(|it| Failure::new(OURS_FAILED, it.to_string()))?;
        let exit_code = child::exit_code(status);
        if !child::was_asked_to_end() {
            self.input.check()?;
        }

        let mut summary = measurement.summary(exit_code, command.peak_rss_bytes());
        if let Some(summary) = &mut summary {
            handover.mark(summary, &self.typed.text());
            if measurement.live_processes > 0 && !measurement.has_failed {
                summary.left_running = Some(measurement.live_processes);
            }
        }
        Ok(Run { command, exit_code, summary, measurement })
    }

    fn prepare(&self) -> Result<(), Failure> {
        let Some(line) = &self.each_run.prepare else { return Ok(()) };
        let mut command = child::shell(line)?;
        self.direct_output(&mut command);
        // It must not use up the input of the run.
        command.stdin(Stdio::null());
        let complaint = match crate::privilege::as_given(|| command.status()) {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => format!("--prepare failed with status {}", child::exit_code(status)),
            Err(cause) => format!("cannot run --prepare: {cause}"),
        };
        Err(Failure::new(OURS_FAILED, complaint + self.hint_at_output()))
    }

    /// The end of a message about a failure whose own words may have been thrown away.
    pub fn hint_at_output(&self) -> &'static str {
        if self.shows_output { "" } else { "; --show-output shows what it wrote" }
    }

    fn direct_output(&self, command: &mut Command) {
        if !self.shows_output {
            command.stdout(Stdio::null()).stderr(Stdio::null());
        }
    }

    fn launcher(&self) -> Launcher {
        let Detail { by, why, source, commands, .. } = self.detail;
        let mut launcher = Launcher::new()
            .by(by.unwrap_or(By::Program))
            .why(why)
            .source(source)
            .commands(commands)
            .wait_all(self.each_run.wait_all);
        for daemon in &self.each_run.also {
            launcher = launcher.also(daemon.target.clone());
        }
        launcher
    }
}

/// Cuts a label that we have made to the length that `--name` allows.
pub fn cut_label(label: &str) -> String {
    text::truncate(&bounded_name(label), LABEL_COLUMNS).into_owned()
}

/// Parses the value of `--name`.
pub fn label(text: &str) -> Result<String, String> {
    if text.trim().is_empty() || text::width(text) > LABEL_COLUMNS {
        return Err(format!("use 1 to {LABEL_COLUMNS} characters"));
    }
    Ok(text.to_owned())
}
