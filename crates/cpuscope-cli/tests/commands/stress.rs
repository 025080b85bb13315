//! Heavy churn and long runs. `.ci/steps/stress` runs these one at a time, in under a minute.
//! `CPUSCOPE_STRESS=10` makes them ten times as long: 100,000 children and a tree of 5,000.

use crate::support::*;
use crate::truth::eager;
use cpuscope::{By, Counter};
use serde_json::Value;
use std::fs;
use workload::{Load, Program};

fn scale() -> u32 {
    let scale = std::env::var("CPUSCOPE_STRESS");
    scale.map_or(1, |text| text.parse().expect("CPUSCOPE_STRESS is a whole number"))
}

/// Time limits that grow with the work.
fn limit() -> String {
    format!("limit {}", 120_000 * u64::from(scale()))
}

fn start_load() -> Load {
    Load::spawn(Program::new().command(&format!("{} obey", limit())))
}

fn watch_arguments(load: &Load, options: &str) -> String {
    format!("watch {} --duration {}m {options}", load.pid(), 2 * scale())
}

/// Takes the readings as they come, so that the monitor never waits for its output, and checks
/// each of them and their total.
fn check_churn(watched: &mut Watched, load: &mut Load, steps: &str) -> Vec<Value> {
    let mut readings = Vec::new();
    std::thread::scope(|scope| {
        let churn = scope.spawn(|| load.run(steps));
        while !churn.is_finished() {
            readings.push(watched.watch.reading());
        }
    });
    let (rest, truth) = watched.catch_up(load);
    readings.extend(rest);
    check_total(&readings, truth);
    for reading in &readings {
        assert!(number(reading, "user_s") >= 0.0 && number(reading, "system_s") >= 0.0);
        time_of(reading, Value::Null);
    }
    readings
}

/// Descriptors, and KiB of memory that is not a file's.
fn footprint(pid: u32) -> (usize, u64) {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let anonymous = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap();
    (fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(), anonymous.parse().unwrap())
}

#[track_caller]
fn check_flat(before: (usize, u64), after: (usize, u64), spare_kib: u64) {
    // A file may be open for a moment, and a buffer may have had to hold a longer round.
    let is_flat = after.0 <= before.0 + 2 && after.1 <= before.1 + spare_kib;
    assert!(is_flat, "{before:?} then {after:?}");
}

/// Three workers, whose children and grandchildren live from no time at all to several readings.
fn fork_churn(rounds: u32) -> String {
    let family = "child [ child [ ] child [ burn 1 ] wait ] child [ child [ burn 6 ] wait ] wait";
    format!("repeat 3 [ child [ repeat {rounds} [ {family} repeat 4 [ child [ ] ] wait ] ] ] wait")
}

#[test]
#[ignore = "needs a few seconds of every CPU"]
fn fork_churn_is_counted_once() {
    for (sandbox, source) in [("", "auto"), ("refuse pidfd", "procfs")] {
        let mut load = start_load();
        let options = format!("--tree --by program --interval 5ms --source {source}");
        let mut command = cpuscope_after(sandbox, &watch_arguments(&load, &options));
        let mut watched = Watched::start(&mut load, &mut command);
        check_churn(&mut watched, &mut load, &fork_churn(80 * scale()));
    }
}

#[test]
#[ignore = "needs a few seconds of every CPU"]
fn orphan_churn_under_run_is_counted_once() {
    let orphans = 300 * scale();
    let steps = format!(
        "{} repeat {orphans} [ orphan [ child [ burn 1 ] burn 1 wait report ] sleep 2 ] report",
        limit()
    );
    let mut run = cpuscope("run --wait-all --interval 5ms --format json");
    let outcome = run.launching(&steps).exits(0);
    let (summary, reports) = (outcome.summary(), outcome.reports());
    assert_eq!(reports.len() as u32, orphans + 1);
    let least = reports.iter().map(workload::Report::with_children).sum();
    // Each orphan goes on to print its report and exit.
    let truth = Truth { least, most: least + ms(1) * orphans };
    truth.check_time(seconds(&summary, "cpu_s"), ms(1), &summary);
    assert_eq!(summary["complete"], true, "{summary}");
}

