//! The sampling loop: sleeps until a deadline or an exit, then takes the readings that are due.
//!
//! Between readings it wakes for three things that a meter may ask for: a *poll*, which reads its
//! processes to find exits and brief children; a *look* of the watch on births, which only asks
//! whether a poll is needed; and a sample of the states of its threads.

use crate::counter_core::{CounterCore, Moment};
use crate::error::{Error, ErrorKind, Result};
use crate::meter::BirthWatch;
use crate::model::polling::WATCH_PERIOD;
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
    /// The distinct watches of the cores, which are seldom more than one.
    watches: Vec<BirthWatch>,
    last_look: Duration,
}

impl Pacer {
    pub fn new(system: &'static dyn System) -> Result<Pacer> {
        let schedule = Schedule::new(system.now(), Duration::MAX, None);
        let waiter = system.waiter()?;
        Ok(Pacer {
            schedule,
            waiter,
            system,
            tick: None,
            handles: Vec::new(),
            owners: Vec::new(),
            watches: Vec::new(),
            last_look: Duration::ZERO,
        })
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
            let (wake, has_news) = self.wait_and_watch(cores, until, deadline)?;
            let moment = self.now();
            if let Wake::Exit(slot) = wake {
                cores[self.owners[slot]].notice_exit();
            }
            let failures = match wake {
                Wake::Stopped => return Ok(Vec::new()),
                _ if moment.batch_start >= deadline => {
                    self.schedule.serve(moment.batch_start);
                    self.last_look = moment.batch_start;
                    let moment = Moment { tick: self.schedule.tick(), ..moment };
                    read(cores, moment, |_, _| true)
                }
                Wake::Exit(slot) => poll(cores, moment, |index, _| index == self.owners[slot]),
                Wake::Deadline => poll(cores, moment, |_, core| {
                    // A poll that is nearly due joins this one, so that all share one wake-up.
                    let next = core.next_poll(self.tick);
                    next.is_some_and(|(at, period)| at <= moment.batch_start + period / 2)
                        || (has_news && core.birth_watch().is_some())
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
        let deadline = self.schedule.deadline();
        self.prepare_wait(cores, deadline).min(self.next_look(deadline))
    }

    /// Waits until `until`, and looks for births meanwhile. Returns early, and with true, if a look
    /// has news.
    fn wait_and_watch(
        &mut self,
        cores: &mut [CounterCore],
        until: Duration,
        deadline: Duration,
    ) -> Result<(Wake, bool)> {
        let mut last_quiet_look = None;
        let outcome = loop {
            let look = self.next_look(deadline);
            let wake = self.waiter.wait(until.min(look), &self.handles)?;
            let now = self.system.now();
            // A look that is nearly due shares this wake-up.
            if wake != Wake::Deadline || now >= deadline || now + WATCH_PERIOD / 2 < look {
                break (wake, false);
            }
            self.last_look = now;
            if self.watches.iter().any(|watch| watch.has_news(now)) {
                break (wake, true);
            }
            last_quiet_look = Some(now);
            if now >= until {
                break (wake, false);
            }
        };
        if let Some(at) = last_quiet_look {
            for core in cores {
                core.note_quiet_look(at);
            }
        }
        Ok(outcome)
    }

    /// `Duration::MAX` if no look is wanted before the reading at `deadline`.
    fn next_look(&self, deadline: Duration) -> Duration {
        let at = self.last_look + WATCH_PERIOD;
        let is_wanted = !self.watches.is_empty() && at + WATCH_PERIOD / 2 < deadline;
        if is_wanted { at } else { Duration::MAX }
    }

    fn now(&self) -> Moment {
        Moment { batch_start: self.system.now(), tick: None }
    }

    /// Gathers the exit handles and the watches, and returns when a core next needs attention.
    fn prepare_wait(&mut self, cores: &[CounterCore], deadline: Duration) -> Duration {
        self.handles.clear();
        self.owners.clear();
        self.watches.clear();
        let mut until = deadline;
        for (index, core) in cores.iter().enumerate() {
            if let Some(handle) = core.exit_handle() {
                self.handles.push(handle);
                self.owners.push(index);
            }
            if let Some(watch) = core.birth_watch()
                && !self.watches.contains(&watch)
            {
                self.watches.push(watch);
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
