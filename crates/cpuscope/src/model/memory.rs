//! What an OS tells of the memory of a process or a cgroup.

/// What a page fault adds to the memory of a process, but for huge pages.
pub(crate) const PAGE_BYTES: u64 = 4096;

/// The resident memory of a process, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Resident {
    pub anonymous_bytes: u64,
    /// Mapped files and shared memory.
    pub mapped_bytes: u64,
    /// The highest that their sum has been since the process's last `exec`.
    pub peak_bytes: u64,
}

impl Resident {
    pub fn bytes(self) -> u64 {
        self.anonymous_bytes + self.mapped_bytes
    }
}

/// What a walk over all the pages of a process finds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rollup {
    pub rss_bytes: u64,
    /// Its memory, with each shared page divided among its users.
    pub pss_bytes: u64,
    pub sharing: Sharing,
}

/// The parts of a process's memory that other processes have too, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sharing {
    pub anonymous: f64,
    /// Of its mapped files and shared memory.
    pub mapped: f64,
}

/// What a cgroup is charged for, and the lowest limit on it or above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemoryAccount {
    pub bytes: u64,
    pub limit_bytes: Option<u64>,
}

/// The memory of the live processes of a row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RowMemory {
    pub bytes: u64,
    pub peak_bytes: u64,
    pub is_peak_complete: bool,
    pub pids: Vec<u32>,
}
