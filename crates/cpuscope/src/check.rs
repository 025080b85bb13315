//! The outcome of trying one source or feature.

use std::time::Duration;

/// The outcome of trying one source or feature. See [`diagnose`](crate::diagnose).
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

    pub(crate) fn with_resolution(self, resolution: Duration) -> Check {
        Check { resolution: Some(resolution), ..self }
    }
}
