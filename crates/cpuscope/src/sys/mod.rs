//! What the library needs of an OS, and the one place where a backend is chosen.
//!
//! Backends make OS calls and convert units. They work out no percentages.

#![allow(unsafe_code)]

#[cfg(test)]
pub(crate) mod fake;
pub(crate) mod fork;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod inquiry;
// Not inside `cfg_select!`, where rustfmt would not find them.
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod unix;
#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
mod unsupported;
#[cfg(windows)]
mod windows;

pub(crate) use inquiry::{Inquiry, ProcessCounts};

use crate::error::{Error, Result};
use crate::model::blocked::ThreadState;
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::evidence::{MemoryStrain, Quota};
use crate::model::formula::Precision;
use crate::model::ledger::ChildTimes;
use crate::model::memory::{MemoryAccount, Resident, Rollup, Sharing};
use crate::model::process::{Inspect, ProcessId};
use crate::model::schedule::Tick;
use crate::model::threads::{Switches, ThreadTimes};
use crate::model::units::Units;
use crate::model::why::Limit;
use crate::{Check, Source};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub(crate) static NATIVE: &dyn System = cfg_select! {
    target_os = "linux" => { &linux::Linux }
    target_os = "macos" => { &macos::MacOs }
    windows => { &windows::Windows }
    _ => { &unsupported::Unsupported }
};

/// An operating system. Methods with a default are for what only some systems have.
pub(crate) trait System: Send + Sync {
    /// Monotonic time that stands still while the machine sleeps.
    fn now(&self) -> Duration;

    /// Grows by the length of each sleep of the machine. Jitter under 100 ms is ignored.
    fn time_asleep(&self) -> Duration;

    /// Only ever a label, since it can be set.
    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn own_pid(&self) -> u32 {
        std::process::id()
    }

    /// False if this process is known to have no child, alive or dead.
    fn may_have_children(&self) -> bool {
        true
    }

    fn own_children(&self) -> Option<OwnChildren> {
        None
    }

    /// The calling thread, in the numbering of `threads`.
    fn own_tid(&self) -> Option<u64> {
        None
    }

    /// Logical CPUs online, at least 1.
    fn cpus(&self) -> u32;

    /// The scheduler tick, if reading just after it helps. The first call may take a few ticks, for
    /// which it calls `sleep_until`. It gives up if that returns false.
    fn tick(&self, _sleep_until: &mut dyn FnMut(Duration) -> bool) -> Option<Tick> {
        None
    }

    /// On a system that reads processes from a snapshot of them all: lets the reads that follow
    /// share one that was taken since `batch_start`, and none that is older. Others return false.
    fn share_snapshot_since(&self, _batch_start: Duration) -> bool {
        false
    }

    /// Refuses a number that cannot be a process here, such as one that is out of range or the
    /// id of a thread. Never called with 0.
    fn check_pid(&self, pid: u32) -> Result<()>;

    /// Pins the process that has `pid`, which has passed `check_pid`. A source of another OS is
    /// `Unsupported`. A dead process that is still listed may open: its first read says so.
    fn open(&self, pid: u32, source: Source) -> Result<Box<dyn Process>>;

    /// The table of all processes, for trees, names and lists.
    fn table(&self, source: Source) -> Result<Box<dyn Table>>;

    /// A handle on the exit of `process`, if the OS has one to give. The caller looks at the
    /// process again afterwards, so a PID that was reused just now does no harm.
    fn watch_exit(&self, process: ProcessId) -> Option<Box<dyn ExitWatch>>;

    /// How often to look for the exit of a process that gives no notice of it.
    fn exit_poll(&self) -> Duration {
        Duration::from_millis(50)
    }

    fn waiter(&self) -> Result<Box<dyn Waiter>>;

    /// The cumulative times of the live threads of `pid`. `None` if they cannot be read.
    fn threads(&self, pid: u32) -> Option<Vec<ThreadTimes>>;

    fn thread_name(&self, pid: u32, tid: u64) -> Option<String>;

    fn thread_name_may_be_cut(&self, _name: &str) -> bool {
        false
    }

    /// On a system that counts waiting only for a whole process: that, as if of one thread.
    fn queue_times(&self, _pid: u32) -> Option<Vec<ThreadTimes>> {
        None
    }

    /// What each of these threads is doing now. Those that cannot be read are left out, and
    /// others may be added.
    fn thread_states(&self, _pid: u32, _tids: &[u64]) -> Vec<(u64, ThreadState)> {
        Vec::new()
    }

    /// A cheaper way to read the state of one thread again and again, if the OS has one to spare.
    fn watch_thread(&self, _pid: u32, _tid: u64) -> Option<Box<dyn ThreadWatch>> {
        None
    }

