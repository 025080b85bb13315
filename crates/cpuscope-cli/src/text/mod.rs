//! Untrusted names and commands as safe text of a known width, and sparklines.

mod commands;
mod names;
mod spark;

pub use commands::{
    Command, command, looks_generated, quoted, shorten_commands, telling_arguments,
};
pub use names::{is_unprintable, pad_left, pad_right, printable, truncate, width};
pub use spark::{sparkline, unicode_ok};
