//! A row of a breakdown: one thread, pool, process or program, with what it used.

use super::blocked::Blocked;
use super::why::HeldBack;
use std::sync::Arc;
use std::time::Duration;

/// One thread, pool, process or program in the breakdown of a reading.
///
/// ```
/// use cpuscope::{By, Counter};
/// use std::time::Duration;
///
/// let mut counter = Counter::builder(std::process::id()).by(By::Thread).build()?;
/// for row in counter.next_usage(Duration::from_millis(20))?.rows() {
///     println!("{:?} {}", row.cpu_time(), row.name().unwrap_or("(unattributed)"));
/// }
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub(super) key: Option<Key>,
    pub(super) cpu_time: Duration,
    pub(super) estimated_time: Duration,
    pub(super) is_count_complete: bool,
    pub(super) count: u32,
    pub(super) started: u32,
    pub(super) held_back: Option<Box<HeldBack>>,
    pub(super) memory_bytes: Option<u64>,
    pub(super) peak_rss_bytes: Option<u64>,
    pub(super) is_peak_rss_complete: bool,
}

/// What a [`Row`] stands for. A process chooses its own name, so the name cannot tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RowKind {
    /// A thread, a pool, a process or a program.
    Named,
    /// Time that a program reaped from children that were too brief to be seen.
    Children,
    /// Time that could not be given a name.
    Unattributed,
}

impl Row {
    /// What the row stands for.
    pub fn kind(&self) -> RowKind {
        match &self.key {
            Some(key) if key.is_of_children => RowKind::Children,
            Some(_) => RowKind::Named,
            None => RowKind::Unattributed,
        }
    }

    /// The name, which the process chose and which may hold anything. `None` for the one row of
    /// time that could not be given a name.
    ///
    /// Time that a program reaped from children that were too brief to be seen has a row of its
    /// own, with a name like `(children of make)` and no PID or count.
    pub fn name(&self) -> Option<&str> {
        self.key.as_ref().map(|key| &*key.name)
    }

    /// The process, in a breakdown by process or by thread.
    pub fn pid(&self) -> Option<u32> {
        self.key.as_ref()?.pid
    }

    /// The thread, in a breakdown by thread.
    pub fn tid(&self) -> Option<u64> {
        self.key.as_ref()?.tid
    }

    /// Its share of the reading's CPU time.
    pub fn cpu_time(&self) -> Duration {
        self.cpu_time
    }

    /// How much of [`cpu_time`](Row::cpu_time) is an estimate, since it was used after the last
    /// look at a thread or process that then exited or called `exec`.
    pub fn estimated_time(&self) -> Duration {
        self.estimated_time
    }

    /// How many processes or threads used that time. `None` if none of them was seen.
    pub fn count(&self) -> Option<u32> {
        self.key.as_ref().filter(|key| !key.is_of_children).map(|_| self.count)
    }

    /// False if [`count`](Row::count) and [`started`](Row::started) may be too low, because
    /// processes or threads came and went unseen. It is the same for all the rows of a reading.
    pub fn is_count_complete(&self) -> bool {
        self.is_count_complete
    }

    /// In a breakdown by program or pool, how many of [`count`](Row::count) no earlier reading has
    /// counted. Its sum over readings is the number of distinct processes or threads.
    pub fn started(&self) -> Option<u32> {
        self.count().filter(|_| self.pid().is_none()).and(Some(self.started))
    }

    /// What a process held at the end of the window, which is its RSS. For a program it is an
    /// estimate for all its live processes, in which the pages that they share count once.
    pub fn memory_bytes(&self) -> Option<u64> {
        self.memory_bytes
    }

    /// The high-water mark of a process's resident memory. For a program, that of its largest process.
    pub fn peak_rss_bytes(&self) -> Option<u64> {
        self.peak_rss_bytes
    }

    /// False if [`peak_rss_bytes`](Row::peak_rss_bytes) is only a lower bound, as when one of the
    /// row's processes ended after the last look at it.
    pub fn is_peak_rss_complete(&self) -> bool {
        self.is_peak_rss_complete
    }

    /// Its share of [`Usage::waiting_time`](crate::Usage::waiting_time). Like the three below, it
    /// is `None` if none of the row's threads was seen alive.
    pub fn waiting_time(&self) -> Option<Duration> {
        self.held_back.as_ref()?.waiting
    }

    /// Its share of [`Usage::throttled_time`](crate::Usage::throttled_time).
    pub fn throttled_time(&self) -> Option<Duration> {
        self.held_back.as_ref()?.throttled
    }

    /// Its share of [`Usage::blocked`](crate::Usage::blocked), with its threads that were idle.
    ///
    /// ```
    /// use cpuscope::{By, Cause, Counter};
    /// use std::time::Duration;
    ///
    /// let mut counter = Counter::builder(std::process::id()).by(By::Pool).why(true).build()?;
    /// for row in counter.measure(Duration::from_millis(20))?.rows() {
    ///     if let (Some(name), Some(blocked)) = (row.name(), row.blocked()) {
    ///         println!("{name}: {:?} in disk wait", blocked.time(Cause::Disk));
    ///     }
    /// }
    /// # Ok::<(), cpuscope::Error>(())
    /// ```
    pub fn blocked(&self) -> Option<&Blocked> {
        self.held_back.as_ref()?.blocked.as_ref()
    }

    /// Its share of [`Usage::thread_time`](crate::Usage::thread_time).
    pub fn thread_time(&self) -> Option<Duration> {
        self.held_back.as_ref()?.thread_time(self.cpu_time)
    }

    pub(crate) fn unattributed(cpu_time: Duration) -> Row {
        Row {
            key: None,
            cpu_time,
            estimated_time: Duration::ZERO,
            is_count_complete: true,
            count: 0,
            started: 0,
            held_back: None,
            memory_bytes: None,
            peak_rss_bytes: None,
            is_peak_rss_complete: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(super) name: Arc<str>,
    pub(super) pid: Option<u32>,
    pub(super) tid: Option<u64>,
    pub(super) is_of_children: bool,
}

impl Key {
    pub(super) fn new(name: &Arc<str>, pid: Option<u32>, tid: Option<u64>) -> Key {
        Key { name: Arc::clone(name), pid, tid, is_of_children: false }
    }
}
