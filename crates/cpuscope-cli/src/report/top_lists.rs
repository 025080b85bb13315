//! The lists that `top` prints to a pipe, as the readings of one target.
//!
//! Such a stream has a reading of every process or program, and a summary of each would fill
//! thousands of lines. It is known by having no start line, and by beginning with several readings
//! that end at the very same time.

use crate::record::{Line, Reading, Row, is_pid, tidy_rows};

const TARGET: &str = "the listed processes";
/// A list has at least a shell, `top` itself and what reads its output.
const SHORTEST_LIST: usize = 3;
/// No machine has more processes, so a longer list is cut here, which bounds the memory.
const LONGEST_LIST: usize = 1 << 18;

#[derive(Debug, Default)]
pub struct TopLists {
    /// `None` until the first list, or some other line, has shown what the file is.
    is_top: Option<bool>,
    list: Vec<Reading>,
}

impl TopLists {
    /// Takes a line, and gives those that are ready to be collected.
    pub fn add(&mut self, line: Line) -> Vec<Line> {
        match line {
            Line::Reading(reading) if self.is_top != Some(false) => {
                let is_same_list = self.list.last().is_none_or(|last| last.time == reading.time);
                let mut ready = Vec::new();
                if !is_same_list || self.list.len() == LONGEST_LIST {
                    ready = self.end_list();
                }
                if self.is_top == Some(false) {
                    ready.push(Line::Reading(reading));
                } else {
                    self.list.push(reading);
                }
                ready
            }
            other => {
                let mut ready = self.end_list();
                if matches!(other, Line::Start(_)) {
                    self.is_top = Some(false);
                }
                ready.push(other);
                ready
            }
        }
    }

    /// Gives the lines that are still held.
    pub fn end_list(&mut self) -> Vec<Line> {
        let list = std::mem::take(&mut self.list);
        // The trees of `top --tree` hold one another, so they cannot be added up.
        let is_tree = |reading: &Reading| is_pid(&reading.target) && reading.processes > Some(1);
        let can_be_summed = list.len() >= SHORTEST_LIST && !list.iter().any(is_tree);
        if *self.is_top.get_or_insert(can_be_summed) {
            sum(&list).map(Line::Reading).into_iter().collect()
        } else {
            list.into_iter().map(Line::Reading).collect()
        }
    }
}

fn sum(list: &[Reading]) -> Option<Reading> {
    let mut rows = Vec::new();
    for reading in list {
        let name = reading.name.as_ref().unwrap_or(&reading.target);
        let (cpu_s, count, pid) = (reading.cpu_s, reading.processes, reading.pid);
        let pid = if is_pid(&reading.target) { pid } else { None };
        if cpu_s > 0.0 {
            rows.push(Row { name: Some(name.clone()), cpu_s, count, pid, ..Row::default() });
        }
        if let Some(cpu_s) = reading.exited_children_s {
            rows.push(Row { name: Some(format!("(children of {name})")), cpu_s, ..Row::default() });
        }
    }
    let longest = list.iter().max_by(|a, b| a.window_s.total_cmp(&b.window_s))?;
    let cpu_s = rows.iter().map(|row| row.cpu_s).sum::<f64>() + 0.0;
    let mut total = Reading::new(longest.time, TARGET, longest.window_s.max(1e-9), cpu_s);
    if let Some(busy) = list.iter().find(|reading| reading.percent_of_core > 0.0) {
        let share = |percent: f64| percent * total.percent_of_core / busy.percent_of_core;
        total.percent_of_machine = busy.percent_of_machine.map(share);
    }
    if let Some(incomplete) = list.iter().find(|reading| !reading.complete) {
        total.complete = false;
        total.incomplete_reason.clone_from(&incomplete.incomplete_reason);
    }
    let busy = list.iter().filter(|reading| reading.cpu_s > 0.0);
    total.uncertainty_s = busy.map(|reading| reading.uncertainty_s).sum();
    tidy_rows(&mut rows);
    total.by = Some(rows);
    Some(total)
}
