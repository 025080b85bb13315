//! Measuring a block of the caller's own code.

mod children;
mod ends;

use crate::error::{Error, Result};
use crate::model::cpu_time::CpuTime;
use crate::sys::fork::ProcessBound;
use crate::sys::{NATIVE, OwnChildren};
use crate::total::{self, Total};
use crate::{By, Counter, Usage};
use children::Children;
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
/// Without `tree`, a reading that leaves out one of this process's children is not
/// [complete](Usage::is_complete). Only `tree` sees what a child leaves running in the background,
/// or any child at all on Windows.
///
/// Any number can run at once. One that was started before a `fork` stops only in the parent.
#[must_use]
pub struct Measuring(ProcessBound<Method>);

enum Method {
    Ends(Box<ends::Start>),
    /// The children at the start are there unless the whole tree is measured.
    Watched(Watcher, Option<OwnChildren>),
}

impl Measuring {
    /// Starts to measure the total and the peak memory: the reading has no rows or limit. On Unix
    /// it includes the children that are both started and waited for before the stop.
    ///
    /// Starting and stopping take microseconds, since all such measurements share one counter. The
    /// first one opens that, and it stays open.
    pub fn start() -> Result<Measuring> {
        Ok(Measuring(ProcessBound::new(Method::Ends(Box::new(ends::Start::now()?)))))
    }

    /// Starts to measure with descendants if `tree` is set, and with rows `by` something.
    ///
    /// With either, a thread named `cpuscope` watches until the stop, to see the processes and
    /// threads that come and go. Its own CPU time is part of the total, except on Linux with `tree`
    /// alone. The reading is made like that of a [finished command](crate::Finished::usage).
    pub fn start_with(tree: bool, by: By) -> Result<Measuring> {
        if !tree && by == By::None {
            return Measuring::start();
        }
        Measuring::watch(tree, by, false)
    }

    /// Like [`start_with`](Measuring::start_with), and asks [`why`](crate::CounterBuilder::why) too,
    /// so that the reading has [findings](Usage::findings). A thread always watches.
    pub fn start_with_why(tree: bool, by: By) -> Result<Measuring> {
        Measuring::watch(tree, by, true)
    }

    fn watch(tree: bool, by: By, why: bool) -> Result<Measuring> {
        let children = if tree { None } else { NATIVE.own_children() };
        let counter = Counter::builder(process::id()).tree(tree).by(by).why(why).build()?;
        // Rows and findings must add up to the total, and only Linux times a thread exactly.
        let deducts_itself = by == By::None && !why && cfg!(target_os = "linux");
        let watcher = Watcher::start(counter, deducts_itself)?;
        Ok(Measuring(ProcessBound::new(Method::Watched(watcher, children))))
    }

    /// The usage since the start.
    pub fn stop(self) -> Result<Usage> {
        match self.0.into_inner()? {
            Method::Ends(start) => start.usage_until_now(),
            Method::Watched(watcher, at_start) => {
                let mut usage = watcher.stop()?;
                // Rows and findings are of this process's threads, so no child's time is added.
                let at_end = NATIVE.own_children();
                Children::between(at_start.as_ref(), at_end.as_ref()).mark_left_out(&mut usage);
                Ok(usage)
            }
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

/// A thread that takes readings until it is dropped. It sleeps with the lock free, so the last
/// reading can be taken at the very moment of the stop.
struct Watcher {
    /// `None` tells the thread to end.
    readings: Arc<Mutex<Option<Readings>>>,
    thread: Option<JoinHandle<()>>,
    /// The thread's own CPU time is taken off the total.
    deducts_itself: bool,
}

struct Readings {
    counter: Counter,
    total: Total,
    /// The CPU time that the watching thread has used since the baseline.
    cost: Duration,
}

impl Watcher {
    fn start(mut counter: Counter, deducts_itself: bool) -> Result<Watcher> {
        // The first call can take a few scheduler ticks, which must not count as the block's.
        counter.time_until_due(total::INTERVAL)?;
        let readings = Arc::new(Mutex::new(None));
        let mut held = lock(&readings);
        let shared = Arc::clone(&readings);
        let spawned = thread::Builder::new().name("cpuscope".into()).spawn(move || watch(&shared));
        let thread = Some(spawned.map_err(|cause| Error::os("start a thread", cause))?);
        // This moves the baseline past all the work of starting.
        counter.fresh_usage()?;
        *held = Some(Readings { counter, total: Total::default(), cost: Duration::ZERO });
        drop(held);
        Ok(Watcher { readings, thread, deducts_itself })
    }

    fn stop(self) -> Result<Usage> {
        let readings = lock(&self.readings).take();
        let Readings { mut counter, total, cost } =
            readings.ok_or_else(|| Error::invalid("the measurement has been stopped already"))?;
        let mut usage = total.finish(counter.fresh_usage()?);
        if self.deducts_itself {
            usage.cpu = usage.cpu.less(CpuTime { user: Duration::ZERO, system: cost });
        }
        Ok(usage)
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
    // The lock is free once the baseline has been taken.
    drop(lock(readings));
    let at_baseline = NATIVE.own_cpu_time();
    loop {
        let outcome = {
            let Some(readings) = &mut *lock(readings) else { return };
            let outcome = readings.step();
            readings.cost = NATIVE.own_cpu_time().saturating_sub(at_baseline);
            outcome
        };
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
