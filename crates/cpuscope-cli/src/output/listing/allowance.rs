//! What a reading of the machine has room for, if a day of them is to stay under 100 MB.

use crate::facts::machine::TINY_CORES;
use crate::record::{Line, OTHERS, Reading, Row, RowKind, tidy_rows};

/// The mean length of a line is held to this, which at one a second is 95 MB a day.
const MEAN_BYTES: usize = 1100;
/// A line is held to this length, unless it draws on the savings.
const USUAL_BYTES: usize = 1000;
/// What short lines leave over is saved, up to this much.
const MOST_SAVED_BYTES: usize = 1 << 16;
/// The notable rows of a line may take one part in this many of the savings.
const LINES_OF_SAVINGS: usize = 64;
/// The length of the row of the others.
const OTHERS_BYTES: usize = 100;
/// This many programs are named however long their names are, since they are the answer.
const FEWEST_ROWS: usize = 3;
/// A row under this many cores can make no spike, so it gets no origin.
const NOTABLE_CORES: f64 = 0.02;

pub struct Allowance {
    saved_bytes: usize,
    /// The rows of the previous line.
    previous: Vec<Row>,
}

impl Default for Allowance {
    fn default() -> Allowance {
        Allowance { saved_bytes: MOST_SAVED_BYTES, previous: Vec::new() }
    }
}

impl Allowance {
    /// Gives the room in the line first to the notable rows, then to their origins, and then to
    /// small rows. The rest are merged, so the rows still add up. `describe` gives a row its origin.
    pub fn fit(&mut self, mut reading: Reading, describe: impl Fn(&Row) -> Option<Row>) -> Reading {
        let window_s = reading.window_s;
        let all = reading.by.replace(Vec::new()).unwrap_or_default();
        let mut bytes = json_bytes(&Line::Reading(reading.clone())) + OTHERS_BYTES;
        let (merged, named): (Vec<Row>, Vec<Row>) = all.into_iter().partition(Row::is_others);
        let mut waiting = named.into_iter().peekable();
        let mut rows = Vec::new();
        let mut add_rows =
            |rows: &mut Vec<Row>, bytes: &mut usize, least_cores: f64, most_bytes| {
                while let Some(row) = waiting.next_if(|row| {
                    let fits = *bytes + json_bytes(row) <= most_bytes;
                    rows.len() < FEWEST_ROWS || (fits && row.cpu_s >= least_cores * window_s)
                }) {
                    *bytes += json_bytes(&row);
                    rows.push(row);
                }
            };
        add_rows(
            &mut rows,
            &mut bytes,
            NOTABLE_CORES,
            USUAL_BYTES + self.saved_bytes / LINES_OF_SAVINGS,
        );

        rows.sort_by(|a, b| self.rise_s(b).total_cmp(&self.rise_s(a)));
        for row in rows.iter_mut().filter(|row| row.cpu_s >= NOTABLE_CORES * window_s) {
            // A rise of a whole core may take all the savings, so small rises cannot use them up.
            let share = (self.rise_s(row) / window_s).clamp(0.0, 1.0);
            let most_bytes = USUAL_BYTES + (share * self.saved_bytes as f64) as usize;
            let Some(described) = describe(row) else { continue };
            let more_bytes = json_bytes(&described) - json_bytes(row);
            if bytes + more_bytes <= most_bytes {
                bytes += more_bytes;
                *row = described;
            }
        }
        add_rows(&mut rows, &mut bytes, TINY_CORES, USUAL_BYTES);

        let mut others = Row::new(RowKind::Others, OTHERS);
        waiting.chain(merged).for_each(|row| others.add_other(&row));
        rows.push(others);
        tidy_rows(&mut rows);
        self.saved_bytes =
            MOST_SAVED_BYTES.min((self.saved_bytes + MEAN_BYTES).saturating_sub(bytes));
        self.previous.clone_from(&rows);
        Reading { by: Some(rows), ..reading }
    }

    /// How much more time the row has than it had in the previous line.
    fn rise_s(&self, row: &Row) -> f64 {
        let is_same = |before: &&Row| before.identity() == row.identity() && before.pid == row.pid;
        row.cpu_s - self.previous.iter().find(is_same).map_or(0.0, |before| before.cpu_s)
    }
}

/// The length of a value in a recording, with the comma or line end that follows it.
fn json_bytes(value: &impl serde::Serialize) -> usize {
    // A recording is in ASCII, where each other unit of UTF-16 takes an escape of six bytes.
    let escaped_length = |c: char| if c.is_ascii() { 1 } else { 6 * c.len_utf16() };
    let json = serde_json::to_string(value).unwrap_or_default();
    1 + if json.is_ascii() { json.len() } else { json.chars().map(escaped_length).sum() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(name: &str, cpu_s: f64) -> Row {
        Row { cpu_s, count: Some(1000), started: Some(1000), ..Row::new(RowKind::Named, name) }
    }

    fn fit(allowance: &mut Allowance, mut rows: Vec<Row>) -> Reading {
        tidy_rows(&mut rows);
        let cpu_s = rows.iter().map(|row| row.cpu_s).sum();
        let reading = Reading::new(jiff::Timestamp::UNIX_EPOCH, "machine", 1.0, cpu_s);
        allowance.fit(Reading { by: Some(rows), ..reading }, |row| {
            let (user, command) = (Some("backup".into()), Some(vec!["x".repeat(500)]));
            Some(Row { user, command, ..row.clone() })
        })
    }

    #[test]
    fn a_restless_machine_stays_under_100_mb_a_day_and_a_newcomer_still_gets_its_origin() {
        const LINES: usize = 2000;
        for name_length in [3, 60] {
            let mut allowance = Allowance::default();
            let rows = |line: usize| -> Vec<Row> {
                let cpu_s = |n: usize| 0.010_000_001 * ((n * 7 + line * 13) % 40) as f64;
                (0..40).map(|n| row(&format!("{n:0name_length$}"), cpu_s(n))).collect()
            };
            let mut bytes = 0;
            for line in 0..LINES {
                let reading = fit(&mut allowance, rows(line));
                let sum: f64 = reading.by.iter().flatten().map(|row| row.cpu_s).sum();
                assert!((sum - reading.cpu_s).abs() < 1e-9);
                bytes += json_bytes(&Line::Reading(reading));
            }
            assert!((bytes - MOST_SAVED_BYTES) * 86_400 / LINES < 99_000_000, "{bytes}");
            let spike = fit(&mut allowance, [rows(LINES), vec![row("xz", 1.0)]].concat());
            assert!(spike.by.unwrap().iter().any(|row| row.label() == "xz" && row.has_origin()));
        }
    }

    #[test]
    fn the_largest_programs_are_named_whatever_it_takes() {
        let rows = (1..9).map(|n| row(&n.to_string().repeat(2000), 1.0)).collect();
        assert_eq!(fit(&mut Allowance::default(), rows).by.unwrap().len(), FEWEST_ROWS + 1);
    }
}
