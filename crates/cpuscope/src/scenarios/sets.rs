use super::{Machine, millis};
use crate::model::incomplete::Incomplete;
use crate::sys::fake::INIT;
use crate::testing::{cpu, ms};
use crate::{By, ErrorKind, Remedy, Target};

#[test]
fn nested_matches_count_once_with_or_without_their_trees() {
    let machine = Machine::new();
    let master = machine.world().spawn(INIT, "web", 1);
    let worker = machine.world().spawn(master, "web", 1);
    machine.world().spawn(worker, "cgi", 1);
    machine.world().spawn(INIT, "website", 1);
    for (tree, expected) in [(false, (600, 2)), (true, (900, 3))] {
        let mut counter = machine.build(Target::name("web").counter().tree(tree)).unwrap();
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        assert_eq!(((millis(&usage), usage.processes()), usage.pid()), (expected, None));
    }
}

#[test]
fn a_followed_name_is_awaited_and_each_restart_counts_from_its_first_second() {
    let machine = Machine::new();
    assert_eq!(
        machine.build(Target::name("web").counter()).unwrap_err().kind(),
        ErrorKind::NotFound
    );
    let mut counter = machine.build(Target::name("web").counter().follow(true)).unwrap();
    for life in 0..3 {
        assert_eq!(
            machine.read_after(ms(300), &mut counter).unwrap_err().kind(),
            ErrorKind::NotFound
        );
        let pid = machine.world().spawn(INIT, "web", 1);
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        assert_eq!((millis(&usage), usage.is_restart(), usage.pid()), (300, life > 0, Some(pid)));
        machine.world().exit_and_reap(pid);
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        assert_eq!((usage.is_final(), usage.is_complete()), (true, false));
    }
}

#[test]
fn a_restart_within_one_interval_is_seen_and_a_new_worker_is_not_one() {
    let machine = Machine::new();
    let old = machine.world().spawn(INIT, "web", 0);
    let mut counter = machine.build(Target::name("web").counter().follow(true)).unwrap();
    let worker = machine.world().fork(old);
    assert!(!machine.read_after(ms(300), &mut counter).unwrap().is_restart());
    machine.world().exit_and_reap(worker);
    machine.world().exit_and_reap(old);
    machine.world().spawn(INIT, "web", 0);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((usage.is_restart(), usage.is_final()), (true, false));
}

#[test]
fn a_restart_is_seen_by_a_poll_too() {
    let machine = Machine::new();
    machine.world().tells_new_pids = true;
    let old = machine.world().spawn(INIT, "web", 0);
    let builder = Target::name("web").counter().follow(true).tree(true).by(By::Program);
    let mut counter = machine.build(builder).unwrap();
    // A new child starts the polling.
    let child = machine.world().fork(old);
    counter.next_usage(ms(10)).unwrap();
    machine.later(ms(20), move |world| {
        world.exit_and_reap(child);
        world.exit_and_reap(old);
        world.spawn(INIT, "web", 0);
    });
    assert!(counter.next_usage(ms(300)).unwrap().is_restart());
}

#[test]
fn a_process_matches_for_as_long_as_it_runs_the_program() {
    let machine = Machine::new();
    let veteran = machine.world().spawn(INIT, "sh", 1);
    machine.world().burn(veteran, cpu(90_000, 0));
    machine.world().spawn(INIT, "web", 0);
    let mut counter = machine.build(Target::name("web").counter().follow(true)).unwrap();
    machine.world().exec(veteran, "web");
    let mut read = || {
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        (millis(&usage), usage.processes(), usage.is_complete())
    };
    assert_eq!([read(), read()], [(0, 2, false), (300, 2, true)]);
    machine.world().exec(veteran, "other");
    assert_eq!([read(), read()], [(0, 1, false), (0, 1, true)]);
}

#[test]
fn a_late_match_is_flagged_by_what_it_used_before_and_keeps_to_its_window() {
    for (cores, incomplete) in [(1, Some(Incomplete::Matching)), (0, None)] {
        let machine = Machine::new();
        let mut counter = machine.build(Target::name("web").counter().follow(true)).unwrap();
        let pid = machine.world().spawn(INIT, "launcher", cores);
        machine.read_after(ms(300), &mut counter).unwrap_err();
        machine.world().exec(pid, "web");
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        assert_eq!((usage.elapsed(), millis(&usage), usage.incomplete), (ms(300), 0, incomplete));
        machine.world().get(pid).cores = 1;
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        assert_eq!((millis(&usage), usage.incomplete), (300, None));
    }
}

#[test]
fn a_late_match_beside_others_makes_no_spike() {
    let machine = Machine::new();
    machine.world().spawn(INIT, "web", 0);
    let mut counter = machine.build(Target::name("web").counter().follow(true)).unwrap();
    let pid = machine.world().spawn(INIT, "launcher", 1);
    machine.read_after(ms(900), &mut counter).unwrap();
    machine.world().exec(pid, "web");
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((usage.elapsed(), millis(&usage), usage.is_complete()), (ms(300), 0, false));
}

