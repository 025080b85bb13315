use super::{Machine, double_fork, millis};
use crate::model::incomplete::Incomplete;
use crate::sys::fake::{INIT, Os, World};
use crate::testing::{cpu, ms};
use crate::{By, Counter, ErrorKind, Usage};

/// An idle `make`, started by a shell, with whatever `prepare` adds before the counter is built.
fn tree(prepare: impl FnOnce(&mut World, u32)) -> (Machine, u32, Counter) {
    let machine = Machine::new();
    let mut world = machine.world();
    world.tick = ms(10);
    let shell = world.spawn(INIT, "sh", 0);
    let root = world.spawn(shell, "make", 0);
    prepare(&mut world, root);
    drop(world);
    let counter = machine.build(Counter::builder(root).tree(true).by(By::Program)).unwrap();
    (machine, root, counter)
}

fn short_children(world: &mut World, parent: u32, count: usize) {
    for _ in 0..count {
        let child = world.spawn(parent, "cc", 0);
        world.burn(child, cpu(5, 0));
        world.exit_and_reap(child);
    }
}

fn row(usage: &Usage, name: Option<&str>) -> (u128, Option<u32>) {
    let row = usage.rows().iter().find(|row| row.name() == name).unwrap();
    ((row.cpu_time().as_micros() + 500) / 1000, row.count())
}

#[test]
fn children_too_short_to_be_seen_are_counted_under_their_parent() {
    let (machine, root, mut counter) = tree(|_, _| ());
    short_children(&mut machine.world(), root, 20);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.is_complete()), (100, true));
    assert_eq!(row(&usage, Some("(children of make)")), (100, None));
}

#[test]
fn a_child_from_before_the_baseline_makes_no_spike_when_it_is_reaped() {
    let mut child = 0;
    let (machine, _, mut counter) = tree(|world, root| {
        child = world.spawn(root, "ld", 1);
        world.burn(child, cpu(60_000, 0));
    });
    assert_eq!(millis(&machine.read_after(ms(300), &mut counter).unwrap()), 300);
    machine.world().pass(ms(120));
    machine.world().exit_and_reap(child);
    assert_eq!(millis(&machine.read_after(ms(180), &mut counter).unwrap()), 120);
    assert_eq!(millis(&machine.read_after(ms(300), &mut counter).unwrap()), 0);
}

#[test]
fn an_orphan_stays_a_member_and_its_lost_last_stretch_is_flagged() {
    let mut orphan = 0;
    let (machine, root, mut counter) = tree(|world, root| orphan = world.spawn(root, "daemon", 1));
    machine.world().exit_and_reap(root);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((row(&usage, Some("daemon")).0, usage.is_final()), (300, false));
    machine.world().pass(ms(100));
    machine.world().exit_and_reap(orphan);
    let usage = machine.read_after(ms(200), &mut counter).unwrap();
    assert_eq!((usage.is_final(), usage.incomplete), (true, Some(Incomplete::Tail)));
    assert_eq!(machine.read_after(ms(300), &mut counter).unwrap_err().kind(), ErrorKind::Exited);
}

#[test]
fn a_double_fork_is_counted_if_its_session_shows_it_and_else_flagged() {
    let (machine, root, mut counter) = tree(|world, root| world.get(root).info.session = root);
    let middle = machine.world().fork(root);
    machine.world().spawn(middle, "daemon", 1);
    machine.world().exit_and_reap(middle);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.incomplete), (300, None));

    let (machine, root, mut counter) = tree(|_, _| ());
    double_fork(&mut machine.world(), root, 1);
    for _ in 0..3 {
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        assert_eq!((millis(&usage), usage.incomplete), (0, Some(Incomplete::Stray)));
    }
}

#[test]
fn a_double_fork_is_flagged_even_if_init_is_hidden() {
    let (machine, root, mut counter) = tree(|world, _| world.get(INIT).hidden = true);
    double_fork(&mut machine.world(), root, 1);
    assert_eq!(
        machine.read_after(ms(300), &mut counter).unwrap().incomplete,
        Some(Incomplete::Stray)
    );
}

