//! The metrics of `cpuscope serve`, against real processes.

use std::net::TcpListener;

use crate::support::serve::{Page, Serve};
use crate::support::{App, cpuscope, outcome};
use workload::Load;

/// Windows counts in ticks of 15.6 ms, and a load runs a little after its report.
const SLACK_S: f64 = if cfg!(windows) { 0.06 } else { 0.02 };

/// The page once it shows `seconds` of CPU. It fails if that is overshot.
fn showing(serve: &Serve, seconds: f64) -> Page {
    let page = serve.until("the CPU time", |page| page.cpu() >= seconds - SLACK_S);
    assert!(page.cpu() <= seconds + SLACK_S, "{seconds}: {page:?}");
    page
}

#[test]
fn the_counter_is_the_cpu_time_that_the_load_reports() {
    let mut load = Load::start();
    let before = load.run("burn 100 hold 20");
    let serve = Serve::start(&load.pid().to_string());
    let page = showing(&serve, (load.run("burn 300").cpu - before.cpu).as_secs_f64());
    assert_eq!((page.up(), page.sum("processes")), (Some(1.0), Some(1.0)));
    assert_eq!(page.sum("incomplete_readings_total"), Some(0.0));
    assert!(page.sum("resident_memory_bytes") > Some(20e6), "{page:?}");
    assert!(page.sum("cpu_peak_cores") > Some(0.0), "{page:?}");
    assert!(!page.0.contains("waiting") && !page.0.contains("program"), "{page:?}");
}

#[test]
fn counters_carry_on_across_restarts() {
    let app = App::new();
    let serve = Serve::start(&app.name);
    let never_seen = serve.scrape();
    assert_eq!((never_seen.up(), never_seen.sum("cpu_")), (Some(0.0), None));

    let mut total = 0.0;
    for restarts in [0.0, 1.0] {
        let mut load = app.start();
        serve.until("it come up", |page| page.up() == Some(1.0));
        total += load.run("burn 200").cpu.as_secs_f64();
        let running = showing(&serve, total);
        assert_eq!(running.sum("target_restarts_total"), Some(restarts));
        drop(load);

        let gone = serve.until("it go down", |page| page.up() == Some(0.0));
        assert!(gone.cpu() >= running.cpu());
        assert_eq!(gone.sum("processes"), Some(0.0));
        assert_eq!((gone.sum("resident"), gone.sum("cpu_limit")), (None, None));
        total = gone.cpu();
    }
}

#[test]
fn it_stays_to_say_that_its_only_pid_is_down() {
    let load = Load::start();
    let mut serve = Serve::start(&load.pid().to_string());
    drop(load);
    serve.until("it go down", |page| page.up() == Some(0.0));
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(serve.scrape().0.matches("\ncpuscope_target_up").count(), 1);
    assert!(serve.process.child.try_wait().unwrap().is_none());
}

