//! Who used the time, in a launched tree that is polled at the tick while a counter waits.

use super::Machine;
use crate::sys::fake::{INIT, World};
use crate::testing::{cpu, ms};
use crate::{By, Counter, Launcher, ProgramRun, Sampler, Target, Usage};
use std::process::Command;
use std::time::Duration;

/// The monitor is process 2, and the PIDs of what it launches follow.
pub(super) const MAKE: u32 = 3;

pub(super) fn machine() -> Machine {
    let machine = Machine::new();
    let mut world = machine.world();
    world.tick = ms(10);
    world.tells_new_pids = true;
    world.is_quick = true;
    world.monitor = world.spawn(INIT, "cpuscope", 0);
    drop(world);
    machine
}

pub(super) fn launch(machine: &Machine, launcher: Launcher) -> Counter {
    let mut command = Command::new("make");
    launcher.by(By::Program).spawn_on(&machine.host, command.arg("all")).unwrap().0
}

/// Has `make` run `count` children one after another, each busy for all its `life`, and then exit.
pub(super) fn build(machine: &Machine, count: u32, life: Duration) {
    for number in 0..count {
        machine.later(life * number, |world| _ = world.spawn(MAKE, "cc", 1));
        machine.later(life * (number + 1), move |world| world.exit_and_reap(MAKE + 1 + number));
    }
    machine.later(life * count + ms(1), |world| world.exit(MAKE));
}

pub(super) fn readings(counter: &mut Counter) -> Vec<Usage> {
    std::iter::from_fn(|| counter.next_usage(ms(100)).ok()).collect()
}

/// What the rows of one name add up to.
#[derive(Debug, Default)]
pub(super) struct Program {
    time: Duration,
    pub estimated: Duration,
    started: u32,
}

pub(super) fn program(readings: &[Usage], name: Option<&str>) -> Program {
    let mut sum = Program::default();
    for row in readings.iter().flat_map(Usage::rows).filter(|row| row.name() == name) {
        sum.time += row.cpu_time();
        sum.estimated += row.estimated_time();
        sum.started += row.started().unwrap_or_default();
    }
    sum
}

fn is_count_complete(readings: &[Usage]) -> bool {
    readings.iter().flat_map(Usage::rows).all(|row| row.is_count_complete())
}

#[test]
fn polling_names_and_counts_every_child_that_outlives_a_tick_and_marks_its_estimates() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    build(&machine, 50, Duration::from_micros(21_300));
    let readings = readings(&mut counter);
    let (cc, truth) = (program(&readings, Some("cc")), machine.world().truth);
    assert_eq!(readings.iter().map(Usage::cpu_time).sum::<Duration>(), truth);
    assert!(cc.time - cc.estimated > truth.mul_f64(0.88) && cc.time <= truth, "{cc:?}");
    assert_eq!((cc.estimated.is_zero(), cc.started), (false, 50), "{cc:?}");
    assert!(is_count_complete(&readings) && readings.iter().all(Usage::is_complete));
    assert!(program(&readings, None).time < truth / 50, "{readings:?}");
}

#[test]
fn a_serial_build_is_read_near_100_percent() {
    for life in [700, 6_100, 21_300].map(Duration::from_micros) {
        let machine = machine();
        let mut counter = launch(&machine, Launcher::new());
        build(&machine, (ms(1500).as_micros() / life.as_micros()) as u32, life);
        let readings = readings(&mut counter);
        let whole_windows = &readings[..readings.len() - 1];
        let percents: Vec<f64> = whole_windows.iter().map(Usage::percent_of_core).collect();
        let errors = percents.iter().map(|percent| (percent - 100.0).abs());
        assert!(errors.sum::<f64>() < 2.5 * percents.len() as f64, "{life:?}: {percents:?}");
        assert!(percents.iter().all(|&percent| percent < 105.0), "{life:?}: {percents:?}");
    }
}

