//! The memory of a target: what it holds at each reading, and its peaks.
//!
//! Resident sizes and high-water marks take no lock, so they are read for each process whose memory
//! can have changed. How much the processes share costs more to learn, and is left to `pss`.

mod holding;
mod peak;
mod pss;

pub(crate) use holding::Holder;
pub(crate) use peak::{Peak, Reaped};

use crate::model::memory::{PAGE_BYTES, RowMemory};
use crate::model::process::ProcessId;
use crate::sys::System;
use holding::{Holding, estimate, shortfall};
use peak::GroupPeaks;
use pss::PssReader;
use std::collections::HashMap;
use std::hash::Hash;

/// The size of a transparent huge page on x86-64, and on most Arm systems.
const HUGE_PAGE_BYTES: u64 = 2 << 20;

/// `Usage` says what each of these is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Memory {
    pub rss_bytes: Option<u64>,
    pub pss_bytes: Option<u64>,
    pub is_pss_estimate: bool,
    pub peak_rss_bytes: Option<u64>,
    pub is_peak_rss_complete: bool,
    /// The highest PSS, or else summed RSS, of any reading so far.
    pub joint_peak_bytes: u64,
    /// The processes may have held clearly more together, between two readings.
    pub may_lack_joint_peak: bool,
}

pub(super) struct GroupMemory {
    system: &'static dyn System,
    /// The live processes at the last reading, in the order of its holders.
    holdings: Vec<Holding>,
    pss: PssReader,
    peaks: GroupPeaks,
    /// What they held between them at the last reading.
    total_bytes: u64,
    /// The sum of their `reap_mark`s then, which counts the page faults of reaped children.
    reaped_faults: u64,
    /// If a launched command has exited since, what that count had come to in it.
    reaped_faults_at_exit: u64,
}

impl GroupMemory {
    pub fn new(system: &'static dyn System) -> GroupMemory {
        GroupMemory {
            system,
            holdings: Vec::new(),
            pss: PssReader::new(),
            peaks: GroupPeaks::default(),
            total_bytes: 0,
            reaped_faults: 0,
            reaped_faults_at_exit: 0,
        }
    }

    pub fn note_unseen_exit(&mut self) {
        self.peaks.has_lost_a_process = true;
    }

    /// Reads what the zombie of a launched command shows of the children in its last moments.
    pub fn note_command_exit(&mut self, command: ProcessId) {
        let reaped_faults = self.system.reaped_faults(command.pid).unwrap_or_default();
        // Its own faults will be taken off with those of the other processes that have gone.
        let own = self.holdings.iter().find(|holding| holding.id == command).map(Holding::faults);
        self.reaped_faults_at_exit = reaped_faults + own.unwrap_or_default();
    }

    /// PSS is left out of a baseline, which nobody sees.
    pub fn read(
        &mut self,
        holders: &[Holder],
        reaped: Option<Reaped>,
        is_baseline: bool,
    ) -> Memory {
        let has_huge_pages = self.holdings.iter().any(Holding::has_huge_pages);
        let bytes_per_fault = if has_huge_pages { HUGE_PAGE_BYTES } else { PAGE_BYTES };
        let faults_of_gone = self.match_holdings(holders);
        let mut unseen_bytes = self.update_holdings(holders);
        if reaped.is_some() && holders.iter().all(|holder| holder.info.faults.is_some()) {
            let bytes = self.unseen_faults(holders, faults_of_gone).saturating_mul(bytes_per_fault);
            self.peaks.unseen_children_bytes = self.peaks.unseen_children_bytes.max(bytes);
            unseen_bytes = unseen_bytes.saturating_add(bytes);
        }

        let mut memory = Memory::default();
        if !holders.is_empty() && holders.iter().all(|holder| holder.info.rss_bytes.is_some()) {
            let rss_bytes: u64 = self.holdings.iter().map(|it| it.resident.bytes()).sum();
            memory.rss_bytes = Some(rss_bytes);
            if holders.len() > 1
                && !is_baseline
                && let Some(pss) = self.pss.read(&mut self.holdings, self.system)
            {
                memory.pss_bytes = Some(pss.bytes.min(rss_bytes));
                memory.is_pss_estimate = pss.is_estimate;
                unseen_bytes += shortfall(&self.holdings);
            }
        }
        if !is_baseline {
            let total_bytes = memory.pss_bytes.or(memory.rss_bytes).unwrap_or_default();
            let ceiling = total_bytes.max(self.total_bytes).saturating_add(unseen_bytes);
            self.peaks.joint_ceiling_bytes = self.peaks.joint_ceiling_bytes.max(ceiling);
            self.peaks.joint_bytes = self.peaks.joint_bytes.max(total_bytes);
            self.total_bytes = total_bytes;
        }

        let knows_the_ended = self.peaks.take_in_ended(reaped);
        let largest = self.peaks.largest_bytes;
        let knows_the_live = self.holdings.iter().all(|holding| {
            holding.resident.bytes() == 0 || holding.peak.is_known_to_be_within(largest)
        });
        Memory {
            peak_rss_bytes: (largest > 0).then_some(largest),
            is_peak_rss_complete: largest > 0 && knows_the_ended && knows_the_live,
            joint_peak_bytes: self.peaks.joint_bytes,
            may_lack_joint_peak: !self.peaks.is_joint_peak_tight(),
            ..memory
        }
    }

