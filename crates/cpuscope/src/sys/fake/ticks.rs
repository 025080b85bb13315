//! Windows' accounting in the model kernel: times that are sampled at ticks, and counts of cycles.
//! The charges go through the real calibration and the real `ProcessClock`.

use super::world::Proc;
use crate::Source;
use crate::decode::windows_cycles::{
    Account, CLOCK_TICK, Calibration, Charge, CycleRate, ProcessClock, Stamp,
};
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::formula::Precision;
use crate::model::process::{ProcessId, ProcessInfo};
use std::collections::HashMap;
use std::time::Duration;

const TSC_PER_NANOSECOND: u64 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Charged {
    /// It is woken by each tick, and is asleep again before the next.
    pub dodges_ticks: bool,
    charge: Charge,
    clock: ProcessClock,
}

pub(crate) struct Ticks {
    /// The source that the counters were opened with.
    pub source: Source,
    /// `None` on a machine without an invariant time-stamp counter.
    pub rate: Option<CycleRate>,
    /// How fast cycles are really counted. Windows does not promise that this is the TSC's rate.
    pub cycles_per_nanosecond: u64,
    /// The job does not announce its members, so only its own ticks show their time.
    pub loses_announcements: bool,
    /// False stands for reads through a handle, which does not tell how many threads there are.
    pub tells_threads: bool,
    pub job: ProcessClock,
    job_members: HashMap<ProcessId, Charge>,
    cpus: u32,
    random: u64,
}

impl Ticks {
    pub fn new(cpus: u32) -> Ticks {
        let mut calibration = Calibration::new();
        calibration.rate(|| stamp(Duration::ZERO));
        Ticks {
            source: Source::Auto,
            rate: calibration.rate(|| stamp(Calibration::SHORTEST)),
            cycles_per_nanosecond: TSC_PER_NANOSECOND,
            loses_announcements: false,
            tells_threads: true,
            job: ProcessClock::default(),
            job_members: HashMap::new(),
            cpus,
            random: 1,
        }
    }

    /// Charges a burst that starts at a random point between two ticks. Returns the sampled time.
    pub fn charge(&mut self, process: &mut Proc, burst: CpuTime) -> CpuTime {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let phase = u128::from(self.random >> 32) % CLOCK_TICK.as_nanos();
        let mut ticks = (phase + burst.total().as_nanos()) / CLOCK_TICK.as_nanos();
        if process.charged.dodges_ticks {
            ticks = 0;
        }
        let sampled = CpuTime::split(CLOCK_TICK * ticks as u32, burst);
        let charge = &mut process.charged.charge;
        charge.sampled += sampled;
        charge.cycles += burst.total().as_nanos() as u64 * self.cycles_per_nanosecond;
        if process.in_group && !self.loses_announcements {
            self.job_members.insert(process.info.id, *charge);
        }
        sampled
    }

    pub fn account(&self, source: Source) -> Account {
        Account::choose(source, self.rate, self.cpus)
    }

    /// Replaces the true time in `info` with what a counter can know of it.
    pub fn blur(&self, process: &mut Charged, info: &mut ProcessInfo) {
        process.charge.threads = self.tells_threads.then_some(info.threads);
        process.clock.advance(process.charge, self.account(self.source));
        info.own = process.clock.times();
        info.is_time_disputed = process.clock.is_disputed();
    }

    pub fn job_times(&mut self, sampled_in_job: CpuTime) -> Times {
        let mut members = Charge::default();
        for &charge in self.job_members.values() {
            members += charge;
        }
        self.job.advance_job(sampled_in_job, members, self.account(Source::Auto));
        self.job.times()
    }

    pub fn precision(&self) -> Precision {
        self.account(self.source).precision()
    }
}

fn stamp(now: Duration) -> Stamp {
    Stamp { tsc: now.as_nanos() as u64 * TSC_PER_NANOSECOND, now, time_asleep: Duration::ZERO }
}
