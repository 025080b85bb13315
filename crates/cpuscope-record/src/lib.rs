//! The lines of a recording. Every output format is made from these.
//!
//! This crate has no stable API: it exists for the `cpuscope` command and the Python package.

mod amounts;
mod causes;
mod finding;
mod flags;
mod from_usage;
mod lines;
mod process;
pub mod python;
pub mod quantities;
pub mod quantity;
mod rounding;
mod rows;
mod sizing;
mod statistics;
mod time;
mod verdict;

pub use amounts::Amounts;
pub use causes::Causes;
pub use finding::findings_of;
pub use from_usage::lines_of;
pub use lines::{Event, EventKind, Line, Listed, MAX_LINE_BYTES, Reading, Start, Summary, VERSION};
pub use process::{Process, Step, bytes_of_words};
pub use rounding::{round_seconds, round_thousandths};
pub use rows::{MAX_ROWS, OTHERS, Row, RowKind, UNATTRIBUTED, bounded_name, tidy_rows};
pub use sizing::{Sizing, Throttling};
pub use statistics::{Comparison, RowSpread, Spread, Statistics};
pub use time::{duration, seconds_between, window_start};
pub use verdict::{Interval, SAME_WITHIN, Verdict};

/// Whether the label of a target is a PID.
pub fn is_pid(target: &str) -> bool {
    target.bytes().all(|byte| byte.is_ascii_digit())
}
