//! The native part of `run`. Only `_launcher.py` calls it, in a process of its own.

use crate::convert::{self, raised};
use crate::target::pid_or_name;
use crate::usage::{ProgramRun, Usage};
use cpuscope::{Launched, Launcher};
use pyo3::prelude::*;
use std::collections::HashMap;
use std::ffi::OsString;
use std::process::{Command, ExitStatus};

#[derive(FromPyObject)]
pub struct Request<'py> {
    program: OsString,
    arguments: Vec<OsString>,
    env: HashMap<OsString, OsString>,
    label: String,
    by: Option<String>,
    why: bool,
    source: String,
    commands: bool,
    wait_all: bool,
    also: Vec<Bound<'py, PyAny>>,
}

/// Runs a command, and returns its return code, its usage and the programs that it left running.
///
/// `should_stop` is asked at each reading. If it says so, `stop` must end this process. That gets
/// the command's PID, or None if the command has exited and the PID may be another's by now.
#[pyfunction]
pub fn _launch(
    request: Request<'_>,
    should_stop: &Bound<'_, PyAny>,
    stop: &Bound<'_, PyAny>,
) -> PyResult<(i64, Usage, Vec<ProgramRun>)> {
    let mut launcher = Launcher::new()
        .by(convert::by(request.by.as_deref())?)
        .why(request.why)
        .source(request.source.parse().map_err(raised)?)
        .commands(request.commands)
        .wait_all(request.wait_all);
    for daemon in &request.also {
        launcher = launcher.also(pid_or_name(daemon)?.target);
    }
    let mut command = Command::new(request.program);
    command.args(request.arguments).env_clear().envs(request.env);

    let stop_if_asked = |launched: &Launched| -> PyResult<()> {
        if should_stop.call0()?.is_truthy()? {
            let is_running = matches!(launched.try_wait(), Ok(None));
            stop.call1((is_running.then(|| launched.pid()),))?;
        }
        Ok(())
    };
    let mut failure = None;
    let done = launcher.run_with(&mut command, |launched, _| {
        if let Err(error) = stop_if_asked(launched) {
            failure = Some(error);
        }
    });
    if let Some(error) = failure {
        return Err(error);
    }
    let done = done.map_err(raised)?;
    let open_runs = done.open_runs().iter().map(ProgramRun::new).collect();
    Ok((return_code(done.status()), Usage::new(&request.label, done.usage()), open_runs))
}

/// As `subprocess` has it: -N for signal N, and never negative on Windows.
fn return_code(status: ExitStatus) -> i64 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return -i64::from(signal);
    }
    status.code().map_or(-1, |code| code.cast_unsigned().into())
}
