//! The one place that turns the facts of a round into a total, and decides whether that total is
//! complete. It is the same for every kind of target.
//!
//! A total is complete only if each of these is shown:
//!
//! 1. every process of the target was found;
//! 2. every live one could be read;
//! 3. the time of every one that went arrived in an account that we read.
//!
//! Where one is not shown there is a *gap*, with a bound on the time that can be in it. Only what
//! has been seen is suspected, and only by as much as it can have used. Small gaps go into the
//! uncertainty, and any other makes the total incomplete.

use super::budget::Budget;
use super::cpu_time::CpuTime;
use super::incomplete::{Incomplete, IncompleteCounts};
use super::ledger::{Escape, LeftOut, Settlement};
use super::smoothing::Smoother;
use std::time::Duration;

/// A complete total misses at most this much, plus this part of itself, plus this part of a core.
/// The last keeps a nearly idle suspect from ever adding up to a flag.
const TOLERATED: Duration = Duration::from_millis(20);
const TOLERATED_SHARE: f64 = 0.02;
const TOLERATED_CORES: f64 = 0.001;

/// The time of a round by the kernel's own account of the whole target: a cgroup's or a job's.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KernelTime {
    pub cpu: CpuTime,
    /// The account went backwards or was removed, and took time with it.
    pub has_lost_time: bool,
    pub is_disputed: bool,
}

/// What has been found since the ledger was last settled, apart from the ledger's own facts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RoundFacts {
    pub kernel_time: Option<KernelTime>,
    /// Nothing but polling finds the processes, and nobody is credited with those that it misses.
    pub is_only_polled: bool,
    /// PIDs were given out, to threads or processes anywhere, that we never saw.
    pub has_unseen_pids: bool,
    /// The most that those can have used while nobody was watching for births.
    pub unwatched_time: Duration,
    /// The most that matches can have used unseen because a look of the watch on births came late.
    pub while_held_up: Duration,
    /// The most that new matches can have used between the previous sample and their admission.
    pub before_admission: Duration,
    /// Time that is counted in this round, though it may not be the target's.
    pub doubtful_time: Duration,
}

impl RoundFacts {
    pub fn add_kernel_time(&mut self, time: KernelTime) {
        let sum = self.kernel_time.get_or_insert_default();
        sum.cpu += time.cpu;
        sum.has_lost_time |= time.has_lost_time;
        sum.is_disputed |= time.is_disputed;
    }
}

/// Time that may be missing from the total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Gap {
    reason: Incomplete,
    most: Duration,
}

/// What has been concluded so far. All of it is cumulative.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Verdict {
    pub cpu: CpuTime,
    pub extra_uncertainty: Duration,
    pub incomplete: IncompleteCounts,
}

/// Why a total is incomplete if time is left out of it. `None` for time that is not the target's.
fn reason_for(left_out: LeftOut) -> Option<Incomplete> {
    match left_out {
        LeftOut::Child | LeftOut::Stranger => None,
        LeftOut::MatchingChild => Some(Incomplete::Children),
        LeftOut::LateMatch => Some(Incomplete::LateMatches),
        LeftOut::Stray => Some(Incomplete::Stray),
        LeftOut::DoubtfulOrphan => Some(Incomplete::DoubtfulOrphan),
    }
}

#[derive(Debug)]
pub(crate) struct Reconciler {
    verdict: Verdict,
    /// We will wait for the target ourselves, and then be told what all its exits cost.
    pub is_awaited: bool,
    /// The time that has been measured so far.
    certain: CpuTime,
    /// The most that exits have cost so far, which will be counted when the target ends.
    late_teardown: Duration,
    /// How far the published total was from the measured one, at the latest sample.
    unpublished: Duration,
    smoother: Smoother,
    tolerance: Budget,
    /// A fork and the parent's time for it can show in neighbouring rounds.
    unwatched_before: Duration,
    had_discarder_run: bool,
}

impl Reconciler {
    /// `rounding` is how far a `cutime` can be below the truth.
    pub fn new(rounding: Duration) -> Reconciler {
        Reconciler {
            verdict: Verdict::default(),
            is_awaited: false,
            certain: CpuTime::ZERO,
            late_teardown: Duration::ZERO,
            unpublished: Duration::ZERO,
            smoother: Smoother::new(rounding),
            tolerance: Budget::new(TOLERATED_CORES, TOLERATED),
            unwatched_before: Duration::ZERO,
            had_discarder_run: false,
        }
    }