    fn inquiry(&self) -> Option<&dyn Inquiry> {
        None
    }

    fn switches(&self, _pid: u32, _tid: u64) -> Option<Switches> {
        None
    }

    /// A thread has lived for at least this long.
    fn least_thread_age(&self, _pid: u32, _tid: u64) -> Option<Duration> {
        None
    }

    /// The exact sum of the running times of a process's threads, past and present. A system that
    /// has it also has the next two, which are `threads` in two steps.
    fn process_cpu_time(&self, _pid: u32) -> Option<Duration> {
        None
    }

    fn thread_ids(&self, _pid: u32) -> Option<Vec<u64>> {
        None
    }

    fn thread_times(&self, _pid: u32, _tids: &[u64]) -> Option<Vec<ThreadTimes>> {
        None
    }

    /// A clock to measure the cost of our own work by: the calling thread's CPU time, if that is
    /// exact.
    fn own_cpu_time(&self) -> Duration {
        self.now()
    }

    /// The size and high-water mark of a process. It takes no lock of the process's.
    fn resident(&self, _pid: u32) -> Option<Resident> {
        None
    }

    /// Walks all the pages of a process, which stalls it meanwhile. Zeros if it has gone.
    fn rollup(&self, _pid: u32) -> Option<Rollup> {
        None
    }

    /// From a sample of pages: how much of a process's memory others have too.
    fn sharing(&self, _pid: u32) -> Option<Sharing> {
        None
    }

    /// The page faults of the children that a process has reaped. A zombie still shows them.
    fn reaped_faults(&self, _pid: u32) -> Option<u64> {
        None
    }

    /// Whether a process has the very address space of its parent. `None` where none can.
    fn shares_memory(&self, _pid: u32, _parent: u32) -> Option<bool> {
        None
    }

    fn limits(&self) -> Box<dyn Limits>;

    fn cgroup(&self, _path: &Path) -> Result<(Box<dyn KernelGroup>, Box<dyn Limits>)> {
        Err(Error::unsupported("only Linux has cgroups; name a PID or a program instead"))
    }

    /// The units below the cgroup in `directory`, or else those of the whole machine.
    fn unit_accounts(&self, _directory: Option<&Path>) -> Result<Box<dyn UnitAccounts>> {
        Err(Error::unsupported(
            "only Linux has units and cgroups; break it down by program instead",
        ))
    }

    /// The name of the container that has this cgroup. It is cheap to ask again and again.
    fn container_name(&self, _cgroup: &str) -> Option<String> {
        None
    }

    fn has_cgroups(&self) -> bool {
        false
    }

    /// Whether no descendant can leave the tree of a command that we launch.
    fn contains_launched_commands(&self) -> bool {
        false
    }

    fn unit_finder(&self, _name: &str) -> Result<Box<dyn CgroupFinder>> {
        Err(Error::unsupported("only Linux has systemd units; name a PID or a program instead"))
    }

    fn container_finder(&self, _name_or_id: &str) -> Result<Box<dyn CgroupFinder>> {
        Err(Error::unsupported("containers can be measured only from the Linux that runs them"))
    }

    fn user_id(&self, _name_or_uid: &str) -> Result<u32> {
        Err(Error::unsupported("processes cannot be found by their user on this OS"))
    }

    fn user_name(&self, _id: u32) -> Option<String> {
        None
    }

    /// The time for which the CPUs have been busy with anything at all, summed over them.
    fn busy_time(&self) -> Option<Duration> {
        None
    }

    /// Starts `command`. Nothing may fail once it runs. With `relay_signals`, this process
    /// survives Ctrl-C, which the terminal gives to the command too, and passes on requests to
    /// terminate, for as long as the child is held.
    fn launch(&self, command: &mut Command, relay_signals: bool) -> Result<Launch>;

    /// Tries out each source and feature.
    fn checks(&self) -> Vec<Check>;
}

impl Check {
    /// Tries `source` by opening and reading this very process.
    fn of_source(source: Source, resolution: Duration, detail: &str) -> Check {
        match NATIVE.open(std::process::id(), source).and_then(|mut process| process.read()) {
            Ok(_) => Check::working(source.name(), detail).with_resolution(resolution),
            Err(error) => Check::missing(source.name(), error.to_string()),
        }
    }
}

/// A descriptor or handle that becomes ready when a process exits. Its owner must outlive the
/// wait that it is used in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ExitHandle(pub usize);

pub(crate) trait ExitWatch: Send + Sync {
    fn handle(&self) -> ExitHandle;
}