#[test]
#[ignore = "needs a few seconds of every CPU"]
fn thread_churn_is_counted_once() {
    let round = "repeat 8 [ thread brief [ burn 0.2 ] ] thread long [ burn 4 ] join";
    for options in ["", "--tree"] {
        let mut load = start_load();
        let options = format!("--by thread --why --interval 5ms {options}");
        let mut command = cpuscope(&watch_arguments(&load, &options));
        let mut watched = Watched::start(&mut load, &mut command);
        check_churn(&mut watched, &mut load, &format!("repeat {} [ {round} ]", 200 * scale()));
    }
}

#[test]
#[ignore = "needs root"]
fn pid_reuse_churn_among_strangers_is_counted_once() {
    in_own_namespaces(|| {
        let (mut load, mut strangers) = (start_load(), start_load());
        let options = "--tree --by process --interval 5ms";
        let mut command = cpuscope(&watch_arguments(&load, options));
        let mut watched = Watched::start(&mut load, &mut command);
        strangers.send("repeat 1000000 [ child [ burn 3 ] wait sleep 3 ]");
        std::thread::scope(|scope| {
            let churn =
                scope.spawn(|| check_churn(&mut watched, &mut load, &fork_churn(80 * scale())));
            // The PIDs wrap round far faster than any machine's do.
            while !churn.is_finished() {
                give_out_next(100);
                std::thread::sleep(ms(50));
            }
        });
    });
}

#[test]
#[ignore = "needs this process to itself"]
fn a_million_samples_leave_memory_and_descriptors_flat() {
    let mut load = start_load();
    load.send(&format!("repeat {} [ burn 0.1 sleep 1 ]", 100_000 * scale()));
    let mut counter = eager(Counter::builder(load.pid()).by(By::Thread).why(true));
    let mut latest = counter.sample().unwrap().cpu_time();
    let mut take = |samples: u32| {
        for taken in 0..samples {
            let sample = counter.sample().unwrap().cpu_time();
            assert!(sample >= std::mem::replace(&mut latest, sample), "the total fell");
            if taken % 100 == 0 {
                counter.usage().unwrap();
            }
        }
        footprint(std::process::id())
    };
    check_flat(take(10_000), take(1_000_000 * scale()), 512);
}

#[test]
#[ignore = "needs a few seconds of every CPU"]
fn sixty_thousand_children_leave_memory_and_descriptors_flat() {
    let children = |count: u32| format!("repeat {} [ child [ ] child [ ] wait ]", count / 2);
    let mut load = start_load();
    let options = "--tree --by program --why --interval 20ms";
    let mut command = cpuscope(&watch_arguments(&load, options));
    let mut watched = Watched::start(&mut load, &mut command);
    let mut after = |count| {
        check_churn(&mut watched, &mut load, &children(count));
        footprint(watched.watch.pid())
    };
    // The cache keeps exited processes until it next lists them all, and the scheduler decides how
    // many it has met by then. The room for those is still only about 50 bytes for each child.
    check_flat(after(2_000), after(60_000 * scale()), 3 * 1024);
}

#[test]
#[ignore = "needs a few seconds of every CPU"]
fn a_huge_tree_is_measured_whole_under_64_descriptors() {
    let sleepers = (1_000 * scale()).min(5_000);
    let mut load = start_load();
    load.run(&format!("repeat {sleepers} [ child [ report sleep 1000000 ] ]"));
    (0..sleepers).for_each(|_| _ = load.next_report());
    let arguments = watch_arguments(&load, "--tree --by program --interval 100ms");
    let mut watched = Watched::start(&mut load, &mut cpuscope_in_shell("ulimit -n 64", &arguments));
    let churn = format!("thread churn [ {} ] join", fork_churn(20));
    let readings = check_churn(&mut watched, &mut load, &churn);
    assert_eq!(readings.last().unwrap()["processes"], sleepers + 1);
}
