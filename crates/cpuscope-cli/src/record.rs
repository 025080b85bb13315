//! The lines of the JSON Lines format. Every output format is made from these.
//!
//! Keys are kept for ever. An unknown value is `None`, written as `null` or left out.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

/// The format version that this build writes, and the newest that it reads.
pub const VERSION: u32 = 1;
/// Rows of `by` past this many are merged into [`OTHERS`].
pub const MAX_ROWS: usize = 200;
/// The name of the row that stands for the smallest ones.
pub const OTHERS: &str = "(others)";
/// How the row without a name is shown.
pub const UNATTRIBUTED: &str = "(unattributed)";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Line {
    Start(Start),
    Reading(Reading),
    Event(Event),
    Summary(Summary),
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// Seconds within this reading, such as its system time or a row's, as percent of core.
    pub fn percent_of_core_for(&self, seconds: f64) -> f64 {
        100.0 * seconds / self.window_s
    }

    /// A complete reading with nothing known but its CPU time. `window_s` must be positive.
    pub fn new(time: Timestamp, target: impl Into<String>, window_s: f64, cpu_s: f64) -> Reading {
        Reading {
            time,
            target: target.into(),
            pid: None,
            name: None,
            processes: None,
            window_s,
            cpu_s,
            user_s: None,
            system_s: None,
            percent_of_core: 100.0 * cpu_s / window_s,
            percent_of_machine: None,
            percent_of_limit: None,
            limit_cores: None,
            quota_cores: None,
            uncertainty_s: None,
            rss_bytes: None,
            source: String::new(),
            complete: true,
            incomplete_reason: None,
            waiting_s: None,
            waiting_complete: true,
            throttled_s: None,
            by: None,
        }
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// The target as people know it, not yet made printable. A PID alone means nothing later, so
    /// it gets its process's `name`.
    pub fn title(&self, name: Option<&str>) -> String {
        match name.filter(|_| is_pid(&self.target)) {
            Some(name) => format!("{} ({name})", self.target),
            None => self.target.clone(),
        }
    }

    /// What goes before a CPU figure in a sentence.
    pub fn at_least(&self) -> &'static str {
        if self.complete { "" } else { "at least " }
    }
}

/// One user of CPU time: a program, a process or a thread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// `None` for time that cannot be given a name.
    pub name: Option<String>,
    #[serde(serialize_with = "seconds")]
    pub cpu_s: f64,
    /// The distinct processes or threads behind the row. `None` for unattributed time.
    pub count: Option<u32>,
    /// For a program: how many of `count` were first seen in this reading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<u32>,
}

impl Row {
    /// The name to show, not yet made printable.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(UNATTRIBUTED)
    }

    /// Whether this is the row that stands for the smallest ones.
    pub fn is_others(&self) -> bool {
        self.name.as_deref() == Some(OTHERS) && self.pid.is_none() && self.tid.is_none()
    }
}

/// Puts rows in their published form: none empty, largest first, and at most [`MAX_ROWS`], one of
/// which then stands for the smallest. The unattributed row is never merged.
pub fn tidy_rows(rows: &mut Vec<Row>) {
    // Less than half a nanosecond would be written as zero.
    rows.retain(|row| row.cpu_s >= 0.5e-9);
    sort_rows(rows);
    if rows.len() <= MAX_ROWS {
        return;
    }
    let unnamed = rows.iter().filter(|row| row.name.is_none()).count();
    let mut room = (MAX_ROWS - 1).saturating_sub(unnamed);
    let mut others = Row { name: Some(OTHERS.to_owned()), ..Row::default() };
    rows.retain(|row| {
        if row.name.is_none() {
            return true;
        }
        if room > 0 && !row.is_others() {
            room -= 1;
            return true;
        }
        others.cpu_s += row.cpu_s;
        others.count = add_known(others.count, row.count);
        others.started = add_known(others.started, row.started);
        false
    });
    rows.push(others);
    sort_rows(rows);
}

fn sort_rows(rows: &mut [Row]) {
    rows.sort_by(|a, b| {
        let by_identity = || (&a.name, a.pid, a.tid).cmp(&(&b.name, b.pid, b.tid));
        b.cpu_s.total_cmp(&a.cpu_s).then_with(by_identity)
    });
}

/// The sum of those counts that are known.
pub(crate) fn add_known(a: Option<u32>, b: Option<u32>) -> Option<u32> {
    a.zip(b).map(|(a, b)| a.saturating_add(b)).or(a).or(b)
}

/// Seconds as they are written: to the nanosecond.
pub fn round_seconds(value: f64) -> f64 {
    round(value, 1e9)
}

/// Percentages and cores as they are written: to three decimals.
pub fn round_thousandths(value: f64) -> f64 {
    round(value, 1e3)
}

pub fn is_pid(target: &str) -> bool {
    target.bytes().all(|byte| byte.is_ascii_digit())
}

/// Zero for a number that no length of time has.
pub fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

pub fn window_start(end: Timestamp, window_s: f64) -> Timestamp {
    end.checked_sub(duration(window_s)).unwrap_or(end)
}

fn round(value: f64, steps: f64) -> f64 {
    let scaled = value * steps;
    // Adding zero turns -0 into 0.
    if scaled.is_finite() { scaled.round() / steps + 0.0 } else { value }
}

fn seconds<S: Serializer>(
    value: &(impl Into<Option<f64>> + Copy),
    to: S,
) -> Result<S::Ok, S::Error> {
    (*value).into().map(round_seconds).serialize(to)
}

fn thousandths<S: Serializer>(
    value: &(impl Into<Option<f64>> + Copy),
    to: S,
) -> Result<S::Ok, S::Error> {
    (*value).into().map(round_thousandths).serialize(to)
}

fn micros<S: Serializer>(time: &Timestamp, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&format_args!("{time:.6}"))
}

fn optional_micros<S: Serializer>(time: &Option<Timestamp>, to: S) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => micros(time, to),
        None => to.serialize_none(),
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

    #[test]
    fn tidy_rows_keep_the_sum_and_the_unattributed_row() {
        let mut rows: Vec<Row> = (0..300)
            .map(|n| Row {
                name: Some(format!("p{n}")),
                cpu_s: f64::from(n),
                count: Some(1),
                ..Row::default()
            })
            .collect();
        rows.push(Row { cpu_s: 0.5, ..Row::default() });
        tidy_rows(&mut rows);
        assert_eq!(rows.len(), MAX_ROWS);
        assert_eq!(rows.iter().map(|row| row.cpu_s).sum::<f64>(), 44850.5);
        assert!(rows.is_sorted_by(|a, b| a.cpu_s >= b.cpu_s));
        assert_eq!((rows[0].label(), rows[0].count), (OTHERS, Some(101)));
        assert_eq!(rows[199].label(), UNATTRIBUTED);
    }
}
