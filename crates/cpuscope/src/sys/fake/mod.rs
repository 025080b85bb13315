//! The scripted backend for tests. Its clock moves only when a test or a waiter moves it.

mod launch;
mod table;
mod threads;
mod ticks;
mod world;

pub(crate) use threads::Doing;
pub(crate) use world::{INIT, Os, Stage, TEARDOWN, World};

use super::{
    Description, ExitHandle, ExitWatch, KernelGroup, Launch, Life, Limits, Process, System, Table,
    Waiter, Wake,
};
use crate::error::{Error, ErrorKind, Result};
use crate::model::blocked::ThreadState;
use crate::model::cpu_time::Times;
use crate::model::formula::{Precision, Update};
use crate::model::memory::{Resident, Rollup, Sharing};
use crate::model::process::{Lookup, ProcessId};
use crate::model::schedule::Tick;
use crate::model::threads::{Switches, ThreadTimes};
use crate::model::why::Limit;
use crate::{Check, Source};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

const TICK: Tick = Tick { period: Duration::from_millis(4), phase: Duration::ZERO };
const PRECISION: Precision =
    Precision { lag: TICK.period, step: Duration::ZERO, update: Update::AtTick };

#[derive(Clone)]
pub(crate) struct Fake(Arc<Mutex<World>>);

impl Fake {
    pub fn new() -> Fake {
        Fake(Arc::new(Mutex::new(World::new())))
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    fn use_source(&self, source: Source) {
        if let Some(ticks) = &mut self.world().ticks {
            ticks.source = source;
        }
    }
}

impl System for Fake {
    fn now(&self) -> Duration {
        self.world().now
    }

    fn time_asleep(&self) -> Duration {
        self.world().asleep
    }

    fn wall_clock(&self) -> SystemTime {
        let world = self.world();
        SystemTime::UNIX_EPOCH + world.booted + world.now + world.asleep
    }

    fn cpus(&self) -> u32 {
        self.world().cpus
    }

    fn tick(&self, _: &mut dyn FnMut(Duration) -> bool) -> Option<Tick> {
        Some(TICK)
    }

    fn check_pid(&self, _: u32) -> Result<()> {
        Ok(())
    }

    fn open(&self, pid: u32, source: Source) -> Result<Box<dyn Process>> {
        self.use_source(source);
        match self.world().inspect(pid) {
            Lookup::Found(info) => Ok(Box::new((self.clone(), info.id))),
            Lookup::Hidden => {
                Err(Error::new(ErrorKind::PermissionDenied, format!("process {pid} is protected")))
            }
            Lookup::Gone => Err(Error::no_process(pid)),
        }
    }

    fn table(&self, source: Source) -> Result<Box<dyn Table>> {
        self.use_source(source);
        let world = self.world();
        let newest_pid = (world.pid_wraps, world.last_pid);
        Ok(Box::new(table::FakeTable { fake: self.clone(), newest_pid }))
    }

    fn watch_exit(&self, process: ProcessId) -> Option<Box<dyn ExitWatch>> {
        Some(Box::new(process))
    }

    fn waiter(&self) -> Result<Box<dyn Waiter>> {
        Ok(Box::new(self.clone()))
    }

    fn threads(&self, pid: u32) -> Option<Vec<ThreadTimes>> {
        self.thread_times(pid, &self.thread_ids(pid)?)
    }

    fn thread_name(&self, pid: u32, tid: u64) -> Option<String> {
        Some(self.world().thread(pid, tid)?.name.clone())
    }

    fn thread_states(&self, pid: u32, tids: &[u64]) -> Vec<(u64, ThreadState)> {
        let mut world = self.world();
        world.state_reads += tids.len();
        tids.iter().filter_map(|&tid| Some((tid, world.thread(pid, tid)?.state()))).collect()
    }

    fn switches(&self, pid: u32, tid: u64) -> Option<Switches> {
        Some(Switches { voluntary: self.world().thread(pid, tid)?.sleeps, involuntary: 0 })
    }

    fn process_cpu_time(&self, pid: u32) -> Option<Duration> {
        Some(self.world().processes.get(&pid)?.info.own.total)
    }

    fn thread_ids(&self, pid: u32) -> Option<Vec<u64>> {
        let tids: Vec<u64> = self.world().processes.get(&pid)?.threads.keys().copied().collect();
        (!tids.is_empty()).then_some(tids)
    }

