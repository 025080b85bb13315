//! Several counters on one schedule.

use crate::counter_core::CounterCore;
use crate::error::{Error, ErrorKind, Result};
use crate::pacer::{Pacer, check_interval};
use crate::sys::fork::ProcessBound;
use crate::{Counter, ProgramRun, Usage};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Reads several counters at the same deadlines, and notices at once when one of them exits.
///
/// Like a [`Counter`], it works only in the process that made it, and not in a forked child.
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
    state: ProcessBound<SamplerState>,
}

struct SamplerState {
    /// The counters that have neither ended nor been removed.
    cores: Vec<CounterCore>,
    /// The index by which the caller knows each of `cores`.
    indexes: Vec<usize>,
    /// The programs that were still running when each of the other counters ended.
    left_running: HashMap<usize, Vec<ProgramRun>>,
    pacer: Pacer,
}

impl SamplerState {
    fn remove(&mut self, index: usize) {
        if let Ok(position) = self.indexes.binary_search(&index) {
            self.indexes.remove(position);
            let open_runs = self.cores.remove(position).open_runs();
            if !open_runs.is_empty() {
                self.left_running.insert(index, open_runs);
            }
        }
    }
}

impl Sampler {
    /// Takes new baselines, as [`Counter::reset`] does, and starts the schedule. The counter of
    /// a launched command keeps its baseline, so that none of the command is lost. From here on a
    /// counter is known by its index in `counters`.
    pub fn new(counters: Vec<Counter>, interval: Duration) -> Result<Sampler> {
        check_interval(interval)?;
        let mut cores = counters.into_iter().map(Counter::into_core).collect::<Result<Vec<_>>>()?;
        let first = cores.first().ok_or_else(|| Error::invalid("a sampler needs a counter"))?;
        let mut pacer = Pacer::new(first.system)?;
        pacer.start_afresh(interval, &mut cores)?;
        let indexes = (0..cores.len()).collect();
        Ok(Sampler {
            state: ProcessBound::new(SamplerState {
                cores,
                indexes,
                left_running: HashMap::new(),
                pacer,
            }),
        })
    }

    /// Blocks until a deadline or an exit, and returns what there is to tell, each with the
    /// index of its counter. `None` once every counter has ended, or the sampler has stopped.
    ///
    /// A counter ends with a [final](Usage::is_final) reading or an `Exited` error. One
    /// that [follows](crate::CounterBuilder::follow) its target never ends.
    #[allow(clippy::type_complexity, reason = "an alias would be one more public name")]
    pub fn next_round(&mut self) -> Result<Option<Vec<(usize, Result<Usage>)>>> {
        let state = self.state.get_mut()?;
        if state.pacer.schedule.is_over() || state.cores.is_empty() {
            return Ok(None);
        }
        let mut round = Vec::new();
        let mut ended = Vec::new();
        for (position, outcome) in state.pacer.next(&mut state.cores, Duration::MAX)? {
            let index = state.indexes[position];
            let exited = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Exited);
            if exited || state.cores[position].is_spent() {
                ended.push(index);
            }
            round.push((index, outcome));
        }
        for index in ended {
            state.remove(index);
        }
        if round.is_empty() { Ok(None) } else { Ok(Some(round)) }
    }

    /// [`Counter::open_runs`] of the counter at `index`. For one that has ended, these are the
    /// programs that outlived it.
    pub fn open_runs(&self, index: usize) -> Vec<ProgramRun> {
        let Ok(state) = self.state.get() else { return Vec::new() };
        match state.indexes.binary_search(&index) {
            Ok(position) => state.cores[position].open_runs(),
            Err(_) => state.left_running.get(&index).cloned().unwrap_or_default(),
        }
    }

    /// Drops the counter at `index`, which releases all that it holds. The others keep their
    /// indexes.
    pub fn remove(&mut self, index: usize) {
        if let Ok(state) = self.state.get_mut() {
            state.remove(index);
        }
    }

    /// Makes the last round come `duration` after the previous one, or after the start.
    pub fn stop_after(&mut self, duration: Duration) {
        if let Ok(state) = self.state.get_mut() {
            state.pacer.schedule.end_after(duration);
        }
    }

    /// A handle with which another thread can stop the sampler.
    pub fn stopper(&mut self) -> Result<Stopper> {
        let stop = self.state.get_mut()?.pacer.waiter.stopper()?;
        Ok(Stopper(Arc::new(ProcessBound::new(stop))))
    }

    /// Makes Ctrl-C and requests to terminate stop the sampler rather than the program. This
    /// installs signal handlers, until the sampler is dropped. Only one sampler can have them.
    pub fn stop_on_signals(&mut self) -> Result<()> {
        self.state.get_mut()?.pacer.waiter.stop_on_signals()
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let targets: Vec<_> =
            self.state.plain_data().cores.iter().map(|core| &core.target).collect();
        f.debug_struct("Sampler").field("targets", &targets).finish_non_exhaustive()
    }
}

/// Stops a [`Sampler`] from any thread.
#[derive(Clone)]
pub struct Stopper(Arc<ProcessBound<Arc<dyn Fn() + Send + Sync>>>);

impl Stopper {
    /// Makes the current or next [`Sampler::next_round`] return `None` at once. In a forked
    /// child it does nothing.
    pub fn stop(&self) {
        if let Ok(stop) = self.0.get() {
            stop();
        }
    }
}

impl fmt::Debug for Stopper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stopper").finish_non_exhaustive()
    }
}
