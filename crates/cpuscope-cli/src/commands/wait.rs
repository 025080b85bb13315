//! `cpuscope wait`: block until usage has stayed above or below a threshold.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use cpuscope::{Counter, Launcher, Source};

use crate::args::{Detail, Kind, Reach, Scale, Targets, values};
use crate::condition::{Condition, Observation, Threshold, is_of_nothing};
use crate::failure::{FAILED, Failure, OURS_FAILED, TIMED_OUT, status_of};
use crate::messages::{Once, say};
use crate::record::{EventKind, Line, Reading, duration, round_thousandths};
use crate::session::{Opened, Outage, Session, Update, Verdict};
use crate::{child, text};

const EXAMPLES: &str = "\
Every reading during --for must be beyond the threshold. A restart, a gap or a missing target starts
the count again. The exit status is 0, or that of COMMAND; 3 if the target exits first; 124 on timeout.

COMMAND gets the last reading in CPUSCOPE_PERCENT, and the PID in CPUSCOPE_PID unless several
processes match.

Examples:
  cpuscope wait make --tree --below 5 --for 10s        until the build goes quiet
  cpuscope wait java --above 80 --for 10s -- sh -c 'jstack $CPUSCOPE_PID'
  cpuscope wait app --follow --below 2 --timeout 2m    until it has started and settled";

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
            let [timeout, length] = [timeout, self.length].map(seconds);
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
        Ok(met) => act(&args.command, &met),
        // Status 1 would be taken for the command's own.
        Err(error) if !args.command.is_empty() && status_of(&error) == FAILED => {
            Err(Failure::new(OURS_FAILED, format!("{error:#}")).into())
        }
        Err(error) => Err(error),
    }
}

/// What the command is told.
struct Met {
    pid: Option<u32>,
    percent: f64,
}

fn wait(args: &Args) -> Result<Met> {
    let threshold = args.threshold()?;
    let targets = args.targets.list()?;
    if targets.len() > 1 {
        let remedy = "sum several with --match, and put a command after `--`";
        return Err(Failure::usage(format!("wait takes one target; {remedy}")).into());
    }
    let detail = Detail { source: args.source, ..Detail::default() };
    let mut opened = Opened::new(&targets, args.reach, detail);
    if let Some(failure) = opened.failures.pop() {
        return Err(failure.into());
    }
    opened.warnings().for_each(say);
    if let Some(program) = args.command.first().filter(|program| !can_be_found(program)) {
        say(format_args!("{} is not found at present; waiting all the same", program.display()));
    }
    let mut vigil = Vigil {
        args,
        label: &targets[0].label,
        threshold,
        condition: Condition::new(threshold, args.length, args.interval),
        percent: None,
        had_percent: false,
        process: None,
        outage: Outage::default(),
        notes: Once::default(),
    };
    if args.reach.follow && opened.counters[0].name().is_none() {
        vigil.interrupt();
    }
    let mut session = opened.start(args.interval, detail)?;
    if let Some(timeout) = args.timeout {
        session.sampler.stop_after(timeout);
    }
    vigil.keep(session, args.reach.follow && targets[0].kind != Kind::Pid)
}

/// Feeds a session's updates to the condition.
struct Vigil<'a> {
    args: &'a Args,
    label: &'a str,
    threshold: Threshold,
    condition: Condition,
    /// The latest reading, unless something has interrupted since.
    percent: Option<f64>,
    had_percent: bool,
    /// A tree keeps the PID of a root that has exited. The counter tells whether it has.
    process: Option<(u32, Option<Counter>)>,
    outage: Outage,
    notes: Once,
}

