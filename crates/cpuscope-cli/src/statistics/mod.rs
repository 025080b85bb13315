//! What repeated runs say about a figure, and about its change from one set of runs to another.
//!
//! `estimate` has the typical value of some runs and its intervals, `scatter` describes the runs
//! themselves, and `stopping` decides when two commands that take turns have run often enough.

mod estimate;
mod scatter;
mod stopping;

pub use crate::record::{Interval, SAME_WITHIN, Verdict};
pub use estimate::{Estimate, Method, trimmed_from_each_end};
pub use scatter::Scatter;
pub use stopping::{FEWEST_TURNS, Stopping};

#[cfg(test)]
mod tests;
