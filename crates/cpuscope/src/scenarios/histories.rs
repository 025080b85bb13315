//! A tree's total against the truth, over random histories of fork, exec, exit, reap,
//! reparenting and PID reuse, between scans and in the middle of them.

use super::Machine;
use crate::sys::fake::{INIT, Os, Stage, TEARDOWN, World};
use crate::testing::{cpu, ms, seeded};
use crate::{By, Counter, Launcher, Row, Source, Target};
use proptest::prelude::*;
use std::process::Command;
use std::time::Duration;

const MONITOR: u32 = 2;
const STRANGER: u32 = 3;
const ROOT: u32 = 4;

#[derive(Clone, Copy, Debug)]
enum Action {
    Fork,
    Exec,
    Burn(u64, u64),
    Exit,
    ExitAndReap,
    /// The three steps of a reap.
    Claim,
    Credit,
    Remove,
    BecomeSubreaper,
    IgnoreSigchld,
    Nothing,
}

/// An action, and which of the processes that can take it does.
type Step = (Action, usize);

/// The steps before a sample, and those in the middle of it.
type Round = (Vec<Step>, Vec<Step>);

/// In an `unruly` history, parents ignore SIGCHLD.
fn history(unruly: bool) -> impl Strategy<Value = Vec<Round>> {
    let if_unruly = |action| Just(if unruly { action } else { Action::Nothing });
    let action = prop_oneof![
        8 => Just(Action::Fork),
        1 => Just(Action::Exec),
        8 => (0u64..300, 0u64..60).prop_map(|(user, system)| Action::Burn(user, system)),
        3 => Just(Action::Exit),
        4 => Just(Action::ExitAndReap),
        2 => Just(Action::Claim),
        3 => Just(Action::Credit),
        3 => Just(Action::Remove),
        1 => Just(Action::BecomeSubreaper),
        1 => if_unruly(Action::IgnoreSigchld),
        4 => Just(Action::Nothing),
    ];
    let steps = |most| prop::collection::vec((action.clone(), 0usize..1000), 0..most);
    prop::collection::vec((steps(14), steps(40)), 1..10)
}

/// The same steps, with a sample after each.
fn step_by_step(rounds: Vec<Round>) -> Vec<Round> {
    let steps = rounds.into_iter().flat_map(|(before, _)| before);
    steps.map(|step| (vec![step], Vec::new())).collect()
}

