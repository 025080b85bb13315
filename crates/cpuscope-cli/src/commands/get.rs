//! `cpuscope get`: one reading.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use crate::args::{Detail, Output, Reach, Rows, Targets, Verbose, values};
use crate::doc::{self, Style};
use crate::failure::{Failure, status_for};
use crate::messages::say;
use crate::output::stdout_sink;
use crate::output::table::{Layout, load_style};
use crate::record::{EventKind, Line, Reading, findings_of};
use crate::sampling::{BusyChildren, Next, Observation, OnFailure, Opened, Presence, Session};

const EXAMPLES: &str = "\
Examples:
  cpuscope 1234                              one process
  cpuscope postgres nginx --tree             each server, with all its children
  cpuscope get 1234 --tree --by program      a build, and which programs use its time
  cpuscope get 1234 --why                    what holds it back: a CPU, a disk, a lock?
  cpuscope get 1234 --format raw             just the number";

/// Take one reading
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How long to measure for
    #[arg(long, value_name = "DURATION", default_value = "750ms", value_parser = values::interval, allow_hyphen_values = true)]
    pub window: Duration,

    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub reach: Reach,
    #[command(flatten)]
    pub detail: Detail,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub rows: Rows,
    #[command(flatten)]
    pub verbose: Verbose,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.detail.has_children_hint = args.output.is_for_people();
    let opened = Opened::new(&args.targets.list()?, args.reach, args.detail);
    opened.say_problems();
    let mut status = opened.status();
    if opened.counters.is_empty() {
        return Ok(status.into());
    }
    let style = Style::for_terminal(args.rows, args.verbose);
    let mut sink = stdout_sink(args.output, Layout::default());
    let mut blocks = Vec::new();
    let mut colours = Vec::new();
    let absent: Vec<bool> = opened.presences.iter().map(|&it| it == Presence::Absent).collect();
    for (target, &is_absent) in opened.targets.iter().zip(&absent) {
        if is_absent {
            say(format_args!("waiting for {}", target.label));
        }
    }
    let followed: Vec<bool> = opened.targets.iter().map(|it| it.is_followed(args.reach)).collect();
    let mut busy_children = Vec::new();
    for answer in answers(opened.start(args.window)?, absent, &followed, &mut busy_children)? {
        match answer {
            Ok(reading) if args.output.is_for_people() => {
                blocks.extend(doc::reading::blocks(&reading, args.output.scale, style));
                colours.push(load_style(&reading));
            }
            Ok(reading) => {
                let findings = reading.evidence.as_deref().map(findings_of);
                sink.line(&Line::Reading(Reading { findings, ..reading }))?;
            }
            Err(failure) => {
                say(&failure);
                if status == 0 {
                    status = failure.status();
                }
            }
        }
    }
    anstream::stdout().write_all(doc::text::write_styled(&blocks, &colours).as_bytes())?;
    for children in &busy_children {
        children.say_hint();
    }
    Ok(status.into())
}

type Answer = Result<Reading, Failure>;

/// One answer for each target, in order. `absent` tells which are not running yet. What their
/// children used is added to `busy_children`.
fn answers(
    mut session: Session,
    mut absent: Vec<bool>,
    followed: &[bool],
    busy_children: &mut Vec<BusyChildren>,
) -> Result<Vec<Answer>> {
    let mut answers: Vec<Option<Answer>> = absent.iter().map(|_| None).collect();
    for index in (0..followed.len()).filter(|&index| followed[index]) {
        session.span_exits_of(index);
    }
    session.run(OnFailure::GiveUp, |round| {
        let mut answered = Vec::new();
        busy_children.extend(round.busy_children);
        for (index, observation) in round.observations {
            // An exit comes after its reading, and so replaces it as the answer. But the reading of
            // a followed target spans the whole window, through exits and restarts.
            if followed[index] && observation.is_exit() {
                continue;
            }
            if let Some(answer) = answer_from(observation, &mut absent[index]) {
                answers[index] = Some(answer);
                answered.push(index);
            }
        }
        Ok(Next::Without(answered))
    })?;
    Ok(answers.into_iter().flatten().collect())
}

fn answer_from(observation: Observation, is_absent: &mut bool) -> Option<Answer> {
    match observation {
        Observation::Absent => {
            *is_absent = true;
            None
        }
        // The target appeared within this window, so the next is its first whole one.
        Observation::Line(Line::Reading(_)) if *is_absent => {
            *is_absent = false;
            None
        }
        Observation::Line(Line::Reading(reading)) => Some(Ok(reading)),
        Observation::Line(Line::Event(event)) if event.event == EventKind::Exited => {
            let remedy = "use a shorter --window, or start it with `cpuscope run`";
            let message = format!("{} exited before the window was over; {remedy}", event.target);
            Some(Err(Failure::no_target(message)))
        }
        Observation::Line(_) => None,
        Observation::Failed(failed) => {
            Some(Err(Failure::new(status_for(failed.error.kind()), failed.error.to_string())))
        }
    }
}
