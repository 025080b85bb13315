//! The native part of the Python package. It converts types and errors, and measures nothing.

mod convert;
mod counter;
mod measuring;
mod sample;
mod target;
mod usage;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::counter::{Counter, measure};
    #[pymodule_export]
    use crate::measuring::{_name_thread, _name_threads, Block};
    #[pymodule_export]
    use crate::sample::Sample;
    #[pymodule_export]
    use crate::usage::_quantities;

    #[pymodule_export]
    const DEFAULT_WINDOW: f64 = cpuscope::DEFAULT_WINDOW.as_secs_f64();
    #[pymodule_export]
    const DEFAULT_MIN_INTERVAL: f64 = cpuscope::DEFAULT_MIN_INTERVAL.as_secs_f64();
    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
