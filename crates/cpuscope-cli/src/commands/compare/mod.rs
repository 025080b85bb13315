//! `cpuscope compare`: run two commands in turns, and tell which is cheaper.

mod labels;
mod progress;
mod turns;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cpuscope::By;

use super::run::job::{self, EachRun, Job, MOST_RUNS, Typed};
use super::run::printer::{self, Outcome, Printer};
use crate::args::{Detail, Rows, Verbose, values};
use crate::child::{Descriptors, Input};
use crate::doc::{Block, Phrase, Style};
use crate::facts::Figure;
use crate::failure::{FAILED, Failure, TIMED_OUT};
use crate::messages::say;
use crate::record::Summary;
use crate::report::compare::{self, gate};
use crate::statistics::Verdict;
use crate::summary::statistics_of;
use turns::{Plan, Turns};

const EXAMPLES: &str = "\
The commands run in turns, in a random order, until the answer is clear or --max-time is up.

Examples:
  cpuscope compare 'old/app' 'new/app'                    which is cheaper, and by how much?
  cpuscope compare 'gzip -6' 'gzip -9' --input big.log    each run reads the same file
  cpuscope compare 'make -j8' 'make -j8 O=3' --prepare 'make clean'
  cpuscope compare 'cd base && ./tests' 'cd new && ./tests' --warmup 1 --max-increase 5%
                                                          fail in CI if new is shown to cost more";

/// Only the totals are used, so readings are as far apart as they are by default in `run`.
const INTERVAL: Duration = Duration::from_millis(100);

/// Run two commands in turns, and tell which uses less CPU time
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell command to compare with
    #[arg(value_name = "BASE", value_hint = clap::ValueHint::CommandString)]
    base: OsString,

    /// The shell command to judge
    #[arg(value_name = "NEW", value_hint = clap::ValueHint::CommandString)]
    new: OsString,

    /// Run each exactly N times, instead of until the answer is clear
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(gate::MIN_RUNS as u64..=MOST_RUNS), allow_negative_numbers = true)]
    runs: Option<u64>,

    /// Give up on a clear answer after this long, but not before each has run 5 times
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration, allow_hyphen_values = true, conflicts_with = "runs")]
    max_time: Duration,

    /// Exit with 124 if NEW is shown to use more CPU time than BASE by over PERCENT
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, allow_hyphen_values = true)]
    max_increase: Option<f64>,

    #[command(flatten)]
    each_run: EachRun,

    /// What to call the commands: give it twice. Without it or --commands, no argument is shown
    #[arg(long, value_name = "LABEL", value_parser = job::label, help_heading = "Output")]
    name: Vec<String>,

    /// Show and compare the arguments of each process, which can hold secrets
    #[arg(long, help_heading = "Output")]
    commands: bool,

    /// What to print
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,

    /// Write the result to FILE instead of stdout
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,

    /// Let the commands write to stdout and stderr
    #[arg(long, help_heading = "Output")]
    show_output: bool,

    #[command(flatten)]
    rows: Rows,
    #[command(flatten)]
    verbose: Verbose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// For a pull request, or the summary of a CI job
    Markdown,
    /// A header, then a row for each run
    Csv,
    /// The summary of each run, the statistics of each command, and their comparison
    Json,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let lines = [args.base.as_os_str(), args.new.as_os_str()];
    if lines.iter().any(|line| line.to_string_lossy().trim().is_empty()) {
        return Err(Failure::usage("a command is empty; give two, each in quotes").into());
    }
    let labels = labels::of(lines, &args.name, args.commands)?;
    let input = match args.each_run.named_input() {
        Some(named) => named,
        None => Input::repeated_unless_terminal()?,
    };
    let descriptors = Descriptors::repeated(&lines.map(ToOwned::to_owned))?;
    let mut printer = open_output(&args)?;
    let jobs = [0, 1].map(|side| Job {
        typed: Typed::ForShell(lines[side]),
        label: labels[side].clone(),
        each_run: &args.each_run,
        input: &input,
        descriptors: &descriptors,
        shows_output: args.show_output,
        interval: INTERVAL,
        detail: Detail { by: Some(By::Program), commands: args.commands, ..Detail::default() },
    });
    let plan = Plan {
        warmups: args.each_run.warmup,
        runs: args.runs.map(|runs| runs as usize),
        max_time: args.max_time,
        limit: args.max_increase.map(|percent| percent / 100.0),
    };
    let turns = turns::take(&jobs, plan)?;
    conclude(&args, &turns, &mut printer)
}

/// Opens the file before any command starts, so that a bad path costs nothing.
fn open_output(args: &Args) -> Result<Printer> {
    let format = match args.format {
        Format::Text => printer::Format::Text,
        Format::Markdown => printer::Format::Markdown,
        Format::Csv => printer::Format::Csv,
        Format::Json => printer::Format::Json,
    };
    let path = args.output.as_deref().unwrap_or(Path::new("-"));
    let mut printer = Printer::open(Some(path), format, args.commands)?;
    printer.follows_output &= args.show_output;
    Ok(printer)
}

fn conclude(args: &Args, turns: &Turns, printer: &mut Printer) -> Result<ExitCode> {
    let Turns { tracks, method, .. } = turns;
    let comparison = gate::line(tracks, args.max_increase, *method);
    let verdict = args.max_increase.map(|limit| gate::judge_by(tracks, limit, *method));

    let mut style = Style::for_terminal(args.rows, args.verbose);
    style.unicode |= args.format == Format::Markdown;
    let answer = verdict.as_ref().map(|verdict| verdict.sentence.clone());
    let compare::Comparison { answer: mut blocks, details, .. } =
        compare::of_turns(tracks, answer, *method, style);
    let is_open = match args.max_increase.zip(comparison.low.zip(comparison.high)) {
        Some((limit, (low, high))) => (low..high).contains(&(limit / 100.0)),
        None => comparison.verdict == Verdict::Inconclusive,
    };
    if turns.ran_out_of_time && is_open {
        let time =
            Phrase::from("It ran out of time (").then(Figure::seconds(args.max_time.as_secs_f64()));
        blocks.push(Block::Sentence(time.then("); --max-time or --runs allows more.")));
    }
    blocks.extend(details);

    let runs: Vec<Summary> = tracks.iter().flat_map(|track| track.runs.clone()).collect();
    let statistics = tracks.iter().map(|track| statistics_of(&track.runs)).collect();
    let refusal = comparison.reason.clone();
    printer.print(Outcome {
        runs: &runs,
        statistics,
        comparison: Some(comparison),
        mean: None,
        blocks,
    })?;

    // The log of a CI job must show why it failed, wherever the result went.
    let is_shown = args.format == Format::Text && args.output.is_none();
    let (outcome, message) = match (verdict, refusal) {
        (Some(verdict), _) => (verdict.outcome, verdict.sentence.sentence()),
        (None, Some(reason)) => (gate::Outcome::CannotJudge, format!("cannot compare: {reason}")),
        (None, None) => return Ok(ExitCode::SUCCESS),
    };
    if !is_shown {
        say(message);
    }
    Ok(match outcome {
        gate::Outcome::Passed => ExitCode::SUCCESS,
        gate::Outcome::Exceeded => TIMED_OUT.into(),
        gate::Outcome::CannotJudge => FAILED.into(),
    })
}
