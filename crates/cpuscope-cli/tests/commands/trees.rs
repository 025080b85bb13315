//! Attached and launched trees, with perf as this machine has it and with perf refused.

use crate::support::*;
use serde_json::Value;
use std::time::Duration;
use workload::{Load, Report};

const PERF_OR_NOT: [&str; 2] = ["", "refuse perf"];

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
    for sandbox in ["", "refuse perf", "refuse perf refuse pidfd"] {
        let mut run = cpuscope_after(sandbox, "run --interval 10ms --format json");
        let outcome = run.launching(steps).exits(0);
        assert_eq!(check(&outcome, whole(&outcome.reports()))["complete"], true, "{outcome:?}");
    }
}

#[test]
fn an_attached_tree_counts_churn_and_a_long_child_once_each() {
    for sandbox in PERF_OR_NOT {
        let mut load = Load::start();
        load.run("child [ burn 50 ] wait");
        let arguments = format!("watch {} --tree --by program --interval 20ms", load.pid());
        let mut watched = Watched::start(&mut load, &mut cpuscope_after(sandbox, &arguments));
        let steps = "child [ burn 200 ] wait repeat 40 [ child [ burn 5 ] wait ]";
        for reading in watched.check(&mut load, steps) {
            time_of(&reading, Value::Null);
        }
    }
}

#[test]
fn a_daemon_under_run_is_counted_in_full_with_wait_all() {
    for sandbox in PERF_OR_NOT {
        let mut run = cpuscope_after(sandbox, "run --wait-all --format json");
        let outcome = run.launching("daemon [ sleep 50 burn 150 report ] report exit 7").exits(7);
        assert_eq!(outcome.reports().len(), 2);
        assert_eq!(check(&outcome, whole(&outcome.reports()))["complete"], true, "{outcome:?}");
    }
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
    assert!(summary.contains("1 still running") && summary.contains("--wait-all"), "{summary}");
    daemon.run("burn 1");
}

const DISCARDS: &str = "repeat 20 [ child [ name lost burn 10 report ] wait ] report";

#[test]
fn without_perf_discarded_children_are_flagged_in_every_format_and_in_the_verdict() {
    let steps = format!("ignore-sigchld {DISCARDS}");
    let run =
        |options: &str| cpuscope_after("refuse perf", &format!("run {options}")).launching(&steps);
    let outcome = run("--format json").exits(0);
    let summary = check(&outcome, Truth { least: Duration::ZERO, ..whole(&outcome.reports()) });
    assert!(summary["complete"] == false && summary.to_string().contains("SIGCHLD"), "{summary}");
    run("").exits(0).says(&["at least", "SIGCHLD", "allow perf"]);
    run("--format csv").exits(0).says(&["false", "SIGCHLD"]);
    run("--format raw").exits(0).says(&["SIGCHLD"]);
    run("--format json --max-cpu-time 1m").exits(0).says(&["within", "incomplete"]);
}

#[test]
fn without_perf_what_polling_sees_is_named_and_the_way_to_the_rest_is_told_once() {
    let steps = "child [ name slow burn 200 sleep 100 ] wait repeat 400 [ child [ ] wait ]";
    let run =
        |options: &str| cpuscope_after("refuse perf", &format!("run {options}")).launching(steps);
    let summary = run("--interval 20ms --format json").exits(0).summary();
    assert!(time_of(&summary, "slow") >= ms(150), "{summary}");
    let text = run("").exits(0).says(&["(children of "]).stderr;
    assert_eq!(text.matches("perf would").count(), 1, "{text}");
}

#[test]
#[ignore = "needs perf"]
fn with_perf_nine_tenths_of_a_build_has_a_name() {
    let steps = "repeat 40 [ child [ name cc burn 10 ] child [ name as burn 5 ] wait ] report";
    let outcome = cpuscope("run --format json").launching(steps).exits(0);
    let summary = check(&outcome, whole(&outcome.reports()));
    assert!(time_of(&summary, Value::Null) <= seconds(&summary, "cpu_s") / 10, "{summary}");
    for name in ["cc", "as"] {
        let rows = summary["by"].as_array().unwrap();
        assert!(rows.iter().any(|row| row["name"] == name && row["count"] == 40), "{summary}");
    }
}

#[test]
#[ignore = "needs perf"]
fn with_perf_nine_tenths_of_discarded_children_is_counted() {
    for disown in ["ignore-sigchld", "no-child-wait"] {
        let stolen = Stolen::from_now();
        // Looking often catches children in the middle of being born, and of exiting.
        let mut run = cpuscope("run --interval 2ms --format json");
        let outcome = run.launching(&format!("{disown} {DISCARDS}"));
        let truth = stolen.allow(whole(&outcome.reports()));
        // Nobody can keep a hypervisor from taking the CPUs, which makes perf's times unsure.
        if outcome.stderr.contains("hypervisor") {
            check(&outcome, Truth { least: Duration::ZERO, ..truth });
            continue;
        }
        // A complete total may lack 20 ms.
        let least = truth.least.mul_f64(0.9).saturating_sub(ms(20));
        let summary = check(&outcome, Truth { least, ..truth });
        assert!(summary["complete"] == true && time_of(&summary, "lost") >= ms(170), "{summary}");
    }
}
