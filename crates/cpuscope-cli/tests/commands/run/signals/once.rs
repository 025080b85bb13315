//! A signal reaches the command once, however it was sent, and the witness leaves no trace.

use super::{Script, Shell, with_default_signals};
use crate::support::*;
use libc::{SIGINT, SIGKILL, SIGTERM, c_int};
use std::fs;
use std::os::unix::process::CommandExt;

/// Prints a line for each SIGINT, SIGTERM and SIGWINCH, and ends with its input.
const COUNTER: &str = "trap 'echo INT' INT; trap 'echo TERM' TERM; trap 'echo WINCH' WINCH; \
    exec 3<&0; (trap '' INT TERM; echo ready; exec cat <&3) & until wait; do :; done; exit 7";

/// The counter under a `run` that leads its process group.
struct Job {
    script: Script,
    witness: u32,
}

impl Job {
    /// `prefix` is a command that executes the counter.
    fn start(prefix: &str) -> Job {
        let mut run = cpuscope("run");
        run.process_group(0).env("COUNTER", COUNTER);
        let mut script = Script::start(run, ":", &format!("exec {prefix} sh -c \"$COUNTER\""));
        assert_eq!(script.line(), "ready");
        script.settle();
        let witness = witness_of(script.run.id());
        Job { script, witness }
    }

    fn leader(&self) -> u32 {
        self.script.run.id()
    }

    fn signal_group(&self, number: c_int) {
        // SAFETY: the call touches no memory.
        assert_eq!(unsafe { libc::killpg(self.leader() as libc::pid_t, number) }, 0);
    }

    /// Checks that the command gets the signal called `name`, and then no other.
    #[track_caller]
    fn gets_once(&mut self, name: &str) {
        assert_eq!(self.script.line(), name);
        self.script.settle();
        until("the script waits", || state(self.script.pid) == Some('S'));
        signal(self.script.pid, libc::SIGWINCH);
        assert_eq!(self.script.line(), "WINCH");
        until("the script waits", || state(self.script.pid) == Some('S'));
    }
}

fn witness_of(run: u32) -> u32 {
    until_some("the witness has handed over to its thread", || {
        let children = fs::read_to_string(format!("/proc/{run}/task/{run}/children")).unwrap();
        children.split_whitespace().map(|pid| pid.parse().unwrap()).find(|&pid| {
            let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
            name == "signal-witness\n" && state(pid) == Some('Z')
        })
    })
}

#[test]
fn signals_for_the_group_and_for_its_leader_each_come_once() {
    let mut job = Job::start("");
    for (number, name) in [(SIGTERM, "TERM"), (SIGINT, "INT")].repeat(3) {
        job.signal_group(number);
        job.gets_once(name);
        signal(job.leader(), number);
        job.gets_once(name);
    }
    assert_eq!(job.script.finish(), Some(7));
}

#[test]
fn a_signal_for_us_and_then_for_the_group_comes_once_as_timeout_sends_it() {
    let mut job = Job::start("");
    for _ in 0..3 {
        signal(job.leader(), SIGTERM);
        job.signal_group(SIGTERM);
        job.gets_once("TERM");
    }
    assert_eq!(job.script.finish(), Some(7));
}

#[test]
fn a_supervisor_that_signals_each_process_in_turn_reaches_the_command_once() {
    let mut job = Job::start("");
    for pid in [job.leader(), job.witness, job.script.pid] {
        signal(pid, SIGTERM);
    }
    job.gets_once("TERM");
    assert_eq!(job.script.finish(), Some(7));
}

#[test]
fn a_command_that_has_left_our_group_gets_each_signal_once() {
    let mut job = Job::start("setsid");
    job.signal_group(SIGTERM);
    job.gets_once("TERM");
    // SAFETY: the call touches no memory.
    let group_of = |pid: u32| unsafe { libc::getpgid(pid as libc::pid_t) };
    until("the witness has left too", || group_of(job.witness) != group_of(job.leader()));
    job.signal_group(SIGTERM);
    job.gets_once("TERM");
    for pid in [job.leader(), job.witness, job.script.pid] {
        signal(pid, SIGTERM);
    }
    job.gets_once("TERM");
    assert_eq!(job.script.finish(), Some(7));
}

#[test]
fn ctrl_c_comes_once() {
    let mut shell = Shell::start();
    let script =
        r#"trap "n=\$((n+1))" INT; echo REA\DY; until [ "$n" ]; do :; done; sleep 0.3; exit $n"#;
    shell.type_until(&format!("\"$CPUSCOPE\" run -- sh -c '{script}'\n"), "READY");
    shell.type_until("\x03", "outer> ");
    assert_eq!(shell.finish(), Some(1));
}

#[test]
fn a_search_for_cpuscope_by_its_arguments_or_executable_misses_the_witness() {
    let job = Job::start("");
    assert_eq!(fs::read(format!("/proc/{}/cmdline", job.witness)).unwrap(), b"");
    assert!(fs::read_link(format!("/proc/{}/exe", job.witness)).is_err());
    assert_eq!(job.script.finish(), Some(7));
}

#[test]
fn signals_are_passed_on_after_the_witness_was_killed() {
    let mut job = Job::start("");
    signal(job.witness, SIGKILL);
    signal(job.leader(), SIGTERM);
    job.gets_once("TERM");
    assert_eq!(job.script.finish(), Some(7));
}

#[test]
fn the_witness_does_not_outlive_us() {
    let job = Job::start("");
    assert_eq!(job.script.finish(), Some(7));
    assert_eq!(state(job.witness), None);

    let mut job = Job::start("");
    let threads = format!("/proc/{}/task", job.witness);
    signal(job.leader(), SIGKILL);
    // The witness is left for init to reap, so its main thread may linger.
    until("the witness has died", || fs::read_dir(&threads).map_or(0, Iterator::count) <= 1);
    job.script.run.wait().unwrap();
}

#[test]
fn the_witness_is_no_part_of_the_tree() {
    let mut run = cpuscope("run --wait-all --by process --format json -- sleep 0.3");
    let summary = with_default_signals(&mut run).finish().exits(0).summary();
    assert_eq!(summary["complete"], true, "{summary}");
    assert!(!summary.to_string().contains("witness"), "{summary}");
}
