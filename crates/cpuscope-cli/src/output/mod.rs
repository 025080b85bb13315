//! The output formats, one to a file.

pub mod csv;
pub mod json;
pub mod listing;
pub mod raw;
pub mod recorder;
mod sink;
pub mod table;

pub use sink::Sink;

use std::io;

use crate::args::{Format, Output};
use table::{Layout, TableSink};

/// The sink that prints to stdout in the format that `options` ask for. `layout` is for text.
pub fn stdout_sink(options: Output, mut layout: Layout) -> Box<dyn Sink + Send> {
    match options.format.unwrap_or_default() {
        Format::Text => {
            layout.scale = options.scale;
            Box::new(TableSink::new(anstream::stdout(), layout))
        }
        Format::Raw => Box::new(raw::RawSink::new(io::stdout(), options.scale)),
        Format::Csv => Box::new(csv::CsvSink::new(io::stdout())),
        Format::Json => Box::new(json::JsonSink::new(io::stdout())),
    }
}
