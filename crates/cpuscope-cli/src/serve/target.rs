//! The metrics of one target: counters, which never fall, and gauges of its present state.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use super::peak::Peak;
use crate::record::{EventKind, Line, OTHERS, Reading, Row, Summary, UNATTRIBUTED, duration};
use crate::sampling::{Observation, Opened, Presence};
use crate::summary::QuantityTotals;
use crate::text::printable;

const PEAK_LIFE: Duration = Duration::from_secs(60);
/// Programs beyond this many share the series "(others)". No series is ever dropped, so they keep
/// adding up to the total.
const MOST_PROGRAMS: usize = 100;
const LONGEST_NAME: usize = 100;

/// `None` is unknown, and is left out of the metrics.
#[derive(Debug, Default)]
pub struct TargetMetrics {
    pub label: String,
    pub gauges: Gauges,
    /// `None` until the target has been seen running.
    pub counters: Option<Counters>,
    pub restarts: u64,
    pub peak_cores: Peak,
    interval: Duration,
    reasons_told: HashSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gauges {
    pub up: Option<bool>,
    pub processes: Option<u32>,
    pub limit_cores: Option<f64>,
    pub rss_bytes: Option<u64>,
    pub pss_bytes: Option<u64>,
    pub amounts: Option<cpuscope::Quantities>,
}

const DOWN: Gauges = Gauges {
    up: Some(false),
    processes: Some(0),
    limit_cores: None,
    rss_bytes: None,
    pss_bytes: None,
    amounts: None,
};

#[derive(Debug, Default)]
pub struct Counters {
    sums: QuantityTotals,
    /// The sums so far, under the keys that a summary has them.
    pub totals: Summary,
    pub programs: BTreeMap<String, Duration>,
    /// Readings that missed some CPU time, and readings that missed some other time of threads.
    pub incomplete_cpu: u64,
    pub incomplete_why: u64,
}

impl TargetMetrics {
    /// The metrics of each target before its first reading.
    pub fn of_each(opened: &Opened, interval: Duration) -> Vec<TargetMetrics> {
        let mut targets: Vec<TargetMetrics> = Vec::new();
        for (arg, presence) in opened.targets.iter().zip(&opened.presences) {
            let mut label = printable(&arg.label).into_owned();
            // Spelling out control characters can make two labels equal, and Prometheus rejects a
            // scrape with a repeated series.
            while targets.iter().any(|other| other.label == label) {
                label.push('\'');
            }
            let mut target = TargetMetrics::new(label, interval);
            match presence {
                Presence::Running => {
                    target.gauges.up = Some(true);
                    target.counters = Some(Counters::default());
                }
                Presence::Absent => target.gauges = DOWN,
                Presence::Unknown => {}
            }
            targets.push(target);
        }
        targets
    }

    pub fn new(label: String, interval: Duration) -> TargetMetrics {
        TargetMetrics { label, interval, ..TargetMetrics::default() }
    }

    /// Returns what the operator should be told, which is seldom anything.
    pub fn add(&mut self, observation: &Observation, now: Instant) -> Option<String> {
        match observation {
            Observation::Line(Line::Reading(reading)) => return self.add_reading(reading, now),
            Observation::Line(Line::Event(event)) => match event.event {
                EventKind::Exited => self.gauges = DOWN,
                EventKind::Restarted => self.restarts += 1,
                EventKind::Gap | EventKind::Unknown => {}
            },
            Observation::Line(_) => {}
            Observation::Absent => self.gauges = DOWN,
            Observation::Failed(failed) => {
                self.gauges = Gauges::default();
                if let Some(counters) = &mut self.counters {
                    counters.incomplete_cpu += 1;
                }
                if failed.is_first {
                    return Some(format!("{}: {}", self.label, failed.error));
                }
            }
        }
        None
    }

    fn add_reading(&mut self, reading: &Reading, now: Instant) -> Option<String> {
        self.gauges = Gauges {
            up: Some(!reading.found_no_process()),
            processes: reading.processes,
            limit_cores: reading.limit_cores,
            rss_bytes: reading.rss_bytes,
            pss_bytes: reading.pss_bytes,
            amounts: Some(reading.amounts.0),
        };
        self.counters.get_or_insert_default().add(reading);
        // An exit cuts a window short, and a very short one is too noisy to set a peak.
        if duration(reading.window_s) >= self.interval / 2 {
            let life = PEAK_LIFE.max(self.interval);
            let expiry = now.checked_add(life).unwrap_or(now);
            self.peak_cores.add(reading.percent_of_core / 100.0, expiry);
        }
        let reason = reading.incomplete_reason.as_ref()?;
        if !self.reasons_told.insert(reason.clone()) {
            return None;
        }
        Some(format!("{}: the total is incomplete: {reason}", self.label))
    }
}

impl Counters {
    pub fn has_thread_times(&self) -> bool {
        let Summary { waiting_s, throttled_s, blocked_s, .. } = self.totals;
        waiting_s.is_some() || throttled_s.is_some() || blocked_s.is_some()
    }

