//! How much a text shows.

use crate::args::{Rows, Verbose};
use crate::facts::{Folded, Smallest};
use crate::record::Row;
use crate::text;

/// A row with less than this part of the largest is folded away, unless more was asked for.
const SMALLEST_SHARE: f64 = 0.05;
/// Time without a name is left out below this part of the largest row, unless all was asked for.
const SMALLEST_UNATTRIBUTED_SHARE: f64 = 0.01;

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
        Folded::new(rows, self.rows.most, self.smallest(rows))
    }

    /// `rows` come largest first.
    pub fn smallest(self, rows: &[Row]) -> Smallest {
        let largest_s = rows.iter().find(|row| !row.is_others()).map_or(0.0, |row| row.cpu_s);
        let wants_all = self.is_verbose || self.rows.most == usize::MAX;
        let unattributed_s = if wants_all { 0.0 } else { SMALLEST_UNATTRIBUTED_SHARE * largest_s };
        Smallest { row_s: self.least_row_s(largest_s), unattributed_s }
    }

    /// The time below which a row is too small to be shown by itself.
    pub fn least_row_s(self, largest_s: f64) -> f64 {
        let wants_small_rows = self.is_verbose || self.rows.most != Rows::default().most;
        if wants_small_rows { 0.0 } else { SMALLEST_SHARE * largest_s }
    }
}
