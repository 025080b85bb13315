//! Every process on the host, kept up to date cheaply and shared by all the counters that
//! need to find processes.

mod cached;

pub(super) use cached::{CachedProcess, Generations};

use crate::error::Result;
use crate::model::process::{ClockProbe, Inspect, Lookup, Names, ProcessInfo};
use crate::sys::{System, Table};
use std::collections::{HashMap, HashSet, VecDeque};
use std::iter::successors;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

/// A full listing catches what probing new PIDs cannot, such as their wrapping right round.
const LIST_EVERY: Duration = Duration::from_secs(10);

/// A PID is given out a moment before its process shows, and a busy machine can stretch that
/// moment. So one that was not found is tried again at each of these ages.
const RETRY_AFTER: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(40), Duration::from_millis(400)];

/// How many births are remembered in order, which saves a pass over all processes.
const MOST_LOGGED_BIRTHS: usize = 1024;

/// How far a cache has got. A counter remembers it, to ask later for what is new.
#[derive(Clone, Copy, Debug)]
pub(super) struct Progress {
    pub generation: u64,
    unseen_pids: u32,
}

impl Progress {
    /// How many PIDs have been given out since `earlier` to what we never saw: to threads, or to
    /// processes that were gone again. Where the OS does not tell, each refresh counts as one.
    pub fn unseen_pids_since(self, earlier: Progress) -> u32 {
        self.unseen_pids.wrapping_sub(earlier.unseen_pids)
    }
}

/// How much of the cache a counter needs to be fresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    /// New processes, at no system call for the old ones.
    Births,
    /// Exits and changes of program too, at a probe of the clock of each process.
    Changes,
}

/// Processes, oldest first, each with the names that it answers to in their comparable form.
pub(super) type Renamed = Arc<[(u32, Vec<String>)]>;

