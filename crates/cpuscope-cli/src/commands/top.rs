//! `cpuscope top`: every process, busiest first.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use cpuscope::{By, Source, Target};

use crate::args::{Format, Output, RecordTo, Verbose, values};
use crate::doc::Measured;
use crate::facts::machine::{Grouping, Order};
use crate::failure::Failure;
use crate::messages::say;
use crate::output::listing::style::ListStyle;
use crate::output::listing::{MACHINE, MachineRecording, ReadingLists, TextLists};
use crate::output::recorder::Recorder;
use crate::record::Summary;
use crate::sampling::{Next, OnFailure, Round, Session};
use crate::scale::Scale;
use crate::tui::top::{TopModel, TopOptions, TopView};
use crate::tui::{Events, Screen, worker};

const EXAMPLES: &str = "\
--record keeps the machine as one target, in under 100 MB a day at the default interval.
Busy programs have their user, their unit and what started them; --commands adds their arguments.
Without a terminal it prints no lists, unless --format asks for them.

Examples:
  cpuscope top                                         type to filter; Enter opens a graph
  cpuscope top --by program                            each program, with its processes summed
  cpuscope top --by unit                               each service and container, against its limits
  cpuscope top --tree --sort memory                    which service holds the memory
  cpuscope top --count 1 --rows 10 --commands | cat    the busiest, once, with their arguments
  cpuscope top --count 1 --format json                 a reading of each process
  cpuscope top --record night.jsonl --duration 12h     to ask `cpuscope report` who made a spike";

/// List every process, busiest first
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("scale", |scale| scale.hide_possible_values(true).help("What is 100%: core or machine")))]
#[command(mut_arg("verbose", |verbose| verbose.help("Show every row, both scales, and the CPU time so far")))]
#[command(mut_arg("record", |record| record.help("Write the machine's use to FILE, for `cpuscope report`")))]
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

    /// Show each process with its descendants, indented below it
    #[arg(long)]
    pub tree: bool,

    /// What a row stands for [default: process; in a recording, program]
    #[arg(long, value_name = "WHAT", value_parser = by_parser())]
    pub by: Option<By>,

    /// What to order the rows by [default: cpu]
    #[arg(long, value_name = "KEY", value_enum)]
    pub sort: Option<Order>,

    /// Show and record the arguments of each process, which may hold secrets
    #[arg(long)]
    pub commands: bool,

    /// Force a source of CPU time; `cpuscope doctor` lists them
    #[arg(long, value_name = "NAME", default_value_t)]
    pub source: Source,

    #[command(flatten)]
    pub output: Output,

    /// How many rows a list has, or `all` [default: up to 20 in text, and otherwise all]
    #[arg(long, value_name = "N", value_parser = values::count_or_all, allow_hyphen_values = true, help_heading = "Output")]
    pub rows: Option<usize>,

    #[command(flatten)]
    pub verbose: Verbose,

    #[command(flatten)]
    pub record: RecordTo,
}

fn by_parser() -> impl TypedValueParser<Value = By> {
    PossibleValuesParser::new([By::Process, By::Program, By::Unit].map(By::name))
        .try_map(|name| name.parse())
}

/// Where the lists go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Lists {
    Live,
    Printed(Format),
    /// A recording is left running, and lists would fill a log fifty times as fast as it grows.
    None,
}

impl Args {
    fn lists(&self, has_screen: bool) -> Lists {
        match self.output.format {
            Some(format) => Lists::Printed(format),
            None if has_screen => Lists::Live,
            None if self.record.record.is_some() => Lists::None,
            None => Lists::Printed(Format::Text),
        }
    }

