//! Trees whose members live long enough to be seen on any OS.

use crate::support::*;
use cpuscope::{By, Counter, ErrorKind, Target};
use workload::{Load, Program};

const WORKER: &str = "burn 100 report sleep 60000";

#[test]
fn children_and_grandchildren_count_from_their_birth() {
    for source in sources() {
        let mut load = Load::start();
        let builder = Counter::builder(load.pid()).source(source).by(By::Process);
        let mut bracket = Bracket::tree(&mut load, builder);
        load.run(&format!("child [ child [ {WORKER} ] {WORKER} ]"));
        let workers = [load.next_report(), load.next_report()];
        let (usage, truth) = bracket.read(&mut load);
        truth.and(workers[0]).and(workers[1]).check(&usage);
        assert_eq!((usage.pid(), usage.processes()), (Some(load.pid()), 3), "{usage:?}");
        time_of(&usage, None);
        for worker in workers {
            let row = usage.rows().iter().find(|row| row.pid() == Some(worker.pid)).unwrap();
            let truth = Truth::default().and(worker);
            truth.check_time(row.cpu_time(), tolerance(&usage), usage.rows());
        }
    }
}

#[test]
fn attaching_late_counts_none_of_the_past_and_no_stranger() {
    for source in sources() {
        let mut load = Load::start();
        let mut sibling = Load::start();
        load.run(&format!("child [ burn 60 ] wait child [ {WORKER} ]"));
        load.next_report();
        let builder = Counter::builder(load.pid()).source(source);
        let mut bracket = Bracket::tree(&mut load, builder);
        sibling.run("child [ burn 60 ] wait burn 60");
        load.run("burn 60");
        let (usage, truth) = bracket.read(&mut load);
        // The worker may still have been on its way to sleep.
        Truth { most: truth.most + ms(10), ..truth }.check(&usage);
        assert_eq!(usage.processes(), 2);
    }
}

#[test]
fn a_tree_outlives_its_root_and_ends_with_its_last_member() {
    for source in sources() {
        // The root only sleeps. Its child takes the steps.
        let mut child = Load::spawn(Program::new().command("child [ obey ] sleep 60000"));
        let root = child.pid();
        let mut tree = eager(Counter::builder(root).source(source).tree(true));
        let mut alone = Counter::new(root).unwrap();
        child.child().kill().unwrap();
        to_the_end(&mut alone, FOREVER);
        read(&mut tree);

        let before = child.report();
        let after = child.run("burn 100");
        let usage = read(&mut tree);
        Truth { least: after.cpu - before.cpu, most: child.report().cpu }.check(&usage);
        assert!(!usage.is_final() && usage.processes() == 1, "{usage:?}");

        child.send("exit 0");
        assert!(tree.next_usage(FOREVER).unwrap().is_final());
        fails(tree.usage(), ErrorKind::Exited, &[]);
    }
}

#[test]
fn every_process_has_a_reading_of_each_process_and_of_each_tree() {
    let mut load = Load::start();
    let before = load.report();
    let mut counter = eager(Target::every_process().counter());
    let least = load.report();
    let after = load.run(&format!("burn 60 child [ {WORKER} ]"));
    let worker = load.next_report();
    let usage = read(&mut counter);
    let truth = Truth { least: after.cpu - least.cpu, most: load.report().cpu - before.cpu };

    let alone = |pid| usage.each_process().find(|usage| usage.pid() == Some(pid)).unwrap();
    truth.check(&alone(load.pid()));
    Truth::default().and(worker).check(&alone(worker.pid));
    let tree = usage.each_tree().find(|usage| usage.pid() == Some(load.pid())).unwrap();
    truth.and(worker).check(&tree);
    assert_eq!(tree.processes(), 2);
    assert!(alone(std::process::id()).name().is_some());
    assert!(usage.cpu_time() >= tree.cpu_time());
}

#[test]
fn an_idle_tree_is_complete_wherever_the_os_can_show_that_it_is_idle() {
    let mut load = Load::start();
    load.run("child [ report sleep 60000 ]");
    load.next_report();
    let mut counter = eager(Counter::builder(load.pid()).tree(true));
    until("a reading is complete", || read(&mut counter).is_complete());

    // Starting a child that is never seen takes too little time for a tick to show.
    load.run("child [ burn 1 ] sleep 1");
    let usage = read(&mut counter);
    assert!(!usage.cpu_time().is_zero(), "{usage:?}");
    assert!(cfg!(unix) || !usage.is_complete(), "{usage:?}");
}