#[test]
fn children_too_brief_to_poll_go_to_their_reaper_and_the_count_is_marked_low() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    build(&machine, 400, Duration::from_micros(700));
    let readings = readings(&mut counter);
    let (cc, unseen) =
        (program(&readings, Some("cc")), program(&readings, Some("(children of make)")));
    assert!(cc.started < 400 && !is_count_complete(&readings), "{cc:?}");
    assert!(cc.time + unseen.time > ms(275), "{cc:?} {unseen:?}");
    assert_eq!(program(&readings, Some("make")).started, 1);
}

#[test]
fn time_before_an_exec_belongs_to_the_program_before_it() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new().commands(true));
    machine.later(ms(1), |world| _ = world.spawn(MAKE, "wrapper", 1));
    machine.later(ms(62), |world| {
        world.exec(MAKE + 1, "sleep");
        world.get(MAKE + 1).cores = 0;
        world.get(MAKE + 1).info.is_asleep = true;
    });
    machine.later(ms(300), |world| world.exit_and_reap(MAKE + 1));
    machine.later(ms(301), |world| world.exit(MAKE));
    let readings = readings(&mut counter);
    assert!(program(&readings, Some("wrapper")).time >= ms(58), "{readings:?}");
    assert!(program(&readings, Some("sleep")).time < ms(3), "{readings:?}");

    let runs: Vec<&ProgramRun> = readings.iter().flat_map(Usage::ended_runs).collect();
    let seen: Vec<_> = runs.iter().map(|run| (run.name(), run.pid(), run.parent_pid())).collect();
    assert_eq!(seen, [("wrapper", 4, MAKE), ("sleep", 4, MAKE), ("make", MAKE, 2)]);
    assert_eq!(runs[0].command().unwrap(), ["wrapper", "file-4"]);
    assert_eq!(runs[0].end(), Some(runs[1].start()));
}

#[test]
fn children_that_only_compute_are_seldom_looked_up() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    build(&machine, 10, Duration::from_micros(81_300));
    let cc = program(&readings(&mut counter), Some("cc"));
    assert!(cc.time - cc.estimated > ms(785), "{cc:?}");
    let full_looks = machine.world().full_looks;
    assert!(full_looks < 90, "{full_looks} lookups in 200 polls");
}

#[test]
fn an_exec_between_two_busy_programs_moves_at_most_half_a_watch_period() {
    for exec_at in (10..300).step_by(7).map(ms) {
        let machine = machine();
        let mut counter = launch(&machine, Launcher::new());
        machine.later(ms(1), |world| _ = world.spawn(MAKE, "cpp", 1));
        machine.later(ms(1) + exec_at, |world| world.exec(MAKE + 1, "cc"));
        machine.later(exec_at + ms(50), |world| world.exit_and_reap(MAKE + 1));
        machine.later(exec_at + ms(51), |world| world.exit(MAKE));
        let cpp = program(&readings(&mut counter), Some("cpp"));
        assert!(cpp.time.abs_diff(exec_at) < ms(13), "{exec_at:?}: {cpp:?}");
        assert!(cpp.time - cpp.estimated <= exec_at + ms(1), "{exec_at:?}: {cpp:?}");
    }
}

#[test]
fn unseen_children_go_to_the_program_that_reaped_them_and_not_to_the_one_after_an_exec() {
    let brief_child = |world: &mut World, parent, milliseconds| {
        let child = world.spawn(parent, "helper", 0);
        world.burn(child, cpu(milliseconds, 0));
        world.exit_and_reap(child);
    };
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    machine.later(ms(1), |world| _ = world.spawn(MAKE, "wrapper", 0));
    machine.later(ms(62), move |world| {
        brief_child(world, MAKE + 1, 40);
        world.exec(MAKE + 1, "app");
    });
    machine.later(ms(250), move |world| brief_child(world, MAKE + 1, 20));
    machine.later(ms(450), |world| world.exit_and_reap(MAKE + 1));
    machine.later(ms(451), |world| world.exit(MAKE));
    let readings = readings(&mut counter);
    let times = ["(children of wrapper)", "(children of app)"]
        .map(|name| program(&readings, Some(name)).time);
    assert_eq!(times, [ms(40), ms(20)], "{readings:?}");
}

