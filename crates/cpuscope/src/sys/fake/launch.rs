//! Launching a command on the model kernel, and its one cgroup or job.

use super::{Fake, Os, Stage};
use crate::Source;
use crate::error::{Error, ErrorKind, Result};
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::formula::Precision;
use crate::sys::{Child, ExitUsage, KernelGroup, Launch};
use std::process::ExitStatus;
use std::sync::Arc;

pub(super) fn launch(fake: &Fake, name: &str) -> Launch {
    let mut world = fake.world();
    let (monitor, has_job) = (world.monitor, world.os == Os::Windows);
    world.get(monitor).subreaper = world.os == Os::Linux;
    let pid = world.fork(monitor);
    let forking = world.get(pid).info.own.total;
    world.truth += forking;
    world.get(pid).watched = true;
    let mut account: Option<Box<dyn KernelGroup>> = None;
    if has_job {
        // The fork is too brief for a tick to hit it.
        let charged =
            if world.ticks.is_some() { CpuTime::ZERO } else { world.get(pid).info.own.weights };
        world.group_time = Some(charged);
        world.get(pid).in_group = true;
        account = Some(Box::new(fake.clone()));
    }
    world.exec(pid, name);
    Launch { child: Arc::new(Command { fake: fake.clone(), pid }), account }
}

struct Command {
    fake: Fake,
    pid: u32,
}

impl Child for Command {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn adopts_orphans(&self) -> bool {
        self.fake.world().os == Os::Linux
    }

    fn collect(&self, pid: u32) -> Option<ExitUsage> {
        let mut world = self.fake.world();
        let usage = |cpu: CpuTime| Some(ExitUsage { cpu: Some(cpu), peak_rss_bytes: None });
        if let Some(total) = world.launched_status.filter(|_| pid == self.pid) {
            return usage(total);
        }
        let process = world.processes.get(&pid)?;
        if process.stage != Stage::Zombie || process.info.parent != world.monitor {
            return None;
        }
        let waited = process.waited;
        let total = world.visible_info(pid)?.own.split() + waited;
        world.processes.remove(&pid);
        if pid == self.pid {
            world.launched_status = Some(total);
        }
        usage(total)
    }

    fn status(&self) -> Option<ExitStatus> {
        self.fake.world().launched_status.map(|_| ExitStatus::default())
    }

    fn wait(&self) -> Result<ExitStatus> {
        self.collect(self.pid);
        self.status().ok_or_else(|| Error::unsupported("the model kernel does not block"))
    }

    fn interrupted(&self) -> bool {
        false
    }
}

impl KernelGroup for Fake {
    fn source(&self) -> Source {
        Source::Cgroup
    }

    fn total(&mut self) -> Result<Option<Times>> {
        let removed = || Error::new(ErrorKind::Exited, "the cgroup has been removed");
        let mut world = self.world();
        let total = world.group_time.ok_or_else(removed)?;
        Ok(Some(match &mut world.ticks {
            Some(ticks) => ticks.job_times(total),
            None => Times::exact(total),
        }))
    }

    fn is_time_disputed(&self) -> bool {
        self.world().ticks.as_ref().is_some_and(|ticks| ticks.job.is_disputed())
    }

    fn precision(&self) -> Option<Precision> {
        Some(self.world().ticks.as_ref()?.account(Source::Auto).precision())
    }

    fn members(&mut self) -> Result<Vec<u32>> {
        let world = self.world();
        let members = world.processes.values().filter(|it| it.in_group && !it.info.exited);
        Ok(members.map(|process| process.info.id.pid).collect())
    }
}
