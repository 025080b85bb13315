//! Bytes and integers to values. Compiled and tested on every OS.

#[cfg_attr(not(windows), allow(dead_code))]
pub(crate) mod windows;
#[cfg_attr(not(windows), allow(dead_code))]
pub(crate) mod windows_cycles;
#[cfg_attr(not(windows), allow(dead_code))]
pub(crate) mod windows_snapshot;
