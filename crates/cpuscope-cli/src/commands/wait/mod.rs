//! `cpuscope wait`: block until usage has stayed above or below a threshold.

mod action;
mod condition;
mod waiting;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cpuscope::Source;

use crate::args::{Detail, Reach, Targets, values};
use crate::facts::Figure;
use crate::failure::{FAILED, Failure, OURS_FAILED, status_of};
use crate::messages::say;
use crate::sampling::{Opened, Presence};
use crate::scale::Scale;
use condition::Threshold;
use waiting::{Goal, Met, Waiting};

const EXAMPLES: &str = "\
Every reading during --for must be beyond the threshold. A restart, a gap or a missing target starts
the count again, and so does a reading that may be too low, for --below. The exit status is 0, or
that of COMMAND; 3 if the target exits first; 124 on timeout.

COMMAND gets the last reading in CPUSCOPE_PERCENT, the PID in CPUSCOPE_PID unless several processes
match, and the PID of the one that used the most in that reading in CPUSCOPE_HOTTEST_PID. The
thread of that process that runs the most in the next 100 ms is in CPUSCOPE_HOTTEST_TID.

Examples:
  cpuscope wait make --tree --below 5 --for 10s               until the build goes quiet
  cpuscope wait java --follow --above 80 --for 10s -- sh -c 'jstack $CPUSCOPE_HOTTEST_PID'
  cpuscope wait app --tree --follow --below 2 --timeout 2m    until it has started and settled";

/// Wait until usage has stayed above or below a threshold
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group(clap::ArgGroup::new("threshold").required(true).args(["above", "below"])))]
pub struct Args {
    /// Until usage stays over this
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, allow_hyphen_values = true)]
    above: Option<f64>,

    /// Until usage stays under this
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, allow_hyphen_values = true)]
    below: Option<f64>,

    /// For how long it must stay there
    #[arg(long = "for", value_name = "DURATION", default_value = "3s", value_parser = values::duration, allow_hyphen_values = true)]
    length: Duration,

    /// The time between readings
    #[arg(long, value_name = "DURATION", default_value = "500ms", value_parser = values::interval, allow_hyphen_values = true)]
    interval: Duration,

    /// Give up after this long
    #[arg(long, value_name = "DURATION", value_parser = values::interval, allow_hyphen_values = true)]
    timeout: Option<Duration>,

    /// What is 100% in the threshold
    #[arg(long, value_enum, default_value_t)]
    scale: Scale,

    /// Force a source of CPU time; `cpuscope doctor` lists them
    #[arg(long, value_name = "NAME", default_value_t)]
    source: Source,

    /// Print each reading, and for how long the condition has held
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    reach: Reach,

    /// What to run then; no shell reads it
    #[arg(value_name = "COMMAND", last = true, help_heading = "Then")]
    command: Vec<OsString>,
}

impl Args {
    /// Refuses what could never be met, on any machine.
    fn threshold(&self) -> Result<Threshold, Failure> {
        if let Some(timeout) = self.timeout.filter(|&timeout| timeout < self.length) {
            let [timeout, length] =
                [timeout, self.length].map(|time| Figure::seconds(time.as_secs_f64()));
            return Err(Failure::usage(format!(
                "--timeout {timeout} would always come before --for {length}; lengthen it, or shorten --for"
            )));
        }
        match (self.above, self.below) {
            (Some(100.0..), _) if self.scale == Scale::Machine => Err(Failure::usage(
                "usage cannot stay above 100% of the machine; lower --above, or use --scale core",
            )),
            (Some(percent), _) => Ok(Threshold::Above(percent)),
            (_, Some(percent)) if percent > 0.0 => Ok(Threshold::Below(percent)),
            _ => Err(Failure::usage("usage is never below 0%; for idle, use --below 0.1")),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    match wait(&args) {
        Ok(_) if args.command.is_empty() => Ok(ExitCode::SUCCESS),
        Ok(met) => action::run(&args.command, &met),
        // Status 1 would be taken for the command's own.
        Err(error) if !args.command.is_empty() && status_of(&error) == FAILED => {
            Err(Failure::new(OURS_FAILED, format!("{error:#}")).into())
        }
        Err(error) => Err(error),
    }
}

fn wait(args: &Args) -> Result<Met> {
    let threshold = args.threshold()?;
    let targets = args.targets.list()?;
    if targets.len() > 1 {
        let remedy = "sum several with --match, and put a command after `--`";
        return Err(Failure::usage(format!("wait takes one target; {remedy}")).into());
    }
    // A master process is quiet while its workers are busy, which its user will want to know.
    let has_children_hint = args.below.is_some();
    let detail = Detail { source: args.source, has_children_hint, ..Detail::default() };
    let mut opened = Opened::new(&targets, args.reach, detail);
    if let Some(failure) = opened.failures.pop() {
        return Err(failure.into());
    }
    opened.say_problems();
    if let Some(program) = args.command.first().filter(|program| !action::can_be_found(program)) {
        say(format_args!("{} is not found at present; waiting all the same", program.display()));
    }
    let goal = Goal { threshold, scale: args.scale, length: args.length };
    let mut waiting = Waiting::new(&targets[0], args.reach, goal, args.interval);
    waiting.is_verbose = args.verbose;
    if opened.presences[0] == Presence::Absent {
        waiting.interrupt();
    }
    let mut session = opened.start(args.interval)?;
    session.stop_after(args.timeout);
    waiting.run(session)
}
