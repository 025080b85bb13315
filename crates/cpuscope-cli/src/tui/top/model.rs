//! Every process, tree and program, or every unit, with its recent past.

use std::collections::{HashMap, VecDeque};

use cpuscope::{By, Error};

use crate::facts::machine::{Entry, Grouping, Machine};
use crate::record::RowKind;
use crate::sampling::Round;
use crate::tui::worker;

/// The readings in a sparkline, at most.
pub const KEPT: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    Process(u32),
    /// A program, with its container if it is in one.
    Program(String),
    Unit(String),
}

/// What a row is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub subject: Subject,
    pub kind: RowKind,
}

impl Key {
    fn of(entry: &Entry) -> Key {
        let subject = match entry.pid {
            Some(pid) => Subject::Process(pid),
            None if entry.account.is_some() => Subject::Unit(entry.name.clone()),
            None => Subject::Program(entry.distinct_name()),
        };
        Key { subject, kind: entry.kind }
    }
}

/// Tells a process from a later one with the same PID.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub key: Key,
    first_round: u64,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub identity: Identity,
    pub entry: Entry,
    /// Percent of core, oldest first.
    pub past: VecDeque<f32>,
}

impl Row {
    fn remember(&mut self) {
        if self.past.len() == KEPT {
            self.past.pop_front();
        }
        self.past.push_back(self.entry.rate().value as f32);
    }
}

/// The rows of one grouping.
#[derive(Clone, Debug, Default)]
struct Rows(HashMap<Key, Row>);

impl Rows {
    fn renew(&mut self, entries: Vec<Entry>, round: u64) {
        let mut before = std::mem::take(&mut self.0);
        self.0.reserve(entries.len());
        for entry in entries {
            let key = Key::of(&entry);
            let is_another_process = entry.pid.is_some() && entry.started > 0;
            let mut row = match before.remove(&key) {
                Some(earlier) if !is_another_process => Row { entry, ..earlier },
                _ => {
                    let identity = Identity { key: key.clone(), first_round: round };
                    Row { identity, entry, past: VecDeque::new() }
                }
            };
            row.remember();
            self.0.insert(key, row);
        }
        // Children come in bursts, so their row stays for as long as its sparkline shows one.
        for (key, mut row) in before.into_iter().filter(|(key, _)| key.kind == RowKind::Children) {
            row.entry.cpu_s = 0.0;
            row.remember();
            // A slice has no row of its own.
            let has_parent = row.entry.account.is_some() || self.parent_of(&row.identity).is_some();
            if has_parent && row.past.iter().any(|&it| it > 0.0) {
                self.0.insert(key, row);
            }
        }
    }

    /// The process or program that a row is about, or whose children it is about.
    fn parent_of(&self, identity: &Identity) -> Option<&Row> {
        let key = Key { subject: identity.key.subject.clone(), kind: RowKind::Named };
        // A process that started after the row did has only reused the PID.
        self.0.get(&key).filter(|parent| parent.identity.first_round <= identity.first_round)
    }
}

#[derive(Clone, Debug, Default)]
pub struct TopModel {
    processes: Rows,
    trees: Rows,
    programs: Rows,
    /// A model has either these or the three above.
    units: Rows,
    /// `None` until the first reading.
    pub total: Option<Entry>,
    pub rounds: u64,
    /// Why the list is out of date, if it is.
    pub failure: Option<Error>,
}

impl TopModel {
    pub fn rows(&self, grouping: Grouping) -> impl ExactSizeIterator<Item = &Row> {
        let rows = match grouping {
            Grouping::Process => &self.processes,
            Grouping::Tree => &self.trees,
            Grouping::Program => &self.programs,
            Grouping::Unit => &self.units,
        };
        rows.0.values()
    }

    /// Whether the process of this row is still running.
    pub fn has(&self, identity: &Identity) -> bool {
        self.processes.parent_of(identity).is_some()
    }

    /// Takes the next list, which `list` gives in each grouping.
    pub(super) fn renew(&mut self, list: impl Fn(Grouping) -> Machine) {
        self.rounds += 1;
        let processes = list(Grouping::Process);
        self.total = Some(processes.total.clone());
        self.processes.renew(processes.into_rows(), self.rounds);
        self.trees.renew(list(Grouping::Tree).into_rows(), self.rounds);
        self.programs.renew(list(Grouping::Program).into_rows(), self.rounds);
    }

    fn renew_units(&mut self, list: Machine) {
        self.rounds += 1;
        self.total = Some(list.total.clone());
        self.units.renew(list.into_rows(), self.rounds);
    }
}

impl worker::Model for TopModel {
    fn add_round(&mut self, round: Round) {
        self.failure = round.failed_reads().next().map(|failed| failed.error.clone());
        match round.usages.first() {
            Some(everyone) if everyone.by() == By::Unit => {
                self.renew_units(Machine::of(everyone, Grouping::Unit));
            }
            Some(everyone) => self.renew(|grouping| Machine::of(everyone, grouping)),
            None => {}
        }
    }
}
