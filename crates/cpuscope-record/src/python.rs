//! The attributes of a `Usage` in Python, where `_usage.py` declares and describes them.
//!
//! The package's native part gives them one at a time, as they are asked for. For Python's `run`,
//! the command sends them all at once.

use std::time::{Duration, SystemTime};

use cpuscope::{Blocked, By, Cause, Evidence, Finding, Pool, ProgramRun, Remedy, Row, Usage};
use serde_json::{Map, Value, json};

use crate::{Line, Reading, findings_of};

/// Makes an attribute from a reading and the label of its target.
type Attribute = fn(&Usage, &str) -> Value;

const ATTRIBUTES: &[(&str, Attribute)] = &[
    ("percent_of_core", |usage, _| json!(usage.percent_of_core())),
    ("percent_of_machine", |usage, _| json!(usage.percent_of_machine())),
    ("percent_of_limit", |usage, _| json!(usage.percent_of_limit())),
    ("cpu_time", |usage, _| seconds(usage.cpu_time())),
    ("user_time", |usage, _| seconds(usage.user_time())),
    ("system_time", |usage, _| seconds(usage.system_time())),
    ("elapsed", |usage, _| seconds(usage.elapsed())),
    ("uncertainty", |usage, _| seconds(usage.uncertainty())),
    ("time", |usage, _| json!(timestamp(usage.time()))),
    ("target", |_, label| json!(label)),
    ("source", |usage, _| json!(usage.source().name())),
    ("is_complete", |usage, _| json!(usage.is_complete())),
    ("incomplete_reason", |usage, _| json!(usage.incomplete_reason())),
    ("remedy", |usage, _| json!(usage.remedy().and_then(option_of))),
    ("left_out_time", |usage, _| seconds(usage.left_out_time())),
    ("exited_children_time", |usage, _| seconds(usage.exited_children_time())),
    ("is_final", |usage, _| json!(usage.is_final())),
    ("is_restart", |usage, _| json!(usage.is_restart())),
    ("has_gap", |usage, _| json!(usage.has_gap())),
    ("pid", |usage, _| json!(usage.pid())),
    ("name", |usage, _| json!(usage.name())),
    ("processes", |usage, _| json!(usage.processes())),
    ("busiest_pid", |usage, _| json!(usage.busiest_pid())),
    ("rss_bytes", |usage, _| json!(usage.rss_bytes())),
    ("pss_bytes", |usage, _| json!(usage.pss_bytes())),
    ("is_pss_estimate", |usage, _| json!(usage.is_pss_estimate())),
    ("peak_rss_bytes", |usage, _| json!(usage.peak_rss_bytes())),
    ("is_peak_rss_complete", |usage, _| json!(usage.is_peak_rss_complete())),
    ("joint_peak_bytes", |usage, _| json!(usage.joint_peak_bytes())),
    ("is_joint_peak_complete", |usage, _| json!(usage.is_joint_peak_complete())),
    ("quantities", |usage, _| usage.quantities().iter().map(|(it, n)| (it.key(), n)).collect()),
    ("limit_cores", |usage, _| json!(usage.limit_cores())),
    ("quota_cores", |usage, _| json!(usage.quota_cores())),
    ("waiting_time", |usage, _| seconds(usage.waiting_time())),
    ("is_waiting_complete", |usage, _| json!(usage.is_waiting_complete())),
    ("throttled_time", |usage, _| seconds(usage.throttled_time())),
    ("blocked", |usage, _| usage.blocked().map(blocked).into()),
    ("thread_time", |usage, _| seconds(usage.thread_time())),
    ("findings", |usage, _| usage.findings().iter().map(finding).collect()),
    ("pools", |usage, _| {
        usage.evidence().into_iter().flat_map(|it| it.pools()).map(pool).collect()
    }),
    ("remarks", |usage, _| json!(usage.evidence().map(Evidence::remarks).unwrap_or_default())),
    ("by", |usage, _| json!((usage.by() != By::None).then(|| usage.by().name()))),
    ("rows", |usage, _| usage.rows().iter().map(row).collect()),
    ("ended_runs", |usage, _| usage.ended_runs().iter().map(program_run).collect()),
    ("machine_time", |usage, _| seconds(usage.machine_time())),
    ("each_process", |usage, _| usage.each_process().map(part).collect()),
    ("each_tree", |usage, _| usage.each_tree().map(part).collect()),
    ("user", |usage, _| json!(usage.user())),
    ("command", |usage, _| json!(usage.command())),
    ("is_new", |usage, _| json!(usage.is_new())),
    ("_json", json_line),
];

