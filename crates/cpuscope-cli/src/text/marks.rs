//! The marks on the figures of a row: `~` for an estimate, and `>` for a count that may be low.

use super::{Bound, units};
use crate::record::Row;

/// An estimate that is a smaller part of a figure than this cannot change its first digits.
const NOTABLE_ESTIMATE: f64 = 0.005;

/// `~` if a notable part of `total_s` is estimated, and otherwise nothing.
pub fn estimate_sign(total_s: f64, estimated_s: f64) -> &'static str {
    if estimated_s > NOTABLE_ESTIMATE * total_s { "~" } else { "" }
}

/// What goes before any figure that is made from the row's CPU time.
pub fn row_sign(row: &Row) -> &'static str {
    estimate_sign(row.cpu_s, row.estimated_s)
}

/// `1.20 s` or `~1.20 s`.
pub fn row_seconds(row: &Row) -> String {
    format!("{}{}", row_sign(row), units::seconds(row.cpu_s))
}

/// `49`, or `>49` if there may have been more.
pub fn row_count(row: &Row) -> Option<String> {
    let sign = Bound::of(row.count_complete).sign();
    Some(format!("{sign}{}", units::count(row.count?.into())))
}
