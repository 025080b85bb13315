//! What one process of a group holds, and what several hold between them.

use super::peak::{HUGE_GROWTH, Peak};
use crate::model::memory::{PAGE_BYTES, Resident, Sharing};
use crate::model::process::{ProcessId, ProcessInfo};
use crate::sys::System;
use std::collections::BTreeMap;

/// A live process of a group, at a reading.
pub(crate) struct Holder<'a> {
    /// It must be up to date if the process has run.
    pub info: &'a ProcessInfo,
    pub from_birth: bool,
    pub has_run: bool,
}

#[derive(Default)]
pub(super) struct Holding {
    pub id: ProcessId,
    /// A process and its forks have the same image, and only they can share anonymous pages.
    pub image: u64,
    pub resident: Resident,
    /// How much of its anonymous memory other processes have too, since a fork.
    pub shared_bytes: u64,
    /// Its mapped files and shared memory at the last survey, and how much of that no other had.
    surveyed_mapped_bytes: u64,
    own_mapped_bytes: u64,
    /// How much its memory has changed since that survey.
    pub moved_bytes: u64,
    pub peak: Peak,
    /// Its page faults and approximate size in the process table, when `resident` was read.
    read_at: Option<(Option<u64>, Option<u64>)>,
    /// False while it may run in its parent's address space, as a child does after `vfork`.
    pub has_own_memory: bool,
}

impl Holding {
    pub fn new(holder: &Holder) -> Holding {
        let peak = if holder.from_birth { Peak::from_birth() } else { Peak::default() };
        Holding { id: holder.info.id, image: holder.info.image, peak, ..Holding::default() }
    }

    pub fn faults(&self) -> u64 {
        self.read_at.and_then(|(faults, _)| faults).unwrap_or_default()
    }

    /// Whether it has far more memory of its own than its faults would give it in small pages.
    pub fn has_huge_pages(&self) -> bool {
        let own_bytes = self.resident.anonymous_bytes.saturating_sub(self.shared_bytes);
        own_bytes > self.faults().saturating_mul(PAGE_BYTES).saturating_add(HUGE_GROWTH)
    }

    pub fn take_in_survey(&mut self, sharing: Sharing) {
        let Resident { anonymous_bytes, mapped_bytes, .. } = self.resident;
        self.shared_bytes = (anonymous_bytes as f64 * sharing.anonymous).round() as u64;
        self.own_mapped_bytes = (mapped_bytes as f64 * (1.0 - sharing.mapped)).round() as u64;
        (self.surveyed_mapped_bytes, self.moved_bytes) = (mapped_bytes, 0);
    }

    /// What it can still share with its parent, if it is a fork that has just been found. Each of its
    /// page faults may have copied a page.
    pub fn untouched_bytes(&self) -> u64 {
        self.resident.anonymous_bytes.saturating_sub(self.faults().saturating_mul(PAGE_BYTES))
    }

    /// Reads the size of the process, if that can have changed. Returns by how much it can have
    /// been higher in between than at either read.
    pub fn update(&mut self, info: &ProcessInfo, system: &dyn System) -> u64 {
        let before = self.read_at.replace((info.faults, info.rss_bytes));
        if before == self.read_at {
            return 0;
        }
        if info.image != self.image && info.image != 0 {
            // `exec` has given it a new address space.
            (self.image, self.shared_bytes, self.peak) = (info.image, 0, Peak::from_birth());
        }
        let bytes_before = self.resident.bytes();
        match system.resident(info.id.pid) {
            Some(resident) => {
                self.resident = resident;
                self.peak.note_mark(resident.peak_bytes);
            }
            None => {
                let anonymous_bytes = info.rss_bytes.unwrap_or_default();
                self.resident = Resident { anonymous_bytes, ..Resident::default() };
            }
        }
        if self.resident.bytes() == 0 && self.faults() > 0 {
            // An exiting process has let go of its memory, so what its last faults took stays unseen.
            self.read_at = before;
        }
        self.peak.note_size(Some(self.resident.bytes()));
        // A write to a shared page copies it, which takes a fault and leaves the size as it was.
        let faults_before = before.and_then(|(faults, _)| faults).unwrap_or(self.faults());
        let faulted_bytes = self.faults().saturating_sub(faults_before).saturating_mul(PAGE_BYTES);
        let grown_bytes = self.resident.bytes().saturating_sub(bytes_before);
        let copied_bytes = faulted_bytes.saturating_sub(grown_bytes).min(self.shared_bytes);
        self.shared_bytes = (self.shared_bytes - copied_bytes).min(self.resident.anonymous_bytes);
        self.own_mapped_bytes = self.own_mapped_bytes.min(self.resident.mapped_bytes);
        self.moved_bytes += self.resident.bytes().abs_diff(bytes_before) + copied_bytes;
        let highest = match before {
            // Memory does not grow without page faults.
            Some((faults, _)) if faults == info.faults => 0,
            Some(_) => self.resident.peak_bytes,
            None => self.peak.bytes().unwrap_or_default(),
        };
        highest.saturating_sub(bytes_before.max(self.resident.bytes()))
    }
}

/// About what these processes hold between them. Anonymous pages that are shared since a fork count
/// once. Mapped pages that were not found to be one process's own are taken to be the same for all.
pub(super) fn estimate<'a>(holdings: impl IntoIterator<Item = &'a Holding>) -> u64 {
    let (mut own, mut mapped) = (0, 0);
    let mut shared_by_image: BTreeMap<u64, u64> = BTreeMap::new();
    for Holding { image, resident, shared_bytes, own_mapped_bytes, .. } in holdings {
        own += resident.anonymous_bytes.saturating_sub(*shared_bytes) + own_mapped_bytes;
        mapped = resident.mapped_bytes.saturating_sub(*own_mapped_bytes).max(mapped);
        if *shared_bytes > 0 {
            let shared = shared_by_image.entry(*image).or_default();
            *shared = (*shared).max(*shared_bytes);
        }
    }
    own + mapped + shared_by_image.values().sum::<u64>()
}

/// How much too low that estimate is, if no two processes share what they have mapped since the survey.
pub(super) fn shortfall(holdings: &[Holding]) -> u64 {
    let new_of = |it: &Holding| it.resident.mapped_bytes.saturating_sub(it.surveyed_mapped_bytes);
    holdings.iter().map(new_of).sum::<u64>() - holdings.iter().map(new_of).max().unwrap_or_default()
}
