//! A small model of a kernel's processes and their accounts.

use super::PRECISION;
use super::threads::{AddressSpace, ModelThread};
use super::ticks::{Charged, Ticks};
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::formula::Precision;
use crate::model::process::{ClockProbe, Lookup, ProcessId, ProcessInfo};
use crate::model::why::Limit;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub(crate) const INIT: u32 = 1;

pub(crate) type Action = Box<dyn FnOnce(&mut World) + Send>;

/// What an exit costs on macOS after the times of the process have been taken.
pub(crate) const TEARDOWN: Duration = Duration::from_micros(300);

/// Whose way of keeping accounts the model follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Os {
    #[default]
    Linux,
    /// `exec` erases the time of reaped children, the end of an exit shows only in `wait4`, and a
    /// discarded child is credited twice.
    Mac,
    /// Nobody is credited with the time of children, or adopts them. A process that has exited can
    /// be read only while it is held. `World::ticks` adds sampled times.
    Windows,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    Running,
    Zombie,
    /// Its parent has begun to reap it, and has not been credited yet.
    Claimed,
    /// Its parent has been credited, but it has not been removed yet.
    HalfReaped,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Proc {
    pub info: ProcessInfo,
    pub stage: Stage,
    /// The CPUs that it keeps busy as time passes.
    pub cores: u32,
    pub threads: BTreeMap<u64, ModelThread>,
    pub memory: Option<AddressSpace>,
    pub subreaper: bool,
    /// Discards its children without showing it, as with `SA_NOCLDWAIT`.
    pub no_child_wait: bool,
    pub hidden: bool,
    pub user: u32,
    /// Its time, and that of its descendants, is added to `World::truth`.
    pub watched: bool,
    /// It is in the model's one cgroup, or job.
    pub in_group: bool,
    /// What `wait4` adds to its own time.
    pub waited: CpuTime,
    pub charged: Charged,
    pub is_held: bool,
    /// When it was first seen to have exited while held. It is let go a second later.
    seen_exited: Option<Duration>,
}

#[derive(Default)]
pub(crate) struct World {
    pub now: Duration,
    pub asleep: Duration,
    /// What the wall clock says of the boot. Setting the clock changes it.
    pub booted: Duration,
    pub cpus: u32,
    pub processes: BTreeMap<u32, Proc>,
    pub truth: Duration,
    /// Reaped times are cut to multiples of this.
    pub tick: Duration,
    pub highest_pid: u32,
    /// PIDs that are not given out even when free.
    pub reserved: Vec<u32>,
    pub os: Os,
    /// Without them, times are measured exactly.
    pub ticks: Option<Ticks>,
    pub out_of_descriptors: bool,
    /// Like Linux, it tells which PIDs it has given out.
    pub tells_new_pids: bool,
    /// The total of the cgroup or job, if there is one.
    pub group_time: Option<CpuTime>,
    /// The process that the counters run in.
    pub monitor: u32,
    pub launched_status: Option<CpuTime>,
    /// What happens while a waiter sleeps, in order of time.
    pub timeline: VecDeque<(Duration, Action)>,
    /// What happens just before each of the next looks at a process.
    pub mid_scan: VecDeque<Action>,
    pub full_looks: usize,
    pub probes: usize,
    pub listings: usize,
    /// How often a group or a watch has turned to the table.
    pub refreshes: usize,
    pub state_reads: usize,
    /// How long each of our reads has held a process's memory lock.
    pub memory_locks: Vec<Duration>,
    /// Forks and exits take a nanosecond, for tests that have thousands of them.
    pub is_quick: bool,
    pub limit: Limit,
    pub last_pid: u32,
    pub pid_wraps: u32,
    births: u64,
    jitter: u64,
}

impl World {
    pub fn new() -> World {
        let mut world =
            World { now: Duration::from_secs(1), cpus: 4, highest_pid: 30_000, ..World::default() };
        world.fork(0);
        world
    }

    /// Makes it keep accounts as Windows does.
    pub fn become_windows(&mut self) {
        self.os = Os::Windows;
        self.ticks = Some(Ticks::new(self.cpus));
    }

    pub fn precision(&self) -> Precision {
        self.ticks.as_ref().map_or(PRECISION, Ticks::precision)
    }

    pub fn get(&mut self, pid: u32) -> &mut Proc {
        self.processes.get_mut(&pid).unwrap()
    }

