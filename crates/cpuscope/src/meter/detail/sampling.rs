//! When to look at threads between readings, and what that may cost.
//!
//! A *sample* reads the states of the threads that have run lately. A *scan* reads the times of
//! threads, to find those that are new or have woken. Each has a budget, and comes less often
//! when it costs more.

use crate::model::budget::{Budget, Jitter};
use std::time::Duration;

/// The share of a core for samples and readings together. Readings cannot be put off, so samples
/// get what they leave, but no less than the least share.
const SHARE: f64 = 0.0055;
/// A question is often asked for only a few seconds, so samples get twice their share at first.
const FIRST_SECONDS: Duration = Duration::from_secs(3);
const LEAST_SAMPLE_SHARE: f64 = 0.002;
const SCAN_SHARE: f64 = 0.001;
/// The first scans find all the busy threads, so they may cost this much more.
const SCAN_SAVINGS: Duration = Duration::from_millis(3);
/// What it costs to sleep and wake, which is not in the measured cost of a sample.
const WAKE_COST: Duration = Duration::from_micros(40);

const SHORTEST_SLOT: Duration = Duration::from_millis(5);
const SLOT_WHILE_DORMANT: Duration = Duration::from_millis(100);
const SHORTEST_SCAN_GAP: Duration = Duration::from_millis(25);
/// At first no thread is known to have run, which does not yet show that they are dormant.
const WARM_UP: Duration = Duration::from_millis(250);

pub(super) struct Sampling {
    began_at: Duration,
    jitter: Jitter,
    /// The running mean of what a sample costs.
    sample_cost: Duration,
    sample_share: f64,
    scans: Budget,
    next_scan: Duration,
}

impl Sampling {
    pub fn new(now: Duration) -> Sampling {
        Sampling {
            began_at: now,
            jitter: Jitter::new(now, SHORTEST_SLOT),
            sample_cost: Duration::ZERO,
            sample_share: SHARE,
            scans: Budget::new(SCAN_SHARE, SCAN_SAVINGS),
            next_scan: now,
        }
    }

    pub fn next_sample(&self) -> Duration {
        self.jitter.moment()
    }

    /// The time that the next sample stands for.
    pub fn weight(&self) -> Duration {
        self.jitter.slot()
    }

    pub fn is_scan_due(&self, now: Duration) -> bool {
        now >= self.next_scan && self.scans.allows(now)
    }

    pub fn note_scan(&mut self, now: Duration, cost: Duration) {
        self.scans.spend(cost, now);
        self.next_scan = now + SHORTEST_SCAN_GAP;
    }

    /// `elapsed` is the window that the reading ended, which is zero for a baseline.
    pub fn note_reading(&mut self, cost: Duration, elapsed: Duration) {
        if !elapsed.is_zero() {
            self.sample_share = (SHARE - cost.div_duration_f64(elapsed)).max(LEAST_SAMPLE_SHARE);
        }
    }

    pub fn note_sample(&mut self, now: Duration, cost: Duration, all_dormant: bool) {
        self.sample_cost = (self.sample_cost * 3 + cost) / 4;
        let shortest = if !all_dormant {
            SHORTEST_SLOT
        } else if now.saturating_sub(self.began_at) < WARM_UP {
            SHORTEST_SCAN_GAP
        } else {
            SLOT_WHILE_DORMANT
        };
        let is_early = now.saturating_sub(self.began_at) < FIRST_SECONDS;
        let share = if is_early { 2.0 * self.sample_share } else { self.sample_share };
        let affordable = (self.sample_cost + WAKE_COST).div_f64(share);
        self.jitter.next_slot(now, affordable.max(shortest));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ms;

    #[test]
    fn the_cost_is_the_same_share_of_a_core_however_many_threads_there_are() {
        for cost in [100, 2_000, 70_000].map(Duration::from_micros) {
            let mut sampling = Sampling::new(ms(0));
            let mut spent = ms(0);
            while sampling.next_sample() < ms(1_000_000) {
                let now = sampling.next_sample();
                if sampling.is_scan_due(now) {
                    sampling.note_scan(now, cost);
                    spent += cost;
                }
                sampling.note_sample(now, cost, false);
                spent += cost + WAKE_COST;
            }
            assert!((ms(6_000)..ms(7_000)).contains(&spent), "{cost:?}: {spent:?}");
        }
    }
}
