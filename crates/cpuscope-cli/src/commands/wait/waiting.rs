//! Feeding the rounds of a session to the condition, and telling the user how the wait goes.

use std::time::Duration;

use anyhow::Result;
use cpuscope::{Counter, Remedy};

use super::condition::{Condition, Evidence, Threshold};
use crate::args::{Reach, TargetArg};
use crate::facts::Figure;
use crate::failure::{FAILED, Failure, TIMED_OUT};
use crate::messages::{Once, say};
use crate::record::{Line, Reading, duration};
use crate::sampling::{BusyChildren, Next, Observation, OnFailure, Round, Session};
use crate::scale::{Capacity, Scale};

/// What the user is waiting for.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub threshold: Threshold,
    pub scale: Scale,
    pub length: Duration,
}

impl Goal {
    /// `above 80% of a core`
    fn side(self) -> String {
        let whole = self.scale.whole();
        match self.threshold {
            Threshold::Above(percent) => format!("above {percent}% of {whole}"),
            Threshold::Below(percent) => format!("below {percent}% of {whole}"),
        }
    }

    /// `stayed above 80% of a core for 3.00 s`
    fn describe(self) -> String {
        format!("stayed {} for {}", self.side(), Figure::seconds(self.length.as_secs_f64()))
    }
}

/// The state of the target when the condition was met, which the user's command is told.
pub struct Met {
    /// `None` if several processes match.
    pub pid: Option<u32>,
    pub hottest_pid: Option<u32>,
    pub percent: f64,
}

pub struct Waiting<'a> {
    /// Whether each reading is printed.
    pub is_verbose: bool,
    label: &'a str,
    goal: Goal,
    is_followed: bool,
    is_one_process: bool,
    condition: Condition,
    /// The live process that used the most in the latest reading.
    hottest_pid: Option<u32>,
    /// The option that would make the latest reading complete, if there is one.
    remedy: Option<Remedy>,
    /// What the target's children used in the latest reading, apart from its total.
    children: Option<BusyChildren>,
    /// The latest reading on the goal's scale, unless something has interrupted since.
    latest: Option<Figure>,
    /// Whether any reading has had a value on the goal's scale.
    has_had_percent: bool,
    /// The PID in the latest reading. A tree keeps the PID of a root that has exited, so a counter
    /// of that process alone is kept, to tell whether it is still alive.
    process: Option<(u32, Option<Counter>)>,
    notes: Once,
}

