//! `Usage`, `Row` and `Sample`: the library's values, with properties and float seconds.

use crate::convert::{duration, raised, timestamp};
use pyo3::prelude::*;

/// A reading: the CPU time that a target used between two samples.
#[pyclass(module = "cpuscope", frozen)]
pub struct Usage(pub cpuscope::Usage);

#[pymethods]
impl Usage {
    /// 100 is one busy logical CPU. It is never capped. This is what `top` shows.
    #[getter]
    fn percent_of_core(&self) -> f64 {
        self.0.percent_of_core()
    }

    /// 100 is every logical CPU busy. This is what Task Manager shows.
    #[getter]
    fn percent_of_machine(&self) -> f64 {
        self.0.percent_of_machine()
    }

    /// 100 is all that the target may use: see `limit_cores`.
    #[getter]
    fn percent_of_limit(&self) -> Option<f64> {
        self.0.percent_of_limit()
    }

    /// Any time within this reading, such as a row's, as percent of core.
    fn percent_of_core_for(&self, time: f64) -> PyResult<f64> {
        Ok(self.0.percent_of_core_for(duration("time", time)?))
    }

    /// User plus system time.
    #[getter]
    fn cpu_time(&self) -> f64 {
        self.0.cpu_time().as_secs_f64()
    }

    /// The part spent in user mode.
    #[getter]
    fn user_time(&self) -> f64 {
        self.0.user_time().as_secs_f64()
    }

    /// The part spent in the kernel.
    #[getter]
    fn system_time(&self) -> f64 {
        self.0.system_time().as_secs_f64()
    }

    /// The window as measured, less any time that the machine slept.
    #[getter]
    fn elapsed(&self) -> f64 {
        self.0.elapsed().as_secs_f64()
    }

    /// How far `cpu_time` may be from the truth, either way.
    #[getter]
    fn uncertainty(&self) -> f64 {
        self.0.uncertainty().as_secs_f64()
    }

    /// The end of the window, as `time.time()` would give it.
    #[getter]
    fn time(&self) -> f64 {
        timestamp(self.0.time())
    }

    /// Where the total came from.
    #[getter]
    fn source(&self) -> &'static str {
        self.0.source().name()
    }

    /// False if the total is known to miss some of the target's time.
    #[getter]
    fn is_complete(&self) -> bool {
        self.0.is_complete()
    }

    /// Why the total is not complete. For people: the wording may change.
    #[getter]
    fn incomplete_reason(&self) -> Option<&str> {
        self.0.incomplete_reason()
    }

    /// Whether the target ended within this window.
    #[getter]
    fn is_final(&self) -> bool {
        self.0.is_final()
    }

    /// Whether the machine slept during this window.
    #[getter]
    fn has_gap(&self) -> bool {
        self.0.has_gap()
    }

    /// The process, or the root of the tree.
    #[getter]
    fn pid(&self) -> Option<u32> {
        self.0.pid()
    }

    /// Its name. The process chose it, so escape it before you show it.
    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.name()
    }

    /// How many live processes the target had at the end of the window.
    #[getter]
    fn processes(&self) -> u32 {
        self.0.processes()
    }

    /// Resident memory, summed over those processes.
    #[getter]
    fn rss_bytes(&self) -> Option<u64> {
        self.0.rss_bytes()
    }

    /// The CPUs that the target may use: the smallest of its affinity and its quotas.
    #[getter]
    fn limit_cores(&self) -> Option<f64> {
        self.0.limit_cores()
    }

    /// With `why`: time spent waiting for a CPU, summed over threads.
    #[getter]
    fn waiting_time(&self) -> Option<f64> {
        self.0.waiting_time().map(|time| time.as_secs_f64())
    }

    /// False if `waiting_time` is only a lower bound.
    #[getter]
    fn is_waiting_complete(&self) -> bool {
        self.0.is_waiting_complete()
    }

    /// With `why`: time held back by a quota, summed over threads.
    #[getter]
    fn throttled_time(&self) -> Option<f64> {
        self.0.throttled_time().map(|time| time.as_secs_f64())
    }

    /// With `by`: who used the time, largest first. The rows add up to `cpu_time`.
    #[getter]
    fn rows(&self) -> Vec<Row> {
        self.0.rows().iter().cloned().map(Row).collect()
    }

    fn __repr__(&self) -> String {
        let (percent, elapsed) = (self.percent_of_core(), self.elapsed());
        let incomplete = if self.is_complete() { "" } else { " is_complete=False" };
        format!("<cpuscope.Usage percent_of_core={percent:.1} elapsed={elapsed:.3}{incomplete}>")
    }
}

/// The share of a reading that one thread, process or program used.
#[pyclass(module = "cpuscope", frozen)]
pub struct Row(pub cpuscope::Row);

#[pymethods]
impl Row {
    /// The name, which may hold anything. None for time that could not be given one.
    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.name()
    }

    /// The process, in a breakdown by process or by thread.
    #[getter]
    fn pid(&self) -> Option<u32> {
        self.0.pid()
    }

    /// The thread, in a breakdown by thread.
    #[getter]
    fn tid(&self) -> Option<u64> {
        self.0.tid()
    }

    /// Its share of the reading's CPU time.
    #[getter]
    fn cpu_time(&self) -> f64 {
        self.0.cpu_time().as_secs_f64()
    }

    /// How many processes or threads the row stands for.
    #[getter]
    fn count(&self) -> Option<u32> {
        self.0.count()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let name = self.name().into_pyobject(py)?.repr()?;
        Ok(format!("<cpuscope.Row name={name} cpu_time={:.6}>", self.cpu_time()))
    }
}

/// The cumulative CPU time of a target at one instant.
#[pyclass(module = "cpuscope", frozen)]
pub struct Sample(pub cpuscope::Sample);

#[pymethods]
impl Sample {
    /// User plus system time since the process began, or for a tree since the counter did.
    #[getter]
    fn cpu_time(&self) -> f64 {
        self.0.cpu_time().as_secs_f64()
    }

    /// The part spent in user mode.
    #[getter]
    fn user_time(&self) -> f64 {
        self.0.user_time().as_secs_f64()
    }

    /// The part spent in the kernel.
    #[getter]
    fn system_time(&self) -> f64 {
        self.0.system_time().as_secs_f64()
    }

    /// When it was taken, as `time.time()` would give it.
    #[getter]
    fn time(&self) -> f64 {
        timestamp(self.0.time())
    }

    /// Whether the target has ended, so that these are its last totals.
    #[getter]
    fn is_final(&self) -> bool {
        self.0.is_final()
    }

    /// The reading between an earlier sample of the same counter and this one.
    fn usage_since(&self, earlier: &Sample) -> PyResult<Usage> {
        self.0.usage_since(&earlier.0).map(Usage).map_err(raised)
    }

    fn __repr__(&self) -> String {
        format!("<cpuscope.Sample cpu_time={:.6}>", self.cpu_time())
    }
}
