//! What is not a running process, or not a window, gets an error and no number.

use crate::support::*;
use cpuscope::{Counter, Error, ErrorKind, Source};
use std::time::Duration;
use workload::Load;

fn every_way(pid: u32) -> impl Iterator<Item = Result<Counter, Error>> {
    sources().into_iter().flat_map(move |source| {
        [false, true].map(|tree| Counter::builder(pid).source(source).tree(tree).build())
    })
}

#[test]
fn pid_0_is_not_the_caller_or_the_idle_process() {
    every_way(0).for_each(|built| fails(built, ErrorKind::InvalidInput, &["0"]));
    fails(cpuscope::measure(0, ms(1)), ErrorKind::InvalidInput, &["0"]);
}

#[test]
fn a_pid_beyond_the_range_does_not_alias_a_live_one() {
    // Linux shifts a PID three bits up to make its clock's id, and these would be negative PIDs.
    let own = std::process::id();
    for pid in [own | 1 << 29, own | 1 << 31, own.wrapping_neg(), u32::MAX, i32::MAX as u32] {
        for built in every_way(pid) {
            let error = built.unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound));
            assert!(error.to_string().contains(&pid.to_string()), "{error}");
        }
    }
}

#[test]
fn a_process_that_has_gone_is_not_found() {
    let mut load = Load::start();
    load.finish();
    let pid = load.pid();
    // Windows gives a PID out again at once, unless a handle holds it as `load` does.
    for built in every_way(pid) {
        match built {
            Err(error) if cfg!(windows) && error.kind() == ErrorKind::Exited => {}
            built => fails(built, ErrorKind::NotFound, &[&pid.to_string()]),
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_id_of_a_thread_is_refused_and_its_process_named() {
    let mut load = Load::start();
    load.run("thread worker [ sleep 60000 ]");
    let tasks = std::fs::read_dir(format!("/proc/{}/task", load.pid())).unwrap();
    let mut tids = tasks.map(|task| task.unwrap().file_name().to_str().unwrap().parse().unwrap());
    let tid: u32 = tids.find(|&tid| tid != load.pid()).unwrap();
    for built in every_way(tid) {
        fails(built, ErrorKind::InvalidInput, &["thread", &load.pid().to_string()]);
    }
}

#[cfg(windows)]
#[test]
fn the_numbers_just_above_a_pid_do_not_alias_it() {
    for pid in (1..4).map(|offset| std::process::id() + offset) {
        for built in every_way(pid) {
            let kind = built.unwrap_err().kind();
            assert!(matches!(kind, ErrorKind::InvalidInput | ErrorKind::NotFound));
        }
    }
}

#[test]
fn a_window_under_a_millisecond_is_refused() {
    let mut counter = Counter::new(std::process::id()).unwrap();
    for short in [Duration::ZERO, Duration::from_micros(999)] {
        fails(cpuscope::measure(std::process::id(), short), ErrorKind::InvalidInput, &["1ms"]);
        fails(counter.next_usage(short), ErrorKind::InvalidInput, &["1ms"]);
        fails(counter.reset(short), ErrorKind::InvalidInput, &["1ms"]);
    }
}

#[test]
fn the_longest_interval_overflows_nothing() {
    let mut load = Load::start();
    let mut counter = Counter::builder(load.pid()).min_interval(Duration::MAX).build().unwrap();
    assert!(counter.usage().unwrap().is_none());
    assert!(counter.next_usage_timeout(Duration::MAX, ms(1)).unwrap().is_none());
    load.send("sleep 20 exit 0");
    fails(counter.measure(Duration::MAX), ErrorKind::Exited, &[]);
}

#[test]
fn the_source_of_another_os_is_unsupported() {
    let foreign = if cfg!(windows) { Source::Procfs } else { Source::Snapshot };
    for tree in [false, true] {
        let built = Counter::builder(std::process::id()).source(foreign).tree(tree).build();
        fails(built, ErrorKind::Unsupported, &[foreign.name()]);
    }
}
