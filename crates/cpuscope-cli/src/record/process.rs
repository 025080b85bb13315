//! The `process` line, which `--commands` writes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::flags::{is_false, is_true, yes};
use super::rounding::{micros, optional_micros, seconds};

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
    /// The high-water mark of its resident memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_rss_bytes: Option<u64>,
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub peak_rss_complete: bool,
}

impl Process {
    /// `None` if it outlived the recording.
    pub fn wall_s(&self) -> Option<f64> {
        Some(self.end?.duration_since(self.start).as_secs_f64().max(0.0))
    }
}
