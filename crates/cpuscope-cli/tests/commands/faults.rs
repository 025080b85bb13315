//! Whatever goes wrong around it, cpuscope gives a true reading or a clear error.

use crate::support::*;
use workload::Load;

#[test]
fn a_monitor_that_was_stopped_gives_one_long_true_reading_and_no_burst() {
    for options in ["", "--tree"] {
        let mut load = Load::start();
        let arguments = format!("watch {} --interval 20ms {options}", load.pid());
        let mut watched = Watched::start(&mut load, &mut cpuscope(&arguments));
        signal(watched.watch.pid(), libc::SIGSTOP);
        until("it has stopped", || state(watched.watch.pid()) == Some('T'));
        load.run("burn 100 sleep 500");
        signal(watched.watch.pid(), libc::SIGCONT);
        let readings = watched.check(&mut load, "sleep 100");
        let windows = || readings.iter().map(|reading| number(reading, "window_s"));
        assert!(windows().any(|window| window >= 0.6), "{readings:?}");
        assert!(windows().filter(|&window| window < 0.002).count() < 5, "{readings:?}");
    }
}

#[test]
fn a_stopped_target_is_idle_and_not_gone() {
    for options in ["", "--tree", "--source procfs"] {
        let mut load = Load::start();
        let arguments = format!("watch {} --interval 10ms {options}", load.pid());
        let mut watched = Watched::start(&mut load, &mut cpuscope(&arguments));
        load.send("burn 100");
        signal(load.pid(), libc::SIGSTOP);
        until("it has stopped", || state(load.pid()) == Some('T'));
        let mut readings = watched.watch.catch_up();
        until("it reads as idle", || {
            readings.push(watched.watch.reading());
            readings.last().is_some_and(|last| last["cpu_s"] == 0.0 && last["processes"] == 1)
        });
        signal(load.pid(), libc::SIGCONT);
        load.done();
        let (rest, truth) = watched.catch_up(&mut load);
        check_total(&[readings, rest].concat(), truth);
        assert!(watched.watch.events.is_empty());
    }
}

#[test]
fn output_that_blocks_delays_readings_but_loses_no_time() {
    let mut load = Load::start();
    let arguments = format!("watch {} --interval 1ms", load.pid());
    let mut watched = Watched::start(&mut load, &mut cpuscope(&arguments));
    let switches = || std::fs::read(format!("/proc/{}/schedstat", watched.watch.pid())).unwrap();
    until("the pipe is full", || {
        let before = switches();
        std::thread::sleep(ms(100));
        switches() == before && state(watched.watch.pid()) == Some('S')
    });
    let readings = watched.check(&mut load, "burn 100");
    assert!(readings.iter().any(|reading| number(reading, "window_s") >= 0.1));
}

#[test]
fn output_to_a_full_disk_is_an_error() {
    for command in ["get --window 1ms", "watch --interval 1ms --count 9"] {
        let mut command = cpuscope(&format!("{command} {}", std::process::id()));
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        command.stdout(full).finish().exits(1).says(&["No space left"]);
    }
}

#[test]
fn with_too_few_descriptors_there_is_a_true_reading_or_the_remedy() {
    let mut load = Load::spinning(1);
    load.run("child [ sleep 60000 ]");
    let get = format!("get {} --window 60ms --format json", load.pid());
    for (options, processes) in [("", 1), ("--tree --by thread --why", 2)] {
        let mut statuses = Vec::new();
        for limit in [4, 5, 6, 7, 8, 10, 24] {
            let prelude = format!("ulimit -n {limit}");
            let before = load.report();
            let outcome = cpuscope_in_shell(&prelude, &format!("{get} {options}")).finish();
            statuses.push(outcome.status);
            match outcome.status {
                Some(0) => {
                    let reading = outcome.reading();
                    let window = seconds(&reading, "window_s");
                    let truth = Truth::of_spinners(before, load.report(), window, 1);
                    assert_eq!(reading["processes"], processes, "{limit}: {reading}");
                    check_total(&[reading], truth);
                }
                _ => outcome.refuses(1, &["ulimit -n"]),
            }
        }
        assert_eq!(statuses.last(), Some(&Some(0)));
    }
}

#[test]
fn with_too_few_descriptors_run_starts_nothing_or_sees_the_command_through() {
    for limit in [4, 5, 6, 7, 8, 10, 24] {
        let mut run = cpuscope_in_shell(&format!("ulimit -n {limit}"), "run --format json");
        let outcome = run.launching("child [ burn 20 ] wait report exit 7");
        let Some(report) = outcome.reports().pop() else {
            outcome.refuses(125, &["Too many open files"]);
            continue;
        };
        let outcome = outcome.exits(7);
        if !outcome.stderr.contains("ulimit -n") {
            assert!(seconds(&outcome.summary(), "cpu_s") >= report.with_children(), "{outcome:?}");
        }
    }
}

#[test]
fn a_large_tree_with_churn_is_measured_whole_under_64_descriptors() {
    let mut load = Load::start();
    load.run("repeat 150 [ child [ report sleep 60000 ] ]");
    (0..150).for_each(|_| _ = load.next_report());
    let arguments = format!("watch {} --tree --by program --interval 50ms", load.pid());
    let mut watched = Watched::start(&mut load, &mut cpuscope_in_shell("ulimit -n 64", &arguments));
    let churn = "thread churn [ repeat 100 [ child [ burn 1 ] wait ] ] join";
    assert_eq!(watched.check(&mut load, churn).last().unwrap()["processes"], 151);
}

#[test]
fn without_pidfds_the_clock_is_still_read_and_exits_are_still_noticed() {
    for options in ["", "--tree"] {
        let mut load = Load::start();
        let arguments = format!("watch {} --interval 20ms {options}", load.pid());
        let mut command = cpuscope_after("refuse pidfd refuse perf", &arguments);
        let mut watched = Watched::start(&mut load, &mut command);
        let readings = watched.check(&mut load, "burn 100");
        assert_eq!(readings[0]["source"], "clock", "{}", readings[0]);
        load.finish();
        let lines = watched.watch.finish().exits(0).lines();
        assert!(lines.iter().any(|line| line["event"] == "exited"), "{lines:?}");
    }
}

#[test]
fn without_cpu_clocks_procfs_takes_over() {
    let mut load = Load::start();
    let arguments = format!("watch {} --interval 20ms", load.pid());
    let mut watched = Watched::start(&mut load, &mut cpuscope_after("refuse clocks", &arguments));
    assert_eq!(watched.check(&mut load, "burn 100")[0]["source"], "procfs");
}

#[test]
fn a_source_that_is_refused_is_an_error_and_not_another_source() {
    let load = Load::start();
    let get = |source: &str| format!("get {} --source {source}", load.pid());
    cpuscope_after("refuse clocks", &get("clock")).finish().refuses(1, &["clock", "use procfs"]);
    cpuscope_after("refuse perf", &get("perf")).finish().refuses(4, &["perf is refused"]);
}
