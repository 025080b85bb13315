//! From targets to lines: the loop that every measuring command runs.

mod outage;

pub use outage::{Outage, Verdict};

use std::time::{Duration, SystemTime};

use anyhow::Result;
use cpuscope::{Counter, ErrorKind, Sampler, Target, Usage};
use jiff::Timestamp;

use crate::args::{Detail, Named, Reach};
use crate::failure::{Failure, status_for};
use crate::record::{self, Event, EventKind, Line, Reading, Row, Start};

/// The counters of the targets that could be opened.
#[derive(Debug, Default)]
pub struct Opened {
    pub targets: Vec<Named>,
    pub counters: Vec<Counter>,
    /// Why each of the others could not.
    pub failures: Vec<Failure>,
}

impl Opened {
    pub fn new(targets: &[Named], reach: Reach, detail: Detail) -> Opened {
        let mut opened = Opened::default();
        for named in targets {
            match detail.builder(&named.target, reach).build() {
                Ok(counter) => {
                    opened.targets.push(named.clone());
                    opened.counters.push(counter);
                }
                Err(error) => opened.failures.push(failure_to_open(named, &error)),
            }
        }
        opened
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.counters.iter().flat_map(Counter::warnings)
    }

    /// Says the failures and the warnings. Returns the exit status that the failures call for.
    pub fn complain(&self) -> u8 {
        let mut once = crate::messages::Once::default();
        self.failures
            .iter()
            .map(Failure::to_string)
            .chain(self.warnings().cloned())
            .for_each(|text| once.say(text));
        self.failures.first().map_or(0, Failure::status)
    }

    pub fn start(self, interval: Duration, detail: Detail) -> Result<Session> {
        let labels = self.targets.into_iter().map(|named| named.label).collect();
        Session::new(labels, self.counters, interval, detail.has_rows())
    }
}

fn failure_to_open(named: &Named, error: &cpuscope::Error) -> Failure {
    let remedy = match error.kind() {
        ErrorKind::NotFound if named.is_name() => match nearest_names(&named.label) {
            near if near.is_empty() => {
                "; `cpuscope top` lists those running, and --follow waits for one".into()
            }
            near => format!("; did you mean {}?", near.join(" or ")),
        },
        _ => String::new(),
    };
    Failure::new(status_for(error.kind()), format!("{error}{remedy}"))
}

/// The names of running programs that are most like `wanted`.
fn nearest_names(wanted: &str) -> Vec<String> {
    let everyone = Target::every_process()
        .counter()
        .build()
        .and_then(|mut all| all.measure(Duration::from_millis(1)));
    let wanted = wanted.rsplit(['/', '\\']).next().unwrap_or(wanted).to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let part =
            wanted.len().min(name.len()) >= 3 && (name.contains(&wanted) || wanted.contains(&name));
        strsim::normalized_damerau_levenshtein(&name, &wanted) + if part { 0.5 } else { 0.0 }
    };
    let others = everyone
        .iter()
        .flat_map(Usage::each_process)
        .filter(|usage| usage.pid() != Some(std::process::id()));
    let mut near: Vec<(f64, String)> =
        others.filter_map(|usage| usage.name().map(|name| (likeness(name), name.into()))).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    near.dedup();
    near.into_iter()
        .take_while(|(likeness, _)| *likeness >= 0.6)
        .take(3)
        .map(|(_, name)| name)
        .collect()
}

/// What there is to tell of one target.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly all of them are the large one")]
pub enum Update {
    /// A reading or an event.
    Line(Line),
    /// Nothing matches a followed target just now.
    Absent,
    /// No reading this time. The session tries again unless the target is removed.
    Failed(cpuscope::Error),
}

#[derive(Debug)]
pub struct Session {
    pub sampler: Sampler,
    pub start: Start,
    has_rows: bool,
}

impl Session {
    pub fn new(
        labels: Vec<String>,
        counters: Vec<Counter>,
        interval: Duration,
        has_rows: bool,
    ) -> Result<Session> {
        let start = Start {
            version: record::VERSION,
            time: Timestamp::now(),
            os: std::env::consts::OS.into(),
            cpus: Some(cpuscope::cpu_count()),
            interval_s: interval.as_secs_f64(),
            targets: labels,
        };
        Ok(Session { sampler: Sampler::new(counters, interval)?, start, has_rows })
    }

