//! The recording of `top`: the machine as one target, by program, small enough to leave running.

use std::io;

use cpuscope::{Error, Usage};

use super::entries::elsewhere_s;
use crate::output::Sink;
use crate::output::recorder::Recorder;
use crate::record::{Line, OTHERS, Reading, Row, Start, Summary, lines_of, tidy_rows};
use crate::summary::Summarizer;

/// The label of the one target.
pub const MACHINE: &str = "machine";

/// A reading's line is held to this length, which at one a second is 95 MB a day.
const MOST_BYTES: usize = 1100;
/// What a line has besides its reading and named rows: its type, and the row of the others.
const SPARE_BYTES: usize = 100;
/// So many programs are named however long their names are, since they are the answer.
const FEWEST_ROWS: usize = 3;

pub struct MachineRecording {
    recorder: Recorder,
    summarizer: Summarizer,
}

impl MachineRecording {
    pub fn start(mut recorder: Recorder, start: &Start) -> io::Result<MachineRecording> {
        recorder.line(&Line::Start(start.clone()))?;
        Ok(MachineRecording { recorder, summarizer: Summarizer::new(Some(start.interval_s)) })
    }

    /// Records the readings and events that `everyone` gave. No other line is wanted, as one might
    /// hold arguments.
    pub fn add(&mut self, everyone: &Usage) -> io::Result<()> {
        for line in lines_of(MACHINE, everyone, cpuscope::By::Program) {
            match line {
                Line::Reading(mut reading) => {
                    // The library gives the name and the limit of some process, not of the machine.
                    reading.pid = None;
                    reading.name = None;
                    reading.limit_cores = None;
                    reading.quota_cores = None;
                    reading.percent_of_limit = None;
                    if let Some(seconds) = elsewhere_s(everyone) {
                        add_unattributed(&mut reading, seconds);
                    }
                    let reading = shortened(reading);
                    self.summarizer.add(&reading);
                    self.recorder.line(&Line::Reading(reading))?;
                }
                Line::Event(_) => self.recorder.line(&line)?,
                _ => {}
            }
        }
        Ok(())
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

/// Adds time that the kernel counted for the machine, and that no visible process has.
fn add_unattributed(reading: &mut Reading, seconds: f64) {
    reading.cpu_s += seconds;
    reading.percent_of_core = reading.percent_of_core_for(reading.cpu_s);
    reading.percent_of_machine = Some(reading.percent_of_core / f64::from(cpuscope::cpu_count()));
    reading.user_s = None;
    reading.system_s = None;
    let rows = reading.by.get_or_insert_default();
    let added = Row { cpu_s: seconds, estimated_s: seconds, ..Row::default() };
    match rows.iter_mut().find(|row| row.name.is_none()) {
        Some(unattributed) => unattributed.add_other(&added),
        None => rows.push(added),
    }
    tidy_rows(rows);
}

/// Keeps the largest rows that fit in a line, and merges the rest, so that they still add up.
fn shortened(mut reading: Reading) -> Reading {
    let all = reading.by.take().unwrap_or_default();
    let mut bytes = json_bytes(&reading) + SPARE_BYTES;
    let mut rows = Vec::new();
    let mut others = Row { name: Some(OTHERS.into()), ..Row::default() };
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
