//! Signals and job control reach a command under `run` as they would without it.

#![allow(unsafe_code, reason = "signals, and opening a terminal")]

mod descriptors;
mod once;

use crate::support::*;
use libc::c_int;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

/// Undoes whatever the caller of the tests ignores, and ends the process after a minute at most.
fn with_default_signals(command: &mut Command) -> &mut Command {
    // SAFETY: the calls are async-signal-safe, as code between fork and exec must be.
    unsafe {
        command.pre_exec(|| {
            for number in 1..32 {
                libc::signal(number, libc::SIG_DFL);
            }
            libc::alarm(60);
            Ok(())
        })
    }
}

/// A script under `run`, which has said that it is ready.
struct Script {
    run: Child,
    output: BufReader<ChildStdout>,
    pid: u32,
}

impl Script {
    fn start(mut run: Command, before: &str, after: &str) -> Script {
        run.args(["--", "sh", "-c", &format!("{before}; echo $$; {after}")]);
        run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut run = with_default_signals(&mut run).spawn().unwrap();
        let output = BufReader::new(run.stdout.take().unwrap());
        let mut script = Script { run, output, pid: 0 };
        script.pid = script.line().parse().unwrap();
        script
    }

    /// Starts it in a process group of its own, as a shell starts a job.
    fn as_job(before: &str, after: &str) -> Script {
        let mut run = cpuscope("run");
        run.process_group(0);
        Script::start(run, before, after)
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim().to_owned()
    }

    /// Waits until `run` has finished launching, and sleeps between readings.
    fn settle(&self) {
        until("run sleeps", || {
            let place = std::fs::read_to_string(format!("/proc/{}/wchan", self.run.id())).unwrap();
            place.contains("poll")
        });
    }

    /// The signal that next stops `run`, or `None` if it exits instead.
    fn next_stop(&self) -> Option<c_int> {
        // SAFETY: all zeros is a valid `siginfo_t`, and the call writes only to it.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let flags = libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT;
            assert_eq!(libc::waitid(libc::P_PID, self.run.id(), &mut info, flags), 0);
            (info.si_code == libc::CLD_STOPPED).then(|| info.si_status())
        }
    }

    /// Closes its input, and returns the exit code.
    fn finish(mut self) -> Option<i32> {
        drop(self.run.stdin.take());
        assert_eq!(self.next_stop(), None);
        self.run.wait().unwrap().code()
    }
}

#[test]
fn every_signal_that_would_end_or_stop_us_goes_to_the_command_that_handles_it() {
    use libc::*;
    let uncatchable = [SIGKILL, SIGSTOP];
    let harmless = [SIGCHLD, SIGCONT, SIGURG, SIGWINCH];
    let taken_by_rust = [SIGPIPE, SIGSEGV, SIGBUS];
    let others = [&uncatchable[..], &harmless, &taken_by_rust].concat();
    let numbers: Vec<_> =
        (1..32).chain([SIGRTMIN() + 2, SIGRTMAX()]).filter(|n| !others.contains(n)).collect();
    let traps: Vec<_> = numbers.iter().map(|n| format!("trap 'echo {n}' {n}")).collect();
    // Unlike `read`, `wait` is ended by any trapped signal. It is run again until `cat` is done.
    let wait = "exec 3<&0; cat <&3 & until wait; do :; done; exit 7";
    let mut script = Script::start(cpuscope("run"), &traps.join("; "), wait);
    for number in numbers {
        until("the script waits", || state(script.pid) == Some('S'));
        crate::support::signal(script.run.id(), number);
        assert_eq!(script.line(), number.to_string());
    }
    assert_eq!(script.finish(), Some(7));
}

#[test]
fn a_signal_that_the_command_does_not_handle_ends_it_and_gives_its_status() {
    let mut script = Script::start(cpuscope("run"), ":", "read line");
    signal(script.run.id(), libc::SIGALRM);
    assert_eq!(script.line(), "");
    assert_eq!(script.finish(), Some(128 + libc::SIGALRM));
}

#[test]
fn a_recording_that_outgrows_the_file_size_limit_costs_only_the_recording() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = cpuscope_in_shell("ulimit -f 1", "run --interval 10ms --record");
    run.arg(directory.path().join("run.jsonl")).args(["--", "sh", "-c", "sleep 0.3; exit 7"]);
    with_default_signals(&mut run).finish().exits(7).says(&["too large", "CPU time"]);
}

#[test]
fn the_command_starts_with_the_mask_and_the_ignored_signals_that_we_were_given() {
    let [alone, launched] = [Command::new("env"), cpuscope("run --")].map(|mut command| {
        command.args(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]);
        // SAFETY: the calls are async-signal-safe, as code between fork and exec must be.
        unsafe {
            command.pre_exec(|| {
                for number in [libc::SIGXFSZ, libc::SIGTSTP, libc::SIGCHLD, libc::SIGRTMAX()] {
                    libc::signal(number, libc::SIG_IGN);
                }
                let mut blocked = std::mem::zeroed();
                libc::sigaddset(&mut blocked, libc::SIGALRM);
                libc::sigprocmask(libc::SIG_SETMASK, &blocked, std::ptr::null_mut());
                Ok(())
            })
        };
        command.finish().exits(0).stdout
    });
    assert!(alone.contains("SigBlk:\t0000000000002000"), "{alone}");
    assert_eq!(launched, alone);
}