/// `None` if there is no attribute of this name.
pub fn attribute(usage: &Usage, label: &str, name: &str) -> Option<Value> {
    let (_, make) = ATTRIBUTES.iter().find(|(its_name, _)| *its_name == name)?;
    Some(make(usage, label))
}

pub fn attributes(usage: &Usage, label: &str) -> Value {
    ATTRIBUTES.iter().map(|(name, make)| (*name, make(usage, label))).collect()
}

/// The label of a reading that is of one PID.
pub fn label_by_pid(usage: &Usage) -> String {
    usage.pid().map(|pid| pid.to_string()).unwrap_or_default()
}

fn part(usage: Usage) -> Value {
    attributes(&usage, &label_by_pid(&usage))
}

/// The line that `cpuscope get --format json` would print. It is text, so its keys keep their order.
fn json_line(usage: &Usage, label: &str) -> Value {
    let findings = usage.evidence().map(findings_of);
    let reading = Reading { findings, ..Reading::from_usage(label, usage, usage.by()) };
    serde_json::to_string(&Line::Reading(reading)).ok().into()
}

fn option_of(remedy: Remedy) -> Option<&'static str> {
    match remedy {
        Remedy::Tree => Some("tree"),
        Remedy::Follow => Some("follow"),
        _ => None,
    }
}

fn row(row: &Row) -> Value {
    json!({
        "name": row.name(),
        "pid": row.pid(),
        "tid": row.tid(),
        "cpu_time": seconds(row.cpu_time()),
        "estimated_time": seconds(row.estimated_time()),
        "count": row.count(),
        "is_count_complete": row.is_count_complete(),
        "started": row.started(),
        "memory_bytes": row.memory_bytes(),
        "peak_rss_bytes": row.peak_rss_bytes(),
        "is_peak_rss_complete": row.is_peak_rss_complete(),
        "waiting_time": seconds(row.waiting_time()),
        "throttled_time": seconds(row.throttled_time()),
        "blocked": row.blocked().map(blocked),
        "thread_time": seconds(row.thread_time()),
    })
}

fn blocked(blocked: &Blocked) -> Value {
    let by_cause = |time: fn(&Blocked, Cause) -> Duration| -> Map<String, Value> {
        Cause::all().map(|cause| (cause.to_string(), seconds(time(blocked, cause)))).collect()
    };
    json!({
        "total": seconds(blocked.total()),
        "time": by_cause(Blocked::time),
        "idle_time": by_cause(Blocked::idle_time),
        "unreadable_time": seconds(blocked.unreadable_time()),
        "state_samples": blocked.state_samples(),
        "threads": blocked.threads(),
        "active_threads": blocked.active_threads(),
    })
}

fn finding(finding: &Finding) -> Value {
    let who = finding.who();
    json!({
        "kind": finding.kind().to_string(),
        "text": finding.text(),
        "share": finding.share(),
        "who": who.map(|who| json!({"name": who.name, "pid": who.pid, "address": who.address})),
        "next": finding.next(),
    })
}

fn pool(pool: &Pool) -> Value {
    json!({"name": pool.name(), "threads": pool.threads(), "shares": pool.shares()})
}

pub fn program_run(run: &ProgramRun) -> Value {
    json!({
        "pid": run.pid(),
        "parent_pid": run.parent_pid(),
        "name": run.name(),
        "command": run.command(),
        "is_command_cut": run.is_command_cut(),
        "start": timestamp(run.start()),
        "end": run.end().map(timestamp),
        "own_time": seconds(run.own_time()),
        "estimated_time": seconds(run.estimated_time()),
        "is_own_time_complete": run.is_own_time_complete(),
        "unseen_children_time": seconds(run.unseen_children_time()),
        "waiting_time": seconds(run.waiting_time()),
        "peak_rss_bytes": run.peak_rss_bytes(),
        "is_peak_rss_complete": run.is_peak_rss_complete(),
    })
}

fn seconds(time: impl Into<Option<Duration>>) -> Value {
    time.into().map(|time| time.as_secs_f64()).into()
}

/// Seconds since 1970, as Python's `time.time()` gives them.
pub fn timestamp(time: SystemTime) -> f64 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => after.as_secs_f64(),
        Err(before) => -before.duration().as_secs_f64(),
    }
}
