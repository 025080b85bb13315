//! The lines of a recording. They are in a crate of their own, which the Python package uses too.

pub use cpuscope_record::*;
