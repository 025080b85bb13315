//! Several counters on one schedule.

use crate::counter_core::CounterCore;
use crate::error::{Error, ErrorKind, Result};
use crate::pacer::{Pacer, check_interval};
use crate::{Counter, Usage};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Reads several counters at the same deadlines, and notices at once when one of them exits.
///
/// ```
/// use cpuscope::{Counter, Sampler};
/// use std::time::Duration;
///
/// let counters = vec![Counter::new(std::process::id())?];
/// let mut sampler = Sampler::new(counters, Duration::from_millis(20))?;
/// sampler.stop_after(Duration::from_millis(60));
/// while let Some(round) = sampler.next_round()? {
///     for (index, usage) in round {
///         println!("counter {index}: {:.1}%", usage?.percent_of_core());
///     }
/// }
/// # Ok::<(), cpuscope::Error>(())
/// ```
pub struct Sampler {
    cores: Vec<CounterCore>,
    /// The counters whose end has been reported, or that the caller has removed.
    done: Vec<bool>,
    pacer: Pacer,
}

impl Sampler {
    /// Takes new baselines, as [`Counter::reset`] does, and starts the schedule. The counter of
    /// a launched command keeps its baseline, so that none of the command is lost. From here on a
    /// counter is known by its index in `counters`.
    pub fn new(counters: Vec<Counter>, interval: Duration) -> Result<Sampler> {
        check_interval(interval)?;
        let mut cores: Vec<CounterCore> =
            counters.into_iter().map(|counter| counter.core).collect();
        let first = cores.first().ok_or_else(|| Error::invalid("a sampler needs a counter"))?;
        let mut pacer = Pacer::new(first.system)?;
        pacer.start_afresh(interval, &mut cores)?;
        Ok(Sampler { done: vec![false; cores.len()], cores, pacer })
    }

    /// Blocks until a deadline or an exit, and returns what there is to tell, each with the
    /// index of its counter. `None` once every counter has ended, or the sampler has stopped.
    ///
    /// A counter's last word is a [final](Usage::is_final) reading or an `Exited` error. One
    /// that [follows](crate::CounterBuilder::follow) its target has no last word.
    #[allow(clippy::type_complexity, reason = "a name for it would be one more to keep for ever")]
    pub fn next_round(&mut self) -> Result<Option<Vec<(usize, Result<Usage>)>>> {
        if self.pacer.schedule.is_over() || self.done.iter().all(|&done| done) {
            return Ok(None);
        }
        let round = self.pacer.next(&mut self.cores, |index| !self.done[index], Duration::MAX)?;
        for (index, outcome) in &round {
            let exited = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Exited);
            self.done[*index] = exited || self.cores[*index].is_spent();
        }
        Ok((!round.is_empty()).then_some(round))
    }

    /// Reads the counter at `index` no more. The others keep their indexes.
    pub fn remove(&mut self, index: usize) {
        if let Some(done) = self.done.get_mut(index) {
            *done = true;
        }
    }

    /// Makes the last round come `duration` after the previous one, or after the start.
    pub fn stop_after(&mut self, duration: Duration) {
        self.pacer.schedule.end_after(duration);
    }

    /// A handle with which another thread can stop the sampler.
    pub fn stopper(&mut self) -> Result<Stopper> {
        self.pacer.waiter.stopper().map(Stopper)
    }

    /// Makes Ctrl-C and requests to terminate stop the sampler rather than the program. This
    /// installs signal handlers, until the sampler is dropped. Only one sampler can have them.
    pub fn stop_on_signals(&mut self) -> Result<()> {
        self.pacer.waiter.stop_on_signals()
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let targets: Vec<_> = self.cores.iter().map(|core| &core.target).collect();
        f.debug_struct("Sampler").field("targets", &targets).finish_non_exhaustive()
    }
}

/// Stops a [`Sampler`] from any thread.
#[derive(Clone)]
pub struct Stopper(Arc<dyn Fn() + Send + Sync>);

impl Stopper {
    /// Makes the current or next [`Sampler::next_round`] return `None` at once.
    pub fn stop(&self) {
        (self.0)();
    }
}

impl fmt::Debug for Stopper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stopper").finish_non_exhaustive()
    }
}
