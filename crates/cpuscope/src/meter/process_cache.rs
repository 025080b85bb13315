//! Every process on the host, kept up to date cheaply and shared by all the counters that
//! need to find processes.

use crate::error::Result;
use crate::model::process::{ClockProbe, Inspect, Lookup, Names, ProcessInfo};
use crate::sys::{System, Table};
use std::collections::{HashMap, HashSet};
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

/// A full listing catches what probing new PIDs cannot, such as their wrapping right round.
const LIST_EVERY: Duration = Duration::from_secs(10);

/// How much of the cache a counter needs to be fresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    /// New processes, at no system call for the old ones.
    Births,
    /// Exits and changes of program too, at a glance for each process.
    Changes,
}

/// The refresh at which things happened to a process.
#[derive(Clone, Copy, Debug)]
pub(super) struct Generations {
    pub born: u64,
    pub renamed: u64,
    pub ran: u64,
}

pub(super) struct CachedProcess {
    pub info: ProcessInfo,
    pub generations: Generations,
    /// The last time at which we did not find it.
    pub born_after: Duration,
    names: Option<Names>,
    command_line: Option<Option<Arc<str>>>,
}

/// Processes, oldest first, each with the names that it answers to in their comparable form.
pub(super) type Renamed = Arc<[(u32, Vec<String>)]>;

pub(super) struct ProcessCache {
    pub table: Box<dyn Table>,
    system: &'static dyn System,
    /// Boxed, since over half of a map's slots can be empty.
    known: HashMap<u32, Box<CachedProcess>>,
    generation: u64,
    /// The latest of each kind of stamp.
    latest: Generations,
    refreshed: Option<(Duration, Depth)>,
    listed: Option<Duration>,
    /// The latest answer of `renamed_since`, with the generations that it lies between.
    renamed: Option<((u64, u64), Renamed)>,
}

impl ProcessCache {
    pub fn new(system: &'static dyn System, table: Box<dyn Table>) -> ProcessCache {
        let latest = Generations { born: 0, renamed: 0, ran: 0 };
        ProcessCache {
            table,
            system,
            known: HashMap::new(),
            generation: 0,
            latest,
            refreshed: None,
            listed: None,
            renamed: None,
        }
    }

