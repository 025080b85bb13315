//! `run`: its summary, statuses and budgets, on any OS.

#[cfg(target_os = "linux")]
mod commands;
mod repeated;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(target_os = "linux")]
mod steps;
#[cfg(target_os = "linux")]
mod words;

use crate::support::*;
use workload::{Load, Program};

/// The sleep lets a source that only polls see the last of the work.
const WORK: &str = "burn 150 report sleep 250";

#[test]
fn the_summary_has_the_true_total_and_stdout_is_left_to_the_command() {
    let steps = format!("hold 30 child [ {WORK} ] wait {WORK}");
    let outcome = cpuscope("run --interval 20ms --format json").launching(&steps).exits(0);
    let (summary, reports) = (outcome.summary(), outcome.reports());
    assert_eq!((outcome.stdout.lines().count(), outcome.stderr.lines().count()), (2, 1));
    let truth = Truth::default().and(reports[0]).and(reports[1]);
    // Giving the memory back takes a while too.
    let truth = Truth { most: truth.most + ms(30), ..truth };
    truth.check_time(seconds(&summary, "cpu_s"), ms(if cfg!(windows) { 40 } else { 0 }), &summary);
    let of = |key| number(&summary, key);
    assert!(summary["exit_code"] == 0 && of("duration_s") >= 0.5 && of("peak_rss_bytes") >= 30e6);
    assert!(of("p50_percent_of_core") <= of("p95_percent_of_core"), "{summary}");
    assert!(of("p95_percent_of_core") <= of("peak_percent_of_core"), "{summary}");
    let top = &summary["by"][0];
    assert!(time_of(&summary, top["name"].clone()) >= ms(250) && top["count"] == 2, "{summary}");
}

#[test]
fn every_format_goes_to_stderr() {
    let run = |format: &str| {
        let outcome = cpuscope(&format!("run --interval 20ms {format}")).launching(WORK).exits(0);
        assert_eq!(outcome.stdout.lines().count(), 1, "{outcome:?}");
        outcome
    };
    assert!(!run("").says(&["commands-", " of CPU in ", "peak memory"]).stderr.contains("user"));
    run("-v").says(&["wall time", "CPU time", "user", "mean", "exit status"]);
    // Where the tree is polled, a warning comes first.
    assert!(run("--format raw").stderr.lines().last().unwrap().parse::<f64>().unwrap() > 0.0);
    let rows = csv_rows(&run("--format csv").stderr);
    assert!(rows.len() == 1 && rows[0]["cpu_s"].parse::<f64>().unwrap() > 0.11, "{rows:?}");
}

#[test]
fn the_status_is_that_of_the_command() {
    for code in [0, 1, 7, 125, 255] {
        let outcome = cpuscope("run --format json").launching(&format!("exit {code}")).exits(code);
        assert_eq!(outcome.summary()["exit_code"], code);
    }
}

#[test]
fn a_command_that_cannot_start_has_the_status_that_a_shell_gives() {
    let mut missing = cpuscope("run -- no-such-program");
    // A directory on the path that this user may not search would make it a refusal.
    #[cfg(unix)]
    missing.env("PATH", "/usr/bin:/bin");
    missing.finish().refuses(127, &["no-such-program", "PATH"]);
    #[cfg(unix)]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        cpuscope("run --").arg(file.path()).finish().refuses(126, &["cannot run"]);
        cpuscope("run -- /").finish().refuses(126, &["cannot run"]);
    }
}

#[test]
fn the_command_reads_stdin_and_writes_stdout_as_it_goes() {
    let mut run = cpuscope("run --");
    run.args(Program::new().args("obey")).stderr(std::process::Stdio::null());
    let mut load = Load::spawn(run);
    assert_ne!(load.run("burn 1").pid, load.pid());
    load.send("exit 7");
    assert_eq!(load.finish().code(), Some(7));
}

#[test]
fn a_budget_judges_the_whole_tree_once_it_has_finished() {
    let tree = format!("child [ {WORK} ] wait");
    let run = |budget: &str, last: &str| {
        let mut run = cpuscope(&format!("run --interval 20ms {budget}"));
        let outcome = run.launching(&format!("{tree} {last}"));
        assert_eq!(outcome.reports().len(), 1, "the command was cut short: {outcome:?}");
        outcome
    };
    run("--max-cpu-time 50ms", "").exits(124).says(&["over budget", "more than --max-cpu-time"]);
    run("--max-mean 0.1%", "").exits(124).says(&["over budget", "more than --max-mean"]);
    run("--max-cpu-time 50ms", "exit 7").exits(7).says(&["over budget"]);
    let within = run("--max-cpu-time 1m --max-mean 150", "");
    let within = within.exits(0);
    assert!(!within.stderr.contains("over budget"), "{within:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_limit_is_that_of_the_command_even_if_it_ends_before_the_first_reading() {
    let (directory, steps) = (tempfile::tempdir().unwrap(), "pin 0 burn 30");
    let path = directory.path().join("run.jsonl");
    let mut run = cpuscope("run --interval 30s --scale limit --format raw --record");
    let mean: f64 = run.arg(&path).launching(steps).exits(0).stderr.trim().parse().unwrap();
    let lines = json_lines(&std::fs::read_to_string(path).unwrap());
    assert_eq!(lines[1]["limit_cores"], 1.0);
    assert!((mean - number(&lines[1], "percent_of_limit")).abs() < 0.1, "{mean} {}", lines[1]);
}
