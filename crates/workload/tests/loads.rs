//! The loads are the yardstick of every other test, so they are checked against the OS here.

use std::time::Duration;
use workload::{Load, Program, Report};

#[test]
fn a_load_burns_what_it_is_told_on_every_thread() {
    let mut load = Load::start();
    let before = load.report();
    let after = load.run("thread a [ burn 40 ] burn-kernel 40 join sleep 100");
    assert_eq!(after.pid, load.pid());
    assert!((60..150).contains(&(after.cpu - before.cpu).as_millis()), "{before:?} {after:?}");
    assert!(after.at - before.at >= Duration::from_millis(100));
    assert!(load.finish().success());
}

#[test]
fn descendants_report_for_themselves() {
    let steps = "child [ burn 30 report ] wait report daemon [ report ] exit 7";
    let output = Program::new().command(steps).output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    let [child, parent, daemon] = Report::all_in(&output.stdout)[..] else { panic!("{output:?}") };
    assert!(child.cpu >= Duration::from_millis(30));
    assert!(parent.children.is_none_or(|children| children >= child.cpu));
    assert!(child.pid != parent.pid && daemon.pid != parent.pid);
}

#[test]
fn a_load_ends_at_its_limit() {
    let output = Program::new().command("limit 100 sleep 30000 report").output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
}

#[test]
fn the_binary_logs_its_duty_cycle_and_rejects_nonsense() {
    let run = |steps: &str| {
        let mut command = workload::command_for(env!("CARGO_BIN_EXE_workload"));
        command.args(steps.split(' ')).output().unwrap()
    };
    assert!(run("duty 37 10 30").stdout.starts_with(b"ran start_ns="));
    assert_eq!(run("child [ burn 5").status.code(), Some(99));
}