#[test]
fn a_job_stops_whenever_its_command_does_and_continues_it() {
    let mut script = Script::as_job(":", "kill -TSTP $$; echo on; kill -TTIN $$; echo on; exit 7");
    for stop in [libc::SIGTSTP, libc::SIGTTIN] {
        assert_eq!(script.next_stop(), Some(stop));
        signal(script.run.id(), libc::SIGCONT);
        assert_eq!(script.line(), "on");
    }
    assert_eq!(script.finish(), Some(7));
}

#[test]
fn a_request_to_stop_stops_the_command_and_then_us() {
    let script = Script::as_job(":", "read line; exit 7");
    signal(script.run.id(), libc::SIGTSTP);
    assert_eq!(script.next_stop(), Some(libc::SIGTSTP));
    assert_eq!(state(script.pid), Some('T'));
    signal(script.run.id(), libc::SIGCONT);
    assert_eq!(script.finish(), Some(7));
}

#[test]
fn a_tool_that_pauses_the_command_alone_does_not_leave_us_stopped() {
    let script = Script::as_job(":", "read line; exit 7");
    signal(script.pid, libc::SIGSTOP);
    until("the command has stopped", || state(script.pid) == Some('T'));
    // Time for `run` to stop too, were it going to.
    std::thread::sleep(ms(200));
    signal(script.pid, libc::SIGCONT);
    assert_eq!(script.finish(), Some(7));
}

/// An interactive shell on a terminal of its own.
struct Shell {
    child: Child,
    terminal: File,
}

impl Shell {
    fn start() -> Shell {
        let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
        let mut shell = Command::new("sh");
        // SAFETY: `terminal` is open, and TIOCGPTPEER returns a descriptor that nothing owns. The
        // calls between fork and exec are async-signal-safe.
        let peer = unsafe {
            shell.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            });
            assert_eq!(libc::unlockpt(terminal.as_raw_fd()), 0);
            let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
            let peer = libc::ioctl(terminal.as_raw_fd(), libc::TIOCGPTPEER, flags);
            assert!(peer >= 0);
            File::from_raw_fd(peer)
        };
        shell.stdin(peer.try_clone().unwrap()).stdout(peer.try_clone().unwrap()).stderr(peer);
        shell.arg("-i").env("PS1", "outer> ").env("CPUSCOPE", CPUSCOPE).env_remove("ENV");
        let child = with_default_signals(&mut shell).spawn().unwrap();
        let mut shell = Shell { child, terminal };
        shell.type_until("", "outer> ");
        shell
    }

    /// Types `keys`, and returns what is shown up to `text`.
    #[track_caller]
    fn type_until(&mut self, keys: &str, text: &str) -> String {
        self.terminal.write_all(keys.as_bytes()).unwrap();
        let mut shown = String::new();
        while !shown.ends_with(text) {
            let mut byte = [0];
            assert!(self.terminal.read_exact(&mut byte).is_ok(), "no {text:?} in {shown:?}");
            shown.push(byte[0].into());
        }
        shown
    }

    fn finish(mut self) -> Option<i32> {
        self.terminal.write_all(b"exit\n").unwrap();
        self.child.wait().unwrap().code()
    }
}

#[test]
fn a_shell_that_suspends_itself_gives_the_terminal_back_and_gets_it_again() {
    let mut shell = Shell::start();
    shell.type_until("PS1=inner'> ' \"$CPUSCOPE\" run -- sh -i\n", "inner> ");
    for _ in 0..2 {
        assert!(shell.type_until("kill -STOP $$\n", "outer> ").contains("Stopped"));
        shell.type_until("fg\n", "inner> ");
    }
    assert!(shell.type_until("exit 7\n", "outer> ").contains("CPU time"));
    assert_eq!(shell.finish(), Some(7));
}

#[test]
fn ctrl_z_stops_the_job_only_if_it_stops_the_command() {
    let mut shell = Shell::start();
    let run = |script: &str| format!("\"$CPUSCOPE\" run -- sh -c '{script}'\n");
    // The backslash keeps the echo of what is typed from matching.
    shell.type_until(&run(r"echo REA\DY; read line; exit 6"), "READY");
    assert!(shell.type_until("\x1a", "outer> ").contains("Stopped"));
    assert!(shell.type_until("fg\nline\n", "outer> ").contains("CPU time"));

    let handles_it = r#"trap "exit 7" TSTP; echo REA\DY; while :; do :; done"#;
    shell.type_until(&run(handles_it), "READY");
    assert!(shell.type_until("\x1a", "outer> ").contains("CPU time"));
    assert_eq!(shell.finish(), Some(7));
}

#[test]
fn a_request_to_end_stops_repeated_runs_even_if_the_command_handles_it() {
    for number in [libc::SIGTERM, libc::SIGHUP] {
        let output = tempfile::NamedTempFile::new().unwrap();
        let mut run = cpuscope("run --repeat 3 --format json --output");
        run.arg(output.path());
        let mut script = Script::start(run, "trap 'exit 0' TERM HUP", "read line");
        script.settle();
        signal(script.run.id(), number);
        assert_eq!(script.line(), "", "another run began");
        assert_eq!(script.run.wait().unwrap().code(), Some(125));
        let lines = json_lines(&std::fs::read_to_string(output).unwrap());
        assert!(lines.len() == 1 && lines[0]["complete"] == false, "{lines:?}");
    }
}
