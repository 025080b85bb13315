//! The processes that the cache knows, and the order in which it learned of them.
//!
//! Each refresh of the cache is a *generation*. A counter remembers the generation of its last
//! round, and asks what has happened since.

use super::cached::CachedProcess;
use crate::model::process::ProcessInfo;
use crate::sys::Table;
use std::collections::{HashMap, VecDeque};

/// How many changes are remembered in order, which saves a pass over all processes.
const MOST_LOGGED: usize = 1024;

#[derive(Default)]
pub(in crate::meter) struct KnownProcesses {
    /// Boxed, since over half of a map's slots can be empty.
    by_pid: HashMap<u32, Box<CachedProcess>>,
    generation: u64,
    /// The latest processes to be born or to run, each with the generation at which it did.
    log: VecDeque<(u64, u32)>,
    /// The newest generation of which an entry has been dropped from the log.
    dropped: u64,
}

impl KnownProcesses {
    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn get(&self, pid: u32) -> Option<&CachedProcess> {
        self.by_pid.get(&pid).map(Box::as_ref)
    }

    /// The latest generation in which a process was found or had run.
    pub fn latest_change(&self) -> u64 {
        self.log.back().map_or(0, |&(generation, _)| generation)
    }

    /// The processes that were found or have run after `generation`, oldest first.
    pub fn changed_since(&self, generation: u64) -> Vec<&CachedProcess> {
        let mut changed: Vec<&CachedProcess> = if generation < self.dropped {
            self.by_pid.values().map(Box::as_ref).collect()
        } else {
            let recent = self.log.iter().rev().take_while(|(logged, _)| *logged > generation);
            recent.filter_map(|&(_, pid)| self.get(pid)).collect()
        };
        changed.retain(|cached| cached.changed > generation);
        changed.sort_unstable_by_key(|cached| (cached.info.id.start, cached.info.id.pid));
        changed.dedup_by_key(|cached| cached.info.id.pid);
        changed
    }

    /// The processes that were first found after `generation`, oldest first.
    pub fn born_since(&self, generation: u64) -> Vec<&CachedProcess> {
        let mut born = self.changed_since(generation);
        born.retain(|cached| cached.born > generation);
        born
    }

    /// `None` if the parent is unknown, or has died and its PID has been reused.
    pub fn parent_of(&self, child: &ProcessInfo) -> Option<&CachedProcess> {
        self.get(child.parent).filter(|parent| parent.info.id.start <= child.id.start)
    }

    /// The process with `pid` and its ancestors, nearest first. It ends even if stale parents have
    /// made a cycle.
    pub fn lineage(&self, pid: u32) -> impl Iterator<Item = &CachedProcess> {
        let lineage = std::iter::successors(self.get(pid), |it| self.parent_of(&it.info));
        lineage.take(self.by_pid.len())
    }

    pub(super) fn pids(&self) -> Vec<u32> {
        self.by_pid.keys().copied().collect()
    }

    pub(super) fn begin_generation(&mut self) {
        self.generation += 1;
    }

    pub(super) fn retain(&mut self, keep: impl Fn(u32) -> bool) {
        self.by_pid.retain(|&pid, _| keep(pid));
    }

    pub(super) fn remove(&mut self, pid: u32) {
        self.by_pid.remove(&pid);
    }

    /// Takes in a look at a process. Returns whether it is one that was not known.
    pub(super) fn take_in(&mut self, info: ProcessInfo, table: &mut dyn Table) -> bool {
        let (pid, generation) = (info.id.pid, self.generation);
        if let Some(cached) = self.by_pid.get_mut(&pid).filter(|it| it.info.id == info.id) {
            if cached.update(info, table) {
                cached.changed = generation;
                self.add_to_log(pid);
            }
            return false;
        }
        let parent = self.get(info.parent);
        let cached = CachedProcess::new(info, parent, generation);
        self.by_pid.insert(pid, Box::new(cached));
        self.add_to_log(pid);
        true
    }

    fn add_to_log(&mut self, pid: u32) {
        if self.log.len() == MOST_LOGGED
            && let Some((dropped, _)) = self.log.pop_front()
        {
            self.dropped = dropped;
        }
        self.log.push_back((self.generation, pid));
    }
}
