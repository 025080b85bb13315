//! What the oracle prints.

use crate::tree::Tree;
use crate::trial::{Mode, Outcome};
use crate::verdict::{self, Fault};
use std::collections::{BTreeMap, BTreeSet};

/// One tree, measured in one mode.
pub struct Trial {
    pub seed: u64,
    pub mode: Mode,
    pub tree: Tree,
    pub outcome: Outcome,
    pub faults: Vec<Fault>,
}

impl Trial {
    pub fn describe(&self, with_readings: bool) -> String {
        let Trial { seed, mode, tree, outcome, faults } = self;
        let mut text = format!(
            "seed {seed}, {mode}: {faults:?} read {:.1?} of {:.1?}, {:?} excused, every {:?}\n    {}",
            outcome.total(),
            outcome.truth,
            verdict::excused(tree, *mode, outcome),
            tree.interval,
            tree.steps.words,
        );
        if with_readings {
            for reading in &outcome.readings {
                text += &format!(
                    "\n    {:>8.1?} ± {:>7.1?} in {:>7.1?}, {} processes  {}",
                    reading.cpu_time,
                    reading.uncertainty,
                    reading.elapsed,
                    reading.processes,
                    reading.incomplete_reason.as_deref().unwrap_or_default(),
                );
            }
        } else if let Some(reason) = outcome.reasons().first() {
            text += &format!("\n    flagged: {reason}");
        }
        text
    }
}

/// Prints how many trees failed or were flagged in each mode, and the shapes in those that failed.
pub fn print(modes: &[Mode], trials: &[Trial]) {
    for &mode in modes {
        let of_mode: Vec<&Trial> = trials.iter().filter(|trial| trial.mode == mode).collect();
        print_mode(mode, &of_mode);
    }

    let failed: Vec<&Trial> = trials.iter().filter(|trial| !trial.faults.is_empty()).collect();
    let shapes: BTreeSet<&str> = failed.iter().flat_map(|it| it.tree.shapes.clone()).collect();
    for shape in shapes {
        let all = trials.iter().filter(|trial| trial.tree.shapes.contains(shape)).count();
        let bad = failed.iter().filter(|trial| trial.tree.shapes.contains(shape)).count();
        println!("{bad:>5} of {all:>5} trees failed that have: {shape}");
    }
}

fn print_mode(mode: Mode, trials: &[&Trial]) {
    let percent = |count: usize| 100 * count / trials.len().max(1);
    let failed = trials.iter().filter(|trial| !trial.faults.is_empty()).count();
    let flagged = trials.iter().filter(|trial| !trial.outcome.is_complete()).count();
    println!("\n{mode}: {} trees, {failed} failed, {}% flagged", trials.len(), percent(flagged));
    let ordinary: Vec<_> = trials.iter().filter(|trial| trial.tree.is_ordinary).collect();
    let flagged = ordinary.iter().filter(|trial| !trial.outcome.is_complete()).count();
    println!("{flagged:>5} of {} ordinary trees flagged", ordinary.len());

    let mut faults = BTreeMap::<Fault, usize>::new();
    let mut reasons = BTreeMap::<String, usize>::new();
    for trial in trials {
        for &fault in &trial.faults {
            *faults.entry(fault).or_default() += 1;
        }
        let kinds: BTreeSet<String> = trial.outcome.reasons().into_iter().map(kind_of).collect();
        for kind in kinds {
            *reasons.entry(kind).or_default() += 1;
        }
    }
    for (fault, count) in faults {
        println!("{count:>5}  {fault:?}");
    }
    for (reason, count) in reasons {
        println!("{:>4}%  {reason}", percent(count));
    }
}

/// The start of a reason, without the PIDs that would make each one differ.
fn kind_of(reason: &str) -> String {
    reason.chars().filter(|letter| !letter.is_ascii_digit()).take(100).collect()
}
