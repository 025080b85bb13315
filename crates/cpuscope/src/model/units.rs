//! What each systemd unit or container used, by the accounts of its cgroup.

use super::cpu_time::CpuTime;
use super::row_book::{Gain, GainKind, RowBook};
use super::rows::Row;
use super::why::{Limit, sum_of_known};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// One unit, container or other cgroup in one window, without the units that are nested in it.
#[derive(Clone, Debug)]
pub(crate) struct UnitUse {
    pub directory: Arc<Path>,
    /// The name of its cgroup, if it is a container.
    pub container: Option<Arc<str>>,
    /// A slice has no processes, so its time is that of units that have been removed from it.
    pub is_slice: bool,
    pub has_units_below: bool,
    /// A number that changes when the unit gets a new cgroup, or makes one within itself. Its limits
    /// may be others then.
    pub layout: u64,
    pub cpu: CpuTime,
    /// Its cgroup is new, and an earlier one of its name may have taken time with it.
    pub may_lack_time: bool,
    pub extra_uncertainty: Duration,
    pub lifetime_cpu: Option<Duration>,
    pub throttled: Option<Duration>,
    pub pressure: Option<Duration>,
    pub memory_bytes: Option<u64>,
    pub limits: UnitLimits,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UnitLimits {
    pub cpu: Limit,
    pub memory_bytes: Option<u64>,
}

/// The units of one window, by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Units(pub BTreeMap<Arc<str>, UnitUse>);

impl Units {
    /// Adds a unit. If its name is here already, the times add up and the rest is replaced.
    pub fn add(&mut self, name: Arc<str>, mut unit: UnitUse) {
        if let Some(earlier) = self.0.get(&name) {
            unit.cpu += earlier.cpu;
            unit.may_lack_time |= earlier.may_lack_time;
            unit.extra_uncertainty += earlier.extra_uncertainty;
            unit.throttled = sum_of_known(earlier.throttled, unit.throttled);
            unit.pressure = sum_of_known(earlier.pressure, unit.pressure);
        }
        self.0.insert(name, unit);
    }

    pub fn followed_by(mut self, later: Units) -> Units {
        if self.0.is_empty() {
            return later;
        }
        // A unit that `later` lacks has ended, and holds no memory.
        for unit in self.0.values_mut() {
            unit.memory_bytes = None;
        }
        for (name, unit) in later.0 {
            self.add(name, unit);
        }
        self
    }

    /// Rows that add up to `cpu`, the total of the window.
    pub fn rows(&self, cpu: Duration) -> Vec<Row> {
        let mut book = RowBook::default();
        for (name, unit) in &self.0 {
            let kind = if unit.is_slice { GainKind::Children } else { GainKind::Measured };
            let gain = Gain::measured(0, Arc::clone(name), unit.cpu.total(), false);
            book.add_program(Gain { kind, ..gain });
        }
        book.take(cpu)
    }
}