#[test]
fn a_busy_process_that_exits_between_two_lists_is_given_an_estimate_of_its_last_stretch() {
    let machine = machine();
    let shell = machine.world().spawn(INIT, "sh", 0);
    let sleeper = machine.world().spawn(shell, "sleep", 0);
    let mut counter = machine.build(Target::every_process().counter().by(By::Program)).unwrap();
    let gzip = machine.world().spawn(shell, "gzip", 0);
    machine.world().burn(gzip, cpu(1000, 0));
    // The exit of an idle process makes the round look at every process a second time.
    machine.world().exit_and_reap(sleeper);
    let first = machine.read_after(ms(1000), &mut counter).unwrap();
    machine.world().burn(gzip, cpu(400, 0));
    machine.world().exit_and_reap(gzip);
    let readings = [first, machine.read_after(ms(1000), &mut counter).unwrap()];
    let gzip = program(&readings, Some("gzip"));
    assert!(gzip.time.abs_diff(ms(1400)) < ms(1), "{gzip:?}");
    assert!(gzip.estimated.abs_diff(ms(400)) < ms(1), "{gzip:?}");
}

#[test]
fn the_runs_of_a_job_hold_its_unseen_children() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new().commands(true));
    build(&machine, 400, Duration::from_micros(700));
    let readings = readings(&mut counter);
    let runs = || readings.iter().flat_map(Usage::ended_runs);
    let own: Duration = runs().map(ProgramRun::own_time).sum();
    let unseen: Duration = runs().map(ProgramRun::unseen_children_time).sum();
    let truth = machine.world().truth;
    assert!(
        unseen > truth / 2 && (own + unseen).abs_diff(truth) < truth / 20,
        "{own:?} {unseen:?}"
    );
}

#[test]
fn a_run_has_only_its_time_since_the_baseline() {
    let machine = machine();
    let pid = machine.world().spawn(INIT, "spin", 1);
    let builder = Counter::builder(pid).tree(true).by(By::Program).commands(true);
    let mut counter = machine.build(builder).unwrap();
    counter.next_usage(ms(300)).unwrap();
    let mut sampler = Sampler::new(vec![counter], ms(100)).unwrap();
    let (_, usage) = sampler.next_round().unwrap().unwrap().into_iter().next().unwrap();
    assert_eq!(sampler.open_runs(0)[0].own_time(), usage.unwrap().cpu_time());
}

#[test]
fn no_arguments_are_kept_unless_they_are_asked_for() {
    for commands in [false, true] {
        let machine = machine();
        let mut counter = launch(&machine, Launcher::new().commands(commands));
        machine.later(ms(1), |world| _ = world.spawn(MAKE, "daemon", 1));
        machine.later(ms(50), |world| world.exit(MAKE));
        let ended = readings(&mut counter).iter().flat_map(Usage::ended_runs).count();
        let open: Vec<_> = counter.open_runs().iter().map(|run| (run.pid(), run.end())).collect();
        assert_eq!((ended, open), if commands { (1, vec![(4, None)]) } else { (0, vec![]) });
    }
}

#[test]
fn a_fork_on_its_way_to_exec_is_not_a_run_of_its_parents_program() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    machine.later(ms(1), |world| _ = world.fork(MAKE));
    machine.later(ms(30), |world| world.exec(MAKE + 1, "cc"));
    machine.later(ms(60), |world| world.exit_and_reap(MAKE + 1));
    machine.later(ms(61), |world| world.exit(MAKE));
    let readings = readings(&mut counter);
    assert_eq!(["make", "cc"].map(|name| program(&readings, Some(name)).started), [1, 1]);
}

