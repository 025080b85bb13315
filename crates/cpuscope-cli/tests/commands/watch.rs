//! `watch`: its lines, and the ways in which it ends.

use crate::support::*;
use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};
use workload::Load;

#[test]
fn readings_follow_the_load_and_leave_nothing_out() {
    for source in sources() {
        let mut load = Load::start();
        load.run("burn 50");
        let arguments = format!("watch {} --interval 20ms --source {source}", load.pid());
        let mut watched = Watched::start(&mut load, &mut cpuscope(&arguments));
        for steps in ["sleep 50", "burn 150", "sleep 50"] {
            watched.check(&mut load, steps);
        }
    }
}

#[test]
fn json_is_a_start_the_readings_and_a_summary_that_adds_them_up() {
    let load = Load::spinning(1);
    let arguments = format!("watch {} --interval 50ms --count 4 --format json", load.pid());
    let outcome = cpuscope(&arguments).finish().exits(0).says(&["of CPU in"]);
    assert!(outcome.stderr.lines().next().unwrap().contains(&format!(" [{}]: ", load.pid())));
    let [start, readings @ .., summary] = &outcome.lines()[..] else { panic!("{outcome:?}") };
    assert!(start["type"] == "start" && start["version"] == 1 && start["interval_s"] == 0.05);
    assert!(start["os"] == std::env::consts::OS && start["cpus"] == cpuscope::cpu_count());
    assert_eq!(start["targets"], serde_json::json!([load.pid().to_string()]));
    assert!(readings.len() == 4 && summary["type"] == "summary", "{outcome:?}");
    let each = |key| readings.iter().map(move |reading| number(reading, key));
    assert!((each("cpu_s").sum::<f64>() - number(summary, "cpu_s")).abs() < 1e-5);
    assert!((each("window_s").sum::<f64>() - number(summary, "duration_s")).abs() < 1e-5);
    let mean = 100.0 * number(summary, "cpu_s") / number(summary, "duration_s");
    assert!((mean - number(summary, "mean_percent_of_core")).abs() < 0.01, "{summary}");
    assert!(number(summary, "duration_s") >= 0.18, "{summary}");
}

#[test]
fn count_is_of_each_target_in_every_format() {
    let loads = [Load::start(), Load::start()];
    let watch = format!("watch {} {} --interval 10ms --count 3", loads[0].pid(), loads[1].pid());
    for (format, lines) in [("", 7), ("--format text", 7), ("--format csv", 7), ("--format raw", 6)]
    {
        let outcome = cpuscope(&format!("{watch} {format}")).finish().exits(0);
        assert_eq!((outcome.stdout.lines().count(), outcome.stderr.lines().count()), (lines, 2));
        assert!(!outcome.stdout.contains('\x1b'), "{outcome:?}");
    }
}

#[test]
fn duration_ends_it_with_a_last_short_window() {
    let load = Load::start();
    let arguments = format!("watch {} --interval 100s --duration 100ms --format json", load.pid());
    let lines = cpuscope(&arguments).finish().exits(0).lines();
    assert!(lines.len() == 3 && (0.08..50.0).contains(&number(&lines[1], "window_s")), "{lines:?}");
}

#[test]
fn an_exit_is_noticed_at_once_and_is_a_normal_end() {
    for options in ["", "--tree"] {
        let mut load = Load::start();
        let arguments = format!("watch {} --interval 100s {options}", load.pid());
        let (mut watch, start) = (Watch::start(&mut cpuscope(&arguments)), Instant::now());
        load.send("burn 100 report exit 0");
        let lines = watch.finish().exits(0).lines();
        assert!(start.elapsed() < Duration::from_secs(50));
        assert_eq!(lines.iter().filter(|line| line["event"] == "exited").count(), 1, "{lines:?}");
        if cfg!(any(target_os = "linux", windows)) {
            check_total(&lines[..1], Truth { least: ms(100), most: load.next_report().cpu });
        }
    }
}

#[test]
fn a_closed_pipe_is_a_normal_end() {
    let load = Load::start();
    for format in ["text", "raw", "csv", "json"] {
        let arguments = format!("watch {} --interval 5ms --duration 100s", load.pid());
        let (mut command, start) = (cpuscope(&arguments), Instant::now());
        command.args(["--format", format]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && start.elapsed().as_secs() < 50, "{output:?}");
    }
}

