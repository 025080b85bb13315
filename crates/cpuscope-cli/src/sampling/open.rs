//! Opening the targets of a command line.

use std::time::Duration;

use anyhow::Result;
use cpuscope::{By, Counter, ErrorKind};

use super::children::ChildrenWatch;
use super::{Session, hints};
use crate::args::{Detail, Reach, TargetArg};
use crate::failure::{Failure, status_for};
use crate::messages::Once;

/// Whether a target was running when it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Running,
    /// It is followed, and nothing matches it yet.
    Absent,
    /// It could not be read, or it exists but has no process. The first round tells more.
    Unknown,
}

/// The targets that could be opened. The first three lists are in step.
#[derive(Debug, Default)]
pub struct Opened {
    pub targets: Vec<TargetArg>,
    pub counters: Vec<Counter>,
    pub presences: Vec<Presence>,
    /// Why each of the other targets could not be opened.
    pub failures: Vec<Failure>,
    /// Empty unless a hint about children was asked for.
    children: Vec<ChildrenWatch>,
    /// The labels of the targets that hold all their descendants.
    trees: Vec<String>,
    by: By,
}

impl Opened {
    pub fn new(targets: &[TargetArg], reach: Reach, detail: Detail) -> Opened {
        let mut opened = Opened { by: detail.breakdown(), ..Opened::default() };
        for target in targets {
            // With no minimum interval, `presence_of` gets a reading at once.
            match detail.builder(&target.target, reach).min_interval(Duration::ZERO).build() {
                Ok(mut counter) => {
                    // A target that is not followed can be opened only while it is running.
                    let is_followed = target.is_followed(reach);
                    let presence =
                        if is_followed { presence_of(&mut counter) } else { Presence::Running };
                    opened.targets.push(target.clone());
                    opened.counters.push(counter);
                    opened.presences.push(presence);
                    if target.is_whole_tree(reach) {
                        opened.trees.push(target.label.clone());
                    }
                    if detail.has_children_hint {
                        opened.children.push(ChildrenWatch::new(target, reach));
                    }
                }
                Err(error) => {
                    let message = match hints::for_opening(error.kind(), target, reach, detail) {
                        Some(hint) => format!("{error}; {hint}"),
                        None => error.to_string(),
                    };
                    opened.failures.push(Failure::new(status_for(error.kind()), message));
                }
            }
        }
        opened
    }

    /// The names of the targets' processes, where they have one.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.counters.iter().filter_map(Counter::name)
    }

    /// What the user should be told: first the failures, and then the library's warnings.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let warnings = self.counters.iter().zip(&self.targets).flat_map(|(counter, target)| {
            counter.warnings().iter().map(|warning| hints::complete_warning(warning, target))
        });
        self.failures.iter().map(Failure::to_string).chain(warnings)
    }

    pub fn say_problems(&self) {
        let mut once = Once::default();
        for problem in self.problems() {
            once.say(problem);
        }
    }

    /// The exit status of the first failure, or 0 if there is none.
    pub fn status(&self) -> u8 {
        self.failures.first().map_or(0, Failure::status)
    }

    pub fn start(self, interval: Duration) -> Result<Session> {
        let labels = self.targets.into_iter().map(|target| target.label).collect();
        let mut session = Session::new(labels, self.counters, interval, self.by)?;
        session.start.trees = self.trees;
        session.watch_children(self.children);
        Ok(session)
    }
}

/// Asks by taking a reading. That loses nothing, as a session starts from new baselines.
fn presence_of(counter: &mut Counter) -> Presence {
    match counter.usage() {
        Ok(Some(usage)) if usage.is_final() => Presence::Absent,
        Ok(Some(usage)) if usage.processes() > 0 => Presence::Running,
        Err(error) if error.kind() == ErrorKind::NotFound => Presence::Absent,
        _ => Presence::Unknown,
    }
}
