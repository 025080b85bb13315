//! The watch on births: which PIDs to try, in order to find the new processes without listing all.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

/// A PID is given out a moment before its process shows, and a busy machine can stretch that
/// moment. So one that was not found is tried again at each of these ages.
const RETRY_AFTER: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(40), Duration::from_millis(400)];

#[derive(Default)]
pub(super) struct MissingPids {
    /// Ranges of new PIDs of which some were not found, each with when it was given out. There is
    /// one queue for each age in `RETRY_AFTER`.
    queues: [VecDeque<(RangeInclusive<u32>, Duration)>; RETRY_AFTER.len()],
}

impl MissingPids {
    pub fn add(&mut self, pids: RangeInclusive<u32>, now: Duration) {
        self.queues[0].push_back((pids, now));
    }

    /// The ranges that are to be tried again at `now`.
    pub fn take_due(&mut self, now: Duration) -> Vec<RangeInclusive<u32>> {
        let mut due = Vec::new();
        for (stage, age) in RETRY_AFTER.into_iter().enumerate().rev() {
            while let Some((pids, at)) = self.queues[stage].pop_front_if(|(_, at)| *at + age <= now)
            {
                // A retry that comes late stands for the later ones too.
                if let Some(next) = RETRY_AFTER.iter().position(|&age| at + age > now) {
                    self.queues[next].push_back((pids.clone(), at));
                }
                due.push(pids);
            }
        }
        due
    }

    /// Every range that is still to be tried again.
    pub fn all(&self) -> Vec<RangeInclusive<u32>> {
        self.queues.iter().flatten().map(|(pids, _)| pids.clone()).collect()
    }
}
