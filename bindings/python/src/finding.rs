//! Findings and the breakdown by pool, as plain values like those in `usage`.

use pyo3::prelude::*;

/// Something that limited a target, with its culprit and what to try next.
#[pyclass(module = "cpuscope", frozen, get_all)]
#[derive(Clone, FromPyObject)]
pub struct Finding {
    /// What it says, such as "busy", "serial", "peer" or "quota".
    kind: String,
    /// One sentence for people. It holds names that processes chose.
    text: String,
    /// The part of the working threads' time that it accounts for, from 0 to 1.
    share: f64,
    /// The culprit, if one is known.
    who: Option<Who>,
    /// A command or a step to try.
    next: Option<String>,
}

impl Finding {
    pub fn new(finding: &cpuscope::Finding) -> Finding {
        let who = finding.who().cloned();
        Finding {
            kind: finding.kind().to_string(),
            text: finding.text().to_owned(),
            share: finding.share(),
            who: who.map(|who| Who { name: who.name, pid: who.pid, address: who.address }),
            next: finding.next().map(String::from),
        }
    }
}

#[pymethods]
impl Finding {
    #[staticmethod]
    fn _restore(attributes: Finding) -> Finding {
        attributes
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let text = self.text.as_str().into_pyobject(py)?.repr()?;
        Ok(format!("<cpuscope.Finding {} {text}>", self.kind))
    }
}

/// The culprit of a finding, as far as it is known.
#[pyclass(module = "cpuscope", frozen, get_all)]
#[derive(Clone, FromPyObject)]
pub struct Who {
    /// A program, a thread, a pool or a cgroup. It may hold anything.
    name: Option<String>,
    /// Its process.
    pid: Option<u32>,
    /// A peer's address and port, or a terminal.
    address: Option<String>,
}

#[pymethods]
impl Who {
    #[staticmethod]
    fn _restore(attributes: Who) -> Who {
        attributes
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let parts = (self.name.as_deref(), self.pid, self.address.as_deref());
        Ok(format!("<cpuscope.Who {}>", parts.into_pyobject(py)?.repr()?))
    }
}

/// Threads that work, and whose names differ only in their numbering.
#[pyclass(module = "cpuscope", frozen, get_all)]
#[derive(Clone, FromPyObject)]
pub struct Pool {
    /// The name of its threads, or of their program. It may hold anything.
    name: String,
    /// How many threads it has.
    threads: u32,
    /// Where their time went, largest first: words for people, and a share from 0 to 1.
    shares: Vec<(String, f64)>,
}

impl Pool {
    pub fn new(pool: &cpuscope::Pool) -> Pool {
        let shares = pool.shares().into_iter().map(|(words, share)| (words.to_owned(), share));
        Pool { name: pool.name().to_owned(), threads: pool.threads(), shares: shares.collect() }
    }
}

#[pymethods]
impl Pool {
    #[staticmethod]
    fn _restore(attributes: Pool) -> Pool {
        attributes
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let name = self.name.as_str().into_pyobject(py)?.repr()?;
        Ok(format!("<cpuscope.Pool name={name} threads={}>", self.threads))
    }
}
