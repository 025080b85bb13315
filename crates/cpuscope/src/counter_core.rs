//! A meter with a baseline: what turns cumulative totals into readings.

use crate::error::{Error, ErrorKind, Result};
use crate::meter::{BirthWatch, Meter, Phase, Purpose, Totals};
use crate::model::formula::Update;
use crate::model::schedule::{Schedule, Tick};
use crate::options::Options;
use crate::sys::{ExitHandle, System};
use crate::target::Kind;
use crate::{By, ProgramRun, Sample, Target, Usage};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// CPUs can go offline, but asking costs more than a sample does.
const CPU_COUNT_LIFE: Duration = Duration::from_secs(10);

/// When a sample is being taken.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    /// When this round of samples began. Counters share what they learn within a round.
    pub batch_start: Duration,
    /// The tick that we have just woken after, if we chose the moment.
    pub tick: Option<Tick>,
}

pub(crate) struct CounterCore {
    pub system: &'static dyn System,
    pub target: Target,
    pub name: Option<Arc<str>>,
    /// The baseline is the start of a command and must not be moved before the first reading.
    pub from_launch: bool,
    meter: Box<dyn Meter>,
    follows: bool,
    baseline: Sample,
    last_read: Duration,
    cpus_counted: Duration,
    /// The sample that found the target ended, until it has been made into a reading.
    ending: Option<Sample>,
    /// Set once the target has ended for good.
    over: bool,
}

impl CounterCore {
    pub fn new(
        system: &'static dyn System,
        mut meter: Box<dyn Meter>,
        target: Target,
        options: Options,
    ) -> Result<CounterCore> {
        let start = system.now();
        system.share_snapshot_since(start);
        let totals = meter.read(start, Purpose::Sample)?;
        let mut core = CounterCore::starting_at(system, meter, target, options.by, totals, start);
        core.follows = options.follow && !matches!(core.target.0, Kind::Pid(_));
        core.baseline.lag += system.now().saturating_sub(start);
        core.name = core.meter.take_detail(Duration::ZERO, Duration::ZERO).name;
        match (totals.phase, &core.target.0) {
            (Phase::Ended, Kind::Pid(pid)) => Err(Error::zombie(*pid)),
            (Phase::Ended, _) if !core.follows => Err(core.exited()),
            _ => Ok(core),
        }
    }

    /// A core whose baseline is `totals`, as they were `at`.
    pub fn starting_at(
        system: &'static dyn System,
        meter: Box<dyn Meter>,
        target: Target,
        by: By,
        totals: Totals,
        at: Duration,
    ) -> CounterCore {
        static COUNTERS: AtomicU64 = AtomicU64::new(0);
        let baseline = Sample {
            counter: COUNTERS.fetch_add(1, Ordering::Relaxed),
            by,
            totals,
            lag: totals.precision.lag,
            at,
            time_asleep: system.time_asleep(),
            cpus: system.cpus(),
            time: system.wall_clock(),
        };
        CounterCore {
            system,
            target,
            name: None,
            from_launch: false,
            meter,
            follows: false,
            baseline,
            last_read: at,
            cpus_counted: at,
            ending: None,
            over: false,
        }
    }

    pub fn unaligned(&self) -> Moment {
        Moment { batch_start: self.system.now(), tick: None }
    }

    pub fn baseline(&self) -> &Sample {
        &self.baseline
    }

    /// Whether there will be no more readings.
    pub fn is_spent(&self) -> bool {
        self.over && self.ending.is_none()
    }

    /// Whether the target has ended, though its last reading may not have been taken yet.
    pub fn has_ended(&self) -> bool {
        self.over || self.ending.is_some()
    }

    pub fn gains_from_alignment(&self) -> bool {
        self.baseline.totals.precision.update == Update::AtTick
    }

    pub fn exit_handle(&self) -> Option<ExitHandle> {
        self.meter.exit_handle()
    }

    pub fn notice_exit(&mut self) {
        self.meter.notice_exit();
    }

    /// When the meter next wants a poll, and how long after its latest read that is. A poll just
    /// after a scheduler tick finds the clocks fresh.
    pub fn next_poll(&self, tick: Option<Tick>) -> Option<(Duration, Duration)> {
        let period = self.meter.poll_every()?;
        let at = self.last_read + period;
        match Schedule::usable(tick, period) {
            Some(tick) => Some((tick.read_time(at - tick.period / 2), period)),
            None => Some((at, period)),
        }
    }

    pub fn birth_watch(&self) -> Option<BirthWatch> {
        self.meter.birth_watch()
    }

