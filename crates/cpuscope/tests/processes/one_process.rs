//! Readings of one running process.

use crate::support::*;
use cpuscope::{Counter, CounterBuilder, Error, ErrorKind, Sample, Sampler, Source, Target, Usage};
use std::time::{Duration, Instant};
use workload::Load;

fn bracket(load: &mut Load, source: Source) -> Bracket {
    let builder = Counter::builder(load.pid()).source(source);
    Bracket::process(load, builder)
}

#[test]
fn the_public_types_cross_threads() {
    fn shared<T: Send + Sync + 'static>() {}
    shared::<(Counter, CounterBuilder, Usage, Sample, Error, Target, Sampler)>();
    shared::<(cpuscope::Launched, cpuscope::Launcher, cpuscope::Stopper, cpuscope::Row)>();

    let mut load = Load::start();
    let mut counter = eager(Counter::builder(load.pid()));
    load.run("burn 60");
    let usage = std::thread::spawn(move || read(&mut counter)).join().unwrap();
    assert!(usage.cpu_time() + tolerance(&usage) >= ms(60), "{usage:?}");
}

#[test]
fn the_first_reading_of_a_spinner_is_its_true_rate() {
    let mut load = Load::spinning(1);
    let before = load.report();
    let usage = cpuscope::measure(load.pid(), ms(300)).unwrap();
    Truth::of_spinners(before, load.report(), usage.elapsed(), 1).check(&usage);
    assert!(usage.cpu_time() > Duration::ZERO && usage.elapsed() >= ms(280), "{usage:?}");
    assert_eq!((usage.pid(), usage.processes()), (Some(load.pid()), 1));
    assert!(usage.is_complete() && !usage.is_final() && !usage.has_gap());
    assert_ne!(usage.source(), Source::Auto);
}

#[test]
fn a_process_with_next_to_no_time_at_the_baseline_is_read_truly() {
    for source in sources() {
        let mut load = Load::start();
        let usage = bracket(&mut load, source).check(&mut load, "burn 100");
        assert!(source == Source::Auto || usage.source() == source);
    }
}

#[test]
fn the_uncertainty_is_not_inflated() {
    for source in sources() {
        let mut load = Load::start();
        let mut bracket = bracket(&mut load, source);
        let readings: Vec<_> = (0..5).map(|_| bracket.check(&mut load, "burn 20")).collect();
        // Windows' ticks say little about 20 ms, and their uncertainty has to admit that.
        if !matches!(readings[0].source(), Source::Times | Source::Snapshot) {
            check_uncertainty_is_modest(&readings, tolerance);
        }
    }
}

#[test]
fn a_reading_is_of_its_window_and_not_of_the_lifetime_or_the_window_before() {
    for source in sources() {
        let mut load = Load::start();
        load.run("burn 100");
        let mut bracket = bracket(&mut load, source);
        for steps in ["sleep 100", "burn 100", "sleep 100"] {
            bracket.check(&mut load, steps);
        }
    }
}

#[test]
fn a_process_that_has_gone_to_sleep_reads_exactly_zero() {
    for source in sources() {
        let mut load = Load::start();
        let mut counter = eager(Counter::builder(load.pid()).source(source));
        load.run("burn 60");
        assert!(read(&mut counter).percent_of_core() > 0.0);
        until("it is asleep", || counter.next_usage(ms(50)).unwrap().percent_of_core() == 0.0);
    }
}

#[test]
fn fast_polling_repeats_a_reading_and_gets_a_fresh_one_every_minimum_interval() {
    let mut load = Load::spinning(1);
    let before = load.report();
    let start = Instant::now();
    let mut counter = Counter::new(load.pid()).unwrap();
    let mut fresh: Vec<Usage> = Vec::new();
    let mut latest_came = Instant::now();
    while fresh.len() < 3 {
        let overdue = latest_came.elapsed() > cpuscope::DEFAULT_MIN_INTERVAL + ms(20);
        match (counter.usage().unwrap(), fresh.last()) {
            (None, latest) => assert!(latest.is_none() && !overdue),
            (Some(usage), Some(latest)) if usage.time() == latest.time() => {
                assert_eq!(usage.cpu_time(), latest.cpu_time());
                assert!(!overdue, "the value froze");
            }
            (Some(usage), _) => {
                assert!(usage.elapsed() >= cpuscope::DEFAULT_MIN_INTERVAL, "{usage:?}");
                fresh.push(usage);
                latest_came = Instant::now();
            }
        }
        std::thread::sleep(ms(10));
    }
    // The repeats left the baseline alone, so the readings leave nothing out.
    let elapsed = fresh.iter().map(Usage::elapsed).sum();
    assert!(elapsed <= start.elapsed() + ms(20));
    let truth = Truth::of_spinners(before, load.report(), elapsed, 1);
    truth.check_time(total(&fresh), tolerance(&fresh[0]), &fresh);
}

#[test]
fn there_is_no_reading_before_the_minimum_interval_but_there_are_samples() {
    let mut load = Load::start();
    let mut counter = Counter::builder(load.pid()).min_interval(FOREVER).build().unwrap();
    let first = counter.sample().unwrap();
    load.run("burn 60");
    assert!(counter.usage().unwrap().is_none());
    assert!(counter.sample().unwrap().cpu_time() > first.cpu_time());
    // Neither moved the baseline, and a blocking call has no minimum.
    let usage = counter.next_usage(ms(1)).unwrap();
    assert!(usage.cpu_time() + tolerance(&usage) >= ms(60), "{usage:?}");
}

