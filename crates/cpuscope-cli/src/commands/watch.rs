//! `cpuscope watch`: continuous readings.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use crate::args::{Detail, Output, Reach, Record, Targets, values};
use crate::failure::status_for;
use crate::messages::{Once, say};
use crate::output::summary_line;
use crate::output::table::Layout;
use crate::record::Line;
use crate::session::{Opened, Session, Update};
use crate::sink::Sink;
use crate::summary::Summarizer;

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
    let opened = Opened::new(&targets, args.reach, args.detail);
    let status = opened.complain();
    if opened.counters.is_empty() {
        return Ok(status.into());
    }
    let layout = Layout { time: true, ..Layout::of(&opened, args.reach, args.detail) };
    let mut sinks: Vec<Box<dyn Sink + Send>> =
        recorder.into_iter().map(|recorder| Box::new(recorder) as _).collect();
    sinks.push(args.output.sink(layout));

    let mut session = opened.start(args.interval, args.detail)?;
    session.sampler.stop_on_signals()?;
    if let Some(duration) = args.duration {
        session.sampler.stop_after(duration);
    }
    let mut watch = Watch::new(&session, sinks, args.count, status);
    let outcome = watch.follow(&mut session);
    watch.finish(outcome)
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
        };
        Watch { sinks, targets: session.start.targets.iter().map(watched).collect(), count, status }
    }

    fn write(&mut self, line: &Line) -> io::Result<()> {
        self.sinks.iter_mut().try_for_each(|sink| sink.line(line))
    }

    fn follow(&mut self, session: &mut Session) -> Result<()> {
        let mut waiting = Once::default();
        self.write(&Line::Start(session.start.clone()))?;
        while let Some(updates) = session.next_updates()? {
            for (index, update) in updates {
                let target = &mut self.targets[index];
                match update {
                    Update::Line(line) => {
                        if let Line::Reading(reading) = &line {
                            target.summarizer.add(reading);
                            target.name.clone_from(&reading.name);
                            target.readings += 1;
                        }
                        if self.count.is_some_and(|count| target.readings >= count) {
                            session.sampler.remove(index);
                        }
                        self.write(&line)?;
                    }
                    Update::Absent => waiting.say(format!("waiting for {}", target.label)),
                    Update::Failed(error) => {
                        say(&error);
                        self.status = status_for(error.kind());
                        session.sampler.remove(index);
                    }
                }
            }
        }
        Ok(())
    }

    /// Gives the summaries to every sink that still works, whatever ended the watch.
    fn finish(mut self, mut outcome: Result<()>) -> Result<ExitCode> {
        for target in std::mem::take(&mut self.targets) {
            let Some(summary) = target.summarizer.summary() else {
                say(format_args!("{}: no readings", target.label));
                continue;
            };
            let line = summary_line::render(&summary, target.name.as_deref());
            outcome = outcome.and(self.write(&Line::Summary(summary)).map_err(Into::into));
            say(line);
        }
        outcome.map(|()| self.status.into())
    }
}
