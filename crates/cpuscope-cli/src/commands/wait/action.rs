//! The command that `wait` runs once its condition is met.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cpuscope::{By, Counter};

use super::waiting::Met;
use crate::child;
use crate::record::round_thousandths;

/// The command starts this much later, while the hottest thread is looked for.
const THREAD_WINDOW: Duration = Duration::from_millis(100);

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

/// Reading every thread for as long as `wait` lasts would be costly, so they are read only now.
fn hottest_thread(pid: u32) -> Option<u64> {
    let usage = Counter::builder(pid).by(By::Thread).build().ok()?.measure(THREAD_WINDOW).ok()?;
    usage.rows().iter().find_map(|row| row.tid())
}

/// Executes the command in place of this process, with the reading in its environment.
pub fn run(words: &[OsString], met: &Met) -> Result<ExitCode> {
    let mut command = child::command(words)?;
    command.env("CPUSCOPE_PERCENT", round_thousandths(met.percent).to_string());
    for (variable, id) in [
        ("CPUSCOPE_PID", met.pid.map(u64::from)),
        ("CPUSCOPE_HOTTEST_PID", met.hottest_pid.map(u64::from)),
        ("CPUSCOPE_HOTTEST_TID", met.hottest_pid.and_then(hottest_thread)),
    ] {
        match id {
            Some(id) => command.env(variable, id.to_string()),
            // A value inherited from an outer `wait` would name an unrelated process.
            None => command.env_remove(variable),
        };
    }
    Err(child::execute(&mut command).into())
}
