//! What cpuscope promises of a tree's total.

use crate::tree::Tree;
use crate::trial::{Mode, Outcome, TRUTH_SLACK};
use std::time::Duration;

/// A process's time is added to its parent's `cutime` just before it has finished exiting. Only
/// the cgroup counts the rest.
const EXIT_TAIL: Duration = Duration::from_micros(500);
/// The longest scheduler tick, and the step in which `/proc` gives times.
const TICK: Duration = Duration::from_millis(10);

/// A process that lives this long is never lost in silence.
const LONGEST_UNSEEN: Duration = Duration::from_millis(40);

/// The CPU time of `tree` that may be missing from a total that says it is complete: that of
/// processes which are too brief to be sure to be seen, and whose time no member is credited with.
pub fn excused(tree: &Tree, mode: Mode, outcome: &Outcome) -> Duration {
    if mode.launched {
        return Duration::ZERO;
    }
    // Nobody can watch while a hypervisor has the CPUs.
    tree.steps.time_at_risk(|risk| risk.visible_for < LONGEST_UNSEEN + outcome.stolen)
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
