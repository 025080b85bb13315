//! Each cause, for each kind of target.

use crate::support::*;
use crate::{row, turn, until_asleep};
use cpuscope::{By, Cause, Counter, Launcher, Target, Usage};
use std::time::Duration;
use workload::{Load, Program};

fn why(pid: u32) -> cpuscope::CounterBuilder {
    Counter::builder(pid).why(true)
}

fn signal(pid: u32, signal: i32) {
    // SAFETY: the call touches no memory, and the process is an unreaped child of ours.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

/// A load whose main thread reads a pipe, with one thread in `wait`, whose child sleeps, and
/// `sleepers` that sleep too. Returns the child's PID as well.
fn idle_load(sleepers: u32) -> (Load, u32) {
    let mut load = Load::start();
    load.run(&format!("repeat {sleepers} [ thread sleeper [ sleep 60000 ] ]"));
    load.run("thread parent [ child [ name napper report sleep 8000 ] wait ]");
    let child = load.next_report().pid;
    until_asleep(load.pid());
    until_asleep(child);
    (load, child)
}

#[track_caller]
fn check_all_idle(usage: &Usage, threads_by_cause: &[(Cause, u32)]) {
    let blocked = usage.blocked().unwrap();
    for &(cause, threads) in threads_by_cause {
        let expected = usage.elapsed() * threads;
        assert!(blocked.time(cause).abs_diff(expected) < ms(1), "{cause}: {usage:#?}");
        assert_eq!(blocked.idle_time(cause), blocked.time(cause));
    }
    let threads = threads_by_cause.iter().map(|&(_, threads)| threads).sum();
    assert_eq!((blocked.threads(), blocked.active_threads()), (threads, 0));
    assert_eq!(usage.thread_time(), Some(usage.elapsed() * threads));
    assert!(usage.is_waiting_complete() && blocked.unreadable_time().is_zero());
}

#[test]
fn idle_threads_have_their_exact_causes_with_many_samples_or_with_one() {
    let _turn = turn();
    let (load, _) = idle_load(40);
    for (tree, sleepers) in [(false, 40), (true, 41)] {
        let expected = [(Cause::Input, 1), (Cause::Child, 1), (Cause::Timer, sleepers)];
        let mut counter = eager(why(load.pid()).tree(tree));
        std::thread::sleep(ms(100));
        let unsampled = read(&mut counter);
        assert_eq!(unsampled.blocked().unwrap().state_samples(), 1);
        check_all_idle(&unsampled, &expected);
        check_all_idle(&counter.measure(ms(200)).unwrap(), &expected);
    }
}

#[test]
#[ignore = "needs root"]
fn a_cgroup_has_the_threads_of_all_its_members() {
    let _turn = turn();
    let cgroup = workload::Cgroup::create();
    let loads = [Load::start(), Load::start()];
    for load in &loads {
        cgroup.add(load.pid());
        until_asleep(load.pid());
    }
    let mut counter = Target::cgroup(cgroup.path()).counter().why(true).build().unwrap();
    check_all_idle(&counter.measure(ms(200)).unwrap(), &[(Cause::Input, 2)]);
}

#[test]
fn a_stopped_process_is_stopped_and_has_a_row_though_it_used_no_cpu() {
    let _turn = turn();
    let mut load = Load::start();
    load.run("name halted");
    signal(load.pid(), libc::SIGSTOP);
    until("it has stopped", || state(load.pid()) == Some('T'));
    std::thread::sleep(ms(20));
    for (tree, by) in [(false, By::Thread), (false, By::Process), (true, By::Program)] {
        let usage = why(load.pid()).tree(tree).by(by).build().unwrap().measure(ms(50)).unwrap();
        check_all_idle(&usage, &[(Cause::Stopped, 1)]);
        assert_eq!(row(&usage, "halted").blocked(), usage.blocked());
    }
    signal(load.pid(), libc::SIGCONT);
}

#[test]
fn a_thread_that_wakes_among_many_dormant_ones_is_found() {
    let _turn = turn();
    let (mut load, _) = idle_load(100);
    let mut counter = eager(why(load.pid()).by(By::Thread));
    load.run("name main burn 50");
    until_asleep(load.pid());
    let usage = read(&mut counter);
    assert!(row(&usage, "main").cpu_time() >= ms(50), "{usage:#?}");
    let blocked = usage.blocked().unwrap();
    assert_eq!((blocked.threads(), blocked.active_threads()), (102, 1));
    assert!(blocked.time(Cause::Input) >= ms(30) && blocked.idle_time(Cause::Input).is_zero());
    assert!(usage.is_waiting_complete());
}

#[test]
fn threads_that_never_sleep_are_not_blocked_however_long_they_queue() {
    let _turn = turn();
    let mut load = Load::spawn(Program::new().command(&format!("{} obey", pin())));
    load.run("repeat 8 [ thread spin-1 [ report spin 60000 ] ]");
    (0..8).for_each(|_| _ = load.next_report());
    let mut counter = why(load.pid()).by(By::Pool).build().unwrap();
    // A thread may still sleep now and then, as for a page fault. Windows with a sleep don't count.
    let mut sleeps_before_window = sleeps(load.pid());
    counter.measure(ms(200)).unwrap();
    let mut windows = 0;
    until("there have been five windows without a sleep", || {
        let sleeps_before_next = sleeps(load.pid());
        let usage = counter.next_usage(ms(50)).unwrap();
        if sleeps(load.pid()) == sleeps_before_window {
            let pool = row(&usage, "spin-*").blocked().unwrap();
            assert_eq!((pool.total(), pool.active_threads()), (Duration::ZERO, 8), "{usage:#?}");
            windows += 1;
        }
        sleeps_before_window = sleeps_before_next;
        windows == 5
    });
}

/// How often the threads of a process have gone to sleep.
fn sleeps(pid: u32) -> u64 {
    let mut total = 0;
    for task in std::fs::read_dir(format!("/proc/{pid}/task")).unwrap() {
        let status = std::fs::read_to_string(task.unwrap().path().join("status")).unwrap();
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        total += count.unwrap().trim().parse::<u64>().unwrap();
    }
    total
}

#[test]
fn brief_threads_and_processes_make_waiting_a_lower_bound_however_little_they_ran() {
    let _turn = turn();
    for (tree, steps) in [
        (false, "thread brief [ ] join"),
        (true, "thread brief [ ] join"),
        (true, "child [ ] wait"),
    ] {
        let mut load = Load::start();
        until_asleep(load.pid());
        let mut counter = eager(why(load.pid()).tree(tree));
        load.run(steps);
        until_asleep(load.pid());
        assert!(!read(&mut counter).is_waiting_complete(), "{steps}");
        load.run("burn 5");
        until_asleep(load.pid());
        assert!(read(&mut counter).is_waiting_complete(), "after {steps}");
    }
}

#[test]
fn a_launched_command_and_its_child_each_have_their_cause() {
    let _turn = turn();
    let mut command = Program::new().command("name outer child [ name inner sleep 1500 ] wait");
    let launcher = Launcher::new().why(true).by(By::Program);
    let (mut counter, _launched) = launcher.spawn(&mut command).unwrap();
    let readings = to_the_end(&mut counter, ms(100));
    let elapsed: Duration = readings.iter().map(Usage::elapsed).sum();
    for (name, cause) in [("outer", Cause::Child), ("inner", Cause::Timer)] {
        let rows = readings.iter().flat_map(Usage::rows).filter(|row| row.name() == Some(name));
        let time: Duration = rows.filter_map(|row| Some(row.blocked()?.time(cause))).sum();
        // The child counts only up to the last look at it.
        assert!(ms(1000) < time && time < elapsed, "{name}: {time:?} of {elapsed:?}");
    }
}

#[test]
fn the_causes_of_a_process_that_may_not_be_inspected_are_unreadable_unless_we_are_root() {
    let _turn = turn();
    let mut load = Load::start();
    load.run("private");
    until_asleep(load.pid());
    let usage = why(load.pid()).build().unwrap().measure(ms(50)).unwrap();
    if std::fs::read_link(format!("/proc/{}/exe", load.pid())).is_ok() {
        return check_all_idle(&usage, &[(Cause::Input, 1)]);
    }
    let blocked = usage.blocked().unwrap();
    assert_eq!([blocked.time(Cause::Other), blocked.unreadable_time()], [usage.elapsed(); 2]);
}
