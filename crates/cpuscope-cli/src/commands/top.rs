//! `cpuscope top`: every process, busiest first.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use cpuscope::{By, Source, Target};

use crate::args::{Output, RecordTo, values};
use crate::failure::Failure;
use crate::messages::say;
use crate::output::listing::{Grouping, Listing, MACHINE, MachineRecording};
use crate::output::recorder::Recorder;
use crate::output::summary_line;
use crate::record::Summary;
use crate::sampling::{Next, OnFailure, Round, Session};
use crate::scale::Scale;
use crate::tui::top::{TopModel, TopOptions, TopView};
use crate::tui::{Events, Screen, worker};

const EXAMPLES: &str = "\
--record keeps the machine as one target, by program, in under 100 MB a day at the default interval.
Without a terminal it prints no lists, unless --format asks for them.

Examples:
  cpuscope top                                         type to filter; Enter opens a graph
  cpuscope top --by program                            each program, with its processes summed
  cpuscope top --count 1 --rows 10 --commands | cat    the busiest, once, with their arguments
  cpuscope top --count 1 --format json                 a reading of each process
  cpuscope top --record night.jsonl --duration 12h     to ask `cpuscope report` who made a spike";

/// List every process, busiest first
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("scale", |scale| scale.hide_possible_values(true).help("What is 100%: core or machine")))]
#[command(mut_arg("record", |record| record.help("Write the machine's use by program to FILE, for `cpuscope report`")))]
pub struct Args {
    /// The time between lists
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = values::interval, allow_hyphen_values = true)]
    pub interval: Duration,

    /// Stop after N lists
    #[arg(long, value_name = "N", value_parser = values::count, allow_hyphen_values = true)]
    pub count: Option<u64>,

    /// Stop after this long
    #[arg(long, value_name = "DURATION", value_parser = values::interval, allow_hyphen_values = true)]
    pub duration: Option<Duration>,

    /// Show each process with its descendants
    #[arg(long)]
    pub tree: bool,

    /// What a row stands for
    #[arg(long, value_name = "WHAT", default_value = "process", value_parser = by_parser())]
    pub by: By,

    /// Show the arguments of each process, which may hold secrets
    #[arg(long)]
    pub commands: bool,

    /// Force a source of CPU time; `cpuscope doctor` lists them
    #[arg(long, value_name = "NAME", default_value_t)]
    pub source: Source,

    #[command(flatten)]
    pub output: Output,

    /// How many rows to show in text, or `all`
    #[arg(long, value_name = "N", default_value = "all", value_parser = values::count_or_all, allow_hyphen_values = true, help_heading = "Output")]
    pub rows: usize,

    #[command(flatten)]
    pub record: RecordTo,
}

fn by_parser() -> impl TypedValueParser<Value = By> {
    PossibleValuesParser::new([By::Process, By::Program].map(By::name)).try_map(|name| name.parse())
}

impl Args {
    fn grouping(&self) -> Result<Grouping, Failure> {
        match (self.by, self.tree) {
            (By::Program, true) => Err(Failure::usage(
                "trees overlap, so they cannot be summed by program; drop --tree or --by program",
            )),
            (By::Program, false) if self.commands => Err(Failure::usage(
                "a program has no one list of arguments; drop --commands or --by program",
            )),
            (By::Program, false) => Ok(Grouping::Program),
            (_, true) => Ok(Grouping::Tree),
            (_, false) => Ok(Grouping::Process),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.output.scale == Scale::Limit {
        bail!(Failure::usage(
            "top does not read the limit of each process; use --scale core or machine, or `cpuscope watch PID`"
        ));
    }
    let grouping = args.grouping()?;
    let recorder = Recorder::open(&args.record, false)?;
    let is_live = args.output.format.is_none() && Screen::is_usable();
    // The live list has a key that shows the arguments, so it keeps them, in memory only.
    let builder = Target::every_process().counter().commands(args.commands || is_live);
    let by = if recorder.is_some() { By::Program } else { By::None };
    let counter = builder.by(by).source(args.source).build()?;
    let mut session =
        Session::new(vec![MACHINE.into()], vec![counter], args.interval, cpuscope::By::None)?;
    session.stop_on_signals()?;
    session.stop_after(args.duration);
    session.stop_after_readings(args.count);
    let recording = match recorder {
        Some(recorder) => Some(MachineRecording::start(recorder, &session.start)?),
        None => None,
    };

    let summary = if is_live && let Some(screen) = Screen::open() {
        draw(&args, grouping, session, recording, screen)?
    } else {
        print(&args, grouping, session, recording)?
    };
    if let Some(summary) = summary {
        say(summary_line::render(&summary, None));
    }
    Ok(ExitCode::SUCCESS)
}

fn print(
    args: &Args,
    grouping: Grouping,
    mut session: Session,
    recording: Option<MachineRecording>,
) -> Result<Option<Summary>> {
    // A recording is left running, and its lists would fill a log fifty times as fast as it grows.
    let prints_lists = recording.is_none() || args.output.format.is_some();
    let mut listing = Listing::new(args.output, grouping, args.rows);
    sample(&mut session, recording, |round| {
        for failed in round.failed_reads().filter(|failed| failed.is_first) {
            say(format_args!("{}; trying again", failed.error));
        }
        if prints_lists && let Some(everyone) = round.usages.first() {
            listing.print(everyone, &mut std::io::stdout())?;
        }
        Ok(())
    })
}

/// Samples on another thread, while this one shows the list.
fn draw(
    args: &Args,
    grouping: Grouping,
    session: Session,
    recording: Option<MachineRecording>,
    screen: Screen,
) -> Result<Option<Summary>> {
    let options = TopOptions {
        grouping,
        scale: args.output.scale,
        shows_commands: args.commands,
        most_rows: args.rows,
        is_recording: recording.is_some(),
        source: args.source,
        interval: args.interval,
    };
    let events = Events::default();
    let (feed, worker) =
        worker::spawn(session, TopModel::default(), events.waker(), |session, poster| {
            sample(session, recording, |round| {
                poster.post(round);
                Ok(())
            })
        })?;
    let mut view = TopView::new(feed, options, events.waker());
    let shown = events.show(&mut view, screen);
    // Dropping the view stops the worker.
    drop(view);
    let (sampled, _session) = worker.join();
    let summary = sampled?;
    shown?;
    Ok(summary)
}

/// Runs the session, and fails if it ended on a failed read. Each round goes to the recording, and
/// then to `show`. Returns the summary of the recording.
fn sample(
    session: &mut Session,
    mut recording: Option<MachineRecording>,
    mut show: impl FnMut(Round) -> Result<()>,
) -> Result<Option<Summary>> {
    let sampled = session.run(OnFailure::RetryForAWhile, |round| {
        if let Some((recording, everyone)) = recording.as_mut().zip(round.usages.first()) {
            recording.add(everyone)?;
        }
        show(round)?;
        Ok(Next::Continue)
    });
    // Whatever ended the session, the recording gets its summary.
    let failure = session.unresolved_failure(0);
    let summary = match recording {
        Some(recording) => recording.finish(failure)?,
        None => None,
    };
    sampled?;
    match failure {
        Some(error) => Err(error.clone().into()),
        None => Ok(summary),
    }
}
