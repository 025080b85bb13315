//! Tests that need this process to themselves: they count its descriptors and allocations, or make
//! it a subreaper. They take turns.

#![allow(unsafe_code, reason = "an allocator, and one call to Windows")]

mod support;

use cpuscope::{By, Counter, ErrorKind, Launcher, Row, Sampler, Target};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use support::*;
use workload::{Load, Program, Report};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        _ = ALLOCATIONS.try_with(|count| count.set(count.get() + 1));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn open_handles() -> usize {
    std::fs::read_dir("/dev/fd").unwrap().count()
}

/// Wine does not count handles, so each small number is tried.
#[cfg(windows)]
fn open_handles() -> usize {
    use windows_sys::Win32::Foundation::GetHandleInformation;
    // SAFETY: the call only looks the number up, and writes one integer.
    (1..4096_usize).filter(|n| unsafe { GetHandleInformation((n * 4) as _, &mut 0) } != 0).count()
}

#[test]
fn sampling_one_process_allocates_nothing() {
    let _turn = turn();
    let mut load = Load::start();
    for source in sources() {
        let mut counter = Counter::builder(load.pid()).source(source).build().unwrap();
        let first = counter.sample().unwrap();
        // The list of all processes has to grow when they do.
        if counter.source() == cpuscope::Source::Snapshot {
            continue;
        }
        load.run("burn 40");
        let before = ALLOCATIONS.get();
        let last = (0..100).map(|_| counter.sample().unwrap()).last().unwrap();
        assert_eq!(ALLOCATIONS.get(), before, "{source}");
        assert!(last.cpu_time() > first.cpu_time());
    }
    let before = ALLOCATIONS.get();
    std::hint::black_box(Box::new(0));
    assert_eq!(ALLOCATIONS.get(), before + 1, "allocations are being counted");
}

#[test]
fn dropping_a_counter_releases_every_handle_and_so_does_failing_to_build_one() {
    let _turn = turn();
    let (load, mut gone) = (Load::start(), Load::start());
    gone.finish();
    let round = || {
        for source in sources() {
            for tree in [false, true] {
                let with = |target: Target| target.counter().source(source).tree(tree).why(true);
                let mut counter = with(Target::pid(load.pid())).by(By::Thread).build().unwrap();
                counter.measure(ms(1)).unwrap();
                with(Target::pid(gone.pid())).build().unwrap_err();
                with(Target::name(unique("nothing"))).build().unwrap_err();
            }
        }
    };
    let idle = open_handles();
    // On Windows the first use of a system library leaves handles of its own.
    round();
    let before = if cfg!(windows) { open_handles() } else { idle };
    (0..3).for_each(|_| round());
    assert_eq!(open_handles(), before);
    let _file = tempfile::tempfile().unwrap();
    assert_eq!(open_handles(), before + 1, "handles are being counted");
}

#[test]
fn a_sampler_releases_a_counter_when_it_is_removed_and_when_its_target_ends() {
    let _turn = turn();
    let (removed, mut ending, kept) = (Load::start(), Load::start(), Load::start());
    let tree = |load: &Load| Counter::builder(load.pid()).tree(true).why(true).build().unwrap();
    // Everything that a sampler of one tree holds.
    let mut sampler = Sampler::new(vec![tree(&kept)], ms(10)).unwrap();
    sampler.next_round().unwrap();
    let for_one = open_handles();
    drop(sampler);

    let mut sampler = Sampler::new(vec![tree(&removed), tree(&kept)], ms(10)).unwrap();
    sampler.next_round().unwrap();
    // Only on Linux does each tree hold a fixed number of handles.
    let counts = cfg!(target_os = "linux");
    assert!(!counts || open_handles() > for_one);
    sampler.remove(0);
    assert!(!counts || open_handles() == for_one, "{} != {for_one}", open_handles());
    // An index that is gone, or never was, is not another counter's.
    sampler.remove(0);
    sampler.remove(2);
    let round = sampler.next_round().unwrap().unwrap();
    let [(1, Ok(usage))] = &round[..] else { panic!("{round:?}") };
    assert_eq!(usage.pid(), Some(kept.pid()));
    sampler.remove(1);
    assert!(sampler.next_round().unwrap().is_none());
    drop(sampler);

    let mut sampler = Sampler::new(vec![tree(&ending)], ms(10)).unwrap();
    ending.finish();
    let while_live = open_handles();
    while sampler.next_round().unwrap().is_some() {}
    assert!(!counts || open_handles() < while_live);
    #[cfg(target_os = "linux")]
    assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("perf_event"));
}

