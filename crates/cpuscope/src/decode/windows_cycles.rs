//! A process's time, from the two accounts that Windows keeps of it.
//!
//! At each clock tick, Windows charges the whole tick to whichever thread is running. That misses a
//! program that is woken by a tick and sleeps again before the next. Windows also counts the cycles
//! that each thread runs for. Those are exact, but they are a time only where they come from a
//! time-stamp counter (TSC) that runs at one fixed rate.

use crate::Source;
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::formula::{Precision, Update};
use std::ops::AddAssign;
use std::time::Duration;

/// The usual time between two clock interrupts.
pub(crate) const CLOCK_TICK: Duration = Duration::from_micros(15_625);

/// Whether CPUID promises an invariant TSC, given its highest extended leaf and a way to read
/// EDX of the power-management leaf.
pub(crate) fn is_invariant(highest_leaf: u32, edx_of: impl FnOnce(u32) -> u32) -> bool {
    const POWER_LEAF: u32 = 0x8000_0007;
    highest_leaf >= POWER_LEAF && edx_of(POWER_LEAF) & (1 << 8) != 0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CycleRate {
    per_second: u64,
}

impl CycleRate {
    const SLOWEST: CycleRate = CycleRate { per_second: 100_000_000 };
    /// No CPU is this fast, so at this rate cycles give the least time that they can have taken.
    const FASTEST: CycleRate = CycleRate { per_second: 8_000_000_000 };

    /// It is rounded up, so that one cycle is more than none.
    fn time(self, cycles: u64) -> Duration {
        let nanos = (u128::from(cycles) * 1_000_000_000).div_ceil(self.per_second.into());
        Duration::from_nanos_u128(nanos)
    }

    fn cycles(self, time: Duration) -> u64 {
        (time.as_nanos().saturating_mul(self.per_second.into()) / 1_000_000_000) as u64
    }
}

/// The TSC and the clocks, read together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub tsc: u64,
    pub now: Duration,
    pub time_asleep: Duration,
}

/// Finds the rate of the TSC from two stamps. The first window of a counter lies between them, so
/// the rate is known by the time that there are cycles to convert.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Calibration {
    first: Option<Stamp>,
    rate: Option<CycleRate>,
    is_done: bool,
}

impl Calibration {
    /// A stamp is good to about a microsecond. This gives a thousandth, and `LONGEST` a millionth.
    pub const SHORTEST: Duration = Duration::from_millis(1);
    const LONGEST: Duration = Duration::from_secs(1);

    pub const fn new() -> Calibration {
        Calibration { first: None, rate: None, is_done: false }
    }

    /// The best rate so far. `stamp` is not called once that is good enough.
    pub fn rate(&mut self, stamp: impl FnOnce() -> Stamp) -> Option<CycleRate> {
        /// The time asleep jitters by up to a clock tick.
        const JITTER: Duration = Duration::from_millis(100);
        if self.is_done {
            return self.rate;
        }
        let last = stamp();
        let first = *self.first.get_or_insert(last);
        // While the machine sleeps, the TSC may run on or start again.
        if last.time_asleep > first.time_asleep + JITTER || last.tsc < first.tsc {
            self.first = Some(last);
            return self.rate;
        }
        let elapsed = last.now.saturating_sub(first.now);
        if elapsed >= Calibration::SHORTEST {
            let per_second = u128::from(last.tsc - first.tsc) * 1_000_000_000 / elapsed.as_nanos();
            let believable = CycleRate::SLOWEST.per_second..=CycleRate::FASTEST.per_second;
            match u64::try_from(per_second).ok().filter(|it| believable.contains(it)) {
                Some(per_second) => {
                    self.rate = Some(CycleRate { per_second });
                    self.is_done = elapsed >= Calibration::LONGEST;
                }
                None => self.first = Some(last),
            }
        }
        self.rate
    }
}

/// The account that gives the time. The other one is a check on it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Account {
    Cycles { rate: CycleRate, cpus: u32 },
    Ticks { rate: Option<CycleRate> },
}

impl Account {
    pub fn choose(source: Source, rate: Option<CycleRate>, cpus: u32) -> Account {
        match (source, rate) {
            (Source::Auto | Source::Cycles, Some(rate)) => Account::Cycles { rate, cpus },
            _ => Account::Ticks { rate },
        }
    }

    pub fn precision(self) -> Precision {
        let update = match self {
            Account::Cycles { .. } => Update::Counted,
            Account::Ticks { .. } => Update::Sampled,
        };
        Precision { lag: CLOCK_TICK, step: Duration::ZERO, update }
    }
}

/// All that Windows has charged to a process.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Charge {
    pub sampled: CpuTime,
    pub cycles: u64,
    /// How many threads it has now. Only the snapshot tells that.
    pub threads: Option<u32>,
}

