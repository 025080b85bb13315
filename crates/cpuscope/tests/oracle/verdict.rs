//! What cpuscope promises of a tree's total.

use crate::tree::{Hazard, Tree};
use crate::trial::{Mode, Outcome, TRUTH_SLACK};
use std::time::Duration;

/// A process's time is added to its parent's `cutime` just before it has finished exiting. Only
/// the cgroup counts the rest.
const EXIT_TAIL: Duration = Duration::from_micros(500);
/// The longest scheduler tick, and the step in which `/proc` gives times.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
enum When {
    Always,
    /// Only if the process that would give it away can have come and gone between two samples.
    Unseen,
}

/// The losses that leave no trace, and so may be missing from a total that says it is complete.
fn traceless_losses(mode: Mode) -> &'static [(Hazard, When)] {
    if mode.launched {
        return &[];
    }
    &[
        (Hazard::Orphan, When::Unseen),
        (Hazard::DiscardingParent, When::Unseen),
        (Hazard::NoChildWait, When::Always),
    ]
}

/// The CPU time of `tree` that is in such losses.
pub fn excused(tree: &Tree, mode: Mode, outcome: &Outcome) -> Duration {
    let longest_window = outcome.readings.iter().map(|reading| reading.elapsed).max().unwrap();
    let losses = traceless_losses(mode);
    tree.steps.time_at_risk(|risk| {
        let can_be_unseen = risk.visible_for <= longest_window;
        losses.contains(&(risk.hazard, When::Always))
            || (can_be_unseen && losses.contains(&(risk.hazard, When::Unseen)))
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    OverTheTruth,
    UnderWhileComplete,
    OrdinaryButFlagged,
    UncertaintyTooSmall,
    UncertaintyInflated,
}

pub fn faults(tree: &Tree, mode: Mode, outcome: &Outcome) -> Vec<Fault> {
    let mut faults = Vec::new();
    if outcome.is_over() {
        faults.push(Fault::OverTheTruth);
    }

    if outcome.is_complete() {
        let excused = excused(tree, mode, outcome);
        let missing = outcome.truth.saturating_sub(outcome.total() + excused);
        let uncertainty: Duration = outcome.readings.iter().map(|it| it.uncertainty).sum();
        if outcome.is_under(excused) {
            faults.push(Fault::UnderWhileComplete);
        } else if missing > uncertainty + TRUTH_SLACK + EXIT_TAIL * (tree.steps.processes + 1) {
            faults.push(Fault::UncertaintyTooSmall);
        }
    } else if tree.is_ordinary {
        faults.push(Fault::OrdinaryButFlagged);
    }

    if tree.is_ordinary && is_uncertainty_inflated(outcome) {
        faults.push(Fault::UncertaintyInflated);
    }
    faults
}

/// A member's clock can be a tick stale, and its `cutime` and `cstime` can each be rounded by a
/// tick. Nothing else about an ordinary tree is in doubt, except in the last reading, which may
/// come from the `cutime` of the root's parent. A read that is preempted is rightly less certain,
/// so this asks only that at least half of the readings keep within that.
fn is_uncertainty_inflated(outcome: &Outcome) -> bool {
    let mut inflated = 0;
    let mut members_before = 1;
    for (index, reading) in outcome.readings.iter().enumerate() {
        let mut most = 3 * TICK * (members_before + reading.processes) + outcome.stolen;
        if index + 1 == outcome.readings.len() {
            most += 3 * TICK + reading.cpu_time;
        }
        if reading.uncertainty > most {
            inflated += 1;
        }
        members_before = reading.processes;
    }
    2 * inflated > outcome.readings.len()
}
