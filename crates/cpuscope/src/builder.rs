//! Choosing what a counter measures, and how.

use crate::counter_core::CounterCore;
use crate::error::Result;
use crate::meter::{self, Host};
use crate::options::Options;
use crate::{By, Counter, DEFAULT_MIN_INTERVAL, Source, Target};
use std::time::Duration;

/// The options of a [`Counter`]. Get one from [`Counter::builder`] or [`Target::counter`].
///
/// ```
/// use cpuscope::{By, Counter};
///
/// let counter = Counter::builder(std::process::id()).tree(true).by(By::Program).build()?;
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CounterBuilder {
    target: Target,
    options: Options,
    min_interval: Duration,
    tag: u64,
}

impl CounterBuilder {
    pub(crate) fn new(target: Target) -> CounterBuilder {
        let options = Options::default();
        CounterBuilder { target, options, min_interval: DEFAULT_MIN_INTERVAL, tag: 0 }
    }

    /// The time within which [`Counter::usage`] repeats its previous reading. Zero is allowed.
    pub fn min_interval(mut self, min_interval: Duration) -> Self {
        self.min_interval = min_interval;
        self
    }

    /// Includes all descendants: short-lived, reaped and orphaned ones too. The target then
    /// lasts until the last of them exits.
    pub fn tree(mut self, tree: bool) -> Self {
        self.options.tree = tree;
        self
    }

    /// Looks for any target but a PID again as processes come and go.
    ///
    /// The counter then builds even if nothing matches, and never ends: while nothing matches,
    /// a reading fails with `NotFound`, and a later one may succeed. A PID cannot come back, so
    /// this changes nothing for one.
    pub fn follow(mut self, follow: bool) -> Self {
        self.options.follow = follow;
        self
    }

    /// Breaks each reading down into [rows](crate::Usage::rows).
    pub fn by(mut self, by: By) -> Self {
        self.options.by = by;
        self
    }

    /// Adds [findings](crate::Usage::findings), the time spent [waiting](crate::Usage::waiting_time),
    /// [throttled](crate::Usage::throttled_time) and [blocked](crate::Usage::blocked), and counts such
    /// as [wakeups](crate::Quantity::Wakeups). It costs up to 1% of a core.
    pub fn why(mut self, why: bool) -> Self {
        self.options.why = why;
        self
    }

    /// Keeps the arguments, parent, start, end and CPU time of each program that a tree or a
    /// cgroup runs: see [`Usage::ended_runs`](crate::Usage::ended_runs). Arguments can hold
    /// secrets, so none are kept unless this is set.
    pub fn commands(mut self, commands: bool) -> Self {
        self.options.commands = commands;
        self
    }

    /// Forces a source.
    pub fn source(mut self, source: Source) -> Self {
        self.options.source = source;
        self
    }

    /// Sets the caller's own value: see [`Counter::tag`].
    pub fn tag(mut self, tag: u64) -> Self {
        self.tag = tag;
        self
    }

    /// Finds the target, pins its identity and takes the baseline.
    pub fn build(self) -> Result<Counter> {
        self.build_on(Host::native())
    }

    pub(crate) fn build_on(self, host: &Host) -> Result<Counter> {
        let (meter, warnings) = meter::open(host, &self.target, self.options)?;
        let core = CounterCore::new(host.system, meter, self.target, self.options)?;
        Ok(Counter::assemble(core, warnings, self.min_interval, self.tag))
    }
}
