//! The watch on births, and what is suspected on its account, while a counter waits.

use super::programs::{machine, program};
use super::{Machine, double_fork, millis};
use crate::model::cpu_time::CpuTime;
use crate::model::incomplete::Incomplete;
use crate::sys::fake::{INIT, World};
use crate::testing::{cpu, ms};
use crate::{By, Counter, CounterBuilder, Sampler, Target, Usage};
use std::time::Duration;

const INTERVAL: Duration = ms(1000);

/// A machine with a shell, and a root below that.
fn with_root(name: &str) -> (Machine, u32) {
    let machine = machine();
    let shell = machine.world().spawn(INIT, "sh", 0);
    machine.world().get(shell).info.is_asleep = true;
    let root = machine.world().spawn(shell, name, 0);
    (machine, root)
}

/// A counter that has been quiet for long enough to be polled no more.
fn quiet(machine: &Machine, builder: CounterBuilder) -> Counter {
    let mut counter = machine.build(builder).unwrap();
    for _ in 0..3 {
        let _ = counter.next_usage(INTERVAL);
    }
    counter
}

/// Has `start` make a process after `delay`, which is busy for all its `life`.
fn brief_job(
    machine: &Machine,
    delay: Duration,
    life: Duration,
    start: impl FnOnce(&mut World) -> u32 + Send + 'static,
) {
    machine.later(delay, |world| {
        let job = start(world);
        world.get(job).cores = 1;
    });
    machine.later(delay + life, |world| world.exit_and_reap(world.last_pid));
}

#[test]
fn no_process_of_40_ms_leaves_a_quiet_tree_in_silence() {
    let ways: [fn(&mut World, u32) -> u32; 5] = [
        |world, root| {
            world.get(root).info.ignores_sigchld = true;
            world.spawn(root, "job", 0)
        },
        |world, root| {
            world.get(root).no_child_wait = true;
            world.spawn(root, "job", 0)
        },
        |world, root| double_fork(world, root, 0),
        |world, root| world.clone_parent(root),
        |world, root| {
            let sibling = world.clone_parent(root);
            world.exec(sibling, "job");
            sibling
        },
    ];
    for (number, way) in ways.into_iter().enumerate() {
        for phase in 0..25 {
            let (machine, root) = with_root("server");
            let mut counter = quiet(&machine, Counter::builder(root).tree(true));
            brief_job(&machine, ms(500 + phase), ms(40), move |world| way(world, root));
            let usage = counter.next_usage(INTERVAL).unwrap();
            assert!(millis(&usage) >= 35 || !usage.is_complete(), "{number} {phase}: {usage:?}");
            assert!(millis(&usage) <= 40, "{usage:?}");
        }
    }
}

#[test]
fn a_quiet_tree_costs_one_look_at_the_newest_pid_between_its_readings() {
    let (machine, root) = with_root("server");
    (0..200).for_each(|_| _ = machine.world().fork(root));
    let mut counter = quiet(&machine, Counter::builder(root).tree(true).by(By::Program));
    let before = machine.world().probes;
    counter.next_usage(INTERVAL).unwrap();
    assert!(machine.world().probes - before < 220);
}

#[test]
fn many_quiet_names_share_each_look_and_a_brief_job_of_the_last_still_counts() {
    const NAMES: usize = 50;
    let machine = machine();
    let mut counters = Vec::new();
    for name in (0..NAMES).map(|number| format!("job{number}")) {
        machine.world().spawn(INIT, &name, 0);
        counters.push(machine.build(Target::name(name).counter().follow(true)).unwrap());
    }
    let mut sampler = Sampler::new(counters, INTERVAL).unwrap();
    for _ in 0..3 {
        sampler.next_round().unwrap();
    }

    let before = machine.world().refreshes;
    sampler.next_round().unwrap();
    // One for each name's reading, and one for each of the 40 looks of a second.
    assert!(machine.world().refreshes - before <= NAMES + 40);

    brief_job(&machine, ms(510), ms(200), |world| world.spawn(INIT, "job49", 1));
    let round = sampler.next_round().unwrap().unwrap();
    let times: Vec<u128> = round.iter().map(|(_, usage)| millis(usage.as_ref().unwrap())).collect();
    assert_eq!(times[..NAMES - 1], [0; NAMES - 1]);
    assert!((185..=200).contains(&times[NAMES - 1]), "{times:?}");
}

#[test]
fn a_parent_that_ignores_sigchld_and_never_forks_is_complete_beside_a_busy_shell() {
    let (machine, root) = with_root("beam");
    machine.world().spawn(root, "helper", 0);
    machine.world().get(root).info.ignores_sigchld = true;
    machine.world().get(root).cores = 1;
    let shell = machine.world().spawn(INIT, "bash", 0);
    for builder in [Counter::builder(root).tree(true), Target::name("beam").counter()] {
        let mut counter = quiet(&machine, builder);
        for number in 0..90 {
            brief_job(&machine, ms(10) * number, ms(2), move |world| world.spawn(shell, "ls", 0));
        }
        assert_eq!(counter.next_usage(INTERVAL).unwrap().incomplete, None);
    }
}