#[test]
fn matches_are_summed_and_neither_pids_nor_arguments_show() {
    let app = App::new();
    let mut loads = [(); 2].map(|()| Load::spawn(app.program.command("obey name hunter2")));
    let serve = Serve::start(&format!("--match {} --by program", app.name));
    let used = loads.iter_mut().map(|load| {
        let before = load.report();
        (load.run("burn 150").cpu - before.cpu).as_secs_f64()
    });
    let page = showing(&serve, used.sum());
    assert_eq!(page.sum("processes"), Some(2.0));
    assert!(!page.0.contains("hunter2") && !page.0.contains("pid"), "{page:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn programs_add_up_to_the_target_and_their_names_stay_text() {
    let mut load = Load::start();
    let serve = Serve::start(&format!("{} --tree --by program", load.pid()));
    let name = workload::escape(b"a\"} 1\n\\\x1b\xff");
    load.run(&format!("child [ name {name} burn 200 sleep 50000 ]"));
    let page = serve.until("the child", |page| page.cpu() > 0.19);
    assert!(page.0.contains("program=\"a\\\"} 1\\\\n\\\\\\\\x1b\u{fffd}\"}"), "{}", page.0);
    assert!((page.sum("program_cpu_seconds_total").unwrap() - page.cpu()).abs() < 1e-6);
}

#[test]
#[cfg(target_os = "linux")]
fn children_too_brief_to_be_seen_still_add_up_and_bring_no_arguments() {
    let mut load = Load::start();
    let words = format!("serve --listen 0 --interval 50ms {} --tree --by program", load.pid());
    let serve = Serve::spawn(&mut crate::support::cpuscope(&words));
    load.run("repeat 300 [ child [ exec true hunter2 ] wait ]");
    let page = serve.until("unseen children", |page| page.0.contains("program=\"(children of "));
    assert!((page.sum("program_cpu_seconds_total").unwrap() - page.cpu()).abs() < 1e-6);
    assert!(!page.0.contains("hunter2"), "{page:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_tree_has_its_cause_and_its_proportional_memory() {
    let mut load = Load::start();
    load.run("child [ sleep 50000 ]");
    let serve = Serve::start(&format!("{} --tree --why", load.pid()));
    let stopped = format!("blocked_seconds_total{{target=\"{}\",cause=\"stopped\"}}", load.pid());
    let page = serve.until("PSS", |page| page.sum("proportional_memory_bytes").is_some());
    assert!(page.sum("proportional_memory_bytes") < page.sum("resident_memory_bytes"));
    assert_eq!(page.sum(&stopped), Some(0.0));

    let signal = |name: &str| {
        let kill = format!("kill -{name} {}", load.pid());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    };
    let start = std::time::Instant::now();
    signal("STOP");
    let page = serve.until("the stop", |page| page.sum(&stopped) > Some(0.5));
    signal("CONT");
    assert!(page.sum(&stopped) < Some(start.elapsed().as_secs_f64() + 0.5), "{page:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn time_that_cannot_be_seen_is_owned_up_to() {
    let mut load = Load::start();
    let mut serve = Serve::start(&format!("{} --tree --source clock", load.pid()));
    load.send("ignore-sigchld repeat 5000 [ child [ burn 1 ] sleep 10 ]");
    serve.until("incomplete readings", |page| page.sum("incomplete_readings_total") > Some(0.0));
    serve.process.says("the total is incomplete");
}

#[test]
#[cfg(target_os = "linux")]
fn why_adds_the_time_spent_waiting() {
    let mut load = Load::start();
    let serve = Serve::start(&format!("{} --why", load.pid()));
    load.run("pin 0 repeat 2 [ thread busy [ spin 50000 ] ]");
    let page = serve.until("some CPU time", |page| page.cpu() > 0.5);
    // Whenever one of the two runs, the other is queued.
    let held_back = ["waiting", "throttled"].map(|how| page.sum(&format!("cpu_{how}")));
    assert!(held_back[0].unwrap() + held_back[1].unwrap_or(0.0) > page.cpu() / 2.0, "{page:?}");
    let text = format!("{page:?}");
    assert!(text.contains("cpuscope_wakeups_total") && text.contains("cpuscope_page_faults_total"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to make a cgroup"]
fn a_cgroup_is_down_while_empty_and_shows_its_quota() {
    let cgroup = crate::support::cgroup::Cgroup::new();
    cgroup.allow_a_tenth_of_a_cpu();
    let serve = Serve::start(&format!("--cgroup {} --why", cgroup.0.display()));
    assert_eq!(serve.until("a reading", |page| page.up().is_some()).up(), Some(0.0));
    let busy = Load::spinning(1);
    cgroup.add(&busy);
    let page = serve.until("throttling", |page| page.sum("cpu_throttled") > Some(0.3));
    assert_eq!((page.up(), page.sum("cpu_limit_cores")), (Some(1.0), Some(0.1)));
    drop(busy);
    assert!(serve.until("it go down", |page| page.up() == Some(0.0)).cpu() >= page.cpu());
}

#[test]
fn it_does_not_start_with_what_it_cannot_serve() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap();
    let mut gone = Load::start();
    gone.finish();
    for (words, expected, cause) in [
        (format!("app --listen {taken}"), 1, "the port is in use; choose another with --listen"),
        ("app --listen :0".into(), 2, "write it like"),
        ("app --listen 0 --by process".into(), 2, "possible values: program, none"),
        ("--listen 0".into(), 2, "no target"),
        (format!("app {} --listen 0", gone.pid()), 3, &gone.pid().to_string()),
    ] {
        let (status, _, stderr) = outcome(&mut cpuscope(&format!("serve {words}")));
        assert_eq!((status, stderr.lines().count()), (expected, 1), "{words}: {stderr}");
        assert!(stderr.contains(cause), "{words}: {stderr}");
    }
}

#[test]
fn the_default_address_is_loopback() {
    assert!(outcome(&mut cpuscope("serve --help")).1.contains("127.0.0.1:9656]"));
}

#[test]
#[cfg(unix)]
fn sigterm_ends_it_cleanly_and_frees_the_port() {
    let mut serve = Serve::start(&App::new().name);
    let _idle = crate::support::serve::connect(serve.address);
    serve.scrape();
    serve.process.signal(libc::SIGTERM);
    assert_eq!(serve.process.end(), (Some(0), String::new()));
    TcpListener::bind(serve.address).unwrap();
}

#[test]
#[cfg(unix)]
fn it_outlives_its_last_pid_and_still_ends_cleanly_but_not_on_an_ignored_hangup() {
    let mut load = Load::start();
    let words = format!("serve {} --listen 0 --interval 20ms", load.pid());
    let mut serve = Serve::spawn(&mut crate::support::cpuscope_in_shell("trap '' HUP", &words));
    load.finish();
    serve.until("it go down", |page| page.up() == Some(0.0));
    serve.process.signal(libc::SIGHUP);
    assert_eq!(serve.scrape().up(), Some(0.0));
    serve.process.signal(libc::SIGINT);
    assert_eq!(serve.process.end().0, Some(0));
}
