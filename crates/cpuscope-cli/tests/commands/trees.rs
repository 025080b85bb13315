//! Attached and launched trees.

use crate::support::*;
use serde_json::Value;
use std::time::Duration;
use workload::{Load, Report};

/// The truth about a launched tree in which `reports` came last from all that nobody waited for.
fn whole(reports: &[Report]) -> Truth {
    let least: Duration = reports.iter().map(Report::with_children).sum();
    Truth { least, most: least + ms(10) * reports.len() as u32 }
}

#[track_caller]
fn check(outcome: &Outcome, truth: Truth) -> Value {
    let summary = outcome.summary();
    truth.check_time(seconds(&summary, "cpu_s"), Duration::from_micros(100), &summary);
    time_of(&summary, Value::Null);
    summary
}

#[test]
fn the_total_of_a_launched_build_is_what_the_kernel_counted() {
    let steps = "repeat 100 [ child [ child [ burn 1 ] burn 1 wait ] wait ] report";
    for sandbox in ["", "refuse pidfd"] {
        let mut run = cpuscope_after(sandbox, "run --interval 10ms --format json");
        let outcome = run.launching(steps).exits(0);
        assert_eq!(check(&outcome, whole(&outcome.reports()))["complete"], true, "{outcome:?}");
    }
}

#[test]
fn an_attached_tree_counts_churn_and_a_long_child_once_each() {
    let mut load = Load::start();
    load.run("child [ burn 50 ] wait");
    let arguments = format!("watch {} --tree --by program --interval 20ms", load.pid());
    let mut watched = Watched::start(&mut load, &mut cpuscope(&arguments));
    let steps = "child [ burn 200 ] wait repeat 40 [ child [ burn 5 ] wait ]";
    for reading in watched.check(&mut load, steps) {
        time_of(&reading, Value::Null);
    }
}

#[test]
fn a_daemon_under_run_is_counted_in_full_with_wait_all() {
    let mut run = cpuscope("run --wait-all --format json");
    let outcome = run.launching("daemon [ sleep 50 burn 150 report ] report exit 7").exits(7);
    assert_eq!(outcome.reports().len(), 2);
    assert_eq!(check(&outcome, whole(&outcome.reports()))["complete"], true, "{outcome:?}");
}

#[test]
fn without_wait_all_run_ends_with_the_command_and_says_what_it_left() {
    let mut run = cpuscope("run --");
    run.args(workload::Program::new().args("daemon [ obey ]"));
    let summary = tempfile::NamedTempFile::new().unwrap();
    run.stderr(summary.reopen().unwrap());
    let mut daemon = Load::spawn(run);
    until("cpuscope has exited", || state(daemon.pid()) == Some('Z'));
    let summary = std::fs::read_to_string(summary).unwrap();
    assert!(
        summary.contains("left 1 process running") && summary.contains("--wait-all"),
        "{summary}"
    );
    daemon.run("burn 1");
}

const DISCARDS: &str = "repeat 20 [ child [ name lost burn 10 report ] wait ] report";

#[test]
fn discarded_children_are_flagged_in_every_format_and_in_the_verdict() {
    let steps = format!("ignore-sigchld {DISCARDS}");
    let run = |options: &str| cpuscope(&format!("run {options}")).launching(&steps);
    let outcome = run("--format json").exits(0);
    let summary = check(&outcome, Truth { least: Duration::ZERO, ..whole(&outcome.reports()) });
    assert!(summary["complete"] == false && summary.to_string().contains("SIGCHLD"), "{summary}");
    run("").exits(0).says(&["at least", "SIGCHLD", "cgroup"]);
    run("--format csv").exits(0).says(&["false", "SIGCHLD"]);
    run("--format raw").exits(0).says(&["SIGCHLD"]);
    run("--format json --max-cpu-time 1m").exits(125).says(&["incomplete"]);
}

#[test]
fn what_polling_sees_is_named_and_the_rest_is_put_under_its_parent() {
    let steps = "child [ name slow burn 200 sleep 100 ] wait repeat 400 [ child [ ] wait ]";
    let run = |options: &str| cpuscope(&format!("run {options}")).launching(steps);
    let summary = run("--interval 20ms --format json").exits(0).summary();
    assert!(time_of(&summary, "slow") >= ms(150), "{summary}");
    run("").exits(0).says(&["(children of "]);
}
