//! What is said on stderr.

use std::fmt::Display;
use std::io::Write;

use crate::text::printable;

/// Prints one line, with control characters spelled out. A failure to write it is ignored.
pub fn say(message: impl Display) {
    let line = format!("cpuscope: {}\n", printable(&format!("{message:#}")));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Says each message only the first time.
#[derive(Debug, Default)]
pub struct Once(Vec<String>);

impl Once {
    pub fn say(&mut self, message: String) {
        self.say_with(message, "");
    }

    /// `detail` follows the message, and may differ each time.
    pub fn say_with(&mut self, message: String, detail: &str) {
        if !self.0.contains(&message) {
            say(format_args!("{message}{detail}"));
            self.0.push(message);
        }
    }
}
