//! When to look at a group of processes between its readings.
//!
//! A process can be named, and its last stretch counted, only while it lives. So a group is polled
//! at every scheduler tick while its processes come and go, less and less often once they stop, and
//! within a budget throughout. Between polls, the watch on births finds the next newborn process.

use super::budget::Budget;
use std::time::Duration;

/// How often the watch on births asks which PIDs have been given out.
pub(crate) const WATCH_PERIOD: Duration = Duration::from_millis(25);

/// A process that lives this long cannot pass between two looks of the watch, even if one is late.
pub(crate) const LONGEST_UNSEEN: Duration = Duration::from_millis(40);

/// Polls are a scheduler tick apart, but no closer than this.
const SHORTEST_PERIOD: Duration = Duration::from_millis(3);

/// The time between polls is this many times shorter than the group has been quiet for.
const BACK_OFF: u32 = 16;

/// A quiet group that would be polled less often than this is read only at its readings.
const LONGEST_PERIOD: Duration = Duration::from_millis(100);

/// Polling may cost this part of the group's own CPU time, besides what its budget earns by itself.
const SHARE_OF_GROUP: f64 = 0.03;
const BUDGET: Budget = Budget::new(0.002, Duration::from_millis(40));

/// Asking what a poll has cost is a notable part of that cost, so only one in this many is timed.
const TIME_EVERY: u32 = 7;

/// What a group needs between its readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// Polls while its processes come and go.
    WhileChurning,
    /// The same, and the watch on births while it is quiet.
    Watched,
    /// Polls even while it is quiet, since its orphans stay zombies until we reap them.
    Always,
}

#[derive(Debug)]
pub(crate) struct PollPlan {
    pace: Pace,
    shortest_period: Duration,
    last_churn: Duration,
    last_poll: Duration,
    budget: Budget,
    polls: u32,
    /// What the latest poll that was timed cost us.
    cost: Duration,
}

impl PollPlan {
    /// `tick` is the time between two updates of a running process's clock.
    pub fn new(pace: Pace, tick: Duration, now: Duration) -> PollPlan {
        let shortest_period = tick.clamp(SHORTEST_PERIOD, WATCH_PERIOD);
        PollPlan {
            pace,
            shortest_period,
            last_churn: now,
            last_poll: now,
            budget: BUDGET,
            polls: 0,
            cost: Duration::ZERO,
        }
    }

    /// Takes in that a process was born, has exited or was reaped.
    pub fn note_churn(&mut self, now: Duration) {
        self.last_churn = now;
    }

    pub fn wants_next_poll_timed(&self) -> bool {
        self.polls.is_multiple_of(TIME_EVERY)
    }

    /// Takes in a poll at `now` that found `used` of new CPU time, and its cost if it was timed.
    pub fn note_poll(&mut self, now: Duration, used: Duration, cost: Option<Duration>) {
        self.polls = self.polls.wrapping_add(1);
        self.cost = cost.unwrap_or(self.cost);
        self.budget.spend(self.cost, now);
        self.note_sample(now, used);
    }

    /// A sample does the work of a poll. It is the caller's own choice, so it is not charged.
    pub fn note_sample(&mut self, now: Duration, used: Duration) {
        self.last_poll = now;
        self.budget.earn(used.mul_f64(SHARE_OF_GROUP));
    }

    /// Whether a wake-up at `now` is for a poll, and not only for the watch on births.
    pub fn is_due(&self, now: Duration) -> bool {
        // A wake-up is moved to the nearest tick, so it can come before its time.
        let waited = now.saturating_sub(self.last_poll) + self.shortest_period;
        self.can_afford(now) && self.poll_period().is_some_and(|period| waited >= period)
    }

    pub fn can_afford(&self, now: Duration) -> bool {
        self.budget.allows(now)
    }

    /// The time from one wake-up to the next, if any is needed before the next reading.
    pub fn wake_period(&self) -> Option<Duration> {
        let mut period = self.poll_period();
        if !self.budget.allows(self.last_poll) {
            period = period.map(|_| LONGEST_PERIOD);
        }
        if self.pace == Pace::Always {
            period = period.map(|period| period.min(WATCH_PERIOD));
        }
        period
    }

    /// Whether the polls are so far apart that the watch on births must look in between.
    pub fn needs_the_watch(&self) -> bool {
        self.pace == Pace::Watched && self.wake_period().is_none_or(|period| period > WATCH_PERIOD)
    }

    fn poll_period(&self) -> Option<Duration> {
        let quiet_for = self.last_poll.saturating_sub(self.last_churn);
        let period = (quiet_for / BACK_OFF).max(self.shortest_period);
        if self.pace == Pace::Always {
            return Some(period.min(WATCH_PERIOD));
        }
        (period < LONGEST_PERIOD).then_some(period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ms;

    /// The wake-ups and the polls of ten seconds, in a watched tree that keeps one CPU busy.
    fn wakes_and_polls(churns: bool, cost: Duration) -> (u32, u32) {
        let mut plan = PollPlan::new(Pace::Watched, ms(4), ms(0));
        let (mut now, mut wakes, mut polls) = (ms(0), 0, 0);
        let mut last_poll = now;
        while now < ms(10_000) {
            let period =
                if plan.needs_the_watch() { WATCH_PERIOD } else { plan.wake_period().unwrap() };
            assert!(period <= WATCH_PERIOD);
            now += period;
            wakes += 1;
            if churns {
                plan.note_churn(now);
            }
            if plan.is_due(now) {
                polls += 1;
                plan.note_poll(now, now - last_poll, plan.wants_next_poll_timed().then_some(cost));
                last_poll = now;
            }
        }
        (wakes, polls)
    }

    #[test]
    fn a_churning_tree_is_polled_at_every_tick_and_a_quiet_one_is_soon_only_watched() {
        assert_eq!(wakes_and_polls(true, Duration::from_micros(80)), (2500, 2500));
        let (wakes, polls) = wakes_and_polls(false, Duration::from_micros(80));
        assert!(wakes < 450 && polls < 80, "{wakes} wake-ups, {polls} polls");
    }

    #[test]
    fn costly_polls_are_spread_out_to_a_few_percent_of_the_tree() {
        let (_, polls) = wakes_and_polls(true, ms(2));
        assert!((ms(200)..ms(500)).contains(&(ms(2) * polls)), "{polls}");
    }
}