impl AddAssign for Charge {
    fn add_assign(&mut self, other: Charge) {
        self.sampled += other.sampled;
        self.cycles = self.cycles.saturating_add(other.cycles);
    }
}

/// The recent work of a process by two accounts, in ticks. Chance evens out only over many readings.
#[derive(Clone, Copy, Debug, Default)]
struct Stretch {
    by_account: f64,
    by_check: f64,
}

impl Stretch {
    /// Adds some work, and returns whether the check now shows more time than chance explains.
    /// One tick may have hit `at_once` threads together, which makes chance that much wider.
    fn is_short_with(&mut self, by_account: Duration, by_check: Duration, at_once: u32) -> bool {
        /// This is asked at each reading, so it takes many standard deviations.
        const DEVIATIONS: f64 = 4.0;
        /// Older work fades out beyond this many ticks. Chance then explains a fifth of the time,
        /// which also allows for interrupts, which the two accounts book differently.
        const LONGEST: f64 = 400.0;

        let at_once = f64::from(at_once.max(1));
        self.by_account += by_account.div_duration_f64(CLOCK_TICK);
        self.by_check += by_check.div_duration_f64(CLOCK_TICK);
        let length = self.by_account.max(self.by_check);
        if length > LONGEST * at_once {
            let kept = LONGEST * at_once / length;
            self.by_account *= kept;
            self.by_check *= kept;
        }
        self.by_check - self.by_account > DEVIATIONS * (self.by_check * at_once).sqrt()
    }
}

/// The time of one process, from its successive charges. The rate improves as it goes, so the
/// cycles of each step are converted once, at the rate that was known then.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ProcessClock {
    latest: Charge,
    most_threads: Option<u32>,
    stretch: Stretch,
    is_disputed: bool,
    /// The sum of the steps, each by the account that was believed at the time.
    believed: Duration,
    total: Duration,
}

impl ProcessClock {
    pub fn advance(&mut self, charge: Charge, account: Account) {
        // A charge can be lower than the last. A snapshot can be older than a read through a handle,
        // and the cycles of a job's member can replace a whole tick that stood in for them.
        let by_ticks = charge.sampled.total().saturating_sub(self.latest.sampled.total());
        if !by_ticks.is_zero() {
            self.latest.sampled = charge.sampled;
        }
        let cycles = charge.cycles.saturating_sub(self.latest.cycles);
        self.latest.cycles += cycles;
        self.most_threads = self.most_threads.max(charge.threads);

        // Each account is doubted only if the other shows more time. Cycles that are ahead of the
        // ticks are what work between the ticks looks like.
        let mut mark = Duration::ZERO;
        let step = match account {
            Account::Cycles { rate, cpus } => {
                let at_once = self.most_threads.unwrap_or(cpus).min(cpus);
                self.is_disputed = self.stretch.is_short_with(rate.time(cycles), by_ticks, at_once);
                if self.is_disputed { by_ticks } else { rate.time(cycles) }
            }
            Account::Ticks { rate } => {
                // Ticks that miss many threads at once lose that time, by chance or not.
                let by_cycles = rate.unwrap_or(CycleRate::FASTEST).time(cycles);
                self.is_disputed = self.stretch.is_short_with(by_ticks, by_cycles, 1);
                // Many processes have been charged the same number of ticks. Less than a microsecond
                // more keeps one that takes over a PID from looking like its former holder at rest.
                mark = Duration::from_nanos(self.latest.cycles % 1000);
                by_ticks
            }
        };
        self.believed = self.believed.saturating_add(step);
        // The total may stand still only if the process has not run, even when no tick hit it.
        // Later ticks make up for what is counted ahead in this way.
        let at_least = self.total.saturating_add(CycleRate::FASTEST.time(cycles));
        self.total = at_least.max(self.believed.saturating_add(mark));
    }

    /// Takes a whole job for one process. Windows gives only a job's ticks, so its cycles are those
    /// of the `members` that we could read, and the ticks of any others stand in for theirs.
    pub fn advance_job(&mut self, sampled_in_job: CpuTime, mut members: Charge, account: Account) {
        let others = sampled_in_job.less(members.sampled);
        let cycles = match account {
            Account::Cycles { rate, .. } => rate.cycles(others.total()),
            Account::Ticks { .. } => 0,
        };
        members += Charge { sampled: others, cycles, threads: None };
        self.advance(members, account);
    }

    /// Only the ticks tell user time from system time.
    pub fn times(&self) -> Times {
        Times { total: self.total, weights: self.latest.sampled }
    }

    /// Whether the latest step is by the ticks, and the cycles disagree with them beyond chance.
    pub fn is_disputed(&self) -> bool {
        self.is_disputed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu, ms, seeded};
    use proptest::prelude::*;

