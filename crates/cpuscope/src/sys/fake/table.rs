//! The model kernel's table of processes.

use super::world::Proc;
use super::{Fake, Os};
use crate::Source;
use crate::decode::macos;
use crate::error::{Error, ErrorKind, Result};
use crate::model::formula::Precision;
use crate::model::ledger::ChildTimes;
use crate::model::process::{ClockProbe, Inspect, Lookup, Names, ProcessInfo};
use crate::sys::{System, Table};
use std::ops::RangeInclusive;
use std::time::Duration;

pub(super) struct FakeTable {
    pub fake: Fake,
    /// How often the PIDs had wrapped, and the newest one, at the latest call of `new_pids`.
    pub newest_pid: (u32, u32),
}

impl Inspect for FakeTable {
    fn probe_clock(&mut self, pid: u32) -> ClockProbe {
        self.fake.world().probe_clock(pid)
    }

    fn inspect(&mut self, pid: u32) -> Result<Lookup> {
        let mut world = self.fake.world();
        let sight = world.inspect(pid);
        if world.out_of_descriptors {
            Err(Error::new(ErrorKind::Other, "out of descriptors"))
        } else {
            Ok(sight)
        }
    }

    fn names(&mut self, info: &ProcessInfo) -> Names {
        Names { shown: info.comm.clone(), aliases: Vec::new() }
    }

    fn arguments(&mut self, pid: u32) -> Option<Vec<String>> {
        let comm = self.fake.world().processes.get(&pid)?.info.comm.to_string();
        Some(vec![comm, format!("file-{pid}")])
    }

    fn peak_rss_bytes(&mut self, pid: u32) -> Option<u64> {
        Some(self.fake.resident(pid)?.peak_bytes)
    }

    fn age(&mut self, _: &ProcessInfo) -> Option<Duration> {
        None
    }
}

impl Table for FakeTable {
    fn source(&self) -> Source {
        Source::Clock
    }

    fn precision(&self) -> Precision {
        self.fake.world().precision()
    }

    fn child_times(&self) -> Option<ChildTimes> {
        let world = self.fake.world();
        match world.os {
            Os::Linux => Some(ChildTimes::rounded_to(world.tick * 2)),
            Os::Mac => Some(macos::child_times("24.0.0")),
            Os::Windows => None,
        }
    }

    fn hold(&mut self, pid: u32) {
        if let Some(process) = self.fake.world().processes.get_mut(&pid) {
            process.is_held = true;
        }
    }

    fn tells_new_pids(&self) -> bool {
        self.fake.world().tells_new_pids
    }

    fn new_pids(&mut self) -> Option<RangeInclusive<u32>> {
        let world = self.fake.world();
        let (wraps, previous) =
            std::mem::replace(&mut self.newest_pid, (world.pid_wraps, world.last_pid));
        (world.tells_new_pids && wraps == world.pid_wraps).then(|| previous + 1..=world.last_pid)
    }

    fn pids(&mut self) -> Result<Vec<u32>> {
        let mut world = self.fake.world();
        world.listings += 1;
        let is_listed = |process: &&Proc| world.os != Os::Windows || !process.info.exited;
        Ok(world.processes.values().filter(is_listed).map(|it| it.info.id.pid).collect())
    }

    fn hidden_children(&mut self, pid: u32) -> Vec<u32> {
        let world = self.fake.world();
        let hidden = world.processes.values().filter(|it| it.hidden && it.info.parent == pid);
        hidden.map(|child| child.info.id.pid).collect()
    }

    fn refresh(&mut self) -> Result<()> {
        self.fake.world().refreshes += 1;
        Ok(())
    }

    fn user_id(&mut self, pid: u32) -> Option<u32> {
        Some(self.fake.world().processes.get(&pid)?.user)
    }

    fn cgroups(&mut self, pid: u32) -> Option<String> {
        Some(self.fake.world().processes.get(&pid)?.in_group.to_string())
    }
}
