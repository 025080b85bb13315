//! What held a target back, as a sentence.
//!
//! Times are summed over threads, so only a single thread has a plain share "of the time". For
//! several, the sentence tells how many of them were in a state on average.

#[cfg(test)]
mod tests;

use cpuscope::Cause;

use super::figure::{Figure, Unit};
use crate::record::{Causes, Reading, Summary, round_thousandths};

/// A smaller share of the time than this, in percent, is ordinary scheduling.
const NOTABLE: f64 = 5.0;
/// A cause that is smaller than this part of the largest would only distract from it.
const MINOR: f64 = 0.25;
/// A mean number of threads that is below this is one thread, and the noise of measuring it.
const ONE_THREAD: f64 = 1.1;
/// A target that uses less than this part of a core is idle.
const IDLE_CORES: f64 = 0.01;
/// Threads that are asleep for less than this part of their time are simply busy.
const NOTABLE_SLEEP: f64 = 0.2;
/// Threads behind one lock keep about one core busy between them.
const ABOUT_ONE_CORE: std::ops::Range<f64> = 0.7..1.2;
const SEVERAL_THREADS: f64 = 1.5;
/// A thread with this part of the CPU time works alone, and the others only look in.
const WORKS_ALONE: f64 = 0.8;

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
        consider(blocked.disk, self.in_state(words(Cause::Disk), blocked.disk), false);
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

    /// "in disk wait 55% of the time", or "on average 1.70 of 32 threads were in disk wait".
    fn in_state(&self, state: &str, thread_s: f64) -> String {
        let in_words = |figure: Figure| figure.at_least_unless(self.complete).in_words();
        if self.is_one_thread() {
            let share = 100.0 * thread_s / self.window_s.max(self.thread_s());
            return format!("{state} {} of the time", in_words(Figure::new(share, Unit::Share)));
        }
        let threads = in_words(Figure::mean(thread_s / self.window_s));
        // Without the time asleep, the number of all the threads is not known.
        let of_all = match self.blocked_s {
            Some(_) => format!(" of {}", mean_threads(self.thread_s() / self.window_s)),
            None => String::new(),
        };
        format!("on average {threads}{of_all} threads were {state}")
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

fn words(cause: Cause) -> &'static str {
    match cause {
        Cause::Disk => "in disk wait",
        Cause::Lock => "waiting on a lock",
        Cause::Input => "waiting for input",
        Cause::Child => "waiting for a child",
        Cause::Timer => "sleeping on a timer",
        Cause::Stopped => "stopped",
        _ => "asleep",
    }
}

/// What the sentence says of sleep that may be the target's own choice. A thread that waits for
/// work sleeps on a lock, just like one that is kept out by another. So only threads that ran in
/// the window are evidence of contention.
impl Why {
    /// The time that threads which ran in the window slept for `cause`.
    fn active_sleep_s(&self, cause: Cause) -> f64 {
        (self.blocked_s.unwrap_or_default()[cause] - self.idle_s[cause]).max(0.0)
    }

    /// The time lost to a lock and the words for it, if there is evidence of contention.
    fn lock_contention(&self) -> Option<(f64, String)> {
        if self.is_one_thread() {
            // It has no other thread to get work from, so the lock is another process's.
            let lock_s = self.blocked_s?.lock;
            return Some((lock_s, self.in_state(words(Cause::Lock), lock_s)));
        }
        let lock_s = self.active_sleep_s(Cause::Lock);
        let active_s = self.thread_s() - self.idle_s.total();
        if lock_s < 0.4 * active_s || lock_s < 0.5 * self.window_s {
            return None;
        }
        let mut threads = mean_threads(active_s / self.window_s);
        if threads.contains('.') {
            threads.insert_str(0, "on average ");
        }
        let share = Figure::share(lock_s, active_s)?;
        if !self.is_on_one_core() {
            let cause = self.sleep_of_lock_holder()?;
            let wait =
                format!("{threads} threads wait on a lock, or for work, {share} of their time");
            return Some((lock_s, format!("{wait}, while one is {}", words(cause))));
        }
        let how = match self.busiest_thread_s {
            Some(busiest_s) if busiest_s > WORKS_ALONE * self.cpu_s => return None,
            Some(_) => "take turns on one core",
            None => "use at most about one core",
        };
        let words =
            format!("{threads} threads {how}, and wait on a lock for {share} of their time");
        Some((lock_s, words))
    }

