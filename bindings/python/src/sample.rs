//! `Sample`.

use crate::convert::raised;
use crate::usage::Usage;
use cpuscope_record::python::timestamp;
use pyo3::prelude::*;
use std::sync::Arc;

/// The cumulative CPU time of a target at one instant.
#[pyclass(module = "cpuscope", frozen)]
pub struct Sample {
    pub inner: cpuscope::Sample,
    pub label: Arc<str>,
}

#[pymethods]
impl Sample {
    /// User plus system time since the process began, or for a tree since the counter did.
    #[getter]
    fn cpu_time(&self) -> f64 {
        self.inner.cpu_time().as_secs_f64()
    }

    /// The part spent in user mode.
    #[getter]
    fn user_time(&self) -> f64 {
        self.inner.user_time().as_secs_f64()
    }

    /// The part spent in the kernel.
    #[getter]
    fn system_time(&self) -> f64 {
        self.inner.system_time().as_secs_f64()
    }

    /// When it was taken, as `time.time()` would give it.
    #[getter]
    fn time(&self) -> f64 {
        timestamp(self.inner.time())
    }

    /// Whether the target has ended, so that these are its last totals.
    #[getter]
    fn is_final(&self) -> bool {
        self.inner.is_final()
    }

    /// The reading between an earlier sample of the same counter and this one. It cannot tell who
    /// used the time, so one row without a name has all of it.
    fn usage_since(&self, earlier: &Sample) -> PyResult<Usage> {
        Ok(Usage::new(&self.label, self.inner.usage_since(&earlier.inner).map_err(raised)?))
    }

    fn __repr__(&self) -> String {
        format!("<cpuscope.Sample cpu_time={:.6}>", self.cpu_time())
    }
}
