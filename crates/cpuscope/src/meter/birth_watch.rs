//! The watch on births, which stands in for the polls of every quiet group. A look costs the same
//! for a hundred groups as for one, and they are polled only when it has found something.

use super::host::SharedCache;
use super::process_cache::{Depth, News};
use std::time::Duration;

/// What a quiet group waits for. Groups that wait for the same have equal watches.
#[derive(PartialEq, Eq)]
pub(crate) struct BirthWatch {
    pub(super) cache: SharedCache,
    pub(super) depth: Depth,
    /// What the group has taken in. `None` if it wants a poll at the next look in any case.
    pub(super) seen: Option<News>,
}

impl BirthWatch {
    /// Takes a look. A failure counts as news, so that the group meets it and reports it.
    pub fn has_news(&self, now: Duration) -> bool {
        let mut cache = self.cache.lock();
        cache.refresh(self.depth, Some(now)).is_err() || self.seen != Some(cache.news())
    }
}
