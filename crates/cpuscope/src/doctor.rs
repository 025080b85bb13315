//! What works on this machine.

use crate::sys::NATIVE;
use std::time::Duration;

/// Tries out each source and optional feature of this OS. Takes up to a second.
///
/// ```
/// for check in cpuscope::diagnose() {
///     println!("{}: {}", check.name(), check.detail());
/// }
/// ```
pub fn diagnose() -> Vec<Check> {
    NATIVE.checks()
}

/// The number of logical CPUs online: what percent of machine is relative to.
///
/// ```
/// assert!(cpuscope::cpu_count() >= 1);
/// ```
pub fn cpu_count() -> u32 {
    NATIVE.cpus()
}

/// The outcome of trying one source or feature. See [`diagnose`].
#[derive(Clone, Debug)]
pub struct Check {
    name: &'static str,
    works: bool,
    detail: String,
    resolution: Option<Duration>,
}

impl Check {
    /// The name of the [`Source`](crate::Source) or feature.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Whether this user can use it here.
    pub fn works(&self) -> bool {
        self.works
    }

    /// What it gives, or why it does not work and how to unlock it. For people: the wording
    /// may change.
    pub fn detail(&self) -> &str {
        &self.detail
    }

    /// For a source that works, the smallest step of its total.
    pub fn resolution(&self) -> Option<Duration> {
        self.resolution
    }

    pub(crate) fn working(name: &'static str, detail: impl Into<String>) -> Check {
        Check { name, works: true, detail: detail.into(), resolution: None }
    }

    pub(crate) fn missing(name: &'static str, detail: impl Into<String>) -> Check {
        Check { works: false, ..Check::working(name, detail) }
    }

    /// Opens and reads this very process through `source`.
    pub(crate) fn of_source(source: crate::Source, resolution: Duration, detail: &str) -> Check {
        match NATIVE.open(std::process::id(), source).and_then(|mut process| process.read()) {
            Ok(_) => {
                Check { resolution: Some(resolution), ..Check::working(source.name(), detail) }
            }
            Err(error) => Check::missing(source.name(), error.to_string()),
        }
    }
}
