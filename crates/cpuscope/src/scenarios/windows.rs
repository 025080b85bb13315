//! Windows' accounting: times that are sampled at ticks, counts of cycles, and no reaped time.

use super::{Machine, millis};
use crate::model::incomplete::Incomplete;
use crate::sys::fake::{INIT, World};
use crate::testing::{cpu, ms};
use crate::{Counter, Launcher, Source, Target, Usage};
use std::process::Command;
use std::time::Duration;

const WINDOW: Duration = ms(750);

/// A machine with one idle program, which `prepare` may change.
fn machine(prepare: impl FnOnce(&mut World, u32)) -> (Machine, u32) {
    let machine = Machine::new();
    let mut world = machine.world();
    world.become_windows();
    world.monitor = world.spawn(INIT, "cpuscope", 0);
    let pid = world.spawn(INIT, "app", 0);
    prepare(&mut world, pid);
    drop(world);
    (machine, pid)
}

/// A window in which `pid` runs in this many bursts of a millisecond.
fn read_bursts(machine: &Machine, pid: u32, bursts: u32, counter: &mut Counter) -> Usage {
    for _ in 0..bursts {
        machine.world().burn(pid, cpu(1, 0));
    }
    machine.read_after(WINDOW, counter).unwrap()
}

#[test]
fn the_uncertainty_holds_at_a_load_of_three_percent() {
    for counts_cycles in [false, true] {
        let (machine, pid) =
            machine(|world, _| world.ticks.as_mut().unwrap().counts_cycles = counts_cycles);
        let mut counter = machine.build(Counter::builder(pid)).unwrap();
        let readings: Vec<_> =
            (0..400).map(|_| read_bursts(&machine, pid, 22, &mut counter)).collect();
        let count = |test: fn(&&Usage) -> bool| readings.iter().filter(test).count();
        let outside = count(|usage| usage.cpu_time().abs_diff(ms(22)) > usage.uncertainty());
        let zeros = count(|usage| usage.cpu_time().is_zero());
        if counts_cycles {
            assert_eq!((outside, zeros), (0, 0));
        } else {
            assert!(outside <= 8 && zeros > 60, "{outside} outside, {zeros} at zero");
        }
        assert_eq!(count(|usage| !usage.is_complete()), 0);
        // What cycles put ahead must not add up to a bias.
        let total: Duration = readings.iter().map(Usage::cpu_time).sum();
        assert!(total.abs_diff(ms(22 * 400)) < ms(800), "{total:?}");
    }
}

#[test]
fn a_process_with_no_cycles_is_surely_idle() {
    let (machine, pid) = machine(|_, _| ());
    let mut counter = machine.build(Counter::builder(pid)).unwrap();
    let usage = machine.read_after(WINDOW, &mut counter).unwrap();
    assert_eq!((usage.cpu_time(), usage.uncertainty().as_millis()), (ms(0), 15));
}

#[test]
fn a_load_in_step_with_the_tick_is_flagged_and_its_cycles_give_its_time() {
    let targets = |pid| [Target::pid(pid), Target::name("app"), Target::every_process()];
    for kind in 0..3 {
        for source in [Source::Auto, Source::Cycles] {
            let (machine, pid) = machine(|world, pid| world.get(pid).charged.dodges_ticks = true);
            let mut counter =
                machine.build(targets(pid)[kind].clone().counter().source(source)).unwrap();
            let usage = read_bursts(&machine, pid, 225, &mut counter);
            let alone = usage.each_process().find(|part| part.pid() == Some(pid));
            let usage = alone.unwrap_or(usage);
            if source == Source::Cycles {
                assert_eq!((millis(&usage), usage.incomplete), (225, None));
            } else {
                assert_eq!(usage.incomplete, Some(Incomplete::BetweenTicks), "{usage:?}");
                assert!((1..=225).contains(&millis(&usage)), "{usage:?}");
                assert!(usage.cpu_time() + usage.uncertainty() >= ms(225), "{usage:?}");
            }
        }
    }
}

#[test]
fn cycles_of_an_unknown_rate_still_show_that_a_process_ran() {
    let (machine, pid) = machine(|world, pid| {
        world.ticks.as_mut().unwrap().has_invariant_tsc = false;
        world.get(pid).charged.dodges_ticks = true;
    });
    let mut counter = machine.build(Counter::builder(pid)).unwrap();
    assert!((1..=30).contains(&millis(&read_bursts(&machine, pid, 30, &mut counter))));
}

#[test]
fn a_tree_is_complete_only_while_its_cycles_show_it_idle() {
    for counts_cycles in [false, true] {
        let (machine, root) = machine(|world, root| {
            world.ticks.as_mut().unwrap().counts_cycles = counts_cycles;
            world.get(root).charged.dodges_ticks = true;
            world.spawn(root, "worker", 0);
        });
        let mut counter = machine.build(Counter::builder(root).tree(true)).unwrap();
        let mut read = || machine.read_after(WINDOW, &mut counter).unwrap().incomplete;
        let when_idle = if counts_cycles { None } else { Some(Incomplete::Polling) };
        assert_eq!(read(), when_idle);
        let unseen = machine.world().spawn(root, "cl", 0);
        machine.world().burn(unseen, cpu(200, 0));
        machine.world().exit(unseen);
        assert_eq!([read(), read()], [Some(Incomplete::Polling), when_idle]);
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
fn a_job_counts_unseen_children_and_a_command_that_no_tick_hit() {
    let (machine, _) = machine(|_, _| ());
    let (mut counter, command) =
        Launcher::new().spawn_on(&machine.host, &mut Command::new("make")).unwrap();
    machine.world().get(command.pid()).charged.dodges_ticks = true;
    let usage = read_bursts(&machine, command.pid(), 10, &mut counter);
    assert!(usage.is_complete() && (1..=10).contains(&millis(&usage)), "{usage:?}");

    let unseen = machine.world().spawn(command.pid(), "cl", 0);
    machine.world().burn(unseen, cpu(500, 0));
    machine.world().exit(unseen);
    let usage = machine.read_after(WINDOW, &mut counter).unwrap();
    assert!(usage.is_complete() && millis(&usage).abs_diff(500) <= 16, "{usage:?}");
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
