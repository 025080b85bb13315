//! The sampling loop: sleeps until a deadline or an exit, then takes the readings that are due.
//!
//! Between readings it wakes for two things that a meter may ask for: a *poll*, which finds
//! exits and short-lived processes, and a sample of the states of its threads.

use crate::counter_core::{CounterCore, Moment};
use crate::error::{Error, ErrorKind, Result};
use crate::model::schedule::{Schedule, Tick};
use crate::sys::{ExitHandle, System, Waiter, Wake};
use crate::{Sample, Usage};
use std::time::Duration;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

/// A reading or a failure, with the index of its core.
pub(crate) type Outcome = (usize, Result<Usage>);

pub(crate) fn check_interval(interval: Duration) -> Result<()> {
    if interval < SHORTEST_INTERVAL {
        let message = format!("{interval:?} is too short to measure over; use 1ms or more");
        return Err(Error::invalid(message));
    }
    Ok(())
}

pub(crate) struct Pacer {
    pub schedule: Schedule,
    pub waiter: Box<dyn Waiter>,
    system: &'static dyn System,
    /// The scheduler tick, if any core gains from being read just after it.
    tick: Option<Tick>,
    /// The handles being waited on and the core of each, kept to save allocations.
    handles: Vec<ExitHandle>,
    owners: Vec<usize>,
}

impl Pacer {
    pub fn new(system: &'static dyn System) -> Result<Pacer> {
        let schedule = Schedule::new(system.now(), Duration::MAX, None);
        let waiter = system.waiter()?;
        Ok(Pacer { schedule, waiter, system, tick: None, handles: Vec::new(), owners: Vec::new() })
    }

    /// Starts deadlines that count from `origin`.
    pub fn start_from(&mut self, origin: Duration, interval: Duration, cores: &[CounterCore]) {
        if cores.iter().any(CounterCore::gains_from_alignment) {
            // Finding the tick takes a moment, which must not hide the exit of a brief command.
            let launched = cores.iter().filter(|core| core.from_launch);
            let exits: Vec<ExitHandle> = launched.filter_map(CounterCore::exit_handle).collect();
            let waiter = &mut self.waiter;
            self.tick = self
                .system
                .tick(&mut |until| matches!(waiter.wait(until, &exits), Ok(Wake::Deadline)));
        }
        self.schedule = Schedule::new(origin, interval, self.tick);
    }

    /// Waits for the next good moment to read, takes new baselines then, and starts the
    /// deadlines from it. A core that fails here fails again when it is read.
    pub fn start_afresh(&mut self, interval: Duration, cores: &mut [CounterCore]) -> Result<()> {
        self.start_from(Duration::ZERO, interval, cores);
        let (now, tick) = (self.system.now(), self.schedule.tick());
        let origin = tick.map_or(now, |tick| tick.read_time(now));
        if cores.iter().any(|core| !core.from_launch) {
            self.waiter.wait(origin, &[])?;
        }
        let moment = Moment { batch_start: self.system.now(), tick };
        for core in cores.iter_mut().filter(|core| !core.from_launch) {
            let _ = core.rebase(moment);
        }
        // Counting from the aligned moment, and not from when we woke, keeps windows as long as
        // asked. That is no use if we woke a whole tick late.
        let late = tick.is_none_or(|tick| moment.batch_start > origin + tick.period);
        self.schedule =
            Schedule::new(if late { moment.batch_start } else { origin }, interval, tick);
        Ok(())
    }

    /// Blocks until there is something to tell. Returns nothing
    /// if it is stopped, or if `give_up` comes first.
    pub fn next(&mut self, cores: &mut [CounterCore], give_up: Duration) -> Result<Vec<Outcome>> {
        loop {
            let ended = read(cores, self.now(), |_, core| core.has_ended());
            if !ended.is_empty() {
                return Ok(ended);
            }
            let deadline = self.schedule.deadline();
            let until = self.prepare_wait(cores, deadline).min(give_up);
            let wake = self.waiter.wait(until, &self.handles)?;
            let moment = self.now();
            if let Wake::Exit(slot) = wake {
                cores[self.owners[slot]].notice_exit();
            }
            let failures = match wake {
                Wake::Stopped => return Ok(Vec::new()),
                _ if moment.batch_start >= deadline => {
                    self.schedule.serve(moment.batch_start);
                    let moment = Moment { tick: self.schedule.tick(), ..moment };
                    read(cores, moment, |_, _| true)
                }
                Wake::Exit(slot) => poll(cores, moment, |index, _| index == self.owners[slot]),
                Wake::Deadline => poll(cores, moment, |_, core| {
                    // A poll that is nearly due joins this one, so that all share one wake-up.
                    let next = core.next_poll(self.tick);
                    next.is_some_and(|(at, period)| at <= moment.batch_start + period / 2)
                }),
            };
            if !failures.is_empty() || self.schedule.is_over() {
                return Ok(failures);
            }
            for core in cores.iter_mut() {
                core.sample_states_if_due(moment.batch_start);
            }
            if moment.batch_start >= give_up {
                return Ok(Vec::new());
            }
        }
    }

    /// When `next` would wake at the latest.
    pub fn next_wake(&mut self, cores: &[CounterCore]) -> Duration {
        self.prepare_wait(cores, self.schedule.deadline())
    }

    fn now(&self) -> Moment {
        Moment { batch_start: self.system.now(), tick: None }
    }

    /// Gathers the exit handles, and returns when to wake at the latest.
    fn prepare_wait(&mut self, cores: &[CounterCore], deadline: Duration) -> Duration {
        self.handles.clear();
        self.owners.clear();
        let mut until = deadline;
        for (index, core) in cores.iter().enumerate() {
            if let Some(handle) = core.exit_handle() {
                self.handles.push(handle);
                self.owners.push(index);
            }
            // A poll just before a reading would be wasted.
            if let Some((at, _)) =
                core.next_poll(self.tick).filter(|&(at, period)| at + period / 2 < deadline)
            {
                until = until.min(at);
            }
            if let Some(at) = core.next_state_sample() {
                until = until.min(at);
            }
        }
        until
    }
}

fn chosen(
    cores: &mut [CounterCore],
    choose: impl Fn(usize, &CounterCore) -> bool,
) -> impl Iterator<Item = (usize, &mut CounterCore)> {
    cores.iter_mut().enumerate().filter(move |(index, core)| choose(*index, core))
}

fn read(
    cores: &mut [CounterCore],
    moment: Moment,
    choose: impl Fn(usize, &CounterCore) -> bool,
) -> Vec<Outcome> {
    // Detail takes time, so it waits until all samples have been taken, near the tick.
    let samples: Vec<_> =
        chosen(cores, choose).map(|(index, core)| (index, core.closing_sample(moment))).collect();
    let finish = |(index, sample): (usize, Result<Sample>)| {
        Some((index, sample.and_then(|sample| cores[index].reading(sample)).transpose()?))
    };
    samples.into_iter().filter_map(finish).collect()
}

/// Polls between readings, to find exits and short-lived children. Returns the failures.
fn poll(
    cores: &mut [CounterCore],
    moment: Moment,
    choose: impl Fn(usize, &CounterCore) -> bool,
) -> Vec<Outcome> {
    chosen(cores, choose)
        .filter_map(|(index, core)| Some((index, core.poll(moment).err()?)))
        .filter(|(_, error)| error.kind() != ErrorKind::Exited)
        .map(|(index, error)| (index, Err(error)))
        .collect()
}