    pub fn pass(&mut self, time: Duration) {
        self.now += time;
        self.run_threads(time);
        let let_go = self.now.saturating_sub(Duration::from_secs(1));
        self.processes.retain(|_, process| process.seen_exited.is_none_or(|at| at > let_go));
        let busy: Vec<_> =
            self.processes.iter().map(|(&pid, process)| (pid, process.cores)).collect();
        busy.into_iter().for_each(|(pid, cores)| {
            self.burn(pid, CpuTime { user: time * cores, ..CpuTime::ZERO })
        });
    }

    pub fn burn(&mut self, pid: u32, cpu: CpuTime) {
        let process = self.processes.get_mut(&pid).unwrap();
        let charged = match &mut self.ticks {
            Some(ticks) => ticks.charge(process, cpu),
            None => cpu,
        };
        process.info.own = Times::exact(process.info.own.weights + cpu);
        let Proc { watched, in_group, .. } = *process;
        if watched {
            self.truth += cpu.total();
        }
        if in_group && let Some(total) = &mut self.group_time {
            *total += charged;
        }
    }

    /// Whatever a process does takes a moment, and no two moments are of the same length.
    fn stir(&mut self, pid: u32) {
        self.jitter += 1;
        let moment = if self.is_quick { 1 } else { self.jitter * self.jitter };
        self.burn(pid, CpuTime { user: Duration::from_nanos(moment), ..CpuTime::ZERO });
    }

    pub fn next_pid_is(&mut self, pid: u32) {
        self.pid_wraps += u32::from(pid <= self.last_pid);
        self.last_pid = pid - 1;
    }

    pub fn fork(&mut self, parent: u32) -> u32 {
        let mut numbers = (self.last_pid + 1..=self.highest_pid).chain(2..);
        // A number stays taken for as long as a session has it.
        let is_free = |pid: &u32| {
            self.processes.iter().all(|(other, p)| other != pid && p.info.session != *pid)
        };
        let pid = numbers.find(|pid| is_free(pid) && !self.reserved.contains(pid)).unwrap();
        self.pid_wraps += u32::from(pid <= self.last_pid);
        self.last_pid = pid;
        self.births += 1;
        let from = self.processes.get(&parent).cloned().unwrap_or_default();
        let info = ProcessInfo {
            id: ProcessId { pid, start: self.births },
            parent,
            session: from.info.session.max(INIT),
            comm: from.info.comm,
            image: from.info.image,
            threads: 1,
            is_fork: true,
            marks_its_reaper: true,
            ..ProcessInfo::default()
        };
        let Proc { watched, in_group, user, .. } = from;
        self.processes.insert(pid, Proc { info, watched, in_group, user, ..Proc::default() });
        if parent != 0 {
            self.stir(parent);
        }
        self.stir(pid);
        pid
    }

    /// Forks with `CLONE_PARENT`, so that the child is a sibling.
    pub fn clone_parent(&mut self, pid: u32) -> u32 {
        let sibling = self.fork(pid);
        let grandparent = self.get(pid).info.parent;
        self.get(sibling).info.parent = grandparent;
        sibling
    }

    pub fn spawn(&mut self, parent: u32, name: &str, cores: u32) -> u32 {
        let pid = self.fork(parent);
        self.exec(pid, name);
        self.get(pid).cores = cores;
        pid
    }

    pub fn exec(&mut self, pid: u32, name: &str) {
        self.stir(pid);
        let image = self.jitter;
        if self.os == Os::Mac {
            // No thread is left that could be in the middle of a reap.
            self.finish_reaps(pid);
            let process = self.get(pid);
            (process.info.reaped, process.info.reap_mark) = (CpuTime::ZERO, 0);
            process.waited = CpuTime::ZERO;
        }
        let info = &mut self.get(pid).info;
        info.comm = name.into();
        info.image = image;
        info.is_fork = false;
    }

