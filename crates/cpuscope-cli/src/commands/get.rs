//! `cpuscope get`: one reading.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cpuscope::Counter;

use crate::args::{Detail, Output, Reach, Targets, values};
use crate::failure::{NO_TARGET, status_for};
use crate::messages::say;
use crate::output::table::Layout;
use crate::record::{EventKind, Line, Reading};
use crate::session::{Opened, Session, Update};

const EXAMPLES: &str = "\
Examples:
  cpuscope 1234                              one process
  cpuscope get postgres nginx                all the processes of each program
  cpuscope get 1234 --tree --by program      a build, and which programs use its time
  cpuscope get 1234 --why                    is it waiting for a CPU, or throttled?
  cpuscope get 1234 --format raw             just the number";

/// Take one reading
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How long to measure for
    #[arg(long, value_name = "DURATION", default_value = "750ms", value_parser = values::interval, allow_hyphen_values = true)]
    window: Duration,

    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let opened = Opened::new(&args.targets.list()?, args.reach, args.detail);
    let mut status = opened.complain();
    if opened.counters.is_empty() {
        return Ok(status.into());
    }
    let mut sink = args.output.sink(Layout::of(&opened, args.reach, args.detail));
    let is_absent = |counter: &Counter| args.reach.follow && counter.name().is_none();
    let absent: Vec<bool> = opened.counters.iter().map(is_absent).collect();
    for (named, _) in opened.targets.iter().zip(&absent).filter(|(_, absent)| **absent) {
        say(format_args!("waiting for {}", named.label));
    }
    for answer in answers(opened.start(args.window, args.detail)?, absent)? {
        match answer {
            Ok(reading) => sink.line(&Line::Reading(reading))?,
            Err((failed, message)) => {
                say(message);
                status = if status == 0 { failed } else { status };
            }
        }
    }
    Ok(status.into())
}

/// A reading, or an exit status with its cause.
type Answer = Result<Reading, (u8, String)>;

/// One answer for each target, in order. `absent` tells which are not running yet.
fn answers(mut session: Session, mut absent: Vec<bool>) -> Result<Vec<Answer>> {
    let mut answers: Vec<Option<Answer>> = vec![None; absent.len()];
    while let Some(updates) = session.next_updates()? {
        for (index, update) in updates {
            answers[index] = Some(match update {
                // It appeared within that window, so the next is its first whole one.
                Update::Line(Line::Reading(_)) if std::mem::take(&mut absent[index]) => continue,
                Update::Line(Line::Reading(reading)) => Ok(reading),
                Update::Line(Line::Event(event)) if event.event == EventKind::Exited => {
                    let remedy = "use a shorter --window, or start it with `cpuscope run`";
                    Err((
                        NO_TARGET,
                        format!("{} exited before the window was over; {remedy}", event.target),
                    ))
                }
                Update::Failed(error) => Err((status_for(error.kind()), error.to_string())),
                Update::Absent => {
                    absent[index] = true;
                    continue;
                }
                Update::Line(_) => continue,
            });
            session.sampler.remove(index);
        }
    }
    Ok(answers.into_iter().flatten().collect())
}
