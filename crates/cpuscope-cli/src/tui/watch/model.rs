//! All that is known of the targets of one session.

use std::collections::VecDeque;
use std::time::Instant;

use super::history::History;
use crate::facts::{Figure, RecentEvidence, ThreadStates};
use crate::record::{EventKind, Line, Reading, Start};
use crate::sampling::{Observation, Round};
use crate::scale::Capacity;
use crate::summary::Summarizer;
use crate::tui::worker;

/// Over this long, the uncertainty of a reading is a small part of a core.
const RECENT_S: f64 = 1.0;

/// Whether a target can be measured just now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    Running,
    /// Nothing matches a followed target.
    Absent,
    Exited,
    Failed(String),
}

/// The readings of one target.
#[derive(Clone, Debug)]
pub struct Series {
    pub label: String,
    /// The name of its process, as last known.
    pub name: Option<String>,
    pub presence: Presence,
    pub latest: Option<Reading>,
    /// The window and the CPU time of the readings of the last second, oldest first.
    recent: VecDeque<(f64, f64)>,
    /// Whether any reading has told of the states of threads.
    pub has_states: bool,
    pub history: History,
    pub summarizer: Summarizer,
    pub evidence: RecentEvidence,
}

impl Series {
    /// The latest reading, unless the target has gone since.
    pub fn now(&self) -> Option<&Reading> {
        if self.presence == Presence::Running { self.latest.as_ref() } else { None }
    }

    /// The mean number of its threads in the latest reading.
    pub fn threads(&self) -> Option<f64> {
        let states = ThreadStates::of_reading(self.now()?)?;
        Some(states.thread_s.iter().sum::<f64>() / states.window_s)
    }

    /// Percent of core over the last second, or over the latest reading if that is longer.
    pub fn recent_rate(&self) -> Figure {
        let window_s: f64 = self.recent.iter().map(|(window_s, _)| window_s).sum();
        let cpu_s: f64 = self.recent.iter().map(|(_, cpu_s)| cpu_s).sum();
        // The error of a sample between two readings cancels, so their doubts do not add up.
        let doubt_s = self.latest.as_ref().and_then(|latest| latest.uncertainty_s).unwrap_or(0.0);
        Figure::percent(100.0 * cpu_s).give_or_take(100.0 * doubt_s).divided_by(window_s)
    }

    fn add_recent(&mut self, reading: &Reading) {
        self.recent.push_back((reading.window_s, reading.cpu_s));
        let mut window_s: f64 = self.recent.iter().map(|(window_s, _)| window_s).sum();
        while let Some(&(oldest_s, _)) = self.recent.front()
            && window_s - oldest_s >= RECENT_S
        {
            window_s -= oldest_s;
            self.recent.pop_front();
        }
    }

    fn add(&mut self, reading: Reading, end_s: f64, interval_s: f64) {
        self.summarizer.add(&reading);
        self.evidence.add(&reading);
        let follows = self.presence == Presence::Running;
        self.presence = Presence::Running;
        if !follows {
            self.recent.clear();
        }
        self.add_recent(&reading);
        self.has_states |= ThreadStates::of_reading(&reading).is_some();
        if reading.name.is_some() {
            self.name.clone_from(&reading.name);
        }
        // The rate of a very short window is noise, which the summary's peak leaves out too.
        if !self.summarizer.is_partial(&reading) || self.latest.is_none() {
            let window = (end_s - reading.window_s) / interval_s..end_s / interval_s;
            self.history.add(&reading, window, follows);
            self.latest = Some(reading);
        }
    }
}

#[derive(Clone, Debug)]
pub struct WatchModel {
    pub series: Vec<Series>,
    pub interval_s: f64,
    pub elapsed_s: f64,
    pub cpus: Option<u32>,
    pub(super) began: Instant,
}

impl WatchModel {
    /// For a session that has just started.
    pub fn new(start: &Start) -> WatchModel {
        let series = |label: &String| Series {
            label: label.clone(),
            name: None,
            presence: Presence::Running,
            latest: None,
            recent: VecDeque::new(),
            has_states: false,
            evidence: RecentEvidence::default(),
            history: History::default(),
            summarizer: Summarizer::new(Some(start.interval_s)),
        };
        WatchModel {
            series: start.targets.iter().map(series).collect(),
            interval_s: start.interval_s,
            elapsed_s: 0.0,
            cpus: start.cpus,
            began: Instant::now(),
        }
    }

    /// The slots of history from the earliest that any target has to the latest.
    pub fn range(&self) -> std::ops::Range<i64> {
        let ranges = self.series.iter().map(|series| series.history.range());
        ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    /// The CPUs behind the scales, for a figure that is measured against `limit_cores`.
    pub fn capacity(&self, limit_cores: Option<f64>) -> Capacity {
        Capacity::new(self.cpus, limit_cores)
    }

    /// The CPUs behind the scales, under the latest limit of `series`.
    pub fn capacity_now(&self, series: &Series) -> Capacity {
        self.capacity(series.summarizer.limits().latest_cores())
    }

    /// Shows that the session has ended with an error, on each target that it was still reading.
    pub fn fail(&mut self, cause: &str) {
        for series in self.series.iter_mut().filter(|series| series.presence != Presence::Exited) {
            series.presence = Presence::Failed(format!("measuring stopped early: {cause}"));
        }
    }
}

impl worker::Model for WatchModel {
    fn add_round(&mut self, round: Round) {
        self.elapsed_s = round.at.duration_since(self.began).as_secs_f64();
        let intervals = self.elapsed_s / self.interval_s;
        for (index, observation) in round.observations {
            let series = &mut self.series[index];
            match observation {
                Observation::Line(Line::Reading(reading)) => {
                    series.add(reading, self.elapsed_s, self.interval_s);
                }
                Observation::Line(Line::Event(event)) => {
                    series.history.mark(event.event, intervals);
                    if event.event == EventKind::Exited {
                        series.presence = Presence::Exited;
                    }
                }
                Observation::Line(_) => {}
                Observation::Absent => {
                    series.presence = Presence::Absent;
                    series.history.extend_to(intervals.round() as i64);
                }
                Observation::Failed(failed) => {
                    series.presence = Presence::Failed(failed.error.to_string());
                    series.history.extend_to(intervals.round() as i64);
                }
            }
        }
    }
}