    pub fn exit(&mut self, pid: u32) {
        self.stir(pid);
        if self.os == Os::Windows {
            return self.exit_without_a_reaper(pid);
        }
        self.finish_reaps(pid);
        let parent = self.get(pid).info.parent;
        let mut ancestors =
            std::iter::successors(Some(parent), |pid| Some(self.processes.get(pid)?.info.parent));
        let adopter =
            ancestors.find(|pid| *pid == INIT || self.processes[pid].subreaper).unwrap_or(INIT);
        for child in self.processes.values_mut().filter(|child| child.info.parent == pid) {
            child.info.parent = adopter;
        }
        let process = self.get(pid);
        process.stage = Stage::Zombie;
        process.info.exited = true;
        process.cores = 0;
        if self.os == Os::Mac {
            self.get(pid).waited.system += TEARDOWN;
            if self.get(pid).watched {
                self.truth += TEARDOWN;
            }
        }
        if self.get(parent).info.ignores_sigchld || self.get(parent).no_child_wait {
            self.discard(pid);
        }
    }

    fn discard(&mut self, pid: u32) {
        let child = self.processes.remove(&pid).unwrap().info;
        if self.os == Os::Mac {
            let total = child.own.weights + child.reaped;
            self.stir(child.parent);
            let parent = &mut self.get(child.parent).info;
            (parent.reaped, parent.reap_mark) =
                (parent.reaped + total + total, parent.reap_mark + 1);
        }
    }

    fn exit_without_a_reaper(&mut self, pid: u32) {
        let monitor = self.monitor;
        let process = self.get(pid);
        (process.stage, process.info.exited, process.cores) = (Stage::Zombie, true, 0);
        if !process.is_held && process.info.parent != monitor {
            self.processes.remove(&pid);
        }
    }

    /// Credits the parent of a zombie, which is the first half of a reap.
    pub fn credit(&mut self, pid: u32) {
        let child = self.get(pid);
        child.stage = Stage::HalfReaped;
        let (parent, total) = (child.info.parent, child.info.own.weights + child.info.reaped);
        let waited = child.info.own.weights + child.waited;
        self.stir(parent);
        self.get(parent).waited += waited;
        let parent = &mut self.get(parent).info;
        (parent.reaped, parent.reap_mark) = (parent.reaped + total, parent.reap_mark + 1);
    }

    /// Finishes the reaps that `parent` has begun.
    pub fn finish_reaps(&mut self, parent: u32) {
        let is_claimed =
            |child: &&Proc| child.stage == Stage::Claimed && child.info.parent == parent;
        let claimed: Vec<u32> =
            self.processes.values().filter(is_claimed).map(|it| it.info.id.pid).collect();
        for child in claimed {
            self.credit(child);
        }
        self.processes
            .retain(|_, child| child.stage != Stage::HalfReaped || child.info.parent != parent);
    }

    pub fn exit_and_reap(&mut self, pid: u32) {
        self.exit(pid);
        if self.os != Os::Windows && self.processes.contains_key(&pid) {
            self.credit(pid);
            self.processes.remove(&pid);
        }
    }

    fn before_a_look(&mut self) {
        if let Some(action) = self.mid_scan.pop_front() {
            action(self);
        }
    }

    pub fn probe_clock(&mut self, pid: u32) -> ClockProbe {
        self.before_a_look();
        self.probes += 1;
        match self.visible_info(pid) {
            None => ClockProbe::Gone,
            Some(info) => ClockProbe::Time(info.own.total),
        }
    }

    /// A process with the times that the OS tells, which may not be the true ones.
    pub fn visible_info(&mut self, pid: u32) -> Option<ProcessInfo> {
        let process = self.processes.get_mut(&pid)?;
        let mut info = process.info.clone();
        if let Some(ticks) = &mut self.ticks {
            ticks.blur(&mut process.charged, &mut info);
        }
        if self.os == Os::Windows {
            info.session = 0;
            if info.exited && info.parent != self.monitor {
                process.seen_exited.get_or_insert(self.now);
            }
        }
        Some(info)
    }

    pub fn inspect(&mut self, pid: u32) -> Lookup {
        self.before_a_look();
        self.full_looks += 1;
        match self.visible_info(pid).zip(self.processes.get(&pid)) {
            None => Lookup::Gone,
            Some((_, process)) if process.hidden => Lookup::Hidden,
            Some((info, Proc { stage, .. })) => {
                let tick = self.tick.as_nanos().max(1);
                let cut = |time: Duration| Duration::from_nanos_u128(time.as_nanos() / tick * tick);
                let reaped =
                    CpuTime { user: cut(info.reaped.user), system: cut(info.reaped.system) };
                let is_being_reaped = matches!(stage, Stage::Claimed | Stage::HalfReaped);
                Lookup::Found(ProcessInfo { reaped, is_being_reaped, ..info })
            }
        }
    }
}
