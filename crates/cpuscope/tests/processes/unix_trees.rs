//! Trees whose members come and go between readings.

use crate::support::*;
use cpuscope::{By, Counter, Source, Usage};
use std::time::Duration;
use workload::{Load, Program};

fn tree(load: &mut Load, source: Source) -> Bracket {
    let builder = Counter::builder(load.pid()).source(source).by(By::Program);
    Bracket::tree(load, builder)
}

/// A total either holds all of `truth`, or says that it may not. It never holds more.
#[track_caller]
fn counted_or_flagged(usage: &Usage, truth: Truth, cause: &str) {
    let flagged = usage.incomplete_reason().is_some_and(|reason| reason.contains(cause));
    let least = if flagged { Duration::ZERO } else { truth.least };
    Truth { least, ..truth }.check_tree(usage);
}

#[test]
fn hundreds_of_short_lived_children_are_in_the_total() {
    for source in sources() {
        let mut load = Load::start();
        let steps = "repeat 100 [ child [ child [ burn 1 ] burn 1 wait ] wait ]";
        let usage = tree(&mut load, source).check(&mut load, steps);
        time_of(&usage, None);
    }
}

#[test]
fn the_uncertainty_under_churn_is_not_inflated() {
    for source in sources() {
        let mut load = Load::start();
        let mut bracket = tree(&mut load, source);
        let steps = "repeat 10 [ child [ burn 2 ] wait ]";
        let readings: Vec<_> = (0..5).map(|_| bracket.check(&mut load, steps)).collect();
        check_uncertainty_is_modest(&readings, tree_tolerance);
    }
}

#[test]
fn churn_under_a_parent_that_was_already_running_is_counted_from_the_attachment() {
    for source in sources() {
        let mut sub_make = Load::spawn(Program::new().command("child [ obey ] wait"));
        sub_make.run("repeat 20 [ child [ burn 5 ] wait ]");
        let mut bracket = tree(&mut sub_make, source);
        sub_make.run("repeat 30 [ child [ burn 5 ] wait ]");
        let (usage, truth) = bracket.read(&mut sub_make);
        Truth { most: truth.most + ms(5), ..truth }.check_tree(&usage);
    }
}

#[test]
fn the_time_of_a_long_child_is_counted_when_it_is_used_and_not_again_when_it_is_reaped() {
    for source in sources() {
        let mut load = Load::start();
        let mut bracket = tree(&mut load, source);
        // The child takes the steps until it exits.
        load.run("child [ obey ] wait");
        let first = load.run("burn 200");
        let running = read(&mut bracket.counter);
        assert!(running.cpu_time() + tolerance(&running) >= first.cpu, "{running:?}");

        load.run("burn 50 exit 0");
        let (reaped, whole) = bracket.read(&mut load);
        whole.check_time(running.cpu_time() + reaped.cpu_time(), tree_tolerance(&reaped), &reaped);
        Truth { least: ms(50), most: whole.most - first.cpu }.check_tree(&reaped);
        bracket.check(&mut load, "sleep 20");
    }
}

#[test]
fn readings_taken_during_churn_add_up_and_none_is_impossible() {
    for source in sources() {
        let mut load = Load::start();
        let mut bracket = tree(&mut load, source);
        load.send("repeat 12 [ child [ child [ burn 12 ] burn 3 wait ] child [ burn 8 ] wait ]");
        let mut readings = Vec::new();
        std::thread::scope(|scope| {
            let churn = scope.spawn(|| load.done());
            while !churn.is_finished() {
                readings.push(bracket.counter.next_usage(ms(5)).unwrap());
            }
        });
        let (last, truth) = bracket.read(&mut load);
        readings.push(last);
        // The errors of readings offset each other, so the total's is that of its two ends.
        truth.check_time(total(&readings), ms(40), source);
        for usage in &readings {
            // The root and one child reap, and any of the three children may have just exited.
            let tolerance = tolerance(usage) + 5 * CUTIME_ROUNDING;
            let most = usage.elapsed() * cpuscope::cpu_count();
            Truth { least: Duration::ZERO, most }.check_within(tolerance, usage);
            time_of(usage, None);
        }
    }
}

