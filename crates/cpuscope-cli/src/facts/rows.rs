//! How the rows of a breakdown are named, marked and folded.

use super::figure::Figure;
use super::states::{ThreadState, ThreadStates};
use crate::record::{Row, RowKind};
use crate::text::{printable, truncate};

/// A wait that is a smaller share of a row's time than this, in percent, is ordinary scheduling.
const NOTABLE_WAIT: f64 = 5.0;
const SHORTEST_WAIT_S: f64 = 0.01;

/// So many rows are shown even if they are small, since one alone would say too little.
const FIRST_ROWS: usize = 3;

/// What the rows of a breakdown stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breakdown {
    Thread,
    Pool,
    Process,
    Program,
    Unit,
}

impl Breakdown {
    pub fn of(rows: &[Row]) -> Breakdown {
        if rows.iter().any(|row| row.tid.is_some()) {
            Breakdown::Thread
        } else if rows.iter().any(|row| row.pool) {
            Breakdown::Pool
        } else if rows.iter().any(|row| row.cgroup) {
            Breakdown::Unit
        } else if rows.iter().any(|row| row.pid.is_some()) {
            Breakdown::Process
        } else {
            Breakdown::Program
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Breakdown::Thread => "thread",
            Breakdown::Pool => "pool",
            Breakdown::Process => "process",
            Breakdown::Program => "program",
            Breakdown::Unit => "unit",
        }
    }

    /// Whether a row can stand for several threads or processes. Head their count "seen", since
    /// the briefest may have been missed.
    pub fn has_counts(self) -> bool {
        matches!(self, Breakdown::Pool | Breakdown::Program)
    }
}

/// A row's printable name in at most `columns`, then its thread or process id if it has one.
pub fn row_name(row: &Row, columns: usize) -> String {
    let name = truncate(&printable(row.label()), columns).into_owned();
    match row.id() {
        Some(id) => format!("{name} [{id}]"),
        None => name,
    }
}

pub fn row_time(row: &Row) -> Figure {
    Figure::seconds(row.cpu_s).give_or_take(row.estimated_s)
}

/// What held a row back the most, and its share of the time in which the row's threads had work.
/// Threads that sleep for lack of work are no part of either.
pub fn main_wait(row: &Row) -> Option<(ThreadState, Figure)> {
    let states = ThreadStates::of_row(row, 0.0)?;
    let waits = || states.iter().filter(|(state, _)| state.holds_back());
    let (state, seconds) = waits().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let share = Figure::share(seconds, row.cpu_s + waits().map(|(_, it)| it).sum::<f64>())?;
    (share.value >= NOTABLE_WAIT && seconds >= SHORTEST_WAIT_S).then_some((state, share))
}

/// The times below which the rows of one breakdown are not worth a line.
#[derive(Clone, Copy, Debug)]
pub struct Smallest {
    pub row_s: f64,
    pub unattributed_s: f64,
}

impl Smallest {
    /// Whether a row has no place even among "the rest". One with no time is there only for its
    /// memory, and a trace of time without a name is only the rounding of the others.
    pub fn leaves_out(self, row: &Row) -> bool {
        let is_unattributed = row.kind() == RowKind::Unattributed;
        size_s(row) == 0.0 || (is_unattributed && size_s(row) < self.unattributed_s)
    }

    pub fn folds(self, row: &Row) -> bool {
        size_s(row) == 0.0 || size_s(row) < self.row_s
    }
}

/// The time for which a row ran or was held back.
fn size_s(row: &Row) -> f64 {
    row.cpu_s + row.held_back_s()
}

/// The rows that are shown, and one for all the rest.
#[derive(Debug)]
pub struct Folded<'a> {
    /// Each with its index among all the rows.
    pub shown: Vec<(usize, &'a Row)>,
    /// The sum of the others, with a name like "(75 more)".
    pub rest: Option<Row>,
}

impl Folded<'_> {
    /// Shows at most `most` rows, which must come largest first. After the first few, it shows none
    /// that `smallest` folds. What is far below that is left out.
    pub fn new(rows: &[Row], most: usize, smallest: Smallest) -> Folded<'_> {
        let negligible_s = smallest.row_s / 5.0;
        let mut shown = Vec::new();
        let mut hidden = Vec::new();
        for (index, row) in rows.iter().enumerate().filter(|(_, row)| !smallest.leaves_out(row)) {
            // Time without a name is not hidden among the named rows, unless it is tiny.
            let has_room = match row.kind() {
                RowKind::Unattributed => true,
                RowKind::Others => false,
                RowKind::Named | RowKind::Children => shown.len() < most,
            };
            let is_among_first = shown.len() < FIRST_ROWS && size_s(row) >= negligible_s;
            if has_room && (is_among_first || !smallest.folds(row)) {
                shown.push((index, row));
            } else {
                hidden.push((index, row));
            }
        }
        if hidden.iter().map(|(_, row)| size_s(row)).sum::<f64>() < negligible_s {
            hidden.clear();
        }
        // "(1 more)" would save no line.
        if hidden.len() <= 1 {
            shown.append(&mut hidden);
            return Folded { shown, rest: None };
        }
        let or_more = if hidden.iter().any(|(_, row)| row.is_others()) { "+" } else { "" };
        let mut rest = Row::new(RowKind::Others, &format!("({}{or_more} more)", hidden.len()));
        for (_, row) in hidden {
            rest.add_other(row);
        }
        Folded { shown, rest: Some(rest) }
    }
}