pub(crate) trait ThreadWatch: Send + Sync {
    fn state(&self) -> Option<ThreadState>;
}

/// One pinned process.
pub(crate) trait Process: Send + Sync {
    /// Never `Auto`.
    fn source(&self) -> Source;

    fn precision(&self) -> Precision;

    /// Its times, and whether they are final. `Exited` once the OS no longer has them or the
    /// PID belongs to another. This is the hot path: no allocation unless it fails.
    fn read(&mut self) -> Result<(Times, Life)>;

    /// As `ProcessInfo::is_time_disputed`, for the last `read`.
    fn is_time_disputed(&self) -> bool {
        false
    }

    /// Optional detail. Called after a `read`, and only if the process has used CPU.
    fn describe(&mut self) -> Description;

    /// The kernel's high-water mark of its resident memory, as of the last `describe`.
    fn peak_rss_bytes(&self) -> Option<u64> {
        None
    }

    /// The time of the children that it has reaped, as of the last `describe`.
    fn reaped_time(&self) -> Option<Duration> {
        None
    }

    /// Without one, the process is polled.
    fn exit_handle(&self) -> Option<ExitHandle>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Running,
    Ended,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Description {
    pub name: Option<Arc<str>>,
    pub rss_bytes: Option<u64>,
    pub threads: Option<u32>,
}

/// All processes.
pub(crate) trait Table: Inspect + Send {
    /// Never `Auto`.
    fn source(&self) -> Source;

    /// Of each process's own time.
    fn precision(&self) -> Precision;

    /// `None` if the OS credits nobody with the time of children, so that a tree can only be polled.
    fn child_times(&self) -> Option<ChildTimes>;

    /// Called before each round of looks, by each of perhaps many counters at once. A table that
    /// works from a snapshot renews it here, as `System::share_snapshot_since` allows.
    fn refresh(&mut self) -> Result<()> {
        Ok(())
    }

    /// Stands in for `refresh` before a round that looks only at processes that are held, and so
    /// may need no snapshot.
    fn refresh_held(&mut self) -> Result<()> {
        self.refresh()
    }

    /// Keeps the final times of `pid` readable, on a system that has no zombies.
    fn hold(&mut self, _pid: u32) {}

    fn pids(&mut self) -> Result<Vec<u32>>;

    /// Whether `new_pids` works here, so that births can be watched at next to no cost.
    fn tells_new_pids(&self) -> bool {
        false
    }

    /// The numbers that have been given out since the last call, or since the table was made. Some
    /// are of threads, and some of processes that do not show yet. `None` if only `pids` can tell.
    fn new_pids(&mut self) -> Option<std::ops::RangeInclusive<u32>> {
        None
    }

    /// The effective user of `pid`.
    fn user_id(&mut self, _pid: u32) -> Option<u32> {
        None
    }

    /// Whether `pid` has written a title over the arguments that it was started with.
    fn has_title(&mut self, _pid: u32) -> bool {
        false
    }

    /// Each process of a nested PID namespace, as its PID here and its PID there.
    fn nested_pids(&mut self) -> Vec<(u32, u32)> {
        Vec::new()
    }

    /// The form in which two program names are compared.
    fn comparable_name(&self, name: &str) -> String {
        name.to_owned()
    }

    /// The children of `pid` that we may not see, as far as the OS tells of them.
    fn hidden_children(&mut self, _pid: u32) -> Vec<u32> {
        Vec::new()
    }

    /// The cgroups of `pid`, or on macOS its coalition, in any form that can be compared.
    fn cgroups(&mut self, _pid: u32) -> Option<String> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wake {
    Deadline,
    /// The handle at this index is ready.
    Exit(usize),
    Stopped,
}

pub(crate) trait Waiter: Send + Sync {
    /// Sleeps until `System::now` reaches `until`, to well under a millisecond if the OS can.
    /// `exits` may be of any length. A stop is reported before anything else, and every time.
    fn wait(&mut self, until: Duration, exits: &[ExitHandle]) -> Result<Wake>;

    /// Returns a function that stops this waiter, from any thread.
    fn stopper(&mut self) -> Result<Arc<dyn Fn() + Send + Sync>>;

    /// Makes Ctrl-C and requests to terminate stop this waiter, until it is dropped. A request
    /// to terminate that was being ignored, as under `nohup`, stays ignored.
    fn stop_on_signals(&mut self) -> Result<()>;
}

pub(crate) trait Limits: Send + Sync {
    /// The CPUs that these processes may use between them.
    fn survey(&mut self, pids: &[u32]) -> Limit;

    /// Whether the last survey found a process whose quota could not be looked up.
    fn is_quota_unknown(&self) -> bool {
        false
    }