pub(super) struct ProcessCache {
    pub table: Box<dyn Table>,
    system: &'static dyn System,
    /// Boxed, since over half of a map's slots can be empty.
    known: HashMap<u32, Box<CachedProcess>>,
    generation: u64,
    own_pid: u32,
    unseen_pids: u32,
    /// The latest births with their generations, and the newest generation that has been dropped.
    births: VecDeque<(u64, u32)>,
    births_dropped: u64,
    /// The new PIDs of which some were not found, each with when, by how often they were retried.
    retries: [VecDeque<(RangeInclusive<u32>, Duration)>; RETRY_AFTER.len()],
    /// The latest of each kind of generation.
    latest: Generations,
    refreshed: Option<(Duration, Depth)>,
    listed: Option<Duration>,
    /// A PID was found with a new holder that probing did not report, so the PIDs have wrapped.
    has_missed_a_birth: bool,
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
            own_pid: system.own_pid(),
            unseen_pids: 0,
            births: VecDeque::new(),
            births_dropped: 0,
            retries: Default::default(),
            latest,
            refreshed: None,
            listed: None,
            has_missed_a_birth: false,
            renamed: None,
        }
    }

    /// Counts refreshes and lookups.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn progress(&self) -> Progress {
        Progress { generation: self.generation, unseen_pids: self.unseen_pids }
    }

    pub fn own_pid(&self) -> u32 {
        self.own_pid
    }

    /// The processes that were first found after `generation`, oldest first.
    pub fn born_since(&self, generation: u64) -> Vec<u32> {
        if generation < self.births_dropped {
            return self.since(generation, |generations| generations.born);
        }
        let recent = self.births.iter().rev().take_while(|(born, _)| *born > generation);
        let still_there = recent.filter_map(|&(born, pid)| {
            self.get(pid).filter(|cached| cached.generations.born == born)
        });
        oldest_first(still_there)
    }

    pub fn get(&self, pid: u32) -> Option<&CachedProcess> {
        self.known.get(&pid).map(Box::as_ref)
    }

    /// The processes whose `stamp` is later than `generation`, oldest first.
    fn since(&self, generation: u64, stamp: fn(&Generations) -> u64) -> Vec<u32> {
        if stamp(&self.latest) <= generation {
            return Vec::new();
        }
        let all = self.known.values().map(Box::as_ref);
        oldest_first(all.filter(|cached| stamp(&cached.generations) > generation))
    }

    /// Like `since`, without the processes that no target may match: zombies and ourselves.
    pub fn candidates(&self, generation: u64, stamp: fn(&Generations) -> u64) -> Vec<u32> {
        let mut pids = self.since(generation, stamp);
        pids.retain(|&pid| pid != self.own_pid && self.get(pid).is_some_and(|it| !it.info.exited));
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
        let renamed: Renamed =
            pids.into_iter().map(|pid| (pid, self.comparable_names(pid))).collect();
        self.renamed = Some((span, Arc::clone(&renamed)));
        renamed
    }

    fn comparable_names(&mut self, pid: u32) -> Vec<String> {
        let Some(known) = self.known.get_mut(&pid) else { return Vec::new() };
        known.comparable_names(&mut *self.table)
    }

    /// Its arguments joined by spaces, or its name if it has none, as a kernel thread does.
    pub fn command_line(&mut self, pid: u32) -> Option<Arc<str>> {
        self.known.get_mut(&pid)?.command_line(&mut *self.table)
    }

    /// Whether `pid` is one of the processes that led to this one, or a fork of one that has kept
    /// its command line, as a subshell does.
    pub fn is_our_caller(&mut self, mut pid: u32) -> bool {
        let ancestors = |&pid: &u32| self.parent_of(pid);
        let ours: Vec<u32> =
            successors(Some(self.own_pid), ancestors).take(self.known.len()).collect();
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

    /// Brings the cache up to date, unless another counter has done so since `batch_start`.
    pub fn refresh(&mut self, depth: Depth, batch_start: Option<Duration>) -> Result<()> {
        if batch_start.is_none() {
            self.system.share_snapshot_since(self.system.now());
        }
        self.table.refresh()?;
        if let (Some((at, done)), Some(batch_start)) = (self.refreshed, batch_start)
            && at > batch_start
            && done >= depth
        {
            return Ok(());
        }
        let now = self.system.now();
        self.generation += 1;
        // If this refresh fails, the next one lists everything, so that no birth is lost.
        let listed = self.listed.take().filter(|&at| now.saturating_sub(at) < LIST_EVERY);
        let new_pids = self.table.new_pids();
        self.retry_missing_pids(now, false)?;
        match (&new_pids, listed) {
            (Some(new_pids), Some(listed)) => {
                let mut old_pids = Vec::new();
                if depth == Depth::Changes {
                    old_pids.extend(self.known.keys().filter(|pid| !new_pids.contains(pid)));
                }
                new_pids.clone().chain(old_pids).try_for_each(|pid| self.visit(pid, false))?;
                self.listed = Some(listed);
                self.refreshed = Some((now, depth));
            }
            _ => {
                let pids = self.table.pids()?;
                let present: HashSet<u32> = pids.iter().copied().collect();
                self.known.retain(|pid, _| present.contains(pid));
                pids.into_iter().try_for_each(|pid| self.visit(pid, false))?;
                self.listed = Some(now);
                self.refreshed = Some((now, Depth::Changes));
            }
        }
        let mut missing = 1;
        if let Some(new_pids) = new_pids {
            missing = new_pids.clone().filter(|pid| !self.known.contains_key(pid)).count() as u32;
            if missing > 0 {
                self.retries[0].push_back((new_pids, now));
            }
        }
        self.unseen_pids = self.unseen_pids.wrapping_add(missing);
        Ok(())
    }

    /// Lists every process if probing has been seen to miss a birth. Returns whether it did.
    pub fn relist_if_misled(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.has_missed_a_birth) {
            return Ok(false);
        }
        self.listed = None;
        self.refresh(Depth::Changes, None)?;
        Ok(true)
    }

    /// Like `refresh`, and tries again all the recent PIDs that were not found.
    pub fn refresh_late_births(&mut self) -> Result<()> {
        self.refresh(Depth::Births, None)?;
        self.retry_missing_pids(self.system.now(), true)
    }

    fn retry_missing_pids(&mut self, now: Duration, is_urgent: bool) -> Result<()> {
        for (stage, age) in RETRY_AFTER.into_iter().enumerate().rev() {
            let due = |(_, at): &&(_, Duration)| is_urgent || *at + age <= now;
            let ranges: Vec<_> = self.retries[stage].iter().take_while(due).cloned().collect();
            for (pids, at) in ranges {
                for pid in pids.clone() {
                    if !self.known.contains_key(&pid) {
                        self.visit(pid, false)?;
                    }
                }
                if is_urgent {
                    continue;
                }
                self.retries[stage].pop_front();
                // A retry that came late stands for the later ones too.
                if let Some(next) = RETRY_AFTER.iter().position(|&age| at + age > now) {
                    self.retries[next].push_back((pids, at));
                }
            }
        }
        Ok(())
    }

    /// Makes sure that the processes born since `generation` have parents that we know. One may
    /// have been orphaned since we looked at it, or its parent been born after we listed.
    pub fn confirm_parents(&mut self, mut generation: u64) -> Result<()> {
        const MOST_PASSES: usize = 4;
        let mut unconfirmed = Vec::new();
        for _ in 0..MOST_PASSES {
            unconfirmed.extend(self.born_since(generation));
            generation = self.generation;
            for pid in std::mem::take(&mut unconfirmed) {
                let Some(parent) = self.get(pid).map(|child| child.info.parent) else { continue };
                self.generation += 1;
                self.visit(parent, false)?;
                if parent != 0
                    && self.parent_of(pid).is_none()
                    && self.look_up(pid)?.is_some_and(|now| now.info.parent != parent)
                {
                    unconfirmed.push(pid);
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
        let lookup = match self.table.probe_clock(pid) {
            probe if Some(probe) == before && !in_full => return Ok(()),
            ClockProbe::Gone => Lookup::Gone,
            _ if pid == 0 => Lookup::Gone,
            _ => self.table.inspect(pid)?,
        };
        let info = match lookup {
            // The time of one that is being reaped counts as its parent's already.
            Lookup::Found(info) if !info.is_being_reaped => info,
            _ => {
                self.known.remove(&pid);
                return Ok(());
            }
        };
        let now = self.generation;
        let Some(cached) = self.known.get_mut(&pid).filter(|it| it.info.id == info.id) else {
            self.add(info);
            return Ok(());
        };
        cached.update(info, now, &mut *self.table);
        self.latest.renamed = self.latest.renamed.max(cached.generations.renamed);
        self.latest.ran = self.latest.ran.max(cached.generations.ran);
        Ok(())
    }

    fn add(&mut self, info: ProcessInfo) {
        let (pid, now) = (info.id.pid, self.generation);
        self.latest = Generations { born: now, renamed: now, ran: now };
        let born_after = self.refreshed.map(|(at, _)| at).unwrap_or_default();
        let parent = self.get(info.parent);
        let cached = CachedProcess::new(info, parent, self.latest, born_after);
        self.known.insert(pid, Box::new(cached));
        if self.births.len() == MOST_LOGGED_BIRTHS
            && let Some((dropped, _)) = self.births.pop_front()
        {
            self.births_dropped = dropped;
        }
        self.births.push_back((now, pid));
    }
}

fn oldest_first<'a>(processes: impl Iterator<Item = &'a CachedProcess>) -> Vec<u32> {
    let mut ids: Vec<_> =
        processes.map(|cached| (cached.info.id.start, cached.info.id.pid)).collect();
    ids.sort_unstable();
    ids.into_iter().map(|(_, pid)| pid).collect()
}

/// The table, with the looks that the cache has taken already.
impl Inspect for ProcessCache {
    fn probe_clock(&mut self, pid: u32) -> ClockProbe {
        self.table.probe_clock(pid)
    }

    fn inspect(&mut self, pid: u32) -> Result<Lookup> {
        let lookup = self.table.inspect(pid)?;
        if let (Lookup::Found(now), Some(known)) = (&lookup, self.get(pid))
            && now.id != known.info.id
        {
            self.has_missed_a_birth = true;
        }
        Ok(lookup)
    }

    fn recall(&self, pid: u32, time: Duration) -> Option<ProcessInfo> {
        let info = &self.get(pid)?.info;
        // A zombie's parent may have been credited since, and its clock would not show that.
        (info.own.total == time && !info.exited).then(|| info.clone())
    }

    fn names(&mut self, info: &ProcessInfo) -> Names {
        self.table.names(info)
    }

    fn arguments(&mut self, pid: u32) -> Option<Vec<String>> {
        self.table.arguments(pid)
    }

    fn age(&mut self, info: &ProcessInfo) -> Option<Duration> {
        self.table.age(info)
    }
}
