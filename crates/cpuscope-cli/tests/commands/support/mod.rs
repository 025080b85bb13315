//! What the tests share. Most tests need only what this module exports. The public submodules
//! each serve one command.

#![allow(dead_code, reason = "some of it serves only the tests of one OS")]

mod background;
#[cfg(unix)]
pub mod browser;
#[cfg(target_os = "linux")]
pub mod cgroup;
mod command;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
pub mod pane;
mod readings;
pub mod report;
pub mod serve;
mod watch;

pub use crate::truth::{Truth, ms, sources, unique, until};
#[cfg(target_os = "linux")]
pub use crate::truth::{pin, state};
pub use background::*;
pub use command::*;
#[cfg(target_os = "linux")]
pub use namespaces::*;
pub use readings::*;
pub use watch::*;

/// [`until`] `look` finds something, which is returned.
#[track_caller]
pub fn until_some<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let mut found = None;
    until(what, || {
        found = look();
        found.is_some()
    });
    found.unwrap()
}
