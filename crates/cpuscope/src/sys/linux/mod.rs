//! Linux.

mod cgroup;
mod checks;
mod clock;
mod engines;
mod finder;
mod inquiry;
mod limits;
mod memory;
mod perf;
mod pidfd;
mod proc;
mod process;
mod strain;
mod table;
mod threads;
mod units;
mod waiter;

use super::unix::child;
use super::{
    CgroupFinder, ExitWatch, Inquiry, KernelGroup, Launch, Limits, Process, System, Table,
    UnitAccounts, Waiter,
};
use crate::decode::proc_stat;
use crate::error::{Error, Result};
use crate::model::blocked::ThreadState;
use crate::model::memory::{Resident, Rollup, Sharing};
use crate::model::process::ProcessId;
use crate::model::schedule::Tick;
use crate::model::threads::{Switches, ThreadTimes};
use crate::{Check, Source};
use rustix::process::{self as rustix_process, Pid, WaitId, WaitIdOptions};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// The kernel's `PID_MAX_LIMIT`. Clock ids made from far larger numbers alias other processes.
const PID_LIMIT: u32 = 1 << 22;

pub(super) struct Linux;

impl System for Linux {
    fn now(&self) -> Duration {
        clock::now()
    }

    fn time_asleep(&self) -> Duration {
        clock::time_asleep()
    }

    fn own_tid(&self) -> Option<u64> {
        Some(rustix::thread::gettid().as_raw_pid() as u64)
    }

    fn cpus(&self) -> u32 {
        clock::cpus()
    }

    fn may_have_children(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let any_child = WaitIdOptions::from_bits_retain(libc::__WALL as u32);
        let answer = rustix_process::waitid(WaitId::All, options | any_child);
        !matches!(answer, Err(rustix::io::Errno::CHILD))
    }

    fn own_children(&self) -> Option<super::OwnChildren> {
        Some(child::own_children(|| proc::children(self.own_pid())))
    }

    fn tick(&self, sleep_until: &mut dyn FnMut(Duration) -> bool) -> Option<Tick> {
        clock::tick(sleep_until)
    }

    fn check_pid(&self, pid: u32) -> Result<()> {
        if pid >= PID_LIMIT {
            return Err(Error::invalid(format!(
                "{pid} is out of range; a PID on Linux is from 1 to {}",
                PID_LIMIT - 1
            )));
        }
        match proc::thread_group(pid) {
            Some(owner) if owner != pid => Err(Error::invalid(format!(
                "{pid} is a thread of process {owner}; measure {owner}, and break it down by thread"
            ))),
            _ => Ok(()),
        }
    }

    fn open(&self, pid: u32, source: Source) -> Result<Box<dyn Process>> {
        process::open(pid, source)
    }

    fn table(&self, source: Source) -> Result<Box<dyn Table>> {
        Ok(Box::new(table::ProcTable::new(source)?))
    }

    fn watch_exit(&self, process: ProcessId) -> Option<Box<dyn ExitWatch>> {
        Some(Box::new(pidfd::open(process.pid).ok()?))
    }

    fn waiter(&self) -> Result<Box<dyn Waiter>> {
        Ok(Box::new(waiter::PollWaiter::new()))
    }

    fn threads(&self, pid: u32) -> Option<Vec<ThreadTimes>> {
        threads::times(pid, &threads::ids(pid)?)
    }

    fn thread_name(&self, pid: u32, tid: u64) -> Option<String> {
        threads::name(pid, tid)
    }

    fn thread_name_may_be_cut(&self, name: &str) -> bool {
        threads::name_may_be_cut(name)
    }

    fn thread_states(&self, pid: u32, tids: &[u64]) -> Vec<(u64, ThreadState)> {
        tids.iter().filter_map(|&tid| Some((tid, threads::state(pid, tid)?))).collect()
    }

    fn watch_thread(&self, pid: u32, tid: u64) -> Option<Box<dyn super::ThreadWatch>> {
        Some(Box::new(threads::Watch::open(pid, tid)?))
    }

    fn inquiry(&self) -> Option<&dyn Inquiry> {
        Some(&inquiry::ProcInquiry)
    }

