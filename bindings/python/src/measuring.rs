//! `measuring`, for a block of the caller's own code.

use crate::convert::{self, invalid, raised};
use crate::usage::Usage;
use cpuscope::By;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// Measure this process, with all its threads, for the length of a `with` block, however short.
///
/// `tree` includes descendants, `by` fills `Usage.rows`, and `why` fills `Usage.findings`. With any
/// of them, a thread named "cpuscope" watches meanwhile, and its own time is part of the total.
#[pyfunction]
#[pyo3(signature = (*, tree = false, by = None, why = false))]
pub fn measuring(tree: bool, by: Option<&str>, why: bool) -> PyResult<Measuring> {
    Ok(Measuring { tree, by: convert::by(by)?, why, running: None, usage: None })
}

/// What `measuring` returns. After the block, `usage` is its reading.
#[pyclass(module = "cpuscope")]
pub struct Measuring {
    tree: bool,
    by: By,
    why: bool,
    running: Option<cpuscope::Measuring>,
    usage: Option<Py<Usage>>,
}

impl Measuring {
    /// Gives up the GIL, unless that could cost far more than the call does.
    fn call<T: Send>(&self, py: Python<'_>, call: impl FnOnce() -> T + Send) -> T {
        if self.tree || self.why || self.by != By::None { py.detach(call) } else { call() }
    }
}

#[pymethods]
impl Measuring {
    /// The reading of the block. It is there after an exception in the block too.
    #[getter]
    fn usage(&self, py: Python<'_>) -> PyResult<Py<Usage>> {
        let usage = self.usage.as_ref().map(|usage| usage.clone_ref(py));
        usage.ok_or_else(|| invalid("there is no usage until the `with` block has ended".into()))
    }

    fn __enter__(mut this: PyRefMut<'_, Self>) -> PyResult<PyRefMut<'_, Self>> {
        if this.running.is_some() {
            return Err(invalid("this block is being measured; call measuring() again".into()));
        }
        this.usage = None;
        let (tree, by) = (this.tree, this.by);
        let start = if this.why {
            cpuscope::Measuring::start_with_why
        } else {
            cpuscope::Measuring::start_with
        };
        let running = this.call(this.py(), || start(tree, by));
        this.running = Some(running.map_err(raised)?);
        Ok(this)
    }

    #[pyo3(signature = (kind = None, /, *_rest))]
    fn __exit__(
        &mut self,
        py: Python<'_>,
        kind: Option<&Bound<'_, PyAny>>,
        _rest: &Bound<'_, PyTuple>,
    ) -> PyResult<()> {
        let Some(running) = self.running.take() else { return Ok(()) };
        match self.call(py, || running.stop()) {
            Ok(usage) => {
                let label = usage.pid().map(|pid| pid.to_string()).unwrap_or_default();
                self.usage = Some(Py::new(py, Usage::new(&label, &usage))?);
                Ok(())
            }
            // The block's own exception matters more, such as the `SystemExit` of a forked child.
            Err(_) if kind.is_some() => Ok(()),
            Err(error) => Err(raised(error)),
        }
    }
}
