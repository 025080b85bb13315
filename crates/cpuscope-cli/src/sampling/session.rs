//! The sampling loop.

use std::time::{Duration, Instant};

use anyhow::Result;
use cpuscope::{By, Counter, Error, ErrorKind, Sampler, Stopper, Usage};
use jiff::Timestamp;

use super::outage::Outage;
use super::{Next, Observation, OnFailure, Round};
use crate::record::{self, Event, EventKind, Line, Process, Start};

/// Some targets, read on one schedule.
#[derive(Debug)]
pub struct Session {
    /// The first line of a recording of this session. It has the labels of the targets.
    pub start: Start,
    sampler: Sampler,
    by: By,
    most_readings: Option<u64>,
    targets: Vec<TargetState>,
}

#[derive(Debug, Default)]
struct TargetState {
    readings: u64,
    outage: Option<Outage>,
}

impl Session {
    /// Takes the baselines, and starts the schedule.
    pub fn new(
        labels: Vec<String>,
        counters: Vec<Counter>,
        interval: Duration,
        by: By,
    ) -> Result<Session> {
        let targets = labels.iter().map(|_| TargetState::default()).collect();
        let start = Start {
            launched: false,
            version: record::VERSION,
            time: Timestamp::now(),
            os: std::env::consts::OS.into(),
            cpus: Some(cpuscope::cpu_count()),
            interval_s: interval.as_secs_f64(),
            targets: labels,
        };
        let sampler = Sampler::new(counters, interval)?;
        Ok(Session { start, sampler, by, most_readings: None, targets })
    }

    /// Ends the session after `duration`, if there is one.
    pub fn stop_after(&mut self, duration: Option<Duration>) {
        if let Some(duration) = duration {
            self.sampler.stop_after(duration);
        }
    }

    /// Reads each target only until it has had `count` readings, if there is a count.
    pub fn stop_after_readings(&mut self, count: Option<u64>) {
        self.most_readings = count;
    }

    /// Makes Ctrl-C and requests to terminate end the session rather than the program.
    pub fn stop_on_signals(&mut self) -> Result<()> {
        Ok(self.sampler.stop_on_signals()?)
    }

    /// A handle with which another thread can end the session.
    pub fn stopper(&mut self) -> Result<Stopper> {
        Ok(self.sampler.stopper()?)
    }

    /// Gives each round to `handle`, until the session is stopped or no target is left to read.
    ///
    /// An error comes from `handle`, or from the sampler itself. A target that cannot be read is
    /// no error here: `on_failure` decides whether it is read again, and
    /// [`unresolved_failure`](Session::unresolved_failure) tells of it afterwards.
    pub fn run(
        &mut self,
        on_failure: OnFailure,
        mut handle: impl FnMut(Round) -> Result<Next>,
    ) -> Result<()> {
        while let Some(results) = self.sampler.next_round()? {
            let mut round = Round::new(Instant::now(), Vec::with_capacity(results.len()));
            for (index, result) in results {
                match result {
                    Ok(usage) => self.add_usage(index, usage, &mut round),
                    Err(error) => self.add_error(index, error, on_failure, &mut round),
                }
            }
            match handle(round)? {
                Next::Continue => {}
                Next::Without(indexes) => {
                    for index in indexes {
                        self.sampler.remove(index);
                    }
                }
                Next::Stop => break,
            }
        }
        Ok(())
    }

    /// The `process` lines of the programs that a target is still running. Call it at the end.
    pub fn open_processes(&self, index: usize) -> impl Iterator<Item = Line> {
        let label = &self.start.targets[index];
        let runs = self.sampler.open_runs(index).into_iter();
        runs.map(move |run| Line::Process(Process::from_run(label, &run)))
    }

    /// Why the latest read of a target failed, if it did.
    pub fn unresolved_failure(&self, index: usize) -> Option<&Error> {
        self.targets[index].outage.as_ref().map(|outage| &outage.latest_error)
    }

    fn add_usage(&mut self, index: usize, usage: Usage, round: &mut Round) {
        let target = &mut self.targets[index];
        target.outage = None;
        target.readings += 1;
        if self.most_readings.is_some_and(|most| target.readings >= most) {
            self.sampler.remove(index);
        }
        for line in record::lines_of(&self.start.targets[index], &usage, self.by) {
            round.observations.push((index, Observation::Line(line)));
        }
        round.usages.push(usage);
    }

    fn add_error(&mut self, index: usize, error: Error, on_failure: OnFailure, round: &mut Round) {
        let outage = &mut self.targets[index].outage;
        let observation = match error.kind() {
            // An outage stays unresolved, as no reading will now cover its time.
            ErrorKind::Exited => Observation::Line(Line::Event(Event {
                time: Timestamp::now(),
                target: self.start.targets[index].clone(),
                event: EventKind::Exited,
            })),
            ErrorKind::NotFound => {
                *outage = None;
                Observation::Absent
            }
            _ => {
                let failed = Outage::extend(outage, error, on_failure, round.at);
                if failed.is_last {
                    self.sampler.remove(index);
                }
                Observation::Failed(failed)
            }
        };
        round.observations.push((index, observation));
    }
}
