//! `Counter` and `measure`.

use crate::convert::{self, duration, exception, invalid, raised};
use crate::sample::Sample;
use crate::target::{Chosen, TargetArguments};
use crate::usage::{Usage, new_program_run};
use cpuscope::{CounterBuilder, Error, ErrorKind};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyTuple;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, TryLockError};
use std::time::Duration;

/// How long a blocking call goes without letting Python handle signals such as Ctrl-C.
const SLICE: Duration = Duration::from_millis(100);

/// Reads one target again and again. Iterate, with `for` or `async for`, for a reading every
/// `interval` seconds until the target exits.
///
/// The target is a PID or a program's name, or one of `pid_file`, `cgroup`, `unit`, `container`,
/// `user`, `match` (a regular expression for the command line) and `every_process`.
///
/// `tree` includes all descendants.
/// `follow` waits for a target that is not there, and finds it again after a restart.
/// `by` ("thread", "pool", "process" or "program") fills `Usage.rows`. `why` adds the time spent
/// waiting, throttled and blocked. `commands` keeps each program's arguments.
#[pyclass(module = "cpuscope", frozen)]
pub struct Counter {
    /// `None` once closed. No Python code runs while it is locked, so a signal handler or a
    /// finalizer may use the counter too.
    inner: Mutex<Option<cpuscope::Counter>>,
    /// The process that made the counter, which a forked child is not.
    owner: u32,
    /// The PID that the counter was made for. None for any other target.
    #[pyo3(get)]
    pid: Option<u32>,
    label: Arc<str>,
    interval: Duration,
    /// A reading takes microseconds, which is less than it costs to give up the GIL.
    is_quick: bool,
    /// The target may have threads of this process, whose names are then wanted.
    reads_threads: bool,
}

/// Why a call on a counter gave nothing.
enum Stop {
    Failed(Error),
    Raised(PyErr),
}

impl Stop {
    fn kind(&self) -> Option<ErrorKind> {
        match self {
            Stop::Failed(error) => Some(error.kind()),
            Stop::Raised(_) => None,
        }
    }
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

fn builder(chosen: &Chosen, by: Option<&str>, source: &str) -> PyResult<CounterBuilder> {
    let source = source.parse().map_err(raised)?;
    Ok(chosen.target.clone().counter().by(convert::by(by)?).source(source))
}

fn reads_threads(by: Option<&str>, why: bool) -> bool {
    why || matches!(by, Some("thread" | "pool"))
}

fn publish_thread_names(py: Python<'_>) -> PyResult<()> {
    py.import("cpuscope._threads")?.call_method0("publish_names").map(drop)
}

/// Block for `window` seconds and return the usage of a target during them. Raises `ExitedError`
/// if it ends meanwhile. The other arguments are those of `Counter`.
#[pyfunction]
#[pyo3(signature = (
    pid = None, window = 0.75, *,
    pid_file = None, cgroup = None, unit = None, container = None, user = None, r#match = None,
    every_process = false,
    tree = false, by = None, why = false, source = "auto", commands = false,
))]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
pub fn measure<'py>(
    py: Python<'py>,
    pid: Option<Bound<'py, PyAny>>,
    window: f64,
    pid_file: Option<PathBuf>,
    cgroup: Option<PathBuf>,
    unit: Option<String>,
    container: Option<String>,
    user: Option<Bound<'py, PyAny>>,
    r#match: Option<String>,
    every_process: bool,
    tree: bool,
    by: Option<&str>,
    why: bool,
    source: &str,
    commands: bool,
) -> PyResult<Usage> {
    let window = duration("window", window)?;
    let chosen = TargetArguments {
        pid_or_name: pid,
        pid_file,
        cgroup,
        unit,
        container,
        user,
        pattern: r#match,
        every_process,
    }
    .choose()?;
    let builder = builder(&chosen, by, source)?.tree(tree).why(why).commands(commands);
    let counter = Counter::open(py, builder, chosen, window, reads_threads(by, why))?;
    counter.detached(py, |counter| counter.reset(window))?;
    let usage = counter.wait(py, window)?;
    if usage.is_final() {
        let message = format!("{} has exited before the window was over", counter.subject());
        return Err(exception(ErrorKind::Exited, message, None));
    }
    Ok(usage)
}

impl Counter {
    fn open(
        py: Python<'_>,
        builder: CounterBuilder,
        chosen: Chosen,
        interval: Duration,
        reads_threads: bool,
    ) -> PyResult<Counter> {
        if reads_threads {
            publish_thread_names(py)?;
        }
        let inner = Mutex::new(Some(py.detach(|| builder.build()).map_err(raised)?));
        let (pid, label) = (chosen.pid, chosen.label.into());
        let owner = std::process::id();
        Ok(Counter { inner, owner, pid, label, interval, is_quick: false, reads_threads })
    }

