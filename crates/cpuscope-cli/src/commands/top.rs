//! `cpuscope top`: every process, busiest first.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use cpuscope::{Error, Source, Target, Usage};

use crate::args::{Output, Scale, values};
use crate::failure::Failure;
use crate::messages::say;
use crate::output::listing::Listing;
use crate::session::{Outage, Session, Verdict};
use crate::tui::top::{Board, TopView};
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
    let Args { interval, count, tree, source, output } = args;
    if output.scale == Scale::Limit {
        bail!(Failure::usage(
            "top does not read the limit of each process; use --scale core or machine, or `cpuscope watch PID`"
        ));
    }
    let target = Target::every_process();
    let labels = vec![target.to_string()];
    let counter = target.counter().source(source).build()?;
    let mut session = Session::new(labels, vec![counter], interval, false)?;
    session.sampler.stop_on_signals()?;

    if let Some(screen) = output.format.is_none().then(Screen::open).flatten() {
        let events = Events::default();
        let (feed, worker) =
            worker::spawn(session, Board::default(), events.waker(), move |session, poster| {
                follow(session, count, |everyone| {
                    poster.post(everyone);
                    Ok(())
                })
            })?;
        let mut view = TopView::new(feed, (tree, output.scale), (source, interval), events.waker());
        let shown = events.show(&mut view, screen);
        drop(view);
        worker.join().0?;
        shown?;
    } else {
        let mut listing = Listing::new(output, tree);
        follow(&mut session, count, |everyone| match everyone {
            Ok(everyone) => listing.print(&everyone, &mut std::io::stdout()),
            Err(error) => {
                say(format_args!("{error}; trying again"));
                Ok(())
            }
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

/// `take` gets each list, and the first of each run of failures.
fn follow(
    session: &mut Session,
    count: Option<u64>,
    mut take: impl FnMut(Result<Usage, Error>) -> std::io::Result<()>,
) -> Result<()> {
    let (mut left, mut outage) = (count.unwrap_or(u64::MAX), Outage::default());
    while left > 0
        && let Some((_, everyone)) = session.sampler.next_round()?.and_then(|mut round| round.pop())
    {
        match &everyone {
            Ok(_) => (left, outage) = (left - 1, Outage::default()),
            Err(error) => match outage.fail(error, Instant::now()) {
                Verdict::New => {}
                Verdict::Passing => continue,
                Verdict::Lasting => break,
            },
        }
        take(everyone)?;
    }
    outage.cause().map_or(Ok(()), |error| Err(error.clone().into()))
}
