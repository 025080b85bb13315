//! The subcommands, one to a file.

pub mod report;
