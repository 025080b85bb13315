//! The limits of a unit. They seldom change and are costly to find, so they are seldom read.

use crate::model::why::Limit;
use crate::sys::System;
use crate::sys::linux::{Linux, clock};
use std::path::Path;
use std::time::Duration;

const LIFE_WHILE_BUSY: Duration = Duration::from_secs(2);
const LIFE_WHILE_IDLE: Duration = Duration::from_secs(60);
/// A unit is busy once it has used this much since its last survey. Surveys thus cost a tiny part
/// of what the units themselves use, however many there are.
const LEAST_WHILE_BUSY: Duration = Duration::from_millis(100);
/// A survey reads several files for each process that it asks.
const MOST_SURVEYED: usize = 16;

#[derive(Default)]
pub(super) struct Survey {
    pub limit: Limit,
    pub memory_limit_bytes: Option<u64>,
    made_at: Option<Duration>,
    used_since: Duration,
}

impl Survey {
    /// Notes that the cgroup in `directory` has `used` more time, and surveys it again if that is due.
    pub fn update(&mut self, directory: &Path, used: Duration) {
        self.used_since += used;
        let is_busy = self.used_since >= LEAST_WHILE_BUSY;
        let life = if is_busy { LIFE_WHILE_BUSY } else { LIFE_WHILE_IDLE };
        let now = clock::now();
        if self.made_at.is_some_and(|made_at| now.saturating_sub(made_at) < life) {
            return;
        }
        *self = Survey { made_at: Some(now), ..Survey::default() };
        // The unit is opened as a target, so that it has the same limits in a list as by itself.
        let Ok((mut group, mut limits)) = Linux.cgroup(directory) else { return };
        let mut members = group.members().unwrap_or_default();
        members.truncate(MOST_SURVEYED);
        let limit = limits.survey(&members);
        if !limits.is_quota_unknown() {
            self.limit = limit;
        }
        self.memory_limit_bytes = limits.memory_account().and_then(|account| account.limit_bytes);
    }
}
