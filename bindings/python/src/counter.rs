//! `Counter` and `measure`.

use crate::convert::{self, duration, exception, invalid, raised};
use crate::readings::{Sample, Usage};
use cpuscope::{CounterBuilder, Error, ErrorKind};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyTuple;
use std::sync::{Mutex, PoisonError, TryLockError};
use std::time::Duration;

/// How long a blocking call goes without letting Python handle signals such as Ctrl-C.
const SLICE: Duration = Duration::from_millis(100);

/// Reads one process or tree again and again. Iterate for a reading every `interval` seconds,
/// until the target exits.
///
/// `tree` includes all descendants. `by` ("thread", "process" or "program") fills `Usage.rows`.
/// `why` adds `Usage.waiting_time` and `Usage.throttled_time`.
#[pyclass(module = "cpuscope", frozen)]
pub struct Counter {
    /// `None` once closed. No Python code runs while it is locked, so a signal handler or a
    /// finalizer may use the counter too.
    inner: Mutex<Option<cpuscope::Counter>>,
    /// The process that made the counter, which a forked child is not.
    owner: u32,
    /// The process, or the root of the tree.
    #[pyo3(get)]
    pid: u32,
    interval: Duration,
    /// A reading takes microseconds, which is less than it costs to give up the GIL.
    is_quick: bool,
}

/// Why a call on a counter gave nothing.
enum Stop {
    Failed(Error),
    Raised(PyErr),
}

impl From<PyErr> for Stop {
    fn from(error: PyErr) -> Stop {
        Stop::Raised(error)
    }
}

impl From<Stop> for PyErr {
    fn from(stop: Stop) -> PyErr {
        match stop {
            Stop::Failed(error) => raised(error),
            Stop::Raised(error) => error,
        }
    }
}

fn builder(
    pid: u32,
    tree: bool,
    by: Option<&str>,
    why: bool,
    source: &str,
) -> PyResult<CounterBuilder> {
    let by = by.map(str::parse).transpose().map_err(raised)?.unwrap_or_default();
    let source = source.parse().map_err(raised)?;
    Ok(cpuscope::Counter::builder(pid).tree(tree).by(by).why(why).source(source))
}

/// Block for `window` seconds and return the usage of process `pid` during them. Raises
/// `ExitedError` if it ends meanwhile. The other arguments are those of `Counter`.
#[pyfunction]
#[pyo3(signature = (pid, window = 0.75, *, tree = false, by = None, why = false, source = "auto"))]
pub fn measure(
    py: Python<'_>,
    #[pyo3(from_py_with = convert::pid)] pid: u32,
    window: f64,
    tree: bool,
    by: Option<&str>,
    why: bool,
    source: &str,
) -> PyResult<Usage> {
    let window = duration("window", window)?;
    let counter = Counter::open(py, builder(pid, tree, by, why, source)?, pid, window)?;
    counter.detached(py, |counter| counter.reset(window))?;
    let usage = counter.wait(py, window)?;
    if usage.0.is_final() {
        let message = format!("process {pid} has exited before the window was over");
        return Err(exception(ErrorKind::Exited, message, None));
    }
    Ok(usage)
}

impl Counter {
    fn open(
        py: Python<'_>,
        builder: CounterBuilder,
        pid: u32,
        interval: Duration,
    ) -> PyResult<Counter> {
        let inner = py.detach(|| builder.build()).map_err(raised)?;
        let owner = std::process::id();
        Ok(Counter { inner: Mutex::new(Some(inner)), owner, pid, interval, is_quick: false })
    }

    /// Fails in a forked child if another thread held the lock at the fork, since that thread is
    /// not there to release it. With the lock free, the library refuses an inherited counter
    /// itself, so the usual case needs no system call.
    fn check_lock(&self) -> PyResult<()> {
        let is_held = matches!(self.inner.try_lock(), Err(TryLockError::WouldBlock));
        if is_held && std::process::id() != self.owner {
            return Err(invalid(format!(
                "the counter of process {} was made before a fork, and works only in the parent \
                 process; make a new counter in the child",
                self.pid
            )));
        }
        Ok(())
    }

    fn closed(&self) -> PyErr {
        invalid(format!("the counter of process {} is closed; make a new one", self.pid))
    }

