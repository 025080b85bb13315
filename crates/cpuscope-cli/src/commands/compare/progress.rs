//! Telling a person at a terminal how far a comparison has got.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::messages::say;

const REDRAW_EVERY: Duration = Duration::from_millis(100);
/// Lines that stay on the screen come less often.
const SAY_EVERY: Duration = Duration::from_secs(1);

/// One line that is redrawn, and wiped when dropped.
pub struct Progress {
    is_shown: bool,
    /// The commands write to the terminal too, so each message must be a line of its own.
    is_shared: bool,
    next_at: Instant,
    drawn_columns: usize,
}

impl Progress {
    pub fn new(is_shared: bool) -> Progress {
        let is_shown = io::stderr().is_terminal();
        Progress { is_shown, is_shared, next_at: Instant::now(), drawn_columns: 0 }
    }

    /// `message` gives ASCII, and is called only if it is time to show it.
    pub fn show(&mut self, message: impl FnOnce() -> String) {
        if !self.is_shown || Instant::now() < self.next_at {
            return;
        }
        let message = message();
        if self.is_shared {
            self.next_at = Instant::now() + SAY_EVERY;
            say(message);
            return;
        }
        self.next_at = Instant::now() + REDRAW_EVERY;
        self.drawn_columns = self.drawn_columns.max(message.len());
        // A failure to show progress must not stop the comparison.
        let _ = io::stderr().write_all(format!("\r{message:<0$}", self.drawn_columns).as_bytes());
    }

    pub fn wipe(&mut self) {
        if self.drawn_columns > 0 {
            let _ = write!(io::stderr(), "\r{}\r", " ".repeat(self.drawn_columns));
            self.drawn_columns = 0;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.wipe();
    }
}
