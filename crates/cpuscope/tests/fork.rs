//! A host program that forks while it holds counters. The tests take turns, since signal handlers
//! and a launched command belong to the whole process.

#![cfg(any(target_os = "linux", target_os = "macos"))]
#![allow(unsafe_code, reason = "fork, and signals")]

mod support;

use cpuscope::{By, Counter, ErrorKind, Launcher, Sampler};
use std::fmt::Debug;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use support::*;
use workload::Load;

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `body` in a forked child, which exits with 1 if it panics and dies of SIGALRM if it hangs.
fn fork(body: impl FnOnce()) -> libc::pid_t {
    // SAFETY: the child runs only `body`, and never returns into the test harness.
    unsafe {
        let pid = libc::fork();
        assert!(pid >= 0);
        if pid == 0 {
            libc::alarm(30);
            libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        pid
    }
}

fn wait(pid: libc::pid_t) -> ExitStatus {
    let mut status = 0;
    // SAFETY: the call writes only to `status`.
    assert_eq!(unsafe { libc::waitpid(pid, &mut status, 0) }, pid);
    ExitStatus::from_raw(status)
}

#[track_caller]
fn succeeds(pid: libc::pid_t) {
    let status = wait(pid);
    assert!(status.success(), "the child ended with {status}");
}

fn is_refused<T: Debug>(result: Result<T, cpuscope::Error>) {
    fails(result, ErrorKind::InvalidInput, &["fork", "new counter"]);
}

fn tree(pid: u32) -> Counter {
    eager(Counter::builder(pid).tree(true).by(By::Program).why(true))
}

fn handler_of(signal: libc::c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and the call writes only to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn handlers() -> Vec<libc::sighandler_t> {
    (1..=64).map(handler_of).collect()
}

/// Signals a forked child at once, which is often before it has run at all.
fn sigterm_kills_a_forked_child() {
    for _ in 0..20 {
        let child = fork(|| std::thread::sleep(ms(20_000)));
        // SAFETY: the call touches no memory, and the child has not been reaped.
        unsafe { libc::kill(child, libc::SIGTERM) };
        assert_eq!(wait(child).signal(), Some(libc::SIGTERM));
    }
}

#[test]
fn an_inherited_counter_is_refused_and_goes_on_working_in_the_parent() {
    let _turn = turn();
    let mut load = Load::start();
    for source in sources() {
        for is_tree in [false, true] {
            let mut held = Some(eager(Counter::builder(load.pid()).source(source).tree(is_tree)));
            let before = load.report();
            let after = load.run("burn 50");
            succeeds(fork(|| {
                let mut counter = held.take().unwrap();
                is_refused(counter.usage());
                is_refused(counter.sample());
                is_refused(counter.next_usage(ms(1)));
                is_refused(counter.reset(ms(1)));
                is_refused(counter.measure(ms(1)));
                is_refused(Sampler::new(vec![counter], ms(1)));
            }));
            let usage = read(held.as_mut().unwrap());
            let truth = after.with_children() - before.with_children();
            assert!(usage.cpu_time().abs_diff(truth) < ms(30), "{truth:?} {usage:?}");
        }
    }
}

#[test]
fn dropping_an_inherited_counter_leaves_the_memory_and_descriptors_of_the_child_alone() {
    let _turn = turn();
    let mut held = Some(tree(std::process::id()));
    succeeds(fork(|| {
        // As a daemon does, the child closes what it inherited and uses the numbers again.
        // SAFETY: nothing in the child uses the old descriptors.
        (3..200).for_each(|fd| assert_eq!(unsafe { libc::dup2(2, fd) }, fd));
        // Its rings are likely to be mapped just where the parent has its own.
        let mut own = tree(std::process::id());
        drop(held.take());
        own.measure(ms(5)).unwrap();
        // SAFETY: the call only looks the descriptor up.
        assert!((3..200).all(|fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } >= 0));
    }));
}

#[test]
fn a_new_counter_works_whatever_another_thread_was_doing_at_the_fork() {
    let _turn = turn();
    let done = AtomicBool::new(false);
    let statuses: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut counter = tree(std::process::id());
            while !done.load(SeqCst) {
                counter.usage().unwrap();
            }
        });
        let measure = || _ = tree(std::process::id()).measure(ms(1)).unwrap();
        let children: Vec<_> =
            (0..20).map(|_| (std::thread::sleep(ms(5)), fork(measure))).collect();
        done.store(true, SeqCst);
        children.into_iter().map(|((), child)| wait(child)).collect()
    });
    assert!(statuses.iter().all(ExitStatus::success), "{statuses:?}");
}

#[test]
fn nothing_that_a_child_does_or_is_sent_stops_the_sampler_of_its_parent() {
    let _turn = turn();
    let new_sampler = || {
        let counters = vec![Counter::new(std::process::id()).unwrap()];
        let mut sampler = Sampler::new(counters, ms(5)).unwrap();
        sampler.stop_on_signals().unwrap();
        sampler
    };
    let original = handlers();
    let mut held = Some(new_sampler());
    let stopper = held.as_mut().unwrap().stopper().unwrap();
    succeeds(fork(|| {
        assert_eq!(handlers(), original);
        let mut own = new_sampler();
        let mut inherited = held.take().unwrap();
        stopper.stop();
        is_refused(inherited.next_round());
        is_refused(inherited.stopper());
        is_refused(inherited.stop_on_signals());
        inherited.remove(0);
        drop(inherited);
        assert!(own.next_round().unwrap().is_some());
        // SAFETY: the call touches no memory.
        unsafe { libc::raise(libc::SIGTERM) };
        assert!(own.next_round().unwrap().is_none());
    }));
    sigterm_kills_a_forked_child();
    let mut sampler = held.unwrap();
    assert!(sampler.next_round().unwrap().is_some());
    stopper.stop();
    assert!(sampler.next_round().unwrap().is_none());
}

#[test]
fn a_child_cannot_touch_the_command_of_its_parent_and_can_launch_its_own() {
    let _turn = turn();
    let original = handlers();
    let launcher = Launcher::new().relay_signals(true);
    let (input, feed) = std::io::pipe().unwrap();
    let mut held = Some(launcher.spawn(Command::new("cat").stdin(input)).unwrap());
    assert_ne!(handlers(), original);
    succeeds(fork(|| {
        assert_eq!(handlers(), original);
        let (mut counter, command) = held.take().unwrap();
        is_refused(counter.usage());
        is_refused(command.wait());
        is_refused(command.try_wait());
        let (_counter, own) = launcher.spawn(Command::new("sh").args(["-c", "exit 7"])).unwrap();
        drop((counter, command));
        assert_ne!(handlers(), original);
        assert_eq!(own.wait().unwrap().code(), Some(7));
    }));
    sigterm_kills_a_forked_child();
    drop(feed);
    assert!(held.as_ref().unwrap().1.wait().unwrap().success());
    drop(held);
    assert_eq!(handlers(), original);
}