    fn attached<T>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&mut cpuscope::Counter) -> T,
    ) -> PyResult<T> {
        self.check_lock()?;
        let mut inner = self.inner.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        let outcome = inner.as_mut().map(call);
        drop(inner);
        outcome.ok_or_else(|| self.closed())
    }

    fn detached<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&mut cpuscope::Counter) -> Result<T, Error> + Send,
    ) -> Result<T, Stop> {
        self.check_lock()?;
        let lock = || self.inner.lock().unwrap_or_else(PoisonError::into_inner);
        py.detach(|| lock().as_mut().map(call)).ok_or_else(|| self.closed())?.map_err(Stop::Failed)
    }

    fn read<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&mut cpuscope::Counter) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        if self.is_quick {
            self.attached(py, call)?.map_err(raised)
        } else {
            Ok(self.detached(py, call)?)
        }
    }

    fn wait(&self, py: Python<'_>, interval: Duration) -> Result<Usage, Stop> {
        loop {
            py.check_signals()?;
            let slice = self.detached(py, |counter| counter.next_usage_timeout(interval, SLICE))?;
            if let Some(usage) = slice {
                return Ok(Usage(usage));
            }
        }
    }
}

#[pymethods]
impl Counter {
    #[new]
    #[pyo3(signature = (
        pid, *, tree = false, by = None, why = false, source = "auto",
        interval = 0.5, min_interval = 0.25, tag = 0,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        py: Python<'_>,
        #[pyo3(from_py_with = convert::pid)] pid: u32,
        tree: bool,
        by: Option<&str>,
        why: bool,
        source: &str,
        interval: f64,
        min_interval: f64,
        tag: u64,
    ) -> PyResult<Counter> {
        let builder = builder(pid, tree, by, why, source)?;
        let builder = builder.min_interval(duration("min_interval", min_interval)?).tag(tag);
        let counter = Counter::open(py, builder, pid, duration("interval", interval)?)?;
        let lists_all =
            counter.attached(py, |inner| inner.source() == cpuscope::Source::Snapshot)?;
        Ok(Counter { is_quick: !(tree || why || by.is_some() || lists_all), ..counter })
    }

    /// The usage since the last fresh reading, without waiting. Within `min_interval` it repeats
    /// that reading, or returns None if there is none yet.
    fn usage(&self, py: Python<'_>) -> PyResult<Option<Usage>> {
        Ok(self.read(py, cpuscope::Counter::usage)?.map(Usage))
    }

    /// Block until the next deadline, or until the target exits, and return the usage since the
    /// last fresh reading. Deadlines are `interval` seconds apart (by default, the counter's)
    /// and do not drift.
    #[pyo3(signature = (interval = None))]
    fn next_usage(&self, py: Python<'_>, interval: Option<f64>) -> PyResult<Usage> {
        let interval = interval.map(|seconds| duration("interval", seconds)).transpose()?;
        Ok(self.wait(py, interval.unwrap_or(self.interval))?)
    }

    /// The cumulative times, always fresh. Leaves the baseline alone.
    fn sample(&self, py: Python<'_>) -> PyResult<Sample> {
        self.read(py, cpuscope::Counter::sample).map(Sample)
    }

    /// Release all that the counter holds. Closing it again does nothing.
    fn close(&self, py: Python<'_>) {
        if self.check_lock().is_ok() {
            py.detach(|| drop(self.inner.lock().unwrap_or_else(PoisonError::into_inner).take()));
        }
    }

    /// The name of the process as last seen.
    #[getter]
    fn name(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.attached(py, |counter| counter.name().map(str::to_owned))
    }

    /// The source in use. Never "auto".
    #[getter]
    fn source(&self, py: Python<'_>) -> PyResult<&'static str> {
        self.attached(py, |counter| counter.source().name())
    }

    /// What a user should be told once. For people: the wording may change.
    #[getter]
    fn warnings(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.attached(py, |counter| counter.warnings().to_vec())
    }

    /// Your own unsigned 64-bit value, which is never interpreted.
    #[getter]
    fn tag(&self, py: Python<'_>) -> PyResult<u64> {
        self.attached(py, |counter| counter.tag())
    }

    #[setter]
    fn set_tag(&self, py: Python<'_>, tag: u64) -> PyResult<()> {
        self.attached(py, |counter| counter.set_tag(tag))
    }

    fn __enter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        this.get().attached(this.py(), |_| ())?;
        Ok(this)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) {
        self.close(py);
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Usage>> {
        match self.wait(py, self.interval) {
            Err(Stop::Failed(error)) if error.kind() == ErrorKind::Exited => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    fn __repr__(&self) -> String {
        format!("<cpuscope.Counter pid={}>", self.pid)
    }
}
