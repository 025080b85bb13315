//! Tracks in the Trace Event format, which Perfetto, speedscope and Chromium's tracing page read.
//!
//! A track becomes one of the format's processes, and each row of its timeline a thread. Giving
//! every real process a place of its own would open a build as thousands of nearly empty rows.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::chart::{Chart, Series};
use super::timeline::CommandLine;
use super::timeline::lanes::{arrange, microseconds};
use super::timeline::{Process, Timeline};
use super::track::Track;
use crate::text::printable;

/// The thread that holds a track's events and unmeasured stretches. It cannot be 0, which Perfetto
/// replaces by the `pid`, and so by the number of another row.
const EVENTS_TID: usize = 1;

/// The thread for a row of the timeline, which counts from 0.
fn tid_of(row: usize) -> usize {
    EVENTS_TID + 1 + row
}

#[derive(Serialize)]
struct Event<'a, Arguments> {
    #[serde(rename = "ph")]
    phase: Phase,
    name: &'a str,
    pid: usize,
    tid: usize,
    /// The start and the length, in microseconds.
    ts: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<i64>,
    args: Arguments,
}

#[derive(Clone, Copy, Serialize)]
enum Phase {
    #[serde(rename = "M")]
    Metadata,
    #[serde(rename = "C")]
    Counter,
    #[serde(rename = "X")]
    Complete,
    #[serde(rename = "i")]
    Instant,
}

/// What a viewer shows of a selected process.
#[derive(Serialize)]
struct Details {
    /// A list, so that it is plain where each argument ends.
    command: Option<Vec<String>>,
    pid: u32,
    parent_pid: Option<u32>,
    own_s: f64,
    estimated_s: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    own_is_lower_bound: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    started_earlier: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    still_running: bool,
}

pub fn render(tracks: &[Track], chart: &Chart) -> Result<Vec<u8>> {
    let mut trace = Trace { json: br#"{"traceEvents":["#.to_vec(), is_first: true, pid: 0 };
    for series in &chart.series {
        trace.pid += 1;
        let name = format!("{}: {}", series.label, series.detail);
        trace.add(Phase::Metadata, "process_name", 0, 0.0, json!({"name": name}))?;
        if !series.marks.is_empty() || !series.holes().is_empty() {
            trace.name_thread(EVENTS_TID, "events")?;
        }
        trace.curves(chart, series)?;
        for &(at_s, name) in &series.marks {
            trace.add(Phase::Instant, name, EVENTS_TID, at_s, json!({}))?;
        }
        trace.processes(&tracks[series.track].timeline)?;
    }
    let answer = chart.answer_as_text().join(" ");
    let about = json!({"title": chart.title, "answer": answer, "notes": chart.notes.join(" ")});
    trace.json.extend(format!("\n],\"otherData\":{about}}}\n").into_bytes());
    Ok(trace.json)
}

struct Trace {
    json: Vec<u8>,
    is_first: bool,
    /// The number of the track that is being written.
    pid: usize,
}

impl Trace {
    fn add(
        &mut self,
        phase: Phase,
        name: &str,
        tid: usize,
        at_s: f64,
        args: impl Serialize,
    ) -> Result<()> {
        let ts = microseconds(at_s);
        self.write(&Event { phase, name, pid: self.pid, tid, ts, dur: None, args })
    }

    fn write(&mut self, event: &Event<impl Serialize>) -> Result<()> {
        if !self.is_first {
            self.json.push(b',');
        }
        self.is_first = false;
        self.json.push(b'\n');
        Ok(serde_json::to_writer(&mut self.json, event)?)
    }

    fn name_thread(&mut self, tid: usize, name: &str) -> Result<()> {
        self.add(Phase::Metadata, "thread_name", tid, 0.0, json!({"name": name}))?;
        self.add(Phase::Metadata, "thread_sort_index", tid, 0.0, json!({"sort_index": tid}))
    }

    fn curves(&mut self, chart: &Chart, series: &Series) -> Result<()> {
        self.counter(chart.y_label, series, &[("mean", &series.mean)])?;
        if series.readings.iter().any(|&readings| readings > 1) {
            let name = format!("{}, highest reading", chart.y_label);
            self.counter(&name, series, &[("peak", &series.peak)])?;
        }
        if !series.states.is_empty() {
            let layers = series.states.iter().map(|it| (it.label.as_str(), it.values.as_slice()));
            self.counter("Threads", series, &layers.collect::<Vec<_>>())?;
        }
        for (&at_s, kib) in series.start.iter().zip(&series.memory_kib) {
            if let Some(kib) = kib {
                self.add(Phase::Counter, chart.memory_label, 0, at_s, json!({"KiB": kib}))?;
            }
        }
        // A counter cannot be unknown, so the stretches in which it shows a zero for that are named.
        for (from_s, to_s) in series.holes() {
            let ts = microseconds(from_s);
            let dur = Some(microseconds(to_s).saturating_sub(ts));
            let (phase, name) = (Phase::Complete, "not measured");
            self.write(&Event {
                phase,
                name,
                pid: self.pid,
                tid: EVENTS_TID,
                ts,
                dur,
                args: json!({}),
            })?;
        }
        Ok(())
    }

    /// A counter keeps its value until its next event, so it is set to zero where readings stop.
    fn counter(&mut self, name: &str, series: &Series, columns: &[(&str, &[f64])]) -> Result<()> {
        let zeros: BTreeMap<&str, f64> = columns.iter().map(|(key, _)| (*key, 0.0)).collect();
        for step in 0..series.start.len() {
            let values: BTreeMap<&str, f64> =
                columns.iter().map(|(key, values)| (*key, values[step])).collect();
            self.add(Phase::Counter, name, 0, series.start[step], values)?;
            if series.start.get(step + 1).is_none_or(|&next| next > series.end[step]) {
                self.add(Phase::Counter, name, 0, series.end[step], &zeros)?;
            }
        }
        Ok(())
    }

    fn processes(&mut self, timeline: &Timeline) -> Result<()> {
        let places = arrange(&timeline.processes);
        let rows = places.iter().map(|place| place.row + 1).max().unwrap_or(0);
        for row in 0..rows {
            self.name_thread(tid_of(row), &format!("row {}", row + 1))?;
        }
        let mut in_order: Vec<_> = timeline.processes.iter().zip(places).collect();
        in_order.sort_by(|a, b| a.0.start_s.total_cmp(&b.0.start_s));
        let recording_end_s = timeline.end_s();
        for (process, place) in in_order {
            let ts = microseconds(process.start_s.max(0.0));
            let end = microseconds(process.end_s.unwrap_or(recording_end_s));
            self.write(&Event {
                phase: Phase::Complete,
                name: &printable(&process.name),
                pid: self.pid,
                tid: tid_of(place.row),
                ts,
                dur: Some(end.saturating_sub(ts).max(0)),
                args: Details::of(process),
            })?;
        }
        Ok(())
    }
}

impl Details {
    fn of(process: &Process) -> Details {
        let as_text = |line: &CommandLine| line.words().map(|it| printable(it).into()).collect();
        Details {
            command: process.command.as_ref().map(as_text),
            pid: process.pid,
            parent_pid: process.parent_pid,
            own_s: process.own_s,
            estimated_s: process.estimated_s,
            own_is_lower_bound: !process.own_complete,
            started_earlier: process.start_s < 0.0,
            still_running: process.end_s.is_none(),
        }
    }
}