    pub fn note_quiet_look(&mut self, at: Duration) {
        self.meter.note_quiet_look(at);
    }

    pub fn open_runs(&self) -> Vec<ProgramRun> {
        self.meter.open_runs()
    }

    pub fn next_state_sample(&self) -> Option<Duration> {
        if self.has_ended() { None } else { self.meter.next_state_sample() }
    }

    pub fn sample_states_if_due(&mut self, now: Duration) {
        if self.next_state_sample().is_some_and(|due| due <= now) {
            self.system.share_snapshot_since(now);
            self.meter.sample_states();
        }
    }

    pub fn exited(&self) -> Error {
        match &self.target.0 {
            Kind::Pid(pid) => Error::exited(*pid),
            _ => Error::new(ErrorKind::Exited, format!("{} has exited", self.target)),
        }
    }

    pub fn sample(&mut self, moment: Moment) -> Result<Sample> {
        let (totals, start) = self.read(moment, Purpose::Sample)?;
        Ok(self.make_sample(totals, start, moment))
    }

    /// Reads the meter for its own sake. If the target has ended, that is the last sample.
    pub fn poll(&mut self, moment: Moment) -> Result<()> {
        let (totals, start) = self.read(moment, Purpose::Poll)?;
        if totals.phase == Phase::Ended {
            self.make_sample(totals, start, moment);
        }
        Ok(())
    }

    /// Returns the totals, and when their read began.
    fn read(&mut self, moment: Moment, purpose: Purpose) -> Result<(Totals, Duration)> {
        if self.over {
            return Err(self.exited());
        }
        // A snapshot that another counter has taken shows the target as it was then.
        let is_shared = self.system.share_snapshot_since(moment.batch_start);
        let start = if is_shared { moment.batch_start } else { self.system.now() };
        self.last_read = start;
        let totals = self.meter.read(moment.batch_start, purpose).inspect_err(|error| {
            self.over = error.kind() == ErrorKind::Exited;
        })?;
        Ok((totals, start))
    }

    fn make_sample(&mut self, totals: Totals, start: Duration, moment: Moment) -> Sample {
        let end = self.system.now();
        let (at, lag) = match moment.tick {
            Some(tick) if totals.precision.update == Update::AtTick => (
                tick.as_of(start),
                tick.lag(start, end) + totals.precision.lag.saturating_sub(tick.period),
            ),
            _ => (start, totals.precision.lag + end.saturating_sub(start)),
        };
        if end.saturating_sub(self.cpus_counted) > CPU_COUNT_LIFE {
            (self.baseline.cpus, self.cpus_counted) = (self.system.cpus(), end);
        }
        let (time_asleep, time) = (self.system.time_asleep(), self.system.wall_clock());
        let time = time.checked_sub(end.saturating_sub(at)).unwrap_or(time);
        let mut sample = Sample { totals, lag, at, time_asleep, time, ..self.baseline };
        if totals.phase == Phase::Ended {
            // A coarse clock may not have moved, and the last reading must not be lost to that.
            sample.at = sample.at.max(self.baseline.at + Duration::from_nanos(1));
            self.over = !self.follows;
            self.ending = Some(sample.clone());
        }
        sample
    }

    /// Moves the baseline to now without making a reading.
    pub fn rebase(&mut self, moment: Moment) -> Result<()> {
        if self.has_ended() {
            return Ok(());
        }
        let sample = self.sample(moment)?;
        if self.ending.is_none() {
            self.meter.take_detail(Duration::ZERO, Duration::ZERO);
            self.baseline = sample;
        }
        Ok(())
    }

    /// The sample to end the next reading with.
    pub fn closing_sample(&mut self, moment: Moment) -> Result<Sample> {
        self.ending.clone().map_or_else(|| self.sample(moment), Ok)
    }

    /// The reading from the baseline to `sample`, which replaces it. `None` if the clock has not
    /// moved.
    pub fn reading(&mut self, sample: Sample) -> Result<Option<Usage>> {
        self.ending = None;
        let Some(mut usage) = Usage::between(&self.baseline, &sample) else { return Ok(None) };
        let absent = sample.totals.phase == Phase::Absent;
        (self.baseline, self.from_launch) = (sample, false);
        let detail = self.meter.take_detail(usage.cpu_time(), usage.elapsed);
        if absent {
            let message = format!("nothing matches {} at the moment", self.target);
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        self.name.clone_from(&detail.name);
        usage.set_detail(detail);
        Ok(Some(usage))
    }
}
