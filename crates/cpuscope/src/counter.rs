//! The one-shot reading and the reusable counter.

use crate::counter_core::CounterCore;
use crate::error::{Error, ErrorKind, Result};
use crate::pacer::{Pacer, check_interval};
use crate::sys::fork::ProcessBound;
use crate::{CounterBuilder, ProgramRun, Sample, Source, Target, Usage};
use std::time::Duration;
use std::{fmt, slice};

/// An exit cannot wake a caller that sleeps by itself, so it is told to look this often.
const LONGEST_UNWATCHED: Duration = Duration::from_millis(100);

/// Blocks for `window` and returns the usage of process `pid` during it.
///
/// Fails with `Exited` if the process ends meanwhile. On Linux the window starts and ends just
/// after a scheduler tick, so it can be a few milliseconds longer than asked.
///
/// ```no_run
/// let usage = cpuscope::measure(1234, cpuscope::DEFAULT_WINDOW)?;
/// println!("{:.1}% of a core", usage.percent_of_core());
/// # Ok::<(), cpuscope::Error>(())
/// ```
pub fn measure(pid: u32, window: Duration) -> Result<Usage> {
    check_interval(window)?;
    Counter::new(pid)?.measure(window)
}

/// Reads one target again and again. Each reading covers the time since the one before.
///
/// Counters are independent of each other, and dropping one releases all that it holds. When
/// the target exits, a counter gives the last partial reading once if the OS still has the
/// totals, and fails with `Exited` from then on.
///
/// After a `fork`, a counter works only in the parent. In the child its readings fail with
/// `InvalidInput`, dropping it does nothing, and new counters work. The child keeps the inherited
/// descriptors until it exits or calls `exec`, but loses any signal handlers that the library
/// installed. This relies on `pthread_atfork`, so it does not hold after a raw `clone` or `_Fork`.
///
/// ```
/// let mut counter = cpuscope::Counter::new(std::process::id())?;
/// // In your own loop, as often as you like:
/// match counter.usage()? {
///     Some(usage) => println!("{:.1}%", usage.percent_of_core()),
///     None => println!("not yet"),
/// }
/// # Ok::<(), cpuscope::Error>(())
/// ```
pub struct Counter {
    state: ProcessBound<CounterState>,
    warnings: Vec<String>,
    min_interval: Duration,
    tag: u64,
}

/// All that a reading uses or changes.
struct CounterState {
    core: CounterCore,
    /// Made by the first blocking call.
    pacer: Option<Pacer>,
    /// The latest fresh reading, or why there was none.
    latest: Result<Option<Usage>>,
}

impl Counter {
    /// Pins the identity of process `pid` and takes the baseline.
    pub fn new(pid: u32) -> Result<Counter> {
        Counter::builder(pid).build()
    }

    /// Starts to build a counter of process `pid`. For other targets see [`Target`].
    pub fn builder(pid: u32) -> CounterBuilder {
        Target::pid(pid).counter()
    }

    pub(crate) fn assemble(
        core: CounterCore,
        warnings: Vec<String>,
        min_interval: Duration,
        tag: u64,
    ) -> Counter {
        let state = ProcessBound::new(CounterState { core, pacer: None, latest: Ok(None) });
        Counter { state, warnings, min_interval, tag }
    }

    pub(crate) fn into_core(self) -> Result<CounterCore> {
        Ok(self.state.into_inner()?.core)
    }

    /// The usage since the last fresh reading. Never blocks.
    ///
    /// Called again within the minimum interval, it repeats that reading and leaves the
    /// baseline alone; `None` if there is none yet.
    pub fn usage(&mut self) -> Result<Option<Usage>> {
        let state = self.state.get_mut()?;
        let core = &mut state.core;
        let moment = core.unaligned();
        let waited = moment.batch_start.saturating_sub(core.baseline().at);
        if waited >= self.min_interval || core.has_ended() {
            let fresh = core.closing_sample(moment).and_then(|sample| core.reading(sample));
            // There is no fresh reading if the clock has not moved.
            if !matches!(fresh, Ok(None)) {
                state.latest = fresh;
                state.forget_deadlines();
            }
        }
        state.latest.clone()
    }

    /// A reading up to now that is never a repeat. It waits for a coarse clock to move.
    pub(crate) fn fresh_usage(&mut self) -> Result<Usage> {
        let core = &mut self.state.get_mut()?.core;
        loop {
            let sample = core.closing_sample(core.unaligned())?;
            if let Some(usage) = core.reading(sample)? {
                return Ok(usage);
            }
        }
    }

    /// Blocks until the next deadline, or until the target exits, and returns the usage since
    /// the last fresh reading.
    ///
    /// Deadlines are whole intervals apart, so the time that you spend between calls does not
    /// make them drift. The minimum interval does not apply, but `interval` must be at least
    /// 1 ms.
    ///
    /// ```
    /// # let mut counter = cpuscope::Counter::new(std::process::id())?;
    /// for _ in 0..3 {
    ///     let usage = counter.next_usage(std::time::Duration::from_millis(20))?;
    ///     println!("{:.1}%", usage.percent_of_core());
    /// }
    /// # Ok::<(), cpuscope::Error>(())
    /// ```
    pub fn next_usage(&mut self, interval: Duration) -> Result<Usage> {
        loop {
            if let Some(usage) = self.next_usage_timeout(interval, Duration::MAX)? {
                return Ok(usage);
            }
        }
    }

