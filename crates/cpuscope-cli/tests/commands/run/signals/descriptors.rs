//! `run` lets go of the descriptors that it inherited for the command.

use super::Script;
use crate::support::*;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

#[test]
fn the_reader_of_a_pipe_sees_its_end_when_the_command_closes_it() {
    let mut script = Script::start(cpuscope("run"), ":", "exec >&-; read line; exit 7");
    assert_eq!(script.line(), "");
    assert_eq!(script.finish(), Some(7));
}

#[test]
fn the_writer_of_a_pipe_is_refused_when_the_command_closes_it() {
    let mut script = Script::start(cpuscope("run"), "exec <&-", "exec sleep 50");
    let mut input = script.run.stdin.take().unwrap();
    until("the pipe is broken", || input.write(b"x").is_err());
    signal(script.pid, libc::SIGTERM);
    assert_eq!(script.finish(), Some(128 + libc::SIGTERM));
}

/// `run`, which inherits `file` as descriptor 9, on which `lock` has been called.
fn run_holding(file: File, lock: unsafe fn() -> libc::c_int) -> Command {
    let mut run = cpuscope("run");
    // SAFETY: the calls are async-signal-safe, as code between fork and exec must be.
    unsafe {
        run.pre_exec(move || {
            // A record lock would go with the closing of any other descriptor of the file.
            libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0);
            libc::dup2(file.as_raw_fd(), 9);
            if file.as_raw_fd() != 9 {
                libc::close(file.as_raw_fd());
            }
            if lock() == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
        })
    };
    run
}

#[test]
fn an_inherited_flock_lasts_until_the_command_closes_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    // SAFETY: the call touches no memory.
    let run = run_holding(file.reopen().unwrap(), || unsafe { libc::flock(9, libc::LOCK_EX) });
    let mut script = Script::start(run, ":", "read line; exec 9>&-; read line; exit 7");
    assert!(file.as_file().try_lock().is_err());
    script.run.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    until("the lock is free", || file.as_file().try_lock().is_ok());
    assert_eq!(script.finish(), Some(7));
}

#[test]
fn a_record_lock_that_the_command_cannot_inherit_is_held_for_it() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let open = || File::options().write(true).open(&path).unwrap();
    // SAFETY: the call touches no memory.
    let run = run_holding(open(), || unsafe { libc::lockf(9, libc::F_LOCK, 0) });
    let script = Script::start(run, ":", "read line; exit 7");
    script.settle();
    let file = open();
    // SAFETY: as above.
    assert_eq!(unsafe { libc::lockf(file.as_raw_fd(), libc::F_TEST, 0) }, -1);
    assert_eq!(script.finish(), Some(7));
}

#[test]
fn every_repeated_run_gets_the_streams_and_the_summary_can_follow_on_stdout() {
    let mut run = cpuscope("run --warmup 1 --repeat 2 --format csv --output - -- echo said");
    let output = run.finish().exits(0).stdout;
    let summary = output.strip_prefix("said\nsaid\nsaid\n").expect(&output);
    assert_eq!(csv_rows(summary).len(), 2, "{output}");
}
