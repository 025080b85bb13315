//! What every format of a stream of lines has in common.

use std::io;

use crate::record::Line;

/// A consumer of the lines of a measurement.
pub trait Sink {
    /// Takes the next line. A sink ignores the types of line that it has no form for.
    fn line(&mut self, line: &Line) -> io::Result<()>;
}
