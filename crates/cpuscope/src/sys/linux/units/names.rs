//! The names of containers, kept for lists that ask for them at every reading.

use crate::decode::cgroup::Hierarchy;
use crate::decode::cgroup_names::container_id;
use crate::sys::fork::PerProcess;
use crate::sys::linux::cgroup;
use crate::sys::linux::engines::ContainerNames;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A name may not be known while the container starts, or Docker may answer late. But many
/// containers have none that we can learn, so each is tried only a few times.
const MOST_TRIES: u32 = 8;
const BETWEEN_TRIES: Duration = Duration::from_millis(500);

/// Names are asked for after the accounts have been read, so this delays a list but changes no figure.
const WAIT_FOR_DOCKER: Duration = Duration::from_millis(200);

/// Containers come and go for ever, so the memory starts afresh when it holds this many.
const MOST_KEPT: usize = 4096;

#[derive(Default)]
struct Names {
    engines: ContainerNames,
    by_path: HashMap<String, Search>,
}

#[derive(Default)]
struct Search {
    name: Option<String>,
    tries: u32,
    tried_at: Option<Instant>,
}

/// The name of the container whose cgroup has this path, if its engine tells us.
pub(in crate::sys::linux) fn container_name(path: &str) -> Option<String> {
    static NAMES: PerProcess<Mutex<Names>> = PerProcess::new();
    let mut names = NAMES.get_or_init(Mutex::default).lock().ok()?;
    let Names { engines, by_path } = &mut *names;
    if by_path.len() >= MOST_KEPT {
        by_path.clear();
    }
    let search = by_path.entry(path.to_owned()).or_default();
    let has_waited = search.tried_at.is_none_or(|at| at.elapsed() >= BETWEEN_TRIES);
    if search.name.is_none() && search.tries < MOST_TRIES && has_waited {
        search.tries += 1;
        search.tried_at = Some(Instant::now());
        let within = |hierarchy| cgroup::directory(cgroup::mounts(), hierarchy, path);
        let directory = within(Hierarchy::Cpuacct).or_else(|| within(Hierarchy::Unified))?;
        // A list shows the id in place of a name that it may not ask for.
        search.name =
            engines.name(container_id(path)?, &directory, WAIT_FOR_DOCKER).unwrap_or_default();
    }
    search.name.clone()
}
