//! `cpuscope --for-python REQUEST COMMAND...`: the process in which Python's `run` launches and
//! measures a command. It is no interface for anyone else, and `_run.py` is its other half.
//!
//! The standard streams are the command's, so the two talk through a pair of inherited pipes.

#![allow(unsafe_code, reason = "calls to the OS")]

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{self, Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow, bail};
use cpuscope::{Launched, Launcher};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::args::pid_or_name;
use crate::failure::OURS_FAILED;
use crate::record::python::{attributes, program_run};

pub const OPTION: &str = "--for-python";

#[derive(Deserialize)]
struct Request {
    /// The descriptor, or on Windows the handle, to which we write one line of JSON at the end.
    reply_pipe: usize,
    /// A byte in this pipe tells us to kill the command.
    kill_pipe: usize,
    by: String,
    why: bool,
    source: String,
    commands: bool,
    wait_all: bool,
    also: Vec<String>,
}

pub fn run(words: &[OsString]) -> Result<ExitCode> {
    let [request, program, arguments @ ..] = words else {
        bail!("{OPTION} is only for the Python package")
    };
    let request: Request = serde_json::from_slice(request.as_encoded_bytes())?;
    let mut reply_pipe = take_over(request.reply_pipe)?;
    let kill_pipe = take_over(request.kill_pipe)?;
    let reply = measure(&request, Command::new(program).args(arguments), kill_pipe)
        .unwrap_or_else(|error| reply_of_failure(&error));
    reply_pipe.write_all(format!("{reply}\n").as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn measure(request: &Request, command: &mut Command, kill_pipe: File) -> Result<Value> {
    let mut launcher = Launcher::new()
        .by(request.by.parse()?)
        .why(request.why)
        .source(request.source.parse()?)
        .commands(request.commands)
        .wait_all(request.wait_all)
        .relay_signals(true);
    for daemon in &request.also {
        launcher = launcher.also(pid_or_name(daemon).map_err(|it| anyhow!(it))?.target);
    }
    let (counter, launched) = launcher.spawn(command)?;
    let launched = Arc::new(launched);

    // A thread of its own kills the command, so that no trouble with a reading can delay that.
    let to_kill = Arc::clone(&launched);
    if let Err(error) = thread::Builder::new().spawn(move || kill_when_told(kill_pipe, &to_kill)) {
        kill(&launched);
        bail!("cannot start a thread: {error}");
    }
    let done = launched.finish(counter, |_, _| {})?;

    // Arguments can hold secrets.
    let mut words = vec![command.get_program().to_string_lossy()];
    if request.commands {
        words.extend(command.get_args().map(|word| word.to_string_lossy()));
    }
    Ok(json!({
        "returncode": return_code(done.status()),
        "usage": attributes(done.usage(), &words.join(" ")),
        "open_runs": done.open_runs().iter().map(program_run).collect::<Value>(),
    }))
}

fn reply_of_failure(error: &anyhow::Error) -> Value {
    let from_library = error.downcast_ref::<cpuscope::Error>();
    json!({
        "error": error.to_string(),
        "kind": from_library.map(|error| format!("{:?}", error.kind())),
        "os_code": from_library.and_then(cpuscope::Error::raw_os_error),
    })
}

/// If the pipe only ends, Python has died. The command then runs on, as under `subprocess`.
fn kill_when_told(mut pipe: File, command: &Launched) {
    if pipe.read_exact(&mut [0]).is_ok() {
        kill(command);
        process::exit(OURS_FAILED.into());
    }
}

fn kill(command: &Launched) {
    // Once the command has been waited for, its PID may be another's.
    if matches!(command.try_wait(), Ok(None)) && kill_process(command.pid()) {
        let _ = command.wait();
    }
}

/// Returns whether the OS allowed it.
#[cfg(unix)]
fn kill_process(pid: u32) -> bool {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid.cast_signed(), libc::SIGKILL) == 0 }
}

#[cfg(windows)]
fn kill_process(pid: u32) -> bool {
    use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};

    // SAFETY: the calls touch no memory, and a null handle only makes the second one fail. We are
    // about to exit, which closes the handle.
    unsafe { TerminateProcess(OpenProcess(PROCESS_TERMINATE, 0, pid), 1) != 0 }
}

/// Replaces an inherited pipe with a copy that the command will not inherit.
fn take_over(pipe: usize) -> io::Result<File> {
    // SAFETY: Python left this pipe open for us, and nothing else in this process owns it.
    let inherited: File = unsafe {
        cfg_select! {
            windows => { std::os::windows::io::FromRawHandle::from_raw_handle(pipe as _) }
            _ => { std::os::fd::FromRawFd::from_raw_fd(i32::try_from(pipe).map_err(io::Error::other)?) }
        }
    };
    inherited.try_clone()
}

/// As `subprocess` has it: -N for signal N, and never negative on Windows.
fn return_code(status: ExitStatus) -> i64 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return -i64::from(signal);
    }
    status.code().map_or(-1, |code| code.cast_unsigned().into())
}