#[test]
fn a_daemon_beside_the_command_counts_for_as_long_as_that_runs() {
    let machine = machine();
    let daemon = machine.world().spawn(INIT, "sccache", 1);
    machine.world().burn(daemon, cpu(9000, 0));
    let mut counter =
        launch(&machine, Launcher::new().also(Target::name("sccache")).wait_all(true));
    machine.later(ms(100), move |world| _ = world.spawn(daemon, "rustc", 1));
    machine.later(ms(300), move |world| world.exit(daemon + 1));
    let readings = readings(&mut counter);
    let time = |name| (program(&readings, Some(name)).time.as_micros() + 500) / 1000;
    assert_eq!((time("sccache"), time("rustc")), (300, 200));
    assert!(readings.iter().all(|usage| usage.pid() == Some(daemon + 1)), "{readings:?}");
}

/// This is how a sandbox ends: its init outlives the command by a moment.
#[test]
fn a_grandchild_counts_once_if_rounding_hides_it_in_an_orphan_that_outlives_the_command() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    let mut world = machine.world();
    let bwrap = world.spawn(MAKE, "bwrap", 0);
    let init = world.spawn(bwrap, "init", 0);
    let gcc = world.spawn(init, "gcc", 0);
    let cc1 = world.spawn(gcc, "cc1", 0);
    world.burn(bwrap, cpu(5, 0));
    world.burn(gcc, cpu(9, 0));
    world.burn(cc1, cpu(0, 8));
    drop(world);
    machine.later(ms(50), move |world| {
        world.burn(bwrap, cpu(1, 0));
        for pid in [cc1, gcc, bwrap] {
            world.exit_and_reap(pid);
        }
        world.exit(MAKE);
    });
    machine.later(ms(70), move |world| world.exit(init));
    let readings = readings(&mut counter);
    assert_eq!(readings.iter().map(Usage::cpu_time).sum::<Duration>(), machine.world().truth);
    assert!(readings.iter().all(Usage::is_complete), "{readings:?}");
}

#[test]
fn what_a_daemon_used_before_the_launch_is_not_counted() {
    let machine = machine();
    let daemon = machine.world().spawn(INIT, "sccache", 1);
    let _earlier = machine.build(Counter::builder(daemon).tree(true)).unwrap();
    machine.world().pass(ms(30));
    let mut counter = launch(&machine, Launcher::new().also(Target::pid(daemon)));
    machine.world().get(daemon + 1).cores = 0;
    machine.later(ms(5), move |world| world.exit(daemon + 1));
    let [usage] = &readings(&mut counter)[..] else { panic!("one reading was expected") };
    assert!((usage.percent_of_core() - 100.0).abs() < 1.0 && usage.elapsed() < ms(6), "{usage:?}");
}

#[test]
fn the_orphan_of_an_earlier_child_of_ours_is_never_charged_to_the_command() {
    let leave_orphan = |world: &mut World, parent| {
        let middle = world.fork(parent);
        world.spawn(middle, "burner", 1);
        world.exit_and_reap(middle);
    };
    for is_command_busy in [false, true] {
        let machine = machine();
        let job = machine.world().spawn(2, "job", 0);
        let mut counter = launch(&machine, Launcher::new());
        machine.world().get(job + 1).cores = is_command_busy.into();
        machine.later(ms(100), move |world| leave_orphan(world, job));
        machine.later(ms(300), move |world| world.exit(job + 1));
        let readings = readings(&mut counter);
        assert_eq!(readings.iter().map(Usage::cpu_time).sum::<Duration>(), machine.world().truth);
        assert_eq!(readings.iter().all(Usage::is_complete), !is_command_busy, "{readings:?}");
    }
}

#[test]
fn a_quiet_attached_tree_is_soon_read_only_at_its_readings() {
    let machine = machine();
    let root = machine.world().spawn(INIT, "server", 1);
    let mut counter = machine.build(Counter::builder(root).tree(true).by(By::Program)).unwrap();
    (0..3).for_each(|_| _ = counter.next_usage(ms(1000)).unwrap());
    machine.world().full_looks = 0;
    counter.next_usage(ms(1000)).unwrap();
    assert_eq!(machine.world().full_looks, 1);
}