    fn add(&mut self, reading: &Reading) {
        self.sums.add(reading);
        self.sums.write_to(&mut self.totals);
        self.incomplete_cpu += u64::from(!reading.complete);
        let lacks_what_others_had = (self.totals.waiting_s.is_some()
            && reading.waiting_s.is_none())
            || (self.totals.throttled_s.is_some() && reading.throttled_s.is_none())
            || (self.totals.blocked_s.is_some() && reading.blocked_s.is_none());
        let missed =
            !reading.waiting_complete || (lacks_what_others_had && !reading.found_no_process());
        self.incomplete_why += u64::from(missed);
        // A program that only waited has a row too, but must not use up a series.
        for row in reading.by.iter().flatten().filter(|row| row.cpu_s > 0.0) {
            self.add_program(row);
        }
    }

    fn add_program(&mut self, row: &Row) {
        // To Prometheus an empty label is no label.
        let name = row.name.as_deref().filter(|name| !name.is_empty()).unwrap_or(UNATTRIBUTED);
        let mut name: String = printable(name).chars().take(LONGEST_NAME).collect();
        let is_full = self.programs.len() >= MOST_PROGRAMS;
        if is_full && name != UNATTRIBUTED && !self.programs.contains_key(&name) {
            name = OTHERS.into();
        }
        *self.programs.entry(name).or_default() += duration(row.cpu_s);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sampling::FailedRead;
    use jiff::Timestamp;

    const SECOND: Duration = Duration::from_secs(1);

    fn reading(window_s: f64, cpu_s: f64) -> Reading {
        let reading = Reading::new(Timestamp::UNIX_EPOCH, "app", window_s, cpu_s);
        Reading { user_s: Some(cpu_s), processes: Some(1), ..reading }
    }

    fn metrics_of(readings: impl IntoIterator<Item = Reading>) -> TargetMetrics {
        let mut target = TargetMetrics::new("app".into(), SECOND);
        for reading in readings {
            target.add(&Observation::Line(Line::Reading(reading)), Instant::now());
        }
        target
    }

    #[test]
    fn programs_are_bounded_and_still_add_up() {
        let of = |name: Option<String>| {
            let row = Row { name, cpu_s: 0.5, ..Row::default() };
            Reading { by: Some(vec![row]), ..reading(1.0, 0.5) }
        };
        let names = (0..1000).map(|n| Some(format!("p{n}{}", "x".repeat(n))));
        let counters = metrics_of(names.chain([None, Some("p0".into())]).map(of)).counters.unwrap();
        assert_eq!(counters.programs.len(), MOST_PROGRAMS + 2);
        assert!(counters.programs.keys().all(|name| name.len() <= LONGEST_NAME));
        assert_eq!(
            Some(counters.programs.values().sum::<Duration>().as_secs_f64()),
            counters.totals.user_s
        );
        let seconds =
            ["p0", OTHERS, UNATTRIBUTED].map(|name| counters.programs[name].as_secs_f64());
        assert_eq!(seconds, [1.0, 450.0, 0.5]);
    }

    #[test]
    fn the_peak_lasts_a_minute_and_ignores_short_windows() {
        let mut peak = metrics_of([reading(1.0, 1.5), reading(0.001, 0.004)]).peak_cores;
        peak.expire(Instant::now() + 30 * SECOND);
        assert_eq!(peak.highest(), Some(1.5));
        peak.expire(Instant::now() + 60 * SECOND);
        assert_eq!(peak.highest(), None);
    }

    #[test]
    fn a_cgroup_is_up_if_it_has_a_process_or_used_time() {
        let up = |processes, cpu_s| {
            metrics_of([Reading { processes: Some(processes), ..reading(1.0, cpu_s) }]).gauges.up
        };
        assert_eq!([up(0, 0.0), up(0, 0.1), up(1, 0.0)], [false, true, true].map(Some));
    }

    #[test]
    fn a_failure_is_neither_up_nor_down_and_is_told_once() {
        let mut target = metrics_of([reading(1.0, 0.5)]);
        let failures =
            [true, false].map(|is_first| Observation::Failed(FailedRead::example(is_first)));
        let told = failures.map(|failure| target.add(&failure, Instant::now()).is_some());
        assert_eq!((told, target.gauges), ([true, false], Gauges::default()));
        assert_eq!(target.counters.unwrap().incomplete_cpu, 2);
    }

    #[test]
    fn waiting_that_stops_being_known_is_counted_as_incomplete() {
        let known = Reading { waiting_s: Some(1.0), ..reading(1.0, 0.5) };
        let counters = metrics_of([known.clone(), reading(1.0, 0.5), known]).counters.unwrap();
        assert_eq!((counters.totals.waiting_s, counters.totals.throttled_s), (Some(2.0), None));
        assert_eq!((counters.incomplete_why, counters.incomplete_cpu), (1, 0));
    }
}
