//! The units of a reading: their accounts, and their limits.

use crate::decode::cgroup_owner::container_label;
use crate::error::Result;
use crate::meter::Detail;
use crate::model::units::{UnitLimits, UnitUse, Units};
use crate::sys::{System, UnitAccounts};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// Limits seldom change, and finding them costs more than many readings of a unit.
const LIFE_WHILE_BUSY: Duration = Duration::from_secs(2);
const LIFE_WHILE_IDLE: Duration = Duration::from_secs(60);
/// A unit is busy once it has used this much since its last survey. Surveys thus cost a tiny part
/// of what the units themselves use, however many there are.
const LEAST_WHILE_BUSY: Duration = Duration::from_millis(100);
/// A survey reads several files for each process that it asks.
const MOST_SURVEYED: usize = 16;

pub(in crate::meter) struct UnitReader {
    system: &'static dyn System,
    /// One for each cgroup of the target.
    accounts: Vec<Box<dyn UnitAccounts>>,
    /// What the units have used since the last reading.
    units: Units,
    surveys: HashMap<Arc<str>, Survey>,
}

impl UnitReader {
    pub fn new(system: &'static dyn System, accounts: Vec<Box<dyn UnitAccounts>>) -> UnitReader {
        UnitReader { system, accounts, units: Units::default(), surveys: HashMap::new() }
    }

    /// Reads the accounts, and shows `note` what each unit has used since the last call.
    pub fn read(&mut self, mut note: impl FnMut(&UnitUse)) -> Result<()> {
        let mut latest = Units::default();
        for accounts in &mut self.accounts {
            accounts.read(&mut latest)?;
        }
        latest.0.values().for_each(&mut note);
        self.units = std::mem::take(&mut self.units).followed_by(latest);
        Ok(())
    }

    /// Ends a window in which the whole target used `cpu`.
    pub fn finish(&mut self, cpu: Duration, detail: &mut Detail) {
        let units = std::mem::take(&mut self.units).0;
        self.surveys.retain(|name, _| units.contains_key(name));
        let now = self.system.now();
        for (mut name, mut unit) in units {
            if !unit.is_slice {
                let survey = self.surveys.entry(Arc::clone(&name)).or_default();
                if survey.is_due(&unit, now) {
                    let limits = survey_limits(self.system, &unit).unwrap_or_default();
                    *survey =
                        Survey { limits, made: Some((now, unit.layout)), used: Duration::ZERO };
                }
                unit.limits = survey.limits;
            }
            if let Some(cgroup) = &unit.container {
                name = container_label(cgroup, self.system.container_name(cgroup)).into();
            }
            detail.units.add(name, unit);
        }
        detail.rows = detail.units.rows(cpu);
    }
}

#[derive(Default)]
struct Survey {
    limits: UnitLimits,
    /// When it was made, and the unit's layout then.
    made: Option<(Duration, u64)>,
    /// What the unit has used since.
    used: Duration,
}

impl Survey {
    fn is_due(&mut self, unit: &UnitUse, now: Duration) -> bool {
        let Some((made_at, layout)) = self.made else { return true };
        self.used += unit.cpu.total();
        // A survey walks all the cgroups below the unit, and those of a whole machine are too many.
        let is_busy = self.used >= LEAST_WHILE_BUSY && !unit.has_units_below;
        let life = if is_busy { LIFE_WHILE_BUSY } else { LIFE_WHILE_IDLE };
        layout != unit.layout || now.saturating_sub(made_at) >= life
    }
}

/// Opens the unit as a target, so that it has the same limits in a list as it has by itself.
fn survey_limits(system: &dyn System, unit: &UnitUse) -> Result<UnitLimits> {
    let (mut group, mut limits) = system.cgroup(&unit.directory)?;
    let mut members = group.members()?;
    members.truncate(MOST_SURVEYED);
    let cpu = limits.survey(&members);
    Ok(UnitLimits {
        cpu: if limits.is_quota_unknown() { Default::default() } else { cpu },
        memory_bytes: limits.memory_account().and_then(|account| account.limit_bytes),
    })
}
