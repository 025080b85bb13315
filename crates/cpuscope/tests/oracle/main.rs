//! Random trees of real processes, each checked against a cgroup of its own. `verdict.rs` says what
//! must hold. Run it as root with `.ci/steps/oracle`. These variables change what it runs:
//!
//! | variable | meaning | default |
//! | --- | --- | --- |
//! | `CPUSCOPE_ORACLE_TREES` | how many seeds to run in each mode. With 1, the readings are shown | 28 |
//! | `CPUSCOPE_ORACLE_SEED` | the first seed | 0 |
//! | `CPUSCOPE_ORACLE_MODES` | parts of the names of modes, such as `launched,attached-user` | all |
//! | `CPUSCOPE_ORACLE_JOBS` | how many trees run at once | 4 |
//! | `CPUSCOPE_ORACLE_STEPS` | workload steps to run instead of a seed's, to cut a failing tree down | |

#![cfg(target_os = "linux")]

mod generator;
mod summary;
mod tree;
#[path = "../support/trial.rs"]
mod trial;
mod verdict;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::{env, thread};
use summary::Trial;
use tree::Steps;
use trial::{Mode, Neighbours, Stage};

fn setting(name: &str) -> Option<String> {
    env::var(format!("CPUSCOPE_ORACLE_{name}")).ok()
}

fn number(name: &str, default: u64) -> u64 {
    setting(name).map_or(default, |text| text.parse().expect("a whole number"))
}

fn chosen_modes() -> Vec<Mode> {
    let parts = setting("MODES").unwrap_or_default();
    let mut modes = Mode::all();
    modes.retain(|mode| parts.split(',').any(|part| mode.to_string().contains(part)));
    assert!(!modes.is_empty(), "no mode matches {parts:?}");
    modes
}

/// Returns `None` if the tree or the measuring process failed.
fn run(stage: &Stage, seed: u64, mode: Mode, show_readings: bool) -> Option<Trial> {
    let mut tree = generator::generate(seed);
    if let Some(words) = setting("STEPS") {
        tree.steps = Steps::of(&words);
        tree.is_ordinary = false;
        tree.shapes.clear();
    }
    let neighbours = Neighbours { stranger: &tree.stranger, ..Neighbours::default() };
    let measure =
        AssertUnwindSafe(|| stage.run_beside(neighbours, mode, tree.interval, &tree.steps.words));
    let Ok(outcome) = panic::catch_unwind(measure) else {
        println!("seed {seed}, {mode}: did not run to its end\n    {}", tree.steps.words);
        return None;
    };
    let faults = verdict::faults(&tree, mode, &outcome);
    let trial = Trial { seed, mode, tree, outcome, faults };
    if show_readings || !trial.faults.is_empty() {
        println!("{}", trial.describe(show_readings));
    }
    Some(trial)
}

#[test]
#[ignore = "needs root"]
fn the_totals_of_random_trees_are_true_or_flagged() {
    let stage = Stage::new();
    let modes = chosen_modes();
    let first_seed = number("SEED", 0);
    let count = number("TREES", if setting("STEPS").is_some() { 1 } else { 28 });

    let seeds = first_seed..first_seed + count;
    let queue = Mutex::new(seeds.flat_map(|seed| modes.iter().map(move |&mode| (seed, mode))));
    let take_next = || queue.lock().unwrap().next();
    let trials = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..number("JOBS", 4) {
            scope.spawn(|| {
                while let Some((seed, mode)) = take_next() {
                    if let Some(trial) = run(&stage, seed, mode, count == 1) {
                        trials.lock().unwrap().push(trial);
                    }
                }
            });
        }
    });

    let trials = trials.into_inner().unwrap();
    summary::print(&modes, &trials);
    let passed = trials.iter().filter(|trial| trial.faults.is_empty()).count();
    let failed = count as usize * modes.len() - passed;
    assert!(
        failed == 0,
        "{failed} trees failed. To see one alone, with its readings:\n\
         CPUSCOPE_ORACLE_TREES=1 CPUSCOPE_ORACLE_SEED=SEED CPUSCOPE_ORACLE_MODES=MODE .ci/steps/oracle"
    );
}
