//! Text for people: safe names, columns, units, sparklines and the "why" sentence.

mod bound;
mod commands;
mod markdown;
mod marks;
mod memory;
mod names;
mod spark;
mod units;
mod why;

pub use bound::{Bound, percent_or_more};
pub use commands::{Command, shorten_commands};
pub use markdown::{markdown_cell, markdown_code, markdown_table, markdown_text};
pub use marks::{estimate_sign, row_count, row_seconds, row_sign};
pub use memory::{Memory, MemoryKind};
pub use names::{is_unprintable, pad_left, pad_right, printable, truncate, width};
pub use spark::{sparkline, unicode_ok};
pub use units::{bytes, cores, count, percent, seconds, uncertainty};
pub use why::Why;
