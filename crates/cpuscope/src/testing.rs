//! Small things that unit tests share.

use crate::model::cpu_time::CpuTime;
use proptest::test_runner::{Config, RngSeed};
use std::time::Duration;

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// User and system time, in milliseconds.
pub(crate) const fn cpu(user: u64, system: u64) -> CpuTime {
    CpuTime { user: ms(user), system: ms(system) }
}

/// The same cases on every run, unless `PROPTEST_RNG_SEED` asks for others.
pub(crate) fn seeded(cases: u32) -> Config {
    let mut config = Config { cases, failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x6370_7573);
    }
    config
}
