//! The library against real processes, on every OS. The loads report their own CPU time, so these
//! tests hold on a busy machine.

#[path = "../support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
#[path = "../support/trial.rs"]
mod trial;

#[cfg(target_os = "linux")]
mod accounting;
mod bad_input;
mod exits;
mod names;
mod one_process;
#[cfg(target_os = "linux")]
mod perf;
mod pid_files;
mod threads;
mod trees;
#[cfg(target_os = "linux")]
mod units;
#[cfg(unix)]
mod unix_trees;
