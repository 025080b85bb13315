//! Made-up recordings, and the binary to give them to.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{Outcome, cpuscope};

pub const HOSTILE: [&str; 5] = [
    "</script><script>window.pwned=1</script>",
    "<img src=x onerror=window.pwned=1>",
    "<!--<script>]]>&amp;\"'",
    "\u{1b}[2J\u{9b}\u{202e}\u{ffff}\n日本",
    "=1+1",
];

pub fn time(seconds: f64) -> String {
    let micros = 1_767_225_600_000_000 + (seconds * 1e6).round() as i64;
    format!("{:.6}", jiff::Timestamp::from_microsecond(micros).unwrap())
}

pub fn start() -> Value {
    json!({"type": "start", "version": 1, "time": time(0.0), "os": "linux", "cpus": 4,
           "interval_s": 1.0, "targets": ["app"]})
}

/// The one-second reading that ends at `second`.
pub fn reading(second: u32, percent: f64) -> Value {
    json!({"type": "reading", "time": time(second.into()), "target": "app", "pid": 7, "name": "app",
           "processes": 1, "window_s": 1.0, "cpu_s": percent / 100.0, "user_s": percent * 0.0075,
           "system_s": percent * 0.0025, "percent_of_core": percent, "percent_of_machine": percent / 4.0,
           "percent_of_limit": null, "uncertainty_s": 0.001, "rss_bytes": 50 << 20, "source": "clock",
           "complete": true})
}

pub fn with(mut line: Value, changes: Value) -> Value {
    line.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    line
}

/// A reading made of these programs' CPU seconds.
pub fn reading_by(second: u32, rows: &[(&str, f64)]) -> Value {
    let by: Vec<_> = rows
        .iter()
        .map(|(name, cpu_s)| json!({"name": name, "cpu_s": cpu_s, "count": 1}))
        .collect();
    with(reading(second, rows.iter().map(|row| row.1 * 100.0).sum()), json!({"by": by}))
}

pub fn event(second: f64, kind: &str) -> Value {
    json!({"type": "event", "time": time(second), "target": "app", "event": kind})
}

#[derive(Clone, Default)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: Option<u32>,
    pub name: String,
    pub command: Option<Vec<String>>,
    pub start_s: f64,
    pub end_s: Option<f64>,
    pub own_s: f64,
    pub estimated_s: f64,
}

impl Process {
    pub fn line(&self) -> Value {
        json!({"type": "process", "target": "app", "pid": self.pid, "parent_pid": self.parent_pid,
               "name": self.name, "command": self.command, "start": time(self.start_s),
               "end": self.end_s.map(time), "own_s": self.own_s, "estimated_s": self.estimated_s})
    }
}

/// `command` is split at spaces.
pub fn process(pid: u32, parent: u32, life: [f64; 2], command: &str) -> Process {
    let words: Vec<String> = command.split(' ').map(String::from).collect();
    Process {
        pid,
        parent_pid: Some(parent),
        name: words[0].clone(),
        command: Some(words),
        start_s: life[0],
        end_s: Some(life[1]),
        ..Process::default()
    }
}

/// A start line, then these.
pub fn recording(lines: impl IntoIterator<Item = Value>) -> String {
    [start()].into_iter().chain(lines).map(|line| format!("{line}\n")).collect()
}

/// Hostile text in every place that takes text.
pub fn hostile_recording() -> String {
    let all = HOSTILE.concat();
    let texts = json!({"target": all, "name": all, "source": all, "complete": false, "incomplete_reason": all});
    let readings =
        (1..=4).map(|n| with(reading_by(n, &HOSTILE.map(|name| (name, 0.25))), texts.clone()));
    recording(readings).replace("linux", "<b>\\u001b")
}

/// A temporary folder to run `cpuscope report` in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        for (name, text) in files {
            std::fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = cpuscope("report");
        command.args(args.split(' ')).current_dir(self.0.path()).env("LC_ALL", "C");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn report(&self, args: &str) -> Outcome {
        self.pipe(args, b"")
    }

    pub fn pipe(&self, args: &str, input: &[u8]) -> Outcome {
        let mut child = self.command(args).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A refusal may close the pipe first.
            scope.spawn(move || stdin.write_all(input).is_ok());
            child.wait_with_output().unwrap()
        });
        Outcome::from(output)
    }
}

/// `cpuscope report - --format json`.
pub fn summarise(input: impl AsRef<[u8]>) -> Outcome {
    Folder::with(&[]).pipe("- --format json", input.as_ref())
}
