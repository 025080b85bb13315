//! Support for unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Makes a property test try the same cases on every run, unless `PROPTEST_RNG_SEED` is set.
pub fn seeded() -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}