    /// Takes in a round that covered `stretch` up to `now`. Returns the time that was used in it.
    pub fn take_in(
        &mut self,
        ledger: &Settlement,
        evidence: &RoundFacts,
        stretch: Duration,
        now: Duration,
    ) -> Duration {
        let by_ledger = ledger.own + ledger.inherited;
        if ledger.has_disputed_time || evidence.kernel_time.is_some_and(|time| time.is_disputed) {
            self.verdict.incomplete.note(Incomplete::DisputedTicks);
        }
        let (used, gaps) = match evidence.kernel_time {
            // The kernel's account misses no process, however it ends.
            Some(time) if !time.has_lost_time => (time.cpu, Vec::new()),
            Some(time) => {
                let larger =
                    if time.cpu.total() > by_ledger.total() { time.cpu } else { by_ledger };
                (larger, vec![Gap { reason: Incomplete::KernelTotalLost, most: Duration::MAX }])
            }
            None => {
                self.smoother.take_in(ledger, stretch);
                (by_ledger, self.find_gaps(ledger, evidence))
            }
        };
        self.certain += used;
        self.verdict.extra_uncertainty += evidence.doubtful_time;
        self.judge(&gaps, used.total(), now);
        used.total()
    }

    fn find_gaps(&mut self, ledger: &Settlement, evidence: &RoundFacts) -> Vec<Gap> {
        let mut gaps = Vec::new();
        let mut add = |reason, most: Duration| {
            if !most.is_zero() {
                gaps.push(Gap { reason, most });
            }
        };

        // Was every process found?
        if ledger.is_only_polled || evidence.is_only_polled {
            add(Incomplete::Polling, Duration::MAX);
        }
        add(Incomplete::Matching, evidence.before_admission);
        add(Incomplete::Unwatched, evidence.while_held_up);
        for &(left_out, time) in &ledger.left_out {
            if let Some(reason) = reason_for(left_out) {
                add(reason, time);
            }
        }

        // Could every live one be read?
        if ledger.has_hidden_member {
            add(Incomplete::Hidden, Duration::MAX);
        }

        // Did the time of those that went arrive? While births are watched, a parent that discards
        // its children is caught at it. Otherwise any PID that we never saw may have been one.
        if self.had_discarder_run {
            add(Incomplete::Discarded, evidence.unwatched_time);
        } else if ledger.has_discarder_run {
            add(Incomplete::Discarded, evidence.unwatched_time + self.unwatched_before);
        }
        self.unwatched_before = evidence.unwatched_time;
        self.had_discarder_run = ledger.has_discarder_run;

        for escaped in &ledger.escaped {
            let reason = match escaped.how {
                Escape::Discarded => Incomplete::Discarded,
                Escape::Erased => Incomplete::Exec,
                Escape::ReapedOutside => Incomplete::Tail,
                Escape::Unpaid => Incomplete::Unreaped,
                Escape::ChangedSides => Incomplete::Matching,
                Escape::WithSuspect(left_out) => reason_for(left_out).unwrap_or(Incomplete::Stray),
            };
            add(reason, escaped.most);
        }

        if self.is_awaited {
            self.late_teardown += ledger.most_teardown;
            self.verdict.extra_uncertainty += ledger.most_teardown;
        } else {
            add(Incomplete::Teardown, ledger.most_teardown);
        }
        gaps
    }

    fn judge(&mut self, gaps: &[Gap], used: Duration, now: Duration) {
        let most = gaps.iter().fold(Duration::ZERO, |sum, gap| sum.saturating_add(gap.most));
        self.tolerance.spend(most, now);
        self.tolerance.earn(used.mul_f64(TOLERATED_SHARE));
        if self.tolerance.allows(now) {
            self.verdict.extra_uncertainty += most;
            return;
        }
        self.tolerance.write_off_overdraft();
        let widest = gaps.iter().map(|gap| gap.most).max();
        for gap in gaps {
            // A wide gap must not hide a smaller one that matters too, or that an option would close.
            if Some(gap.most) == widest || gap.most > TOLERATED || gap.reason.remedy().is_some() {
                self.verdict.incomplete.note(gap.reason);
            }
        }
    }

    /// Brings the published total up to date for a sample. `rounding_error` is how far the
    /// ledger's time since the last sample can be off.
    pub fn publish(&mut self, rounding_error: Duration, has_ended: bool) -> Verdict {
        let measured = self.certain.total();
        let held_back = self.smoother.end_reading(has_ended);
        let published = self.verdict.cpu;
        let new_time = measured.saturating_sub(held_back + published.total());
        let mut weights = self.certain.since(published);
        if weights.is_zero() {
            weights = self.certain;
        }
        self.verdict.cpu += CpuTime::split(new_time, weights);

        // Time that moves from one reading to another makes both less certain.
        let unpublished = measured.abs_diff(self.verdict.cpu.total());
        self.verdict.extra_uncertainty += rounding_error + unpublished.abs_diff(self.unpublished);
        self.unpublished = unpublished;
        if has_ended {
            self.verdict.extra_uncertainty += std::mem::take(&mut self.late_teardown);
        }
        self.verdict
    }
}
