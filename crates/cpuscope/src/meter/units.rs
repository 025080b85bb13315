//! The meter of the whole machine by unit. It reads only cgroups, and never looks at a process.

use super::{Detail, Meter, Purpose, Totals};
use crate::Source;
use crate::error::{Error, Result};
use crate::model::units::Units;
use crate::options::Options;
use crate::sys::{ExitHandle, System, UnitAccounts};
use std::time::Duration;

struct EveryUnit {
    accounts: Box<dyn UnitAccounts>,
    totals: Totals,
    /// What the units have used since the last reading.
    units: Units,
}

pub(super) fn open(system: &'static dyn System, options: Options) -> Result<Box<dyn Meter>> {
    if !matches!(options.source, Source::Auto | Source::Cgroup) {
        return Err(Error::invalid(format!(
            "units keep their own accounts, which source {} cannot read; use auto",
            options.source
        )));
    }
    let accounts = system.unit_accounts(None)?;
    let precision = accounts.precision();
    let totals =
        Totals { source: Source::Cgroup, precision, threads: u32::MAX, ..Totals::default() };
    Ok(Box::new(EveryUnit { accounts, totals, units: Units::default() }))
}

impl Meter for EveryUnit {
    fn read(&mut self, _: Duration, _: Purpose) -> Result<Totals> {
        let latest = self.accounts.read()?;
        for unit in latest.0.values() {
            self.totals.cpu += unit.cpu;
            self.totals.extra_uncertainty += unit.extra_uncertainty;
        }
        self.units = std::mem::take(&mut self.units).followed_by(latest);
        Ok(self.totals)
    }

    fn take_detail(&mut self, cpu: Duration, _: Duration) -> Detail {
        let units = std::mem::take(&mut self.units);
        Detail { rows: units.rows(cpu), units, ..Detail::default() }
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        None
    }

    fn poll_every(&self) -> Option<Duration> {
        None
    }

    fn next_state_sample(&self) -> Option<Duration> {
        None
    }

    fn sample_states(&mut self) {}
}
