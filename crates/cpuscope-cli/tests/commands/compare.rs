//! `compare`, and what it shares with `run --repeat`: the same input for each run, and no verdict
//! on work that may be missing. The loads burn a set CPU time, however busy the machine is.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use workload::Program;

use crate::support::*;

/// The load that takes `steps`, as a line for a shell.
fn load(steps: &str) -> String {
    line(Program::new().args(steps))
}

fn line(words: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> String {
    words.into_iter().map(|word| format!("'{}' ", word.as_ref().display())).collect()
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn cpuscope(&self, arguments: &str) -> Command {
        let mut command = cpuscope(arguments);
        command.current_dir(self.0.path());
        command
    }

    fn compare(&self, options: &str, base: &str, new: &str) -> Outcome {
        self.cpuscope(&format!("compare {options}")).args([base, new]).finish()
    }

    fn write(&self, name: &str, text: &str) -> File {
        fs::write(self.0.path().join(name), text).unwrap();
        File::open(self.0.path().join(name)).unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

fn comparison(outcome: &Outcome) -> Value {
    let line = outcome.lines().pop().unwrap();
    assert_eq!(line["type"], "comparison");
    line
}

#[test]
fn it_stops_once_it_can_tell_and_names_the_program() {
    let folder = Folder::new();
    let linker = |steps| line(Program::named(folder.0.path(), "linker").args(steps));
    let short = linker("burn 20");
    let long = short.replace("'20'", "'90'");
    let [base, new] = [short, long].map(|linker| format!("{}; {linker}", load("burn 20")));
    let text = folder.compare("--name old --name fresh --max-time 4m", &base, &new).ok();
    let lines: Vec<&str> = text.lines().collect();
    assert!(lines[0].starts_with("fresh used ") && lines[0].contains("more CPU time than old"));
    assert!(lines[1].starts_with("Behind it: linker"), "{text}");
    assert!(text.contains("median") && !text.contains("--max-time"), "{text}");
}

#[test]
fn json_has_each_run_and_ends_with_the_comparison() {
    let outcome =
        Folder::new().compare("--runs 6 --format json", &load("burn 120"), &load("burn 30"));
    let lines = outcome.lines();
    let kinds: Vec<&str> = lines.iter().map(|line| line["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, [&["summary"; 12][..], &["statistics"; 2], &["comparison"]].concat());
    let [base, new] = [12, 13].map(|place| number(&lines[place]["cpu"], "typical"));
    let [low, change, high] = ["low", "change", "high"].map(|key| number(&lines[14], key));
    assert!((change - (new / base - 1.0)).abs() < 1e-6 && low < change && change < high);
    assert!(lines[14]["verdict"] == "cheaper" && (-0.8..-0.5).contains(&change), "{outcome:?}");
}

#[test]
fn the_gate_fails_a_doubling_despite_an_odd_run_on_either_side() {
    let odd_at_first = |ms| format!("rm odd && {}; {}", load("burn 500"), load(ms));
    for (base, new) in
        [(odd_at_first("burn 25"), load("burn 70")), (load("burn 25"), odd_at_first("burn 70"))]
    {
        let folder = Folder::new();
        folder.write("odd", "");
        let outcome = folder.compare("--runs 7 --max-increase 5%", &base, &new).exits(124);
        let text = outcome.stdout;
        assert!(text.starts_with("Over --max-increase 5%") && text.contains("The first run of"));
    }
}

#[test]
fn runs_come_in_pairs_of_either_order_each_after_its_preparation() {
    let folder = Folder::new();
    let mut compare = folder.cpuscope("compare --runs 30 --warmup 1 --format csv --prepare");
    let table = compare.args(["printf p >> log", "printf b >> log", "printf n >> log"]).finish();
    let log = folder.read("log");
    let turns: Vec<&[u8]> = log.as_bytes().chunks(4).collect();
    let count = |order: &[u8]| turns[1..].iter().filter(|turn| **turn == order).count();
    assert!(turns.len() == 31 && count(b"pbpn") + count(b"pnpb") == 30, "{log}");
    assert!(count(b"pbpn") > 0 && count(b"pnpb") > 0, "{log}");
    assert_eq!(csv_rows(&table.stdout).len(), 60);
}

#[test]
fn preparation_is_not_measured_and_the_time_limit_leaves_five_turns() {
    let folder = Folder::new();
    let mut compare = folder.cpuscope("compare --max-time 0 --format json --prepare");
    let lines = compare.args([&load("burn 60"), "true", "true"]).finish().lines();
    assert!(lines[10]["runs"] == 5 && number(&lines[10]["cpu"], "median") < 0.03, "{lines:?}");
}

#[test]
fn arguments_and_output_are_shown_only_when_asked_for() {
    let folder = Folder::new();
    let all = |options: &str| {
        let outcome = folder.compare(&format!("--runs 3 {options}"), "echo hunter2", "echo x");
        outcome.stdout + &outcome.stderr
    };
    for options in ["", "--format json", "--format csv", "--format markdown -v"] {
        assert!(!all(options).contains("hunter2"), "{options}");
    }
    assert!(all("--commands --format json").contains(r#""target":"echo hunter2""#));
    assert_eq!(all("--show-output --format json --output result").matches("hunter2").count(), 3);
    assert!(folder.read("result").contains(r#""type":"comparison""#));
}

#[test]
fn a_failure_or_bad_usage_gives_no_verdict() {
    let folder = Folder::new();
    folder.compare("", "true", "exit 7").refuses(7, &["failed with status 7", "--show-output"]);
    folder.compare("--prepare false", "true", "true").refuses(125, &["--prepare failed"]);
    folder.compare("", "true", " ").refuses(2, &["empty"]);
    for (options, cause) in [
        ("--name one", "twice"),
        ("--runs 2", "3..="),
        ("--runs 5 --max-time 1s", "--max-time"),
        ("--input absent", "cannot read --input absent"),
        ("--input .", "must be a file"),
    ] {
        folder.compare(options, "true", "true").refuses(2, &[cause]);
    }
}

#[test]
fn every_run_reads_the_whole_input() {
    const COPY: &str = "cat >> log";
    for (arguments, commands, runs) in [
        ("run --warmup 1 --repeat 2", ["sh", "-c", COPY], 3),
        ("compare --runs 3", ["--", COPY, COPY], 6),
    ] {
        let folder = Folder::new();
        let input = folder.write("input", "line\n");
        folder.cpuscope(arguments).args(commands).stdin(input).finish();
        assert_eq!(folder.read("log"), "line\n".repeat(runs));
        folder.cpuscope(arguments).args(["--input", "input"]).args(commands).finish();
        assert_eq!(folder.read("log"), "line\n".repeat(2 * runs));
    }
}

#[test]
fn a_pipe_is_refused_only_if_something_comes_down_it() {
    let folder = Folder::new();
    let run = |script: &str| {
        let mut run = folder.cpuscope("run --repeat 2 --max-cpu-time 1m -- sh -c");
        run.arg(script).stderr(Stdio::piped());
        run
    };
    let (reader, mut writer) = std::io::pipe().unwrap();
    run("true").stdin(reader.try_clone().unwrap()).finish().exits(0);

    // This writer is slower than the start of the first run.
    let waiting = run(": > started; cat > /dev/null").stdin(reader).spawn().unwrap();
    until("the first run has started", || folder.0.path().join("started").exists());
    writer.write_all(b"late").unwrap();
    drop(writer);
    Outcome::from(waiting.wait_with_output().unwrap()).refuses(2, &["standard input", "--input"]);

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"early").unwrap();
    run("cat").stdin(reader).finish().refuses(2, &["standard input"]);
}

#[test]
fn work_that_is_handed_to_a_daemon_is_never_passed() {
    for name in ["docker", "systemd-run", "sccache"] {
        let folder = Folder::new();
        let client = line(Program::named(folder.0.path(), name).args("burn 10 sleep 300"));
        let script = format!("true; {client}; true");
        let mut run = folder.cpuscope("run --max-cpu-time 1m --format json -- sh -c");
        let summary = run.arg(&script).finish().exits(125).says(&["cannot judge"]).summary();
        assert!(summary["complete"] == false && summary["over_budget"].is_null(), "{summary}");
        assert!(summary["incomplete_reason"].as_str().unwrap().contains(name));

        let outcome = folder.compare("--max-increase 5% --format json", &load("burn 90"), &script);
        let line = comparison(&outcome.exits(1).says(&["Cannot judge", name]));
        assert!(line["verdict"] == "inconclusive" && line["change"].is_null(), "{line}");
    }
}

#[test]
fn work_that_is_left_running_is_never_passed() {
    let folder = Folder::new();
    let text = folder.compare("", &load("burn 50"), "sleep 2 &").exits(1).stdout;
    assert!(text.starts_with("Cannot compare: ") && text.contains("--wait-all"), "{text}");
    let mut run = folder.cpuscope("run --repeat 2 --max-cpu-time 1m -- sh -c");
    let outcome = run.arg("sleep 2 > /dev/null 2>&1 &").finish().exits(125);
    assert!(!outcome.says(&["left processes running"]).stderr.contains("kept"));

    let later = format!("{} &", load("sleep 100 burn 200"));
    let outcome = folder.compare("--wait-all --runs 4 --format json", &load("burn 50"), &later);
    assert_eq!(comparison(&outcome)["verdict"], "costlier", "{outcome:?}");
}

#[test]
fn a_daemon_of_also_is_no_leftover_and_hides_none() {
    let mut daemon = workload::Load::start();
    daemon.run("child [ sleep 5000 ]");
    let left_by = |script: &str| {
        let mut run = cpuscope(&format!("run --format json --also {} -- sh -c", daemon.pid()));
        run.arg(script).finish().exits(0).summary()["left_running"].as_u64()
    };
    assert_eq!([left_by("true"), left_by("sleep 2 > /dev/null 2>&1 &")], [None, Some(1)]);
}

#[test]
fn a_child_that_ends_within_moments_is_no_leftover() {
    // The child waits only for the end of its input, which comes as the shell exits.
    let script = "mkfifo pipe; cat pipe & exec 3> pipe";
    let folder = Folder::new();
    let mut run = folder.cpuscope("run --repeat 5 --max-cpu-time 1m --prepare");
    run.args(["rm -f pipe", "--", "sh", "-c", script]).finish().exits(0).says(&["kept"]);
}

#[test]
fn a_first_run_that_does_all_the_work_is_pointed_out() {
    let folder = Folder::new();
    let build = format!("[ -e done ] || {{ {}; : > done; }}", load("burn 250"));
    let run = |options: &[&str]| {
        let mut run = folder.cpuscope("run --repeat 5");
        run.args(options).args(["--", "sh", "-c", &build]).finish().exits(0)
    };
    run(&[]).says(&["The first run used", "unlike the rest", "median", "range"]);
    assert!(!run(&["--prepare", "rm done"]).stderr.contains("unlike"));
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_shows_progress_and_ctrl_c_ends_it() {
    let command = "trap : INT; $cpuscope compare --runs 900 'sleep 0.2' 'sleep 0.2'";
    let pane = pane::Pane::start(100, 20, command);
    pane.shows("% so far");
    pane.press(&["C-c"]);
    pane.ends(130);
}

#[test]
fn a_pipe_that_ends_empty_during_a_run_is_no_input() {
    let folder = Folder::new();
    let (reader, writer) = std::io::pipe().unwrap();
    let mut run = folder.cpuscope("run --repeat 3 -- sh -c");
    run.arg(": > started; cat").stdin(reader).stderr(Stdio::piped());
    let waiting = run.spawn().unwrap();
    until("the first run has started", || folder.0.path().join("started").exists());
    drop(writer);
    Outcome::from(waiting.wait_with_output().unwrap()).exits(0).says(&["mean of 3 runs"]);
}

#[test]
fn an_inherited_file_is_rewound_and_a_pipe_that_is_named_is_refused() {
    let folder = Folder::new();
    folder.write("input", "line\n");
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_cpuscope")]);
        Outcome::from(shell.current_dir(folder.0.path()).output().unwrap())
    };
    shell(r#""$0" run --warmup 1 --repeat 2 -- sh -c 'cat <&3 >> log' 3<input"#).exits(0);
    assert_eq!(folder.read("log"), "line\n".repeat(3));
    let piped = |command| shell(&format!(r#"cat input | "$0" {command} 7<&0 </dev/null"#));
    piped("run --warmup 1 -- cat /dev/fd/7").refuses(2, &["/dev/fd/7 is a pipe"]);
    piped("compare true 'cat /dev/fd/7'").refuses(2, &["/dev/fd/7 is a pipe"]);
    piped("run --warmup 1 -- true").exits(0);
}

#[test]
fn also_excuses_a_client_only_if_its_target_worked() {
    let folder = Folder::new();
    let client = Program::named(folder.0.path(), "sccache").args("burn 10 sleep 300");
    for (steps, status) in [("sleep 20000", 125), ("repeat 1000 [ burn 2 sleep 20 ]", 0)] {
        let mut daemon = workload::Load::start();
        daemon.run(&format!("child [ {steps} ] sleep 300"));
        let arguments = format!("run --max-cpu-time 1m --also {} --", daemon.pid());
        folder.cpuscope(&arguments).args(&client).finish().exits(status);
    }
}
