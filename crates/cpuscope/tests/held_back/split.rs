//! A thread that splits its time among CPU, fsync, a mutex, a socket and sleep, and logs where it
//! went.

use crate::support::*;
use crate::turn;
use cpuscope::{By, Cause, Counter, CounterBuilder, Row, Usage};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// One phase of the load, with the kernel's account of its thread meanwhile.
struct Phase {
    cause: Cause,
    start: Instant,
    end: Instant,
    running: f64,
    queued: f64,
}

fn own_running_and_queued() -> [f64; 2] {
    // Reading the thread's clock brings its running time up to date.
    _ = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    let text = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    let mut seconds = text.split(' ').map(|word| word.trim().parse::<f64>().unwrap() / 1e9);
    [seconds.next().unwrap(), seconds.next().unwrap()]
}

fn repeat_for(time: Duration, mut step: impl FnMut()) {
    let start = Instant::now();
    while start.elapsed() < time {
        step();
    }
}

/// Goes through its phases until `stop`. Each has its own length, so mistaking one for another
/// shows.
fn split_time(stop: &AtomicBool) -> Vec<Phase> {
    let file = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    // A fast disk syncs one page in less time than a sample takes, and such sleeps are under-read.
    let block = vec![1; 8 << 20];
    let (mutex, (mut near, mut far)) = (Mutex::new(()), UnixStream::pair().unwrap());
    let (rounds, next_round) = mpsc::channel();
    let (is_locked, lock_taken) = mpsc::channel();
    let mut log = Vec::new();
    let mut phase = |cause, work: &mut dyn FnMut()| {
        let (start, before) = (Instant::now(), own_running_and_queued());
        work();
        let after = own_running_and_queued();
        let (running, queued) = (after[0] - before[0], after[1] - before[1]);
        log.push(Phase { cause, start, end: Instant::now(), running, queued });
    };
    thread::scope(|scope| {
        let mutex = &mutex;
        let peer = move || {
            for () in next_round {
                let held = mutex.lock().unwrap();
                is_locked.send(()).unwrap();
                thread::sleep(ms(210));
                drop(held);
                thread::sleep(ms(70));
                far.write_all(b"x").unwrap();
            }
        };
        thread::Builder::new().name("peer".into()).spawn_scoped(scope, peer).unwrap();
        let began = Instant::now();
        while !stop.load(Relaxed) && began.elapsed() < FOREVER {
            phase(Cause::Other, &mut || repeat_for(ms(120), || {}));
            phase(Cause::Disk, &mut || {
                repeat_for(ms(100), || {
                    std::os::unix::fs::FileExt::write_at(&file, &block, 0).unwrap();
                    file.sync_all().unwrap();
                })
            });
            phase(Cause::Lock, &mut || {
                rounds.send(()).unwrap();
                lock_taken.recv().unwrap();
                drop(mutex.lock());
            });
            phase(Cause::Input, &mut || near.read_exact(&mut [0]).unwrap());
            phase(Cause::Timer, &mut || thread::sleep(ms(140)));
        }
        drop(rounds);
    });
    log
}

fn samples(readings: &[Usage]) -> u32 {
    readings.iter().map(|usage| usage.blocked().unwrap().state_samples()).sum()
}

/// Compares the load's rows in the readings that `measure` takes with its own log. No cause may
/// be overstated, and at most `unknown_share` of the time may be left without its cause.
fn check(unknown_share: f64, measure: impl FnOnce(CounterBuilder) -> Vec<Usage>) {
    let stop = AtomicBool::new(false);
    let (readings, end, log) = thread::scope(|scope| {
        let named = thread::Builder::new().name("splitter".into());
        let load = named.spawn_scoped(scope, || split_time(&stop)).unwrap();
        thread::sleep(ms(50));
        let readings = measure(Counter::builder(std::process::id()).by(By::Thread).why(true));
        let end = Instant::now();
        stop.store(true, Relaxed);
        (readings, end, load.join().unwrap())
    });
    let window: Duration = readings.iter().map(Usage::elapsed).sum();
    let truth = |of: &dyn Fn(&Phase) -> f64| -> f64 {
        let within = |phase: &Phase| {
            let overlap = phase.end.min(end).duration_since(phase.start.max(end - window));
            of(phase) * overlap.div_duration_f64(phase.end - phase.start)
        };
        log.iter().map(within).sum()
    };
    let measured = |of: &dyn Fn(&Row) -> Duration| -> Duration {
        let is_load = |row: &&Row| row.name() == Some("splitter");
        readings.iter().flat_map(Usage::rows).filter(is_load).map(of).sum()
    };
    let queued = |row: &Row| row.waiting_time().unwrap() + row.throttled_time().unwrap_or_default();
    let mut parts = vec![
        ("running", truth(&|phase| phase.running), measured(&Row::cpu_time)),
        ("queued", truth(&|phase| phase.queued), measured(&queued)),
    ];
    for cause in Cause::all() {
        let asleep = |phase: &Phase| {
            let rest = (phase.end - phase.start).as_secs_f64() - phase.running - phase.queued;
            if phase.cause == cause { rest } else { 0.0 }
        };
        parts.push((
            cause.name(),
            truth(&asleep),
            measured(&|row| row.blocked().unwrap().time(cause)),
        ));
    }
    println!("truth and reading, from {} samples: {parts:.3?}", samples(&readings));
    let share = |seconds: f64| seconds / window.as_secs_f64();
    let slack = 0.05;
    for &(name, truth, measured) in &parts {
        let error = share(measured.as_secs_f64() - truth);
        let is_other = name == Cause::Other.name();
        let allowed =
            if is_other { -slack..slack + unknown_share } else { -slack - unknown_share..slack };
        assert!(allowed.contains(&error), "{name}");
    }
    let sum: Duration = parts.iter().map(|part| part.2).sum();
    assert!(sum.abs_diff(window) < window / 100, "{sum:?} of {window:?}");
    assert_eq!(measured(&|row| row.thread_time().unwrap()), sum);
}

#[test]
fn each_share_is_within_five_points_and_they_add_up() {
    let _turn = turn();
    check(0.0, |builder| {
        let mut counter = builder.build().unwrap();
        let mut readings = vec![counter.measure(ms(5000)).unwrap()];
        // Where samples are costly, as in a debug build, the budget allows fewer in a second. With
        // 600, five points are three standard errors even if they fall wholly by chance.
        while samples(&readings) < 600 && readings.len() < 10 {
            readings.push(counter.next_usage(ms(5000)).unwrap());
        }
        readings
    });
}

#[test]
fn readings_that_do_not_block_have_one_sample_each_and_give_no_false_cause() {
    let _turn = turn();
    // The short sleeps of `fsync` may fall between the readings.
    check(0.1, |builder| {
        let mut counter = eager(builder);
        let mut readings = Vec::new();
        repeat_for(ms(5000), || {
            thread::sleep(ms(20));
            readings.push(read(&mut counter));
        });
        readings
    });
}
