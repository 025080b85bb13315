//! All that is known of the targets of one session.

use std::time::Instant;

use super::history::History;
use crate::args::Scale;
use crate::record::{EventKind, Line, Reading, Start};
use crate::session::Update;
use crate::summary::Summarizer;
use crate::tui::worker;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// Nothing matches a followed target.
    Absent,
    Exited,
    Failed(String),
}

#[derive(Clone, Debug)]
pub struct Series {
    pub label: String,
    /// The name of its process, if it is a single one.
    pub name: Option<String>,
    pub is_one_process: bool,
    pub state: State,
    pub latest: Option<Reading>,
    pub history: History,
    pub summarizer: Summarizer,
    pub limit_cores: Option<f64>,
    limit_changed: bool,
}

impl Series {
    /// The latest reading, unless the target has gone since.
    pub fn now(&self) -> Option<&Reading> {
        self.latest.as_ref().filter(|_| self.state == State::Running)
    }

    fn add(&mut self, reading: Reading, end_s: f64, interval_s: f64) {
        self.summarizer.add(&reading);
        let follows = std::mem::replace(&mut self.state, State::Running) == State::Running;
        if let Some(limit) = reading.limit_cores {
            self.limit_changed |= self.limit_cores.replace(limit).is_some_and(|old| old != limit);
        }
        if self.is_one_process && reading.name.is_some() {
            self.name.clone_from(&reading.name);
        }
        // The rate of a sliver is noise, which the summary's peak leaves out too.
        if !self.summarizer.is_partial(&reading) || self.latest.is_none() {
            let window = (end_s - reading.window_s) / interval_s..end_s / interval_s;
            self.history.add(&reading, window, follows);
            self.latest = Some(reading);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Board {
    pub series: Vec<Series>,
    pub interval_s: f64,
    pub elapsed_s: f64,
    cpus: Option<u32>,
    pub(super) began: Instant,
}

impl Board {
    /// For a session that has just started.
    pub fn new(start: &Start) -> Board {
        let series = |label: &String| Series {
            label: label.clone(),
            name: None,
            is_one_process: false,
            state: State::Running,
            latest: None,
            history: History::default(),
            summarizer: Summarizer::new(Some(start.interval_s)),
            limit_cores: None,
            limit_changed: false,
        };
        Board {
            series: start.targets.iter().map(series).collect(),
            interval_s: start.interval_s,
            elapsed_s: 0.0,
            cpus: start.cpus,
            began: Instant::now(),
        }
    }

    /// The slots that any target has.
    pub fn range(&self) -> std::ops::Range<i64> {
        let ranges = self.series.iter().map(|series| series.history.range());
        ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    /// A percent of core from just now, on another scale.
    pub fn rescale(&self, percent_of_core: f64, series: &Series, scale: Scale) -> Option<f64> {
        match scale {
            Scale::Core => Some(percent_of_core),
            Scale::Machine => Some(percent_of_core / f64::from(self.cpus?)),
            Scale::Limit => Some(percent_of_core / series.limit_cores?),
        }
    }

    /// The same for a figure of the whole measurement, which has no one limit if that changed.
    pub fn rescale_overall(&self, percent: f64, series: &Series, scale: Scale) -> Option<f64> {
        self.rescale(percent, series, scale)
            .filter(|_| scale != Scale::Limit || !series.limit_changed)
    }
}

/// A round of a session, and when it was taken.
pub struct Round(pub(super) Instant, pub(super) Vec<(usize, Update)>);

impl Round {
    pub fn now(updates: Vec<(usize, Update)>) -> Round {
        Round(Instant::now(), updates)
    }
}

impl worker::Board for Board {
    type News = Round;

    fn take(&mut self, Round(at, updates): Round) {
        self.elapsed_s = at.duration_since(self.began).as_secs_f64();
        let intervals = self.elapsed_s / self.interval_s;
        for (index, update) in updates {
            let series = &mut self.series[index];
            match update {
                Update::Line(Line::Reading(reading)) => {
                    series.add(reading, self.elapsed_s, self.interval_s);
                }
                Update::Line(Line::Event(event)) => {
                    series.history.mark(event.event, intervals);
                    if event.event == EventKind::Exited {
                        series.state = State::Exited;
                    }
                }
                Update::Line(_) => {}
                Update::Absent => {
                    series.state = State::Absent;
                    series.history.extend_to(intervals.round() as i64);
                }
                Update::Failed(error) => {
                    series.state = State::Failed(error.to_string());
                    series.history.extend_to(intervals.round() as i64);
                }
            }
        }
    }
}