    /// Counts refreshes. A counter remembers it, to ask later for what is new.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn get(&self, pid: u32) -> Option<&CachedProcess> {
        self.known.get(&pid).map(Box::as_ref)
    }

    /// The processes whose `stamp` is later than `generation`, oldest first.
    pub fn since(&self, generation: u64, stamp: fn(&Generations) -> u64) -> Vec<u32> {
        if stamp(&self.latest) <= generation {
            return Vec::new();
        }
        let later = self.known.values().filter(|known| stamp(&known.generations) > generation);
        let mut ids: Vec<_> = later.map(|known| (known.info.id.start, known.info.id.pid)).collect();
        ids.sort_unstable();
        ids.into_iter().map(|(_, pid)| pid).collect()
    }

    /// Like `since`, without the processes that no target may match: zombies and ourselves.
    pub fn candidates(&self, generation: u64, stamp: fn(&Generations) -> u64) -> Vec<u32> {
        let mut pids = self.since(generation, stamp);
        let ours = (!pids.is_empty()).then(std::process::id);
        pids.retain(|&pid| Some(pid) != ours && self.get(pid).is_some_and(|it| !it.info.exited));
        pids
    }

    /// The candidates that have a new name. Counters on one schedule all ask the same question,
    /// so the answer is kept.
    pub fn renamed_since(&mut self, generation: u64) -> Renamed {
        let span = (generation, self.generation);
        if let Some((_, renamed)) = self.renamed.as_ref().filter(|(kept, _)| *kept == span) {
            return Arc::clone(renamed);
        }
        let pids = self.candidates(generation, |generations| generations.renamed);
        let with_names = |pid| {
            let names = self.kept_names(pid).unwrap_or_default();
            let all = names.aliases.iter().map(String::as_str).chain([&*names.shown]);
            (pid, all.map(|name| self.table.comparable_name(name)).collect())
        };
        let renamed: Renamed = pids.into_iter().map(with_names).collect();
        self.renamed = Some((span, Arc::clone(&renamed)));
        renamed
    }

    fn kept_names(&mut self, pid: u32) -> Option<Names> {
        let known = self.known.get_mut(&pid)?;
        Some(known.names.get_or_insert_with(|| self.table.names(&known.info)).clone())
    }

    pub fn command_line(&mut self, pid: u32) -> Option<Arc<str>> {
        let known = self.known.get_mut(&pid)?;
        known
            .command_line
            .get_or_insert_with(|| self.table.command_line(pid).map(Arc::from))
            .clone()
    }

    /// Whether `pid` is one of the processes that led to this one, or a fork of one that has kept
    /// its command line, as a subshell does.
    pub fn is_our_caller(&mut self, mut pid: u32) -> bool {
        let ancestors = |&pid: &u32| self.parent_of(pid);
        let ours: Vec<u32> =
            successors(Some(std::process::id()), ancestors).take(self.known.len()).collect();
        for _ in 0..self.known.len() {
            match self.parent_of(pid) {
                _ if ours.contains(&pid) => return true,
                Some(parent) if self.command_line(parent) == self.command_line(pid) => pid = parent,
                _ => break,
            }
        }
        false
    }

    fn parent_of(&self, pid: u32) -> Option<u32> {
        let child = &self.get(pid)?.info;
        let parent = self.get(child.parent)?.info.id;
        (parent.start <= child.id.start).then_some(parent.pid)
    }

    /// Brings the cache up to date, unless another counter has done so since `round` began.
    pub fn refresh(&mut self, depth: Depth, round: Option<Duration>) -> Result<()> {
        self.table.refresh()?;
        if self.refreshed.zip(round).is_some_and(|((at, done), round)| at > round && done >= depth)
        {
            return Ok(());
        }
        let now = self.system.now();
        self.generation += 1;
        // If this refresh fails, the next one lists everything, so that no birth is lost.
        let listed = self.listed.take().filter(|&at| now.saturating_sub(at) < LIST_EVERY);
        match self.table.new_pids().filter(|_| listed.is_some()) {
            Some(new) => {
                let old: Vec<u32> = match depth {
                    Depth::Births => Vec::new(),
                    Depth::Changes => {
                        self.known.keys().copied().filter(|pid| !new.contains(pid)).collect()
                    }
                };
                new.chain(old).try_for_each(|pid| self.visit(pid, false))?;
                (self.listed, self.refreshed) = (listed, Some((now, depth)));
            }
            None => {
                let pids = self.table.pids()?;
                let present: HashSet<u32> = pids.iter().copied().collect();
                self.known.retain(|pid, _| present.contains(pid));
                pids.into_iter().try_for_each(|pid| self.visit(pid, false))?;
                (self.listed, self.refreshed) = (Some(now), Some((now, Depth::Changes)));
            }
        }
        Ok(())
    }

    /// Makes sure that the processes born since `generation` have parents that we know. One may
    /// have been orphaned since we looked at it, or its parent been born after we listed.
    pub fn confirm_parents(&mut self, mut generation: u64) -> Result<()> {
        const MOST_PASSES: usize = 4;
        let mut doubtful = Vec::new();
        for _ in 0..MOST_PASSES {
            doubtful.extend(
                self.since(std::mem::replace(&mut generation, self.generation), |generations| {
                    generations.born
                }),
            );
            for pid in std::mem::take(&mut doubtful) {
                let Some(child) = self.get(pid).map(|known| known.info.clone()) else { continue };
                self.generation += 1;
                self.visit(child.parent, false)?;
                if child.parent != 0 && self.parent_of(pid).is_none() {
                    let moved =
                        self.look_up(pid)?.is_some_and(|now| now.info.parent != child.parent);
                    doubtful.extend(moved.then_some(pid));
                }
            }
        }
        Ok(())
    }

    /// Takes a full look at `pid` now.
    pub fn look_up(&mut self, pid: u32) -> Result<Option<&CachedProcess>> {
        // Whatever it finds must be news to the counters that have seen this generation.
        self.generation += 1;
        self.visit(pid, true)?;
        Ok(self.get(pid))
    }

    fn visit(&mut self, pid: u32, in_full: bool) -> Result<()> {
        let before = self.known.get(&pid).map(|known| ClockProbe::Time(known.info.own.total));
        let sight = match self.table.probe_clock(pid) {
            glance if Some(glance) == before && !in_full => return Ok(()),
            ClockProbe::Gone => Lookup::Gone,
            _ if pid == 0 => Lookup::Gone,
            _ => self.table.inspect(pid)?,
        };
        let Lookup::Found(info) = sight else {
            self.known.remove(&pid);
            return Ok(());
        };
        let now = self.generation;
        match self.known.get_mut(&pid).filter(|known| known.info.id == info.id) {
            Some(known) => {
                if (&info.comm, info.image) != (&known.info.comm, known.info.image) {
                    (known.names, known.generations.renamed, self.latest.renamed) =
                        (None, now, now);
                    (known.command_line, known.generations.ran, self.latest.ran) = (None, now, now);
                } else if info.own.total != known.info.own.total {
                    // A process can rewrite its arguments whenever it runs.
                    (known.command_line, known.generations.ran, self.latest.ran) = (None, now, now);
                }
                known.info = info;
            }
            None => {
                self.latest = Generations { born: now, renamed: now, ran: now };
                let (generations, born_after) =
                    (self.latest, self.refreshed.map(|(at, _)| at).unwrap_or_default());
                let known = CachedProcess {
                    info,
                    generations,
                    born_after,
                    names: None,
                    command_line: None,
                };
                self.known.insert(pid, Box::new(known));
            }
        }
        Ok(())
    }
}

/// The table, with the looks that the cache has taken already.
impl Inspect for ProcessCache {
    fn probe_clock(&mut self, pid: u32) -> ClockProbe {
        self.table.probe_clock(pid)
    }

    fn inspect(&mut self, pid: u32) -> Result<Lookup> {
        self.table.inspect(pid)
    }

    fn recall(&self, pid: u32, time: Duration) -> Option<ProcessInfo> {
        let info = &self.get(pid)?.info;
        // A zombie's parent may have been credited since, and its clock would not show that.
        (info.own.total == time && !info.exited).then(|| info.clone())
    }

    fn names(&mut self, info: &ProcessInfo) -> Names {
        self.table.names(info)
    }
}