    fn switches(&self, pid: u32, tid: u64) -> Option<Switches> {
        threads::switches(pid, tid)
    }

    fn least_thread_age(&self, pid: u32, tid: u64) -> Option<Duration> {
        threads::least_age(pid, tid)
    }

    fn process_cpu_time(&self, pid: u32) -> Option<Duration> {
        clock::exact_cpu_time(pid)
    }

    fn thread_ids(&self, pid: u32) -> Option<Vec<u64>> {
        threads::ids(pid)
    }

    fn thread_times(&self, pid: u32, tids: &[u64]) -> Option<Vec<ThreadTimes>> {
        threads::times(pid, tids)
    }

    fn own_cpu_time(&self) -> Duration {
        clock::own_cpu_time()
    }

    fn resident(&self, pid: u32) -> Option<Resident> {
        memory::resident(pid)
    }

    fn rollup(&self, pid: u32) -> Option<Rollup> {
        memory::rollup(pid)
    }

    fn sharing(&self, pid: u32) -> Option<Sharing> {
        memory::sharing(pid)
    }

    fn reaped_faults(&self, pid: u32) -> Option<u64> {
        let file = proc::open(&format!("/proc/{pid}/stat")).ok()?;
        Some(proc::stat(file, &mut [0; _]).ok()?.info(pid).reap_mark)
    }

    fn shares_memory(&self, pid: u32, parent: u32) -> Option<bool> {
        Some(memory::shares_memory(pid, parent))
    }

    fn limits(&self) -> Box<dyn Limits> {
        Box::new(limits::CpuLimits::default())
    }

    fn cgroup(&self, path: &Path) -> Result<(Box<dyn KernelGroup>, Box<dyn Limits>)> {
        let cgroup = cgroup::Cgroup::open(path)?;
        let limits = limits::CpuLimits::of_cgroup(&cgroup);
        Ok((Box::new(cgroup), Box::new(limits)))
    }

    fn unit_accounts(&self, directory: Option<&Path>) -> Result<Box<dyn UnitAccounts>> {
        Ok(Box::new(units::UnitTree::open(directory)?))
    }

    fn container_name(&self, cgroup: &str) -> Option<String> {
        units::container_name(cgroup)
    }

    fn has_cgroups(&self) -> bool {
        true
    }

    fn contains_launched_commands(&self) -> bool {
        true
    }

    fn unit_finder(&self, name: &str) -> Result<Box<dyn CgroupFinder>> {
        Ok(Box::new(finder::UnitFinder::new(name)))
    }

    fn container_finder(&self, name_or_id: &str) -> Result<Box<dyn CgroupFinder>> {
        Ok(Box::new(finder::ContainerFinder::new(name_or_id)))
    }

    fn user_id(&self, name_or_uid: &str) -> Result<u32> {
        super::unix::users::id_of(name_or_uid)
    }

    fn user_name(&self, id: u32) -> Option<String> {
        super::unix::users::name_of(id)
    }

    fn busy_time(&self) -> Option<Duration> {
        let (_, busy) = proc_stat::stolen_and_busy(proc::read("/proc/stat", &mut [0; _]).ok()?)?;
        Some(proc::units().duration(busy))
    }

    fn launch(&self, command: &mut Command, relay_signals: bool) -> Result<Launch> {
        let become_subreaper = || Subreaper::new().map(|guard| Box::new(guard) as _);
        let own_peak_bytes = || Some(memory::resident(std::process::id())?.peak_bytes);
        child::launch(command, relay_signals, become_subreaper, own_peak_bytes)
    }

    fn checks(&self) -> Vec<Check> {
        checks::all()
    }
}

/// Makes the orphans among our descendants our children, until it is dropped.
struct Subreaper {
    before: Option<Pid>,
}

impl Subreaper {
    fn new() -> Option<Subreaper> {
        let before = rustix_process::child_subreaper().ok()?;
        rustix_process::set_child_subreaper(Some(rustix_process::getpid())).ok()?;
        Some(Subreaper { before })
    }
}

impl Drop for Subreaper {
    fn drop(&mut self) {
        let _ = rustix_process::set_child_subreaper(self.before);
    }
}