impl Vigil<'_> {
    fn keep(mut self, mut session: Session, follows: bool) -> Result<Met> {
        while let Some(updates) = session.next_updates()? {
            let is_exit = |update: &Update| matches!(update, Update::Line(Line::Event(event)) if event.event == EventKind::Exited);
            // The reading that comes with an exit is of a dead target, so it proves nothing.
            if updates.iter().any(|(_, update)| is_exit(update)) {
                self.lose("exited", follows)?;
                continue;
            }
            for (_, update) in updates {
                if !matches!(update, Update::Failed(_)) {
                    self.outage.end();
                }
                match update {
                    Update::Failed(error) => self.survive(error)?,
                    Update::Line(Line::Reading(reading)) if is_of_nothing(&reading) => {
                        self.lose("had no processes", follows)?;
                    }
                    Update::Line(Line::Reading(reading)) => self.judge(&reading)?,
                    Update::Line(_) => self.interrupt(),
                    Update::Absent => self.lose("exited", follows)?,
                }
            }
            if let Some(percent) = self.percent.filter(|_| self.condition.is_met()) {
                let held = seconds(self.condition.held_for());
                say(format_args!("{} has been {} for {held}", self.label, self.side()));
                return Ok(Met { pid: self.live_pid(), percent });
            }
        }
        let latest = match (self.percent, self.outage.cause()) {
            (Some(percent), _) => format!("the last reading was {}", text::percent(percent)),
            (None, Some(error)) => error.to_string(),
            (None, None) => "it is not running".into(),
        };
        let message = format!("timed out before {} had {}; {latest}", self.label, self.goal());
        Err(Failure::new(TIMED_OUT, message).into())
    }

    fn interrupt(&mut self) {
        self.condition.observe(Observation::Interruption);
        (self.percent, self.process) = (None, None);
    }

    fn survive(&mut self, error: cpuscope::Error) -> Result<()> {
        self.interrupt();
        match self.outage.fail(&error, Instant::now()) {
            Verdict::New => say(format_args!("{error}; trying again")),
            Verdict::Passing => {}
            Verdict::Lasting => return Err(error.into()),
        }
        Ok(())
    }

    fn lose(&mut self, how: &str, follows: bool) -> Result<(), Failure> {
        let label = self.label;
        if !follows {
            return Err(Failure::no_target(format!("{label} {how} before it had {}", self.goal())));
        }
        self.notes.say(format!("waiting for {label}"));
        self.interrupt();
        Ok(())
    }

    fn judge(&mut self, reading: &Reading) -> Result<(), Failure> {
        let Some(percent) = self.args.scale.percent(reading) else {
            self.interrupt();
            let message = format!("the limit of {} is not known; use --scale core", self.label);
            return if self.had_percent { Ok(()) } else { Err(Failure::new(FAILED, message)) };
        };
        (self.percent, self.had_percent) = (Some(percent), true);
        self.condition.observe(Observation::Reading {
            percent,
            window: duration(reading.window_s),
            complete: is_complete_enough(reading),
        });
        if reading.pid != self.process.as_ref().map(|(pid, _)| *pid) {
            self.process = reading.pid.map(|pid| (pid, Counter::new(pid).ok()));
        }
        if let Some(obstacle) = self.obstacle(reading, percent) {
            self.notes.say(obstacle);
        }
        Ok(())
    }

    /// What may keep us waiting for ever. It is no error, as it can pass: a limit can be raised.
    fn obstacle(&self, reading: &Reading, percent: f64) -> Option<String> {
        match self.threshold {
            Threshold::Below(threshold) => {
                let passed_over = percent < threshold && !is_complete_enough(reading);
                let reason = reading.incomplete_reason.as_ref().filter(|_| passed_over)?;
                Some(format!("a low reading does not count, because it is incomplete: {reason}"))
            }
            Threshold::Above(threshold) => {
                let cores = reading.limit_cores?;
                let most = match self.args.scale {
                    Scale::Core => 100.0 * cores,
                    Scale::Machine => 100.0 * cores / f64::from(cpuscope::cpu_count()),
                    Scale::Limit => 100.0,
                };
                (threshold >= most).then(|| {
                    let (label, cores, side) = (self.label, text::cores(cores), self.side());
                    format!(
                        "{label} may use only {cores} cores at present, so it cannot stay {side}"
                    )
                })
            }
        }
    }

    fn live_pid(&mut self) -> Option<u32> {
        let (pid, counter) = self.process.as_mut()?;
        counter.as_mut()?.sample().is_ok_and(|sample| !sample.is_final()).then_some(*pid)
    }

    /// `above 80% of a core`
    fn side(&self) -> String {
        let whole = self.args.scale.whole();
        match self.threshold {
            Threshold::Above(percent) => format!("above {percent}% of {whole}"),
            Threshold::Below(percent) => format!("below {percent}% of {whole}"),
        }
    }

    fn goal(&self) -> String {
        format!("stayed {} for {}", self.side(), seconds(self.args.length))
    }
}

/// Every reading of a tree is incomplete on Windows, where none could otherwise count as low.
fn is_complete_enough(reading: &Reading) -> bool {
    reading.complete || (cfg!(windows) && reading.cpu_s == 0.0)
}

fn seconds(time: Duration) -> String {
    text::seconds(time.as_secs_f64())
}

/// A guess, good enough for a warning now rather than a failure after hours of waiting.
fn can_be_found(program: &OsStr) -> bool {
    let exists =
        |path: &Path| path.exists() || path.with_extension(env::consts::EXE_EXTENSION).exists();
    let program = Path::new(program);
    program.components().count() > 1 && exists(program)
        || env::var_os("PATH")
            .is_none_or(|all| env::split_paths(&all).any(|folder| exists(&folder.join(program))))
}

/// Runs the command as `run` would, standing in for it until it exits.
fn act(words: &[OsString], met: &Met) -> Result<ExitCode> {
    let mut command = child::command(words)?;
    command.env("CPUSCOPE_PERCENT", round_thousandths(met.percent).to_string());
    match met.pid {
        Some(pid) => command.env("CPUSCOPE_PID", pid.to_string()),
        // One inherited from an outer `wait` would name a stranger.
        None => command.env_remove("CPUSCOPE_PID"),
    };
    let (mut counter, launched) = (Launcher::new().relay_signals(true).spawn(&mut command))
        .map_err(|error| child::failure_to_launch(&error))?;
    // The command's orphans come to us, and reading the counter is what reaps them.
    while counter.next_usage(Duration::from_secs(60)).is_ok() {}
    let status = launched.wait().map_err(|error| Failure::new(OURS_FAILED, error.to_string()))?;
    child::exit_like(launched, child::exit_code(status))
}