    /// Blocks for the next updates, each with the index of its target. `None` at the end.
    pub fn next_updates(&mut self) -> Result<Option<Vec<(usize, Update)>>> {
        let Some(round) = self.sampler.next_round()? else { return Ok(None) };
        let mut updates = Vec::with_capacity(round.len());
        for (index, outcome) in round {
            let label = &self.start.targets[index];
            let mut tell = |update| updates.push((index, update));
            match outcome {
                Ok(usage) => {
                    let marks = [usage.has_gap(), usage.is_restart(), usage.is_final()];
                    let reading = reading(label, &usage, self.has_rows);
                    tell_with_events(reading, marks, |line| tell(Update::Line(line)));
                }
                Err(error) => tell(match error.kind() {
                    ErrorKind::Exited => {
                        Update::Line(event(label, EventKind::Exited, Timestamp::now()))
                    }
                    ErrorKind::NotFound => Update::Absent,
                    _ => Update::Failed(error),
                }),
            }
        }
        Ok(Some(updates))
    }
}

fn event(label: &str, event: EventKind, time: Timestamp) -> Line {
    Line::Event(Event { time, target: label.to_owned(), event })
}

/// Whatever breaks the series is dated to the start of the window, and an exit to its end.
fn tell_with_events(reading: Reading, [gap, restart, exit]: [bool; 3], mut tell: impl FnMut(Line)) {
    let began = || record::window_start(reading.time, reading.window_s);
    gap.then(|| tell(event(&reading.target, EventKind::Gap, began())));
    restart.then(|| tell(event(&reading.target, EventKind::Restarted, began())));
    let exited = exit.then(|| event(&reading.target, EventKind::Exited, reading.time));
    tell(Line::Reading(reading));
    exited.map(tell);
}

/// A usage in the form that all output is made from.
pub fn reading(label: &str, usage: &Usage, has_rows: bool) -> Reading {
    let seconds = |time: Duration| time.as_secs_f64();
    let row = |row: &cpuscope::Row| Row {
        name: row.name().map(String::from),
        cpu_s: seconds(row.cpu_time()),
        count: row.count(),
        started: row.started(),
        pid: row.pid(),
        tid: row.tid().and_then(|tid| tid.try_into().ok()),
    };
    let mut by: Option<Vec<Row>> = has_rows.then(|| usage.rows().iter().map(row).collect());
    by.iter_mut().for_each(record::tidy_rows);
    Reading {
        time: timestamp(usage.time()),
        target: label.to_owned(),
        pid: usage.pid(),
        name: usage.name().map(String::from),
        processes: Some(usage.processes()),
        window_s: seconds(usage.elapsed()),
        cpu_s: seconds(usage.cpu_time()),
        user_s: Some(seconds(usage.user_time())),
        system_s: Some(seconds(usage.system_time())),
        percent_of_core: usage.percent_of_core(),
        percent_of_machine: Some(usage.percent_of_machine()),
        percent_of_limit: usage.percent_of_limit(),
        limit_cores: usage.limit_cores(),
        quota_cores: usage.quota_cores(),
        uncertainty_s: Some(seconds(usage.uncertainty())),
        rss_bytes: usage.rss_bytes(),
        source: usage.source().name().into(),
        complete: usage.is_complete(),
        incomplete_reason: usage.incomplete_reason().map(String::from),
        waiting_s: usage.waiting_time().map(seconds),
        waiting_complete: usage.is_waiting_complete(),
        throttled_s: usage.throttled_time().map(seconds),
        by,
    }
}

fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::try_from(time).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_and_a_restart_come_before_their_reading_and_an_exit_after() {
        let told = |marks| {
            let (mut told, end) = (Vec::new(), Timestamp::from_second(10).unwrap());
            tell_with_events(Reading::new(end, "app", 2.0, 1.0), marks, |line| {
                told.push(match line {
                    Line::Event(event) => Some((event.event, event.time.as_second())),
                    _ => None,
                });
            });
            told
        };
        assert_eq!(told([true, false, false]), [Some((EventKind::Gap, 8)), None]);
        let (restarted, exited) = (Some((EventKind::Restarted, 8)), Some((EventKind::Exited, 10)));
        assert_eq!(told([false, true, true]), [restarted, None, exited]);
    }
}