    /// On a busy machine, the thread that holds a lock spends some of its turn in the queue.
    fn is_on_one_core(&self) -> bool {
        self.cpu_s < ABOUT_ONE_CORE.end * self.window_s
            && self.runnable_s() > ABOUT_ONE_CORE.start * self.window_s
    }

    /// The whole sentence for threads that share one core's worth of work, and sleep on a lock too
    /// little to prove that it is the cause. A server at the limit of a GIL looks like this, and so
    /// does one that happens to need a core and has timers, so it is neither claimed nor denied.
    fn possible_lock_contention(&self) -> Option<String> {
        let lock_s = self.active_sleep_s(Cause::Lock);
        let is_shared = self.busiest_thread_s.is_none_or(|it| it <= WORKS_ALONE * self.cpu_s);
        if !self.is_on_one_core() || !is_shared || lock_s < 0.5 * self.window_s {
            return None;
        }
        let waiters = self.in_state("waiting on a lock, or for work", lock_s);
        Some(format!("a lock may be holding it to one core: {waiters}"))
    }

    /// What one thread at a time sleeps for, while several others wait on a lock. Input does not
    /// count, since that is how an idle server looks: one thread listens, and the rest await work.
    fn sleep_of_lock_holder(&self) -> Option<Cause> {
        let timer_s = self.active_sleep_s(Cause::Timer);
        let disk_s = self.active_sleep_s(Cause::Disk);
        let holders = (self.runnable_s() + timer_s + disk_s) / self.window_s;
        let waiters = self.active_sleep_s(Cause::Lock) / self.window_s;
        if !ABOUT_ONE_CORE.contains(&holders) || waiters < SEVERAL_THREADS {
            return None;
        }
        Some(if disk_s > timer_s { Cause::Disk } else { Cause::Timer })
    }

    /// The whole sentence for a target that is idle, or whose sleep cannot be explained.
    fn sleep_that_explains_all(&self) -> Option<String> {
        let blocked = self.blocked_s?;
        let is_unreadable = self.unreadable_s > 0.5 * blocked.total();
        if is_unreadable && self.unreadable_s > NOTABLE_SLEEP * self.thread_s() {
            let asleep = self.in_state("asleep", self.unreadable_s);
            return Some(format!("{asleep}; to see what for, measure as its user or as root"));
        }
        if self.cpu_s >= IDLE_CORES * self.window_s || blocked.total() == 0.0 {
            return None;
        }
        // Name input first: in an idle server one thread listens, and the rest wait on its queue.
        let by_priority = [Cause::Input, Cause::Timer, Cause::Lock, Cause::Child];
        let cause = by_priority.into_iter().find(|&cause| blocked[cause] > 0.5 * self.window_s);
        Some(match cause {
            Some(Cause::Lock) => "idle: waiting for work or on a lock".to_owned(),
            Some(cause) => format!("idle: {}", words(cause)),
            None => "idle".to_owned(),
        })
    }

    /// What the threads that ran did with the rest of their time, if that is much.
    fn main_sleep(&self) -> Option<String> {
        // A parent that waits for its children says nothing of what they wait for.
        let causes = Cause::all().filter(|&cause| cause != Cause::Child || self.is_one_thread());
        let cause =
            causes.max_by(|&a, &b| self.active_sleep_s(a).total_cmp(&self.active_sleep_s(b)))?;
        let sleep_s = self.blocked_s?[cause];
        let active_s = self.thread_s() - self.idle_s.total();
        let is_one_busy_thread =
            self.busiest_thread_s.is_some_and(|busiest_s| busiest_s > 0.9 * self.window_s);
        if is_one_busy_thread && !self.is_one_thread() {
            return Some("its busiest thread uses a whole core".to_owned());
        }
        if self.active_sleep_s(cause) <= NOTABLE_SLEEP * active_s {
            return None;
        }
        let state =
            if cause == Cause::Lock { "waiting for work or on a lock" } else { words(cause) };
        Some(self.in_state(state, sleep_s))
    }
}
