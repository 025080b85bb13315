//! How much CPU is this process using? Which thread or child used it, and what held it back?
//!
//! [`measure`] blocks for one reading:
//!
//! ```
//! use std::time::Duration;
//!
//! let usage = cpuscope::measure(std::process::id(), Duration::from_millis(50))?;
//! println!("{:.1}% of a core", usage.percent_of_core());
//! # Ok::<(), cpuscope::Error>(())
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | read a process again and again, without blocking | [`Counter`] |
//! | include its descendants, break the time down, or ask why it is slow | [`CounterBuilder`] |
//! | find processes by name, pid file, user, cgroup, unit or container | [`Target`] |
//! | measure a block of your own code | [`Measuring`] |
//! | start a command and measure all of it | [`Launcher`] |
//! | read several targets on one schedule | [`Sampler`] |
//! | read every process | [`Target::every_process`] |
//! | learn what works on this machine | [`diagnose`] |
//!
//! There is never a false number. What is unknown is `None` or an [`Error`], a total that is
//! known to miss something [says so](Usage::is_complete), every reading has an
//! [uncertainty](Usage::uncertainty), and a reused PID is a different process.
//!
//! The library starts no threads, except in [`Measuring`], a [`Launcher`] and [`diagnose`]. It
//! runs the `id` command for a user who is not in `/etc/passwd`. It installs no signal handlers
//! and changes no settings of its host, except in a [`Launcher`] and in [`Sampler::stop_on_signals`].

#![warn(missing_docs, missing_debug_implementations)]
// The stub backend leaves most of what backends use unused.
#![cfg_attr(not(any(target_os = "linux", target_os = "macos", windows)), allow(dead_code))]

mod builder;
mod check;
mod counter;
mod counter_core;
mod decode;
mod doctor;
mod error;
mod launch;
mod measuring;
mod meter;
mod model;
mod options;
mod pacer;
mod sampler;
mod sys;
mod target;
mod thread_names;
mod total;
mod usage;

#[cfg(test)]
mod scenarios;
#[cfg(test)]
mod testing;

pub use builder::CounterBuilder;
pub use check::Check;
pub use counter::{Counter, measure};
pub use doctor::{cpu_count, diagnose};
pub use error::{Error, ErrorKind};
pub use launch::{Finished, Launched, Launcher};
pub use measuring::Measuring;
pub use model::blocked::{Blocked, Cause};
pub use model::evidence::{Evidence, Pool, Who};
pub use model::findings::{Finding, FindingKind};
pub use model::incomplete::Remedy;
pub use model::quantity::{Quantities, Quantity, TotalRule};
pub use model::rows::{Row, RowKind};
pub use model::runs::ProgramRun;
// The command line shares this list. It is no part of the API.
#[doc(hidden)]
pub use model::wrappers::is_wrapper;
pub use options::{By, Source};
pub use sampler::{Sampler, Stopper};
pub use target::Target;
// The Python package needs these. They are no part of the API.
#[doc(hidden)]
pub use thread_names::{name_thread, name_threads};
pub use total::Total;
pub use usage::{Sample, Usage};

use std::time::Duration;

/// A good window for [`measure`]: 750 ms.
pub const DEFAULT_WINDOW: Duration = Duration::from_millis(750);

/// The time within which [`Counter::usage`] repeats its previous reading: 250 ms.
pub const DEFAULT_MIN_INTERVAL: Duration = Duration::from_millis(250);