    /// Gives each holder its holding, in the same order. Returns the page faults that the processes
    /// which have gone were seen to take.
    fn match_holdings(&mut self, holders: &[Holder]) -> u64 {
        if holders.iter().map(|it| it.info.id).eq(self.holdings.iter().map(|it| it.id)) {
            return 0;
        }
        let mut before: HashMap<ProcessId, Holding> =
            self.holdings.drain(..).map(|holding| (holding.id, holding)).collect();
        for holder in holders {
            let known = before.remove(&holder.info.id);
            self.holdings.push(known.unwrap_or_else(|| Holding::new(holder)));
        }
        self.pss.is_stale = true;
        self.pss.gone_bytes += before.values().map(|gone| gone.resident.bytes()).sum::<u64>();
        self.peaks.has_lost_a_process |= !before.is_empty();
        before.values().map(Holding::faults).sum()
    }

    /// Returns how much more the processes can have held in the window than at its ends.
    fn update_holdings(&mut self, holders: &[Holder]) -> u64 {
        let forks = self.find_new_forks(holders);
        let mut unseen_bytes = 0;
        for (holder, holding) in holders.iter().zip(&mut self.holdings) {
            self.pss.is_stale |= holder.has_run;
            if holding.has_own_memory {
                unseen_bytes += holding.update(holder.info, self.system);
                let peak = holding.peak.bytes().unwrap_or_default();
                self.peaks.largest_bytes = self.peaks.largest_bytes.max(peak);
            }
        }
        // Until their pages have been looked at, a fork and its parent share all that they can.
        for (fork, parent) in forks {
            let inherited_bytes = self.holdings[parent].resident.anonymous_bytes;
            let shared_bytes = self.holdings[fork].untouched_bytes().min(inherited_bytes);
            for at in [fork, parent] {
                self.holdings[at].shared_bytes = self.holdings[at].shared_bytes.max(shared_bytes);
            }
        }
        unseen_bytes
    }

    /// Settles which processes have an address space of their own. Returns the positions of those
    /// that have just been found to have a copy of their parent's, and of that parent.
    fn find_new_forks(&mut self, holders: &[Holder]) -> Vec<(usize, usize)> {
        let mut forks = Vec::new();
        if self.holdings.iter().all(|holding| holding.has_own_memory) {
            return forks;
        }
        let positions: HashMap<u32, usize> =
            holders.iter().enumerate().map(|(at, holder)| (holder.info.id.pid, at)).collect();
        for (at, Holder { info, .. }) in holders.iter().enumerate() {
            if self.holdings[at].has_own_memory {
                continue;
            }
            if let Some(&parent) = positions.get(&info.parent)
                && holders[parent].info.image == info.image
            {
                if self.system.shares_memory(info.id.pid, info.parent) == Some(true) {
                    continue;
                }
                forks.push((at, parent));
            }
            self.holdings[at].has_own_memory = true;
        }
        forks
    }

    /// The page faults that the children reaped in this window took after our last look at them.
    /// Those bound what they held unseen.
    fn unseen_faults(&mut self, holders: &[Holder], faults_of_gone: u64) -> u64 {
        let reaped_faults = holders.iter().map(|holder| holder.info.reap_mark).sum();
        let before = std::mem::replace(&mut self.reaped_faults, reaped_faults);
        let at_exit = std::mem::take(&mut self.reaped_faults_at_exit);
        (reaped_faults + at_exit).saturating_sub(before + faults_of_gone)
    }

    /// The memory of each row, as of the last reading. `row_of` gives the row of a PID.
    pub fn by_row<K: Eq + Hash>(&self, row_of: impl Fn(u32) -> Option<K>) -> Vec<(K, RowMemory)> {
        let mut rows: HashMap<K, Vec<&Holding>> = HashMap::new();
        for holding in self.holdings.iter().filter(|holding| holding.resident.bytes() > 0) {
            if let Some(row) = row_of(holding.id.pid) {
                rows.entry(row).or_default().push(holding);
            }
        }
        let memory_of = |members: Vec<&Holding>| {
            let peak_bytes = members.iter().filter_map(|it| it.peak.bytes()).max().unwrap_or(0);
            RowMemory {
                bytes: estimate(members.iter().copied()),
                peak_bytes,
                is_peak_complete: members
                    .iter()
                    .all(|it| it.peak.is_known_to_be_within(peak_bytes)),
                pids: members.iter().map(|holding| holding.id.pid).collect(),
            }
        };
        rows.into_iter().map(|(row, members)| (row, memory_of(members))).collect()
    }
}
