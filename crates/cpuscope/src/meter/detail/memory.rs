//! The memory of several processes, and the peak of the largest.

use crate::model::budget::Budget;
use crate::model::process::{ProcessId, ProcessInfo};
use crate::sys::System;
use std::collections::HashMap;
use std::time::Duration;

/// To find PSS, the kernel walks every page of a process and holds its memory lock meanwhile.
const PSS_BUDGET: Budget = Budget::new(0.0025, Duration::from_millis(30));
/// A PSS stands until the resident sizes have moved by one part in this many of it.
const PSS_TOLERANCE: u64 = 50;
/// Writing to a shared page copies it, which moves PSS but not RSS. So the PSS of processes that
/// have run is read again after this long, if the budget allows.
const PSS_LIFE: Duration = Duration::from_secs(2);
const PEAK_BUDGET: Budget = Budget::new(0.0005, Duration::from_millis(10));
/// Every launcher hides peaks below its own few megabytes. Marking that would mark all small commands.
const SMALL_PEAK: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Memory {
    pub rss_bytes: Option<u64>,
    pub pss_bytes: Option<u64>,
    pub peak_rss_bytes: Option<u64>,
    pub is_peak_rss_complete: bool,
}

/// The most that one process has held since a counter began.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Peak {
    /// The kernel's high-water mark when we last read it.
    mark: Option<u64>,
    highest: u64,
}

impl Peak {
    pub fn note_size(&mut self, bytes: Option<u64>) {
        self.highest = self.highest.max(bytes.unwrap_or_default());
    }

    /// The first mark may date from long before the counter. One that differs from it was reached
    /// since: it is higher, or `exec` has reset it.
    pub fn note_mark(&mut self, mark: u64) {
        if self.mark.is_some_and(|before| before != mark) {
            self.note_size(Some(mark));
        }
        self.mark = Some(mark);
    }

    /// A peak of zero only shows that nothing was seen.
    pub fn bytes(&self) -> Option<u64> {
        (self.highest > 0).then_some(self.highest)
    }

    /// False if there is no mark, or the process may have had a peak unseen below an older one.
    pub fn is_complete(&self) -> bool {
        self.mark.is_some_and(|mark| mark <= self.highest)
    }
}

/// A live process of a group, at a reading.
pub(crate) struct Holder<'a> {
    pub info: &'a ProcessInfo,
    pub from_birth: bool,
    pub has_run: bool,
}

/// What is known of the peaks of a launched command's processes that have ended. The peak of a
/// child goes to whoever reaps it, and reaches us when we reap that one.
#[derive(Clone, Copy)]
pub(crate) struct Reaped {
    pub peak_rss_bytes: u64,
    /// A child's peak starts from ours, which hides any that is lower.
    pub hidden_below_bytes: u64,
    /// A process that we have not reaped holds the peaks of its children.
    pub is_pending: bool,
    /// A process has its children discarded, and their peaks with them.
    pub is_discarded: bool,
}

#[derive(Default)]
struct Known {
    peak: Peak,
    is_mark_due: bool,
    faults: Option<u64>,
    /// It has been found to have an address space of its own, which it then has for good.
    has_own_memory: bool,
    rss_bytes: u64,
    /// Its resident size when PSS was last read.
    rss_at_pss: u64,
}

pub(super) struct GroupMemory {
    system: &'static dyn System,
    known: HashMap<ProcessId, Known>,
    peak: Peak,
    peak_budget: Budget,
    pss_budget: Budget,
    /// The last PSS, which is `None` if it was refused, and when it was read.
    pss: Option<(Option<u64>, Duration)>,
    has_run_since_pss: bool,
    /// The resident size, when PSS was last read, of the processes that have gone since.
    gone_since_pss: u64,
    /// A process has ended, so it may have had a peak after the last look at it.
    has_lost_a_process: bool,
    has_discarded_a_peak: bool,
    /// The last answer and the processes that it was for, if it left nothing to be read later.
    settled: Option<(Memory, Vec<ProcessId>)>,
}

impl GroupMemory {
    pub fn new(system: &'static dyn System) -> GroupMemory {
        GroupMemory {
            system,
            known: HashMap::new(),
            peak: Peak::default(),
            peak_budget: PEAK_BUDGET,
            pss_budget: PSS_BUDGET,
            pss: None,
            has_run_since_pss: false,
            gone_since_pss: 0,
            has_lost_a_process: false,
            has_discarded_a_peak: false,
            settled: None,
        }
    }

    pub fn note_unseen_exit(&mut self) {
        self.has_lost_a_process = true;
        self.settled = None;
    }

    /// PSS is left out of a baseline, which nobody sees.
    pub fn read(
        &mut self,
        holders: &[Holder],
        reaped: Option<Reaped>,
        is_baseline: bool,
    ) -> Memory {
        let ids = || holders.iter().map(|holder| holder.info.id);
        // An idle server costs no more than this.
        if let Some((memory, before)) = &self.settled
            && !holders.iter().any(|holder| holder.has_run)
            && ids().eq(before.iter().copied())
        {
            return *memory;
        }
        let memory = self.read_anew(holders, reaped, is_baseline);
        let owes_pss = holders.len() > 1
            && (self.pss.is_none() || self.has_run_since_pss || self.moved_since_pss() > 0);
        let owes_a_mark = self.known.values().any(|known| known.is_mark_due);
        self.settled = None;
        // We may reap an orphan of a launched command at any time.
        if !owes_pss && !owes_a_mark && reaped.is_none() {
            self.settled = Some((memory, ids().collect()));
        }
        memory
    }