    const RATE: Option<CycleRate> = Some(CycleRate { per_second: 3_000_000_000 });

    fn stamp(tsc: u64, now: Duration) -> impl FnOnce() -> Stamp {
        move || Stamp { tsc, now, time_asleep: Duration::ZERO }
    }

    const CYCLES: Account = Account::Cycles { rate: RATE.unwrap(), cpus: 4 };

    fn charged(sampled: CpuTime, cycles: u64, account: Account) -> ProcessClock {
        let mut clock = ProcessClock::default();
        clock.advance(Charge { sampled, cycles, threads: None }, account);
        clock
    }

    #[test]
    fn the_invariant_bit_counts_only_if_its_leaf_exists() {
        assert!(is_invariant(0x8000_0008, |_| 0x100));
        assert!(!is_invariant(0x8000_0008, |_| !0x100));
        assert!(!is_invariant(0x8000_0004, |_| 0x100));
    }

    #[test]
    fn cycles_give_the_total_and_ticks_the_split() {
        let clock = charged(cpu(47, 15), 4_500_000_000, CYCLES);
        assert_eq!(clock.times(), Times { total: ms(1500), weights: cpu(47, 15) });
        assert!(!clock.is_disputed());
    }

    #[test]
    fn one_tick_that_hits_a_burst_on_every_cpu_is_chance() {
        let account = Account::choose(Source::Auto, RATE, 128);
        let clock = charged(cpu(2000, 0), 128 * 3_000_000, account);
        assert_eq!((clock.times().total, clock.is_disputed()), (ms(128), false));
    }

    #[test]
    fn hours_of_agreement_do_not_hide_that_the_cycles_have_stopped() {
        let mut clock = charged(cpu(36_000_000, 0), 36_000 * 3_000_000_000, CYCLES);
        assert!(!clock.is_disputed());
        clock.advance(Charge { sampled: cpu(36_010_000, 0), ..clock.latest }, CYCLES);
        assert_eq!((clock.times().total, clock.is_disputed()), (ms(36_010_000), true));
    }

    #[test]
    fn time_that_cycles_proved_is_not_counted_again_when_a_tick_comes() {
        let ticks = Account::Ticks { rate: None };
        let mut clock = charged(cpu(0, 0), 8_000_000, ticks);
        assert_eq!(clock.times().total, ms(1));
        clock.advance(Charge { sampled: cpu(16, 0), cycles: 16_000_000, threads: None }, ticks);
        assert_eq!(clock.times().total, ms(16));
    }

    #[test]
    fn a_moment_or_a_stuck_counter_gives_no_rate() {
        let mut calibration = Calibration::new();
        assert_eq!(calibration.rate(stamp(0, ms(5))), None);
        assert_eq!(calibration.rate(stamp(3000, ms(5) + Duration::from_micros(1))), None);
        assert_eq!(calibration.rate(stamp(3000, ms(500))), None);
    }

    #[test]
    fn a_sleep_of_the_machine_does_not_change_the_rate() {
        let mut calibration = Calibration::new();
        calibration.rate(stamp(0, ms(0)));
        assert_eq!(calibration.rate(stamp(30_000_000, ms(10))), RATE);
        let woken = |tsc, now| move || Stamp { tsc, now, time_asleep: ms(500) };
        assert_eq!(calibration.rate(woken(3_000_000_000, ms(500))), RATE);
        assert_eq!(calibration.rate(woken(6_000_000_000, ms(1500))), RATE);
        assert_eq!(calibration.rate(|| unreachable!("a second is enough")), RATE);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_true_rate_is_found(mhz in 200u64..8000, window in 1u64..2000, seconds in 0u64..1 << 30) {
            let per_ms = mhz * 1000;
            let mut calibration = Calibration::new();
            calibration.rate(stamp(77, ms(3)));
            let rate = calibration.rate(stamp(77 + per_ms * window, ms(3 + window)));
            prop_assert_eq!(rate.unwrap().time(per_ms * 1000 * seconds), Duration::from_secs(seconds));
        }

        #[test]
        fn a_total_grows_exactly_when_the_process_runs(
            steps in prop::collection::vec((0u64..3, 0u64..5000), 1..20),
            has_rate: bool,
        ) {
            let (mut clock, mut charge) = (ProcessClock::default(), Charge::default());
            for (ticks, cycles) in steps {
                let before = clock.times().total;
                if ticks > 0 {
                    charge.cycles += cycles + 1;
                    charge.sampled += cpu(16 * (ticks - 1), 0);
                }
                clock.advance(charge, Account::choose(Source::Auto, RATE.filter(|_| has_rate), 4));
                prop_assert_eq!(clock.times().total > before, ticks > 0);
            }
        }
    }
}
