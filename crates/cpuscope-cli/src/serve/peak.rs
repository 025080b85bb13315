//! The highest of the recent values.

use std::collections::VecDeque;
use std::time::Instant;

/// Holds, each with its expiry, only the values that are higher than all later ones. So they fall
/// from front to back, and the front is the highest.
#[derive(Debug, Default)]
pub struct Peak(VecDeque<(Instant, f64)>);

impl Peak {
    /// Adds a value that counts until `expiry`, which is no sooner than that of any before it.
    pub fn add(&mut self, value: f64, expiry: Instant) {
        while self.0.back().is_some_and(|&(_, earlier)| earlier <= value) {
            self.0.pop_back();
        }
        self.0.push_back((expiry, value));
    }

    pub fn expire(&mut self, now: Instant) {
        while self.0.front().is_some_and(|&(expiry, _)| expiry <= now) {
            self.0.pop_front();
        }
    }

    pub fn highest(&self) -> Option<f64> {
        self.0.front().map(|&(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::time::Duration;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn it_is_the_highest_that_has_not_expired(
            values in prop::collection::vec(prop::option::of(0..9u8), 0..50), life in 1..9usize,
        ) {
            let (start, mut peak) = (Instant::now(), Peak::default());
            let at = |second: usize| start + Duration::from_secs(second as u64);
            for (now, value) in values.iter().enumerate() {
                if let Some(value) = *value {
                    peak.add(value.into(), at(now + life));
                }
                peak.expire(at(now));
                let highest = values[..=now].iter().rev().take(life).flatten().max();
                prop_assert_eq!(peak.highest(), highest.map(|&value| f64::from(value)));
            }
        }
    }
}
