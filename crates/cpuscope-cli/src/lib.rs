//! The inside of the `cpuscope` command.
//!
//! This library has no stable API: it exists for the binary, its tests and its fuzz targets.
//! Programs should use the `cpuscope` crate.
//!
//! Each module imports only from those above it in this table, and a test holds them to that.
//!
//! | module | job |
//! | --- | --- |
//! | `failure` | exit statuses, and errors that carry one |
//! | `statistics` | means of repeated runs, and their intervals |
//! | `record` | the lines of a recording, and the table of the quantities in them |
//! | `scale` | what 100% means |
//! | `text` | numbers and untrusted names as text |
//! | `messages` | what is said on stderr |
//! | `summary` | many readings of a target as one summary |
//! | `facts` | figures and their marks, thread states and peaks, decided once for every output |
//! | `args` | the options that several commands share |
//! | `doc` | texts for people, and their writers: plain text, Markdown and HTML |
//! | `privilege` | the debug privilege of Windows |
//! | `child` | starting a command for the user |
//! | `output` | the formats that lines are printed in |
//! | `sampling` | opening targets, and the sampling loop |
//! | `report` | reading recordings, and comparing and drawing them |
//! | `serve` | the Prometheus endpoint |
//! | `tui` | the full-screen views |
//! | `commands` | the subcommands, which join the modules above |
//! | `cli` | parsing the command line, and the exit status |
#![doc(hidden)]

pub mod args;
pub mod child;
pub mod cli;
pub mod commands;
pub mod doc;
pub mod facts;
pub mod failure;
pub mod messages;
pub mod output;
pub mod privilege;
pub mod record;
pub mod report;
pub mod sampling;
pub mod scale;
#[cfg(feature = "serve")]
pub mod serve;
pub mod statistics;
pub mod summary;
pub mod text;
pub mod tui;

#[cfg(test)]
mod testing;
