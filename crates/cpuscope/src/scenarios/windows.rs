//! Windows' accounting: times that are sampled at ticks, counts of cycles, and no reaped time.

use super::{Machine, millis};
use crate::model::incomplete::Incomplete;
use crate::sys::fake::{INIT, World};
use crate::testing::{cpu, ms};
use crate::{Counter, Launcher, Source, Target, Usage};
use std::process::Command;
use std::time::Duration;

const WINDOW: Duration = ms(750);
const SIZES: [u32; 4] = [4, 16, 64, 128];

/// A machine with one idle program, which `prepare` may change.
fn machine_of(cpus: u32, prepare: impl FnOnce(&mut World, u32)) -> (Machine, u32) {
    let machine = Machine::new();
    let mut world = machine.world();
    world.cpus = cpus;
    world.become_windows();
    world.monitor = world.spawn(INIT, "cpuscope", 0);
    let pid = world.spawn(INIT, "app", 0);
    prepare(&mut world, pid);
    drop(world);
    (machine, pid)
}

fn machine(prepare: impl FnOnce(&mut World, u32)) -> (Machine, u32) {
    machine_of(4, prepare)
}

/// Each size of machine, with each way to read one program. `part_of` finds that in the reading.
fn sizes_and_targets() -> impl Iterator<Item = (u32, fn(u32) -> Target)> {
    let targets: [fn(u32) -> Target; 3] =
        [Target::pid, |_| Target::name("app"), |_| Target::every_process()];
    SIZES.into_iter().flat_map(move |cpus| targets.map(|target| (cpus, target)))
}

fn part_of(usage: Usage, pid: u32) -> Usage {
    let alone = usage.each_process().find(|part| part.pid() == Some(pid));
    alone.unwrap_or(usage)
}

/// A window in which `pid` runs in this many bursts of a millisecond.
fn read_bursts(machine: &Machine, pid: u32, bursts: u32, counter: &mut Counter) -> Usage {
    for _ in 0..bursts {
        machine.world().burn(pid, cpu(1, 0));
    }
    part_of(machine.read_after(WINDOW, counter).unwrap(), pid)
}

#[test]
fn a_timer_driven_program_reads_its_true_load_in_any_window() {
    for (cpus, target) in sizes_and_targets() {
        let (machine, pid) =
            machine_of(cpus, |world, pid| world.get(pid).charged.dodges_ticks = true);
        let builder = target(pid).counter().min_interval(Duration::ZERO);
        let mut counter = machine.build(builder).unwrap();
        for window in [100, 250, 500, 1000, 60_000] {
            for percent in [1, 13, 95] {
                let truth = cpu(window * percent / 100, 0);
                machine.world().burn(pid, truth);
                let usage = part_of(machine.read_after(ms(window), &mut counter).unwrap(), pid);
                assert_eq!((usage.cpu_time(), usage.incomplete), (truth.total(), None), "{cpus}");
            }
        }
    }
}

#[test]
fn the_error_bar_follows_the_load_and_not_the_size_of_the_machine() {
    for (cpus, target) in sizes_and_targets() {
        for cores in [1, cpus] {
            let (machine, pid) = machine_of(cpus, |world, pid| {
                world.get(pid).cores = cores;
                world.get(pid).info.threads = 200;
            });
            let mut counter = machine.build(target(pid).counter()).unwrap();
            let usage = read_bursts(&machine, pid, 0, &mut counter);
            assert_eq!(usage.cpu_time(), WINDOW * cores);
            assert!(usage.uncertainty() <= ms(16) * cores, "{cpus} CPUs: {usage:?}");
        }
    }
}

#[test]
fn chance_alone_never_sets_the_ticks_against_the_cycles() {
    for (cpus, bursts) in SIZES.into_iter().zip([2, 22, 300, 700]) {
        let (machine, pid) = machine_of(cpus, |_, _| ());
        let mut counter = machine.build(Counter::builder(pid)).unwrap();
        for _ in 0..400 {
            let usage = read_bursts(&machine, pid, bursts, &mut counter);
            assert_eq!((usage.cpu_time(), usage.incomplete), (ms(bursts.into()), None));
        }
    }
}

