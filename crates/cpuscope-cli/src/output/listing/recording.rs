//! The recording of `top`: the machine as one target, small enough to leave running.

use std::io;

use cpuscope::{Error, Usage};

use crate::facts::machine::{Grouping, Machine};
use crate::output::Sink;
use crate::output::recorder::Recorder;
use crate::record::{Line, OTHERS, Reading, Row, RowKind, Start, Summary, lines_of, tidy_rows};
use crate::summary::Summarizer;

/// The label of the one target.
pub const MACHINE: &str = "machine";

/// A reading's line is held to this length, which at one a second is 95 MB a day.
const MOST_BYTES: usize = 1100;
/// What a line has besides its reading and named rows: its type, and the row of the others.
const SPARE_BYTES: usize = 100;
/// This many programs are named however long their names are, since they are the answer.
const FEWEST_ROWS: usize = 3;

pub struct MachineRecording {
    recorder: Recorder,
    grouping: Grouping,
    keeps_commands: bool,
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
        Ok(MachineRecording { recorder, grouping, keeps_commands, summarizer })
    }

    /// Records `everyone`, a reading of every process, with its events and the processes that ended.
    pub fn add(&mut self, everyone: &Usage) -> io::Result<()> {
        for line in lines_of(MACHINE, everyone, cpuscope::By::None) {
            let Line::Reading(reading) = line else {
                self.add_event_or_process(&line)?;
                continue;
            };
            let machine = Machine::without_idle(everyone, self.grouping);
            let reading = shortened(with_rows(reading, machine));
            self.summarizer.add(&reading);
            self.recorder.line(&Line::Reading(reading))?;
        }
        Ok(())
    }

    fn add_event_or_process(&mut self, line: &Line) -> io::Result<()> {
        match line {
            // The live list reads arguments for its `$` key even if they are not to be recorded.
            Line::Process(process) if !self.keeps_commands || process.own_s == 0.0 => Ok(()),
            _ => self.recorder.line(line),
        }
    }

    /// Ends the recording with the processes that are still running, and with its summary if it
    /// has a reading. `failure` is what stopped it early.
    pub fn finish(
        mut self,
        running: impl Iterator<Item = Line>,
        failure: Option<&Error>,
    ) -> io::Result<Option<Summary>> {
        for line in running {
            self.add_event_or_process(&line)?;
        }
        let Some(mut summary) = self.summarizer.summary() else { return Ok(None) };
        if let Some(error) = failure {
            summary.mark_stopped_early(&error.to_string());
        }
        self.recorder.line(&Line::Summary(summary.clone()))?;
        Ok(Some(summary))
    }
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
        let mut row = Row { cpu_s: entry.cpu_s, ..Row::new(entry.kind, &entry.label()) };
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

/// Keeps the largest rows that fit in a line, and merges the rest, so that they still add up.
fn shortened(mut reading: Reading) -> Reading {
    let all = reading.by.take().unwrap_or_default();
    let mut bytes = json_bytes(&reading) + SPARE_BYTES;
    let mut rows = Vec::new();
    let mut others = Row::new(RowKind::Others, OTHERS);
    for row in all {
        if bytes <= MOST_BYTES && !row.is_others() {
            bytes += json_bytes(&row) + ",".len();
        }
        if !row.is_others() && (bytes <= MOST_BYTES || rows.len() < FEWEST_ROWS) {
            rows.push(row);
        } else {
            others.add_other(&row);
        }
    }
    rows.push(others);
    tidy_rows(&mut rows);
    reading.by = Some(rows);
    reading
}

fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recorded(name_length: usize) -> Reading {
        let row = |n: u32| Row {
            name: Some(format!("{n:0name_length$}")),
            cpu_s: 1.000_000_001 / f64::from(n),
            count: Some(1000),
            started: Some(1000),
            ..Row::default()
        };
        let rows: Vec<Row> = (1..=150).map(row).collect();
        let cpu_s = rows.iter().map(|row| row.cpu_s).sum();
        let reading = Reading::new(jiff::Timestamp::UNIX_EPOCH, MACHINE, 1.0, cpu_s);
        shortened(Reading { by: Some(rows), ..reading })
    }

    #[test]
    fn a_day_of_a_busy_machine_is_under_100_mb_and_its_rows_add_up() {
        for name_length in [3, 15, 60] {
            let reading = recorded(name_length);
            let rows = reading.by.clone().unwrap();
            assert!((rows.iter().map(|row| row.cpu_s).sum::<f64>() - reading.cpu_s).abs() < 1e-9);
            assert!(rows.len() > 4 && rows.iter().any(|row| row.cpu_s == 1.000_000_001));
            assert!(86_400 * (json_bytes(&Line::Reading(reading)) + 1) < 100_000_000);
        }
    }

    #[test]
    fn the_largest_programs_are_named_whatever_it_takes() {
        assert_eq!(recorded(2000).by.unwrap().len(), FEWEST_ROWS + 1);
    }
}