#[test]
fn a_zombie_child_counts_once_and_is_not_a_live_process() {
    for source in sources() {
        let mut load = Load::start();
        let mut bracket = tree(&mut load, source);
        load.run("child [ burn 100 report ]");
        let zombie = load.next_report();
        let mut readings = Vec::new();
        until("the child is seen to have exited", || {
            readings.push(read(&mut bracket.counter));
            readings.last().unwrap().processes() == 1
        });
        assert!(total(&readings) + tree_tolerance(&readings[0]) >= zombie.cpu, "{readings:?}");
        load.run("wait");
        let (last, truth) = bracket.read(&mut load);
        truth.check_time(total(&readings) + last.cpu_time(), tree_tolerance(&last), &readings);
    }
}

#[test]
fn an_orphan_that_was_never_seen_under_its_parent_is_counted() {
    for source in sources() {
        let mut load = Load::start();
        let mut bracket = tree(&mut load, source);
        load.run("orphan [ burn 100 report sleep 60000 ]");
        let orphan = load.next_report();
        let (usage, truth) = bracket.read(&mut load);
        truth.and(orphan).check_tree(&usage);
        assert_eq!(usage.processes(), 2);
    }
}

#[test]
fn a_daemon_is_counted_or_the_total_says_that_it_may_not_be() {
    for source in sources() {
        let mut load = Load::start();
        let mut bracket = tree(&mut load, source);
        // The daemon takes the steps until its input closes.
        load.run("daemon [ obey ] sleep 60000");
        let daemon = load.run("burn 150");
        let usage = read(&mut bracket.counter);
        let truth = Truth { least: daemon.cpu, most: load.report().cpu + ms(40) };
        counted_or_flagged(&usage, truth, "double fork");
    }
}

#[test]
fn the_children_of_a_parent_that_ignores_sigchld_are_counted_or_flagged() {
    for source in sources() {
        let mut load = Load::start();
        load.run("ignore-sigchld");
        let mut bracket = tree(&mut load, source);
        load.run("repeat 10 [ child [ burn 15 report ] wait ]");
        let (usage, truth) = bracket.read(&mut load);
        let truth = (0..10).fold(truth, |truth, _| truth.and(load.next_report()));
        counted_or_flagged(&usage, truth, "SIGCHLD");
    }
}

#[test]
fn a_child_that_vanishes_under_sa_nocldwait_is_counted_or_flagged() {
    for source in sources() {
        let mut load = Load::start();
        load.run("no-child-wait");
        let mut bracket = tree(&mut load, source);
        load.run("child [ obey ] wait");
        load.run("burn 50");
        read(&mut bracket.counter);
        load.run("burn 150 exit 0");
        let usage = read(&mut bracket.counter);
        counted_or_flagged(&usage, Truth { least: ms(150), most: ms(180) }, "");
    }
}

#[test]
fn a_tree_in_which_nothing_ends_is_complete() {
    for source in sources() {
        let mut load = Load::start();
        let mut bracket = tree(&mut load, source);
        let usage = bracket.check(&mut load, "burn 20");
        assert!(usage.is_complete(), "{usage:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_thread_that_reads_is_not_taken_for_a_process() {
    let mut counter = eager(cpuscope::Target::every_process().counter());
    let reader = std::thread::spawn(move || {
        let link = std::fs::read_link("/proc/thread-self").unwrap();
        let tid: u32 = link.file_name().unwrap().to_str().unwrap().parse().unwrap();
        read(&mut counter).each_process().any(|usage| usage.pid() == Some(tid))
    });
    assert!(!reader.join().unwrap());
}