#[test]
fn counters_share_no_baseline() {
    for source in sources() {
        let mut load = Load::start();
        let mut first = bracket(&mut load, source);
        let mut second = bracket(&mut load, source);
        first.check(&mut load, "burn 60");
        second.check(&mut load, "burn 60");
        second.check(&mut load, "");
        first.check(&mut load, "");
    }
}

#[test]
fn two_busy_threads_are_not_capped_and_the_scales_are_not_mixed() {
    let mut load = Load::spinning(2);
    for source in sources() {
        let mut counter = Counter::builder(load.pid()).source(source).build().unwrap();
        let before = load.report();
        let usage = counter.measure(ms(200)).unwrap();
        Truth::of_spinners(before, load.report(), usage.elapsed(), 2).check(&usage);
        let core = 100.0 * usage.cpu_time().div_duration_f64(usage.elapsed());
        let machine = core / f64::from(cpuscope::cpu_count());
        assert!((usage.percent_of_core() - core).abs() < 1e-6, "{usage:?}");
        assert!((usage.percent_of_machine() - machine).abs() < 1e-6, "{usage:?}");
    }
}

#[test]
fn user_and_system_time_are_kept_apart() {
    for source in sources() {
        let mut load = Load::start();
        let mut bracket = bracket(&mut load, source);
        let user = bracket.check(&mut load, "burn 200");
        let kernel = bracket.check(&mut load, "burn-kernel 200");
        assert!(user.user_time() > user.system_time(), "{user:?}");
        assert!(kernel.system_time() > user.system_time(), "{kernel:?}");
        assert!(cfg!(windows) || kernel.system_time() > kernel.user_time(), "{kernel:?}");
        assert_eq!(kernel.user_time() + kernel.system_time(), kernel.cpu_time());
    }
}

#[test]
fn a_sample_counts_from_the_start_of_the_process_and_keeps_exited_threads() {
    for source in sources() {
        let mut load = Load::start();
        let least = load.run("thread gone [ burn 80 ] join").cpu;
        let mut counter = Counter::builder(load.pid()).source(source).build().unwrap();
        let earlier = counter.sample().unwrap();
        std::thread::sleep(ms(20));
        let later = counter.sample().unwrap();
        let tolerance = tolerance(&later.usage_since(&earlier).unwrap());
        Truth { least, most: load.report().cpu }.check_time(later.cpu_time(), tolerance, source);
        assert_eq!(later.user_time() + later.system_time(), later.cpu_time());

        fails(earlier.usage_since(&later), ErrorKind::InvalidInput, &[]);
        let other = Counter::new(load.pid()).unwrap().sample().unwrap();
        fails(other.usage_since(&earlier), ErrorKind::InvalidInput, &["different counters"]);
    }
}

#[test]
fn children_are_left_out_unless_a_tree_is_asked_for() {
    for source in sources() {
        let mut load = Load::start();
        bracket(&mut load, source).check(&mut load, "child [ burn 100 ] wait");
    }
}

#[test]
fn deadlines_do_not_drift_with_the_time_spent_between_calls() {
    let load = Load::start();
    let mut counter = Counter::new(load.pid()).unwrap();
    counter.reset(ms(400)).unwrap();
    let start = Instant::now();
    std::thread::sleep(ms(400));
    // The deadline has already passed. If it were counted from this call, the call would time out.
    let usage = counter.next_usage_timeout(ms(400), ms(200)).unwrap().expect("a reading was due");
    assert!(usage.elapsed() >= ms(380) && start.elapsed() >= ms(380), "{usage:?}");
    assert!(counter.next_usage_timeout(FOREVER, ms(10)).unwrap().is_none());
}

#[test]
fn only_the_caller_changes_the_tag() {
    let pid = std::process::id();
    assert_eq!(Counter::new(pid).unwrap().tag(), 0);
    let mut counter = eager(Counter::builder(pid).tag(u64::MAX));
    read(&mut counter);
    assert_eq!(counter.tag(), u64::MAX);
    counter.set_tag(7);
    counter.measure(ms(1)).unwrap();
    assert_eq!(counter.tag(), 7);
}

#[test]
fn memory_follows_what_the_process_holds() {
    let mut load = Load::start();
    let mut bracket = bracket(&mut load, Source::Auto);
    let small = bracket.check(&mut load, "burn 40").rss_bytes().unwrap();
    // Readings within 80 ms of each other share one figure, and the memory can be had at once.
    let large = bracket.check(&mut load, "hold 40 burn 100").rss_bytes().unwrap();
    assert!((35..60).contains(&((large - small) >> 20)), "{small} then {large}");
}

#[test]
fn every_source_that_these_tests_use_is_diagnosed_as_working() {
    let checks = cpuscope::diagnose();
    for source in sources().into_iter().filter(|&source| source != Source::Auto) {
        let check = checks.iter().find(|check| check.name() == source.name()).unwrap();
        assert!(check.works() && check.resolution().is_some(), "{check:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn init_and_kernel_threads_are_read_whoever_asks() {
    // PID 2 is the parent of the kernel's threads, except in a container.
    let is_kernel = |pid: &u32| {
        std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"kthreadd\n")
    };
    for pid in [1].into_iter().chain([2].into_iter().filter(is_kernel)) {
        for source in sources() {
            let builder = Counter::builder(pid).source(source).by(cpuscope::By::Thread).why(true);
            let usage = builder.build().unwrap().measure(ms(10)).unwrap();
            assert!(usage.name().is_some() && usage.is_complete(), "{usage:?}");
        }
    }
}
