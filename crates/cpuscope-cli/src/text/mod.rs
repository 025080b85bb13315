//! Text for people: safe names, columns, units, sparklines and the "why" sentence.

mod bound;
mod names;
mod spark;
mod units;
mod why;

pub use bound::{Bound, percent_or_more};
pub use names::{is_unprintable, pad_left, pad_right, printable, truncate, width};
pub use spark::{sparkline, unicode_ok};
pub use units::{bytes, cores, count, percent, seconds, uncertainty};
pub use why::Why;
