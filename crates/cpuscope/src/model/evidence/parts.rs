//! The parts of evidence, and how each adds up across readings.

use super::activity::{Activity, Micros, Times};
use std::cmp::Reverse;
use std::fmt;

/// Declares a struct that a recording can hold. A field that a recording lacks gets its default.
macro_rules! recorded {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
        $item
    )*};
}
pub(super) use recorded;

recorded! {
    /// The culprit of a [`Finding`](crate::Finding), as far as it is known.
    ///
    /// Its `Display` is such as `postgres [812] at 127.0.0.1:5432`.
    #[non_exhaustive]
    pub struct Who {
        /// A program, a thread, a pool or a cgroup. It chose the name itself, so escape it before
        /// you show it.
        pub name: Option<String>,
        /// Its process.
        pub pid: Option<u32>,
        /// A peer's address and port, or a terminal.
        pub address: Option<String>,
    }

    /// Threads that work, and whose names differ only in their numbering.
    pub struct Pool {
        pub(crate) name: String,
        pub(crate) threads: u32,
        pub(crate) us: Times,
    }

    /// One of the threads that ran or woke the most.
    pub(crate) struct HotThread {
        pub pid: u32,
        pub tid: u64,
        /// The name of its pool.
        pub name: String,
        pub runtime: Runtime,
        pub running_us: Micros,
        pub runnable_us: Micros,
        pub wakeups: u64,
    }

    /// How many threads of one process were runnable at each sample.
    pub(crate) struct Turns {
        pub pid: u32,
        /// Its largest pool, and how many of its threads work.
        pub pool: String,
        pub threads: u32,
        pub runtime: Runtime,
        pub running_us: Micros,
        /// The time for which those threads slept on a futex.
        pub lock_us: Micros,
        /// The numbers of samples with none, with one and with more.
        pub samples: [u32; 3],
        /// The sum of the runnable threads over all the samples.
        pub runnable: u64,
    }

    /// Something that the target waited for.
    pub(crate) struct Culprit {
        /// `Waiting` stands for a program that had a CPU, and `Input` for a peer that was sent
        /// something and has not been seen to answer, or that is behind a Unix socket.
        pub activity: Activity,
        pub who: Who,
        /// It is itself a part of the target.
        pub is_member: bool,
        /// For a reader: it has children, which may be the ones that read.
        pub has_children: bool,
        pub us: Micros,
        /// For a peer: at how many looks at the connections it was awaited.
        pub looks: u32,
    }

    pub(crate) struct Cpus {
        pub allowed: u32,
        pub online: u32,
        /// The nice value of the thread that waited longest, with 20 for `SCHED_IDLE`.
        pub nice: i32,
        /// The time for which a hypervisor had the machine's CPUs.
        pub stolen_us: Micros,
    }

    /// The CPU quota that throttled the most.
    pub(crate) struct Quota {
        pub cgroup: String,
        pub millicores: u32,
        pub periods: u64,
        pub throttled_periods: u64,
    }

    /// The memory limit that was hit the most.
    pub(crate) struct MemoryStrain {
        pub cgroup: String,
        pub limit_bytes: u64,
        pub hits: u64,
        /// The time for which some task of the cgroup was stalled on memory.
        pub pressure_us: Micros,
    }
}

/// Decides which profiler is advised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Runtime {
    Python,
    Java,
    Node,
    Ruby,
    /// Any other program on Linux.
    Native,
    #[default]
    #[cfg_attr(feature = "serde", serde(other))]
    Unknown,
}

/// What keeps a part of the evidence from being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum BlindSpot {
    /// Its own user or root could read it.
    OtherUser,
    /// It is root's, or has changed its user, which closes it even to that user.
    OnlyRoot,
    /// We are root, but without `CAP_SYS_PTRACE`.
    Capability,
    OtherNetwork,
    /// The kernel or a sandbox refuses `sock_diag`.
    Sockets,
    /// The OS does not say why threads sleep.
    #[cfg_attr(feature = "serde", serde(other))]
    System,
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let process = match (&self.name, self.pid) {
            (Some(name), Some(pid)) => Some(format!("{name} [{pid}]")),
            (None, Some(pid)) => Some(format!("process {pid}")),
            (name, None) => name.clone(),
        };
        let parts: Vec<String> = process.into_iter().chain(self.address.clone()).collect();
        f.pad(&parts.join(" at "))
    }
}

impl Pool {
    /// The name of its threads, or of their program if they have none of their own. The process
    /// chose it, so escape it before you show it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many threads it has. Of several readings, it is the most in any one.
    pub fn threads(&self) -> u32 {
        self.threads
    }

