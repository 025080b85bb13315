//! A recording, played again under a CPU quota.
//!
//! The work of each period joins a backlog, and the quota is taken off that. A period is throttled
//! if work is left at its end. This holds for work that arrives whether or not earlier work is done.

use crate::record::Throttling;

/// The period of a quota, unless somebody has changed it.
pub const PERIOD_S: f64 = 0.1;

#[derive(Clone, Copy, Debug)]
pub struct Replay {
    pub outcome: Throttling,
    backlog_s: f64,
}

impl Replay {
    pub fn new(quota_cores: f64) -> Replay {
        Replay { outcome: Throttling { quota_cores, ..Throttling::default() }, backlog_s: 0.0 }
    }

    /// Plays `cpu_s` of work, which is taken to arrive evenly over `window_s`.
    pub fn play(&mut self, window_s: f64, cpu_s: f64) {
        let outcome = &mut self.outcome;
        let periods = (window_s / PERIOD_S).round().max(1.0);
        let spare_s = (outcome.quota_cores * window_s - cpu_s) / periods;
        let throttled = if spare_s > 0.0 {
            ((self.backlog_s / spare_s).ceil() - 1.0).clamp(0.0, periods)
        } else if spare_s < 0.0 || self.backlog_s > 0.0 {
            periods
        } else {
            0.0
        };
        let with_work = if cpu_s > 0.0 {
            periods
        } else if self.backlog_s > 0.0 {
            periods.min(throttled + 1.0)
        } else {
            0.0
        };
        self.backlog_s = (self.backlog_s - periods * spare_s).max(0.0);
        outcome.periods = outcome.periods.saturating_add(with_work as u64);
        outcome.throttled_periods = outcome.throttled_periods.saturating_add(throttled as u64);
        outcome.longest_delay_s = outcome.longest_delay_s.max(self.backlog_s / outcome.quota_cores);
    }

    /// Plays on until the work that is left has been done.
    pub fn drain(&mut self) {
        if self.backlog_s > 0.0 {
            let periods = (self.backlog_s / (self.outcome.quota_cores * PERIOD_S)).ceil();
            self.play(periods * PERIOD_S, 0.0);
            self.backlog_s = 0.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replayed(quota_cores: f64, windows: &[(f64, f64)]) -> (u64, u64, f64) {
        let mut replay = Replay::new(quota_cores);
        windows.iter().for_each(|&(window_s, cpu_s)| replay.play(window_s, cpu_s));
        replay.drain();
        let Throttling { periods, throttled_periods, longest_delay_s, .. } = replay.outcome;
        (periods, throttled_periods, (longest_delay_s * 1e3).round())
    }

    #[test]
    fn a_burst_is_throttled_until_its_backlog_is_gone() {
        // 90 ms of work at 20 ms a period takes five periods, and the last is not throttled.
        let burst = [(0.1, 0.09), (0.1, 0.0), (2.0, 0.0)];
        assert_eq!(replayed(0.2, &burst), (5, 4, 350.0));
        assert_eq!(replayed(0.2, &burst[..1]), (5, 4, 350.0));
        assert_eq!(replayed(1.0, &burst), (1, 0, 0.0));
    }

    #[test]
    fn a_long_reading_is_played_as_its_periods() {
        let short = [[(0.1, 0.071); 10], [(0.1, 0.01); 10]].concat();
        assert_eq!(replayed(0.5, &[(1.0, 0.71), (1.0, 0.1)]), replayed(0.5, &short));
    }
}
