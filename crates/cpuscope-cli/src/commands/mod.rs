//! The subcommands, one to a module.

pub mod completions;
pub mod doctor;
pub mod get;
pub mod report;
pub mod run;
pub mod serve;
pub mod top;
pub mod wait;
pub mod watch;
