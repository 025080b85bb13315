//! The command that `wait` runs once its condition is met.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::Result;
use cpuscope::{Counter, ErrorKind, Launched, Launcher, Source};

use super::waiting::Met;
use crate::child;
use crate::failure::{Failure, OURS_FAILED};
use crate::messages::say;
use crate::record::round_thousandths;
use crate::sampling::{Next, OnFailure, Session};

const READING_INTERVAL: Duration = Duration::from_secs(60);

/// Guesses whether `program` exists. It serves for a warning at the start, which is better than
/// only a failure after hours of waiting.
pub fn can_be_found(program: &OsStr) -> bool {
    let exists =
        |path: &Path| path.exists() || path.with_extension(env::consts::EXE_EXTENSION).exists();
    let program = Path::new(program);
    if program.components().count() > 1 {
        return exists(program);
    }
    // Without a PATH the OS searches folders of its own choice, so the program may well be found.
    let Some(folders) = env::var_os("PATH") else { return true };
    env::split_paths(&folders).any(|folder| exists(&folder.join(program)))
}

/// Runs the command as `cpuscope run` would, standing in for it until it exits.
pub fn run(words: &[OsString], met: &Met) -> Result<ExitCode> {
    let mut command = child::command(words)?;
    command.env("CPUSCOPE_PERCENT", round_thousandths(met.percent).to_string());
    for (variable, pid) in [("CPUSCOPE_PID", met.pid), ("CPUSCOPE_HOTTEST_PID", met.hottest_pid)] {
        match pid {
            Some(pid) => command.env(variable, pid.to_string()),
            // A value inherited from an outer `wait` would name an unrelated process.
            None => command.env_remove(variable),
        };
    }
    let (counter, launched) = crate::privilege::as_given(|| launch(&mut command))
        .map_err(|error| child::failure_to_launch(&error))?;
    if let Err(error) = reap_orphans(counter, &launched) {
        say(format_args!("{error:#}; the command carries on"));
    }
    let status = launched.wait().map_err(|error| Failure::new(OURS_FAILED, error.to_string()))?;
    child::exit_like(launched, child::exit_code(status))
}

/// With `Source::Auto`, Linux would attach perf to the command, and slow it for readings that
/// nobody sees. So a source is named: the CPU clocks, or `/proc` in a sandbox that refuses those.
fn launch(command: &mut Command) -> Result<(Counter, Launched), cpuscope::Error> {
    let launcher = Launcher::new().relay_signals(true);
    if !cfg!(target_os = "linux") {
        return launcher.spawn(command);
    }
    match launcher.clone().source(Source::Clock).spawn(command) {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            launcher.source(Source::Procfs).spawn(command)
        }
        launched => launched,
    }
}

/// The command's orphans are reparented to us, and it is sampling that reaps them. So the counter
/// is sampled until the command exits, though the readings are not used.
fn reap_orphans(counter: Counter, command: &Launched) -> Result<()> {
    let mut session =
        Session::new(vec![String::new()], vec![counter], READING_INTERVAL, cpuscope::By::None)?;
    session.run(OnFailure::RetryWhileRunning(command), |_| Ok(Next::Continue))
}
