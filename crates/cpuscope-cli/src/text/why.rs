//! What held a target back, as a sentence.

use super::Bound;
use crate::record::{Reading, Summary, round_thousandths};

/// A smaller share of the time than this, in percent, is ordinary scheduling.
const NOTABLE: f64 = 5.0;

/// The numbers behind the sentence.
#[derive(Clone, Copy, Debug)]
pub struct Why {
    pub window_s: f64,
    pub cpu_s: f64,
    pub waiting_s: Option<f64>,
    pub throttled_s: Option<f64>,
    pub quota_cores: Option<f64>,
    /// False if the waiting and throttled times are lower bounds.
    pub complete: bool,
}

impl Why {
    pub fn of_reading(reading: &Reading) -> Why {
        Why {
            window_s: reading.window_s,
            cpu_s: reading.cpu_s,
            waiting_s: reading.waiting_s,
            throttled_s: reading.throttled_s,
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
            quota_cores: summary.quota_cores,
            complete: summary.waiting_complete,
        }
    }

    /// Thread-seconds as a percentage of the window, or of all the time that threads wanted a CPU
    /// if that is more.
    pub fn share(&self, thread_s: f64) -> f64 {
        let wanted_s = self.cpu_s + self.waiting_s.unwrap_or(0.0) + self.throttled_s.unwrap_or(0.0);
        if thread_s > 0.0 { 100.0 * thread_s / self.window_s.max(wanted_s) } else { 0.0 }
    }

    /// Whether the target waited or was throttled for long enough to mention.
    pub fn is_held_back(&self) -> bool {
        self.notable_share(self.waiting_s).or(self.notable_share(self.throttled_s)).is_some()
    }

    fn notable_share(&self, thread_s: Option<f64>) -> Option<f64> {
        thread_s.map(|thread_s| self.share(thread_s)).filter(|&share| share >= NOTABLE)
    }

    /// `None` if neither time is known.
    pub fn sentence(&self) -> Option<String> {
        if self.waiting_s.is_none() && self.throttled_s.is_none() {
            return None;
        }
        let bound = Bound::of(self.complete);
        let how_long =
            |share| format!("{}{} of the time", bound.words(), bound.whole_percent(share));
        let waiting = self.notable_share(self.waiting_s);
        let waiting = waiting.map(|share| format!("waiting for a CPU {}", how_long(share)));
        let throttled = self.notable_share(self.throttled_s).map(|share| {
            let quota = self.quota_cores.map(|cores| format!("{}-", round_thousandths(cores)));
            format!("at its {}CPU quota, throttled {}", quota.unwrap_or_default(), how_long(share))
        });
        Some(match (throttled, waiting) {
            (Some(throttled), Some(waiting)) => format!("{throttled}, and {waiting}"),
            (Some(one), None) | (None, Some(one)) => one,
            (None, None) => self.all_clear(),
        })
    }

    /// The sentence when nothing held the target back. It denies only the causes that were measured.
    fn all_clear(&self) -> String {
        let claim = match (self.waiting_s, self.throttled_s, self.quota_cores) {
            (None, _, _) => "not throttled",
            (_, None, Some(_)) => "not waiting for a CPU",
            _ => "not held back",
        };
        if self.complete { claim.to_owned() } else { format!("{claim}, as far as was seen") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn why(cpu_s: f64, waiting_s: Option<f64>, throttled_s: Option<f64>) -> Why {
        let quota_cores = throttled_s.map(|_| 0.2);
        Why { window_s: 1.0, cpu_s, waiting_s, throttled_s, quota_cores, complete: true }
    }

    #[test]
    fn throttling_is_told_from_waiting() {
        let say = |why: Why| why.sentence().unwrap();
        assert_eq!(
            say(why(0.2, Some(0.01), Some(0.79))),
            "at its 0.2-CPU quota, throttled 79% of the time"
        );
        assert_eq!(say(why(2.0, Some(2.0), None)), "waiting for a CPU 50% of the time");
        assert_eq!(
            say(Why { complete: false, ..why(0.1, Some(0.309), None) }),
            "waiting for a CPU at least 30% of the time"
        );
        assert_eq!(say(why(0.1, Some(0.01), Some(0.0))), "not held back");
        assert_eq!(say(why(0.1, None, Some(0.0))), "not throttled");
        assert_eq!(why(0.1, None, None).sentence(), None);
    }
}