fn perform(world: &mut World, (action, choice): Step) {
    let (stages, lowest): (&[Stage], _) = match action {
        Action::Claim => (&[Stage::Zombie], ROOT + 1),
        Action::Credit => (&[Stage::Zombie, Stage::Claimed], ROOT + 1),
        Action::Remove => (&[Stage::HalfReaped], ROOT + 1),
        Action::Exit | Action::ExitAndReap => (&[Stage::Running], ROOT + 1),
        _ => (&[Stage::Running], STRANGER),
    };
    let able = world.processes.range(lowest..).filter(|(_, it)| stages.contains(&it.stage));
    let able: Vec<u32> = able.map(|(pid, _)| *pid).collect();
    let Some(&pid) = able.get(choice % able.len().max(1)) else { return };
    let never_had_children = world.get(pid).info.reap_mark == 0
        && world.processes.values().all(|it| it.info.parent != pid);
    // The monitor does its own reaping.
    let is_the_monitors = world.get(pid).info.parent == MONITOR;
    match action {
        // Only Linux has subreapers, and on Windows nobody reaps.
        Action::BecomeSubreaper if world.os != Os::Linux => {}
        Action::Claim | Action::Credit | Action::IgnoreSigchld if world.os == Os::Windows => {}
        // macOS keeps a reader waiting until a reap is over.
        Action::Claim | Action::Credit if world.os == Os::Mac && !is_the_monitors => {
            world.credit(pid);
            world.processes.remove(&pid);
        }
        Action::Fork if world.processes.len() < 14 => _ = world.fork(pid),
        Action::Exec => world.exec(pid, ["cc", "as", "ld"][choice % 3]),
        Action::Burn(user, system) => world.burn(pid, cpu(user, system)),
        Action::ExitAndReap if !is_the_monitors => world.exit_and_reap(pid),
        Action::Exit | Action::ExitAndReap => world.exit(pid),
        Action::Claim if !is_the_monitors => world.get(pid).stage = Stage::Claimed,
        Action::Credit if !is_the_monitors => world.credit(pid),
        Action::Remove => _ = world.processes.remove(&pid),
        Action::BecomeSubreaper => world.get(pid).subreaper = true,
        // Nothing shows when a process began to, so its earlier children would be in doubt.
        Action::IgnoreSigchld if never_had_children => {
            world.burn(pid, cpu(0, 1));
            world.get(pid).info.ignores_sigchld = true;
        }
        _ => {}
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    Attached,
    /// The root adopts its own orphans, so none escapes.
    AttachedToSubreaper,
    Launched,
    Cgroup,
    /// Launched into a job, on Windows.
    Job,
}

const CONTAINED: [Way; 4] = [Way::AttachedToSubreaper, Way::Launched, Way::Cgroup, Way::Job];
const BY_LEDGER: [Way; 3] = [Way::Attached, Way::AttachedToSubreaper, Way::Launched];

/// How the tree is measured, and what the kernel offers for that.
#[derive(Clone, Copy, Debug)]
struct Setting {
    way: Way,
    os: Os,
    source: Source,
    tells_new_pids: bool,
}

fn setting(ways: &'static [Way]) -> impl Strategy<Value = Setting> {
    let choices = (prop::sample::select(ways), any::<bool>());
    choices.prop_map(|(way, tells_new_pids)| Setting {
        way,
        os: if way == Way::Job { Os::Windows } else { Os::Linux },
        source: Source::Auto,
        tells_new_pids,
    })
}

/// Neither macOS nor Windows tells of new PIDs.
fn setting_on(os: Os, ways: &'static [Way]) -> impl Strategy<Value = Setting> {
    setting(ways).prop_map(move |it| Setting { os, tells_new_pids: false, ..it })
}

/// The same history with a sample after each process begins to ignore SIGCHLD. On macOS nothing
/// shows the double credit of one that was never seen to.
fn with_discarders_seen(rounds: Vec<Round>) -> Vec<Round> {
    let is_ignore = |step: &Step| matches!(step.0, Action::IgnoreSigchld);
    let mut seen = Vec::new();
    for (before, mut during) in rounds {
        seen.extend(before.split_inclusive(is_ignore).map(|steps| (steps.to_vec(), Vec::new())));
        during.retain(|step| !is_ignore(step));
        seen.push((Vec::new(), during));
    }
    seen
}

fn start(machine: &Machine, setting: Setting, prepare: impl FnOnce(&mut World)) -> Counter {
    let mut world = machine.world();
    world.highest_pid = 18;
    world.tells_new_pids = setting.tells_new_pids;
    world.os = setting.os;
    world.monitor = world.spawn(INIT, "cpuscope", 0);
    assert_eq!([world.monitor, world.spawn(INIT, "stranger", 0)], [MONITOR, STRANGER]);
    world.get(STRANGER).info.session = STRANGER;
    prepare(&mut world);
    if matches!(setting.way, Way::Launched | Way::Job) {
        drop(world);
        let launcher = Launcher::new().by(By::Program).source(setting.source);
        return launcher.spawn_on(&machine.host, &mut Command::new("make")).unwrap().0;
    }
    assert_eq!(world.spawn(INIT, "make", 0), ROOT);
    world.get(ROOT).watched = true;
    world.get(ROOT).subreaper = setting.way == Way::AttachedToSubreaper;
    world.get(ROOT).in_group = true;
    world.group_time = Some(cpu(0, 0));
    drop(world);
    let target = if setting.way == Way::Cgroup { Target::cgroup("/") } else { Target::pid(ROOT) };
    machine.build(target.counter().tree(true).by(By::Program).source(setting.source)).unwrap()
}

/// The running totals after one reading.
#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    counted: Duration,
    truth: Duration,
    is_flagged: bool,
    /// One of the readings since the last calm one was incomplete.
    is_flagged_lately: bool,
    /// Nothing happened in the middle of this reading, and no reap is half done.
    is_calm: bool,
    /// The error of the readings since the last calm one, and their uncertainty.
    error: Duration,
    uncertainty: Duration,
    /// The most processes that had reaped a child at either end of this reading.
    reapers: u32,
}

