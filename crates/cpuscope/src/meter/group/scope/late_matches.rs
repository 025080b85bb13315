//! Processes that came to match a target that is not followed. They are not measured, but a total
//! must not pass for complete while they are busy.

use super::Round;
use super::selector::Selection;
use crate::model::process::ProcessId;
use std::collections::HashMap;
use std::time::Duration;

#[derive(Default)]
pub(super) struct LateMatches {
    /// Each with its time, and that of the children it has reaped, at the previous review.
    known: HashMap<u32, (ProcessId, Duration)>,
}

/// What the late matches used in one round.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LateTime {
    pub of_children: Duration,
    pub of_others: Duration,
}

impl LateMatches {
    pub fn note(&mut self, selection: &Selection, round: &Round) {
        for pid in &selection.dismissed {
            self.known.remove(pid);
        }
        for cached in selection.chosen.iter().filter_map(|&pid| round.cache.get(pid)) {
            let id = cached.info.id;
            if !self.contains(id) && !round.ledger.holds(&cached.info) {
                let is_newborn = round.seen.is_some_and(|seen| cached.generations.born > seen);
                let before =
                    if is_newborn { Duration::ZERO } else { cached.info.time_with_reaped() };
                self.known.insert(id.pid, (id, before));
            }
        }
    }

    pub fn contains(&self, id: ProcessId) -> bool {
        self.known.get(&id.pid).is_some_and(|(known, _)| *known == id)
    }

    pub fn review(&mut self, round: &Round) -> LateTime {
        let mut time = LateTime::default();
        self.known.retain(|&pid, (id, before)| {
            let Some(info) = round.cache.get(pid).map(|cached| &cached.info) else { return false };
            // A tree takes in its descendants, whether they match or not.
            if info.id != *id || round.ledger.holds(info) {
                return false;
            }
            let used = info.time_with_reaped().saturating_sub(*before);
            *before += used;
            if round.ledger.get(info.parent).is_some() {
                time.of_children += used;
            } else {
                time.of_others += used;
            }
            true
        });
        time
    }
}
