//! What the library needs of an OS, and the one place where a backend is chosen.
//!
//! Backends make OS calls and convert units. They work out no percentages.

#![allow(unsafe_code)]

mod child;
#[cfg(test)]
pub(crate) mod fake;
pub(crate) mod fork;
mod groups;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod inquiry;
mod process;
mod waiter;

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

pub(crate) use child::*;
pub(crate) use groups::*;
pub(crate) use inquiry::{Inquiry, ProcessCounts};
pub(crate) use process::*;
pub(crate) use waiter::*;

use crate::error::{Error, Result};
use crate::model::blocked::ThreadState;
use crate::model::memory::{Resident, Rollup, Sharing};
use crate::model::process::ProcessId;
use crate::model::schedule::Tick;
use crate::model::threads::{Switches, ThreadTimes};
use crate::{Check, Source};
use std::path::Path;
use std::process::Command;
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
