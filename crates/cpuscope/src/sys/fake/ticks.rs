//! Windows' accounting in the model kernel: times that are sampled at ticks, and counts of cycles.
//! The charges go through the real calibration and the real `CycleClock`.

use crate::Source;
use crate::decode::windows::{CLOCK_TICK, CYCLES_PRECISION, times_precision};
use crate::decode::windows_cycles::{Calibration, Charge, CycleClock, Stamp};
use crate::model::cpu_time::CpuTime;
use crate::model::formula::Precision;
use crate::model::process::ProcessInfo;
use std::time::Duration;

const CYCLES_PER_NANOSECOND: u64 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Charged {
    /// It is woken by each tick, and is asleep again before the next.
    pub dodges_ticks: bool,
    charge: Charge,
    clock: CycleClock,
}

pub(crate) struct Ticks {
    /// The source that the counters were opened with.
    pub source: Source,
    pub counts_cycles: bool,
    pub has_invariant_tsc: bool,
    calibration: Calibration,
    random: u64,
}

impl Ticks {
    pub fn new(now: Duration) -> Ticks {
        let mut calibration = Calibration::new();
        calibration.rate(|| stamp(now / 2));
        let source = Source::Auto;
        Ticks { source, counts_cycles: true, has_invariant_tsc: true, calibration, random: 1 }
    }

    /// Charges a burst that starts at a random point between two ticks. Returns the sampled time.
    pub fn charge(&mut self, process: &mut Charged, burst: CpuTime) -> CpuTime {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let phase = u128::from(self.random >> 32) % CLOCK_TICK.as_nanos();
        let mut ticks = (phase + burst.total().as_nanos()) / CLOCK_TICK.as_nanos();
        if process.dodges_ticks {
            ticks = 0;
        }
        let sampled = CpuTime::split(CLOCK_TICK * ticks as u32, burst);
        process.charge.sampled += sampled;
        if self.counts_cycles {
            process.charge.cycles += burst.total().as_nanos() as u64 * CYCLES_PER_NANOSECOND;
        }
        sampled
    }

    /// Replaces the true time in `info` with what a counter can know of it.
    pub fn blur(&mut self, process: &mut Charged, info: &mut ProcessInfo, now: Duration) {
        let rate = self.calibration.rate(|| stamp(now)).filter(|_| self.has_invariant_tsc);
        process.clock.advance(process.charge, rate);
        if self.source == Source::Cycles {
            info.own = process.clock.counted_times().unwrap();
        } else {
            info.own = process.clock.witnessed_times();
            info.cycle_ns = process.clock.cycle_time().as_nanos() as u64;
        }
    }

    pub fn precision(&self) -> Precision {
        match self.source {
            Source::Cycles => CYCLES_PRECISION,
            _ => times_precision(false, self.counts_cycles),
        }
    }
}

fn stamp(now: Duration) -> Stamp {
    Stamp { tsc: now.as_nanos() as u64 * CYCLES_PER_NANOSECOND, now, time_asleep: Duration::ZERO }
}
