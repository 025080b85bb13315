//! Under `run`, a command behaves as if cpuscope were not there.

#![allow(unsafe_code, reason = "opening a terminal")]

use crate::support::*;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use workload::{Load, Program};

/// What a script prints by itself, and under `run`, after the same `prelude`.
fn alone_and_launched(prelude: &str, script: &str) -> [String; 2] {
    [&[][..], &[CPUSCOPE, "run", "--"]].map(|launcher| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{prelude}; exec \"$@\""), "sh"]).args(launcher);
        shell.args(["sh", "-c", script, "", "two words", "*", "$HOME", "--why"]).finish().stdout
    })
}

#[test]
fn arguments_environment_descriptors_signals_and_limits_are_unchanged() {
    let script = r#"printf '[%s]\n' "$0" "$@"; env; pwd; umask; ls /proc/self/fd
        exec grep -hE '^(Sig(Blk|Ign)|Cpus_allowed:|NoNewPrivs|Max )' /proc/self/status /proc/self/limits"#;
    for prelude in [":", "trap '' HUP INT PIPE; ulimit -n 100; umask 027; exec 7</dev/null <&-"] {
        let [alone, launched] = alone_and_launched(prelude, script);
        assert!(alone.contains("[$HOME]") && alone.contains("SigIgn"), "{alone}");
        // The environment may hold secrets, so a failure shows only what differs.
        let differs = alone.lines().zip(launched.lines()).find(|(one, other)| one != other);
        assert!(alone == launched, "after {prelude}: {differs:?}");
    }
}

#[test]
fn an_ignored_sigchld_is_inherited_and_the_status_still_comes_through() {
    let mut run = cpuscope_after("ignore-sigchld", "run -- grep SigIgn /proc/self/status");
    let stdout = run.finish().exits(0).stdout;
    let ignored = u64::from_str_radix(stdout.split_whitespace().nth(1).unwrap(), 16).unwrap();
    assert_ne!(ignored & 1 << (libc::SIGCHLD - 1), 0);
    cpuscope_after("ignore-sigchld", "run").launching("exit 7").exits(7);
}

#[test]
fn death_by_a_signal_is_128_plus_its_number() {
    for (name, status) in [("KILL", 137), ("TERM", 143)] {
        let mut run = cpuscope("run --format json -- sh -c");
        let outcome = run.arg(format!("kill -{name} $$")).finish().exits(status);
        assert_eq!(outcome.summary()["exit_code"], status);
    }
}

fn launched_load() -> Load {
    let mut run = cpuscope("run --");
    run.args(Program::new().args("obey")).stderr(Stdio::piped());
    Load::spawn(run)
}

#[test]
fn sigterm_is_passed_on_and_the_summary_is_still_printed() {
    let mut load = launched_load();
    signal(load.pid(), libc::SIGTERM);
    let mut summary = String::new();
    load.child().stderr.take().unwrap().read_to_string(&mut summary).unwrap();
    assert!(summary.contains("CPU time"), "{summary}");
    assert_eq!(load.finish().code(), Some(143));
}

#[test]
fn the_command_outlives_a_killed_cpuscope_and_a_closed_stderr_changes_no_status() {
    let mut load = launched_load();
    signal(load.pid(), libc::SIGKILL);
    until("cpuscope is dead", || state(load.pid()) == Some('Z'));
    load.run("child [ burn 1 ] wait");

    let mut load = launched_load();
    drop(load.child().stderr.take());
    load.send("exit 7");
    assert_eq!(load.finish().code(), Some(7));
}

/// A command in a session of its own, on a terminal of its own.
struct Terminal {
    child: Child,
    master: File,
    screen: String,
}

impl Terminal {
    fn start(mut command: Command) -> Terminal {
        let master = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
        // SAFETY: `master` is open, and the second call returns a descriptor that nothing owns.
        let slave = unsafe {
            assert_eq!(libc::unlockpt(master.as_raw_fd()), 0);
            let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
            let slave = libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags);
            assert!(slave >= 0);
            File::from_raw_fd(slave)
        };
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: the calls are async-signal-safe, as code between fork and exec must be.
        unsafe {
            command.pre_exec(|| {
                // A shell that starts the tests in the background has them ignore it.
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            })
        };
        let child = command.env("TERM", "xterm").spawn().unwrap();
        Terminal { child, master, screen: String::new() }
    }

    /// Returns false once nothing has the terminal open.
    fn read_more(&mut self) -> bool {
        let mut bytes = [0; 4096];
        let length = self.master.read(&mut bytes).unwrap_or(0);
        self.screen += &String::from_utf8_lossy(&bytes[..length]);
        length > 0
    }

    fn wait_for(&mut self, text: &str) {
        while !self.screen.contains(text) {
            assert!(self.read_more(), "no {text:?} in {:?}", self.screen);
        }
    }

    fn finish(mut self) -> (Option<i32>, String) {
        while self.read_more() {}
        (self.child.wait().unwrap().code(), self.screen)
    }
}

#[test]
fn ctrl_c_reaches_the_command_once_and_it_keeps_the_terminal() {
    let script = "trap 'echo caught' INT; test -t 0 -a -t 1 && echo ready
        read line || read line || read line; exit 5";
    // As a job of its own, and as part of a script's.
    for caller in [r#"exec "$@""#, r#"trap : INT; "$@"; exit $?"#] {
        let mut shell = Command::new("sh");
        shell.args(["-c", caller, "sh", CPUSCOPE, "run", "--format", "raw", "sh", "-c", script]);
        let mut terminal = Terminal::start(shell);
        terminal.wait_for("ready");
        terminal.master.write_all(b"\x03").unwrap();
        // Time for a second signal to arrive, were one sent.
        std::thread::sleep(ms(300));
        terminal.master.write_all(b"\n").unwrap();
        let (status, screen) = terminal.finish();
        assert_eq!((status, screen.matches("caught").count()), (Some(5), 1), "{screen}");
    }
}

#[test]
fn ctrl_c_ends_a_command_that_does_not_catch_it_and_ends_watch_normally() {
    let mut run = cpuscope("run --");
    run.args(Program::new().args("report sleep 60000"));
    let watch = format!("watch {} --format csv --interval 10ms --duration 1m", std::process::id());
    for (command, ready, status) in [(run, "at_ns", 130), (cpuscope(&watch), "true", 0)] {
        let mut terminal = Terminal::start(command);
        terminal.wait_for(ready);
        terminal.master.write_all(b"\x03").unwrap();
        let (code, screen) = terminal.finish();
        assert!(code == Some(status) && screen.contains("of CPU in"), "{code:?} {screen}");
    }
}

#[test]
#[ignore = "needs bash"]
fn ctrl_c_stops_a_script_as_it_would_without_us() {
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", r#""$0" run -- "$@"; echo went on"#, CPUSCOPE]);
    bash.args(Program::new().args("report sleep 60000"));
    let mut terminal = Terminal::start(bash);
    terminal.wait_for("at_ns");
    terminal.master.write_all(b"\x03").unwrap();
    let (_, screen) = terminal.finish();
    assert!(screen.contains("of CPU in") && !screen.contains("went on"), "{screen}");
}

#[test]
fn text_is_coloured_on_a_terminal_unless_no_color_is_set() {
    for no_color in [false, true] {
        let mut watch = cpuscope(&format!(
            "watch {} --format text --count 1 --interval 10ms",
            std::process::id()
        ));
        if no_color {
            watch.env("NO_COLOR", "1");
        }
        let (status, screen) = Terminal::start(watch).finish();
        assert_eq!((status, screen.contains('\x1b')), (Some(0), !no_color), "{screen:?}");
    }
}
