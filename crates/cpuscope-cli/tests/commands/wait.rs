//! `cpuscope wait` against real processes.

use std::time::{Duration, Instant};

use crate::support::{App, Background, cpuscope, outcome};
use workload::{Load, Program};

fn wait(target: impl std::fmt::Display, words: &str) -> std::process::Command {
    cpuscope(&format!("wait {target} --interval 50ms {words}"))
}

#[test]
fn it_returns_once_the_condition_has_held_and_no_sooner() {
    let (busy, idle) = (Load::spinning(1), Load::start());
    for (load, threshold) in [(&busy, "above 1%"), (&idle, "below 1%")] {
        let start = Instant::now();
        let words = format!("--{threshold} --for 400ms --interval 200ms --timeout 60s");
        let (status, stdout, stderr) =
            outcome(&mut cpuscope(&format!("wait {} {words}", load.pid())));
        assert_eq!((status, stdout.as_str()), (0, ""), "{stderr}");
        assert!(stderr.contains(&format!("has been {threshold} of a core for")), "{stderr}");
        assert!(start.elapsed() >= Duration::from_millis(398));
    }
}

#[test]
fn an_idle_tree_counts_as_below() {
    let mut load = Load::start();
    load.run("child [ sleep 60000 ]");
    let words = "--tree --below 1 --for 200ms --timeout 30s";
    let (status, _, stderr) = outcome(&mut wait(load.pid(), words));
    assert_eq!(status, 0, "{stderr}");
}

#[test]
fn one_second_bursts_do_not_fire_the_default_three_seconds() {
    let mut load = Load::start();
    load.send("repeat 40 [ spin 1000 sleep 700 ]");
    let (status, _, stderr) = outcome(&mut wait(load.pid(), "--above 1 --timeout 4s"));
    assert_eq!(status, 124, "{stderr}");
    assert!(stderr.contains("timed out") && stderr.contains("the last reading was"), "{stderr}");
    // The bursts were there to be seen.
    assert_eq!(outcome(&mut wait(load.pid(), "--above 1 --for 100ms --timeout 60s")).0, 0);
}

#[test]
fn a_dead_target_is_not_a_quiet_one() {
    let app = App::new();
    let mut load = app.start();
    // The only reading is the one cut short by the exit: idle, and longer than --for.
    let words = format!("wait {} --below 500 --for 1ms --interval 60s -- not-there", app.name);
    let mut waiting = Background::start(&mut cpuscope(&words));
    waiting.says("not-there is not found at present");
    load.run("sleep 200");
    load.finish();
    let (status, said) = waiting.end();
    assert_eq!(status, Some(3), "{said}");
    assert!(said.contains("exited before it had stayed below 500%"), "{said}");
    assert_eq!(outcome(&mut wait(&app.name, "--below 5")).0, 3);
}

#[test]
fn a_followed_target_is_waited_for_and_is_not_quiet_while_absent() {
    let app = App::new();
    let (status, _, stderr) =
        outcome(&mut wait(&app.name, "--follow --below 5 --for 100ms --timeout 500ms"));
    assert_eq!(status, 124, "{stderr}");
    assert!(stderr.contains("it is not running"), "{stderr}");

    let mut waiting = Background::start(&mut wait(&app.name, "--follow --below 5 --for 200ms"));
    waiting.says("waiting for");
    let _load = app.start();
    assert_eq!(waiting.end().0, Some(0));
}

#[test]
fn a_restart_starts_the_count_again() {
    let app = App::new();
    let mut waiting = Background::start(&mut wait(&app.name, "--follow --below 900 --for 3s"));
    waiting.says("waiting for");
    app.start().run("sleep 1000");
    let restarted = Instant::now();
    let _load = app.start();
    assert_eq!(waiting.end().0, Some(0));
    assert!(restarted.elapsed() >= Duration::from_millis(2900));
}

