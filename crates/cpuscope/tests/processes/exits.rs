//! The end of a process.

use crate::support::*;
use cpuscope::{Counter, ErrorKind, Sampler};
use std::time::Instant;
use workload::Load;

#[test]
fn a_wait_ends_when_the_target_exits() {
    for source in sources() {
        let mut load = Load::start();
        let mut counter = Counter::builder(load.pid()).source(source).build().unwrap();
        load.send("sleep 50 exit 0");
        let start = Instant::now();
        let readings = to_the_end(&mut counter, FOREVER);
        assert!(start.elapsed() < FOREVER / 2);
        assert!(readings.len() <= 1 && readings.iter().all(|usage| usage.is_final()));
    }
}

#[test]
fn each_exit_among_many_targets_ends_the_wait_with_that_target() {
    let mut loads: Vec<Load> = (0..8).map(|_| Load::start()).collect();
    let counters = loads.iter().map(|load| Counter::new(load.pid()).unwrap()).collect();
    let mut sampler = Sampler::new(counters, FOREVER).unwrap();
    for index in [5, 0, 7] {
        loads[index].send("sleep 30 exit 0");
        let round = sampler.next_round().unwrap().unwrap();
        assert_eq!(round.iter().map(|(index, _)| *index).collect::<Vec<_>>(), [index]);
    }
}

#[test]
fn a_window_that_the_target_does_not_outlive_gives_no_number() {
    let mut load = Load::start();
    let pid = load.pid();
    let mut counter = Counter::new(load.pid()).unwrap();
    load.send("burn 50 exit 0");
    fails(counter.measure(FOREVER), ErrorKind::Exited, &[&pid.to_string()]);
}

#[cfg(any(target_os = "linux", windows))]
#[test]
fn the_last_stretch_is_given_once_while_the_os_has_the_totals() {
    for source in sources() {
        let mut load = Load::start();
        let before = load.report();
        let mut counter = Counter::builder(load.pid()).source(source).build().unwrap();
        let after = load.report();
        load.send("burn 100 report exit 0");
        let last = load.next_report().cpu;
        let usage = counter.next_usage(FOREVER).unwrap();
        assert!(usage.is_final() && usage.processes() == 0 && usage.rss_bytes().is_none());
        Truth { least: last - after.cpu, most: last - before.cpu + ms(20) }.check(&usage);
        fails(counter.usage(), ErrorKind::Exited, &[]);
        fails(counter.sample(), ErrorKind::Exited, &[]);
        fails(counter.next_usage(FOREVER), ErrorKind::Exited, &[]);
    }
}

#[test]
fn a_target_that_has_been_waited_for_stays_exited_and_its_last_value_does_not_stick() {
    for source in sources() {
        let mut load = Load::start();
        let pid = load.pid();
        let mut counter = eager(Counter::builder(load.pid()).source(source));
        load.run("burn 50");
        read(&mut counter);
        load.finish();
        if let Ok(last) = try_read(&mut counter) {
            assert!(last.is_final(), "{last:?}");
        }
        for _ in 0..2 {
            fails(counter.usage(), ErrorKind::Exited, &[&pid.to_string()]);
        }
    }
}

#[test]
fn a_zombie_is_not_alive() {
    let mut load = Load::start();
    let mut counter = Counter::new(load.pid()).unwrap();
    load.send("exit 0");
    to_the_end(&mut counter, FOREVER);
    for source in sources() {
        for tree in [false, true] {
            let built = Counter::builder(load.pid()).source(source).tree(tree).build();
            // On Windows only a handle can show a process that has exited.
            match built {
                Err(error) if cfg!(windows) && error.kind() == ErrorKind::NotFound => {}
                built => fails(built, ErrorKind::Exited, &[&load.pid().to_string(), "exited"]),
            }
        }
    }
}

#[cfg(any(target_os = "linux", windows))]
#[test]
fn a_process_whose_main_thread_has_exited_is_still_measured() {
    let mut load = Load::start();
    let builder = Counter::builder(load.pid());
    let bracket = |load: &mut Load, source| Bracket::process(load, builder.clone().source(source));
    let mut brackets: Vec<_> = sources().into_iter().map(|s| bracket(&mut load, s)).collect();
    load.run("thread worker [ obey ] exit-thread");
    #[cfg(target_os = "linux")]
    until("the main thread has exited", || state(load.pid()) == Some('Z'));
    for source in sources() {
        brackets.push(bracket(&mut load, source));
        brackets.push(Bracket::tree(&mut load, builder.clone().source(source)));
    }
    load.run("burn 100");
    for bracket in &mut brackets {
        let usage = bracket.check(&mut load, "");
        assert!(!usage.is_final() && usage.processes() == 1, "{usage:?}");
        assert_ne!(usage.rss_bytes(), Some(0), "{usage:?}");
    }
}

#[test]
fn a_sampler_tells_of_one_exit_at_once_and_goes_on_with_the_rest() {
    let mut first = Load::start();
    let mut second = Load::start();
    let counters = [&first, &second].map(|load| Counter::new(load.pid()).unwrap());
    let mut sampler = Sampler::new(counters.into(), FOREVER).unwrap();
    for (expected, load) in [(1, &mut second), (0, &mut first)] {
        load.send("exit 0");
        let round = sampler.next_round().unwrap().unwrap();
        let [(index, outcome)] = &round[..] else { panic!("{round:?}") };
        assert_eq!(*index, expected);
        match outcome {
            Ok(usage) => assert!(usage.is_final()),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Exited),
        }
    }
    assert!(sampler.next_round().unwrap().is_none());
}

#[test]
fn another_thread_can_stop_a_sampler() {
    let counters = vec![Counter::new(std::process::id()).unwrap()];
    let mut sampler = Sampler::new(counters, FOREVER).unwrap();
    let stopper = sampler.stopper().unwrap();
    let waiter = std::thread::spawn(move || sampler.next_round().unwrap().is_none());
    stopper.stop();
    assert!(waiter.join().unwrap());
}