    /// The target, as messages name it.
    fn subject(&self) -> String {
        self.pid.map_or_else(|| self.label.to_string(), |pid| format!("process {pid}"))
    }

    /// Fails in a forked child if another thread held the lock at the fork, since that thread is
    /// not there to release it. With the lock free, the library refuses an inherited counter
    /// itself, so the usual case needs no system call.
    fn check_lock(&self) -> PyResult<()> {
        let is_held = matches!(self.inner.try_lock(), Err(TryLockError::WouldBlock));
        if is_held && std::process::id() != self.owner {
            return Err(invalid(format!(
                "the counter of {} was made before a fork, and works only in the parent \
                 process; make a new counter in the child",
                self.subject()
            )));
        }
        Ok(())
    }

    fn closed(&self) -> PyErr {
        invalid(format!("the counter of {} is closed; make a new one", self.subject()))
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
        if self.reads_threads {
            publish_thread_names(py)?;
        }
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
                return Ok(Usage::new(&self.label, usage));
            }
        }
    }
}

#[pymethods]
impl Counter {
    #[new]
    #[pyo3(signature = (
        pid = None, *,
        pid_file = None, cgroup = None, unit = None, container = None, user = None, r#match = None,
        every_process = false,
        tree = false, by = None, why = false, source = "auto", commands = false,
        follow = false, interval = 0.5, min_interval = 0.25, tag = 0,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new<'py>(
        py: Python<'py>,
        pid: Option<Bound<'py, PyAny>>,
        pid_file: Option<PathBuf>,
        cgroup: Option<PathBuf>,
        unit: Option<String>,
        container: Option<String>,
        user: Option<Bound<'py, PyAny>>,
        r#match: Option<String>,
        every_process: bool,
        tree: bool,
        by: Option<&str>,
        why: bool,
        source: &str,
        commands: bool,
        follow: bool,
        interval: f64,
        min_interval: f64,
        tag: u64,
    ) -> PyResult<Counter> {
        let chosen = TargetArguments {
            pid_or_name: pid,
            pid_file,
            cgroup,
            unit,
            container,
            user,
            pattern: r#match,
            every_process,
        }
        .choose()?;
        let builder = builder(&chosen, by, source)?.tree(tree).why(why).commands(commands);
        let builder =
            builder.follow(follow).min_interval(duration("min_interval", min_interval)?).tag(tag);
        let interval = duration("interval", interval)?;
        let counter = Counter::open(py, builder, chosen, interval, reads_threads(by, why))?;
        let lists_all =
            counter.attached(py, |inner| inner.source() == cpuscope::Source::Snapshot)?;
        let reads_more = tree || why || by.is_some() || lists_all;
        Ok(Counter { is_quick: counter.pid.is_some() && !reads_more, ..counter })
    }

    /// The usage since the last fresh reading, without waiting. Within `min_interval` it repeats
    /// that reading, or returns None if there is none yet.
    fn usage(&self, py: Python<'_>) -> PyResult<Option<Usage>> {
        let usage = self.read(py, cpuscope::Counter::usage)?;
        Ok(usage.map(|usage| Usage::new(&self.label, usage)))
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
        let inner = self.read(py, cpuscope::Counter::sample)?;
        Ok(Sample { inner, label: Arc::clone(&self.label) })
    }

    /// With `commands`: the programs that were still running at the latest reading.
    #[getter]
    fn open_runs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let runs = self.attached(py, |counter| counter.open_runs())?;
        runs.iter().map(|run| new_program_run(py, run)).collect()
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
        loop {
            match self.wait(py, self.interval) {
                Err(stop) if stop.kind() == Some(ErrorKind::Exited) => return Ok(None),
                // A followed target is not there at the moment.
                Err(stop) if stop.kind() == Some(ErrorKind::NotFound) => {}
                other => return Ok(Some(other?)),
            }
        }
    }

    fn __aiter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __anext__(this: Bound<'_, Self>) -> PyResult<Bound<'_, PyAny>> {
        this.py().import("cpuscope._async")?.call_method1("next_usage", (this,))
    }

    /// For `async for`: the seconds to sleep before `_step`.
    fn _time_until_due(&self, py: Python<'_>) -> PyResult<f64> {
        Ok(self.read(py, |counter| counter.time_until_due(self.interval))?.as_secs_f64())
    }

    /// For `async for`: does what is due without waiting, which may give a reading.
    fn _step(&self, py: Python<'_>) -> PyResult<Option<Usage>> {
        let usage =
            self.read(py, |counter| counter.next_usage_timeout(self.interval, Duration::ZERO))?;
        Ok(usage.map(|usage| Usage::new(&self.label, usage)))
    }

    fn __repr__(&self) -> String {
        match self.pid {
            Some(pid) => format!("<cpuscope.Counter pid={pid}>"),
            None => format!("<cpuscope.Counter target={:?}>", self.label),
        }
    }
}
