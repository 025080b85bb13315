//! What the sampling loop hands to a command, and what the command answers.

use std::time::Instant;

use cpuscope::{Error, Usage};

use super::children::BusyChildren;
use crate::record::{EventKind, Line};

/// All that was observed at one deadline, or at the exit of a target. A target is known by its
/// index in the session.
#[derive(Debug)]
pub struct Round {
    pub at: Instant,
    pub observations: Vec<(usize, Observation)>,
    /// What the readings were made from. `top` needs these, to list each process.
    pub usages: Vec<Usage>,
    /// One for each of those whose children were busy, if a hint about that was asked for.
    pub busy_children: Vec<BusyChildren>,
}

impl Round {
    pub fn new(at: Instant, observations: Vec<(usize, Observation)>) -> Round {
        Round { at, observations, usages: Vec::new(), busy_children: Vec::new() }
    }

    pub fn failed_reads(&self) -> impl Iterator<Item = &FailedRead> {
        self.observations.iter().filter_map(|(_, observation)| match observation {
            Observation::Failed(failed) => Some(failed),
            _ => None,
        })
    }
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly all of them are the large one")]
pub enum Observation {
    /// A reading or an event.
    Line(Line),
    /// Nothing matches a followed target just now.
    Absent,
    /// There is no reading this time. The next one that succeeds covers this one's time too.
    Failed(FailedRead),
}

impl Observation {
    pub fn is_exit(&self) -> bool {
        matches!(self, Observation::Line(Line::Event(event)) if event.event == EventKind::Exited)
    }
}

#[derive(Debug)]
pub struct FailedRead {
    pub error: Error,
    /// Whether the read before it succeeded. Only such a failure is worth a message.
    pub is_first: bool,
    /// Whether the session has given up on the target.
    pub is_last: bool,
}

#[cfg(test)]
impl FailedRead {
    /// Its message names PID 0.
    pub fn example(is_first: bool) -> FailedRead {
        FailedRead { error: cpuscope::Counter::new(0).unwrap_err(), is_first, is_last: false }
    }
}

/// What the loop does after a round.
#[derive(Debug)]
pub enum Next {
    Continue,
    /// Goes on, but reads the targets with these indexes no more.
    Without(Vec<usize>),
    Stop,
}
