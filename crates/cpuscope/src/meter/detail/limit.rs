//! The CPUs that a target may use, which are looked up only now and then.

use crate::model::why::Limit;
use crate::sys::Limits;
use std::time::Duration;

/// Limits seldom change, and finding them costs more than all the rest of a reading.
const LIFE_WHILE_BUSY: Duration = Duration::from_secs(2);
const LIFE_WHILE_IDLE: Duration = Duration::from_secs(30);
/// A target that has used less than this since the last survey is far below any limit.
const LEAST_WHILE_BUSY: Duration = Duration::from_millis(10);

pub(super) struct LimitCache {
    pub source: Box<dyn Limits>,
    limit: Limit,
    surveyed_at: Option<Duration>,
    used_since_survey: Duration,
}

impl LimitCache {
    pub fn new(source: Box<dyn Limits>) -> LimitCache {
        let limit = Limit::default();
        LimitCache { source, limit, surveyed_at: None, used_since_survey: Duration::ZERO }
    }

    /// Makes the next reading find the limit anew.
    pub fn expire(&mut self) {
        self.surveyed_at = None;
    }

    /// A command that exits before its first reading is never surveyed, but its zombie still shows
    /// whether it kept the affinity that it inherited.
    pub fn correct_inherited_affinity(&mut self, command: u32) {
        if self.surveyed_at.is_none() {
            self.limit.affinity = self.source.last_affinity(command).or(self.limit.affinity);
        }
    }

    /// The limit after a window in which `cpu` was used. `pids` gives live processes to ask.
    pub fn get(&mut self, now: Duration, cpu: Duration, pids: impl FnOnce() -> Vec<u32>) -> Limit {
        self.used_since_survey = self.used_since_survey.saturating_add(cpu);
        let is_idle = self.used_since_survey < LEAST_WHILE_BUSY;
        let life = if is_idle { LIFE_WHILE_IDLE } else { LIFE_WHILE_BUSY };
        if self.surveyed_at.is_none_or(|at| now.saturating_sub(at) >= life) {
            let limit = self.source.survey(&pids());
            // A process that has just gone still had its limit during the window.
            if limit.affinity.is_some() || self.limit.affinity.is_none() {
                self.limit = limit;
                self.surveyed_at = Some(now);
                self.used_since_survey = Duration::ZERO;
            }
        }
        // Affinity alone would pass for a limit that a hidden quota may put far lower.
        if self.source.is_quota_unknown() { Limit::default() } else { self.limit }
    }
}