    /// Where the time of its threads went, largest first: words for people, such as "awaiting a
    /// reply", each with a share from 0 to 1.
    pub fn shares(&self) -> Vec<(&'static str, f64)> {
        let mut times: Vec<(Activity, Micros)> = self.us.iter().collect();
        times.sort_by_key(|&(_, time)| Reverse(time));
        let total = self.us.total().max(1) as f64;
        times.into_iter().map(|(activity, time)| (activity.label(), time as f64 / total)).collect()
    }
}

/// An entry of one of the lists in evidence.
pub(crate) trait Entry: Clone {
    fn is_same(&self, other: &Self) -> bool;

    fn add_later(&mut self, later: &Self);

    /// The lightest entries are dropped from a list that grows too long.
    fn weight(&self) -> Micros;
}

/// Sorts a list with its heaviest entries first, and keeps `most` of them.
pub(crate) fn keep_heaviest<T: Entry>(entries: &mut Vec<T>, most: usize) {
    entries.sort_by_key(|entry| Reverse(entry.weight()));
    entries.truncate(most);
}

fn add(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}

impl Entry for Pool {
    fn is_same(&self, other: &Pool) -> bool {
        self.name == other.name
    }

    fn add_later(&mut self, later: &Pool) {
        self.threads = self.threads.max(later.threads);
        self.us.add(&later.us);
    }

    fn weight(&self) -> Micros {
        self.us.demand()
    }
}

/// A wakeup weighs as much as this many microseconds of CPU time.
const WEIGHT_OF_A_WAKEUP: u64 = 100;

impl Entry for HotThread {
    fn is_same(&self, other: &HotThread) -> bool {
        (self.pid, self.tid) == (other.pid, other.tid)
    }

    fn add_later(&mut self, later: &HotThread) {
        (self.name, self.runtime) = (later.name.clone(), later.runtime);
        add(&mut self.running_us, later.running_us);
        add(&mut self.runnable_us, later.runnable_us);
        add(&mut self.wakeups, later.wakeups);
    }

    fn weight(&self) -> Micros {
        self.runnable_us.saturating_add(self.wakeups.saturating_mul(WEIGHT_OF_A_WAKEUP))
    }
}

impl Entry for Turns {
    fn is_same(&self, other: &Turns) -> bool {
        self.pid == other.pid
    }

    fn add_later(&mut self, later: &Turns) {
        if later.threads >= self.threads {
            (self.pool, self.threads) = (later.pool.clone(), later.threads);
        }
        add(&mut self.running_us, later.running_us);
        add(&mut self.lock_us, later.lock_us);
        add(&mut self.runnable, later.runnable);
        for (samples, more) in self.samples.iter_mut().zip(later.samples) {
            *samples = samples.saturating_add(more);
        }
    }

    fn weight(&self) -> Micros {
        self.running_us
    }
}

impl Entry for Culprit {
    /// A peer is known by its address, since its process is only found once it matters. The processes
    /// of a rival program count as one.
    fn is_same(&self, other: &Culprit) -> bool {
        let is_same = match self.activity {
            _ if self.who.address.is_some() => self.who.address == other.who.address,
            Activity::Waiting => self.who.name == other.who.name,
            _ => self.who == other.who,
        };
        self.activity == other.activity && is_same
    }

    fn add_later(&mut self, later: &Culprit) {
        if later.who.pid.is_some() {
            (self.who, self.is_member) = (later.who.clone(), later.is_member);
        }
        self.has_children |= later.has_children;
        add(&mut self.us, later.us);
        self.looks = self.looks.saturating_add(later.looks);
    }

    fn weight(&self) -> Micros {
        self.us
    }
}

impl Cpus {
    pub fn add_later(&mut self, later: &Cpus) {
        (self.allowed, self.online) = (later.allowed, later.online);
        self.nice = self.nice.max(later.nice);
        add(&mut self.stolen_us, later.stolen_us);
    }
}

impl Quota {
    pub fn add_later(&mut self, later: &Quota) {
        if later.cgroup == self.cgroup {
            self.millicores = later.millicores;
            add(&mut self.periods, later.periods);
            add(&mut self.throttled_periods, later.throttled_periods);
        } else if later.throttled_periods >= self.throttled_periods {
            self.clone_from(later);
        }
    }
}

impl MemoryStrain {
    pub fn add_later(&mut self, later: &MemoryStrain) {
        if later.cgroup == self.cgroup {
            self.limit_bytes = later.limit_bytes;
            add(&mut self.hits, later.hits);
            add(&mut self.pressure_us, later.pressure_us);
        } else if later.hits >= self.hits {
            self.clone_from(later);
        }
    }
}
