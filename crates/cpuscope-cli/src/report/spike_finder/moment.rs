//! A reading in the little memory that lets two hours of them wait to be judged.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use jiff::Timestamp;

use crate::record::{Reading, Row, window_start};

/// A moment keeps only its largest rows.
const MOST_ROWS: usize = 16;

/// A hash of what a row stands for, which is the same in every reading.
pub type RowKey = u64;

#[derive(Debug)]
pub struct Moment {
    pub start: Timestamp,
    pub length_s: f64,
    /// These three are in percent of core.
    pub percent: f64,
    pub uncertainty: f64,
    /// The most that a program can have used without getting a row.
    pub unlisted: f64,
    pub complete: bool,
    pub parts: Vec<Part>,
}

/// One row of a moment.
#[derive(Debug)]
pub struct Part {
    pub key: RowKey,
    pub cpu_s: f64,
    pub estimated_s: f64,
    /// It has the name and the origin, but its amounts may be those of an earlier reading.
    pub row: Rc<Row>,
}

impl Moment {
    /// Moments share the rows in `known`, to which this adds its own.
    pub fn of(mut reading: Reading, known: &mut HashMap<RowKey, Rc<Row>>) -> Moment {
        let mut rows = reading.by.take().unwrap_or_default();
        let mut others_s: f64 =
            rows.extract_if(.., |row| row.is_others()).map(|row| row.cpu_s).sum();
        if rows.len() > MOST_ROWS {
            rows.sort_by(|a, b| b.cpu_s.total_cmp(&a.cpu_s));
            others_s += rows.drain(MOST_ROWS..).map(|row| row.cpu_s).sum::<f64>();
        }
        let unlisted_s = rows.iter().map(|row| row.cpu_s).fold(others_s, f64::min);
        let mut parts = Vec::with_capacity(rows.len());
        parts.extend(rows.into_iter().map(|row| Part::of(row, known)));
        Moment {
            start: window_start(reading.time, reading.window_s),
            length_s: reading.window_s,
            percent: reading.percent_of_core,
            uncertainty: reading.percent_of_core_for(reading.uncertainty_s.unwrap_or(0.0)),
            unlisted: reading.percent_of_core_for(unlisted_s),
            complete: reading.complete,
            parts,
        }
    }

    pub fn percent_of(&self, part: &Part) -> f64 {
        100.0 * part.cpu_s / self.length_s
    }
}

impl Part {
    fn of(row: Row, known: &mut HashMap<RowKey, Rc<Row>>) -> Part {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let key = hasher.hash_one((row.identity(), row.pid, row.tid));
        let (cpu_s, estimated_s) = (row.cpu_s, row.estimated_s);
        let row = match known.get(&key) {
            Some(earlier) if have_same_origin(earlier, &row) => Rc::clone(earlier),
            _ => {
                let row = Rc::new(row);
                known.insert(key, Rc::clone(&row));
                row
            }
        };
        Part { key, cpu_s, estimated_s, row }
    }
}

fn have_same_origin(a: &Row, b: &Row) -> bool {
    (&a.user, &a.unit, &a.started_by, &a.command) == (&b.user, &b.unit, &b.started_by, &b.command)
}
