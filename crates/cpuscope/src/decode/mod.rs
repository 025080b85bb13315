//! Bytes and integers to values. Compiled and tested on every OS.
