//! Between the seconds in a line and the types for time.

use std::time::Duration;

use jiff::Timestamp;

/// `seconds` as a duration, or zero if it is negative, too large or not a number.
pub fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

pub fn window_start(end: Timestamp, window_s: f64) -> Timestamp {
    end.checked_sub(duration(window_s)).unwrap_or(end)
}

/// It is negative if `to` is the earlier.
pub fn seconds_between(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64()
}
