//! What the `process` lines of a target say, in bounded memory: its steps, its costliest commands,
//! and the stretches in which it was not parallel.

mod costliest;
mod load;
mod parallelism;
mod steps;
#[cfg(test)]
mod tests;
mod tree;

pub use parallelism::Parallelism;
pub use steps::mean_steps;

use crate::record::{Process, Reading, Step};
use costliest::Costliest;
use load::Load;
use tree::Processes;

#[derive(Clone, Debug, Default)]
pub struct Commands {
    count: u64,
    costliest: Costliest,
    processes: Processes,
    load: Load,
}

impl Commands {
    pub fn add_reading(&mut self, reading: &Reading) {
        self.load.add_reading(reading);
    }

    /// A process must come after the readings of its life.
    pub fn add_process(&mut self, process: &Process) {
        self.count += 1;
        self.costliest.add(process);
        self.processes.add(process);
        self.load.add_process(process);
    }

    /// How many `process` lines there were.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Says that any further processes are those of another run of the same command.
    pub fn end_run(&mut self) {
        self.costliest.end_run();
    }

    /// Adds the costliest commands of one whole run.
    pub fn add_run(&mut self, run: &Commands) {
        run.costliest().iter().for_each(|process| self.costliest.add(process));
        self.end_run();
    }

    /// The largest, in order. Of repeated runs, each command is there once, with its mean.
    pub fn costliest(&self) -> Vec<Process> {
        self.costliest.list()
    }

    /// The top-level commands, longest first. `None` unless the processes of one run are known.
    pub fn steps(&self) -> Option<Vec<Step>> {
        self.is_of_one_run().then(|| steps::of(&self.processes.tree()))
    }

    /// `None` unless the processes of one run are known.
    pub fn parallelism(&self) -> Option<Parallelism> {
        self.is_of_one_run().then(|| Parallelism::of(&self.load, &self.processes))
    }

    fn is_of_one_run(&self) -> bool {
        self.count > 0 && !self.costliest.is_repeated()
    }
}
