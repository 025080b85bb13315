//! What the counters of one program share.

use super::census::Census;
use crate::Source;
use crate::error::Result;
use crate::sys::{NATIVE, System};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// An OS, with the censuses that counters on it share.
pub(crate) struct Host {
    pub system: &'static dyn System,
    censuses: Mutex<Vec<(Source, Weak<Mutex<Census>>)>>,
}

impl Host {
    pub const fn new(system: &'static dyn System) -> Host {
        Host { system, censuses: Mutex::new(Vec::new()) }
    }

    pub fn native() -> &'static Host {
        static HOST: Host = Host::new(NATIVE);
        &HOST
    }

    pub(super) fn census(&self, source: Source) -> Result<SharedCensus> {
        let mut all = self.censuses.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|(_, census)| census.strong_count() > 0);
        let existing =
            all.iter().filter(|(of, _)| *of == source).find_map(|(_, census)| census.upgrade());
        if let Some(census) = existing {
            return Ok(SharedCensus(census));
        }
        let census = Arc::new(Mutex::new(Census::new(self.system, self.system.table(source)?)));
        all.push((source, Arc::downgrade(&census)));
        Ok(SharedCensus(census))
    }
}

#[derive(Clone)]
pub(super) struct SharedCensus(Arc<Mutex<Census>>);

impl SharedCensus {
    pub fn lock(&self) -> MutexGuard<'_, Census> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
