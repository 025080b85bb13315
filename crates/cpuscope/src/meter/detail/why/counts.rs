//! Page faults and storage traffic, from the totals that the kernel keeps for each process.

use super::super::seen::SeenProcess;
use crate::model::process::ProcessId;
use crate::sys::{Inquiry, ProcessCounts};
use std::collections::HashMap;

/// What the processes did in one window. Each pair is `None` if no process showed it.
#[derive(Clone, Copy, Default)]
pub(super) struct Growth {
    pub faults: Option<[u64; 2]>,
    pub storage_bytes: Option<[u64; 2]>,
}

pub(super) struct CountReader {
    has_descendants: bool,
    latest: HashMap<ProcessId, ProcessCounts>,
    /// Read from the zombie of a launched command, which is reaped before the next reading.
    at_exit: Option<(ProcessId, ProcessCounts)>,
}

fn add(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])]
}

fn less(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0].saturating_sub(b[0]), a[1].saturating_sub(b[1])]
}

impl CountReader {
    pub fn new(has_descendants: bool) -> CountReader {
        CountReader { has_descendants, latest: HashMap::new(), at_exit: None }
    }

    pub fn note_exit(&mut self, command: ProcessId, inquiry: &dyn Inquiry) {
        self.at_exit = inquiry.counts(command.pid).map(|counts| (command, counts));
    }

    pub fn read(&mut self, processes: &[SeenProcess], inquiry: &dyn Inquiry) -> Growth {
        let mut earlier = std::mem::take(&mut self.latest);
        let mut pairs = Vec::new();
        for process in processes.iter().filter(|process| !process.has_gone) {
            let before = earlier.remove(&process.id);
            let now = match before {
                Some(before) if !process.has_run => Some(before),
                _ => inquiry.counts(process.id.pid).or(before),
            };
            let Some(now) = now else { continue };
            self.latest.insert(process.id, now);
            let start = if process.is_from_birth { at_birth(now) } else { now };
            pairs.push((process.id.pid, before.unwrap_or(start), now));
        }
        if let Some((command, now)) =
            self.at_exit.take().filter(|(id, _)| !self.latest.contains_key(id))
        {
            pairs.push((command.pid, earlier.remove(&command).unwrap_or(at_birth(now)), now));
        }
        // A parent is credited with the whole life of a child that it reaps, some of which was counted.
        let mut counted: HashMap<u32, ProcessCounts> = HashMap::new();
        for gone in earlier.into_values() {
            let sum = counted.entry(gone.parent).or_default();
            sum.faults = add(sum.faults, add(gone.faults, gone.reaped_faults));
            sum.storage_bytes =
                gone.storage_bytes.map(|it| add(it, sum.storage_bytes.unwrap_or_default()));
        }
        let mut growth = Growth::default();
        for (pid, before, now) in pairs {
            self.add_growth(&mut growth, before, now, counted.remove(&pid).unwrap_or_default());
        }
        growth
    }

    fn add_growth(
        &self,
        growth: &mut Growth,
        before: ProcessCounts,
        now: ProcessCounts,
        counted: ProcessCounts,
    ) {
        let mut faults = less(now.faults, before.faults);
        let reaped_faults = less(now.reaped_faults, before.reaped_faults);
        if self.has_descendants {
            faults = add(faults, less(reaped_faults, counted.faults));
        }
        growth.faults = Some(add(growth.faults.unwrap_or_default(), faults));
        // The bytes of reaped children cannot be told from a process's own.
        let is_mixed = !self.has_descendants && reaped_faults != [0, 0];
        if let Some((now, before)) =
            now.storage_bytes.zip(before.storage_bytes).filter(|_| !is_mixed)
        {
            let bytes = less(less(now, before), counted.storage_bytes.unwrap_or_default());
            growth.storage_bytes = Some(add(growth.storage_bytes.unwrap_or_default(), bytes));
        }
    }
}

fn at_birth(now: ProcessCounts) -> ProcessCounts {
    ProcessCounts { storage_bytes: now.storage_bytes.and(Some([0, 0])), ..ProcessCounts::default() }
}
