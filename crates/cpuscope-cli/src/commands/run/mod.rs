//! `cpuscope run`: launch a command and measure its tree.

mod budget;
mod handover;
pub(super) mod job;
mod measurement;
mod notes;
pub(super) mod printer;
mod progress;

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use crate::args::{Detail, RecordTo, Rows, Verbose, values};
use crate::child::{self, Descriptors, Input};
use crate::doc::{Block, Measured, Style};
use crate::failure::{Failure, OURS_FAILED, TIMED_OUT, USAGE, status_of};
use crate::messages::say;
use crate::output::recorder::Recorder;
use crate::record::Line;
use crate::scale::{Capacity, Scale};
use crate::summary::{Commands, statistics_of};
use crate::text;
use budget::{Budget, Used, Verdict};
use job::{EachRun, Job, MOST_RUNS, Run, Typed};
use measurement::Recording;
use printer::{Format, Outcome, Printer};
use progress::Progress;

const EXAMPLES: &str = "\
The summary goes to stderr, and the exit status is the command's own.

Examples:
  cpuscope run -- make -j8                           where does the build's time go?
  cpuscope run --commands -- make -j8                and which commands cost the most?
  cpuscope run --record build.jsonl -- cargo build   keep the readings for `cpuscope report`
  cpuscope run --also sccache -- cargo build         with the work that it hands to a daemon
  cpuscope run --repeat 10 -- ./bench                ten runs, with their median and range
  cpuscope run --max-cpu-time 2m -- ./tests          fail in CI if it costs more";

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

    /// Run it N times, and give the mean, the median and the range
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MOST_RUNS), allow_negative_numbers = true)]
    repeat: Option<u64>,

    #[command(flatten)]
    each_run: EachRun,

    #[command(flatten)]
    detail: Detail,

    /// Keep and show the arguments of the command and of each process, which can hold secrets
    #[arg(long, help_heading = "Detail")]
    commands: bool,

    /// What to call the command; without it or --commands, that is its program's name
    #[arg(long, value_name = "LABEL", value_parser = job::label, help_heading = "Output")]
    name: Option<String>,

    /// What to print
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,

    /// What is 100% in raw output and --max-mean
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    scale: Scale,

    /// Write the summary to FILE instead of stderr; `-` is stdout
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,

    #[command(flatten)]
    rows: Rows,
    #[command(flatten)]
    verbose: Verbose,
    #[command(flatten)]
    record: RecordTo,
    #[command(flatten)]
    budget: Budget,
}

/// One run of the command, with what the budgets make of it.
struct Judged {
    run: Run,
    /// The mean, on the scale that was asked for.
    mean: Option<f64>,
    verdicts: Vec<Verdict>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let count = args.repeat.unwrap_or(1);
    let warmups = args.each_run.warmup;
    let input = match args.each_run.named_input() {
        Some(named) => named,
        None if count > 1 || warmups > 0 => Input::repeated()?,
        None => Input::Inherited,
    };
    let descriptors = if count > 1 || warmups > 0 {
        Descriptors::repeated(&args.command)?
    } else {
        Descriptors::default()
    };
    let job = Job {
        typed: Typed::Words(&args.command),
        label: label_of(&args),
        each_run: &args.each_run,
        input: &input,
        descriptors: &descriptors,
        shows_output: true,
        interval: args.interval,
        detail: Detail { commands: args.commands, ..args.detail },
    };
    let (mut recording, mut printer) = open_outputs(&args).map_err(|error| {
        let status = if status_of(&error) == USAGE { USAGE } else { OURS_FAILED };
        Failure::new(status, format!("{error:#}"))
    })?;
    let mut progress = Progress::new(warmups, args.repeat);
    for _ in 0..warmups {
        progress.next_warmup();
        let run = job.run(|| {}, &mut |_| {})?;
        if run.exit_code != 0 {
            say(format_args!("a warm-up run failed with status {}", run.exit_code));
            child::exit_like(run.command, run.exit_code);
        }
        if child::was_asked_to_end() {
            return Err(Failure::new(OURS_FAILED, "a warm-up run was interrupted").into());
        }
    }

    let mut summaries = Vec::new();
    let mut means = Vec::new();
    let mut commands = Commands::default();
    let mut has_failed = false;
    let Judged { run: last, mean: last_mean, mut verdicts } = loop {
        progress.next_run(&summaries);
        let is_last = means.len() as u64 + 1 == count;
        let judged = run_once(&args, &job, &mut recording, is_last)?;
        let run = &judged.run;
        has_failed |= run.measurement.has_failed || run.summary.is_none();
        summaries.extend(run.summary.clone());
        means.push(judged.mean);
        commands.add_run(run.measurement.summarizer.commands());
        if run.exit_code != 0 || has_failed || is_last {
            break judged;
        }
    };