    fn thread_times(&self, pid: u32, tids: &[u64]) -> Option<Vec<ThreadTimes>> {
        let world = self.world();
        Some(tids.iter().filter_map(|&tid| Some(world.thread(pid, tid)?.times)).collect())
    }

    fn own_cpu_time(&self) -> Duration {
        let world = self.world();
        world.now + world.memory_locks.iter().sum::<Duration>()
    }

    fn resident(&self, pid: u32) -> Option<Resident> {
        self.world().resident(pid)
    }

    fn rollup(&self, pid: u32) -> Option<Rollup> {
        self.world().rollup(pid)
    }

    fn sharing(&self, pid: u32) -> Option<Sharing> {
        self.world().sharing(pid)
    }

    fn limits(&self) -> Box<dyn Limits> {
        Box::new(self.clone())
    }

    fn may_have_children(&self) -> bool {
        let world = self.world();
        world.processes.values().any(|process| process.info.parent == world.monitor)
    }

    fn user_id(&self, uid: &str) -> Result<u32> {
        Ok(uid.parse().unwrap())
    }

    fn own_pid(&self) -> u32 {
        self.world().monitor
    }

    fn cgroup(&self, _: &Path) -> Result<(Box<dyn KernelGroup>, Box<dyn Limits>)> {
        if self.world().group_time.is_none() {
            return Err(Error::new(ErrorKind::NotFound, "there is no cgroup"));
        }
        Ok((Box::new(self.clone()), Box::new(self.clone())))
    }

    fn contains_launched_commands(&self) -> bool {
        true
    }

    fn launch(&self, command: &mut Command, _: bool) -> Result<Launch> {
        Ok(launch::launch(self, &command.get_program().to_string_lossy()))
    }

    fn checks(&self) -> Vec<Check> {
        Vec::new()
    }
}

impl ExitWatch for ProcessId {
    fn handle(&self) -> ExitHandle {
        ExitHandle(self.pid as usize)
    }
}

impl Process for (Fake, ProcessId) {
    fn source(&self) -> Source {
        Source::Clock
    }

    fn precision(&self) -> Precision {
        self.0.world().precision()
    }

    fn is_time_disputed(&self) -> bool {
        self.0.world().visible_info(self.1.pid).is_some_and(|info| info.is_time_disputed)
    }

    fn read(&mut self) -> Result<(Times, Life)> {
        match self.0.world().inspect(self.1.pid) {
            Lookup::Found(info) if info.id == self.1 => {
                Ok((info.own, if info.exited { Life::Ended } else { Life::Running }))
            }
            _ => Err(Error::exited(self.1.pid)),
        }
    }

    fn describe(&mut self) -> Description {
        let info = self.0.world().get(self.1.pid).info.clone();
        // A handle on a Windows process does not tell how many threads it has.
        let threads = Some(info.threads).filter(|_| self.0.world().os != Os::Windows);
        Description { name: Some(info.comm), rss_bytes: None, threads }
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        Some(self.1.handle())
    }
}

impl Waiter for Fake {
    fn wait(&mut self, until: Duration, exits: &[ExitHandle]) -> Result<Wake> {
        let mut world = self.world();
        loop {
            let runs = |handle: &ExitHandle| {
                world
                    .processes
                    .values()
                    .any(|p| p.info.id.handle() == *handle && p.stage == Stage::Running)
            };
            if let Some(slot) = exits.iter().position(|handle| !runs(handle)) {
                return Ok(Wake::Exit(slot));
            }
            let next = world.timeline.pop_front_if(|(at, _)| *at <= until);
            let pause = next.as_ref().map_or(until, |(at, _)| *at).saturating_sub(world.now);
            world.pass(pause);
            let Some((_, action)) = next else { return Ok(Wake::Deadline) };
            action(&mut world);
        }
    }

    fn stopper(&mut self) -> Result<Arc<dyn Fn() + Send + Sync>> {
        Err(Error::unsupported("stopping is tested for real"))
    }

    fn stop_on_signals(&mut self) -> Result<()> {
        self.stopper().map(drop)
    }
}

impl Limits for Fake {
    fn survey(&mut self, _: &[u32]) -> Limit {
        self.world().limit
    }
}
