//! What held a target back: its limit, and waiting as against throttling.

use super::blocked::Blocked;
use std::time::Duration;

/// The CPUs that a target may use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Limit {
    /// How many CPUs its threads may run on, between them.
    pub affinity: Option<u32>,
    /// The tightest cgroup quota, in CPUs.
    pub quota: Option<f64>,
}

impl Limit {
    pub fn cpus(self) -> Option<f64> {
        let affinity = self.affinity.map(f64::from);
        affinity.into_iter().chain(self.quota).reduce(f64::min)
    }
}

/// Time for which threads were not running. The three parts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct HeldBack {
    pub waiting: Option<Duration>,
    pub throttled: Option<Duration>,
    pub blocked: Option<Blocked>,
    /// Threads ended, and took some of their times with them.
    pub partial: bool,
}

impl HeldBack {
    /// Adds a later window. A time that is known for only one of the two is a lower bound.
    pub fn add_later(&mut self, later: &HeldBack) {
        self.partial |= later.partial
            || self.waiting.is_some() != later.waiting.is_some()
            || self.throttled.is_some() != later.throttled.is_some()
            || self.blocked.is_some() != later.blocked.is_some();
        self.waiting = sum_of_known(self.waiting, later.waiting);
        self.throttled = sum_of_known(self.throttled, later.throttled);
        if let Some(blocked) = &later.blocked {
            self.blocked.get_or_insert_default().add_later(blocked);
        }
    }

    /// All the time of threads that ran for `cpu`, if their sleep is known.
    pub fn thread_time(&self, cpu: Duration) -> Option<Duration> {
        let queued = self.waiting.unwrap_or_default() + self.throttled.unwrap_or_default();
        Some(cpu.saturating_add(queued).saturating_add(self.blocked?.total()))
    }
}

/// `None` only if neither is known.
pub(crate) fn sum_of_known(a: Option<Duration>, b: Option<Duration>) -> Option<Duration> {
    a.into_iter().chain(b).reduce(Duration::saturating_add)
}

/// What was observed over one window.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Delays {
    /// Run-queue time of the threads that were seen. It includes throttling.
    pub queued: Option<Duration>,
    /// CPU time of those threads.
    pub seen: Duration,
    /// How many of them ran, or were ready to.
    pub active_threads: u32,
    /// Throttled time of the whole cgroup, summed over CPUs.
    pub group_throttled: Option<Duration>,
}

impl Delays {
    /// Divides the delays of a target that used `cpu`.
    pub fn explain(self, cpu: Duration) -> HeldBack {
        // The total and the threads are read a moment apart, so they never agree exactly.
        const NOISE: Duration = Duration::from_millis(10);
        let partial = cpu.saturating_sub(self.seen) > (cpu / 10).max(NOISE);
        let Some(queued) = self.queued else {
            return HeldBack { throttled: self.group_throttled, partial, ..HeldBack::default() };
        };
        let throttled = self.group_throttled.map(|group| {
            // The cgroup counts a throttled CPU once, however many threads were queued on it. As
            // many were queued while it was throttled as wanted each CPU while it was in use.
            let in_use = self.seen.saturating_add(group).max(Duration::from_nanos(1));
            let per_cpu = self.seen.saturating_add(queued).div_duration_f64(in_use);
            let per_cpu = per_cpu.clamp(1.0, f64::from(self.active_threads.max(1)));
            let scaled =
                Duration::try_from_secs_f64(group.as_secs_f64() * per_cpu).unwrap_or(group);
            // Other processes may share the cgroup, so the target is charged no more than its own
            // threads queued for, provided that they were all seen.
            if partial { scaled } else { scaled.min(queued) }
        });
        let waiting = queued.saturating_sub(throttled.unwrap_or_default());
        HeldBack { waiting: Some(waiting), throttled, blocked: None, partial }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ms;

    fn explain(threads: u32, cpu: u64, queued: u64, group_throttled: u64) -> (Duration, Duration) {
        let delays = Delays {
            queued: Some(ms(queued)),
            seen: ms(cpu),
            active_threads: threads,
            group_throttled: Some(ms(group_throttled)),
        };
        let held = delays.explain(ms(cpu));
        (held.waiting.unwrap(), held.throttled.unwrap())
    }

    #[test]
    fn throttling_is_not_reported_as_waiting_too() {
        assert_eq!(explain(1, 200, 800, 790), (ms(10), ms(790)));
    }

    #[test]
    fn contention_without_a_quota_is_waiting() {
        assert_eq!(explain(1, 500, 500, 0), (ms(500), ms(0)));
    }

    #[test]
    fn an_idle_process_in_a_throttled_cgroup_is_not_held_back() {
        assert_eq!(explain(0, 0, 0, 800), (ms(0), ms(0)));
    }

    #[test]
    fn threads_that_share_a_throttled_cpu_are_all_throttled() {
        assert_eq!(explain(4, 200, 3800, 1800), (ms(200), ms(3600)));
    }

    #[test]
    fn a_burst_is_throttled_with_all_its_threads_though_their_mean_is_low() {
        assert_eq!(explain(8, 80, 2240, 500), (ms(240), ms(2000)));
    }

    #[test]
    fn time_of_unseen_threads_makes_waiting_a_lower_bound() {
        let delays = Delays { queued: Some(ms(5)), seen: ms(100), ..Delays::default() };
        assert!(delays.explain(ms(900)).partial);
        assert!(!delays.explain(ms(104)).partial);
    }

    #[test]
    fn the_limit_is_the_smaller_of_affinity_and_quota() {
        assert_eq!(Limit { affinity: Some(2), quota: Some(0.2) }.cpus(), Some(0.2));
        assert_eq!(Limit { affinity: Some(2), quota: Some(8.0) }.cpus(), Some(2.0));
        assert_eq!(Limit::default().cpus(), None);
    }
}
