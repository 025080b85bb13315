//! The native part of `measuring`.

use crate::convert::{self, invalid, raised};
use crate::usage::Usage;
use cpuscope::{By, Measuring};
use pyo3::prelude::*;
use std::collections::HashMap;

/// The measurement of a block, which starts as it is made.
#[pyclass(module = "cpuscope._native", name = "_Block")]
pub struct Block {
    running: Option<Measuring>,
    /// Without a watching thread, a call takes less time than it can cost to give up the GIL.
    is_watched: bool,
}

#[pymethods]
impl Block {
    #[new]
    fn new(py: Python<'_>, tree: bool, by: Option<&str>, why: bool) -> PyResult<Block> {
        let by = convert::by(by)?;
        let start = if why { Measuring::start_with_why } else { Measuring::start_with };
        let is_watched = tree || why || by != By::None;
        let running = if is_watched { py.detach(|| start(tree, by)) } else { start(tree, by) };
        Ok(Block { running: Some(running.map_err(raised)?), is_watched })
    }

    fn stop(&mut self, py: Python<'_>) -> PyResult<Usage> {
        let running = self.running.take().ok_or_else(|| invalid("the block has ended".into()))?;
        let usage = if self.is_watched { py.detach(|| running.stop()) } else { running.stop() };
        Ok(Usage::of_pid(usage.map_err(raised)?))
    }
}

/// Has readings of this process call its threads by these names. The keys are native ids.
#[pyfunction]
pub fn _name_threads(names: HashMap<u64, String>) {
    cpuscope::name_threads(names);
}

#[pyfunction]
pub fn _name_thread(tid: u64, name: String) {
    cpuscope::name_thread(tid, name);
}
