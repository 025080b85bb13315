//! The inside of the `cpuscope` command.
//!
//! This library has no stable API: it exists for the binary, its tests and its fuzz targets.
//! Programs should use the `cpuscope` crate.
#![doc(hidden)]

pub mod args;
pub mod budget;
pub mod child;
pub mod cli;
pub mod commands;
pub mod condition;
pub mod failure;
pub mod messages;
pub mod output;
pub mod record;
pub mod recorder;
pub mod report;
pub mod serve;
pub mod session;
pub mod sink;
pub mod summary;
pub mod text;
pub mod tui;
