//! `cpuscope watch`: continuous readings.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::args::{
    Detail, Format, Output, Reach, RecordTo, Rows, TargetArg, TargetKind, Targets, Verbose, values,
};
use crate::doc::{self, Block, Measured, Style};
use crate::facts::Title;
use crate::failure::status_for;
use crate::messages::{Once, say};
use crate::output::recorder::Recorder;
use crate::output::table::Layout;
use crate::output::{Sink, stdout_sink};
use crate::record::{Line, Reading};
use crate::sampling::{BusyChildren, Next, Observation, OnFailure, Opened, Round, Session};
use crate::summary::Summarizer;
use crate::tui::watch::{LiveView, Mode, Settings, ViewTargets};
use crate::tui::{Events, Screen, worker};

const EXAMPLES: &str = "\
Examples:
  cpuscope watch 1234                                 a live graph
  cpuscope watch make --tree --by program             a build, and who uses its time
  cpuscope watch nginx --tree --follow --record f     across restarts, for `cpuscope report`
  cpuscope watch 1234 --interval 10ms --format csv    a hundred readings a second";

/// Take readings until the targets exit or you press Ctrl-C
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The time between readings
    #[arg(long, value_name = "DURATION", default_value = "500ms", value_parser = values::interval, allow_hyphen_values = true)]
    pub interval: Duration,

    /// Stop after this long
    #[arg(long, value_name = "DURATION", value_parser = values::interval, allow_hyphen_values = true)]
    pub duration: Option<Duration>,

    /// Stop after N readings of each target
    #[arg(long, value_name = "N", value_parser = values::count, allow_hyphen_values = true)]
    pub count: Option<u64>,

    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub reach: Reach,
    #[command(flatten)]
    pub detail: Detail,

    /// With --tree: keep the arguments of each process, which can hold secrets
    #[arg(long, requires = "tree", help_heading = "Detail")]
    pub commands: bool,

    #[command(flatten)]
    pub output: Output,

    /// How many rows of the breakdown to show, or `all` [default: 10, or what suits the screen]
    #[arg(long, value_name = "N", value_parser = values::count_or_all, allow_hyphen_values = true, help_heading = "Output")]
    pub rows: Option<usize>,

    #[command(flatten)]
    pub verbose: Verbose,
    #[command(flatten)]
    pub record: RecordTo,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let targets = args.targets.list()?;
    let is_live = args.output.format.is_none() && Screen::is_usable();
    // A pattern is a part of a command line, and it labels every line.
    let has_pattern = targets.iter().any(|target| target.kind == TargetKind::Match);
    let recorder = Recorder::open(&args.record, args.commands || has_pattern)?;
    let Args { reach, interval, mut detail, .. } = args;
    let rows = args.rows.map_or_else(Rows::default, |most| Rows { most });
    // Nobody can ask a recording afterwards who used the time of a tree, unless it has rows.
    let has_unasked_rows = recorder.is_some() && reach.tree && detail.by.is_none();
    if has_unasked_rows {
        detail.by = Some(cpuscope::By::Program);
    }
    let mut view_targets = None;
    if is_live {
        view_targets = Some(ViewTargets::pin(&targets, reach.follow, detail.source, interval));
        // A recording must not hold the detail of the view. Without one, this session can also
        // measure that detail, which saves the view a session of its own.
        if recorder.is_none() {
            detail = Mode::for_view(reach.tree, detail.by, detail.why).detail(detail.source);
        }
    } else if args.rows.is_some() && args.output.is_for_people() {
        // These are the rows that the live view would show.
        detail.by = Some(Mode::for_view(reach.tree, detail.by, detail.why).by);
    }
    detail.commands = args.commands;
    detail.has_children_hint = view_targets.is_none() && args.output.is_for_people();
    let opened = Opened::new(&targets, reach, detail);
    opened.say_problems();
    if opened.counters.is_empty() {
        return Ok(opened.status().into());
    }
    // The view would cover the messages above, so it repeats the first.
    let warning = opened.problems().next();
    let layout = Layout {
        is_verbose: args.verbose.is_on,
        ..Layout::new(&opened.targets, opened.names(), reach, detail, rows)
    };
    let mut watch =
        Watch::new(&opened, reach, interval, recorder, Style::for_terminal(rows, args.verbose));
    watch.has_details = args.verbose.is_on || args.commands;

    let mut session = opened.start(interval)?;
    session.stop_on_signals()?;
    session.stop_after(args.duration);
    session.stop_after_readings(args.count);
    if let Some(view_targets) = view_targets
        && let Some(screen) = Screen::open()
    {
        let mode = Mode { tree: reach.tree, by: detail.by.unwrap_or_default(), why: detail.why };
        let settings = Settings {
            most_rows: args.rows,
            is_verbose: args.verbose.is_on,
            is_recording: args.record.record.is_some(),
            warning,
            ..Settings::new(mode, args.output.scale)
        };
        draw(&args, watch, session, view_targets, settings, screen)
    } else {
        watch.has_details |= args.output.is_for_people();
        let mut sink = stdout_sink(args.output, layout);
        // JSON is the same as the recording. In a table, rows would be lines that nobody expects.
        if has_unasked_rows && args.output.format != Some(Format::Json) {
            sink = Box::new(WithoutRows(sink));
        }
        watch.sinks.push(sink);
        print(watch, session)
    }
}