    /// How many CPUs a process that has exited, but has not been reaped, was allowed.
    fn last_affinity(&self, _pid: u32) -> Option<u32> {
        None
    }

    /// Time throttled since the last call, summed over CPUs, by the quotas of the last survey.
    fn throttled(&mut self) -> Option<Duration> {
        None
    }

    /// Whether `pid` may be under a quota that the last call of `throttled` found at work.
    fn was_throttled(&self, _pid: u32) -> bool {
        true
    }

    /// The quota that has throttled most since the last call, and the memory limit that was hit most.
    /// Call it after `throttled`.
    fn strain(&mut self) -> (Option<Quota>, Option<MemoryStrain>) {
        (None, None)
    }

    /// The directories with the CPU accounts of a target that is made of cgroups.
    fn account_directories(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The account of a target that is itself a cgroup.
    fn memory_account(&self) -> Option<MemoryAccount> {
        None
    }
}

/// Finds the directory of a cgroup that may have another one after each restart.
pub(crate) trait CgroupFinder: Send + Sync {
    /// `NotFound` while there is no such cgroup.
    fn find(&mut self) -> Result<PathBuf>;

    /// Whether the last `find` learned that a cgroup of the target had come and gone unseen.
    fn has_missed_a_run(&self) -> bool {
        false
    }

    /// What its user should know if the work of the target is done outside its cgroup.
    fn warning(&mut self) -> Option<String> {
        None
    }
}

impl CgroupFinder for PathBuf {
    fn find(&mut self) -> Result<PathBuf> {
        Ok(self.clone())
    }
}

/// A set of processes of which the OS keeps account: a cgroup or a job object.
pub(crate) trait KernelGroup: Send + Sync {
    fn source(&self) -> Source;

    /// The time of all members, past and present. `None` if the OS keeps no true total, and
    /// `Exited` if the set is no more.
    fn total(&mut self) -> Result<Option<Times>>;

    /// As `ProcessInfo::is_time_disputed`, for the last `total`.
    fn is_time_disputed(&self) -> bool {
        false
    }

    /// The precision of that total, if it is not that of the members' own times.
    fn precision(&self) -> Option<Precision> {
        None
    }

    fn members(&mut self) -> Result<Vec<u32>>;
}

/// The accounts that the kernel keeps of systemd units and containers.
pub(crate) trait UnitAccounts: Send + Sync {
    fn precision(&self) -> Precision;

    /// Adds what each has used since the last call. At the first, that is all that it has used.
    fn read(&mut self, units: &mut Units) -> Result<()>;
}

pub(crate) struct Launch {
    pub child: Arc<dyn Child>,
    /// The job that the command was put into, where there are jobs.
    pub account: Option<Box<dyn KernelGroup>>,
}

/// What is known of a child of ours once it has been waited for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ExitUsage {
    /// Its own time, with that of the children it reaped where the OS adds those. `None` if the
    /// OS does not tell the truth about it.
    pub cpu: Option<CpuTime>,
    /// The most memory that one of those processes held.
    pub peak_rss_bytes: Option<u64>,
}

/// The children of this process, whoever in it started them.
pub(crate) struct OwnChildren {
    /// Those that have not been waited for. `None` if they cannot be listed, or leave no trace.
    pub pids: Option<Vec<u32>>,
    /// The time of all those that have been waited for, and the highest of their peaks.
    pub reaped: CpuTime,
    pub peak_rss_bytes: u64,
}

/// A command that we launched. Dropping it leaves the command running.
pub(crate) trait Child: Send + Sync {
    fn pid(&self) -> u32;

    /// Whether the command's orphans become children of this process.
    fn adopts_orphans(&self) -> bool;

    /// Waits for `pid`, which is the command or an adopted orphan, if it has exited. Never
    /// blocks. For the command it gives the same answer again on later calls.
    fn collect(&self, pid: u32) -> Option<ExitUsage>;

    /// The command's status, if `collect` or `wait` has seen it exit.
    fn status(&self) -> Option<ExitStatus>;

    /// Blocks until the command exits, without keeping other threads out of `collect`.
    fn wait(&self) -> Result<ExitStatus>;

    /// Whether a request to terminate has ended the command, or came when it had already ended.
    fn interrupted(&self) -> bool;

    /// A child of ours that only listens for signals, and is no part of the command's tree.
    fn witness_pid(&self) -> Option<u32> {
        None
    }

    /// The peak memory that the command began with. `collect` cannot report one that is no higher.
    fn inherited_rss_bytes(&self) -> u64 {
        0
    }

    fn died_of_ctrl_c(&self) -> bool {
        false
    }
}
