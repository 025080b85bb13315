//! Every process, with its recent past.

use std::collections::{HashMap, VecDeque};

use cpuscope::{Error, Usage};

use crate::sampling::Round;
use crate::tui::worker;

/// The readings in a sparkline, at most.
pub const KEPT: usize = 60;

/// A process alone, or with its descendants.
#[derive(Clone, Debug, Default)]
pub struct Figures {
    pub percent_of_core: f64,
    pub percent_of_machine: f64,
    pub complete: bool,
    pub rss_bytes: Option<u64>,
    pub processes: u32,
    /// Percent of core, oldest first.
    pub past: VecDeque<f32>,
}

impl Figures {
    fn add(&mut self, usage: &Usage) {
        self.percent_of_core = usage.percent_of_core();
        self.percent_of_machine = usage.percent_of_machine();
        self.complete = usage.is_complete();
        self.rss_bytes = usage.rss_bytes();
        self.processes = usage.processes();
        if self.past.len() == KEPT {
            self.past.pop_front();
        }
        self.past.push_back(self.percent_of_core as f32);
    }
}

/// Tells a process from a later one with the same PID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub pid: u32,
    first_round: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub identity: Identity,
    pub name: String,
    pub alone: Figures,
    pub tree: Figures,
    last_round: u64,
}

impl Process {
    pub fn figures(&self, tree: bool) -> &Figures {
        if tree { &self.tree } else { &self.alone }
    }
}

#[derive(Clone, Debug, Default)]
pub struct TopModel {
    pub processes: HashMap<u32, Process>,
    pub rounds: u64,
    /// Why the list is out of date, if it is.
    pub failure: Option<Error>,
}

impl TopModel {
    pub fn has(&self, identity: Identity) -> bool {
        self.processes.get(&identity.pid).is_some_and(|process| process.identity == identity)
    }
}

impl worker::Model for TopModel {
    fn add_round(&mut self, round: Round) {
        self.failure = round.failed_reads().next().map(|failed| failed.error.clone());
        let Some(everyone) = round.usages.first() else { return };
        self.rounds += 1;
        for (alone, tree) in everyone.each_process().zip(everyone.each_tree()) {
            let Some(pid) = alone.pid() else { continue };
            let process = self.processes.entry(pid).or_default();
            if process.last_round == 0 || alone.is_new() {
                let identity = Identity { pid, first_round: self.rounds };
                *process = Process { identity, ..Process::default() };
            }
            alone.name().unwrap_or_default().clone_into(&mut process.name);
            process.alone.add(&alone);
            process.tree.add(&tree);
            process.last_round = self.rounds;
        }
        self.processes.retain(|_, process| process.last_round == self.rounds);
    }
}

#[cfg(test)]
impl TopModel {
    /// Adds a process whose tree uses twice what it does, on a machine with four CPUs.
    pub fn invent(&mut self, pid: u32, name: &str, past: &[f32]) {
        let figures = |factor: f32| Figures {
            percent_of_core: f64::from(past[past.len() - 1] * factor),
            percent_of_machine: f64::from(past[past.len() - 1] * factor / 4.0),
            complete: true,
            rss_bytes: Some(1 << 20),
            processes: factor as u32,
            past: past.iter().map(|percent| percent * factor).collect(),
        };
        self.rounds += 1;
        let identity = Identity { pid, first_round: self.rounds };
        let (alone, tree) = (figures(1.0), figures(2.0));
        self.processes
            .insert(pid, Process { identity, name: name.into(), alone, tree, last_round: 1 });
    }
}
