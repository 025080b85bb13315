//! All that is known of one target: totals that never fall, and its present state.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::peak::Peak;
use crate::args::Kind;
use crate::condition::is_of_nothing;
use crate::record::{EventKind, Line, OTHERS, Reading, Row, UNATTRIBUTED, duration};
use crate::session::{Opened, Update};
use crate::text::printable;

const PEAK_LIFE: Duration = Duration::from_secs(60);
/// Later programs share one series. None is ever dropped, so the series keep adding up.
const MOST_PROGRAMS: usize = 100;
const LONGEST_NAME: usize = 100;

/// `None` is unknown, and is left out of the metrics.
#[derive(Debug, Default)]
pub struct Tally {
    pub label: String,
    pub present: Present,
    /// From the first time that the target is seen.
    pub totals: Option<Totals>,
    pub restarts: u64,
    pub peak_cores: Peak,
    interval: Duration,
    is_failing: bool,
    reasons_told: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Present {
    pub up: Option<bool>,
    pub processes: Option<u32>,
    pub limit_cores: Option<f64>,
    pub rss_bytes: Option<u64>,
}

const DOWN: Present =
    Present { up: Some(false), processes: Some(0), limit_cores: None, rss_bytes: None };

/// Kept in whole nanoseconds, so months of small readings lose nothing to rounding.
#[derive(Debug, Default)]
pub struct Totals {
    pub user: Duration,
    pub system: Duration,
    pub waiting: Option<Duration>,
    pub throttled: Option<Duration>,
    pub programs: BTreeMap<String, Duration>,
    /// Readings that missed some CPU time, and some time waiting or throttled.
    pub incomplete_cpu: u64,
    pub incomplete_why: u64,
}

impl Tally {
    /// The tallies before the first reading.
    pub fn of_each(opened: &Opened, interval: Duration) -> Vec<Tally> {
        let mut tallies: Vec<Tally> = Vec::new();
        for (named, counter) in opened.targets.iter().zip(&opened.counters) {
            let mut label = printable(&named.label).into_owned();
            // Spelling out can make two labels alike, and a repeated series spoils a scrape.
            while tallies.iter().any(|other| other.label == label) {
                label.push('\'');
            }
            let mut tally = Tally::new(label, interval);
            match (named.kind, counter.name()) {
                (Kind::Cgroup, _) => {}
                (Kind::Pid, _) | (_, Some(_)) => {
                    (tally.present.up, tally.totals) = (Some(true), Some(Totals::default()));
                }
                _ => tally.present = DOWN,
            }
            tallies.push(tally);
        }
        tallies
    }

    pub fn new(label: String, interval: Duration) -> Tally {
        Tally { label, interval, ..Tally::default() }
    }

    /// Returns what the operator should be told, which is seldom anything.
    pub fn take(&mut self, update: &Update, now: Instant) -> Option<String> {
        let failed_before =
            std::mem::replace(&mut self.is_failing, matches!(update, Update::Failed(_)));
        match update {
            Update::Line(Line::Reading(reading)) => return self.add(reading, now),
            Update::Line(Line::Event(event)) => match event.event {
                EventKind::Exited => self.present = DOWN,
                EventKind::Restarted => self.restarts += 1,
                EventKind::Gap | EventKind::Unknown => {}
            },
            Update::Line(_) => {}
            Update::Absent => self.present = DOWN,
            Update::Failed(error) => {
                self.present = Present::default();
                self.totals.iter_mut().for_each(|totals| totals.incomplete_cpu += 1);
                return (!failed_before).then(|| format!("{}: {error}", self.label));
            }
        }
        None
    }

