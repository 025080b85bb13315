//! When to poll a tree between its readings.
//!
//! A process can be named only while it lives. So a tree is polled at every scheduler tick while
//! its processes come and go, less and less often once they stop, and within a budget throughout.

use super::allowance::Allowance;
use std::time::Duration;

/// The time between polls is this many times shorter than the tree has been quiet for.
const BACK_OFF: u32 = 16;

/// A quiet tree that would be polled less often than this is read only at its readings.
const LONGEST_PERIOD: Duration = Duration::from_millis(100);

/// Polling may cost this part of the tree's own CPU time, and this part of one CPU besides.
const SHARE_OF_TREE: f64 = 0.03;
const SHARE_OF_CPU: f64 = 0.002;
const MOST_SAVED: Duration = Duration::from_millis(40);

/// The most that an empty budget stretches the time between polls.
const MOST_SLOWDOWN: u32 = 256;

#[derive(Debug)]
pub(crate) struct PollPlan {
    shortest_period: Duration,
    last_churn: Duration,
    last_round: Duration,
    budget: Allowance,
    slowdown: u32,
}

impl PollPlan {
    pub fn new(shortest_period: Duration, now: Duration) -> PollPlan {
        let budget = Allowance::new(MOST_SAVED);
        PollPlan { shortest_period, last_churn: now, last_round: now, budget, slowdown: 1 }
    }

    /// Takes in that a process was born, has exited or was reaped.
    pub fn note_churn(&mut self, now: Duration) {
        self.last_churn = now;
    }

    /// Takes in a round at `now` that found `used` of new CPU time, and that cost us `cost`.
    pub fn note_round(&mut self, now: Duration, used: Duration, cost: Duration) {
        let stretch = now.saturating_sub(self.last_round);
        let earned = used.mul_f64(SHARE_OF_TREE) + stretch.mul_f64(SHARE_OF_CPU);
        self.last_round = now;
        if self.budget.pay(earned, cost) {
            self.slowdown = (self.slowdown / 2).max(1);
        } else {
            self.slowdown = (self.slowdown * 2).min(MOST_SLOWDOWN);
        }
    }

    /// The time from the latest round to the next poll, if one is worth its cost. While the budget
    /// lasts, it is no more than `at_most`.
    pub fn period(&self, at_most: Option<Duration>) -> Option<Duration> {
        let backed_off = self.last_round.saturating_sub(self.last_churn) / BACK_OFF;
        let wanted = match at_most {
            Some(at_most) => backed_off.min(at_most),
            None if backed_off < LONGEST_PERIOD => backed_off,
            None => return None,
        };
        Some(wanted.max(self.shortest_period * self.slowdown))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ms;

    /// The polls of ten seconds, in a tree that keeps one CPU busy.
    fn polls(churns: bool, cost: Duration) -> u32 {
        let mut plan = PollPlan::new(ms(4), ms(0));
        let mut now = ms(0);
        let mut count = 0;
        while let Some(period) = plan.period(None).filter(|_| now < ms(10_000)) {
            now += period;
            count += 1;
            if churns {
                plan.note_churn(now);
            }
            plan.note_round(now, period, cost);
        }
        count
    }

    #[test]
    fn a_churning_tree_is_polled_at_every_tick_and_a_quiet_one_is_soon_left_alone() {
        assert_eq!(polls(true, Duration::from_micros(80)), 2500);
        assert!(polls(false, Duration::from_micros(80)) < 80);
    }

    #[test]
    fn costly_polls_are_spread_out_to_a_few_percent_of_the_tree() {
        let spent = ms(2) * polls(true, ms(2));
        assert!((ms(200)..ms(500)).contains(&spent), "{spent:?}");
    }
}
