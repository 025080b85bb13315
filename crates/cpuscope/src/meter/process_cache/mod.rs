//! Every process on the host, kept up to date cheaply and shared by all the counters that need to
//! find processes. However many they are, one refresh serves them all.

mod births;
mod cached;
mod known;

pub(super) use cached::CachedProcess;
pub(super) use known::KnownProcesses;

use crate::error::Result;
use crate::model::process::{ClockProbe, Inspect, Lookup, Names, ProcessInfo};
use crate::sys::{System, Table};
use births::MissingPids;
use std::collections::{HashSet, VecDeque};
use std::ops::RangeInclusive;
use std::time::Duration;

/// A full listing catches what trying new PIDs cannot, such as their wrapping right round.
const LIST_EVERY: Duration = Duration::from_secs(10);

/// A process is expected to have found its program and its user by this age, wrappers and all.
const YOUNG_FOR: Duration = Duration::from_secs(1);

/// How much of the cache a counter needs to be fresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    /// New processes, at no system call for the old ones.
    Births,
    /// Changes of program in the young processes too.
    Young,
    /// Exits and changes of program in all of them, at a probe of the clock of each.
    All,
}

/// Changes whenever the cache learns of a birth, of a change in a process, or of an unseen PID.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct News {
    latest_change: u64,
    unseen_pids: u32,
}

pub(super) struct ProcessCache {
    pub table: Box<dyn Table>,
    pub known: KnownProcesses,
    system: &'static dyn System,
    /// How many PIDs have been given out to what we never saw: to threads, or to processes that
    /// were gone again. Where the OS does not tell, each refresh counts as one. It wraps.
    unseen_pids: u32,
    missing: MissingPids,
    /// The processes that were found lately, each with when.
    young: VecDeque<(Duration, u32)>,
    refreshed: Option<(Duration, Depth)>,
    /// When all processes were last listed, unless a birth may have been missed since.
    listed: Option<Duration>,
    /// The processes from before the first refresh are known too.
    knows_the_old: bool,
    /// A PID was found with a new holder that no refresh reported, so the PIDs have wrapped.
    has_missed_a_birth: bool,
}

impl ProcessCache {
    pub fn new(system: &'static dyn System, table: Box<dyn Table>) -> ProcessCache {
        ProcessCache {
            table,
            known: KnownProcesses::default(),
            system,
            unseen_pids: 0,
            missing: MissingPids::default(),
            young: VecDeque::new(),
            refreshed: None,
            listed: None,
            knows_the_old: false,
            has_missed_a_birth: false,
        }
    }

    pub fn unseen_pids(&self) -> u32 {
        self.unseen_pids
    }

    pub fn news(&self) -> News {
        News { latest_change: self.known.latest_change(), unseen_pids: self.unseen_pids }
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
        self.known.begin_generation();
        // If this refresh fails, the next one lists everything, so that no birth is lost.
        let mut listed = self.listed.take().filter(|&at| now.saturating_sub(at) < LIST_EVERY);
        let new_pids = self.table.new_pids();
        if self.refreshed.is_none() && self.table.tells_new_pids() {
            listed = Some(now);
        }
        let needs_the_old = depth == Depth::All && !self.knows_the_old;
        match (new_pids, listed) {
            (Some(new_pids), Some(listed)) if !needs_the_old => {
                self.visit_known(depth, now)?;
                self.try_new_pids(new_pids, now)?;
                self.listed = Some(listed);
                self.refreshed = Some((now, depth));
            }
            (new_pids, _) => {
                self.list_all()?;
                match new_pids {
                    Some(new_pids) => self.try_new_pids(new_pids, now)?,
                    None => self.unseen_pids = self.unseen_pids.wrapping_add(1),
                }
                self.listed = Some(now);
                self.refreshed = Some((now, Depth::All));
            }
        }
        Ok(())
    }