impl<'a> Waiting<'a> {
    pub fn new(target: &'a TargetArg, reach: Reach, goal: Goal, interval: Duration) -> Waiting<'a> {
        Waiting {
            is_verbose: false,
            label: &target.label,
            goal,
            is_followed: target.is_followed(reach),
            is_one_process: target.is_one_process(),
            hottest_pid: None,
            remedy: None,
            children: None,
            condition: Condition::new(goal.threshold, goal.length, interval),
            latest: None,
            has_had_percent: false,
            process: None,
            notes: Once::default(),
        }
    }

    /// Runs the session until the condition is met. If the session ends first, it has timed out.
    pub fn run(mut self, mut session: Session) -> Result<Met> {
        session.run(OnFailure::RetryForAWhile, |round| {
            self.add_round(round)?;
            Ok(if self.condition.is_met() { Next::Stop } else { Next::Continue })
        })?;
        let (label, goal) = (self.label, self.goal);
        let state = match (self.latest, session.unresolved_failure(0)) {
            (Some(Figure { value: percent, .. }), _) if self.condition.is_met() => {
                let held = Figure::seconds(self.condition.held_for().as_secs_f64());
                say(format_args!("{label} has been {} for {held}", goal.side()));
                if let Some(children) = &self.children {
                    children.say_hint();
                }
                let pid = self.live_pid();
                return Ok(Met { pid, hottest_pid: self.hottest_pid.or(pid), percent });
            }
            (Some(percent), _) => {
                format!("the last reading was {}", percent.in_words())
            }
            (None, Some(error)) => error.to_string(),
            (None, None) => "it is not running".into(),
        };
        let message = format!("timed out before {label} had {}; {state}", goal.describe());
        Err(Failure::new(TIMED_OUT, message).into())
    }

    /// Starts the count again.
    pub fn interrupt(&mut self) {
        self.condition.add(Evidence::Interruption);
        self.latest = None;
        self.process = None;
    }

    fn add_round(&mut self, round: Round) -> Result<()> {
        // The reading that comes with an exit is of a dead target, so it proves nothing.
        if round.observations.iter().any(|(_, observation)| observation.is_exit()) {
            return Ok(self.note_absence("exited")?);
        }
        if let Some(usage) = round.usages.first() {
            self.hottest_pid = usage.busiest_pid();
            self.remedy = usage.remedy();
            self.children = round.busy_children.first().cloned();
        }
        for (_, observation) in round.observations {
            match observation {
                Observation::Line(Line::Reading(reading)) if reading.found_no_process() => {
                    self.note_absence("had no processes")?;
                }
                Observation::Line(Line::Reading(reading)) => self.add_reading(&reading)?,
                Observation::Line(Line::Event(_)) => self.interrupt(),
                Observation::Line(_) => {}
                Observation::Absent => self.note_absence("exited")?,
                Observation::Failed(failed) if failed.is_last => return Err(failed.error.into()),
                Observation::Failed(failed) => {
                    if failed.is_first {
                        say(format_args!("{}; trying again", failed.error));
                    }
                    self.interrupt();
                }
            }
        }
        Ok(())
    }

    /// The target is not running. That ends the wait, unless the target is followed.
    fn note_absence(&mut self, what_happened: &str) -> Result<(), Failure> {
        let label = self.label;
        if !self.is_followed {
            let goal = self.goal.describe();
            return Err(Failure::no_target(format!(
                "{label} {what_happened} before it had {goal}"
            )));
        }
        self.notes.say(format!("waiting for {label}"));
        self.interrupt();
        Ok(())
    }

    fn add_reading(&mut self, reading: &Reading) -> Result<(), Failure> {
        let Some(percent) = self.goal.scale.percent(reading) else {
            // A limit that was known before may be known again.
            if self.has_had_percent {
                self.interrupt();
                return Ok(());
            }
            let message = format!("the limit of {} is not known; use --scale core", self.label);
            return Err(Failure::new(FAILED, message));
        };
        let latest = Figure::percent(percent).at_least_unless(reading.complete);
        self.latest = Some(latest);
        self.has_had_percent = true;
        let works_through_children = self.is_low_only_without_children(reading, percent);
        self.condition.add(Evidence::Reading {
            percent,
            window: duration(reading.window_s),
            complete: reading.complete && !works_through_children,
        });
        if self.is_verbose {
            let held = Figure::seconds(self.condition.held_for().as_secs_f64());
            let (label, side) = (self.label, self.goal.side());
            say(format_args!("{label}: {}; {side} for {held}", latest.in_words()));
        }
        if works_through_children {
            let label = self.label;
            self.notes.say(format!(
                "{label} is quiet, but its children are busy; add --tree to measure them"
            ));
        }
        if reading.pid != self.process.as_ref().map(|(pid, _)| *pid) {
            self.process = reading.pid.map(|pid| (pid, Counter::new(pid).ok()));
        }
        if let Some(obstacle) = self.obstacle(reading, percent) {
            self.notes.say(obstacle);
        }
        Ok(())
    }

    /// A name stands for a program, which is not idle while it has handed its work to children. A
    /// PID stands for exactly that process.
    fn is_low_only_without_children(&self, reading: &Reading, percent: f64) -> bool {
        let (Threshold::Below(threshold), Some(children)) = (self.goal.threshold, &self.children)
        else {
            return false;
        };
        let capacity = Capacity::of_this_machine(reading.limit_cores);
        let of_children = self.goal.scale.convert(children.percent_of_core, capacity);
        !self.is_one_process
            && percent < threshold
            && percent + of_children.unwrap_or(0.0) >= threshold
    }

    /// What may keep us waiting for ever. It is no error, as it can pass: a limit can be raised.
    fn obstacle(&self, reading: &Reading, percent: f64) -> Option<String> {
        match self.goal.threshold {
            Threshold::Below(threshold) => {
                if percent >= threshold || reading.complete {
                    return None;
                }
                let reason = match self.remedy {
                    Some(Remedy::Tree) => "busy children are not measured; add --tree",
                    Some(Remedy::Follow) => "newer matches are not measured; add --follow",
                    _ => reading.incomplete_reason.as_ref()?,
                };
                Some(format!("a low reading does not count, because it is incomplete: {reason}"))
            }
            Threshold::Above(threshold) => {
                let cores = reading.limit_cores?;
                let capacity = Capacity::of_this_machine(Some(cores));
                // On the limit's own scale the division could give a hair over 100.
                if threshold < self.goal.scale.convert(100.0 * cores, capacity)? - 1e-9 {
                    return None;
                }
                let (label, cores, side) = (self.label, Figure::mean(cores), self.goal.side());
                Some(format!(
                    "{label} may use only {cores} cores at present, so it cannot stay {side}"
                ))
            }
        }
    }

    fn live_pid(&mut self) -> Option<u32> {
        let (pid, counter) = self.process.as_mut()?;
        let sample = counter.as_mut()?.sample().ok()?;
        if sample.is_final() { None } else { Some(*pid) }
    }
}
