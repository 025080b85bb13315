//! The facts that findings rest on, as a plain value that adds up across readings.
//!
//! Sums over threads cannot tell a sick program from a healthy one, since both sleep on futexes and
//! sockets nearly all the time. So this also holds the facts that only a sick one has. Its field
//! names are in recordings, and are kept for ever.

mod activity;
mod parts;

pub(crate) use activity::{Activity, Micros, Times, micros};
pub(crate) use parts::{
    BlindSpot, Cpus, Culprit, HotThread, MemoryStrain, Quota, Runtime, Turns, keep_heaviest,
};
pub use parts::{Pool, Who};

use parts::{Entry, recorded};

/// A sum of readings keeps this many entries of each list.
const MOST_ENTRIES: usize = 64;

recorded! {
    /// What was seen of a target's threads, sockets and surroundings, in one reading or in several.
    /// The [findings](Evidence::findings) are decided from this alone.
    ///
    /// With the `serde` feature it can be stored, and read back by any later release.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut counter = cpuscope::Counter::builder(std::process::id()).why(true).build()?;
    /// let mut evidence = cpuscope::Evidence::default();
    /// for _ in 0..3 {
    ///     if let Some(more) = counter.next_usage(Duration::from_millis(20))?.evidence() {
    ///         evidence.add_later(more);
    ///     }
    /// }
    /// for finding in evidence.findings() {
    ///     println!("{}", finding.text());
    /// }
    /// # Ok::<(), cpuscope::Error>(())
    /// ```
    pub struct Evidence {
        pub(crate) window_us: Micros,
        pub(crate) cpu_us: Micros,
        pub(crate) system_us: Micros,
        /// The time of the threads that work, and of the others.
        pub(crate) working_us: Times,
        pub(crate) idle_us: Times,
        pub(crate) idle_threads: u32,
        pub(crate) pools: Vec<Pool>,
        pub(crate) threads: Vec<HotThread>,
        pub(crate) turns: Vec<Turns>,
        pub(crate) culprits: Vec<Culprit>,
        /// Connections that waited to be accepted or read, multiplied by how long they did.
        pub(crate) queued_us: Micros,
        pub(crate) socket_looks: u32,
        /// The TCP segments with data that were seen to arrive, on outgoing and accepted connections.
        pub(crate) segments_from_peers: u64,
        pub(crate) segments_from_clients: u64,
        pub(crate) wakeups: u64,
        pub(crate) switches: u64,
        pub(crate) minor_faults: u64,
        pub(crate) major_faults: u64,
        /// The bytes read from storage and written to it, if they may be seen.
        pub(crate) storage_bytes: Option<[u64; 2]>,
        pub(crate) cpus: Cpus,
        pub(crate) quota: Option<Quota>,
        pub(crate) memory: Option<MemoryStrain>,
        pub(crate) blind_spot: Option<BlindSpot>,
        /// None of the target's processes is left, so there is none to point a profiler at.
        pub(crate) has_ended: bool,
    }
}

impl Evidence {
    /// Adds the evidence of a later reading of the same target. Its size stays bounded.
    pub fn add_later(&mut self, later: &Evidence) {
        for (total, more) in [
            (&mut self.window_us, later.window_us),
            (&mut self.cpu_us, later.cpu_us),
            (&mut self.system_us, later.system_us),
            (&mut self.queued_us, later.queued_us),
            (&mut self.segments_from_peers, later.segments_from_peers),
            (&mut self.segments_from_clients, later.segments_from_clients),
            (&mut self.wakeups, later.wakeups),
            (&mut self.switches, later.switches),
            (&mut self.minor_faults, later.minor_faults),
            (&mut self.major_faults, later.major_faults),
        ] {
            *total = total.saturating_add(more);
        }
        self.socket_looks = self.socket_looks.saturating_add(later.socket_looks);
        self.working_us.add(&later.working_us);
        self.idle_us.add(&later.idle_us);
        if !later.has_ended {
            self.idle_threads = later.idle_threads;
        }
        add_entries(&mut self.pools, &later.pools);
        add_entries(&mut self.threads, &later.threads);
        add_entries(&mut self.turns, &later.turns);
        add_entries(&mut self.culprits, &later.culprits);
        if let Some(more) = later.storage_bytes {
            let totals = self.storage_bytes.get_or_insert_default();
            *totals = [totals[0].saturating_add(more[0]), totals[1].saturating_add(more[1])];
        }
        self.cpus.add_later(&later.cpus);
        if let Some(quota) = &later.quota {
            self.quota.get_or_insert_default().add_later(quota);
        }
        if let Some(memory) = &later.memory {
            self.memory.get_or_insert_default().add_later(memory);
        }
        self.blind_spot = later.blind_spot.or(self.blind_spot);
        self.has_ended = later.has_ended;
    }

    pub(crate) fn add_culprit(&mut self, culprit: Culprit) {
        add_entries(&mut self.culprits, &[culprit]);
    }

    /// The threads that work, by pool, with the pool that had the most work first.
    pub fn pools(&self) -> &[Pool] {
        &self.pools
    }

    /// How many other threads there were in the latest reading, which had next to no work.
    pub fn idle_threads(&self) -> u32 {
        self.idle_threads
    }
}

fn add_entries<T: Entry>(totals: &mut Vec<T>, later: &[T]) {
    for entry in later {
        match totals.iter_mut().find(|total| total.is_same(entry)) {
            Some(total) => total.add_later(entry),
            None => totals.push(entry.clone()),
        }
    }
    keep_heaviest(totals, MOST_ENTRIES);
}
