//! The costliest commands of one run, or on average over several, in bounded memory.

use std::collections::HashMap;

use crate::record::{MAX_ROWS, Process, duration};
use crate::text::looks_generated;

/// Past this many distinct commands in repeated runs, later ones are left out.
const MOST_TOTALS: usize = 16 * MAX_ROWS;

#[derive(Clone, Debug, Default)]
pub struct Costliest {
    /// Those of the latest run, largest first.
    latest: Vec<Process>,
    has_run_ended: bool,
    runs: u32,
    /// The sums over the runs that have ended. The key is a command without its temporary names.
    totals: HashMap<Vec<String>, Total>,
}

#[derive(Clone, Debug)]
struct Total {
    /// The first process that ran the command, with the CPU time of all.
    process: Process,
    wall_s: f64,
}

impl Costliest {
    pub fn add(&mut self, process: &Process) {
        if std::mem::take(&mut self.has_run_ended) {
            self.latest.clear();
        }
        let place = self.latest.partition_point(|other| other.own_s >= process.own_s);
        if place < MAX_ROWS && process.own_s > 0.0 {
            self.latest.insert(place, process.clone());
            self.latest.truncate(MAX_ROWS);
        }
    }

    /// Says that any further processes are those of another run of the same command.
    pub fn end_run(&mut self) {
        self.runs += 1;
        if std::mem::replace(&mut self.has_run_ended, true) {
            return;
        }
        for process in &self.latest {
            let (key, wall_s) = (
                key_of(&process.name, process.command.as_deref()),
                process.wall_s().unwrap_or(0.0),
            );
            if let Some(total) = self.totals.get_mut(&key) {
                total.process.own_s += process.own_s;
                total.process.estimated_s += process.estimated_s;
                total.process.own_complete &= process.own_complete;
                total.wall_s += wall_s;
            } else if self.totals.len() < MOST_TOTALS {
                self.totals.insert(key, Total { process: process.clone(), wall_s });
            }
        }
    }

    pub fn is_repeated(&self) -> bool {
        self.runs > 1
    }

    /// Largest first. Of repeated runs, each command is there once, with its mean times in a run.
    pub fn list(&self) -> Vec<Process> {
        if !self.is_repeated() {
            return self.latest.clone();
        }
        let runs = f64::from(self.runs);
        let mut list = Vec::new();
        for Total { process, wall_s } in self.totals.values() {
            list.push(Process {
                own_s: process.own_s / runs,
                estimated_s: process.estimated_s / runs,
                end: process.end.and(process.start.checked_add(duration(wall_s / runs)).ok()),
                ..process.clone()
            });
        }
        list.sort_by(|a, b| b.own_s.total_cmp(&a.own_s).then_with(|| a.start.cmp(&b.start)));
        list.truncate(MAX_ROWS);
        list
    }
}

/// What a command is known by in every run: its words, but for temporary names.
pub(super) fn key_of(name: &str, command: Option<&[String]>) -> Vec<String> {
    let words = command.into_iter().flatten().filter(|word| !looks_generated(word));
    std::iter::once(name.to_owned()).chain(words.cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_of_repeated_runs_is_listed_once_with_its_mean() {
        let mut costliest = Costliest::default();
        for (temporary, parser_s) in [("/tmp/ccA.s", 1.0), ("/tmp/ccB.s", 3.0)] {
            for (file, own_s) in [("lexer.c", 0.5), ("parser.c", parser_s)] {
                let command = Some(["cc1", file, "-o", temporary].map(String::from).to_vec());
                costliest.add(&Process { command, own_s, ..Process::default() });
            }
            costliest.end_run();
        }
        let told = |it: Process| format!("{} {}", it.command.unwrap()[1], it.own_s);
        let list: Vec<String> = costliest.list().into_iter().map(told).collect();
        assert_eq!(list, ["parser.c 2", "lexer.c 0.5"]);
    }
}
