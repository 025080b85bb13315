//! Where the time of one thread went in a window: running, queued for a CPU, or asleep.
//!
//! The kernel measures the first two, and sleep is the rest of the thread's life. Samples of its
//! state only divide that rest among causes.

use super::blocked::{Blocked, ThreadState, Weights};
use std::time::Duration;

/// A thread that has not run for this long is dormant, and its state is no longer sampled.
const DORMANT_AFTER: Duration = Duration::from_secs(2);

/// The most by which the time of a running thread lags.
const LONGEST_TICK: Duration = Duration::from_millis(10);

/// The cumulative times of one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadTimes {
    pub tid: u64,
    pub running: Duration,
    /// Time spent ready to run but not running, where the OS counts it.
    pub waiting: Option<Duration>,
}

/// How often a thread has left a CPU: to sleep, and because it was preempted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Switches {
    pub voluntary: u64,
    pub involuntary: u64,
}

impl Switches {
    pub fn since(self, earlier: Switches) -> Switches {
        Switches {
            voluntary: self.voluntary.saturating_sub(earlier.voluntary),
            involuntary: self.involuntary.saturating_sub(earlier.involuntary),
        }
    }
}

/// The time of one or more threads in one window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadSeconds {
    pub running: Duration,
    /// An estimate of how long threads that have gone ran after the last look at them.
    pub tail: Duration,
    /// Time on a run queue, which includes throttling.
    pub queued: Duration,
    pub blocked: Blocked,
    /// One of them has run in the last moments, if not in this window.
    pub ran_lately: bool,
}

impl ThreadSeconds {
    pub fn add(&mut self, other: &ThreadSeconds) {
        self.running += other.running;
        self.tail += other.tail;
        self.queued += other.queued;
        self.blocked.add(&other.blocked);
        self.ran_lately |= other.ran_lately;
    }
}

/// What has been learned of one thread.
#[derive(Debug, Default)]
pub(crate) struct ThreadLog {
    times: ThreadTimes,
    times_read_at: Duration,
    last_ran_at: Option<Duration>,
    /// The part of a CPU that it used between the last two looks at its times.
    pace: f64,
    /// Its state, if that has been read since it was last found to have run.
    state: Option<ThreadState>,
    state_read_at: Duration,
    /// How often it had gone to sleep, if it was runnable at the latest reading.
    sleep_count: Option<u64>,
    /// It is known to have lived at least until then.
    lived_until: Duration,
    has_ended: bool,
    /// Linux books a wait only when it ends. This much of the present one is counted already.
    counted_early: Duration,
    /// Running time that was booked late, and did not fit in its window. An earlier window took it
    /// for time off the CPU, so later ones give that much back.
    overflow: Duration,
    /// The samples of the latest window in which it was found asleep.
    earlier_samples: Weights,
    window: Window,
}

#[derive(Debug, Default)]
struct Window {
    /// When the thread began to count, if that was within the window.
    joined_at: Option<Duration>,
    opening_state: Option<ThreadState>,
    opening_sleep_count: Option<u64>,
    running: Duration,
    tail: Duration,
    queued: Duration,
    /// Sleep whose cause is certain, since the thread did not run between two looks.
    certain: Weights,
    samples: Weights,
}

impl ThreadLog {
    /// A thread whose past does not count.
    pub fn since_now(times: ThreadTimes, now: Duration) -> ThreadLog {
        let window = Window { joined_at: Some(now), ..Window::default() };
        ThreadLog { times, times_read_at: now, lived_until: now, window, ..ThreadLog::default() }
    }

    /// A new thread, which has lived for at least `age`.
    pub fn since_birth(times: ThreadTimes, now: Duration, age: Duration) -> ThreadLog {
        let (running, queued) = (times.running, times.waiting.unwrap_or_default());
        let window = Window {
            joined_at: Some(now.saturating_sub(age.max(running + queued))),
            opening_sleep_count: Some(0),
            running,
            queued,
            ..Window::default()
        };
        let pace = pace(running, age.max(running + queued));
        ThreadLog { last_ran_at: Some(now), pace, window, ..ThreadLog::since_now(times, now) }
    }

    pub fn times(&self) -> ThreadTimes {
        self.times
    }

    /// Its CPU time so far in this window.
    pub fn running(&self) -> Duration {
        self.window.running
    }

    pub fn state(&self) -> Option<ThreadState> {
        self.state
    }

