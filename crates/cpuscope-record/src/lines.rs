//! The types of line in the JSON Lines format.
//!
//! Keys are kept for ever. An unknown value is `None`, written as `null` or left out.

use cpuscope::Evidence;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::amounts::Amounts;
use super::finding::Finding;
use super::flags::{is_false, is_true, yes};
use super::rounding::{micros, optional_micros, seconds, thousandths};
use super::{Causes, Process, Row, Statistics, Step};

/// The format version that this build writes, and the newest that it reads.
pub const VERSION: u32 = 1;

/// No line is longer than this. A longer one is neither written nor read.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// A new type of line needs a variant here, and an entry in [`Line::parser`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Line {
    Start(Start),
    Reading(Reading),
    Event(Event),
    Summary(Summary),
    Process(Process),
    Statistics(Statistics),
}

type Parser = fn(&str) -> serde_json::Result<Line>;

impl Line {
    /// What parses a line with this `type`, or `None` if this release does not know the type.
    ///
    /// Parsing straight into the struct is faster than through the tagged enum, which first
    /// copies the line into a tree, and its errors keep their column.
    pub fn parser(line_type: &str) -> Option<Parser> {
        Some(match line_type {
            "start" => |json| serde_json::from_str(json).map(Line::Start),
            "reading" => |json| serde_json::from_str(json).map(Line::Reading),
            "event" => |json| serde_json::from_str(json).map(Line::Event),
            "summary" => |json| serde_json::from_str(json).map(Line::Summary),
            "process" => |json| serde_json::from_str(json).map(Line::Process),
            "statistics" => |json| serde_json::from_str(json).map(Line::Statistics),
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub version: u32,
    #[serde(serialize_with = "micros")]
    pub time: Timestamp,
    pub os: String,
    /// Logical CPUs online.
    pub cpus: Option<u32>,
    #[serde(serialize_with = "seconds")]
    pub interval_s: f64,
    pub targets: Vec<String>,
    /// Whether `run` launched the target. The recording is then cut short unless a summary follows.
    #[serde(default, skip_serializing_if = "is_false")]
    pub launched: bool,
    /// The labels of the watched targets that hold all their descendants: trees and cgroups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trees: Vec<String>,
    /// Whether the recording may hold secrets. What is made from it is then kept private too.
    #[serde(default, skip_serializing_if = "is_false")]
    pub private: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// The end of the window.
    #[serde(serialize_with = "micros")]
    pub time: Timestamp,
    pub target: String,
    /// `None` if several processes match.
    pub pid: Option<u32>,
    pub name: Option<String>,
    pub processes: Option<u32>,
    #[serde(serialize_with = "seconds")]
    pub window_s: f64,
    #[serde(serialize_with = "seconds")]
    pub cpu_s: f64,
    #[serde(serialize_with = "seconds")]
    pub user_s: Option<f64>,
    #[serde(serialize_with = "seconds")]
    pub system_s: Option<f64>,
    #[serde(serialize_with = "thousandths")]
    pub percent_of_core: f64,
    #[serde(serialize_with = "thousandths")]
    pub percent_of_machine: Option<f64>,
    #[serde(serialize_with = "thousandths")]
    pub percent_of_limit: Option<f64>,
    /// The CPUs that the target may use.
    #[serde(serialize_with = "thousandths")]
    pub limit_cores: Option<f64>,
    /// The tightest CPU quota above the target.
    #[serde(serialize_with = "thousandths", skip_serializing_if = "Option::is_none")]
    pub quota_cores: Option<f64>,
    #[serde(serialize_with = "seconds")]
    pub uncertainty_s: Option<f64>,
    /// Summed over the processes, so a page that they share counts once for each.
    pub rss_bytes: Option<u64>,
    /// The memory of several processes, with each shared page divided among its users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pss_bytes: Option<u64>,
    /// Whether `pss_bytes` is worked out from resident sizes, because reading it stalls a process.
    #[serde(default, skip_serializing_if = "is_false")]
    pub pss_estimated: bool,
    /// False if the processes together may have held notably more than any reading so far shows.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub joint_peak_complete: bool,
    /// The most that any one process has held so far, between readings too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_rss_bytes: Option<u64>,
    /// False if a process has ended whose peak could not be read.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub peak_rss_complete: bool,
    #[serde(default)]
    pub source: String,
    pub complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_reason: Option<String>,
    /// Thread-seconds spent runnable without a CPU, not counting `throttled_s`.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub waiting_s: Option<f64>,
    /// False if `waiting_s` is a lower bound, because threads came and went unseen.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub waiting_complete: bool,
    /// Thread-seconds spent held by a quota.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub throttled_s: Option<f64>,
    /// Thread-seconds spent asleep. The total is measured, and its division is sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_s: Option<Causes>,
    /// The part of `blocked_s` that belongs to threads that never ran in the window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_s: Option<Causes>,
    /// The part of `blocked_s.other` for which the OS would not tell the cause.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub unreadable_s: Option<f64>,
    /// At how many moments the states of the threads were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_samples: Option<u64>,
    /// The CPU time of the thread that used the most.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub busiest_thread_s: Option<f64>,
    /// The CPU time of children that ended in the window, and that `cpu_s` leaves out.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub exited_children_s: Option<f64>,
    /// Time that is known to be missing from `cpu_s`, and that `--tree` or `--follow` would add.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub left_out_s: Option<f64>,
    /// Only from `top`: the list that the reading is an entry of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed: Option<Listed>,
    /// Only from `top`: the systemd unit or the container that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Only from `top --by unit`: for how long some of its threads waited for a CPU.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub pressure_s: Option<f64>,
    #[serde(flatten)]
    pub amounts: Amounts<false>,
    /// Only from `get` and `why`. A stream of readings leaves findings to its summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Vec<Row>>,
}

/// What the entries of a list of `top` stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Listed {
    Process,
    Program,
    Unit,
    /// Trees hold one another, so they cannot be added up. Nor can a later release's entries.
    #[serde(other)]
    Tree,
}

impl Reading {
    /// A complete reading with nothing known but its CPU time. `window_s` must be positive.
    pub fn new(time: Timestamp, target: impl Into<String>, window_s: f64, cpu_s: f64) -> Reading {
        Reading {
            time,
            target: target.into(),
            window_s,
            cpu_s,
            percent_of_core: 100.0 * cpu_s / window_s,
            complete: true,
            waiting_complete: true,
            peak_rss_complete: true,
            joint_peak_complete: true,
            ..Reading::default()
        }
    }

    /// Seconds within this reading, such as its system time or a row's, as percent of core.
    pub fn percent_of_core_for(&self, seconds: f64) -> f64 {
        100.0 * seconds / self.window_s
    }

    /// Whether the target had no process and used no time, as with an empty cgroup. Such a
    /// target is not running, which differs from being idle.
    pub fn found_no_process(&self) -> bool {
        self.processes == Some(0) && self.cpu_s == 0.0
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(serialize_with = "micros")]
    pub time: Timestamp,
    pub target: String,
    pub event: EventKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Exited,
    Restarted,
    Gap,
    /// Written by a later release. Never written by this one.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub target: String,
    /// The sum of the windows, so time in gaps is left out.
    #[serde(serialize_with = "seconds")]
    pub duration_s: f64,
    /// The time without windows, in which a followed target was not running. The mean and the
    /// percentiles cover it too.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub down_s: Option<f64>,
    #[serde(default)]
    pub readings: u64,
    /// The interval of the readings behind the percentiles and the peak.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub interval_s: Option<f64>,
    #[serde(serialize_with = "seconds")]
    pub cpu_s: f64,
    #[serde(serialize_with = "seconds")]
    pub user_s: Option<f64>,
    #[serde(serialize_with = "seconds")]
    pub system_s: Option<f64>,
    #[serde(serialize_with = "thousandths")]
    pub mean_percent_of_core: f64,
    #[serde(serialize_with = "thousandths")]
    pub p50_percent_of_core: f64,
    #[serde(serialize_with = "thousandths")]
    pub p95_percent_of_core: f64,
    #[serde(serialize_with = "thousandths")]
    pub peak_percent_of_core: f64,
    /// How far off the reading that set the peak may be, either way.
    #[serde(serialize_with = "thousandths", skip_serializing_if = "Option::is_none")]
    pub peak_uncertainty_percent_of_core: Option<f64>,
    /// The end of the window that set the peak.
    #[serde(serialize_with = "optional_micros", skip_serializing_if = "Option::is_none")]
    pub peak_time: Option<Timestamp>,
    pub peak_rss_bytes: Option<u64>,
    /// How many processes `peak_rss_bytes` is summed over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_rss_processes: Option<u32>,
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub peak_rss_complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_pss_bytes: Option<u64>,
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub peak_pss_complete: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub peak_pss_estimated: bool,
    pub complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_reason: Option<String>,
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub waiting_s: Option<f64>,
    /// False if `waiting_s`, `throttled_s` and `blocked_s` miss something.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub waiting_complete: bool,
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub throttled_s: Option<f64>,
    /// These are the sums of the readings' values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_s: Option<Causes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_s: Option<Causes>,
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub unreadable_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_samples: Option<u64>,
    /// The total of the busiest thread. Of several readings, it is known only from rows by thread.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub busiest_thread_s: Option<f64>,
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub exited_children_s: Option<f64>,
    /// The quota, if every reading that had one had the same.
    #[serde(serialize_with = "thousandths", skip_serializing_if = "Option::is_none")]
    pub quota_cores: Option<f64>,
    #[serde(flatten)]
    pub amounts: Amounts<true>,
    /// With `--why`, these two are of all the readings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Vec<Row>>,
    /// With `--commands`: the job's top-level commands, longest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<Step>>,
    /// Only from `run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Only from `run` with a budget: the names of those that were exceeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_budget: Option<Vec<String>>,
    /// Only from `run`: how many processes the command left running, if it left any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_running: Option<u32>,
    /// Only from `run`: whether the label is just the program of a command that had arguments.
    #[serde(default, skip_serializing_if = "is_false")]
    pub arguments_left_out: bool,
    /// Only from `run --repeat`: whether another run was to follow this one.
    #[serde(default, skip_serializing_if = "is_false")]
    pub more_runs: bool,
    /// Whether a command went on beyond what was measured, so that `duration_s` is a lower bound.
    #[serde(default, skip_serializing_if = "is_false")]
    pub cut_short: bool,
}

impl Summary {
    /// Keeps the peaks from being below `bytes`, which one process is known to have held.
    pub fn raise_memory_peaks(&mut self, bytes: u64) {
        if bytes > self.peak_rss_bytes.unwrap_or(0) {
            self.peak_rss_bytes = Some(bytes);
            self.peak_rss_processes = Some(1);
        }
        if self.peak_pss_bytes.is_some_and(|peak| bytes > peak) {
            self.peak_pss_bytes = Some(bytes);
            self.peak_pss_estimated = false;
        }
    }

    /// Makes the totals lower bounds, because `cause` kept the last readings from being taken.
    pub fn mark_stopped_early(&mut self, cause: &str) {
        self.complete = false;
        self.incomplete_reason = Some(format!("measuring stopped early: {cause}"));
        if self.exit_code.is_some() {
            self.mark_cut_short();
        }
    }

    /// Makes the wall time and the peaks of memory lower bounds.
    pub fn mark_cut_short(&mut self) {
        self.cut_short = true;
        self.peak_rss_complete = false;
        self.peak_pss_complete = false;
    }

    /// Whether its smallest rows have been merged into "(others)".
    pub fn has_others(&self) -> bool {
        self.by.iter().flatten().any(Row::is_others)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_is_written_with_the_published_keys() {
        let time = "2026-01-02T03:04:05.1Z".parse().unwrap();
        let line = Line::Reading(Reading::new(time, "a", 0.1 + 0.2, 0.1));
        let json = serde_json::to_string(&line).unwrap();
        assert_eq!(
            json,
            r#"{"type":"reading","time":"2026-01-02T03:04:05.100000Z","target":"a","pid":null,"name":null,"processes":null,"window_s":0.3,"cpu_s":0.1,"user_s":null,"system_s":null,"percent_of_core":33.333,"percent_of_machine":null,"percent_of_limit":null,"limit_cores":null,"uncertainty_s":null,"rss_bytes":null,"source":"","complete":true}"#
        );
        let back: Line = serde_json::from_str(&json).unwrap();
        assert_eq!(serde_json::to_string(&back).unwrap(), json);
    }
}
