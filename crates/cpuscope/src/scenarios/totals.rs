//! Many readings joined into one, and readings taken without ever blocking.

use super::programs::{build, launch, machine, readings};
use crate::model::incomplete::Incomplete;
use crate::model::why::{HeldBack, Limit};
use crate::testing::ms;
use crate::total::Total;
use crate::{Launcher, Row, Usage};
use std::time::Duration;

fn join(mut readings: Vec<Usage>) -> Usage {
    let last = readings.pop().unwrap();
    let mut total = Total::default();
    for usage in readings {
        total.add(usage);
    }
    total.finish(last)
}

fn compilers(usage: &Usage) -> &Row {
    usage.rows().iter().find(|row| row.name() == Some("cc")).unwrap()
}

#[test]
fn a_total_has_all_the_time_and_counts_each_process_once() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new().commands(true));
    // Each child spans two or three readings.
    build(&machine, 7, ms(170));
    let whole = join(readings(&mut counter));
    let truth = machine.world().truth;
    assert_eq!(whole.cpu_time(), truth);
    assert_eq!(whole.rows().iter().map(Row::cpu_time).sum::<Duration>(), truth);
    assert!(whole.elapsed().abs_diff(ms(7 * 170)) < ms(5), "{whole:?}");
    assert_eq!((compilers(&whole).count(), whole.ended_runs().len()), (Some(7), 8));
    assert!(whole.is_final() && whole.is_complete());
}

#[test]
fn a_total_keeps_the_doubts_of_any_of_its_readings() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    build(&machine, 2, ms(170));
    let mut parts = readings(&mut counter);
    let waited = HeldBack { waiting: Some(ms(3)), ..HeldBack::default() };
    for usage in &mut parts {
        usage.detail.held_back = Some(Box::new(waited));
        usage.detail.limit = Limit { affinity: Some(4), quota: None };
    }
    let whole = join(parts.clone());
    assert_eq!((whole.waiting_time(), whole.limit_cores()), (Some(ms(12)), Some(4.0)));
    assert!(whole.is_waiting_complete() && whole.is_complete());

    parts[1].incomplete = Some(Incomplete::Discarded);
    parts[1].detail.held_back = Some(Box::default());
    parts[1].detail.limit.quota = Some(0.5);
    let whole = join(parts);
    assert_eq!((whole.waiting_time(), whole.limit_cores()), (Some(ms(9)), None));
    assert!(!whole.is_waiting_complete() && !whole.is_complete());
}

#[test]
fn a_caller_that_sleeps_by_itself_sees_short_lived_children_too() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    let mut parts: Vec<Usage> = Vec::new();
    for _ in 0..10 {
        let child = machine.world().spawn(3, "cc", 1);
        let end = machine.world().now + ms(35);
        while machine.world().now < end {
            let due = counter.time_until_due(ms(100)).unwrap();
            machine.world().pass(due.min(ms(35)));
            parts.extend(counter.next_usage_timeout(ms(100), Duration::ZERO).unwrap());
        }
        machine.world().exit_and_reap(child);
    }
    machine.world().exit(3);
    parts.extend(readings(&mut counter));
    assert!(parts.len() >= 4, "{parts:?}");
    assert_eq!(compilers(&join(parts)).count(), Some(10));
}

#[test]
fn a_difference_of_samples_has_one_row_without_a_name() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    machine.world().spawn(3, "cc", 1);
    let before = counter.sample().unwrap();
    machine.world().pass(ms(50));
    let usage = counter.sample().unwrap().usage_since(&before).unwrap();
    let rows: Vec<_> = usage.rows().iter().map(|row| (row.name(), row.cpu_time())).collect();
    assert_eq!(rows, [(None, usage.cpu_time())]);
}
