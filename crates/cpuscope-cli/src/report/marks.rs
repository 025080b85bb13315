//! The marks on figures that are not plain measurements, and the sentences that explain them.

use crate::facts::{Figure, Mark};
use crate::record::Row;

pub const ESTIMATE: &str = "~ marks time that is partly an estimate.";
pub const UNSEEN_CHILDREN: &str =
    "(children of NAME) is the time of processes that ended unseen, which the other rows may lack.";

pub fn is_estimated(cpu_s: f64, estimated_s: f64) -> bool {
    Figure::seconds(cpu_s).give_or_take(estimated_s).mark() == Mark::Estimate
}

pub fn is_unseen_children(row: &Row) -> bool {
    row.name.is_some() && row.is_unseen()
}

/// The sentences for the times of these rows.
pub fn of_times(rows: &[Row]) -> Vec<String> {
    let mut sentences = Vec::new();
    if rows.iter().any(|row| is_estimated(row.cpu_s, row.estimated_s)) {
        sentences.push(ESTIMATE.to_owned());
    }
    if rows.iter().any(is_unseen_children) {
        sentences.push(UNSEEN_CHILDREN.to_owned());
    }
    sentences
}
