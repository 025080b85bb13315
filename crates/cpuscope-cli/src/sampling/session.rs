//! The sampling loop.

use std::time::{Duration, Instant};

use anyhow::Result;
use cpuscope::{By, Counter, Error, ErrorKind, Sampler, Stopper, Total, Usage};
use jiff::Timestamp;

use super::children::ChildrenWatch;
use super::outage::Outage;
use super::{Next, Observation, OnFailure, Round};
use crate::record::{self, Event, EventKind, Line, Process, Start};

/// A reading of this part of an interval is not worth waiting for the rest of.
const WHOLE_ENOUGH: f64 = 0.9;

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
    children: Option<ChildrenWatch>,
    /// Its readings span whole intervals, even if it exits and comes back within one.
    spans_exits: bool,
    /// The part of the present interval up to such an exit.
    before_exit: Option<Usage>,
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
            trees: Vec::new(),
            private: false,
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

    /// Makes rounds tell of the busy children of the targets, which `watches` are in step with.
    pub(super) fn watch_children(&mut self, watches: Vec<ChildrenWatch>) {
        for (target, mut watch) in self.targets.iter_mut().zip(watches) {
            watch.start();
            target.children = Some(watch);
        }
    }

    /// Makes an exit of a followed target cut no reading short.
    pub fn span_exits_of(&mut self, index: usize) {
        self.targets[index].spans_exits = true;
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
                match self.join_across_exit(index, result) {
                    Some(Ok(usage)) => self.add_usage(index, usage, &mut round),
                    Some(Err(error)) => self.add_error(index, error, on_failure, &mut round),
                    None => {}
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

    /// `None` if the result is held back until the rest of its interval has been read.
    fn join_across_exit(
        &mut self,
        index: usize,
        result: Result<Usage, Error>,
    ) -> Option<Result<Usage, Error>> {
        let target = &mut self.targets[index];
        match (target.before_exit.take(), result) {
            (Some(earlier), Ok(later)) => {
                let mut total = Total::default();
                total.add(earlier);
                Some(Ok(total.finish(later)))
            }
            // The target has not come back.
            (Some(earlier), Err(_)) => Some(Ok(earlier)),
            (None, Ok(usage))
                if target.spans_exits
                    && usage.is_final()
                    && usage.elapsed().as_secs_f64() < WHOLE_ENOUGH * self.start.interval_s =>
            {
                target.before_exit = Some(usage);
                None
            }
            (None, result) => Some(result),
        }
    }

    fn add_usage(&mut self, index: usize, usage: Usage, round: &mut Round) {
        let target = &mut self.targets[index];
        target.outage = None;
        target.readings += 1;
        round.busy_children.extend(target.children.as_mut().and_then(|watch| watch.read(&usage)));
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