    pub fn state_read_at(&self) -> Duration {
        self.state_read_at
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Whether it is known to be in a long sleep. That takes exact times: where they are sampled
    /// at ticks, a thread can run without a trace.
    pub fn is_dormant(&self, now: Duration) -> bool {
        let is_runnable = self.state == Some(ThreadState::Runnable);
        self.times.waiting.is_some() && !self.ran_lately(now) && !is_runnable
    }

    fn ran_lately(&self, now: Duration) -> bool {
        self.last_ran_at.is_some_and(|at| now.saturating_sub(at) < DORMANT_AFTER)
    }

    /// Takes in its times. Returns whether it has run since the last call.
    pub fn advance(&mut self, times: ThreadTimes, now: Duration) -> bool {
        let has_run = times != self.times;
        let running = times.running.saturating_sub(self.times.running);
        // A running thread's time moves only at ticks, so a shorter stretch tells nothing.
        let stretch = now.saturating_sub(self.times_read_at);
        if stretch >= LONGEST_TICK {
            self.pace = pace(running, stretch);
        }
        if has_run {
            let waiting = |times: ThreadTimes| times.waiting.unwrap_or_default();
            let queued = waiting(times).saturating_sub(waiting(self.times));
            self.window.running += running;
            self.window.queued += queued;
            // It may be a zombie by now, so it need not have lived for any longer than this.
            self.lived_until = self.lived_until.max(now.min(self.times_read_at + running + queued));
            self.times = times;
            self.last_ran_at = Some(now);
            self.state = None;
        } else if let Some(state) = self.state
            && self.is_dormant(self.times_read_at)
        {
            self.window.certain.add(state, now.saturating_sub(self.times_read_at));
        }
        self.times_read_at = now;
        has_run
    }

    /// Adds its share of waiting that the OS counts only for the whole process.
    pub fn add_queued(&mut self, time: Duration) {
        self.window.queued += time;
    }

    /// Takes in its state, as a sample that stands for `weight`. A state that was read at a
    /// reading has no weight, since readings can keep step with a periodic load.
    pub fn observe(&mut self, state: ThreadState, now: Duration, weight: Duration) {
        self.window.samples.add(state, weight);
        self.state = Some(state);
        self.state_read_at = now;
        if state == ThreadState::Ended {
            self.has_ended = true;
        } else {
            self.lived_until = now;
        }
    }

    pub fn set_sleep_count(&mut self, count: Option<u64>) {
        self.sleep_count = count;
    }

    /// For a thread that has gone. Its life counts up to the last look at its times, since how it
    /// spent the rest is unknown. It is taken to have kept its pace for half of that rest.
    pub fn end(&mut self, now: Duration) {
        if !self.has_ended {
            self.window.tail = now.saturating_sub(self.times_read_at).mul_f64(self.pace / 2.0);
            self.lived_until = self.times_read_at;
        }
        self.has_ended = true;
    }

    /// Ends the window of length `elapsed`, and opens the next.
    pub fn close_window(&mut self, now: Duration, elapsed: Duration) -> ThreadSeconds {
        let next = Window {
            opening_state: self.state,
            opening_sleep_count: self.sleep_count.take(),
            ..Window::default()
        };
        let never_slept = next.opening_sleep_count.is_some()
            && next.opening_sleep_count == self.window.opening_sleep_count;
        let window = std::mem::replace(&mut self.window, next);
        let before_joining = match window.joined_at {
            Some(at) => elapsed.saturating_sub(now.saturating_sub(at)),
            None => Duration::ZERO,
        };
        let after_ending =
            if self.has_ended { now.saturating_sub(self.lived_until) } else { Duration::ZERO };
        let life = elapsed.saturating_sub(before_joining + after_ending);
        if self.has_ended() && life.is_zero() && (window.running + window.tail).is_zero() {
            return ThreadSeconds::default();
        }

        let placed = window.running + self.overflow;
        self.overflow = placed.saturating_sub(life).min(LONGEST_TICK);
        let off_cpu = life.saturating_sub(placed);
        // A wait that began before the window is booked whole, so it may not fit.
        let mut queued = window.queued.saturating_sub(self.counted_early).min(off_cpu);
        let has_run = !window.running.is_zero() || !window.queued.is_zero();
        if has_run {
            self.counted_early = Duration::ZERO;
        }
        let mut asleep = off_cpu - queued;
        if never_slept && self.times.waiting.is_some() {
            self.counted_early += asleep;
            queued += std::mem::take(&mut asleep);
        }

        let mut blocked = Blocked::of_thread(has_run || self.state == Some(ThreadState::Runnable));
        let certain = Duration::from_secs_f64(window.certain.total()).min(asleep);
        blocked.divide(certain, &window.certain);
        let samples = self.best_samples(&window);
        // An exited thread that was never seen asleep may have been queued, so book no sleep.
        if samples.total() > 0.0 || !self.has_ended() {
            let named = samples.with_unreadable_like(&samples);
            blocked.divide(asleep - certain, &named.with_unreadable_like(&self.earlier_samples));
        }
        // After a whole window awake, it may have gone on to other work.
        self.earlier_samples = if never_slept { Weights::default() } else { samples };
        let Window { running, tail, .. } = window;
        ThreadSeconds { running, tail, queued, blocked, ran_lately: self.ran_lately(now) }
    }

    /// The samples within the window, or else its states at the two ends, or else earlier samples.
    fn best_samples(&self, window: &Window) -> Weights {
        let mut ends = Weights::default();
        for state in [window.opening_state, self.state].into_iter().flatten() {
            ends.add(state, Duration::from_secs(1));
        }
        let mut choices = [window.samples, ends].into_iter();
        choices.find(|weights| weights.total() > 0.0).unwrap_or(self.earlier_samples)
    }
}

fn pace(running: Duration, stretch: Duration) -> f64 {
    if stretch.is_zero() { 0.0 } else { running.div_duration_f64(stretch).min(1.0) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::blocked::Cause;
    use crate::testing::ms;

    const INPUT: ThreadState = ThreadState::Blocked(Cause::Input);
    const LOCK: ThreadState = ThreadState::Blocked(Cause::Lock);

    fn times(running: u64, waiting: u64) -> ThreadTimes {
        ThreadTimes { tid: 1, running: ms(running), waiting: Some(ms(waiting)) }
    }

    fn at_baseline(state: ThreadState, sleep_count: Option<u64>) -> ThreadLog {
        let mut log = ThreadLog::since_now(times(100, 10), ms(0));
        log.observe(state, ms(0), ms(0));
        log.set_sleep_count(sleep_count);
        log.close_window(ms(0), ms(0));
        log
    }

    #[test]
    fn a_thread_that_never_ran_is_idle_and_needs_no_samples() {
        let mut log = at_baseline(INPUT, None);
        log.advance(times(100, 10), ms(1003));
        let blocked = log.close_window(ms(1004), ms(1000)).blocked;
        assert_eq!((blocked.total(), blocked.idle_time(Cause::Input)), (ms(1000), ms(1000)));
        assert_eq!((blocked.threads(), blocked.active_threads()), (1, 0));
    }

    #[test]
    fn a_long_sleep_is_not_given_to_what_the_thread_did_after_it() {
        let mut log = at_baseline(INPUT, None);
        log.advance(times(100, 10), ms(750));
        log.advance(times(130, 30), ms(900));
        log.observe(LOCK, ms(910), ms(10));
        let seconds = log.close_window(ms(1000), ms(1000));
        assert_eq!((seconds.running, seconds.queued), (ms(30), ms(20)));
        let of = |cause| seconds.blocked.time(cause);
        assert_eq!((of(Cause::Input), of(Cause::Lock)), (ms(750), ms(200)));
        assert_eq!(seconds.blocked.idle_time(Cause::Input), ms(0));
    }

    #[test]
    fn a_starved_thread_waits_all_along_and_not_all_at_once() {
        let mut log = at_baseline(ThreadState::Runnable, Some(7));
        let mut queued = Vec::new();
        for (now, times, sleep_count) in [
            (200, times(100, 10), Some(7)),
            (400, times(100, 10), Some(7)),
            (600, times(110, 500), None),
        ] {
            log.advance(times, ms(now));
            log.set_sleep_count(sleep_count);
            queued.push(log.close_window(ms(now), ms(200)).queued);
        }
        assert_eq!(queued, [200, 200, 90].map(ms));
    }

    #[test]
    fn a_thread_that_is_runnable_at_both_ends_may_have_slept_between_them() {
        let mut log = at_baseline(ThreadState::Runnable, Some(7));
        log.advance(times(800, 10), ms(1000));
        log.observe(ThreadState::Runnable, ms(1000), ms(0));
        log.set_sleep_count(Some(9));
        let seconds = log.close_window(ms(1000), ms(1000));
        assert_eq!((seconds.queued, seconds.blocked.time(Cause::Other)), (ms(0), ms(300)));
    }

    #[test]
    fn a_brief_thread_counts_from_its_birth_to_the_last_look_at_it() {
        let mut log = ThreadLog::since_birth(times(5, 5), ms(300), ms(100));
        log.observe(LOCK, ms(310), ms(10));
        log.advance(times(20, 10), ms(500));
        log.end(ms(1000));
        let seconds = log.close_window(ms(1000), ms(1000));
        assert_eq!((seconds.running, seconds.queued), (ms(20), ms(10)));
        assert_eq!(seconds.blocked.time(Cause::Lock), ms(270));
        assert_eq!(log.close_window(ms(2000), ms(1000)), ThreadSeconds::default());
    }

    #[test]
    fn a_stale_clock_does_not_add_up_to_waiting() {
        let mut log = ThreadLog::since_now(times(0, 0), ms(0));
        log.set_sleep_count(Some(1));
        log.close_window(ms(0), ms(0));
        let mut queued = ms(0);
        for window in 1..=100 {
            let (now, staleness) = (20 * window, 4 * (window % 2));
            log.advance(times(now - staleness, 0), ms(now));
            log.set_sleep_count(Some(1));
            queued += log.close_window(ms(now), ms(20)).queued;
        }
        assert_eq!(queued, ms(4));
    }
}
