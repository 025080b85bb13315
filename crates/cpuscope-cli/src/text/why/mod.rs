//! What held a target back, as a sentence.
//!
//! Times are summed over threads, so only a single thread has a plain share "of the time". For
//! several, the sentence tells how many of them were in a state on average.

mod asleep;
#[cfg(test)]
mod tests;

use cpuscope::Cause;

use super::Bound;
use crate::record::{Causes, Reading, Summary, round_thousandths};

/// A smaller share of the time than this, in percent, is ordinary scheduling.
const NOTABLE: f64 = 5.0;
/// A cause that is smaller than this part of the largest would only distract from it.
const MINOR: f64 = 0.25;
/// A mean number of threads that is below this is one thread, and the noise of measuring it.
const ONE_THREAD: f64 = 1.1;

/// The numbers behind the sentence. They mean what they do in a [`Reading`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Why {
    pub window_s: f64,
    pub cpu_s: f64,
    pub waiting_s: Option<f64>,
    pub throttled_s: Option<f64>,
    pub blocked_s: Option<Causes>,
    pub idle_s: Causes,
    pub unreadable_s: f64,
    pub busiest_thread_s: Option<f64>,
    pub quota_cores: Option<f64>,
    /// False if the times of the threads are lower bounds.
    pub complete: bool,
}

/// One thing that held the target back.
struct Hindrance {
    thread_s: f64,
    words: String,
    is_quota: bool,
}

impl Why {
    pub fn of_reading(reading: &Reading) -> Why {
        Why {
            window_s: reading.window_s,
            cpu_s: reading.cpu_s,
            waiting_s: reading.waiting_s,
            throttled_s: reading.throttled_s,
            blocked_s: reading.blocked_s,
            idle_s: reading.idle_s.unwrap_or_default(),
            unreadable_s: reading.unreadable_s.unwrap_or(0.0),
            busiest_thread_s: reading.busiest_thread_s,
            quota_cores: reading.quota_cores,
            complete: reading.waiting_complete,
        }
    }

    pub fn of_summary(summary: &Summary) -> Why {
        Why {
            window_s: summary.duration_s,
            cpu_s: summary.cpu_s,
            waiting_s: summary.waiting_s,
            throttled_s: summary.throttled_s,
            blocked_s: summary.blocked_s,
            idle_s: summary.idle_s.unwrap_or_default(),
            unreadable_s: summary.unreadable_s.unwrap_or(0.0),
            busiest_thread_s: summary.busiest_thread_s,
            quota_cores: summary.quota_cores,
            complete: summary.waiting_complete,
        }
    }

    /// Whether something held the target back for long enough to mention.
    pub fn is_held_back(&self) -> bool {
        !self.hindrances().is_empty()
    }

    /// `None` if nothing is known but the CPU time.
    pub fn sentence(&self) -> Option<String> {
        if self.waiting_s.is_none() && self.throttled_s.is_none() && self.blocked_s.is_none() {
            return None;
        }
        let hindrances = self.hindrances();
        if hindrances.is_empty() {
            return Some(self.unhindered());
        }
        let parts: Vec<String> = hindrances.into_iter().map(|it| it.words).collect();
        Some(parts.join("; "))
    }

    /// The time for which threads were running, or ready to.
    fn runnable_s(&self) -> f64 {
        self.cpu_s + self.waiting_s.unwrap_or(0.0) + self.throttled_s.unwrap_or(0.0)
    }

    /// All the time of all the threads, as far as it is known.
    fn thread_s(&self) -> f64 {
        self.runnable_s() + self.blocked_s.map_or(0.0, |blocked| blocked.total())
    }

    fn is_one_thread(&self) -> bool {
        self.thread_s() < ONE_THREAD * self.window_s
    }

    fn is_notable(&self, thread_s: f64) -> bool {
        100.0 * thread_s >= NOTABLE * self.window_s.max(self.runnable_s()) && thread_s > 0.0
    }

    /// Those that matter, largest first.
    fn hindrances(&self) -> Vec<Hindrance> {
        let blocked = self.blocked_s.unwrap_or_default();
        let mut found = Vec::new();
        let mut consider = |thread_s: f64, words: String, is_quota: bool| {
            if self.is_notable(thread_s) {
                found.push(Hindrance { thread_s, words, is_quota });
            }
        };
        if let Some(thread_s) = self.throttled_s {
            let quota = self.quota_cores.map(|cores| format!("{}-", round_thousandths(cores)));
            let how_long = self.in_state("throttled", thread_s);
            let words = format!("at its {}CPU quota, {how_long}", quota.unwrap_or_default());
            consider(thread_s, words, true);
        }
        if let Some(thread_s) = self.waiting_s {
            consider(thread_s, self.in_state("waiting for a CPU", thread_s), false);
        }
        // Nobody chooses these two, so they count for threads that never ran as well.
        consider(blocked.disk, self.in_state(asleep::words(Cause::Disk), blocked.disk), false);
        if blocked.stopped >= 0.995 * self.thread_s() {
            consider(blocked.stopped, "stopped".to_owned(), false);
        } else {
            consider(blocked.stopped, self.in_state("stopped", blocked.stopped), false);
        }
        if let Some((thread_s, words)) = self.lock_contention() {
            consider(thread_s, words, false);
        }
        found.sort_by(|a, b| b.thread_s.total_cmp(&a.thread_s));
        let largest_s = found.first().map_or(0.0, |largest| largest.thread_s);
        // A quota is always named, since it is the one cause that a setting removes.
        found.retain(|it| it.is_quota || it.thread_s >= MINOR * largest_s);
        found
    }

    /// "in disk wait 55% of the time", or "on average 1.7 of 32 threads were in disk wait".
    fn in_state(&self, state: &str, thread_s: f64) -> String {
        let bound = Bound::of(self.complete);
        let at_least = bound.words();
        if self.is_one_thread() {
            let share = 100.0 * thread_s / self.window_s.max(self.thread_s());
            return format!("{state} {at_least}{} of the time", bound.whole_percent(share));
        }
        let threads = bound.threads(thread_s / self.window_s);
        // Without the time asleep, the number of all the threads is not known.
        let of_all = match self.blocked_s {
            Some(_) => format!(" of {}", mean_threads(self.thread_s() / self.window_s)),
            None => String::new(),
        };
        format!("on average {at_least}{threads}{of_all} threads were {state}")
    }

    /// The sentence when nothing held the target back. It denies only what was measured.
    fn unhindered(&self) -> String {
        if let Some(sleep) = self.sleep_that_explains_all() {
            return sleep;
        }
        if let Some(doubt) = self.possible_lock_contention() {
            return doubt;
        }
        let mut claim = match (self.waiting_s, self.throttled_s, self.quota_cores) {
            (None, None, _) => "not blocked",
            (None, _, _) => "not throttled",
            (_, None, Some(_)) => "not waiting for a CPU",
            _ if self.blocked_s.is_none() => "not waiting for a CPU",
            _ => "not held back",
        }
        .to_owned();
        if !self.complete {
            claim += ", as far as was seen";
        }
        match self.main_sleep() {
            Some(sleep) if self.waiting_s.is_none() && self.throttled_s.is_none() => sleep,
            Some(sleep) => format!("{claim}; {sleep}"),
            None => claim,
        }
    }
}

/// A mean number of threads, with a decimal only where it is far from a whole number.
fn mean_threads(mean: f64) -> String {
    let is_nearly_whole = (mean - mean.round()).abs() < 0.03 * mean;
    if is_nearly_whole || mean >= 10.0 { format!("{mean:.0}") } else { format!("{mean:.1}") }
}
