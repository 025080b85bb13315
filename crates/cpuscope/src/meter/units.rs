//! The meter of the whole machine by unit. It reads only cgroups, and never looks at a process.

use super::detail::UnitReader;
use super::{Detail, Meter, Purpose, Totals};
use crate::Source;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::sys::{ExitHandle, System};
use std::time::Duration;

struct EveryUnit {
    units: UnitReader,
    totals: Totals,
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
    Ok(Box::new(EveryUnit { units: UnitReader::new(system, vec![accounts]), totals }))
}

impl Meter for EveryUnit {
    fn read(&mut self, _: Duration, _: Purpose) -> Result<Totals> {
        self.units.read(|unit| {
            self.totals.cpu += unit.cpu;
            self.totals.extra_uncertainty += unit.extra_uncertainty;
        })?;
        Ok(self.totals)
    }

    fn take_detail(&mut self, cpu: Duration, _: Duration) -> Detail {
        let mut detail = Detail::default();
        self.units.finish(cpu, &mut detail);
        detail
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