#[cfg(unix)]
#[test]
fn a_request_to_stop_ends_it_with_its_summary() {
    let load = Load::start();
    for request in [libc::SIGINT, libc::SIGTERM] {
        let arguments = format!("watch {} --interval 10ms", load.pid());
        // As for a script's background job.
        let mut watch = Watch::start(&mut cpuscope_in_shell("trap '' INT", &arguments));
        watch.reading();
        signal(watch.pid(), request);
        let lines = watch.finish().exits(0).says(&["of CPU in"]).lines();
        assert_eq!(lines.last().unwrap()["type"], "summary");
    }
}

/// Sets the soft limit on the descriptors of a child that has not been waited for.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn limit_descriptors(child: u32, most: libc::rlim_t) {
    let (pid, mut limit) = (child as libc::pid_t, libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    // SAFETY: each pointer is null or to a live `rlimit`.
    unsafe {
        assert_eq!(libc::prlimit(pid, libc::RLIMIT_NOFILE, std::ptr::null(), &mut limit), 0);
        limit.rlim_cur = most;
        assert_eq!(libc::prlimit(pid, libc::RLIMIT_NOFILE, &limit, std::ptr::null_mut()), 0);
    }
}

/// Leaves a child no descriptor to open while `load` burns, until it says that it will try again.
#[cfg(target_os = "linux")]
fn starve(child: u32, messages: &std::path::Path, load: &mut Load) {
    limit_descriptors(child, 3);
    load.run("child [ burn 100 ] wait");
    until("a read has failed", || {
        std::fs::read_to_string(messages).unwrap().contains("trying again")
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_passing_failure_loses_no_time_and_one_that_stays_marks_the_summary() {
    for passes in [true, false] {
        let (mut load, messages) = (Load::start(), tempfile::NamedTempFile::new().unwrap());
        let prelude = format!("exec 2>'{}'", messages.path().display());
        let arguments = format!("watch {} --tree --interval 20ms", load.pid());
        let mut watched = Watched::start(&mut load, &mut cpuscope_in_shell(&prelude, &arguments));
        watched.check(&mut load, "burn 20");
        starve(watched.watch.pid(), messages.path(), &mut load);
        if passes {
            limit_descriptors(watched.watch.pid(), 256);
            watched.check(&mut load, "burn 20");
        }
        signal(watched.watch.pid(), libc::SIGTERM);
        let summary = watched.watch.finish().exits((!passes).into()).lines().pop().unwrap();
        assert_eq!(summary["complete"], passes, "{summary}");
        let said = std::fs::read_to_string(messages.path()).unwrap();
        for words in ["measuring stopped early", "]: at least"] {
            assert_eq!(said.contains(words), !passes, "{said}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn top_outlasts_a_passing_failure_too() {
    use std::io::{BufRead, BufReader};
    let (mut load, messages) = (Load::start(), tempfile::NamedTempFile::new().unwrap());
    let mut top = cpuscope("top --interval 100ms --count 600 --format json");
    let mut top = top.stdout(Stdio::piped()).stderr(messages.reopen().unwrap()).spawn().unwrap();
    let mut lines = BufReader::new(top.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.next().unwrap();
    // The pipe is emptied meanwhile, or top would wait for it and read nothing.
    let (name, moment) = std::sync::mpsc::channel();
    let reader = std::thread::spawn(move || {
        let mut wanted: Option<String> = None;
        lines.any(|line| {
            wanted = wanted.take().or(moment.try_recv().ok());
            wanted.as_ref().is_some_and(|wanted| line.contains(wanted))
        })
    });
    starve(top.id(), messages.path(), &mut load);
    limit_descriptors(top.id(), 256);
    let newcomer = Load::start();
    name.send(format!("\"pid\":{},", newcomer.pid())).unwrap();
    assert!(reader.join().unwrap() && top.wait().unwrap().success());
}

#[test]
fn rows_are_refused_where_there_is_no_breakdown() {
    let watch = |options| cpuscope(&format!("watch {} --count 1 {options}", std::process::id()));
    watch("--by none --rows 3").finish().refuses(2, &["--rows", "--by"]);
    watch("--rows 3 --by thread --interval 50ms").finish().exits(0);
}

#[test]
fn rows_imply_a_breakdown_in_a_pipe_as_on_a_terminal() {
    let load = Load::spinning(1);
    let lines = |options: &str| {
        let arguments = format!("watch {} --tree --count 1 {options}", load.pid());
        cpuscope(&arguments).finish().exits(0).stdout.lines().count()
    };
    assert!(lines("--rows 3") > lines(""));
}
