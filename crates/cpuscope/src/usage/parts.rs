//! The parts of a reading that are readings themselves: its processes, trees and units.

use super::Usage;
use crate::meter::{Detail, Listed, Memory, Share};
use crate::model::cpu_time::CpuTime;
use crate::model::formula::Precision;
use crate::model::incomplete::Incomplete;
use crate::model::units::UnitUse;
use crate::model::why::HeldBack;
use crate::{By, Quantity};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

impl Usage {
    /// In a reading of [every process](crate::Target::every_process), the reading of each live
    /// one. These have no limit, delays or rows. Those that used no time, and reaped none, come
    /// last, so a caller that stops at the first of them pays nothing for the rest.
    ///
    /// ```
    /// let mut all = cpuscope::Target::every_process().counter().build()?;
    /// let usage = all.measure(std::time::Duration::from_millis(50))?;
    /// if let Some(busiest) = usage.each_process().max_by_key(|usage| usage.cpu_time()) {
    ///     println!("{:?} uses {:.1}%", busiest.name(), busiest.percent_of_core());
    /// }
    /// # Ok::<(), cpuscope::Error>(())
    /// ```
    pub fn each_process(&self) -> impl Iterator<Item = Usage> + '_ {
        let alive = || self.detail.listing.iter().filter(|listed| listed.alone.processes > 0);
        let busy = alive().filter(|listed| !listed.alone.is_idle());
        let idle = alive().filter(|listed| listed.alone.is_idle());
        busy.chain(idle).map(|listed| self.part(listed, listed.alone))
    }

    /// Like [`each_process`](Usage::each_process), but each with its present descendants and
    /// the children that they reaped. An orphan counts for its new parent.
    pub fn each_tree(&self) -> impl Iterator<Item = Usage> + '_ {
        let trees = self.detail.listing.iter().zip(Listed::trees(&self.detail.listing));
        let alive = trees.filter(|(listed, _)| listed.alone.processes > 0);
        let (idle, busy): (Vec<_>, Vec<_>) = alive.partition(|(_, tree)| tree.is_idle());
        busy.into_iter().chain(idle).map(|(listed, tree)| self.part(listed, tree))
    }

    /// With [`By::Unit`], the reading of each systemd unit, container and other cgroup, without the
    /// units that are nested in it. Each has its name, limit, [throttled](Usage::throttled_time)
    /// time, [pressure](Usage::pressure_time), [memory](Quantity::CgroupMemory) and memory limit, as
    /// far as the kernel keeps them. It counts no processes.
    ///
    /// A slice is here only if it has the time of units that have been removed, which is its
    /// [`exited_children_time`](Usage::exited_children_time).
    pub fn each_unit(&self) -> impl Iterator<Item = Usage> + '_ {
        self.detail.units.0.iter().map(|(name, unit)| self.part_of_unit(name, unit))
    }

    /// For one of [`each_unit`](Usage::each_unit): the directory of its cgroup.
    pub fn cgroup(&self) -> Option<&Path> {
        self.detail.cgroup.as_deref()
    }

    /// For one of [`each_unit`](Usage::each_unit), on cgroup version 2: the part of the window in
    /// which some of its threads waited for a CPU, be it for a quota or for other work.
    pub fn pressure_time(&self) -> Option<Duration> {
        self.detail.pressure
    }

    fn part_of_unit(&self, name: &Arc<str>, unit: &UnitUse) -> Usage {
        let mut detail = Detail {
            name: Some(Arc::clone(name)),
            cgroup: Some(Arc::clone(&unit.directory)),
            limit: unit.limits.cpu,
            held_back: Some(Box::new(HeldBack {
                throttled: unit.throttled,
                ..HeldBack::default()
            })),
            pressure: unit.pressure,
            lifetime_cpu: unit.lifetime_cpu,
            exited_children: unit.is_slice.then_some(unit.cpu.total()),
            ..Detail::default()
        };
        detail.quantities.set(Quantity::CgroupMemory, unit.memory_bytes);
        detail.quantities.set(Quantity::MemoryLimit, unit.limits.memory_bytes);
        let part = Usage {
            cpu: if unit.is_slice { CpuTime::ZERO } else { unit.cpu },
            extra_uncertainty: unit.extra_uncertainty,
            incomplete: unit.may_lack_time.then_some(Incomplete::KernelTotalLost),
            reason: None,
            is_restart: false,
            processes: 0,
            by: By::None,
            detail,
            ..*self
        };
        part.with_reason()
    }

    fn part(&self, listed: &Listed, share: Share) -> Usage {
        let Share {
            cpu,
            lifetime_cpu,
            extra_uncertainty,
            incomplete,
            rss_bytes,
            threads,
            processes,
            exited_children,
        } = share;
        let (pid, name) = (Some(listed.pid), Some(listed.name.clone()));
        let memory = Memory { rss_bytes, ..Memory::default() };
        let identity = listed.identity.clone();
        let detail = Detail { pid, name, memory, identity, exited_children, ..Detail::default() };
        let detail =
            Detail { parent_pid: listed.parent_pid, lifetime_cpu: Some(lifetime_cpu), ..detail };
        let step = self.precision.step / self.processes.max(1) * processes;
        let precision = Precision { step, ..self.precision };
        let part = Usage {
            cpu,
            precision,
            extra_uncertainty,
            incomplete,
            threads,
            processes,
            detail,
            reason: None,
            is_restart: false,
            is_new: listed.is_new,
            by: By::None,
            ..*self
        };
        part.with_reason()
    }
}
