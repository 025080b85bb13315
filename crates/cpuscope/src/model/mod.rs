//! The arithmetic and the bookkeeping. No OS, no clock, no unsafe.

pub(crate) mod cpu_time;
pub(crate) mod formula;
pub(crate) mod ledger;
pub(crate) mod lineage;
pub(crate) mod miss;
pub(crate) mod process;
pub(crate) mod rows;
pub(crate) mod schedule;
pub(crate) mod threads;
pub(crate) mod why;