    /// Lists every process if a birth is known to have been missed. Returns whether it did.
    pub fn relist_if_misled(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.has_missed_a_birth) {
            return Ok(false);
        }
        self.listed = None;
        self.refresh(Depth::All, None)?;
        Ok(true)
    }

    /// Like `refresh`, and tries again at once all the recent PIDs that were not found.
    pub fn refresh_late_births(&mut self) -> Result<()> {
        self.refresh(Depth::Births, None)?;
        self.visit_unknown(self.missing.all())
    }

    fn list_all(&mut self) -> Result<()> {
        let pids = self.table.pids()?;
        let present: HashSet<u32> = pids.iter().copied().collect();
        self.known.retain(|pid| present.contains(&pid));
        for pid in pids {
            self.visit(pid)?;
        }
        if !std::mem::replace(&mut self.knows_the_old, true) {
            self.young.clear();
        }
        Ok(())
    }

    fn visit_known(&mut self, depth: Depth, now: Duration) -> Result<()> {
        while self.young.pop_front_if(|(found, _)| *found + YOUNG_FOR < now).is_some() {}
        let pids = match depth {
            Depth::Births => return Ok(()),
            Depth::Young => self.young.iter().map(|&(_, pid)| pid).collect(),
            Depth::All => self.known.pids(),
        };
        for pid in pids {
            if self.known.get(pid).is_some() {
                self.visit(pid)?;
            }
        }
        Ok(())
    }

    fn try_new_pids(&mut self, new_pids: RangeInclusive<u32>, now: Duration) -> Result<()> {
        let retries = self.missing.take_due(now);
        self.visit_unknown(retries)?;
        let mut unseen = 0;
        for pid in new_pids.clone() {
            self.visit(pid)?;
            unseen += u32::from(self.known.get(pid).is_none());
        }
        if unseen > 0 {
            self.missing.add(new_pids, now);
            self.unseen_pids = self.unseen_pids.wrapping_add(unseen);
        }
        Ok(())
    }

    fn visit_unknown(&mut self, ranges: Vec<RangeInclusive<u32>>) -> Result<()> {
        for pid in ranges.into_iter().flatten() {
            if self.known.get(pid).is_none() {
                self.visit(pid)?;
            }
        }
        Ok(())
    }

    /// Makes sure that the processes born since `generation` have parents that we know. A process
    /// may have been orphaned since we looked at it, or its parent been born after we listed.
    pub fn confirm_parents(&mut self, generation: u64) -> Result<()> {
        const MOST_PASSES: usize = 4;
        let mut checked = generation;
        for _ in 0..MOST_PASSES {
            let mut unconfirmed = Vec::new();
            for child in self.known.changed_since(checked) {
                let has_parent =
                    child.info.parent == 0 || self.known.parent_of(&child.info).is_some();
                if child.born > generation && !has_parent {
                    unconfirmed.push((child.info.id.pid, child.info.parent));
                }
            }
            if unconfirmed.is_empty() {
                break;
            }
            // Whatever is found now must be news to the counters that have seen this generation.
            checked = self.known.generation();
            self.known.begin_generation();
            for (child, parent) in unconfirmed {
                self.visit(parent)?;
                if self.known.get(child).is_some_and(|it| self.known.parent_of(&it.info).is_none())
                {
                    self.look_up(child)?;
                }
            }
        }
        Ok(())
    }

    /// Looks `pid` up, unless its clock shows that it has done nothing since the last look.
    fn visit(&mut self, pid: u32) -> Result<()> {
        let before = self.known.get(pid).map(|known| ClockProbe::Time(known.info.own.total));
        match self.table.probe_clock(pid) {
            probe if Some(probe) == before => {}
            ClockProbe::Gone => self.known.remove(pid),
            _ => self.look_up(pid)?,
        }
        Ok(())
    }

    fn look_up(&mut self, pid: u32) -> Result<()> {
        match self.table.inspect(pid)? {
            // The time of a zombie that is being reaped counts as its parent's already.
            Lookup::Found(info) if !info.is_being_reaped => {
                if self.known.take_in(info, &mut *self.table) && self.table.tells_new_pids() {
                    self.young.push_back((self.system.now(), pid));
                }
            }
            _ => self.known.remove(pid),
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
        let lookup = self.table.inspect(pid)?;
        if let (Lookup::Found(now), Some(known)) = (&lookup, self.known.get(pid))
            && now.id != known.info.id
        {
            self.has_missed_a_birth = true;
        }
        Ok(lookup)
    }

    fn recall(&self, pid: u32, time: Duration) -> Option<ProcessInfo> {
        let info = &self.known.get(pid)?.info;
        // A zombie's parent may have been credited since, and its clock would not show that.
        (info.own.total == time && !info.exited).then(|| info.clone())
    }

    fn names(&mut self, info: &ProcessInfo) -> Names {
        self.table.names(info)
    }

    fn arguments(&mut self, pid: u32) -> Option<Vec<String>> {
        self.table.arguments(pid)
    }

    fn peak_rss_bytes(&mut self, pid: u32) -> Option<u64> {
        self.table.peak_rss_bytes(pid)
    }

    fn age(&mut self, info: &ProcessInfo) -> Option<Duration> {
        self.table.age(info)
    }
}