#[test]
fn what_can_never_be_met_is_refused_with_the_cause() {
    for (words, cause) in [
        ("", "--above"),
        ("--above 1 --below 2", "cannot be used with"),
        ("--below 0", "never below 0%"),
        ("--above -5", "not a percentage"),
        ("--above 100 --scale machine", "cannot stay above 100%"),
        ("--above 1 --timeout 2s", "--timeout 2.00 s would always come before --for 3.00 s"),
        ("--above 1 echo", "takes one target"),
    ] {
        let (status, _, stderr) = outcome(&mut wait(std::process::id(), words));
        assert_eq!((status, stderr.lines().count()), (2, 1), "{words}: {stderr}");
        assert!(stderr.contains(cause), "{words}: {stderr}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_threshold_beyond_the_present_limit_gets_one_warning() {
    let mut load = Load::start();
    load.run("pin 0");
    let stderr = |words| outcome(wait(load.pid(), "--for 0 --timeout 300ms").args(words)).2;
    assert_eq!(stderr(["--above", "100"]).matches("may use only 1.00 cores").count(), 1);
    assert!(!stderr(["--above", "99"]).contains("may use only"));
}

#[test]
#[cfg(target_os = "linux")]
fn an_incomplete_reading_does_not_count_as_below() {
    let mut load = Load::start();
    load.send("ignore-sigchld repeat 20000 [ child [ sleep 1 ] sleep 5 ]");
    let words = "--tree --source clock --below 900 --for 1s --timeout 1.5s";
    let (status, _, stderr) = outcome(&mut wait(load.pid(), words));
    assert_eq!(status, 124, "{stderr}");
    assert!(stderr.contains("does not count, because it is incomplete"), "{stderr}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_whose_new_worker_is_busy_is_not_quiet() {
    let app = App::new();
    let mut master = app.start();
    let words = "--below 900 --for 2s --timeout 3s -- not-there";
    let mut waiting =
        Background::start(&mut cpuscope(&format!("wait {} --interval 500ms {words}", app.name)));
    // The warning tells us that the matches have been found.
    waiting.says("is not found at present");
    master.run("child [ spin 20000 ]");
    let (status, said) = waiting.end();
    assert_eq!(status, Some(124), "{said}");
    assert!(said.contains("does not count") && said.contains("--tree"), "{said}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_pid_is_quiet_by_itself_but_busy_children_get_a_hint() {
    let mut master = Load::start();
    let words = format!("wait {} --below 5 --for 0 --interval 1s", master.pid());
    assert!(!outcome(&mut cpuscope(&words)).2.contains("--tree"));
    master.run("child [ spin 20000 ]");
    let (status, _, stderr) = outcome(&mut cpuscope(&words));
    assert!(status == 0 && stderr.contains("its children used another"), "{stderr}");
}

#[test]
fn the_status_is_that_of_the_command_which_runs_only_if_the_condition_is_met() {
    let idle = Load::start();
    let steps = Program::new().args("report exit 7");
    let (status, stdout, _) = outcome(wait(idle.pid(), "--below 5 --for 0 --").args(&steps));
    assert_eq!((status, stdout.lines().count()), (7, 1));
    let (status, stdout, _) =
        outcome(wait(idle.pid(), "--above 50 --for 0 --timeout 200ms --").args(&steps));
    assert_eq!((status, stdout.as_str()), (124, ""));
    assert_eq!(outcome(&mut wait(idle.pid(), "--below 5 --for 0 -- no-such-command")).0, 127);
}

#[cfg(unix)]
mod unix {
    use super::*;

    const SHOW: [&str; 3] = ["sh", "-c", "echo ${CPUSCOPE_PID-unset} $CPUSCOPE_PERCENT"];

    #[test]
    fn the_command_is_told_the_pid_unless_several_match() {
        let app = App::new();
        let told = || {
            outcome(wait(&app.name, "--below 0.001 --for 0 --").args(SHOW).env("CPUSCOPE_PID", "1"))
                .1
        };
        let first = app.start();
        assert_eq!(told(), format!("{} 0\n", first.pid()));
        let _second = app.start();
        assert_eq!(told(), "unset 0\n");
    }

    #[test]
    fn the_command_is_told_the_hottest_of_several_matches() {
        let app = App::new();
        let told = |threshold: &str| {
            let mut wait =
                wait(&app.name, &format!("{threshold} --for 200ms --timeout 60s -- sh -c"));
            wait.arg("echo ${CPUSCOPE_HOTTEST_PID-unset}").env("CPUSCOPE_HOTTEST_PID", "1");
            outcome(&mut wait).1
        };
        let first = app.start();
        assert_eq!(told("--below 0.001"), format!("{}\n", first.pid()));
        let (mut hot, _last) = (app.start(), app.start());
        hot.send("spin 60000");
        assert_eq!(told("--above 1"), format!("{}\n", hot.pid()));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_command_is_told_the_hottest_thread() {
        let mut load = Load::start();
        load.run("thread calm [ sleep 60000 ] thread hot [ spin 60000 ]");
        let mut wait = wait(load.pid(), "--above 1 --for 200ms --timeout 60s -- sh -c");
        wait.arg("cat /proc/$CPUSCOPE_HOTTEST_PID/task/$CPUSCOPE_HOTTEST_TID/comm");
        assert_eq!(outcome(&mut wait).1, "hot\n");
    }

    #[test]
    fn the_command_is_told_the_percentage_that_met_the_threshold() {
        let busy = Load::spinning(1);
        let told = outcome(wait(busy.pid(), "--above 2 --for 0 --timeout 60s --").args(SHOW)).1;
        let percent: f64 = told.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!((2.0..150.0).contains(&percent), "{told}");
    }

    #[test]
    fn the_pid_of_a_root_that_has_exited_is_not_handed_on() {
        let mut load = Load::start();
        load.run("child [ sleep 8000 ]");
        let mut command = wait(load.pid(), "--tree --below 900 --for 1s --timeout 60s --");
        // The warning tells us that the tree has been opened.
        let script = tempfile::tempdir().unwrap();
        let link = script.path().join("sh");
        command.arg(&link).args(["-c", "exit ${CPUSCOPE_PID:+9}"]);
        let mut waiting = Background::start(&mut command);
        waiting.says("is not found at present");
        std::os::unix::fs::symlink("/bin/sh", link).unwrap();
        load.finish();
        assert_eq!(waiting.end().0, Some(0));
    }

    #[test]
    fn the_command_runs_as_a_shell_would_run_it() {
        let idle = Load::start();
        let then = |words: &[&str]| outcome(wait(idle.pid(), "--below 5 --for 0 --").args(words));
        assert_eq!(then(&["echo", "$HOME; *"]).1, "$HOME; *\n");
        assert_eq!(then(&["/"]).0, 126);

        let input = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&input, "for the command").unwrap();
        let mut cat = wait(idle.pid(), "--below 5 --for 0 -- cat");
        assert_eq!(outcome(cat.stdin(input.reopen().unwrap())).1, "for the command");
    }

    #[test]
    fn a_signal_is_no_success_while_waiting_and_reaches_the_command_afterwards() {
        let mut waiting = Background::start(&mut wait(App::new().name, "--follow --below 5"));
        waiting.says("waiting for");
        waiting.signal(libc::SIGTERM);
        assert_eq!(waiting.end().0, None);

        let idle = Load::start();
        let mut command = wait(idle.pid(), "--below 5 --for 0 -- sh -c");
        let mut acting = Background::start(command.arg("echo started >&2; exec sleep 50"));
        acting.says("started");
        acting.signal(libc::SIGTERM);
        assert_eq!(acting.end().0, None);
    }

    #[test]
    fn the_command_takes_our_place() {
        let idle = Load::start();
        let mut wait = wait(idle.pid(), "--below 5 --for 0 -- sh -c");
        let (status, parent, _) = outcome(wait.arg("echo $PPID"));
        assert_eq!((status, parent), (0, format!("{}\n", std::process::id())));
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to make a cgroup"]
fn an_empty_cgroup_is_not_quiet_and_a_quota_is_the_limit() {
    let cgroup = crate::support::cgroup::Cgroup::new();
    let target = format!("--cgroup {}", cgroup.0.display());
    assert_eq!(outcome(&mut wait(&target, "--below 5 --for 0")).0, 3);
    assert_eq!(outcome(&mut wait(&target, "--below 5 --for 0 --follow --timeout 300ms")).0, 124);

    let busy = Load::spinning(1);
    cgroup.allow_a_tenth_of_a_cpu();
    cgroup.add(&busy);
    let above_half =
        |words| outcome(&mut cpuscope(&format!("wait {target} --above 50 --for 1s {words}"))).0;
    assert_eq!(above_half("--scale limit --timeout 60s"), 0);
    assert_eq!(above_half("--scale core --timeout 1.5s"), 124);
}

#[test]
fn a_failed_read_is_tried_again_but_not_for_ever() {
    let (load, file) = (Load::start(), tempfile::NamedTempFile::new().unwrap());
    let pid = load.pid().to_string();
    for (then, status) in [(pid.as_str(), 0), ("junk", 2)] {
        std::fs::write(&file, "").unwrap();
        let mut wait = cpuscope("wait --follow --below 5 --for 1s --interval 1s --pidfile");
        let mut wait = Background::start(wait.arg(file.path()));
        wait.says("waiting for");
        std::fs::write(&file, "junk").unwrap();
        wait.says("trying again");
        std::fs::write(&file, then).unwrap();
        assert_eq!(wait.end().0, Some(status));
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to make a cgroup"]
fn a_followed_cgroup_with_a_process_is_not_taken_for_absent() {
    let cgroup = crate::support::cgroup::Cgroup::new();
    let busy = Load::spinning(1);
    cgroup.add(&busy);
    let target = format!("--cgroup {} --follow", cgroup.0.display());
    let (status, _, stderr) = outcome(&mut cpuscope(&format!("get {target} --window 50ms")));
    assert!(status == 0 && !stderr.contains("waiting for"), "{stderr}");
    // The timeout leaves time for one reading only, so that one must count.
    let words = format!("wait {target} --above 0 --for 0 --interval 1s --timeout 1s");
    let (status, _, stderr) = outcome(&mut cpuscope(&words));
    assert_eq!(status, 0, "{stderr}");
}

#[test]
fn verbose_prints_each_reading() {
    let load = Load::start();
    let words = "--below 50 --for 200ms --timeout 60s";
    for (options, is_printed) in [("-v", true), ("", false)] {
        let (status, _, stderr) = outcome(&mut wait(load.pid(), &format!("{words} {options}")));
        assert_eq!((status, stderr.contains("%; below 50% of a core for")), (0, is_printed));
    }
}