#[test]
fn in_a_large_tree_polls_pass_over_the_idle_members_and_still_name_the_children() {
    let machine = machine();
    let root = machine.world().spawn(INIT, "server", 0);
    (0..200).for_each(|_| _ = machine.world().fork(root));
    let mut counter = machine.build(Counter::builder(root).tree(true).by(By::Program)).unwrap();
    for number in 0..20 {
        machine.later(ms(25) * number, move |world| _ = world.spawn(root, "cgi", 1));
        machine.later(ms(25) * (number + 1), move |world| world.exit_and_reap(root + 201 + number));
    }
    machine.world().probes = 0;
    let usage = counter.next_usage(ms(600)).unwrap();
    assert!(usage.is_complete() && usage.cpu_time().abs_diff(ms(500)) <= ms(10), "{usage:?}");
    assert_eq!(program(&[usage], Some("cgi")).started, 20);
    assert!(machine.world().probes < 200 * 20, "150 polls would probe 200 members each");
}

#[test]
fn in_a_large_tree_an_orphan_that_init_reaps_is_not_taken_off_the_time_of_unseen_children() {
    let machine = machine();
    let root = machine.world().spawn(INIT, "server", 0);
    (0..100).for_each(|_| _ = machine.world().fork(root));
    let mut counter = machine.build(Counter::builder(root).tree(true)).unwrap();
    let (shell, orphan) = (root + 101, root + 102);
    machine.later(ms(1), move |world| {
        world.spawn(root, "sh", 0);
        world.spawn(shell, "job", 1);
    });
    machine.later(ms(50), move |world| world.exit_and_reap(shell));
    machine.later(ms(101), move |world| {
        world.exit_and_reap(orphan);
        let unseen = world.spawn(root, "cgi", 0);
        world.burn(unseen, cpu(100, 0));
        world.exit_and_reap(unseen);
    });
    let usage = counter.next_usage(ms(400)).unwrap();
    assert!(usage.cpu_time().abs_diff(ms(200)) <= ms(15), "{usage:?}");
}

#[test]
fn the_end_of_a_command_is_noticed_at_once_however_many_processes_it_leaves() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new());
    for _ in 0..100 {
        machine.world().spawn(MAKE, "worker", 0);
    }
    machine.later(ms(50), |world| world.exit(MAKE));
    let usage = counter.next_usage(ms(5000)).unwrap();
    assert!(usage.is_final() && usage.elapsed() < ms(200), "{usage:?}");
}

#[test]
fn an_exec_after_a_long_sleep_is_dated_at_its_end() {
    let machine = machine();
    let mut counter = launch(&machine, Launcher::new().commands(true));
    machine.later(ms(1), |world| _ = world.spawn(MAKE, "sh", 0));
    machine.later(ms(1000), |world| {
        world.exec(MAKE + 1, "cat");
        world.get(MAKE + 1).cores = 1;
    });
    machine.later(ms(1060), |world| world.exit_and_reap(MAKE + 1));
    machine.later(ms(1061), |world| world.exit(MAKE));
    let readings = readings(&mut counter);
    let cat = readings.iter().flat_map(Usage::ended_runs).find(|run| run.name() == "cat").unwrap();
    let life = cat.end().unwrap().duration_since(cat.start()).unwrap();
    assert!(ms(40) < life && life < ms(80), "{life:?}");
}

#[test]
fn a_process_is_started_by_the_script_above_its_launchers() {
    let machine = machine();
    let mut parent = INIT;
    for name in ["backup.sh", "timeout", "sh", "xz"] {
        parent = machine.world().spawn(parent, name, 0);
    }
    let mut counter = machine.build(Target::every_process().counter()).unwrap();
    let usage = machine.read_after(ms(1000), &mut counter).unwrap();
    let mut processes = usage.each_process();
    assert_eq!(
        processes.find(|it| it.pid() == Some(parent)).unwrap().started_by(),
        Some("backup.sh")
    );
}
