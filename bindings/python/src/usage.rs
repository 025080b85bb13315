//! The library's readings, as `_usage.py` gets their attributes.

use cpuscope::Quantity;
use cpuscope_record::python::{attribute, attributes, label_by_pid, program_run};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};
use serde_json::Value;
use std::sync::Arc;

/// A reading on its way to Python, where it is a `cpuscope.Usage`.
pub struct Usage(Attributes);

impl Usage {
    pub fn new(label: &Arc<str>, usage: cpuscope::Usage) -> Usage {
        Usage(Attributes { label: Arc::clone(label), usage })
    }

    pub fn of_pid(usage: cpuscope::Usage) -> Usage {
        Usage(Attributes::of_pid(usage))
    }

    pub fn is_final(&self) -> bool {
        self.0.usage.is_final()
    }
}

impl<'py> IntoPyObject<'py> for Usage {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        CLASS.import(py, "cpuscope._usage", "Usage")?.call1((self.0,))
    }
}

/// Acts as the `dict` of a reading's attributes, but makes only those that are asked for.
#[pyclass(module = "cpuscope._native", frozen)]
struct Attributes {
    label: Arc<str>,
    usage: cpuscope::Usage,
}

impl Attributes {
    fn of_pid(usage: cpuscope::Usage) -> Attributes {
        Attributes { label: label_by_pid(&usage).into(), usage }
    }
}

#[pymethods]
impl Attributes {
    fn __getitem__(&self, py: Python<'_>, name: &str) -> PyResult<Py<PyAny>> {
        // There may be thousands of these, so their attributes wait to be asked for too.
        let parts: Vec<Attributes> = match name {
            "each_process" => self.usage.each_process().map(Attributes::of_pid).collect(),
            "each_tree" => self.usage.each_tree().map(Attributes::of_pid).collect(),
            _ => {
                let value = attribute(&self.usage, &self.label, name);
                return to_python(py, &value.ok_or_else(|| PyKeyError::new_err(name.to_owned()))?);
            }
        };
        parts.into_py_any(py)
    }

    /// It is pickled as a real `dict`.
    fn __reduce__(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let all = to_python(py, &attributes(&self.usage, &self.label))?;
        (py.get_type::<PyDict>(), (all,)).into_py_any(py)
    }
}

pub fn new_program_run<'py>(
    py: Python<'py>,
    run: &cpuscope::ProgramRun,
) -> PyResult<Bound<'py, PyAny>> {
    py.import("cpuscope._usage")?.call_method1("ProgramRun", (to_python(py, &program_run(run))?,))
}

fn to_python(py: Python<'_>, value: &Value) -> PyResult<Py<PyAny>> {
    match value {
        Value::Null => Ok(py.None()),
        Value::Bool(flag) => flag.into_py_any(py),
        Value::Number(number) if number.is_u64() => number.as_u64().into_py_any(py),
        Value::Number(number) => number.as_f64().into_py_any(py),
        Value::String(text) => text.into_py_any(py),
        Value::Array(items) => {
            let list: PyResult<Vec<_>> = items.iter().map(|item| to_python(py, item)).collect();
            list?.into_py_any(py)
        }
        Value::Object(entries) => {
            let dict = PyDict::new(py);
            for (key, entry) in entries {
                dict.set_item(key, to_python(py, entry)?)?;
            }
            dict.into_py_any(py)
        }
    }
}

/// The key and the description of each quantity.
#[pyfunction]
pub fn _quantities() -> Vec<(&'static str, &'static str)> {
    Quantity::all().map(|quantity| (quantity.key(), quantity.description())).collect()
}
