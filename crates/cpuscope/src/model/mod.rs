//! The arithmetic and the bookkeeping. No OS, no clock, no unsafe.

pub(crate) mod blocked;
pub(crate) mod budget;
pub(crate) mod cpu_time;
pub(crate) mod formula;
pub(crate) mod incomplete;
pub(crate) mod ledger;
pub(crate) mod lineage;
pub(crate) mod pool;
pub(crate) mod process;
pub(crate) mod rows;
pub(crate) mod schedule;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod stopwatch;
pub(crate) mod threads;
pub(crate) mod why;