/// The readings of a tree that reaps a child just as somebody else's daemon starts.
fn beside_a_daemon(prepare: fn(&mut World, u32), each_second: Duration) -> Vec<Usage> {
    let (machine, root) = with_root("make");
    let stranger = machine.world().spawn(INIT, "cron", 0);
    let mut counter = quiet(&machine, Counter::builder(root).tree(true));
    let mut world = machine.world();
    let child = world.fork(root);
    world.exit_and_reap(child);
    let daemon = double_fork(&mut world, stranger, 0);
    prepare(&mut world, daemon);
    drop(world);
    let mut read = || {
        machine.world().burn(daemon, CpuTime { user: each_second, ..CpuTime::ZERO });
        counter.next_usage(INTERVAL).unwrap()
    };
    (0..100).map(|_| read()).collect()
}

#[test]
fn a_suspect_puts_a_tree_in_doubt_only_by_what_it_uses() {
    assert!(beside_a_daemon(|_, _| (), Duration::from_micros(500)).iter().all(Usage::is_complete));
    let busy = beside_a_daemon(|_, _| (), ms(100));
    assert!(busy.iter().all(|usage| usage.incomplete == Some(Incomplete::Stray)));
}

#[test]
fn the_daemon_of_another_user_or_cgroup_is_not_suspected() {
    let differences: [fn(&mut World, u32); 2] = [
        |world, daemon| world.get(daemon).user = 33,
        |world, daemon| world.get(daemon).in_group = true,
    ];
    for difference in differences {
        assert!(beside_a_daemon(difference, ms(900)).iter().all(Usage::is_complete));
    }
}

#[test]
fn a_busy_tree_that_never_forks_suspects_nobody() {
    let (machine, root) = with_root("encoder");
    machine.world().get(root).cores = 1;
    let stranger = machine.world().spawn(INIT, "cron", 0);
    let shell = machine.world().get(root).info.parent;
    let mut counter = quiet(&machine, Counter::builder(root).tree(true));
    brief_job(&machine, ms(100), ms(200), move |world| double_fork(world, stranger, 0));
    brief_job(&machine, ms(400), ms(200), move |world| world.spawn(shell, "gzip", 0));
    assert_eq!(counter.next_usage(INTERVAL).unwrap().incomplete, None);
}

#[test]
fn a_tree_that_ends_as_it_becomes_a_daemon_is_flagged() {
    let (machine, root) = with_root("server");
    let mut counter = quiet(&machine, Counter::builder(root).tree(true));
    machine.later(ms(100), move |world| {
        double_fork(world, root, 0);
        world.exit(root);
    });
    let usage = counter.next_usage(INTERVAL).unwrap();
    assert_eq!((usage.is_final(), usage.incomplete), (true, Some(Incomplete::Stray)));
}

#[test]
fn brief_jobs_count_under_a_user_and_under_a_followed_name() {
    for target in [Target::user("33"), Target::name("job")] {
        let (machine, cron) = with_root("cron");
        let mut counter = quiet(&machine, target.counter().follow(true));
        for number in 0..5 {
            brief_job(&machine, ms(50 + 170 * number), ms(60), move |world| {
                let job = world.spawn(cron, "job", 0);
                world.get(job).user = 33;
                job
            });
        }
        let usage = counter.next_usage(INTERVAL).unwrap();
        assert!((260..=300).contains(&millis(&usage)), "{usage:?}");
        assert!(usage.elapsed().abs_diff(INTERVAL) < ms(5), "{usage:?}");
    }
}

#[test]
fn a_job_that_passes_while_the_watch_is_held_up_is_flagged() {
    let (machine, cron) = with_root("cron");
    machine.world().spawn(cron, "job", 0);
    let mut counter = quiet(&machine, Target::name("job").counter().follow(true));
    machine.later(ms(100), move |world| {
        let job = world.spawn(cron, "job", 1);
        world.pass(ms(200));
        world.exit_and_reap(job);
    });
    assert_eq!(counter.next_usage(INTERVAL).unwrap().incomplete, Some(Incomplete::Unwatched));
    assert_eq!(counter.next_usage(INTERVAL).unwrap().incomplete, None);
}

#[test]
fn the_briefest_children_of_a_user_count_and_those_seen_as_another_user_do_not() {
    let (machine, shell) = with_root("bash");
    machine.world().get(shell).user = 33;
    let mut counter = quiet(&machine, Target::user("33").counter());
    for number in 0..100 {
        brief_job(&machine, ms(3) * number, ms(2), move |world| world.spawn(shell, "ls", 0));
    }
    let usage = counter.next_usage(INTERVAL).unwrap();
    assert!((190..=200).contains(&millis(&usage)) && usage.is_complete(), "{usage:?}");

    brief_job(&machine, ms(100), ms(500), move |world| {
        let sudo = world.spawn(shell, "sudo", 0);
        world.get(sudo).user = 0;
        sudo
    });
    let usage = counter.next_usage(INTERVAL).unwrap();
    assert!(millis(&usage) <= 10 && usage.left_out_time().unwrap() >= ms(490), "{usage:?}");
}

