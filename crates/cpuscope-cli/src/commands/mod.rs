//! The subcommands, one to a module.

pub mod compare;
pub mod completions;
pub mod doctor;
pub mod for_python;
pub mod get;
pub mod report;
pub mod run;
#[cfg_attr(not(feature = "serve"), path = "serve_left_out.rs")]
pub mod serve;
pub mod top;
pub mod wait;
pub mod watch;
pub mod why;
