//! A tree's total against the truth, over random histories of fork, exec, exit, reap,
//! reparenting and PID reuse, between scans and in the middle of them.

use super::Machine;
use crate::sys::fake::{INIT, Stage, World};
use crate::testing::{cpu, ms, seeded};
use crate::{By, Counter, Row};
use proptest::prelude::*;
use std::time::Duration;

const ROOT: u32 = 3;

#[derive(Clone, Copy, Debug)]
enum Deed {
    Fork,
    Exec,
    Burn(u64, u64),
    Exit,
    ExitAndReap,
    Credit,
    Remove,
    BecomeSubreaper,
    IgnoreChildren,
    Nothing,
}

/// A deed, and which of the processes that can do it does.
type Step = (Deed, usize);

/// The steps before a sample, and those in the middle of it.
type Round = (Vec<Step>, Vec<Step>);

fn history(ignoring: bool) -> impl Strategy<Value = Vec<Round>> {
    let deed = prop_oneof![
        8 => Just(Deed::Fork),
        1 => Just(Deed::Exec),
        8 => (0u64..300, 0u64..60).prop_map(|(user, system)| Deed::Burn(user, system)),
        3 => Just(Deed::Exit),
        4 => Just(Deed::ExitAndReap),
        3 => Just(Deed::Credit),
        3 => Just(Deed::Remove),
        1 => Just(Deed::BecomeSubreaper),
        1 => Just(if ignoring { Deed::IgnoreChildren } else { Deed::Nothing }),
        4 => Just(Deed::Nothing),
    ];
    let steps = |most| prop::collection::vec((deed.clone(), 0usize..1000), 0..most);
    prop::collection::vec((steps(14), steps(40)), 1..10)
}

fn perform(world: &mut World, (deed, choice): Step) {
    let (stage, lowest) = match deed {
        Deed::Credit => (Stage::Zombie, ROOT + 1),
        Deed::Remove => (Stage::HalfReaped, ROOT + 1),
        Deed::Exit | Deed::ExitAndReap => (Stage::Running, ROOT + 1),
        _ => (Stage::Running, ROOT - 1),
    };
    let able: Vec<u32> = world
        .processes
        .range(lowest..)
        .filter(|(_, p)| p.stage == stage)
        .map(|(pid, _)| *pid)
        .collect();
    let Some(&pid) = able.get(choice % able.len().max(1)) else { return };
    let never_had_children = world.get(pid).info.reap_mark == 0
        && world.processes.values().all(|p| p.info.parent != pid);
    match deed {
        Deed::Fork if world.processes.len() < 12 => _ = world.fork(pid),
        Deed::Exec => world.exec(pid, ["cc", "as", "ld"][choice % 3]),
        Deed::Burn(user, system) => world.burn(pid, cpu(user, system)),
        Deed::Exit => world.exit(pid),
        Deed::ExitAndReap => world.exit_and_reap(pid),
        Deed::Credit => world.credit(pid),
        Deed::Remove => _ = world.processes.remove(&pid),
        Deed::BecomeSubreaper => world.get(pid).subreaper = true,
        // Nothing shows when a process began to, so its earlier children would be in doubt.
        Deed::IgnoreChildren if never_had_children => world.get(pid).info.ignores_sigchld = true,
        Deed::Fork | Deed::IgnoreChildren | Deed::Nothing => {}
    }
}

/// The running totals after one reading.
#[derive(Debug, Default)]
struct Tally {
    counted: Duration,
    truth: Duration,
    uncertainty: Duration,
    flagged: bool,
    /// Nothing happened in the middle of this reading.
    calm: bool,
}

/// Plays `rounds` in a tree beside a stranger that does the same things. Each is followed by a
/// calm reading.
fn play(rounds: Vec<Round>, prepare: impl FnOnce(&mut World), check: impl Fn(&Tally) -> bool) {
    let machine = Machine::new();
    let mut world = machine.world();
    world.highest_pid = 16;
    assert_eq!([world.spawn(INIT, "stranger", 0), world.spawn(INIT, "make", 0)], [ROOT - 1, ROOT]);
    world.get(ROOT).watched = true;
    prepare(&mut world);
    drop(world);
    let mut counter = machine.build(Counter::builder(ROOT).tree(true).by(By::Program)).unwrap();
    let mut tally = Tally::default();
    for (before, during) in rounds.into_iter().flat_map(|round| [round, Round::default()]) {
        tally.calm = during.is_empty();
        if machine.world().allows_tracing {
            // A tracer knows processes only by PID, so it relies on none being reused within a round.
            let mut world = machine.world();
            world.highest_pid = 1000;
            world.reserved = world.processes.keys().copied().collect();
            world.next_pid_is(ROOT);
        }
        before.into_iter().for_each(|step| perform(&mut machine.world(), step));
        machine.world().mid_scan = during
            .into_iter()
            .map(|step| Box::new(move |world: &mut World| perform(world, step)) as _)
            .collect();
        let usage = machine.read_after(ms(300), &mut counter).unwrap();
        machine.world().mid_scan.clear();
        assert_eq!(usage.rows().iter().map(Row::cpu_time).sum::<Duration>(), usage.cpu_time());
        tally.counted += usage.cpu_time();
        tally.uncertainty += usage.uncertainty();
        tally.flagged |= !usage.is_complete();
        tally.truth = machine.world().truth;
        assert!(check(&tally), "{tally:?}");
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn where_no_time_can_escape_the_total_is_exact_and_never_early(rounds in history(false), tracing: bool) {
        let prepare = |world: &mut World| (world.get(ROOT).subreaper, world.allows_tracing) = (true, tracing);
        play(rounds, prepare, |tally| if tally.calm { tally.counted == tally.truth } else { tally.counted <= tally.truth });
    }

    #[test]
    fn reaped_times_in_whole_ticks_stay_within_the_uncertainty(rounds in history(false)) {
        let prepare = |world: &mut World| (world.get(ROOT).subreaper, world.tick) = (true, ms(10));
        play(rounds, prepare, |tally| !tally.calm || tally.counted.abs_diff(tally.truth) <= tally.uncertainty);
    }

    #[test]
    fn where_time_can_escape_none_is_invented(rounds in history(true), tracing: bool) {
        play(rounds, |world| world.allows_tracing = tracing, |tally| tally.counted <= tally.truth);
    }

    #[test]
    fn a_tree_that_is_seen_at_every_step_is_exact_or_flagged(rounds in history(true)) {
        let steps = rounds.into_iter().flat_map(|(before, _)| before);
        let rounds = steps.map(|step| (vec![step], Vec::new())).collect();
        play(rounds, |_| (), |tally| tally.flagged || tally.counted == tally.truth);
    }
}
