//! Who used the time of one process, and what held it back.

use crate::support::*;
use cpuscope::{By, Counter};
use workload::Load;

#[test]
fn threads_are_named_and_those_that_exited_are_unattributed() {
    for (source, tree) in sources().into_iter().flat_map(|source| [(source, false), (source, true)])
    {
        let mut load = Load::start();
        let builder = Counter::builder(load.pid()).source(source).tree(tree).by(By::Thread);
        let mut bracket = Bracket::process(&mut load, builder);
        load.run("thread gone [ burn 80 ] join thread stays [ burn 120 report sleep 60000 ]");
        load.next_report();
        let usage = bracket.check(&mut load, "");
        let context = format!("{source}, tree: {tree}: {:?}", usage.rows());
        let slack = tolerance(&usage) + ms(if cfg!(windows) { 30 } else { 10 });
        let about = |time| Truth { least: ms(time), most: ms(time) };
        about(120).check_time(time_of(&usage, Some("stays")), slack, &context);
        about(80).check_time(time_of(&usage, None), slack, &context);
        let stays = usage.rows().iter().find(|row| row.name() == Some("stays")).unwrap();
        assert!(stays.pid() == Some(load.pid()) && stays.tid().is_some(), "{context}");
        assert_eq!(usage.processes(), 1, "threads are not children");
    }
}

#[test]
fn what_a_thread_used_before_the_baseline_is_not_in_its_row() {
    let mut load = Load::start();
    load.run("thread old [ burn 100 report sleep 60000 ]");
    load.next_report();
    let builder = Counter::builder(load.pid()).by(By::Thread);
    let usage = Bracket::process(&mut load, builder).check(&mut load, "name main burn 100");
    assert!(time_of(&usage, Some("old")) < ms(30), "{:?}", usage.rows());
    assert!(time_of(&usage, Some("main")) > ms(70), "{:?}", usage.rows());
}

#[test]
fn without_being_asked_there_are_no_rows_and_no_delays() {
    let usage = cpuscope::measure(std::process::id(), ms(20)).unwrap();
    assert!(usage.rows().is_empty());
    assert_eq!((usage.waiting_time(), usage.throttled_time()), (None, None));
}

#[cfg(target_os = "linux")]
fn on_one_cpu() -> Load {
    Load::spawn(workload::Program::new().command(&format!("{} obey", pin())))
}

#[cfg(target_os = "linux")]
#[test]
fn waiting_is_summed_over_threads_that_share_a_cpu() {
    let mut load = on_one_cpu();
    load.run("repeat 3 [ thread worker [ report spin 60000 ] ]");
    (0..3).for_each(|_| _ = load.next_report());
    for tree in [false, true] {
        let mut counter = Counter::builder(load.pid()).tree(tree).why(true).build().unwrap();
        let usage = counter.measure(ms(600)).unwrap();
        // Each worker is always running, waiting or throttled. A wait is booked when it ends.
        let held_back = usage.waiting_time().unwrap() + usage.throttled_time().unwrap_or_default();
        let threads = (usage.cpu_time() + held_back).div_duration_f64(usage.elapsed());
        assert!((2.0..4.0).contains(&threads), "{threads}: {usage:?}");
        assert!(usage.is_waiting_complete());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn affinity_is_a_limit() {
    let mut load = on_one_cpu();
    let builder = Counter::builder(load.pid());
    let usage = Bracket::process(&mut load, builder).check(&mut load, "burn 30");
    // An emulator's own thread is not pinned.
    let emulated = std::fs::read_dir(format!("/proc/{}/task", load.pid())).unwrap().count() > 1;
    let affinity = if emulated { usage.limit_cores().unwrap() } else { 1.0 };
    let limit = usage.quota_cores().unwrap_or(f64::MAX).min(affinity);
    assert_eq!(usage.limit_cores(), Some(limit));
    assert!((usage.percent_of_limit().unwrap() - usage.percent_of_core() / limit).abs() < 1e-6);
}