#[test]
fn a_child_that_is_hidden_from_birth_is_flagged_where_its_parent_can_be_known() {
    let (machine, root, mut counter) = tree(|_, _| ());
    let child = machine.world().spawn(root, "sudo", 1);
    machine.world().get(child).hidden = true;
    assert_eq!(
        machine.read_after(ms(300), &mut counter).unwrap().incomplete,
        Some(Incomplete::Hidden)
    );
}

#[test]
fn a_new_sibling_of_the_root_is_neither_counted_nor_suspected() {
    let (machine, root, mut counter) = tree(|_, _| ());
    let shell = machine.world().get(root).info.parent;
    machine.world().spawn(shell, "other", 1);
    short_children(&mut machine.world(), root, 2);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.incomplete), (10, None));
}

#[test]
fn discarded_children_are_flagged() {
    let (machine, root, mut counter) =
        tree(|world, root| world.get(root).info.ignores_sigchld = true);
    short_children(&mut machine.world(), root, 20);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.incomplete), (0, Some(Incomplete::Discarded)));
}

#[test]
fn a_member_that_becomes_hidden_is_flagged() {
    let (machine, root, mut counter) = tree(|_, _| ());
    let child = machine.world().spawn(root, "sudo", 1);
    assert_eq!(machine.read_after(ms(300), &mut counter).unwrap().incomplete, None);
    machine.world().get(child).hidden = true;
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.incomplete), (300, Some(Incomplete::Hidden)));
}

#[test]
fn the_roots_last_stretch_is_taken_from_its_parent_only_if_that_is_possible() {
    for (sibling_ms, expected) in [(0, (200, None)), (60_000, (0, Some(Incomplete::Tail)))] {
        let (machine, root, mut counter) = tree(|world, root| world.burn(root, cpu(5000, 0)));
        let shell = machine.world().get(root).info.parent;
        let sibling = machine.world().fork(shell);
        machine.world().burn(sibling, cpu(sibling_ms, 0));
        machine.world().exit_and_reap(sibling);
        short_children(&mut machine.world(), root, 40);
        machine.world().exit_and_reap(root);
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        assert!(millis(&usage).abs_diff(expected.0) <= 1, "{usage:?}");
        assert_eq!((usage.incomplete, usage.is_final()), (expected.1, true));
    }
}

#[test]
fn stale_and_cyclic_parents_add_nobody_and_polling_is_flagged() {
    let (machine, _, mut counter) = tree(|world, root| {
        world.os = Os::Windows;
        let child = world.spawn(root, "cl", 1);
        // Both are older than the process that now has the PID of their dead parent.
        let shell = world.get(root).info.parent;
        world.get(shell).cores = 2;
        (world.get(shell).info.parent, world.get(INIT).info.parent) = (child, root);
    });
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!(
        (millis(&usage), usage.processes(), usage.incomplete),
        (300, 2, Some(Incomplete::Polling))
    );
}

#[test]
fn a_failed_read_loses_nothing() {
    let (machine, root, mut counter) = tree(|_, _| ());
    machine.world().spawn(root, "cc", 1);
    machine.world().out_of_descriptors = true;
    assert_eq!(machine.read_after(ms(300), &mut counter).unwrap_err().kind(), ErrorKind::Other);
    machine.world().out_of_descriptors = false;
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.elapsed()), (600, ms(600)));
}

#[test]
fn idle_members_cost_no_full_look() {
    let (machine, _, mut counter) = tree(|world, root| (0..200).for_each(|_| _ = world.fork(root)));
    machine.world().full_looks = 0;
    assert_eq!(machine.read_after(ms(300), &mut counter).unwrap().processes(), 201);
    assert_eq!(machine.world().full_looks, 0);
}

