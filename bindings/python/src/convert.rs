//! Arguments on their way in, and errors on their way out.

use cpuscope::{By, ErrorKind};
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use std::time::Duration;

/// A PID. An integer out of range is a bad value like PID 0, and not an `OverflowError`.
pub fn pid(object: &Bound<'_, PyAny>) -> PyResult<u32> {
    object.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyOverflowError>(object.py()) {
            invalid(format!("{object} is not the PID of a process"))
        } else {
            error
        }
    })
}

pub fn duration(argument: &str, seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        invalid(format!("{argument} cannot be {seconds:?}; give seconds, finite and not negative"))
    })
}

pub fn by(name: Option<&str>) -> PyResult<By> {
    name.map_or(Ok(By::None), str::parse).map_err(raised)
}

pub fn invalid(message: String) -> PyErr {
    exception(ErrorKind::InvalidInput, message, None)
}

pub fn raised(error: cpuscope::Error) -> PyErr {
    exception(error.kind(), error.to_string(), error.raw_os_error())
}

pub fn exception(kind: ErrorKind, message: String, os_code: Option<i32>) -> PyErr {
    let class = match kind {
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Exited => "ExitedError",
        ErrorKind::PermissionDenied => "PermissionDeniedError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::InvalidInput => "InvalidInputError",
        _ => "Error",
    };
    let made = Python::attach(|py| {
        let instance = py.import("cpuscope._errors")?.getattr(class)?.call1((message,))?;
        instance.setattr("raw_os_error", os_code)?;
        Ok(PyErr::from_value(instance))
    });
    made.unwrap_or_else(|failure| failure)
}
