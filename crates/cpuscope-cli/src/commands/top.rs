//! `cpuscope top`: every process, busiest first.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use cpuscope::{Source, Target};

use crate::args::{Output, values};
use crate::failure::Failure;
use crate::messages::say;
use crate::output::listing::Listing;
use crate::sampling::{Next, OnFailure, Round, Session};
use crate::scale::Scale;
use crate::tui::top::{TopModel, TopView};
use crate::tui::{Events, Screen, worker};

const EXAMPLES: &str = "\
Examples:
  cpuscope top                            type to filter; Enter opens a graph
  cpuscope top --tree                     each process with its descendants
  cpuscope top --count 1 | head           the busiest, once
  cpuscope top --count 1 --format json    a reading of each process";

/// List every process, busiest first
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("scale", |scale| scale.hide_possible_values(true).help("What is 100%: core or machine")))]
pub struct Args {
    /// The time between lists
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = values::interval, allow_hyphen_values = true)]
    pub interval: Duration,

    /// Stop after N lists
    #[arg(long, value_name = "N", value_parser = values::count, allow_hyphen_values = true)]
    pub count: Option<u64>,

    /// Show each process with its descendants
    #[arg(long)]
    pub tree: bool,

    /// Force a source of CPU time; `cpuscope doctor` lists them
    #[arg(long, value_name = "NAME", default_value_t)]
    pub source: Source,

    #[command(flatten)]
    pub output: Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.output.scale == Scale::Limit {
        bail!(Failure::usage(
            "top does not read the limit of each process; use --scale core or machine, or `cpuscope watch PID`"
        ));
    }
    let target = Target::every_process();
    let labels = vec![target.to_string()];
    let counter = target.counter().source(args.source).build()?;
    let mut session = Session::new(labels, vec![counter], args.interval, false)?;
    session.stop_on_signals()?;
    session.stop_after_readings(args.count);

    if args.output.format.is_none()
        && let Some(screen) = Screen::open()
    {
        draw(&args, session, screen)?;
    } else {
        print(&args, session)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print(args: &Args, mut session: Session) -> Result<()> {
    let mut listing = Listing::new(args.output, args.tree);
    sample(&mut session, |round| {
        for failed in round.failed_reads().filter(|failed| failed.is_first) {
            say(format_args!("{}; trying again", failed.error));
        }
        for everyone in &round.usages {
            listing.print(everyone, &mut std::io::stdout())?;
        }
        Ok(Next::Continue)
    })
}

/// Samples on another thread, while this one shows the list.
fn draw(args: &Args, session: Session, screen: Screen) -> Result<()> {
    let events = Events::default();
    let (feed, worker) =
        worker::spawn(session, TopModel::default(), events.waker(), |session, poster| {
            sample(session, |round| {
                poster.post(round);
                Ok(Next::Continue)
            })
        })?;
    let (tree, scale) = (args.tree, args.output.scale);
    let mut view = TopView::new(feed, tree, scale, args.source, args.interval, events.waker());
    let shown = events.show(&mut view, screen);
    // Dropping the view stops the worker.
    drop(view);
    let (sampled, _session) = worker.join();
    sampled?;
    Ok(shown?)
}

/// Runs the session, and fails if it ended on a failed read.
fn sample(session: &mut Session, handle: impl FnMut(Round) -> Result<Next>) -> Result<()> {
    session.run(OnFailure::RetryForAWhile, handle)?;
    match session.unresolved_failure(0) {
        Some(error) => Err(error.clone().into()),
        None => Ok(()),
    }
}