#[test]
fn the_rest_of_the_roots_pipeline_and_its_children_are_not_counted() {
    let (machine, _, mut counter) = tree(|world, root| {
        let shell = world.get(root).info.parent;
        let sibling = world.spawn(shell, "xargs", 1);
        let nephew = world.spawn(sibling, "gzip", 1);
        [root, sibling, nephew].into_iter().for_each(|pid| world.get(pid).info.group = root);
    });
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.processes()), (0, 1));
}

#[test]
fn a_zombie_that_another_counter_has_seen_counts_once_while_it_is_being_reaped() {
    let (machine, root, mut counter) = tree(|_, _| ());
    let child = machine.world().spawn(root, "cc", 0);
    machine.read_after(ms(300), &mut counter).unwrap();
    machine.world().burn(child, cpu(250, 0));
    machine.world().exit(child);
    let _other = machine.build(Counter::builder(root).tree(true)).unwrap();
    machine.world().credit(child);
    assert_eq!(millis(&machine.read_after(ms(300), &mut counter).unwrap()), 250);
}

#[test]
fn a_zombie_whose_discarded_parent_leaves_it_to_a_subreaper_counts_once() {
    let (machine, root, mut counter) = tree(|world, root| world.get(root).subreaper = true);
    let server = machine.world().spawn(root, "server", 0);
    machine.world().get(server).info.ignores_sigchld = true;
    machine.read_after(ms(300), &mut counter).unwrap();
    let mut world = machine.world();
    let handler = world.fork(server);
    let zombie = world.spawn(handler, "cc", 0);
    world.burn(zombie, cpu(250, 0));
    world.exit(zombie);
    world.exit_and_reap(handler);
    world.credit(zombie);
    world.finish_reaps(root);
    drop(world);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!(millis(&usage), 250);
}

#[test]
fn a_child_counts_once_if_the_subreaper_that_reaped_it_leaves_its_former_parent_to_init() {
    for is_shell_being_reaped in [false, true] {
        let (mut tini, mut shell, mut child) = (0, 0, 0);
        let (machine, _, mut counter) = tree(|world, root| {
            tini = world.spawn(root, "tini", 0);
            world.get(tini).subreaper = true;
            shell = world.spawn(tini, "sh", 0);
            child = world.spawn(shell, "cc", 0);
        });
        machine.world().burn(child, cpu(250, 0));
        assert_eq!(millis(&machine.read_after(ms(300), &mut counter).unwrap()), 250);
        let mut world = machine.world();
        world.exit(shell);
        world.exit_and_reap(child);
        world.exit(tini);
        if is_shell_being_reaped {
            world.credit(shell);
        }
        drop(world);
        assert_eq!(millis(&machine.read_after(ms(300), &mut counter).unwrap()), 0);
    }
}

#[test]
fn a_parent_that_ignores_sigchld_is_complete_while_no_pid_is_given_out() {
    let (machine, root, mut counter) = tree(|world, root| {
        world.tells_new_pids = true;
        world.get(root).info.ignores_sigchld = true;
        world.get(root).cores = 1;
    });
    machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!(machine.read_after(ms(300), &mut counter).unwrap().incomplete, None);
    short_children(&mut machine.world(), root, 1);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!(usage.incomplete, Some(Incomplete::Discarded));
}

#[test]
fn a_reading_across_a_reset_of_a_cgroups_counter_has_what_the_members_used_and_is_flagged() {
    let machine = Machine::new();
    let pid = machine.world().spawn(INIT, "web", 1);
    machine.world().get(pid).in_group = true;
    machine.world().group_time = Some(cpu(5000, 0));
    let mut counter = machine.build(crate::Target::cgroup("/").counter()).unwrap();
    machine.world().pass(ms(200));
    machine.world().group_time = Some(cpu(0, 0));
    for (wait, expected) in [(100, Some(Incomplete::KernelTotalLost)), (300, None)] {
        let usage = machine.read_after(ms(wait), &mut counter).unwrap();
        assert_eq!((millis(&usage), usage.incomplete), (300, expected));
    }
}
