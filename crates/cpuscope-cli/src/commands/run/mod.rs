//! `cpuscope run`: launch a command and measure its tree.

mod budget;
mod measurement;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cpuscope::{By, Launcher};

use crate::args::{Detail, Format, Output, RecordTo, values};
use crate::failure::{Failure, OURS_FAILED, TIMED_OUT, USAGE, status_of};
use crate::messages::say;
use crate::output::json::JsonSink;
use crate::output::recorder::Recorder;
use crate::output::{Sink, summary_csv, summary_text};
use crate::record::{Line, Summary, round_thousandths};
use crate::scale::Capacity;
use crate::{child, text};
use budget::Budget;
use measurement::Measurement;

const EXAMPLES: &str = "\
The summary goes to stderr, and the exit status is the command's own.

Examples:
  cpuscope run -- make -j8                           where does the build's time go?
  cpuscope run --record build.jsonl -- cargo build   keep the readings for `cpuscope report`
  cpuscope run --max-cpu-time 2m -- ./tests          fail in CI if it costs more";

/// The label is cut to this width, because every line of a recording repeats it.
const LABEL_COLUMNS: usize = 80;

/// Launch a command and measure it with all its descendants
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("by", |by| by.default_value("program")))]
pub struct Args {
    /// The command and its arguments; no shell reads them
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    /// The time between readings
    #[arg(long, value_name = "DURATION", default_value = "100ms", value_parser = values::interval, allow_hyphen_values = true)]
    interval: Duration,

    /// Also wait for whatever the command leaves running
    #[arg(long)]
    wait_all: bool,

    /// Always on here
    #[arg(long, hide = true)]
    tree: bool,

    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    record: RecordTo,
    #[command(flatten)]
    budget: Budget,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let recorder = Recorder::open(&args.record).map_err(|error| {
        let status = if status_of(&error) == USAGE { USAGE } else { OURS_FAILED };
        Failure::new(status, format!("{error:#}"))
    })?;
    let Detail { by, why, source, .. } = args.detail;
    let launcher = Launcher::new()
        .by(by.unwrap_or(By::Program))
        .why(why)
        .source(source)
        .wait_all(args.wait_all)
        .relay_signals(true);
    let (counter, command) = launcher
        .spawn(&mut child::command(&args.command)?)
        .map_err(|error| child::failure_to_launch(&error))?;

    // From here on, nothing that goes wrong may keep us from waiting for the command.
    let warnings = counter.warnings().to_vec();
    let mut measurement = Measurement::new(args.interval, recorder);
    measurement.sample(label_of(&args.command), counter, &command, args.detail.has_rows());
    let status = command.wait().map_err(|error| Failure::new(OURS_FAILED, error.to_string()))?;
    let code = child::exit_code(status);

    let mut verdicts = Vec::new();
    if let Some(summary) = measurement.finish(code, command.peak_rss_bytes()) {
        let scale = args.output.scale;
        let capacity = Capacity::of_this_machine(measurement.summarizer.limits().mean_cores());
        let mean = scale.convert(summary.mean_percent_of_core, capacity);
        // If stderr is closed, there is nowhere left to say so.
        let _ = print(args.output, &summary, mean, &measurement, &warnings);
        verdicts = args.budget.judge(&summary, mean, scale);
    }
    for message in verdicts.iter().filter_map(|verdict| verdict.message.as_ref()) {
        say(message);
    }
    let is_over_budget = verdicts.iter().any(|verdict| verdict.exceeded == Some(true));
    let is_unjudged = verdicts.iter().any(|verdict| verdict.exceeded.is_none());
    match code {
        0 if is_over_budget => Ok(TIMED_OUT.into()),
        0 if is_unjudged || measurement.has_failed => Ok(OURS_FAILED.into()),
        _ => child::exit_like(command, code),
    }
}

fn label_of(command: &[OsString]) -> String {
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    text::truncate(&words.join(" "), LABEL_COLUMNS).into_owned()
}

/// Prints the summary to stderr. `mean` is on the scale that was asked for.
fn print(
    options: Output,
    summary: &Summary,
    mean: Option<f64>,
    measurement: &Measurement,
    warnings: &[String],
) -> io::Result<()> {
    let mut out = io::stderr().lock();
    match options.format.unwrap_or_default() {
        Format::Json => JsonSink::new(out).line(&Line::Summary(summary.clone())),
        Format::Csv => summary_csv::write(out, summary),
        Format::Raw => {
            // A bare number cannot be marked as a lower bound, so that is said apart from it.
            if let Some(reason) = &summary.incomplete_reason {
                say(format_args!("the command may have used more than is shown: {reason}"));
            }
            match mean {
                Some(mean) => writeln!(out, "{}", round_thousandths(mean)),
                None => Ok(()),
            }
        }
        Format::Text => {
            let mut notes = Vec::new();
            let left = measurement.live_processes;
            if left > 0 && !measurement.has_failed {
                let note =
                    format!("{left} still running, counted up to now; --wait-all waits for them");
                notes.push(("left behind", note));
            }
            notes.extend(warnings.iter().map(|warning| ("note", warning.clone())));
            let outline = measurement.summarizer.outline();
            write!(
                out,
                "\n{}",
                summary_text::render_with(summary, notes, outline, text::unicode_ok())
            )
        }
    }
}
