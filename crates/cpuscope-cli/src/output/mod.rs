//! The output formats, one to a file.

pub mod csv;
pub mod json;
pub mod summary_text;
