//! A list of `top` for programs to read: a reading of each process, tree or program.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use cpuscope::Usage;

use super::Grouping;
use crate::output::Sink;
use crate::record::{Line, Reading};

/// Gives `sink` the readings, busiest first.
pub fn write(everyone: &Usage, grouping: Grouping, sink: &mut dyn Sink) -> io::Result<()> {
    match grouping {
        Grouping::Process => write_processes(|| everyone.each_process(), sink),
        Grouping::Tree => write_processes(|| everyone.each_tree(), sink),
        Grouping::Program => {
            for reading in of_programs(everyone) {
                sink.line(&Line::Reading(reading))?;
            }
            Ok(())
        }
    }
}

/// Writes the busy processes in order, and then the idle ones as they come. Nearly all are idle,
/// so going through `all` twice is cheaper than collecting and sorting it.
fn write_processes<I: Iterator<Item = Usage>>(
    all: impl Fn() -> I,
    sink: &mut dyn Sink,
) -> io::Result<()> {
    let is_idle = |usage: &Usage| usage.cpu_time().is_zero();
    let mut busy: Vec<Usage> = all().filter(|usage| !is_idle(usage)).collect();
    busy.sort_unstable_by_key(|usage| (Reverse(usage.cpu_time()), usage.pid()));
    for usage in busy.into_iter().chain(all().filter(is_idle)) {
        let label = usage.pid().unwrap_or_default().to_string();
        sink.line(&Line::Reading(reading_of(&label, &usage)))?;
    }
    Ok(())
}

/// Nearly every process has had no children, and its line is spared the key.
fn reading_of(label: &str, usage: &Usage) -> Reading {
    let exited = usage.exited_children_time().filter(|time| !time.is_zero());
    Reading {
        exited_children_s: exited.map(|time| time.as_secs_f64()),
        ..Reading::from_usage(label, usage, cpuscope::By::None)
    }
}

/// Each has the name of its program as its target.
fn of_programs(everyone: &Usage) -> Vec<Reading> {
    let mut programs: BTreeMap<String, Reading> = BTreeMap::new();
    for process in everyone.each_process() {
        let name = process.name().unwrap_or_default();
        let reading = reading_of(name, &process);
        if let Some(program) = programs.get_mut(name) {
            add(program, reading);
        } else {
            programs.insert(name.to_owned(), reading);
        }
    }
    let mut readings: Vec<Reading> = programs.into_values().collect();
    readings.sort_by(|a, b| b.cpu_s.total_cmp(&a.cpu_s));
    readings
}

/// Adds the reading of another process, over the same window.
fn add(program: &mut Reading, process: Reading) {
    fn sum<T: std::ops::Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
        Some(a? + b?)
    }
    program.pid = None;
    program.processes = sum(program.processes, process.processes);
    program.cpu_s += process.cpu_s;
    program.user_s = sum(program.user_s, process.user_s);
    program.system_s = sum(program.system_s, process.system_s);
    program.percent_of_core += process.percent_of_core;
    program.percent_of_machine = sum(program.percent_of_machine, process.percent_of_machine);
    program.uncertainty_s = sum(program.uncertainty_s, process.uncertainty_s);
    program.rss_bytes = sum(program.rss_bytes, process.rss_bytes);
    if let Some(exited_s) = process.exited_children_s {
        *program.exited_children_s.get_or_insert_default() += exited_s;
    }
    if !process.complete {
        program.complete = false;
        program.incomplete_reason = process.incomplete_reason;
    }
}
