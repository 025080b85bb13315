//! What the sentence says of sleep that may be a target's own choice.
//!
//! A thread that waits for work sleeps on a lock, just like one that is kept out by another. So
//! only threads that ran in the window are evidence of contention.

use cpuscope::Cause;

use super::{Bound, Why, mean_threads};

/// A target that uses less than this part of a core is idle.
const IDLE_CORES: f64 = 0.01;
/// Threads that are asleep for less than this part of their time are simply busy.
const NOTABLE_SLEEP: f64 = 0.2;
/// Threads behind one lock keep about one core busy between them.
const ABOUT_ONE_CORE: std::ops::Range<f64> = 0.7..1.2;
const SEVERAL_THREADS: f64 = 1.5;
/// A thread with this part of the CPU time works alone, and the others only look in.
const WORKS_ALONE: f64 = 0.8;

pub fn words(cause: Cause) -> &'static str {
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

impl Why {
    /// The time that threads which ran in the window slept for `cause`.
    fn active_sleep_s(&self, cause: Cause) -> f64 {
        (self.blocked_s.unwrap_or_default()[cause] - self.idle_s[cause]).max(0.0)
    }

    /// The time lost to a lock and the words for it, if there is evidence of contention.
    pub(super) fn lock_contention(&self) -> Option<(f64, String)> {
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
        let share = Bound::Exact.whole_percent(100.0 * lock_s / active_s);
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
    pub(super) fn possible_lock_contention(&self) -> Option<String> {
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
    pub(super) fn sleep_that_explains_all(&self) -> Option<String> {
        let blocked = self.blocked_s?;
        let is_unreadable = self.unreadable_s > 0.5 * blocked.total();
        if is_unreadable && self.unreadable_s > NOTABLE_SLEEP * self.thread_s() {
            let asleep = self.in_state("asleep", self.unreadable_s);
            return Some(format!("{asleep}; to see what for, measure as its user or as root"));
        }
        if self.cpu_s >= IDLE_CORES * self.window_s || blocked.total() == 0.0 {
            return None;
        }
        // However many threads wait for work, it is the one that waits for input that brings it.
        let by_priority = [Cause::Input, Cause::Timer, Cause::Lock, Cause::Child];
        let cause = by_priority.into_iter().find(|&cause| blocked[cause] > 0.5 * self.window_s);
        Some(match cause {
            Some(Cause::Lock) => "idle: waiting for work or on a lock".to_owned(),
            Some(cause) => format!("idle: {}", words(cause)),
            None => "idle".to_owned(),
        })
    }

    /// What the threads that ran did with the rest of their time, if that is much.
    pub(super) fn main_sleep(&self) -> Option<String> {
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
