//! What `--commands` writes: the `process` line, and the steps of a summary.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::flags::{is_false, is_true, yes};
use super::rounding::{micros, optional_micros, seconds};
use super::time::seconds_between;

/// One program's life in one process. An `exec` ends it and starts another with the same PID.
///
/// It follows the reading in whose window it ended, or the last reading if it never did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub target: String,
    pub pid: u32,
    pub parent_pid: Option<u32>,
    pub name: String,
    /// The arguments, with the program first. `None` if it ended before they could be read.
    pub command: Option<Vec<String>>,
    /// Whether the arguments were so long that `…` stands for their middle.
    #[serde(default, skip_serializing_if = "is_false")]
    pub command_cut: bool,
    /// It may be before the start of the recording.
    #[serde(serialize_with = "micros")]
    pub start: Timestamp,
    /// `None` if it outlived the recording.
    #[serde(serialize_with = "optional_micros")]
    pub end: Option<Timestamp>,
    /// Its CPU time within the recording, without that of its children.
    #[serde(serialize_with = "seconds")]
    pub own_s: f64,
    /// How much of `own_s` is an estimate.
    #[serde(default, serialize_with = "seconds")]
    pub estimated_s: f64,
    /// False if `own_s` is only a lower bound.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub own_complete: bool,
    /// The CPU time of its children that were too brief to get a line of their own.
    #[serde(default, serialize_with = "seconds", skip_serializing_if = "is_zero")]
    pub unseen_children_s: f64,
    /// About how long it was runnable without a CPU. It is known only of a single thread on Linux.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub waiting_s: Option<f64>,
    /// The high-water mark of its resident memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_rss_bytes: Option<u64>,
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub peak_rss_complete: bool,
}

impl Process {
    /// `None` if it outlived the recording.
    pub fn wall_s(&self) -> Option<f64> {
        Some(seconds_between(self.start, self.end?).max(0.0))
    }
}

/// A top-level command of a job, together with its descendants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub command: Option<Vec<String>>,
    pub pid: u32,
    #[serde(serialize_with = "micros")]
    pub start: Timestamp,
    /// `None` if it outlived the recording.
    #[serde(serialize_with = "optional_micros")]
    pub end: Option<Timestamp>,
    #[serde(serialize_with = "seconds")]
    pub cpu_s: f64,
    /// False if `cpu_s` is only a lower bound.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub cpu_complete: bool,
    /// The sum over those of its processes whose waiting is known.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub waiting_s: Option<f64>,
    /// The high-water mark of its largest process.
    pub peak_rss_bytes: Option<u64>,
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub peak_rss_complete: bool,
}

impl Step {
    /// `None` if it outlived the recording.
    pub fn wall_s(&self) -> Option<f64> {
        Some(seconds_between(self.start, self.end?).max(0.0))
    }
}

/// About how much memory the words of a command take, each being an allocation of its own.
pub fn bytes_of_words(words: Option<&[String]>) -> usize {
    words.unwrap_or_default().iter().map(|word| 2 * size_of::<String>() + word.len()).sum()
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}
