//! The output formats, one to a file.

pub mod csv;
pub mod json;
pub mod listing;
pub mod raw;
pub mod summary_csv;
pub mod summary_line;
pub mod summary_text;
pub mod table;
