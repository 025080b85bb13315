//! How much a text shows.

use crate::args::{Rows, Verbose};
use crate::facts::Folded;
use crate::record::Row;
use crate::text;

/// A row with less than this part of the largest is folded away, unless more was asked for.
const SMALLEST_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub rows: Rows,
    pub is_verbose: bool,
    /// Whether characters beyond ASCII can be shown.
    pub unicode: bool,
}

impl Style {
    pub fn for_terminal(rows: Rows, verbose: Verbose) -> Style {
        Style { rows, is_verbose: verbose.is_on, unicode: text::unicode_ok() }
    }

    /// The rows to show, of `rows` that come largest first.
    pub fn fold(self, rows: &[Row]) -> Folded<'_> {
        let largest_s = rows.iter().find(|row| !row.is_others()).map_or(0.0, |row| row.cpu_s);
        Folded::new(rows, self.rows.most, self.least_row_s(largest_s))
    }

    /// The time below which a row is too small to be shown by itself.
    pub fn least_row_s(self, largest_s: f64) -> f64 {
        let wants_small_rows = self.is_verbose || self.rows.most != Rows::default().most;
        if wants_small_rows { 0.0 } else { SMALLEST_SHARE * largest_s }
    }
}