/// Passes readings on without their rows.
struct WithoutRows(Box<dyn Sink + Send>);

impl Sink for WithoutRows {
    fn line(&mut self, line: &Line) -> io::Result<()> {
        let Line::Reading(reading) = line else { return self.0.line(line) };
        self.0.line(&Line::Reading(Reading { by: None, ..reading.clone() }))
    }
}

fn print(watch: Watch, mut session: Session) -> Result<ExitCode> {
    let labels = session.start.targets.clone();
    let mut waiting = Once::default();
    let mut is_hint_given = false;
    let ending = watch.run(&mut session, |round| {
        BusyChildren::hint_once(&round.busy_children, &mut is_hint_given);
        for (index, observation) in &round.observations {
            let label = &labels[*index];
            match observation {
                Observation::Absent => waiting.say(format!("waiting for {label}")),
                Observation::Failed(failed) if failed.is_last => {
                    say(format_args!("{label}: giving up, as reads keep failing"));
                }
                Observation::Failed(failed) if failed.is_first => {
                    say(format_args!("{label}: {}; trying again", failed.error));
                }
                _ => {}
            }
        }
    });
    ending.report()
}

/// Samples on another thread, while this one shows the view.
fn draw(
    args: &Args,
    watch: Watch,
    session: Session,
    mut targets: ViewTargets,
    settings: Settings,
    screen: Screen,
) -> Result<ExitCode> {
    let events = Events::default();
    let model = targets.adopt(&session);
    // The worker also finishes the recording, which therefore never waits for a blocked terminal.
    let (feed, worker) = worker::spawn(session, model, events.waker(), |session, poster| {
        watch.run(session, |round| poster.post(round))
    })?;
    let mut view = LiveView::new(targets, feed, args.detail, settings, events.waker());
    let shown = events.show(&mut view, screen);
    // Dropping the view stops the worker. Its session is kept, as it holds the signal handlers.
    drop(view);
    let (ending, _session) = worker.join();
    let status = ending.report()?;
    shown?;
    Ok(status)
}

/// Passes the lines of a session to the sinks, and ends them with a summary of each target.
struct Watch {
    sinks: Vec<Box<dyn Sink + Send>>,
    targets: Vec<WatchedTarget>,
    style: Style,
    /// Whether each summary has more than its answer. The live view and data already show the rest.
    has_details: bool,
    status: u8,
}

struct WatchedTarget {
    /// The name of its process in the latest reading.
    name: Option<String>,
    summarizer: Summarizer,
    /// It is a unit or a container, which may well start again, and is not followed.
    ends_at_a_restart: bool,
    has_exited: bool,
}

/// What a watch prints at its end. It is held back until the live view has left the terminal.
struct Ending {
    messages: Vec<String>,
    /// The summary of each target.
    blocks: Vec<Block>,
    status: Result<ExitCode>,
}

impl Ending {
    fn report(self) -> Result<ExitCode> {
        self.messages.iter().for_each(say);
        // If stderr is closed, there is nowhere left to say so.
        let _ = io::stderr().write_all(doc::text::write(&self.blocks).as_bytes());
        self.status
    }
}

