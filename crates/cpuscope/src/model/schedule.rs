//! When to read: deadlines that do not drift, moved to just after a scheduler tick.

use std::time::Duration;

/// How long after a tick to read, so that every CPU has handled it.
const SETTLE: Duration = Duration::from_micros(150);

/// The scheduler tick, on the monotonic clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tick {
    pub period: Duration,
    /// The moment of any one tick, modulo the period.
    pub phase: Duration,
}

impl Tick {
    fn since_last(self, at: Duration) -> Duration {
        let period = self.period.as_nanos().max(1);
        Duration::from_nanos_u128(
            (at.as_nanos() + period - self.phase.as_nanos() % period) % period,
        )
    }

    /// The first good moment to read that is not before `at`.
    pub fn read_time(self, at: Duration) -> Duration {
        match self.since_last(at) {
            since if since <= SETTLE => at.saturating_add(SETTLE - since),
            since => at.saturating_add(self.period - since + SETTLE),
        }
    }

    /// The moment that a read at `at` is true of. A running thread's time dates from the tick,
    /// but in a late read others have been brought up to date since.
    pub fn as_of(self, at: Duration) -> Duration {
        match self.since_last(at) {
            since if since >= SETTLE => at.saturating_sub(since.min(SETTLE * 3)),
            _ => at,
        }
    }

    /// How stale a running thread's time can be in a read that took from `start` to `end`.
    pub fn lag(self, start: Duration, end: Duration) -> Duration {
        let since = self.since_last(start);
        let behind = if since >= SETTLE { since } else { self.period };
        behind + end.saturating_sub(start)
    }
}

/// Deadlines at whole intervals from an origin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub interval: Duration,
    /// The latest deadline that has been served, before alignment.
    served: Duration,
    end: Option<Duration>,
    tick: Option<Tick>,
}

impl Schedule {
    pub fn new(origin: Duration, interval: Duration, tick: Option<Tick>) -> Schedule {
        Schedule { interval, served: origin, end: None, tick: Self::usable(tick, interval) }
    }

    /// Aligning to a tick longer than the interval would change the rate that was asked for.
    pub fn usable(tick: Option<Tick>, interval: Duration) -> Option<Tick> {
        tick.filter(|tick| tick.period <= interval)
    }

    pub fn tick(&self) -> Option<Tick> {
        self.tick
    }

    /// Makes the last deadline come `duration` after the latest one served.
    pub fn end_after(&mut self, duration: Duration) {
        self.end = Some(self.served.saturating_add(duration));
    }

    pub fn is_over(&self) -> bool {
        self.end.is_some_and(|end| self.served >= end)
    }

    fn next(&self) -> Duration {
        let next = self.served.saturating_add(self.interval);
        match self.end {
            // A sliver at the end would make a noisy reading, so it joins the one before.
            Some(end) if end < next.saturating_add(self.interval / 4) => end,
            _ => next,
        }
    }

    /// When to take the next reading.
    pub fn deadline(&self) -> Duration {
        self.tick.map_or(self.next(), |tick| tick.read_time(self.next()))
    }

    /// Notes a reading at `now`. Deadlines that were missed, or would come within half an
    /// interval of a late reading, are dropped rather than served in a burst.
    pub fn serve(&mut self, now: Duration) {
        let late = now.saturating_sub(self.deadline());
        let interval = self.interval.as_nanos().max(1);
        let dropped = (late.as_nanos() + interval / 2) / interval;
        self.served = self.next().saturating_add(Duration::from_nanos_u128(dropped * interval));
        if let Some(end) = self.end.filter(|&end| now < end && self.served >= end && dropped > 0) {
            self.served = end.saturating_sub(self.interval);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ms, seeded};
    use proptest::prelude::*;

    const TICK: Tick = Tick { period: Duration::from_millis(4), phase: Duration::from_millis(1) };

    fn deadlines(mut schedule: Schedule, lateness: Duration) -> impl Iterator<Item = Duration> {
        std::iter::from_fn(move || {
            let deadline = (!schedule.is_over()).then(|| schedule.deadline())?;
            schedule.serve(deadline + lateness);
            Some(deadline)
        })
    }

    #[test]
    fn late_wake_ups_do_not_add_up() {
        let mut all = deadlines(Schedule::new(ms(0), ms(100), None), ms(7));
        assert_eq!(all.nth(999), Some(ms(100_000)));
    }

    #[test]
    fn a_stall_is_not_followed_by_a_burst() {
        let mut schedule = Schedule::new(ms(0), ms(100), None);
        schedule.serve(ms(1090));
        assert_eq!(schedule.deadline(), ms(1200));
    }

    #[test]
    fn a_duration_ends_with_a_shorter_or_slightly_longer_window() {
        for (duration, expected) in
            [(1200, vec![500, 1000, 1200]), (1010, vec![500, 1010]), (90, vec![90])]
        {
            let mut schedule = Schedule::new(ms(0), ms(500), None);
            schedule.end_after(ms(duration));
            let expected: Vec<_> = expected.into_iter().map(ms).collect();
            assert_eq!(deadlines(schedule, ms(1)).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn a_late_reading_does_not_cut_the_duration_short() {
        let mut schedule = Schedule::new(ms(0), ms(100), None);
        schedule.end_after(ms(200));
        schedule.serve(ms(160));
        assert!(!schedule.is_over());
        assert_eq!(schedule.deadline(), ms(200));
    }

    #[test]
    fn only_a_read_after_the_tick_has_settled_counts_as_fresh() {
        let us = Duration::from_micros;
        assert_eq!(TICK.lag(us(5200), us(5210)), us(210));
        assert_eq!(TICK.lag(us(5010), us(5020)), us(4010));
        assert_eq!([5200, 5010, 8000].map(|at| TICK.as_of(us(at))), [5000, 5010, 7550].map(us));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn aligned_deadlines_keep_the_mean_rate(origin in 0u64..1 << 40, interval in 4000u64..2_000_000) {
            let (origin, interval) = (Duration::from_micros(origin), Duration::from_micros(interval));
            let schedule = Schedule::new(origin, interval, Some(TICK));
            for (count, deadline) in (1..200).zip(deadlines(schedule, Duration::from_micros(60))) {
                let nominal = origin + interval * count;
                prop_assert!(nominal <= deadline && deadline < nominal + TICK.period);
                prop_assert_eq!(TICK.since_last(deadline), SETTLE);
            }
        }
    }
}