#[test]
fn every_process_has_its_own_reading_and_that_of_its_tree() {
    let machine = Machine::new();
    let make = machine.world().spawn(INIT, "make", 0);
    let linker = machine.world().spawn(make, "ld", 1);
    let mut counter = machine.build(Target::every_process().counter()).unwrap();
    let unseen = machine.world().fork(make);
    machine.world().burn(unseen, cpu(50, 0));
    machine.world().exit_and_reap(unseen);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    let alone: Vec<_> =
        usage.each_process().map(|usage| (usage.pid().unwrap(), millis(&usage))).collect();
    let trees: Vec<_> =
        usage.each_tree().map(|usage| (usage.processes(), millis(&usage))).collect();
    assert_eq!(alone, [(make, 0), (linker, 300), (INIT, 0)], "those with no time come last");
    assert_eq!(trees, [(3, 350), (2, 350), (1, 300)]);
}

#[test]
fn a_process_that_matches_again_does_not_bring_its_past_back() {
    let machine = Machine::new();
    let mut counter = machine.build(Target::name("web").counter().follow(true)).unwrap();
    let pid = machine.world().spawn(INIT, "web", 1);
    assert_eq!(millis(&machine.read_after(ms(300), &mut counter).unwrap()), 300);
    machine.world().get(pid).cores = 0;
    machine.world().exec(pid, "other");
    machine.read_after(ms(300), &mut counter).unwrap();
    machine.world().exec(pid, "web");
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.is_restart()), (0, false));
}

#[test]
fn a_listed_process_is_new_once_and_again_when_its_pid_is_reused() {
    let machine = Machine::new();
    let pid = machine.world().spawn(INIT, "web", 1);
    let mut counter = machine.build(Target::every_process().counter()).unwrap();
    let mut is_new = || {
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        usage.each_process().find(|usage| usage.pid() == Some(pid)).unwrap().is_new()
    };
    assert!(!is_new());
    machine.world().exit_and_reap(pid);
    machine.world().next_pid_is(pid);
    assert_eq!(machine.world().spawn(INIT, "web", 1), pid);
    assert_eq!([is_new(), is_new()], [true, false]);
}

#[test]
fn a_busy_match_costs_one_full_look_and_an_idle_one_none() {
    let machine = Machine::new();
    machine.world().spawn(INIT, "web", 1);
    machine.world().spawn(INIT, "web", 0);
    let mut counter = machine.build(Target::name("web").counter().follow(true)).unwrap();
    machine.world().full_looks = 0;
    assert_eq!(millis(&machine.read_after(ms(300), &mut counter).unwrap()), 300);
    assert_eq!(machine.world().full_looks, 1);
}

#[test]
fn workers_that_replace_the_measured_ones_are_flagged_until_the_tree_is_measured() {
    let machine = Machine::new();
    let master = machine.world().spawn(INIT, "web", 0);
    let shell = machine.world().spawn(INIT, "sh", 0);
    let builder = |tree| Target::name("web").counter().tree(tree);
    let mut counters = [false, true].map(|tree| machine.build(builder(tree)).unwrap());
    machine.world().spawn(master, "web", 1);
    let alone = machine.read_after(ms(300), &mut counters[0]).unwrap();
    assert_eq!((millis(&alone), alone.remedy()), (0, Some(Remedy::Tree)));
    assert_eq!(alone.left_out_time().unwrap().as_millis(), 300);
    let tree = machine.read_after(ms(0), &mut counters[1]).unwrap();
    assert_eq!((millis(&tree), tree.is_complete()), (300, true));

    let second = machine.world().spawn(shell, "web", 0);
    assert_eq!(machine.read_after(ms(300), &mut counters[1]).unwrap().incomplete_reason(), None);
    machine.world().get(second).cores = 1;
    let tree = machine.read_after(ms(300), &mut counters[1]).unwrap();
    assert_eq!(tree.remedy(), Some(Remedy::Follow));
}

#[test]
fn reaped_time_is_left_out_only_if_it_was_neither_counted_nor_seen_in_another_program() {
    for (child_name, is_seen, exited, left_out) in
        [("web", true, 0, 0), ("gzip", true, 500, 0), ("web", false, 500, 500)]
    {
        let machine = Machine::new();
        let master = machine.world().spawn(INIT, "web", 0);
        let mut counter = machine.build(Target::name("web").counter().follow(true)).unwrap();
        let child = machine.world().spawn(master, child_name, 0);
        machine.world().burn(child, cpu(500, 0));
        if is_seen {
            assert!(machine.read_after(ms(600), &mut counter).unwrap().is_complete());
        }
        machine.world().exit_and_reap(child);
        let usage = machine.read_after(ms(600), &mut counter).unwrap();
        let times = [usage.exited_children_time(), usage.left_out_time()];
        assert_eq!(times.map(|time| time.unwrap().as_millis()), [exited, left_out], "{child_name}");
        // The end of a match is unseen too, and a tree would not have lost it.
        assert_eq!(usage.remedy(), (child_name == "web").then_some(Remedy::Tree));
    }
}

#[test]
fn a_zombie_is_listed_under_its_parent_once() {
    let machine = Machine::new();
    let cron = machine.world().spawn(INIT, "cron", 0);
    let mut counter = machine.build(Target::every_process().counter()).unwrap();
    let job = machine.world().fork(cron);
    machine.world().burn(job, cpu(50, 0));
    machine.world().exit(job);
    let mut under_cron = || {
        let all = machine.read_after(ms(300), &mut counter).unwrap();
        let usage = all.each_process().find(|usage| usage.pid() == Some(cron)).unwrap();
        usage.exited_children_time().unwrap().as_millis()
    };
    assert_eq!(under_cron(), 50);
    machine.world().credit(job);
    machine.world().finish_reaps(cron);
    assert_eq!(under_cron(), 0);
}
