//! The command that `wait` runs once its condition is met.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::waiting::Met;
use crate::child;
use crate::record::round_thousandths;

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

/// Executes the command in place of this process, with the reading in its environment.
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
    Err(child::execute(&mut command).into())
}
