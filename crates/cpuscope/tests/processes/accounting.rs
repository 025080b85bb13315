//! Trees whose CPU time is easy to lose or to mistake, each checked against a cgroup.

use crate::support::*;
use crate::trial::{Mode, Neighbours, Outcome, Stage};
use cpuscope::Target;
use std::time::Duration;
use workload::{Cgroup, Load};

const INTERVAL: Duration = ms(100);

fn modes_where(is_wanted: fn(&Mode) -> bool) -> Vec<Mode> {
    Mode::all().into_iter().filter(is_wanted).collect()
}

#[track_caller]
fn check_counted(mode: Mode, outcome: &Outcome) {
    let is_under = outcome.is_under(Duration::ZERO);
    let is_true = !outcome.is_over() && !is_under;
    assert!(is_true, "{mode}: read {:?} of {outcome:#?}", outcome.total());
}

#[track_caller]
fn check_counted_or_flagged(mode: Mode, outcome: &Outcome) {
    if outcome.is_complete() || outcome.is_over() {
        check_counted(mode, outcome);
    }
}

#[test]
#[ignore = "needs root"]
fn the_children_of_brief_parents_that_ignore_sigchld_are_counted_or_flagged() {
    let stage = Stage::new();
    let steps = "repeat 20 [ child [ ignore-sigchld child [ burn 10 ] wait ] wait ]";
    for mode in Mode::all() {
        check_counted_or_flagged(mode, &stage.run(mode, INTERVAL, steps));
    }
}

/// The init of the sandbox is orphaned, and reaped by the root, past a parent that discards.
#[test]
#[ignore = "needs root"]
fn an_orphan_from_below_a_discarding_parent_is_counted_once() {
    let stage = Stage::new();
    let job = "heed-sigchld child [ child [ sandbox [ burn 23 sleep 2 ] ] wait ] burn 24 wait";
    let steps =
        format!("subreaper orphan [ no-child-wait repeat 3 [ child [ {job} ] wait ] ] wait-all");
    for mode in modes_where(|mode| mode.launched) {
        let outcome = stage.run(mode, INTERVAL, &steps);
        assert!(!outcome.is_over(), "{mode}: read {:?} of {outcome:#?}", outcome.total());
    }
}

/// The kernel gives the thread that calls `exec` the id of the main thread.
#[test]
#[ignore = "needs root"]
fn a_discarded_child_that_calls_exec_from_a_second_thread_is_counted_or_flagged() {
    let stage = Stage::new();
    let child = "thread second [ reexec plain [ burn 30 ] ] join";
    let steps = format!("ignore-sigchld repeat 8 [ child [ {child} ] wait ]");
    for mode in Mode::all() {
        check_counted_or_flagged(mode, &stage.run(mode, INTERVAL, &steps));
    }
}

/// After such an `exec`, `/proc` hides much of a process even from its own user.
#[test]
#[ignore = "needs root"]
fn a_daemon_of_a_set_id_or_execute_only_program_is_counted_or_flagged() {
    let stage = Stage::new();
    for mode in modes_where(|mode| !mode.launched) {
        for program in ["set-id", "execute-only"] {
            let steps =
                format!("child [ reexec {program} [ daemon [ burn 200 ] sleep 400 ] ] wait");
            check_counted_or_flagged(mode, &stage.run(mode, INTERVAL, &steps));
        }
    }
}

/// An exiting init is marked as ignoring SIGCHLD, although its `cutime` holds what it has reaped.
#[test]
#[ignore = "needs root"]
fn launched_sandboxes_whose_inits_outlive_their_parents_are_counted_and_complete() {
    let stage = Stage::new();
    let steps = "repeat 12 [ child [ sandbox [ burn 30 ] ] wait ] sleep 50";
    for mode in modes_where(|mode| mode.launched) {
        let outcome = stage.run(mode, INTERVAL, steps);
        check_counted(mode, &outcome);
        assert!(outcome.is_complete(), "{mode}: {outcome:#?}");
    }
}

#[test]
#[ignore = "needs root"]
fn the_reason_for_a_launched_tree_never_advises_launching_it() {
    let stage = Stage::new();
    // In each, the kernel discards what a child used after the last sample.
    let init_exits_first = "pid-namespace [ child [ spin 9000 ] sleep 250 ] wait";
    let no_child_wait = "no-child-wait child [ burn 250 ] wait";
    for mode in modes_where(|mode| mode.launched && !mode.root) {
        for steps in [init_exits_first, no_child_wait] {
            let outcome = stage.run(mode, INTERVAL, steps);
            for reason in outcome.reasons() {
                let advice = ["cpuscope run", "launching", "launch it", "launch the", "launcher"];
                let advises = advice.iter().any(|words| reason.to_lowercase().contains(words));
                assert!(!advises, "{mode}: {reason}");
            }
            check_counted_or_flagged(mode, &outcome);
        }
    }
}

/// A shell that execs cpuscope leaves it its background jobs as children. Their orphans then come to
/// cpuscope, since it is a subreaper.
#[test]
#[ignore = "needs root"]
fn the_orphan_of_an_earlier_child_is_not_charged_to_a_launched_command() {
    let stage = Stage::new();
    let background_job = "child [ sleep 150 orphan [ burn 150 ] sleep 300 ]";
    for mode in modes_where(|mode| mode.launched && !mode.root) {
        let neighbours = Neighbours { prelude: background_job, ..Neighbours::default() };
        let outcome = stage.run_beside(neighbours, mode, INTERVAL, "sleep 600");
        // A flag would not do: an incomplete total is a lower bound.
        check_counted(mode, &outcome);
    }
}

#[test]
#[ignore = "needs root and cgroup v1"]
fn on_cgroup_v1_a_reading_across_a_reset_of_the_counter_is_flagged() {
    let cgroup = Cgroup::create();
    let mut load = Load::start();
    cgroup.add(load.pid());
    load.run("burn 200");
    let mut bracket = Bracket::process(&mut load, Target::cgroup(cgroup.path()).counter());

    load.run("burn 60");
    std::fs::write(cgroup.path().join("cpuacct.usage"), "0").unwrap();
    // The members' own clocks stand in for what the counter has lost.
    assert!(!bracket.check(&mut load, "burn 40").is_complete());
    // Counting goes on from the new value, without waiting for it to pass the old one.
    assert!(bracket.check(&mut load, "burn 60").is_complete());
}