/// Launches `steps`, and returns the readings, the exit code and the reports.
fn launch(launcher: Launcher, steps: &str) -> (Vec<cpuscope::Usage>, Option<i32>, Vec<Report>) {
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut command = Program::new().command(steps);
    let (mut counter, launched) = launcher.spawn(command.stdout(output.reopen().unwrap())).unwrap();
    let readings = to_the_end(&mut counter, ms(20));
    assert!(readings.last().unwrap().is_final());
    assert_eq!(readings[0].pid(), Some(launched.pid()));
    let status = launched.wait().unwrap();
    assert_eq!(launched.wait().unwrap(), status);
    (readings, status.code(), Report::all_in(std::fs::read(output).unwrap()))
}

#[test]
fn a_launched_command_is_measured_from_its_start_and_keeps_its_status() {
    let _turn = turn();
    for source in sources() {
        // The sleep lets a source that only polls see the last of it.
        let steps = "burn 100 report sleep 300 exit 7";
        let (readings, code, reports) = launch(Launcher::new().source(source), steps);
        assert_eq!(code, Some(7));
        let tolerance = tolerance(&readings[0]);
        Truth::default().and(reports[0]).check_time(total(&readings), tolerance, &readings);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_launched_tree_is_complete_with_its_churn_and_its_daemon() {
    let _turn = turn();
    for source in sources() {
        let steps = "daemon [ burn 150 report ] repeat 40 [ child [ burn 2 ] wait ] report";
        let (readings, _, reports) = launch(Launcher::new().source(source).wait_all(true), steps);
        let least = reports.iter().map(Report::with_children).sum();
        let truth = Truth { least, most: least + ms(20) };
        truth.check_time(total(&readings), ms(1), (source, &readings));
        assert!(readings.iter().all(|usage| usage.is_complete()), "{readings:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn launching_leaves_nothing_behind_in_its_host() {
    let _turn = turn();
    let before = open_handles();
    launch(Launcher::new().by(By::Program).relay_signals(true), "child [ burn 1 ] wait");
    assert_eq!(open_handles(), before);
    // This process adopts orphans no more.
    let mut load = Load::start();
    load.run("orphan [ report sleep 60000 ]");
    let status = std::fs::read_to_string(format!("/proc/{}/status", load.next_report().pid));
    assert!(!status.unwrap().contains(&format!("PPid:\t{}\n", std::process::id())));
}

#[test]
fn one_call_gives_the_status_and_the_total_of_a_command() {
    let _turn = turn();
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut command = Program::new().command("burn 250 report sleep 300 exit 7");
    command.stdout(output.reopen().unwrap());
    let done = Launcher::new().by(By::Program).run(&mut command).unwrap();
    let (usage, reports) = (done.usage(), Report::all_in(std::fs::read(output).unwrap()));
    assert_eq!(done.status().code(), Some(7));
    Truth::default().and(reports[0]).check_time(usage.cpu_time(), tree_tolerance(usage), usage);
    assert_eq!(
        usage.rows().iter().map(Row::cpu_time).sum::<std::time::Duration>(),
        usage.cpu_time()
    );
    assert!(usage.elapsed() >= ms(500) && usage.is_final(), "{usage:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_block_is_measured_however_short_and_its_watcher_leaves_nothing_behind() {
    use cpuscope::Measuring;
    let _turn = turn();
    drop(Measuring::start().unwrap());
    let before = open_handles();
    for by in [By::None, By::Thread] {
        let earliest = Report::own().cpu;
        let block = Measuring::start_with(false, by).unwrap();
        let end = Report::own().cpu + ms(2);
        while Report::own().cpu < end {}
        let usage = block.stop().unwrap();
        assert!((ms(2)..=Report::own().cpu - earliest).contains(&usage.cpu_time()), "{usage:?}");
        assert_eq!(usage.rows().is_empty(), by == By::None);
    }
    drop(Measuring::start_with(false, By::Thread).unwrap());
    assert_eq!(open_handles(), before);
}

#[test]
fn a_command_that_cannot_start_says_why() {
    let _turn = turn();
    // A directory on the path that this user may not search would make it a refusal.
    let spawn = |program: &std::path::Path| {
        Launcher::new().spawn(Command::new(program).env("PATH", std::env::temp_dir()))
    };
    fails(spawn("no-such-program".as_ref()), ErrorKind::NotFound, &["no-such-program"]);
    #[cfg(unix)]
    fails(spawn(tempfile::NamedTempFile::new().unwrap().path()), ErrorKind::PermissionDenied, &[]);
}