    /// Like [`next_usage`](Counter::next_usage), but returns `None` after `timeout`. The
    /// deadline stays, so a caller can do other work and then go on waiting.
    pub fn next_usage_timeout(
        &mut self,
        interval: Duration,
        timeout: Duration,
    ) -> Result<Option<Usage>> {
        check_interval(interval)?;
        let state = self.state.get_mut()?;
        let give_up = state.core.system.now().saturating_add(timeout);
        let (pacer, cores) = state.pacer_at(interval)?;
        let Some((_, fresh)) = pacer.next(cores, give_up)?.pop() else {
            return Ok(None);
        };
        state.latest = fresh.map(Some);
        state.latest.clone()
    }

    /// For an event loop, which must not block: how long to sleep before the next call of
    /// [`next_usage_timeout`](Counter::next_usage_timeout) with a timeout of zero. That call may
    /// only look for exits and short-lived children, and give no reading yet.
    ///
    /// On Linux the first call in a process can take a few scheduler ticks, to find when they fall.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut counter = cpuscope::Counter::new(std::process::id())?;
    /// let interval = Duration::from_millis(20);
    /// let usage = loop {
    ///     std::thread::sleep(counter.time_until_due(interval)?); // or your runtime's own sleep
    ///     if let Some(usage) = counter.next_usage_timeout(interval, Duration::ZERO)? {
    ///         break usage;
    ///     }
    /// };
    /// # Ok::<(), cpuscope::Error>(())
    /// ```
    pub fn time_until_due(&mut self, interval: Duration) -> Result<Duration> {
        check_interval(interval)?;
        let state = self.state.get_mut()?;
        if state.core.has_ended() {
            return Ok(Duration::ZERO);
        }
        let (pacer, cores) = state.pacer_at(interval)?;
        let wake = pacer.next_wake(cores);
        Ok(wake.saturating_sub(state.core.system.now()).min(LONGEST_UNWATCHED))
    }

    /// Takes a new baseline at the best moment, which is at most a few scheduler ticks away,
    /// and starts deadlines `interval` apart from it. The next reading is then as exact at its
    /// start as at its end.
    pub fn reset(&mut self, interval: Duration) -> Result<()> {
        check_interval(interval)?;
        let state = self.state.get_mut()?;
        state.core.from_launch = false;
        state.latest = Ok(None);
        let (pacer, cores) = state.pacer()?;
        pacer.start_afresh(interval, cores)
    }

    /// Blocks for `window` and returns the usage during it alone: [`measure`] for any target.
    pub fn measure(&mut self, window: Duration) -> Result<Usage> {
        self.reset(window)?;
        let usage = self.next_usage(window)?;
        if usage.is_final() {
            let message = format!("{} before the window was over", self.core().exited());
            return Err(Error::new(ErrorKind::Exited, message));
        }
        Ok(usage)
    }

    /// The cumulative times, always fresh. Leaves the baseline alone, and for one process
    /// allocates nothing.
    pub fn sample(&mut self) -> Result<Sample> {
        let core = &mut self.state.get_mut()?.core;
        core.sample(core.unaligned())
    }

    /// With [`commands`](CounterBuilder::commands): the programs that were still running at the
    /// latest reading, oldest first. Those that have ended are in [`Usage::ended_runs`].
    pub fn open_runs(&self) -> Vec<ProgramRun> {
        self.state.get().map(|state| state.core.open_runs()).unwrap_or_default()
    }

    /// The caller's own value, which the library never interprets. Zero unless set.
    pub fn tag(&self) -> u64 {
        self.tag
    }

    /// Sets the caller's own value.
    pub fn set_tag(&mut self, tag: u64) {
        self.tag = tag;
    }

    /// The target's [name](Usage::name) as last seen.
    pub fn name(&self) -> Option<&str> {
        self.core().name.as_deref()
    }

    /// The source in use. Never `Auto`.
    pub fn source(&self) -> Source {
        self.core().baseline().totals.source
    }

    /// What a user should be told once: that a pid file looks stale, say. For people: the wording
    /// may change.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn core(&self) -> &CounterCore {
        &self.state.plain_data().core
    }
}

impl CounterState {
    fn pacer(&mut self) -> Result<(&mut Pacer, &mut [CounterCore])> {
        let pacer = match self.pacer.take() {
            Some(pacer) => pacer,
            None => Pacer::new(self.core.system)?,
        };
        Ok((self.pacer.insert(pacer), slice::from_mut(&mut self.core)))
    }

    /// The pacer, with deadlines that are `interval` apart.
    fn pacer_at(&mut self, interval: Duration) -> Result<(&mut Pacer, &mut [CounterCore])> {
        let origin = self.core.baseline().at;
        let (pacer, cores) = self.pacer()?;
        if pacer.schedule.interval != interval {
            pacer.start_from(origin, interval, cores);
        }
        Ok((pacer, cores))
    }

    /// Makes the next blocking call count its deadline from the new baseline.
    fn forget_deadlines(&mut self) {
        if let Some(pacer) = &mut self.pacer {
            pacer.schedule.interval = Duration::ZERO;
        }
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counter")
            .field("target", &self.core().target)
            .field("source", &self.source())
            .field("tag", &self.tag)
            .finish_non_exhaustive()
    }
}
