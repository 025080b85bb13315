//! Text for people: safe names, columns, units, sparklines and the "why" sentence.

mod names;
mod spark;
mod units;
mod why;

pub use names::{is_unprintable, pad_left, pad_right, printable, truncate, width};
pub use spark::{sparkline, unicode_ok};
pub use units::{bytes, cores, count, percent, percent_or_more, seconds, uncertainty};
pub use why::Why;