/// Plays `rounds` in a tree beside a stranger that does the same things. Each is followed by a
/// calm reading.
fn play(
    rounds: Vec<Round>,
    setting: Setting,
    prepare: impl FnOnce(&mut World),
    mut check: impl FnMut(&Totals) -> bool,
) {
    let machine = Machine::new();
    let mut counter = start(&machine, setting, prepare);
    let (mut totals, mut last_calm) = (Totals::default(), Totals::default());
    let reapers = || machine.world().processes.values().filter(|it| it.info.reap_mark > 0).count();
    for (before, during) in rounds.into_iter().flat_map(|round| [round, Round::default()]) {
        let reapers_before = reapers();
        if setting.tells_new_pids {
            // The watch on births knows only PIDs, and so relies on none being reused within a round.
            let mut world = machine.world();
            world.highest_pid = 1000;
            world.reserved = world.processes.keys().copied().collect();
            if world.last_pid > 40 {
                world.next_pid_is(ROOT);
            }
        }
        let is_disturbed = !during.is_empty();
        for step in before {
            perform(&mut machine.world(), step);
        }
        for step in during {
            machine.world().mid_scan.push_back(Box::new(move |world| perform(world, step)));
        }
        // Time passes for as long as the steps could have taken.
        let usage = machine.read_after(ms(20_000), &mut counter).unwrap();
        machine.world().mid_scan.clear();
        assert_eq!(usage.rows().iter().map(Row::cpu_time).sum::<Duration>(), usage.cpu_time());
        let is_reaping = |stage| matches!(stage, Stage::Claimed | Stage::HalfReaped);
        totals.is_calm =
            !is_disturbed && !machine.world().processes.values().any(|it| is_reaping(it.stage));
        totals.counted += usage.cpu_time();
        totals.truth = machine.world().truth;
        totals.is_flagged |= !usage.is_complete();
        totals.is_flagged_lately |= !usage.is_complete();
        totals.error =
            (totals.counted - last_calm.counted).abs_diff(totals.truth - last_calm.truth);
        totals.uncertainty += usage.uncertainty();
        totals.reapers = reapers().max(reapers_before) as u32;
        assert!(check(&totals), "{totals:?}");
        if totals.is_calm {
            totals.uncertainty = Duration::ZERO;
            totals.is_flagged_lately = false;
            last_calm = totals;
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn where_no_time_can_escape_the_total_is_exact_and_never_early(
        rounds in history(false),
        setting in setting(&CONTAINED),
    ) {
        play(rounds, setting, |_| (), |it| match it.is_calm {
            true => it.counted == it.truth && !it.is_flagged,
            false => it.counted <= it.truth,
        });
    }

    #[test]
    fn rounding_hides_a_bounded_amount_and_invents_none(
        rounds in history(false),
        setting in setting(&CONTAINED),
    ) {
        play(rounds, setting, |world| world.tick = ms(10), |it| {
            let is_close = it.counted + ms(20) * it.reapers >= it.truth && !it.is_flagged;
            it.counted <= it.truth && (is_close || !it.is_calm)
        });
    }

    #[test]
    fn the_uncertainty_covers_the_error_of_rounding(
        rounds in history(false),
        setting in setting(&CONTAINED),
    ) {
        play(rounds, setting, |world| world.tick = ms(10), |it| !it.is_calm || it.error <= it.uncertainty);
    }

    /// The model's clocks are a tick stale on each of its four CPUs.
    #[test]
    fn the_uncertainty_is_no_more_than_rounding_and_staleness_explain(
        rounds in history(false),
        setting in setting(&CONTAINED),
    ) {
        let mut before = Duration::ZERO;
        play(step_by_step(rounds), setting, |world| world.tick = ms(10), |it| {
            let latest = it.uncertainty - before;
            before = if it.is_calm { Duration::ZERO } else { it.uncertainty };
            latest <= ms(20) * it.reapers + ms(16)
        });
    }

    #[test]
    fn where_time_can_escape_none_is_invented(
        rounds in history(true),
        setting in setting(&BY_LEDGER),
        tick in prop::sample::select(vec![0, 10]),
    ) {
        play(rounds, setting, |world| world.tick = ms(tick), |it| it.counted <= it.truth);
    }

    #[test]
    fn a_tree_that_is_seen_at_every_step_is_exact_or_flagged(
        rounds in history(true),
        setting in setting(&BY_LEDGER),
    ) {
        play(step_by_step(rounds), setting, |_| (), |it| {
            it.is_flagged || !it.is_calm || it.counted == it.truth
        });
    }

    #[test]
    fn on_macos_no_time_is_invented(
        rounds in history(true),
        setting in setting_on(Os::Mac, &[Way::Attached, Way::Launched]),
    ) {
        play(with_discarders_seen(rounds), setting, |_| (), |it| it.counted <= it.truth);
    }

    /// All that a complete reading may lack is the end of one exit.
    #[test]
    fn on_macos_each_step_is_counted_or_flagged(
        rounds in history(true),
        setting in setting_on(Os::Mac, &[Way::Attached, Way::Launched]),
    ) {
        play(step_by_step(rounds), setting, |_| (), |it| {
            it.is_flagged_lately || !it.is_calm || it.error <= TEARDOWN
        });
    }

    /// A suspect's time is tolerated up to 20 ms and 0.1% of a core, which is 40 ms in these readings.
    #[test]
    fn on_windows_an_attached_tree_is_complete_only_within_the_tolerance(
        rounds in history(true),
        setting in setting_on(Os::Windows, &[Way::Attached]),
        source in prop::sample::select(vec![Source::Auto, Source::Times]),
    ) {
        play(rounds, Setting { source, ..setting }, World::become_windows, |it| {
            let is_invented = source == Source::Auto && it.counted > it.truth;
            !is_invented && (it.is_flagged_lately || !it.is_calm || it.error <= it.uncertainty.min(ms(40)))
        });
    }

    #[test]
    fn on_windows_a_job_is_exact(
        rounds in history(true),
        setting in setting_on(Os::Windows, &[Way::Job]),
    ) {
        play(rounds, setting, World::become_windows, |it| {
            !it.is_flagged && (it.counted == it.truth || !it.is_calm)
        });
    }
}
