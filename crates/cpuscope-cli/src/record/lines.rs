//! The types of line in the JSON Lines format.
//!
//! Keys are kept for ever. An unknown value is `None`, written as `null` or left out.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Row;
use super::rounding::{micros, optional_micros, seconds, thousandths};

/// The format version that this build writes, and the newest that it reads.
pub const VERSION: u32 = 1;

/// A new type of line needs a variant here, and an entry in [`Line::parser`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Line {
    Start(Start),
    Reading(Reading),
    Event(Event),
    Summary(Summary),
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
    pub rss_bytes: Option<u64>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Vec<Row>>,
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
    #[serde(default)]
    pub readings: u64,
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
    pub complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_reason: Option<String>,
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub waiting_s: Option<f64>,
    /// False if `waiting_s` and `throttled_s` miss something.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub waiting_complete: bool,
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub throttled_s: Option<f64>,
    /// The quota, if every reading that had one had the same.
    #[serde(serialize_with = "thousandths", skip_serializing_if = "Option::is_none")]
    pub quota_cores: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Vec<Row>>,
    /// Only from `run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

impl Summary {
    /// Makes the totals lower bounds, because `cause` kept the last readings from being taken.
    pub fn mark_stopped_early(&mut self, cause: &str) {
        self.complete = false;
        self.incomplete_reason = Some(format!("measuring stopped early: {cause}"));
    }
}

fn yes() -> bool {
    true
}

fn is_true(value: &bool) -> bool {
    *value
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