    // Runs that were cut short by a failure have no statistics, since they could pass for all.
    let is_repeated = args.repeat.is_some() && last.exit_code == 0 && !has_failed;
    let outcome = if is_repeated {
        let mut statistics = statistics_of(&summaries);
        let mean = means.iter().copied().sum::<Option<f64>>().map(|sum| sum / count as f64);
        verdicts = args.budget.judge(Used::on_average(&statistics, mean), args.scale);
        statistics.over_budget = budget::exceeded(&verdicts);
        recording.add(&Line::Statistics(statistics.clone()));
        let mut measured = Measured::of_runs(&summaries, Some(cpuscope::cpu_count()));
        measured.summary.over_budget.clone_from(&statistics.over_budget);
        measured.commands = Some(&commands);
        let blocks = blocks(&args, measured);
        Some(Outcome {
            runs: &summaries,
            statistics: vec![statistics],
            comparison: None,
            mean,
            blocks,
        })
    } else {
        if count > 1 {
            say(format_args!("stopped at run {} of {count}", means.len()));
        }
        last.summary.as_ref().map(|summary| Outcome {
            runs: std::slice::from_ref(summary),
            statistics: Vec::new(),
            comparison: None,
            mean: last_mean,
            blocks: blocks(&args, Measured::just_now(summary, &last.measurement.summarizer)),
        })
    };
    if let Some(Err(error)) = outcome.map(|outcome| printer.print(outcome)) {
        say(error);
        has_failed = true;
    }

    for message in verdicts.iter().filter_map(|verdict| verdict.message.as_ref()) {
        say(message);
    }
    let is_over_budget = verdicts.iter().any(|verdict| verdict.exceeded == Some(true));
    let is_unjudged = verdicts.iter().any(|verdict| verdict.exceeded.is_none());
    match last.exit_code {
        0 if is_over_budget => Ok(TIMED_OUT.into()),
        0 if is_unjudged || has_failed || recording.has_failed => Ok(OURS_FAILED.into()),
        code => child::exit_like(last.command, code),
    }
}

fn blocks(args: &Args, measured: Measured) -> Vec<Block> {
    let mut style = Style::for_terminal(args.rows, args.verbose);
    style.unicode |= args.format == Format::Markdown;
    let mut blocks = measured.blocks(style);
    if !args.commands && args.format == Format::Text {
        blocks.extend(notes::offer_of_commands(&measured.summary));
    }
    blocks
}

/// Opens the files before the command starts, so that a bad path costs nothing.
fn open_outputs(args: &Args) -> Result<(Recording, Printer)> {
    if let (Some(output), Some(record)) = (&args.output, &args.record.record)
        && path::absolute(output)? == path::absolute(record)?
    {
        return Err(Failure::usage("--output and --record name the same file").into());
    }
    let recording = Recording::new(Recorder::open(&args.record, args.commands)?);
    Ok((recording, Printer::open(args.output.as_deref(), args.format, args.commands)?))
}

fn run_once(args: &Args, job: &Job, recording: &mut Recording, is_last: bool) -> Result<Judged> {
    let on_start = || {
        if is_last {
            let prints_to_stdout = args.output.as_ref().is_some_and(|path| path.as_os_str() == "-");
            child::release_descriptors(prints_to_stdout);
        }
    };
    let mut run = job.run(on_start, &mut |line| recording.add(line))?;

    // A run that a signal cut short would pass for a cheap one among the others.
    if args.repeat.is_some() && child::was_asked_to_end() {
        run.measurement.has_failed = true;
        if let Some(summary) = &mut run.summary {
            summary.mark_stopped_early("it was interrupted");
        }
    }

    let mut mean = None;
    let mut verdicts = Vec::new();
    if let Some(summary) = &mut run.summary {
        let capacity = Capacity::of_this_machine(run.measurement.summarizer.limits().mean_cores());
        mean = args.scale.convert(summary.mean_percent_of_core, capacity);
        verdicts = args.budget.judge(Used::in_run(summary, mean), args.scale);
        summary.over_budget = budget::exceeded(&verdicts);
        summary.arguments_left_out =
            args.name.is_none() && !args.commands && args.command.len() > 1;
        summary.more_runs = !is_last && run.exit_code == 0 && !run.measurement.has_failed;
        recording.add(&Line::Summary(summary.clone()));
    }
    Ok(Judged { run, mean, verdicts })
}

/// Arguments can hold secrets, and the label reaches every output. So it has none unless asked.
fn label_of(args: &Args) -> String {
    let program = Path::new(&args.command[0]);
    let label = match &args.name {
        Some(name) => name.clone(),
        None if args.commands => {
            let quoted = |word: &OsString| text::quoted(&word.to_string_lossy()).into_owned();
            args.command.iter().map(quoted).collect::<Vec<_>>().join(" ")
        }
        None => program.file_name().unwrap_or(program.as_os_str()).to_string_lossy().into_owned(),
    };
    job::cut_label(&label)
}
