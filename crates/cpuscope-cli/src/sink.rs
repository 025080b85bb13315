//! Where lines go.

use crate::record::Line;

/// A consumer of the lines of a measurement, live or replayed from a recording.
pub trait Sink {
    /// Takes the next line. A sink ignores the kinds of line that it has no form for.
    fn line(&mut self, line: &Line) -> std::io::Result<()>;
}