#[test]
fn a_job_that_a_wrapper_starts_is_found_while_it_is_young() {
    let (machine, cron) = with_root("cron");
    let mut counter = quiet(&machine, Target::name("job").counter().follow(true));
    machine.later(ms(100), move |world| _ = world.spawn(cron, "wrapper", 0));
    brief_job(&machine, ms(300), ms(100), |world| {
        world.exec(world.last_pid, "job");
        world.last_pid
    });
    assert!((90..=100).contains(&millis(&counter.next_usage(INTERVAL).unwrap())));
}

#[test]
fn the_busy_grandchildren_of_a_name_are_left_out_time_of_a_complete_reading() {
    let (machine, script) = with_root("train.py");
    let server = machine.world().spawn(script, "python3", 0);
    machine.world().spawn(server, "python3", 1);
    let usage = quiet(&machine, Target::name("train.py").counter()).next_usage(INTERVAL).unwrap();
    assert_eq!((millis(&usage), usage.processes(), usage.is_complete()), (0, 1, true));
    assert!(usage.left_out_time().unwrap().abs_diff(INTERVAL) < ms(1), "{usage:?}");
}

#[test]
fn a_sleeper_that_works_and_exits_between_two_polls_is_given_its_time_or_marked() {
    for is_watched in [true, false] {
        let (machine, root) = with_root("bash");
        let sleeper = machine.world().spawn(root, "burn", 0);
        let builder = Counter::builder(root).tree(true).by(By::Program).commands(true);
        let mut counter = quiet(&machine, builder.min_interval(ms(0)));
        let finish = move |world: &mut World| {
            world.burn(sleeper, cpu(60, 0));
            world.exit_and_reap(sleeper);
            let stranger = world.fork(INIT);
            world.exit_and_reap(stranger);
        };
        let usage = if is_watched {
            machine.later(ms(500), finish);
            counter.next_usage(INTERVAL).unwrap()
        } else {
            finish(&mut machine.world());
            machine.read_after(INTERVAL, &mut counter).unwrap()
        };
        let run = &usage.ended_runs()[0];
        assert_eq!(run.is_own_time_complete(), is_watched);
        if is_watched {
            assert!(run.estimated_time().abs_diff(ms(60)) < ms(1), "{run:?}");
            assert!(program(&[usage], Some("burn")).estimated.abs_diff(ms(60)) < ms(1));
        }
    }
}

#[test]
fn a_child_that_was_hidden_before_the_baseline_is_flagged_at_once_and_brings_no_past() {
    let (machine, root) = with_root("sh");
    let child = machine.world().spawn(root, "backup", 1);
    let grandchild = machine.world().fork(child);
    machine.world().burn(grandchild, cpu(50_000, 0));
    machine.world().exit_and_reap(grandchild);
    machine.world().burn(child, cpu(9000, 0));
    machine.world().get(child).hidden = true;
    let mut counter = machine.build(Counter::builder(root).tree(true)).unwrap();
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.incomplete), (300, Some(Incomplete::Hidden)));
    machine.world().exit_and_reap(child);
    let usage = machine.read_after(ms(300), &mut counter).unwrap();
    assert_eq!((millis(&usage), usage.is_complete()), (0, false));
}

#[test]
fn a_listed_process_is_named_after_the_program_that_used_its_time() {
    for (was_asleep, is_asleep, expected) in
        [(false, true, "gzip"), (true, false, "sleep"), (false, false, "gzip, then sleep")]
    {
        let (machine, pid) = with_root("gzip");
        machine.world().get(pid).info.is_asleep = was_asleep;
        let mut counter = machine.build(Target::every_process().counter()).unwrap();
        machine.world().burn(pid, cpu(500, 0));
        machine.world().exec(pid, "sleep");
        machine.world().get(pid).info.is_asleep = is_asleep;
        for expected in [expected, "sleep"] {
            let all = machine.read_after(INTERVAL, &mut counter).unwrap();
            let listed = all.each_process().find(|usage| usage.pid() == Some(pid)).unwrap();
            assert_eq!(listed.name(), Some(expected));
        }
    }
}

#[test]
fn a_process_keeps_a_peak_that_came_and_went_between_two_polls() {
    let (machine, root) = with_root("make");
    let mut counter = quiet(&machine, Counter::builder(root).tree(true).commands(true));
    machine.later(ms(100), move |world| _ = world.spawn(root, "cc", 1));
    machine.later(ms(201), |world| {
        world.hold(world.last_pid, 200 << 20, 0);
        world.hold(world.last_pid, 10 << 20, 0);
    });
    machine.later(ms(300), |world| world.exit_and_reap(world.last_pid));
    let usage = counter.next_usage(INTERVAL).unwrap();
    let run = &usage.ended_runs()[0];
    assert_eq!((run.peak_rss_bytes(), run.is_peak_rss_complete()), (Some(200 << 20), true));
}
