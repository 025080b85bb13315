//! `cpuscope run`: launch a command and measure its tree.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cpuscope::{By, Counter, Launched, Launcher};

use crate::args::{Detail, Format, Output, Record, Scale, values};
use crate::budget::Budget;
use crate::failure::{Failure, OURS_FAILED, TIMED_OUT, USAGE, status_of};
use crate::messages::{Once, say};
use crate::output::json::JsonSink;
use crate::output::{summary_csv, summary_text};
use crate::record::{Line, Reading, Summary, round_thousandths};
use crate::recorder::Recorder;
use crate::session::{Session, Update};
use crate::sink::Sink;
use crate::summary::Summarizer;
use crate::{child, text};

const EXAMPLES: &str = "\
The summary goes to stderr, and the exit status is the command's own.

Examples:
  cpuscope run -- make -j8                           where does the build's time go?
  cpuscope run --record build.jsonl -- cargo build   keep the readings for `cpuscope report`
  cpuscope run --max-cpu-time 2m -- ./tests          fail in CI if it costs more";

/// The label is repeated in every line of a recording.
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
    record: Record,
    #[command(flatten)]
    budget: Budget,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let recorder = args.record.open().map_err(|error| {
        let status = if status_of(&error) == USAGE { USAGE } else { OURS_FAILED };
        Failure::new(status, format!("{error:#}"))
    })?;
    let Detail { by, why, source } = args.detail;
    let launcher = Launcher::new().by(by.unwrap_or(By::Program)).why(why).source(source);
    let (counter, command) = (launcher.wait_all(args.wait_all).relay_signals(true))
        .spawn(&mut child::command(&args.command)?)
        .map_err(|error| child::failure_to_launch(&error))?;

    // From here on, nothing that goes wrong may keep us from waiting for the command.
    let warnings = counter.warnings().to_vec();
    let mut tally = Tally::new(&args, recorder);
    if let Err(error) = tally.measure(&args, counter, &command) {
        tally.fail(format!("{error:#}"));
    }
    let code = child::exit_code(
        command.wait().map_err(|error| Failure::new(OURS_FAILED, error.to_string()))?,
    );
    let over_budget = tally.conclude(&args, code, command.peak_rss_bytes(), &warnings);
    match code {
        0 if over_budget => Ok(TIMED_OUT.into()),
        0 if tally.failed => Ok(OURS_FAILED.into()),
        _ => child::exit_like(command, code),
    }
}

struct Tally {
    recorder: Option<Recorder>,
    summarizer: Summarizer,
    last: Option<Reading>,
    /// The CPU seconds that the limit allowed, unless it was ever unknown.
    allowed_s: Option<f64>,
    /// Why the readings stop short of the command's end, if they do.
    cut_short: Option<String>,
    failed: bool,
    complaints: Once,
}

impl Tally {
    fn new(args: &Args, recorder: Option<Recorder>) -> Tally {
        let summarizer = Summarizer::new(Some(args.interval.as_secs_f64()));
        Tally {
            recorder,
            summarizer,
            last: None,
            allowed_s: Some(0.0),
            cut_short: None,
            failed: false,
            complaints: Once::default(),
        }
    }

    fn fail(&mut self, message: String) {
        self.failed = true;
        self.complaints.say(format!("{message}; the command carries on"));
        self.cut_short = Some(message);
    }

    fn record(&mut self, line: &Line) {
        if let Some(Err(error)) = self.recorder.as_mut().map(|recorder| recorder.line(line)) {
            say(format_args!("{error}, and the command carries on"));
            (self.recorder, self.failed) = (None, true);
        }
    }