#[test]
fn cycles_that_are_counted_too_slowly_give_way_to_the_ticks_with_a_flag() {
    for (cpus, target) in sizes_and_targets() {
        for cores in [1, cpus] {
            let (machine, pid) = machine_of(cpus, |world, pid| {
                world.ticks.as_mut().unwrap().cycles_per_nanosecond = 1;
                world.get(pid).cores = cores;
                world.get(pid).info.threads = cores;
            });
            let mut counter = machine.build(target(pid).counter()).unwrap();
            let usage = read_bursts(&machine, pid, 0, &mut counter);
            assert_eq!(usage.incomplete, Some(Incomplete::DisputedTicks), "{usage:?}");
            assert!(usage.cpu_time().abs_diff(WINDOW * cores) <= ms(16), "{usage:?}");

            machine.world().get(pid).cores = 0;
            assert!(read_bursts(&machine, pid, 0, &mut counter).is_complete());
        }
    }
}

/// Any number of threads can have been hit by one tick, so chance explains more.
#[test]
fn without_a_count_of_threads_slow_cycles_take_longer_to_show() {
    for cpus in SIZES {
        let (machine, pid) = machine_of(cpus, |world, pid| {
            let ticks = world.ticks.as_mut().unwrap();
            (ticks.cycles_per_nanosecond, ticks.tells_threads) = (1, false);
            world.get(pid).cores = 1;
        });
        let mut counter = machine.build(Counter::builder(pid)).unwrap();
        let usage = machine.read_after(ms(600) * cpus, &mut counter).unwrap();
        assert_eq!(usage.incomplete, Some(Incomplete::DisputedTicks), "{usage:?}");
    }
}

#[test]
fn the_uncertainty_of_ticks_holds_at_a_load_of_three_percent() {
    for cpus in SIZES {
        let (machine, pid) = machine_of(cpus, |world, _| world.ticks.as_mut().unwrap().rate = None);
        let mut counter = machine.build(Counter::builder(pid)).unwrap();
        let mut total = Duration::ZERO;
        let mut outside = 0;
        for _ in 0..400 {
            let usage = read_bursts(&machine, pid, 22, &mut counter);
            assert!(usage.is_complete() && !usage.cpu_time().is_zero(), "{usage:?}");
            outside += u32::from(usage.cpu_time().abs_diff(ms(22)) > usage.uncertainty());
            total += usage.cpu_time();
        }
        assert!(outside <= 8, "{outside} of 400 outside");
        // What the cycles put ahead must not add up to a bias.
        assert!(total.abs_diff(ms(22 * 400)) < ms(800), "{total:?}");
    }
}

#[test]
fn ticks_that_miss_a_timer_driven_program_are_flagged_however_short_the_windows() {
    for (cpus, target) in sizes_and_targets() {
        for has_rate in [false, true] {
            let (machine, pid) = machine_of(cpus, |world, pid| {
                world.ticks.as_mut().unwrap().rate.take_if(|_| !has_rate);
                world.get(pid).charged.dodges_ticks = true;
            });
            let source = if has_rate { Source::Times } else { Source::Auto };
            let builder = target(pid).counter().source(source);
            let mut counter = machine.build(builder).unwrap();
            // No one window shows it, but 0.7 s of work does.
            for window in 1..=20 {
                let usage = read_bursts(&machine, pid, 50, &mut counter);
                assert!((1..=50).contains(&millis(&usage)), "{usage:?}");
                assert!(window < 14 || usage.incomplete == Some(Incomplete::DisputedTicks));
            }
        }
    }
}

#[test]
fn a_tree_is_complete_only_while_its_cycles_show_it_idle() {
    for source in [Source::Auto, Source::Times] {
        let (machine, root) = machine(|world, root| {
            world.get(root).charged.dodges_ticks = true;
            world.spawn(root, "worker", 0);
        });
        let mut counter = machine.build(Counter::builder(root).tree(true).source(source)).unwrap();
        let mut read = || machine.read_after(WINDOW, &mut counter).unwrap().incomplete;
        assert_eq!(read(), None);
        let unseen = machine.world().spawn(root, "cl", 0);
        machine.world().burn(unseen, cpu(200, 0));
        machine.world().exit(unseen);
        assert_eq!([read(), read()], [Some(Incomplete::Polling), None]);
    }
}

#[test]
fn an_idle_tree_is_not_complete_while_the_child_of_an_unseen_member_is_busy() {
    let (machine, root) = machine(|_, _| ());
    let mut counter = machine.build(Counter::builder(root).tree(true)).unwrap();
    let mut read = || machine.read_after(WINDOW, &mut counter).unwrap().incomplete;
    let starter = machine.world().spawn(root, "cmd", 0);
    let daemon = machine.world().spawn(starter, "daemon", 1);
    machine.world().exit(starter);
    assert_eq!([read(), read()], [Some(Incomplete::Polling), Some(Incomplete::Stray)]);
    machine.world().get(daemon).cores = 0;
    assert_eq!(read(), None);
}

