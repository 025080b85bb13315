//! How finely numbers and times are written.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

/// Seconds as they are written: to the nanosecond.
pub fn round_seconds(value: f64) -> f64 {
    round(value, 1e9)
}

/// Percentages and cores as they are written: to three decimals.
pub fn round_thousandths(value: f64) -> f64 {
    round(value, 1e3)
}

fn round(value: f64, steps: f64) -> f64 {
    let scaled = value * steps;
    // Adding zero turns -0 into 0.
    if scaled.is_finite() { scaled.round() / steps + 0.0 } else { value }
}

pub(super) fn seconds<S: Serializer>(
    value: &(impl Into<Option<f64>> + Copy),
    to: S,
) -> Result<S::Ok, S::Error> {
    (*value).into().map(round_seconds).serialize(to)
}

pub(super) fn thousandths<S: Serializer>(
    value: &(impl Into<Option<f64>> + Copy),
    to: S,
) -> Result<S::Ok, S::Error> {
    (*value).into().map(round_thousandths).serialize(to)
}

pub(super) fn micros<S: Serializer>(time: &Timestamp, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&format_args!("{time:.6}"))
}

pub(super) fn optional_micros<S: Serializer>(
    time: &Option<Timestamp>,
    to: S,
) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => micros(time, to),
        None => to.serialize_none(),
    }
}