    fn read_anew(
        &mut self,
        holders: &[Holder],
        reaped: Option<Reaped>,
        is_baseline: bool,
    ) -> Memory {
        let by_pid: HashMap<u32, &ProcessInfo> =
            holders.iter().map(|holder| (holder.info.id.pid, holder.info)).collect();
        let is_gone = |id: &ProcessId| by_pid.get(&id.pid).is_none_or(|info| info.id != *id);
        for (_, known) in self.known.extract_if(|id, _| is_gone(id)) {
            self.gone_since_pss += known.rss_at_pss;
            self.has_lost_a_process = true;
        }
        for holder in holders {
            self.take_in(holder, by_pid.get(&holder.info.parent).copied());
        }
        self.read_marks();
        let knows_those_that_ended = match reaped {
            Some(reaped) => {
                self.peak.note_size(Some(reaped.peak_rss_bytes));
                self.has_discarded_a_peak |= reaped.is_discarded;
                let may_be_hidden = reaped.hidden_below_bytes > self.peak.highest.max(SMALL_PEAK);
                !reaped.is_pending && !self.has_discarded_a_peak && !may_be_hidden
            }
            None => !self.has_lost_a_process,
        };

        let mut memory = Memory {
            peak_rss_bytes: self.peak.bytes(),
            is_peak_rss_complete: knows_those_that_ended && self.marks_are_below_peak(),
            ..Memory::default()
        };
        if !holders.is_empty() && holders.iter().all(|holder| holder.info.rss_bytes.is_some()) {
            memory.rss_bytes = Some(self.known.values().map(|known| known.rss_bytes).sum());
            if holders.len() > 1 && !is_baseline {
                memory.pss_bytes = self.pss_bytes();
            }
        }
        memory
    }

    fn take_in(&mut self, holder: &Holder, parent: Option<&ProcessInfo>) {
        let (info, pid) = (holder.info, holder.info.id.pid);
        let known = self.known.entry(info.id).or_insert_with(|| {
            let peak = Peak { mark: holder.from_birth.then_some(0), highest: 0 };
            Known { peak, is_mark_due: true, ..Known::default() }
        });
        // The mark costs a read of its own, and does not rise without page faults.
        known.is_mark_due |= match info.faults {
            Some(_) => info.faults != known.faults,
            None => holder.has_run,
        };
        known.faults = info.faults;
        self.has_run_since_pss |= holder.has_run;
        known.rss_bytes = info.rss_bytes.unwrap_or_default();
        self.peak.note_size(info.rss_bytes);
        // After `vfork`, or `clone` with `CLONE_VM`, a child shows its parent's memory as its own.
        if !known.has_own_memory && parent.is_some_and(|parent| parent.image == info.image) {
            match self.system.shares_memory(pid, info.parent) {
                Some(true) => {
                    known.rss_bytes = 0;
                    return;
                }
                // It may have shared it until a moment ago, when its size was read.
                Some(false) => {
                    known.rss_bytes = self.system.resident(pid).map_or(0, |now| now.bytes);
                }
                None => {}
            }
        }
        known.has_own_memory = true;
    }

    fn read_marks(&mut self) {
        let now = self.system.now();
        if !self.known.values().any(|known| known.is_mark_due) || !self.peak_budget.allows(now) {
            return;
        }
        let before = self.system.own_cpu_time();
        for (id, known) in self.known.iter_mut().filter(|(_, known)| known.is_mark_due) {
            // A kernel thread has no memory, and so no mark.
            let resident = self.system.resident(id.pid);
            known.is_mark_due = resident.is_none() && known.rss_bytes > 0;
            if let Some(resident) = resident {
                known.peak.note_mark(resident.peak_bytes);
                self.peak.note_size(known.peak.bytes());
            }
        }
        self.peak_budget.spend(self.system.own_cpu_time().saturating_sub(before), now);
    }

    fn marks_are_below_peak(&self) -> bool {
        let is_below = |known: &Known| {
            !known.is_mark_due && known.peak.mark.is_some_and(|mark| mark <= self.peak.highest)
        };
        self.peak.highest > 0 && self.known.values().all(is_below)
    }

    fn moved_since_pss(&self) -> u64 {
        let moves = self.known.values().map(|known| known.rss_bytes.abs_diff(known.rss_at_pss));
        moves.sum::<u64>() + self.gone_since_pss
    }

    /// `None` if it may not be read, or if memory has moved and the budget is spent.
    fn pss_bytes(&mut self) -> Option<u64> {
        let now = self.system.now();
        let mut standing = None;
        let mut is_due = true;
        if let Some((pss, read_at)) = self.pss
            && self.moved_since_pss() <= pss.unwrap_or_default() / PSS_TOLERANCE
        {
            standing = pss;
            is_due = self.has_run_since_pss && now.saturating_sub(read_at) >= PSS_LIFE;
        }
        if !is_due || !self.pss_budget.allows(now) {
            return standing;
        }

        let before = self.system.own_cpu_time();
        let holders = self.known.iter().filter(|(_, known)| known.rss_bytes > 0);
        let pss = holders.map(|(id, _)| self.system.pss_bytes(id.pid)).sum::<Option<u64>>();
        let pss = pss.filter(|&bytes| bytes > 0);
        self.pss_budget.spend(self.system.own_cpu_time().saturating_sub(before), now);
        self.pss = Some((pss, now));
        self.has_run_since_pss = false;
        self.gone_since_pss = 0;
        for known in self.known.values_mut() {
            known.rss_at_pss = known.rss_bytes;
        }
        pss
    }
}