    /// Why these options cannot all be obeyed, if they cannot.
    fn conflict(&self, lists: Lists) -> Option<&'static str> {
        let is_by_program = self.by == Some(By::Program);
        let is_by_unit = self.by == Some(By::Unit);
        let is_for_programs = matches!(lists, Lists::Printed(format) if format != Format::Text);
        let has_every_scale = matches!(lists, Lists::Printed(Format::Csv | Format::Json));
        let has_scale = self.output.scale != Scale::Core;
        let only_shows_commands = self.commands && self.record.record.is_none();
        let shapes_lists = self.tree
            || self.sort.is_some()
            || self.rows.is_some()
            || self.verbose.is_on
            || has_scale;
        Some(if self.output.scale == Scale::Limit {
            "the rows of top have no limit in common; use --scale core or machine, or `cpuscope watch PID`"
        } else if is_by_unit && (self.tree || self.commands) {
            "--tree and --commands are for lists of processes; drop them or --by unit"
        } else if is_by_program && self.tree {
            "trees overlap, so they cannot be summed by program; drop --tree or --by program"
        } else if is_by_program && only_shows_commands {
            "a program has no one list of arguments; drop --commands or --by program"
        } else if is_for_programs && only_shows_commands {
            "this format has no place for arguments; drop --commands, or use text or --record"
        } else if is_for_programs && self.verbose.is_on {
            "--verbose adds only to text; drop it or --format"
        } else if has_every_scale && has_scale {
            "JSON and CSV have every scale; drop --scale"
        } else if lists == Lists::None && shapes_lists {
            "--tree, --sort, --rows, --scale and --verbose shape the lists, and --record prints none without a terminal; drop them, or add --format text"
        } else {
            return None;
        })
    }

    fn style(&self) -> ListStyle {
        let grouping = match (self.by, self.tree) {
            (Some(By::Program), _) => Grouping::Program,
            (Some(By::Unit), _) => Grouping::Unit,
            (_, true) => Grouping::Tree,
            (_, false) => Grouping::Process,
        };
        ListStyle {
            grouping,
            order: self.sort.unwrap_or_default(),
            scale: self.output.scale,
            is_verbose: self.verbose.is_on,
            most_rows: self.rows,
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let lists = args.lists(Screen::is_usable());
    if let Some(conflict) = args.conflict(lists) {
        bail!(Failure::usage(conflict));
    }
    let recorder = Recorder::open(&args.record, args.commands)?;
    // The live list has a key that shows the arguments, so it keeps them, in memory only.
    let builder = Target::every_process().counter().commands(args.commands || lists == Lists::Live);
    let by = if args.by == Some(By::Unit) { By::Unit } else { By::None };
    let counter = builder.by(by).source(args.source).build()?;
    let mut session = Session::new(vec![MACHINE.into()], vec![counter], args.interval, By::None)?;
    session.stop_on_signals()?;
    session.stop_after(args.duration);
    session.stop_after_readings(args.count);
    let mut recording = None;
    if let Some(recorder) = recorder {
        let by = if args.by == Some(By::Process) { Grouping::Process } else { Grouping::Program };
        recording = Some(MachineRecording::start(recorder, &session.start, by, args.commands)?);
    }

    let summary = if lists == Lists::Live
        && let Some(screen) = Screen::open()
    {
        draw(&args, session, recording, screen)?
    } else {
        print(&args, session, recording)?
    };
    if let Some(summary) = summary {
        say(Measured::new(&summary, Some(cpuscope::cpu_count())).headline().sentence());
    }
    Ok(ExitCode::SUCCESS)
}

fn print(
    args: &Args,
    mut session: Session,
    recording: Option<MachineRecording>,
) -> Result<Option<Summary>> {
    let prints_lists = args.lists(false) != Lists::None;
    let mut readings = ReadingLists::new(args.output.format.unwrap_or_default(), args.style());
    let mut text = TextLists::new(args.style());
    sample(&mut session, recording, |round| {
        for failed in round.failed_reads().filter(|failed| failed.is_first) {
            say(format_args!("{}; trying again", failed.error));
        }
        if prints_lists && let Some(everyone) = round.usages.first() {
            match &mut readings {
                Some(readings) => readings.print(everyone)?,
                None => text.print(everyone)?,
            }
        }
        Ok(())
    })
}

/// Samples on another thread, while this one shows the list.
fn draw(
    args: &Args,
    session: Session,
    recording: Option<MachineRecording>,
    screen: Screen,
) -> Result<Option<Summary>> {
    let options = TopOptions {
        style: args.style(),
        shows_commands: args.commands,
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
