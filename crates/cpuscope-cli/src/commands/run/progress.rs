//! Telling a person at a terminal how far repeated runs have got.
//!
//! The command shares the terminal, so each message is a line of its own and nothing is redrawn.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use crate::facts::Figure;
use crate::messages::say;
use crate::record::Summary;

/// Brief runs would otherwise fill the screen.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Progress {
    warmups: u32,
    warmups_begun: u32,
    runs: u64,
    is_shown: bool,
    last_said: Option<Instant>,
}

impl Progress {
    pub fn new(warmups: u32, repeat: Option<u64>) -> Progress {
        let runs = repeat.unwrap_or(1);
        let is_shown = (warmups > 0 || runs > 1) && io::stderr().is_terminal();
        Progress { warmups, warmups_begun: 0, runs, is_shown, last_said: None }
    }

    pub fn next_warmup(&mut self) {
        self.warmups_begun += 1;
        self.say(format!("warm-up {} of {}", self.warmups_begun, self.warmups));
    }

    pub fn next_run(&mut self, done: &[Summary]) {
        let mut message = format!("run {} of {}", done.len() + 1, self.runs);
        if !done.is_empty() {
            let wall_s = done.iter().map(|run| run.duration_s).sum::<f64>() / done.len() as f64;
            let left_s = wall_s * (self.runs as f64 - done.len() as f64);
            message += &format!(", about {} to go", Figure::seconds(left_s));
        }
        self.say(message);
    }

    fn say(&mut self, message: String) {
        if self.is_shown && self.last_said.is_none_or(|at| at.elapsed() >= SHORTEST_PAUSE) {
            self.last_said = Some(Instant::now());
            say(message);
        }
    }
}