impl Watch {
    fn new(
        opened: &Opened,
        reach: Reach,
        interval: Duration,
        recorder: Option<Recorder>,
        style: Style,
    ) -> Watch {
        let watched = |target: &TargetArg| WatchedTarget {
            name: None,
            summarizer: Summarizer::new(Some(interval.as_secs_f64())),
            ends_at_a_restart: !reach.follow
                && matches!(target.kind, TargetKind::Unit | TargetKind::Container),
            has_exited: false,
        };
        let targets = opened.targets.iter().map(watched).collect();
        let mut watch = Watch {
            sinks: Vec::new(),
            targets,
            style,
            has_details: false,
            status: opened.status(),
        };
        if let Some(recorder) = recorder {
            watch.sinks.push(Box::new(recorder));
        }
        watch
    }

    /// Runs the session to its end. Each round goes to the sinks, and then to `show`.
    fn run(mut self, session: &mut Session, show: impl FnMut(Round)) -> Ending {
        let sampled = self.sample(session, show);
        // Whatever ended the watch, the sinks that still work get the summaries.
        let mut messages = Vec::new();
        let mut blocks = Vec::new();
        let summarized = self.summarize(session, &mut messages, &mut blocks).map_err(Into::into);
        Ending { messages, blocks, status: sampled.and(summarized).map(|()| self.status.into()) }
    }

    fn sample(&mut self, session: &mut Session, mut show: impl FnMut(Round)) -> Result<()> {
        self.write(&Line::Start(session.start.clone()))?;
        // A failed read leaves its time to the next one.
        let mut covered_until = vec![Instant::now(); self.targets.len()];
        session.run(OnFailure::RetryForAWhile, |round| {
            for (index, observation) in &round.observations {
                let target = &mut self.targets[*index];
                let line = match observation {
                    Observation::Line(line) => line,
                    Observation::Absent => {
                        let since = std::mem::replace(&mut covered_until[*index], round.at);
                        target.summarizer.add_downtime((round.at - since).as_secs_f64());
                        continue;
                    }
                    Observation::Failed(_) => continue,
                };
                covered_until[*index] = round.at;
                target.has_exited |= observation.is_exit();
                target.summarizer.add_line(line);
                if let Line::Reading(reading) = line {
                    target.name.clone_from(&reading.name);
                }
                self.write(line)?;
            }
            show(round);
            Ok(Next::Continue)
        })
    }

    /// Writes the summary of each target, and adds its text to `blocks`.
    fn summarize(
        &mut self,
        session: &Session,
        messages: &mut Vec<String>,
        blocks: &mut Vec<Block>,
    ) -> io::Result<()> {
        let mut written = Ok(());
        for (index, label) in session.start.targets.iter().enumerate() {
            for line in session.open_processes(index) {
                self.targets[index].summarizer.add_line(&line);
                written = written.and(self.write(&line));
            }
            let failure = session.unresolved_failure(index);
            if let Some(error) = failure {
                self.status = status_for(error.kind());
                messages.push(format!("{label}: measuring stopped early: {error}"));
            }
            let target = &self.targets[index];
            if target.ends_at_a_restart && target.has_exited {
                messages.push(format!("{label} has stopped; --follow goes on across restarts"));
            }
            let Some(mut summary) = target.summarizer.summary() else {
                messages.push(format!("{label}: no readings"));
                continue;
            };
            if let Some(error) = failure {
                summary.mark_stopped_early(&error.to_string());
            }
            let mut measured = Measured::just_now(&summary, &target.summarizer);
            measured.title = Title::new(label, target.name.as_deref(), None).to_string();
            blocks.extend(if self.has_details {
                measured.blocks(self.style)
            } else {
                measured.answer()
            });
            written = written.and(self.write(&Line::Summary(summary)));
        }
        written
    }

    /// Gives the line to every sink, even after one has failed. Returns the first failure.
    fn write(&mut self, line: &Line) -> io::Result<()> {
        let mut written = Ok(());
        for sink in &mut self.sinks {
            written = written.and(sink.line(line));
        }
        written
    }
}
