//! A line on the terminal while a long file is read.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use crate::facts::Figure;

const QUIET_FOR: Duration = Duration::from_millis(400);
const REDRAW_EVERY: Duration = Duration::from_millis(100);

/// Counts the bytes read through it, and wipes its line when dropped.
pub struct Progress<R, W: Write> {
    source: R,
    terminal: W,
    total_bytes: Option<u64>,
    read_bytes: u64,
    next_draw: Instant,
    drawn_columns: usize,
}

impl<R, W: Write> Progress<R, W> {
    pub fn new(source: R, total_bytes: Option<u64>, terminal: W) -> Progress<R, W> {
        let next_draw = Instant::now() + QUIET_FOR;
        Progress { source, terminal, total_bytes, read_bytes: 0, next_draw, drawn_columns: 0 }
    }

    fn draw(&mut self) {
        let read = Figure::bytes(self.read_bytes);
        // A file that is still being written outgrows its first size.
        let line = match self.total_bytes.filter(|&total| total >= self.read_bytes.max(1)) {
            Some(total) => format!(
                "reading: {read} of {} ({}%)",
                Figure::bytes(total),
                100 * self.read_bytes / total
            ),
            None => format!("reading: {read}"),
        };
        self.drawn_columns = self.drawn_columns.max(line.len());
        // A failure to show progress must not stop the report.
        let _ = self.terminal.write_all(format!("\r{line:<0$}", self.drawn_columns).as_bytes());
    }
}

impl<R: Read, W: Write> Read for Progress<R, W> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(out)?;
        self.read_bytes += length as u64;
        let now = Instant::now();
        if now >= self.next_draw {
            self.next_draw = now + REDRAW_EVERY;
            self.draw();
        }
        Ok(length)
    }
}

impl<R, W: Write> Drop for Progress<R, W> {
    fn drop(&mut self) {
        if self.drawn_columns > 0 {
            let _ = write!(self.terminal, "\r{}\r", " ".repeat(self.drawn_columns));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_work_is_shown_and_then_wiped() {
        let mut terminal = Vec::new();
        let mut progress = Progress::new(io::repeat(0), Some(400), &mut terminal);
        progress.next_draw = Instant::now();
        progress.read_exact(&mut [0; 100]).unwrap();
        drop(progress);
        let line = "reading: 100 B of 400 B (25%)";
        assert_eq!(
            String::from_utf8(terminal).unwrap(),
            format!("\r{line}\r{}\r", " ".repeat(line.len()))
        );
    }
}
