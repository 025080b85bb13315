//! The kinds of target that are made of several processes. A *scope* says who its members are, what
//! else it knows about their time, and when it has ended.
//!
//! A scope only looks, and returns what it found. `round` applies that to the ledger.

mod cgroup;
mod every;
mod kernel_group;
mod launched;
mod matches;
mod outside_parent;
mod selector;
mod strays;

pub(super) use cgroup::Cgroup;
pub(super) use every::Every;
pub(super) use launched::{BeforeLaunch, Launched};
pub(super) use matches::Matches;
pub(super) use selector::Selector;

use crate::Source;
use crate::error::Result;
use crate::meter::Purpose;
use crate::meter::process_cache::{Depth, KnownProcesses};
use crate::model::cpu_time::CpuTime;
use crate::model::formula::Precision;
use crate::model::ledger::{Ledger, Member, Role, Since};
use crate::model::process::{Lookup, ProcessInfo};
use crate::model::reconcile::KernelTime;
use crate::sys::{Limits, Table};
use std::time::Duration;

/// What a scope may look at.
pub(super) struct View<'a> {
    pub ledger: &'a Ledger,
    pub known: &'a KnownProcesses,
    /// The OS itself, for what the cache does not have.
    pub table: &'a mut dyn Table,
    /// The generation of the cache at the previous round, and at the previous sample. They are
    /// `None` while the baseline is taken.
    pub seen: Option<u64>,
    pub sampled: Option<u64>,
    /// The target had a live process at the previous sample.
    pub was_running: bool,
    pub purpose: Purpose,
    pub own_pid: u32,
}

impl View<'_> {
    /// A fresh look at `pid`, unless it is gone or hidden.
    pub fn look_up(&mut self, pid: u32) -> Result<Option<ProcessInfo>> {
        Ok(match self.table.inspect(pid)? {
            Lookup::Found(info) if !info.is_being_reaped => Some(info),
            _ => None,
        })
    }

    /// A new member counts from its birth only if all its life lies in the present window. Anything
    /// older would make a false spike.
    pub fn since(&self, process: &ProcessInfo) -> Since {
        let Some(sampled) = self.sampled else { return Since::Now };
        match self.known.get(process.id.pid) {
            Some(cached) if cached.info.id == process.id && cached.born <= sampled => Since::Now,
            _ => Since::Birth,
        }
    }
}

/// A process that is to become a member.
pub(super) struct Newcomer {
    pub info: ProcessInfo,
    pub since: Since,
    pub role: Role,
}

/// What a scope has found since its last call.
#[derive(Default)]
pub(super) struct Found {
    pub newcomers: Vec<Newcomer>,
    /// Members that have another role from now on.
    pub roles: Vec<(u32, Role)>,
    /// Live members that are nothing to the target any more.
    pub moved_out: Vec<u32>,
    /// The target has been found, for the first time or after all of it had gone.
    pub has_started: bool,
    /// What the kernel's own account of the target shows, if it keeps one.
    pub kernel_time: Option<KernelTime>,
    /// The kernel lists the members but keeps no total, so nothing shows those that we miss.
    pub is_only_polled: bool,
    /// Where that account is read from, and its precision if that is not the members' own.
    pub source: Option<(Source, Option<Precision>)>,
    /// The target has limits of its own, apart from those of its members.
    pub limits: Option<Box<dyn Limits>>,
}

/// The end of a member, as told by something other than the process table.
pub(super) struct Exit {
    pub pid: u32,
    /// Its time with that of the children it reaped. `None` if only its end is known.
    pub total: Option<CpuTime>,
    /// How far `total` can be too low.
    pub rounding: Duration,
    /// How much of `total` may be another process's.
    pub doubtful_time: Duration,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LaunchedCommand {
    pub pid: u32,
    /// The highest `ru_maxrss` of the processes that we have reaped.
    pub reaped_peak_bytes: u64,
    /// An `ru_maxrss` of up to this much may be ours, and is passed over.
    pub inherited_rss_bytes: u64,
}

pub(super) trait Scope: Send + Sync {
    /// How fresh the cache must be at a sample. `None` if the scope never looks at it.
    fn depth(&self) -> Option<Depth> {
        Some(Depth::Births)
    }

    /// Whether the children of members become members. Otherwise the scope finds all by itself.
    fn has_descendants(&self) -> bool {
        true
    }

    /// Whether a process that comes and goes anywhere on the machine may be one that counts.
    fn counts_any_newborn(&self) -> bool {
        false
    }

    /// Finds the processes that have joined or left, apart from the descendants of members.
    fn find(&mut self, view: &mut View) -> Result<Found>;

    /// Whether a newborn process that descends from no member may be an orphan of one.
    fn may_claim(&mut self, _newborn: &ProcessInfo, _view: &mut View) -> bool {
        false
    }

    /// The role of such a process, which was born after `born_after`. The members have been scanned
    /// since, and only one that has run can have forked.
    fn claim(&self, _orphan: &ProcessInfo, _born_after: Duration, _view: &View) -> Option<Role> {
        None
    }

    /// Finds the members whose final totals can be had from elsewhere. It is called after a scan.
    fn collect(&mut self, _view: &mut View) -> Result<Vec<Exit>> {
        Ok(Vec::new())
    }

    fn is_running(&self, ledger: &Ledger) -> bool {
        ledger.alive().any(keeps_a_group_going)
    }

    /// A member before whose exit the target cannot end. Waiting for that one is enough.
    fn member_to_watch<'a>(&self, ledger: &'a Ledger) -> Option<&'a Member> {
        ledger.alive().find(|member| keeps_a_group_going(member))
    }

    /// The command, if it is one that we launched.
    fn command(&self) -> Option<LaunchedCommand> {
        None
    }
}

/// A monitor that was started from within a tree must not wait for its own end.
fn keeps_a_group_going(member: &Member) -> bool {
    member.is_root() || member.pid() != std::process::id()
}