#[test]
fn a_job_counts_a_command_that_no_tick_hit_and_a_child_that_was_never_announced() {
    for cpus in SIZES {
        let (machine, _) = machine_of(cpus, |_, _| ());
        let (mut counter, command) =
            Launcher::new().spawn_on(&machine.host, &mut Command::new("make")).unwrap();
        machine.world().get(command.pid()).charged.dodges_ticks = true;
        let usage = read_bursts(&machine, command.pid(), 600, &mut counter);
        assert_eq!((millis(&usage), usage.incomplete), (600, None));

        machine.world().ticks.as_mut().unwrap().loses_announcements = true;
        let unseen = machine.world().spawn(command.pid(), "cl", 0);
        machine.world().burn(unseen, cpu(500, 0));
        machine.world().exit(unseen);
        let usage = machine.read_after(WINDOW, &mut counter).unwrap();
        assert!(usage.is_complete() && millis(&usage).abs_diff(500) <= 16, "{usage:?}");
    }
}

#[test]
fn a_member_that_is_announced_late_is_counted_once() {
    let (machine, _) = machine(|_, _| ());
    let (mut counter, command) =
        Launcher::new().spawn_on(&machine.host, &mut Command::new("make")).unwrap();
    let mut total = read_bursts(&machine, command.pid(), 500, &mut counter).cpu_time();
    // Whether the ticks give a child too much or too little is chance, so there are many.
    for _ in 0..20 {
        machine.world().ticks.as_mut().unwrap().loses_announcements = true;
        let child = machine.world().spawn(command.pid(), "cl", 0);
        total += read_bursts(&machine, child, 3, &mut counter).cpu_time();
        machine.world().ticks.as_mut().unwrap().loses_announcements = false;
        machine.world().exit(child);
        let usage = machine.read_after(WINDOW, &mut counter).unwrap();
        assert!(usage.is_complete(), "{usage:?}");
        total += usage.cpu_time();
    }
    total += read_bursts(&machine, command.pid(), 50, &mut counter).cpu_time();
    assert_eq!(total.as_millis(), 500 + 20 * 3 + 50);
}

#[test]
fn a_job_of_brief_processes_is_unbiased_by_ticks_and_flagged_if_its_cycles_are_slow() {
    for has_rate in [false, true] {
        let (machine, _) = machine(|world, _| {
            world.is_quick = true;
            let ticks = world.ticks.as_mut().unwrap();
            if has_rate {
                ticks.cycles_per_nanosecond = 1;
            } else {
                ticks.rate = None;
            }
        });
        let (mut counter, command) =
            Launcher::new().spawn_on(&machine.host, &mut Command::new("make")).unwrap();
        for _ in 0..5000 {
            let mut world = machine.world();
            let child = world.spawn(command.pid(), "cl", 0);
            world.burn(child, cpu(2, 0));
            world.exit(child);
        }
        let usage = machine.read_after(ms(20_000), &mut counter).unwrap();
        assert!(millis(&usage).abs_diff(10_000) <= 800, "{usage:?}");
        assert_eq!(usage.incomplete, has_rate.then_some(Incomplete::DisputedTicks));
    }
}

#[test]
fn the_polls_of_a_job_list_no_processes() {
    let (machine, _) = machine(|_, _| ());
    let (mut counter, command) =
        Launcher::new().spawn_on(&machine.host, &mut Command::new("make")).unwrap();
    let pid = command.pid();
    machine.later(ms(100), move |world| _ = world.spawn(pid, "cl", 1));
    let before = machine.world().listings;
    assert_eq!(counter.next_usage(WINDOW).unwrap().processes(), 2);
    assert_eq!(machine.world().listings, before);
}

#[test]
fn a_daemon_beside_a_job_is_in_the_total() {
    let (machine, daemon) = machine(|world, daemon| world.get(daemon).cores = 1);
    let launcher = Launcher::new().also(Target::pid(daemon));
    let (mut counter, _) = launcher.spawn_on(&machine.host, &mut Command::new("make")).unwrap();
    let usage = machine.read_after(WINDOW, &mut counter).unwrap();
    assert!(millis(&usage).abs_diff(750) <= 16 && !usage.is_complete(), "{usage:?}");
}