    fn add(&mut self, reading: &Reading, now: Instant) -> Option<String> {
        self.present = Present {
            up: Some(!is_of_nothing(reading)),
            processes: reading.processes,
            limit_cores: reading.limit_cores,
            rss_bytes: reading.rss_bytes,
        };
        self.totals.get_or_insert_default().add(reading);
        // An exit cuts a window short, and a sliver is too noisy to set a peak.
        if duration(reading.window_s) >= self.interval / 2 {
            let life = PEAK_LIFE.max(self.interval);
            let expiry = now.checked_add(life).unwrap_or(now);
            self.peak_cores.add(reading.percent_of_core / 100.0, expiry);
        }
        let reason = reading.incomplete_reason.as_ref()?;
        (!self.reasons_told.contains(reason)).then(|| {
            self.reasons_told.push(reason.clone());
            format!("{}: the total is incomplete: {reason}", self.label)
        })
    }
}

impl Totals {
    fn add(&mut self, reading: &Reading) {
        self.user += duration(reading.user_s.unwrap_or_default());
        self.system += duration(reading.system_s.unwrap_or_default());
        self.incomplete_cpu += u64::from(!reading.complete);

        let mut missed = !reading.waiting_complete;
        for (total, seconds) in
            [(&mut self.waiting, reading.waiting_s), (&mut self.throttled, reading.throttled_s)]
        {
            match seconds {
                Some(seconds) => *total.get_or_insert_default() += duration(seconds),
                None => missed |= total.is_some() && !is_of_nothing(reading),
            }
        }
        self.incomplete_why += u64::from(missed);
        reading.by.iter().flatten().for_each(|row| self.add_program(row));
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
    use jiff::Timestamp;

    const SECOND: Duration = Duration::from_secs(1);

    fn reading(window_s: f64, cpu_s: f64) -> Reading {
        let reading = Reading::new(Timestamp::UNIX_EPOCH, "app", window_s, cpu_s);
        Reading { user_s: Some(cpu_s), processes: Some(1), ..reading }
    }

    fn tally_of(readings: impl IntoIterator<Item = Reading>) -> Tally {
        let mut tally = Tally::new("app".into(), SECOND);
        for reading in readings {
            tally.take(&Update::Line(Line::Reading(reading)), Instant::now());
        }
        tally
    }

    #[test]
    fn programs_are_bounded_and_still_add_up() {
        let of = |name: Option<String>| {
            let row = Row { name, cpu_s: 0.5, ..Row::default() };
            Reading { by: Some(vec![row]), ..reading(1.0, 0.5) }
        };
        let names = (0..1000).map(|n| Some(format!("p{n}{}", "x".repeat(n))));
        let totals = tally_of(names.chain([None, Some("p0".into())]).map(of)).totals.unwrap();
        assert_eq!(totals.programs.len(), MOST_PROGRAMS + 2);
        assert!(totals.programs.keys().all(|name| name.len() <= LONGEST_NAME));
        assert_eq!(totals.programs.values().sum::<Duration>(), totals.user);
        let seconds = ["p0", OTHERS, UNATTRIBUTED].map(|name| totals.programs[name].as_secs_f64());
        assert_eq!(seconds, [1.0, 450.0, 0.5]);
    }

    #[test]
    fn the_peak_lasts_a_minute_and_ignores_slivers() {
        let mut peak = tally_of([reading(1.0, 1.5), reading(0.001, 0.004)]).peak_cores;
        peak.expire(Instant::now() + 30 * SECOND);
        assert_eq!(peak.highest(), Some(1.5));
        peak.expire(Instant::now() + 60 * SECOND);
        assert_eq!(peak.highest(), None);
    }

    #[test]
    fn a_cgroup_is_up_if_it_has_a_process_or_used_time() {
        let up = |processes, cpu_s| {
            tally_of([Reading { processes: Some(processes), ..reading(1.0, cpu_s) }]).present.up
        };
        assert_eq!([up(0, 0.0), up(0, 0.1), up(1, 0.0)], [false, true, true].map(Some));
    }

    #[test]
    fn a_failure_is_neither_up_nor_down_and_is_told_once() {
        let mut tally = tally_of([reading(1.0, 0.5)]);
        let failure = Update::Failed(cpuscope::Counter::new(0).unwrap_err());
        let told = [(); 2].map(|()| tally.take(&failure, Instant::now()).is_some());
        assert_eq!((told, tally.present), ([true, false], Present::default()));
        assert_eq!(tally.totals.unwrap().incomplete_cpu, 2);
    }

    #[test]
    fn waiting_that_stops_being_known_is_counted_as_incomplete() {
        let known = Reading { waiting_s: Some(1.0), ..reading(1.0, 0.5) };
        let totals = tally_of([known.clone(), reading(1.0, 0.5), known]).totals.unwrap();
        assert_eq!((totals.waiting, totals.throttled), (Some(2 * SECOND), None));
        assert_eq!((totals.incomplete_why, totals.incomplete_cpu), (1, 0));
    }
}
