//! What the counters of one program share.

use super::process_cache::ProcessCache;
use crate::Source;
use crate::error::Result;
use crate::sys::fork::PerProcess;
use crate::sys::{NATIVE, System};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// An OS, with the caches that counters on it share.
pub(crate) struct Host {
    pub system: &'static dyn System,
    caches: Mutex<Vec<(Source, Weak<Mutex<ProcessCache>>)>>,
}

impl Host {
    pub const fn new(system: &'static dyn System) -> Host {
        Host { system, caches: Mutex::new(Vec::new()) }
    }

    /// A forked child gets a new one, since the parent's may have been locked at the fork.
    pub fn native() -> &'static Host {
        static HOST: PerProcess<Host> = PerProcess::new();
        HOST.get_or_init(|| Host::new(NATIVE))
    }

    pub(super) fn cache(&self, source: Source) -> Result<SharedCache> {
        let mut all = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|(_, cache)| cache.strong_count() > 0);
        let existing = all
            .iter()
            .filter(|(cached, _)| *cached == source)
            .find_map(|(_, cache)| cache.upgrade());
        if let Some(cache) = existing {
            return Ok(SharedCache(cache));
        }
        let cache =
            Arc::new(Mutex::new(ProcessCache::new(self.system, self.system.table(source)?)));
        all.push((source, Arc::downgrade(&cache)));
        Ok(SharedCache(cache))
    }
}

#[derive(Clone)]
pub(super) struct SharedCache(Arc<Mutex<ProcessCache>>);

impl PartialEq for SharedCache {
    fn eq(&self, other: &SharedCache) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedCache {}

impl SharedCache {
    pub fn lock(&self) -> MutexGuard<'_, ProcessCache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
