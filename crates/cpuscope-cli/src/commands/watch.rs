//! `cpuscope watch`: continuous readings.

use std::io;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::args::{Detail, Output, Reach, Record, Targets, values};
use crate::failure::status_for;
use crate::messages::{Once, say};
use crate::output::summary_line;
use crate::output::table::Layout;
use crate::record::Line;
use crate::session::{Opened, Outage, Session, Update, Verdict};
use crate::sink::Sink;
use crate::summary::Summarizer;
use crate::tui::watch::{LiveView, Round, Shape, Subject};
use crate::tui::{Events, Screen, worker};

const EXAMPLES: &str = "\
Examples:
  cpuscope watch 1234                                 a live graph
  cpuscope watch make --tree --by program             a build, and who uses its time
  cpuscope watch nginx --follow --record web.jsonl    across restarts, for `cpuscope report`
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
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub record: Record,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let targets = args.targets.list()?;
    let recorder = args.record.open()?;
    let draws = args.output.format.is_none() && Screen::is_usable();
    let Args { reach, interval, mut detail, .. } = args;
    let subject = draws.then(|| Subject::pin(&targets, reach.follow, detail.source, interval));
    // A recording holds what was asked for. Without one, the view's detail needs no second session.
    if draws && recorder.is_none() {
        detail = Shape::shown(reach.tree, detail.by, detail.why).detail(detail.source);
    }
    let opened = Opened::new(&targets, reach, detail);
    let status = opened.complain();
    // The screen is about to cover those messages.
    let warning = opened.failures.first().map(ToString::to_string);
    let warning = warning.or_else(|| opened.warnings().next().cloned());
    if opened.counters.is_empty() {
        return Ok(status.into());
    }
    let layout = Layout { time: true, ..Layout::of(&opened, reach, detail) };
    let sinks = recorder.into_iter().map(|recorder| Box::new(recorder) as _).collect();

    let mut session = opened.start(interval, detail)?;
    session.sampler.stop_on_signals()?;
    if let Some(duration) = args.duration {
        session.sampler.stop_after(duration);
    }
    let mut watch = Watch::new(&session, sinks, args.count, status);
    if let Some(subject) = subject
        && let Some(screen) = Screen::open()
    {
        let shape = Shape { tree: reach.tree, by: detail.by.unwrap_or_default(), why: detail.why };
        return draw(&args, watch, session, (subject, shape), warning, screen);
    }
    watch.sinks.push(args.output.sink(layout));
    let mut waiting = Once::default();
    let labels = session.start.targets.clone();
    let outcome = watch.follow(&mut session, say, |updates| {
        for (index, update) in updates {
            if matches!(update, Update::Absent) {
                waiting.say(format!("waiting for {}", labels[index]));
            }
        }
    });
    let (messages, outcome) = watch.conclude(outcome);
    messages.iter().for_each(say);
    outcome
}

/// Follows the session on another thread, while this one shows it.
fn draw(
    args: &Args,
    mut watch: Watch,
    session: Session,
    (mut subject, shape): (Subject, Shape),
    warning: Option<String>,
    screen: Screen,
) -> Result<ExitCode> {
    let events = Events::default();
    let board = subject.adopt(&session);
    let (feed, worker) = worker::spawn(session, board, events.waker(), move |session, poster| {
        // The view shows a failure for as long as it lasts.
        let outcome = watch.follow(session, drop, |updates| poster.post(Round::now(updates)));
        // The recording is finished here, so that it does not wait for a blocked terminal.
        watch.conclude(outcome)
    })?;
    let scale = args.output.scale;
    let mut view = LiveView::new(subject, (shape, feed), args.detail, scale, events.waker());
    view.show_recording(args.record.record.is_some());
    view.show_warning(warning);
    let shown = events.show(&mut view, screen);
    drop(view);
    let ((messages, outcome), _signal_handlers) = worker.join();
    messages.iter().for_each(say);
    outcome.and_then(|status| Ok(shown.map(|()| status)?))
}

/// Passes a session's lines on, and keeps what the summaries need.
struct Watch {
    sinks: Vec<Box<dyn Sink + Send>>,
    targets: Vec<Watched>,
    count: Option<u64>,
    status: u8,
}

struct Watched {
    label: String,
    name: Option<String>,
    summarizer: Summarizer,
    readings: u64,
    outage: Outage,
}

impl Watch {
    fn new(
        session: &Session,
        sinks: Vec<Box<dyn Sink + Send>>,
        count: Option<u64>,
        status: u8,
    ) -> Watch {
        let watched = |label: &String| Watched {
            label: label.clone(),
            name: None,
            summarizer: Summarizer::new(Some(session.start.interval_s)),
            readings: 0,
            outage: Outage::default(),
        };
        Watch { sinks, targets: session.start.targets.iter().map(watched).collect(), count, status }
    }

    /// One sink's failure does not keep the line from the others.
    fn write(&mut self, line: &Line) -> io::Result<()> {
        let mut outcome = Ok(());
        for sink in &mut self.sinks {
            outcome = outcome.and(sink.line(line));
        }
        outcome
    }

    /// Each round goes to the sinks, and then to `tell`. `warn` hears of failed reads.
    fn follow(
        &mut self,
        session: &mut Session,
        warn: fn(String),
        mut tell: impl FnMut(Vec<(usize, Update)>),
    ) -> Result<()> {
        self.write(&Line::Start(session.start.clone()))?;
        while let Some(updates) = session.next_updates()? {
            for &(index, ref update) in &updates {
                let target = &mut self.targets[index];
                match update {
                    Update::Line(line) => {
                        if let Line::Reading(reading) = line {
                            target.summarizer.add(reading);
                            target.name.clone_from(&reading.name);
                            target.readings += 1;
                            target.outage.end();
                        }
                        if self.count.is_some_and(|count| target.readings >= count) {
                            session.sampler.remove(index);
                        }
                        self.write(line)?;
                    }
                    Update::Absent => target.outage.end(),
                    Update::Failed(error) => match target.outage.fail(error, Instant::now()) {
                        Verdict::New => warn(format!("{}: {error}; trying again", target.label)),
                        Verdict::Passing => {}
                        Verdict::Lasting => {
                            warn(format!("{}: giving up, as reads keep failing", target.label));
                            session.sampler.remove(index);
                        }
                    },
                }
            }
            tell(updates);
        }
        Ok(())
    }

    /// Gives the summaries to every sink that still works, whatever ended the watch. Returns
    /// them as messages too.
    fn conclude(mut self, mut outcome: Result<()>) -> (Vec<String>, Result<ExitCode>) {
        let mut messages = Vec::new();
        for target in std::mem::take(&mut self.targets) {
            let mut summary = target.summarizer.summary();
            if let Some(error) = target.outage.cause() {
                self.status = status_for(error.kind());
                let reason = format!("measuring stopped early: {error}");
                messages.push(format!("{}: {reason}", target.label));
                if let Some(summary) = &mut summary {
                    (summary.complete, summary.incomplete_reason) = (false, Some(reason));
                }
            }
            let Some(summary) = summary else {
                messages.push(format!("{}: no readings", target.label));
                continue;
            };
            messages.push(summary_line::render(&summary, target.name.as_deref()));
            outcome = outcome.and(self.write(&Line::Summary(summary)).map_err(Into::into));
        }
        (messages, outcome.map(|()| self.status.into()))
    }
}
