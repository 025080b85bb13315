//! `get`, `watch`, `run` and `doctor` against real processes. The loads report their own CPU time,
//! so these tests hold on a busy machine.

mod support;
#[path = "../../../cpuscope/tests/support/mod.rs"]
mod truth;

mod bad_input;
#[cfg(target_os = "linux")]
mod cgroups;
#[cfg(target_os = "linux")]
mod faults;
mod get;
#[cfg(target_os = "linux")]
mod namespaces;
mod recordings;
mod run;
#[cfg(target_os = "linux")]
mod stand_in;
#[cfg(target_os = "linux")]
mod stress;
mod targets;
#[cfg(target_os = "linux")]
mod trees;
mod watch;