    fn measure(&mut self, args: &Args, counter: Counter, command: &Launched) -> Result<()> {
        let words: Vec<_> = args.command.iter().map(|word| word.to_string_lossy()).collect();
        let label = text::truncate(&words.join(" "), LABEL_COLUMNS).into_owned();
        let mut session =
            Session::new(vec![label], vec![counter], args.interval, args.detail.has_rows())?;
        self.record(&Line::Start(session.start.clone()));
        while let Some(updates) = session.next_updates()? {
            for (_, update) in updates {
                match update {
                    Update::Line(line) => {
                        self.record(&line);
                        if let Line::Reading(reading) = line {
                            self.summarizer.add(&reading);
                            let allowed_s =
                                reading.limit_cores.map(|cores| cores * reading.window_s);
                            self.allowed_s = self.allowed_s.zip(allowed_s).map(|(a, b)| a + b);
                            self.last = Some(reading);
                        }
                    }
                    Update::Failed(error) if !matches!(command.try_wait(), Ok(None)) => {
                        return Err(error.into());
                    }
                    // The next reading that succeeds covers this one's time too.
                    Update::Failed(error) => self.complaints.say(format!("{error}; trying again")),
                    Update::Absent => {}
                }
            }
        }
        Ok(())
    }

    /// Prints the summary and the verdicts. Returns whether a budget was exceeded.
    fn conclude(
        &mut self,
        args: &Args,
        code: i32,
        peak_rss_bytes: Option<u64>,
        warnings: &[String],
    ) -> bool {
        let Some(mut summary) = self.summarizer.summary() else { return false };
        summary.exit_code = Some(code);
        summary.peak_rss_bytes = summary.peak_rss_bytes.max(peak_rss_bytes);
        if let Some(cause) = &self.cut_short {
            (summary.complete, summary.incomplete_reason) =
                (false, Some(format!("measuring stopped early: {cause}")));
        }
        self.record(&Line::Summary(summary.clone()));
        let mean = self.mean_on(args.output.scale, &summary);
        // There is nowhere left to say that stderr is closed.
        let _ = self.print(args, &summary, mean, warnings);

        let verdicts = args.budget.judge(&summary, mean, args.output.scale);
        verdicts.iter().filter_map(|verdict| verdict.message.as_ref()).for_each(say);
        self.failed |= verdicts.iter().any(|verdict| verdict.exceeded.is_none());
        verdicts.iter().any(|verdict| verdict.exceeded == Some(true))
    }

    fn mean_on(&self, scale: Scale, summary: &Summary) -> Option<f64> {
        let cores = match scale {
            Scale::Core => 1.0,
            Scale::Machine => cpuscope::cpu_count().into(),
            Scale::Limit => self.allowed_s? / summary.duration_s,
        };
        Some(summary.mean_percent_of_core / cores)
    }

    fn print(
        &self,
        args: &Args,
        summary: &Summary,
        mean: Option<f64>,
        warnings: &[String],
    ) -> io::Result<()> {
        let mut out = io::stderr().lock();
        match args.output.format.unwrap_or_default() {
            Format::Json => JsonSink::new(out).line(&Line::Summary(summary.clone())),
            Format::Csv => summary_csv::write(out, summary),
            Format::Raw => {
                // A bare number has no room to say so.
                if let Some(reason) = &summary.incomplete_reason {
                    say(format_args!("the command may have used more than is shown: {reason}"));
                }
                mean.map_or(Ok(()), |mean| writeln!(out, "{}", round_thousandths(mean)))
            }
            Format::Text => {
                let left = self
                    .last
                    .as_ref()
                    .and_then(|last| last.processes)
                    .filter(|&left| left > 0 && !self.failed);
                let left = left.map(|left| {
                    (
                        "left behind",
                        format!(
                            "{left} still running, counted up to now; --wait-all waits for them"
                        ),
                    )
                });
                let notes = left
                    .into_iter()
                    .chain(warnings.iter().map(|warning| ("note", warning.clone())))
                    .collect();
                let report = summary_text::render_with(
                    summary,
                    notes,
                    self.summarizer.outline(),
                    text::unicode_ok(),
                );
                write!(out, "\n{report}")
            }
        }
    }
}
