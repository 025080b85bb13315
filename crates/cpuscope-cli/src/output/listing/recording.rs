//! The recording of `top`: the machine as one target, small enough to leave running.

use std::io;

use cpuscope::{By, Error, Usage};

use super::allowance::Allowance;
use crate::facts::machine::{
    Grouping, Machine, children_label, is_busy, program_name, programs_of,
};
use crate::output::Sink;
use crate::output::recorder::Recorder;
use crate::record::{Line, Reading, Row, RowKind, Start, Summary};
use crate::record::{bounded_name, lines_of, tidy_rows};
use crate::summary::Summarizer;

/// The label of the one target.
pub const MACHINE: &str = "machine";

/// Past this many bytes, `…` stands for the rest of a row's arguments.
const MOST_COMMAND_BYTES: usize = 512;

pub struct MachineRecording {
    recorder: Recorder,
    grouping: Grouping,
    keeps_commands: bool,
    allowance: Allowance,
    summarizer: Summarizer,
}

impl MachineRecording {
    pub fn start(
        mut recorder: Recorder,
        start: &Start,
        grouping: Grouping,
        keeps_commands: bool,
    ) -> io::Result<MachineRecording> {
        recorder.line(&Line::Start(start.clone()))?;
        let summarizer = Summarizer::new(Some(start.interval_s));
        let allowance = Allowance::default();
        Ok(MachineRecording { recorder, grouping, keeps_commands, allowance, summarizer })
    }

    /// Records `everyone`, a reading of every process, with its events.
    pub fn add(&mut self, everyone: &Usage) -> io::Result<()> {
        for line in lines_of(MACHINE, everyone, everyone.by()) {
            match line {
                Line::Reading(reading) => self.add_reading(reading, everyone)?,
                // A line for each process would have no bound, so the rows have the arguments.
                Line::Process(_) => {}
                event => self.recorder.line(&event)?,
            }
        }
        Ok(())
    }

    fn add_reading(&mut self, reading: Reading, everyone: &Usage) -> io::Result<()> {
        let reading = if everyone.by() == By::Unit {
            self.allowance.fit(Reading { processes: None, ..reading }, |_| None)
        } else {
            let mut machine = Machine::without_idle(everyone, Grouping::Process);
            if self.grouping == Grouping::Program {
                machine.entries = programs_of(machine.entries.into_iter(), &machine.total);
            }
            let busy: Vec<Usage> = everyone.each_process().take_while(is_busy).collect();
            let describe = |row: &Row| with_origin(row, &busy, self.keeps_commands);
            self.allowance.fit(with_rows(reading, machine), describe)
        };
        self.summarizer.add(&reading);
        self.recorder.line(&Line::Reading(reading))
    }

    /// Ends the recording with its summary, if it has a reading. `failure` is what stopped it early.
    pub fn finish(mut self, failure: Option<&Error>) -> io::Result<Option<Summary>> {
        let Some(mut summary) = self.summarizer.summary() else { return Ok(None) };
        if let Some(error) = failure {
            summary.mark_stopped_early(&error.to_string());
        }
        self.recorder.line(&Line::Summary(summary.clone()))?;
        Ok(Some(summary))
    }
}

/// The row with the origin of the busiest of its processes, which are among `busy`.
fn with_origin(row: &Row, busy: &[Usage], keeps_commands: bool) -> Option<Row> {
    let name_of = |usage: &Usage| {
        let name = bounded_name(usage.name().unwrap_or_default());
        if row.pid.is_some() { name } else { program_name(&name, usage.read_unit().as_deref()) }
    };
    let own = busy.iter().filter(|usage| row.pid.is_none_or(|pid| usage.pid() == Some(pid)));
    let process = match row.kind() {
        RowKind::Named => {
            own.filter(|usage| name_of(usage) == row.label()).max_by_key(|usage| usage.cpu_time())
        }
        // The children were never seen, so the origin is that of the parent that reaped them.
        RowKind::Children => own
            .filter(|usage| children_label(&name_of(usage)) == row.label())
            .max_by_key(|usage| usage.exited_children_time()),
        RowKind::Others | RowKind::Unattributed => None,
    }?;
    // The live list reads arguments for its `$` key even if they are not to be recorded.
    let command = process.command().filter(|words| keeps_commands && !words.is_empty());
    Some(Row {
        user: process.user().map(bounded_name),
        unit: process.read_unit(),
        started_by: process.started_by().map(bounded_name),
        command: command.map(bounded_command),
        ..row.clone()
    })
}

fn bounded_command(words: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut room = MOST_COMMAND_BYTES;
    for word in words {
        if word.len() >= room {
            kept.push(format!("{}…", &word[..word.floor_char_boundary(room)]));
            break;
        }
        room -= word.len() + 1;
        kept.push(word.clone());
    }
    kept
}

/// Makes the library's reading of every process into one of the machine.
fn with_rows(mut reading: Reading, machine: Machine) -> Reading {
    // The library gives the name and the limit of some process, not of the machine.
    reading.pid = None;
    reading.name = None;
    reading.limit_cores = None;
    reading.quota_cores = None;
    reading.percent_of_limit = None;
    if machine.total.cpu_s > reading.cpu_s {
        reading.cpu_s = machine.total.cpu_s;
        reading.uncertainty_s = Some(machine.total.uncertainty_s);
        reading.percent_of_core = reading.percent_of_core_for(reading.cpu_s);
        reading.percent_of_machine =
            Some(reading.percent_of_core / f64::from(cpuscope::cpu_count()));
        reading.user_s = None;
        reading.system_s = None;
    }
    let entries = machine.into_rows();
    let saw_every_process = entries.iter().all(|entry| entry.kind != RowKind::Children);
    let mut rows = Vec::with_capacity(entries.len());
    for entry in entries.iter().filter(|entry| entry.cpu_s > 0.0) {
        let mut row = entry.to_row();
        match (entry.kind, entry.pid) {
            (RowKind::Named, None) => {
                row.count = Some(entry.processes);
                row.count_complete = saw_every_process;
                row.started = Some(entry.started);
            }
            (RowKind::Named, pid) => (row.pid, row.count) = (pid, Some(1)),
            (RowKind::Unattributed, _) => row.estimated_s = entry.cpu_s,
            (_, pid) => row.pid = pid,
        }
        rows.push(row);
    }
    tidy_rows(&mut rows);
    Reading { by: Some(rows), ..reading }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_arguments_are_cut_and_marked() {
        let short = ["xz".to_owned(), "-9".to_owned()];
        assert_eq!(bounded_command(&short), short);
        let cut = bounded_command(&["java".to_owned(), "é".repeat(4000), "Main".to_owned()]);
        assert_eq!(cut, ["java".to_owned(), "é".repeat(253) + "…"]);
    }
}
