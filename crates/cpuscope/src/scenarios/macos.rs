//! macOS's accounting: the reset at `exec`, the early snapshot at an exit, and the double credit.

use super::{Machine, millis};
use crate::model::incomplete::Incomplete;
use crate::sys::fake::{INIT, Os, TEARDOWN, World};
use crate::testing::{cpu, ms};
use crate::{Counter, Launcher, Target, Usage};
use std::process::Command;

fn machine() -> Machine {
    let machine = Machine::new();
    let mut world = machine.world();
    (world.os, world.is_quick) = (Os::Mac, true);
    world.monitor = world.spawn(INIT, "cpuscope", 0);
    drop(world);
    machine
}

fn tree() -> (Machine, u32, Counter) {
    let machine = machine();
    let root = machine.world().spawn(INIT, "sh", 0);
    let counter = machine.build(Counter::builder(root).tree(true)).unwrap();
    (machine, root, counter)
}

fn brief_child(world: &mut World, parent: u32, milliseconds: u64) {
    let child = world.spawn(parent, "helper", 0);
    world.burn(child, cpu(milliseconds, 0));
    world.exit_and_reap(child);
}

fn read(machine: &Machine, counter: &mut Counter) -> (u128, Option<Incomplete>) {
    let usage = machine.read_after(ms(500), counter).unwrap();
    (millis(&usage), usage.incomplete)
}

#[test]
fn a_child_that_is_reaped_just_before_an_exec_is_flagged() {
    let (machine, root, mut counter) = tree();
    brief_child(&mut machine.world(), root, 300);
    machine.world().exec(root, "app");
    assert_eq!(read(&machine, &mut counter), (0, Some(Incomplete::Exec)));
}

#[test]
fn after_an_exec_children_count_in_full_and_nobody_is_thought_to_discard() {
    let (machine, root, mut counter) = tree();
    brief_child(&mut machine.world(), root, 30);
    let make = machine.world().spawn(root, "make", 0);
    machine.world().burn(make, cpu(200, 0));
    assert_eq!(read(&machine, &mut counter), (230, None));

    machine.world().exit_and_reap(make);
    machine.world().exec(root, "app");
    assert_eq!(read(&machine, &mut counter), (0, Some(Incomplete::Exec)));
    machine.world().get(root).cores = 1;
    brief_child(&mut machine.world(), root, 10);
    assert_eq!(read(&machine, &mut counter), (510, None));
}

#[test]
fn an_exec_of_the_same_program_shows_by_the_fall_of_its_account() {
    let (machine, root, mut counter) = tree();
    brief_child(&mut machine.world(), root, 30);
    read(&machine, &mut counter);
    let image = machine.world().get(root).info.image;
    machine.world().exec(root, "sh");
    machine.world().get(root).info.image = image;
    brief_child(&mut machine.world(), root, 10);
    assert_eq!(read(&machine, &mut counter), (10, Some(Incomplete::Exec)));
}

#[test]
fn a_match_tells_of_the_children_that_it_reaps_after_an_exec() {
    let machine = machine();
    let server = machine.world().spawn(INIT, "server", 0);
    brief_child(&mut machine.world(), server, 900);
    let mut counter = machine.build(Target::name("server").counter()).unwrap();
    machine.world().exec(server, "server");
    brief_child(&mut machine.world(), server, 300);
    assert_eq!(read(&machine, &mut counter), (0, Some(Incomplete::Children)));
}

#[test]
fn the_exits_of_many_children_are_flagged_and_one_is_in_the_uncertainty() {
    let (machine, root, mut counter) = tree();
    let idle = machine.read_after(ms(500), &mut counter).unwrap();
    let child = machine.world().spawn(root, "cc", 0);
    read(&machine, &mut counter);
    machine.world().exit_and_reap(child);
    let one = machine.read_after(ms(500), &mut counter).unwrap();
    assert!(one.is_complete() && one.uncertainty() >= idle.uncertainty() + TEARDOWN, "{one:?}");

    (0..200).for_each(|_| brief_child(&mut machine.world(), root, 1));
    assert_eq!(read(&machine, &mut counter), (200, Some(Incomplete::Teardown)));
}

#[test]
fn a_launched_command_has_the_cost_of_every_exit_by_its_end() {
    let machine = machine();
    let (mut counter, command) =
        Launcher::new().spawn_on(&machine.host, &mut Command::new("make")).unwrap();
    (0..200).for_each(|_| brief_child(&mut machine.world(), command.pid(), 1));
    let first = machine.read_after(ms(500), &mut counter).unwrap();
    machine.world().exit(command.pid());
    let last = machine.read_after(ms(500), &mut counter).unwrap();
    assert_eq!(first.cpu_time() + last.cpu_time(), machine.world().truth);
    let is_true = |usage: &Usage, truth| {
        usage.is_complete() && usage.cpu_time().abs_diff(truth) <= usage.uncertainty()
    };
    assert!(is_true(&first, ms(200) + 200 * TEARDOWN), "{first:?}");
    assert!(is_true(&last, TEARDOWN), "{last:?}");
}

#[test]
fn a_discarded_child_is_not_counted_twice_when_its_parent_is_reaped() {
    let (machine, root, mut counter) = tree();
    let server = machine.world().spawn(root, "server", 0);
    machine.world().get(server).info.ignores_sigchld = true;
    let worker = machine.world().spawn(server, "worker", 0);
    machine.world().burn(worker, cpu(400, 0));
    assert_eq!(read(&machine, &mut counter).0, 400);
    machine.world().exit(worker);
    machine.world().exit_and_reap(server);
    assert_eq!(read(&machine, &mut counter), (0, Some(Incomplete::Discarded)));
    brief_child(&mut machine.world(), root, 10);
    assert_eq!(read(&machine, &mut counter).0, 10);
}
