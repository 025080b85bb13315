//! The commands that we start for the user. Each starts as it would without us, and its status
//! is given as a shell would give it.

mod descriptors;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod inherited;
mod input;
mod interruption;

pub use descriptors::Descriptors;
pub use input::Input;
pub use interruption::was_asked_to_end;

use std::ffi::{OsStr, OsString};
use std::process::{Command, ExitStatus};

use cpuscope::{Counter, ErrorKind, Launched, Launcher};

use crate::failure::{CANNOT_EXECUTE, COMMAND_NOT_FOUND, Failure, OURS_FAILED, USAGE};

/// The command that `words` name. No shell reads them.
pub fn command(words: &[OsString]) -> Result<Command, Failure> {
    let (program, arguments) =
        words.split_first().ok_or_else(|| Failure::usage("no command; give one after `--`"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    inherited::restore_in(&mut command);
    Ok(command)
}

/// The command that has the system's shell run `line`.
#[cfg(not(windows))]
pub fn shell(line: &OsStr) -> Result<Command, Failure> {
    command(&["/bin/sh".into(), "-c".into(), line.to_owned()])
}

/// The command that has the system's shell run `line`.
#[cfg(windows)]
pub fn shell(line: &OsStr) -> Result<Command, Failure> {
    use std::os::windows::process::CommandExt;

    // With /S, cmd removes the outer quotes and takes the rest as it is.
    let mut quoted = OsString::from("/D /S /C \"");
    quoted.push(line);
    quoted.push("\"");
    let mut shell = command(&["cmd.exe".into()])?;
    shell.raw_arg(quoted);
    Ok(shell)
}

/// Starts `command`, and stands in for it when signals come.
pub fn launch(launcher: Launcher, command: &mut Command) -> Result<(Counter, Launched), Failure> {
    let launched = crate::privilege::as_given(|| launcher.relay_signals(true).spawn(command))
        .map_err(|error| failure_to_launch(&error))?;
    interruption::watch();
    Ok(launched)
}

/// Lets go of what only the command needs, so that a pipe ends and a file lock is freed when the
/// command closes it. Call it once the last command has started. Stderr is kept for messages.
pub fn release_descriptors(keeps_stdout: bool) {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    inherited::release_descriptors(keeps_stdout);
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let _ = keeps_stdout;
}

/// Replaces this process with `command`, and returns only if that fails.
#[cfg(unix)]
pub fn execute(command: &mut Command) -> Failure {
    let cause = std::os::unix::process::CommandExt::exec(command);
    let program = command.get_program().display();
    if cause.kind() == std::io::ErrorKind::NotFound {
        let message = format!("cannot run {program}: not found; check the name and PATH");
        return Failure::new(COMMAND_NOT_FOUND, message);
    }
    Failure::new(CANNOT_EXECUTE, format!("cannot run {program}: {cause}"))
}

/// Windows has no `exec`, so this process stands in for `command` and exits as it does. It returns
/// only if that fails.
#[cfg(not(unix))]
pub fn execute(command: &mut Command) -> Failure {
    let (_counter, launched) = match launch(Launcher::new(), command) {
        Ok(started) => started,
        Err(failure) => return failure,
    };
    match launched.wait() {
        Ok(status) => exit_like(launched, exit_code(status)),
        Err(error) => Failure::new(OURS_FAILED, error.to_string()),
    }
}

fn failure_to_launch(error: &cpuscope::Error) -> Failure {
    let status = match error.kind() {
        ErrorKind::NotFound => COMMAND_NOT_FOUND,
        ErrorKind::PermissionDenied => CANNOT_EXECUTE,
        ErrorKind::InvalidInput => USAGE,
        _ => OURS_FAILED,
    };
    Failure::new(status, error.to_string())
}

/// The exit code, or 128 + N for signal N.
pub fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(OURS_FAILED.into())
}

/// Ends this process as `command` ended, with `code`.
pub fn exit_like(command: Launched, code: i32) -> ! {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if command.died_of_ctrl_c() {
        drop(command);
        interruption::die_of_sigint();
        std::process::exit(code)
    }
    drop(command);
    // A Windows exit code may not fit an `ExitCode`.
    std::process::exit(code)
}
