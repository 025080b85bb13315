//! The arithmetic and the bookkeeping. No OS, no clock, no unsafe.

pub(crate) mod blocked;
pub(crate) mod budget;
pub(crate) mod cpu_time;
pub(crate) mod evidence;
pub(crate) mod findings;
pub(crate) mod formula;
pub(crate) mod incomplete;
pub(crate) mod ledger;
pub(crate) mod memory;
pub(crate) mod polling;
pub(crate) mod pool;
pub(crate) mod process;
pub(crate) mod quantity;
pub(crate) mod reconcile;
pub(crate) mod row_book;
pub(crate) mod row_totals;
pub(crate) mod rows;
pub(crate) mod runs;
pub(crate) mod schedule;
pub(crate) mod smoothing;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod sockets;
pub(crate) mod threads;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod units;
pub(crate) mod why;
pub(crate) mod wrappers;
