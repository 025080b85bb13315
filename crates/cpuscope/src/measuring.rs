//! Measuring a block of the caller's own code.

use crate::error::{Error, Result};
use crate::sys::fork::{PerProcess, ProcessBound};
use crate::total::{self, Total};
use crate::{By, Counter, CounterBuilder, Sample, Usage};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, process};

/// Measures this process, with all its threads, from a start to a stop, however close they are.
///
/// ```
/// let block = cpuscope::Measuring::start()?;
/// std::hint::black_box((0..100_000_u64).sum::<u64>());
/// println!("that took {:?} of CPU", block.stop()?.cpu_time());
/// # Ok::<(), cpuscope::Error>(())
/// ```
///
/// Any number can run at once. One that was started before a `fork` stops only in the parent.
#[must_use]
pub struct Measuring(ProcessBound<Method>);

enum Method {
    /// The total alone needs only a sample at each end.
    Since(Box<Sample>),
    Watched(Watcher),
}

impl Measuring {
    /// Starts to measure the total alone: the reading has no rows, memory or limit.
    ///
    /// Starting and stopping take microseconds, since all such measurements share one counter. The
    /// first one opens that, and it stays open.
    pub fn start() -> Result<Measuring> {
        let start = with_own_counter(Counter::sample)?;
        Ok(Measuring(ProcessBound::new(Method::Since(Box::new(start)))))
    }

    /// Starts to measure with descendants if `tree` is set, and with rows `by` something.
    ///
    /// With either, a thread named `cpuscope` watches until the stop, to see the processes and
    /// threads that come and go. Its own CPU time is part of the total. The reading is then made
    /// like that of a [finished command](crate::Finished::usage).
    pub fn start_with(tree: bool, by: By) -> Result<Measuring> {
        if !tree && by == By::None {
            return Measuring::start();
        }
        Measuring::watch(Counter::builder(process::id()).tree(tree).by(by))
    }

    /// Like [`start_with`](Measuring::start_with), and asks [`why`](CounterBuilder::why) too, so that
    /// the reading has [findings](Usage::findings). A thread always watches.
    pub fn start_with_why(tree: bool, by: By) -> Result<Measuring> {
        Measuring::watch(Counter::builder(process::id()).tree(tree).by(by).why(true))
    }

    fn watch(builder: CounterBuilder) -> Result<Measuring> {
        let watcher = Watcher::start(builder.build()?)?;
        Ok(Measuring(ProcessBound::new(Method::Watched(watcher))))
    }

    /// The usage since the start.
    pub fn stop(self) -> Result<Usage> {
        match self.0.into_inner()? {
            Method::Watched(watcher) => watcher.stop(),
            Method::Since(start) => with_own_counter(|counter| {
                let mut end = counter.sample()?;
                // A coarse clock may not have moved.
                end.at = end.at.max(start.at + Duration::from_nanos(1));
                let mut usage = end.usage_since(&start)?;
                usage.detail.pid = Some(process::id());
                Ok(usage)
            }),
        }
    }
}

impl fmt::Debug for Measuring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Measuring").finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_own_counter<T>(call: impl FnOnce(&mut Counter) -> Result<T>) -> Result<T> {
    static OWN: PerProcess<Mutex<Option<Counter>>> = PerProcess::new();
    let mut own = lock(OWN.get_or_init(Mutex::default));
    match &mut *own {
        Some(counter) => call(counter),
        None => call(own.insert(Counter::new(process::id())?)),
    }
}

/// A thread that takes readings until it is dropped. It sleeps with the lock free, so the last
/// reading can be taken at the very moment of the stop.
struct Watcher {
    /// `None` tells the thread to end.
    readings: Arc<Mutex<Option<Readings>>>,
    thread: Option<JoinHandle<()>>,
}

struct Readings {
    counter: Counter,
    total: Total,
}

impl Watcher {
    fn start(mut counter: Counter) -> Result<Watcher> {
        // The first call can take a few scheduler ticks, which must not count as the block's.
        counter.time_until_due(total::INTERVAL)?;
        let readings = Arc::new(Mutex::new(None));
        let mut held = lock(&readings);
        let shared = Arc::clone(&readings);
        let spawned = thread::Builder::new().name("cpuscope".into()).spawn(move || watch(&shared));
        let thread = Some(spawned.map_err(|cause| Error::os("start a thread", cause))?);
        // This moves the baseline past all the work of starting.
        counter.fresh_usage()?;
        *held = Some(Readings { counter, total: Total::default() });
        drop(held);
        Ok(Watcher { readings, thread })
    }

    fn stop(self) -> Result<Usage> {
        let readings = lock(&self.readings).take();
        let Readings { mut counter, total } =
            readings.ok_or_else(|| Error::invalid("the measurement has been stopped already"))?;
        Ok(total.finish(counter.fresh_usage()?))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        lock(&self.readings).take();
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

fn watch(readings: &Mutex<Option<Readings>>) {
    loop {
        let Some(outcome) = lock(readings).as_mut().map(Readings::step) else { return };
        // A failed read leaves the baseline alone. If the cause lasts, the stop reports it.
        thread::park_timeout(outcome.unwrap_or(total::INTERVAL));
    }
}

impl Readings {
    /// Does what is due, and returns how long to sleep.
    fn step(&mut self) -> Result<Duration> {
        if let Some(usage) = self.counter.next_usage_timeout(total::INTERVAL, Duration::ZERO)? {
            self.total.add(usage);
        }
        self.counter.time_until_due(total::INTERVAL)
    }
}
