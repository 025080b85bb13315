//! Names for this process's threads that the OS does not know, such as those of Python's threads.

use crate::sys::fork::PerProcess;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

fn names() -> MutexGuard<'static, HashMap<u64, String>> {
    static NAMES: PerProcess<Mutex<HashMap<u64, String>>> = PerProcess::new();
    NAMES.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has readings of this process call its threads by these names, in place of any given before.
/// The keys are the OS's ids of the threads.
pub fn name_threads(by_tid: HashMap<u64, String>) {
    *names() = by_tid;
}

/// Adds one name to those of [`name_threads`].
pub fn name_thread(tid: u64, name: String) {
    names().insert(tid, name);
}

/// The name that has been given to a thread of this process.
pub(crate) fn given_name(tid: u64) -> Option<String> {
    names().get(&tid).cloned()
}
