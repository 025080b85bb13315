//! The one place that turns what the witnesses saw into a total, and decides whether that total is
//! complete. It is the same for every kind of target.
//!
//! A total is complete only if each of these is shown:
//!
//! 1. every process of the target was found;
//! 2. every live one could be read;
//! 3. the time of every one that went arrived in an account that we read.
//!
//! Where one is not shown there is a *gap*, with a bound on the time that can be in it. Time that a
//! witness measured is counted. Gaps that are provably small go into the uncertainty, and any
//! other makes the total incomplete.

use super::allowance::Allowance;
use super::cpu_time::CpuTime;
use super::formula::{Precision, Window, by_chance};
use super::incomplete::{Incomplete, IncompleteCounts};
use super::ledger::{Escape, Settlement};
use super::smoothing::Smoother;
use std::time::Duration;

/// A complete total misses at most this much, plus this part of itself.
const TOLERATED: Duration = Duration::from_millis(20);
const TOLERATED_SHARE: f64 = 0.02;

/// What the witnesses other than the ledger saw in one round.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Evidence {
    /// The time by the kernel's own account of the whole target: a cgroup's or a job's.
    pub kernel_time: Option<CpuTime>,
    /// That account went backwards or was removed, and took time with it.
    pub has_kernel_lost_time: bool,
    /// That account is only sampled at clock ticks.
    pub is_kernel_time_sampled: bool,
    /// We will wait for the target ourselves, and then be told what all its exits cost.
    pub is_awaited: bool,
    /// Nothing but polling finds the processes, and nobody is credited with those that it misses.
    pub is_only_polled: bool,
    /// How many PIDs were given out, to threads or processes anywhere, that we never saw.
    pub unseen_pids: u32,
    /// A process has run that may have left the tree before we saw it there.
    pub has_busy_stray: bool,
    /// A process has run that may be an orphan of the launched command, or somebody else's.
    pub has_doubtful_orphan: bool,
    pub has_hidden_child: bool,
    /// A busy process began or ceased to match at an unknown moment.
    pub has_match_changed: bool,
    /// Time of children of the matches, which may match too, that the target's options leave out.
    pub left_out_children: Duration,
    /// Time of other matches that those options leave out.
    pub left_out_matches: Duration,
    /// A match has run whose children's time the kernel discards, and the target is not a tree.
    pub has_discarding_match: bool,
    /// Time from before this round that is counted in it.
    pub counted_late: Duration,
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
    /// The members' time by the count of their cycles, where `cpu` is only sampled.
    pub cycle_time: Duration,
    pub extra_uncertainty: Duration,
    pub incomplete: IncompleteCounts,
}

/// Whether the cycles of a window show more time than its ticks, by more than chance explains. The
/// target then keeps step with the tick. Chance evens out, so only a whole window can show this.
pub(crate) fn has_missed_ticks(precision: Precision, window: Window) -> bool {
    let missed = window.cycle_time.saturating_sub(window.cpu);
    missed > TOLERATED && missed > precision.lag + by_chance(precision.lag, window)
}

#[derive(Debug)]
pub(crate) struct Reconciler {
    verdict: Verdict,
    cpus: u32,
    /// The time that has been measured so far.
    certain: CpuTime,
    /// The total of a kernel's account that is only sampled.
    sampled: CpuTime,
    /// The most that exits have cost so far, which will be counted when the target ends.
    late_teardown: Duration,
    /// How far the published total was from the measured one, at the latest sample.
    unpublished: Duration,
    smoother: Smoother,
    tolerance: Allowance,
    /// A fork and the time that it took can show in neighbouring rounds.
    had_unseen_pids: u32,
    had_discarder_run: bool,
}

impl Reconciler {
    pub fn new(cpus: u32) -> Reconciler {
        Reconciler {
            verdict: Verdict::default(),
            cpus,
            certain: CpuTime::ZERO,
            sampled: CpuTime::ZERO,
            late_teardown: Duration::ZERO,
            unpublished: Duration::ZERO,
            smoother: Smoother::default(),
            tolerance: Allowance::new(TOLERATED),
            had_unseen_pids: 0,
            had_discarder_run: false,
        }
    }

    /// Takes in a round that covered `stretch`. Returns the time that was used in it.
    pub fn take_in(
        &mut self,
        ledger: &Settlement,
        evidence: &Evidence,
        stretch: Duration,
    ) -> Duration {
        let by_ledger = ledger.own + ledger.inherited;
        let cycle_time = Duration::from_nanos(ledger.cycle_ns);
        self.verdict.cycle_time += cycle_time;
        let (used, gaps) = match evidence.kernel_time {
            Some(time) if evidence.is_kernel_time_sampled => {
                // What the members' cycles prove counts at once, and later ticks make up for it.
                self.sampled += time;
                let proven = CpuTime::split(cycle_time.min(by_ledger.total()), by_ledger);
                let ticked = self.sampled.less(self.certain);
                (if ticked.total() > proven.total() { ticked } else { proven }, Vec::new())
            }
            // The kernel's account misses no process, however it ends.
            Some(time) if !evidence.has_kernel_lost_time => (time, Vec::new()),
            Some(time) => {
                let larger = if time.total() > by_ledger.total() { time } else { by_ledger };
                (larger, vec![Gap { reason: Incomplete::KernelTotalLost, most: Duration::MAX }])
            }
            None => {
                self.smoother.take_in(ledger, by_ledger.total(), stretch);
                (by_ledger, self.find_gaps(ledger, evidence, stretch))
            }
        };
        self.certain += used;
        self.verdict.extra_uncertainty += evidence.counted_late;
        self.judge(&gaps, used.total());
        used.total()
    }

    fn find_gaps(
        &mut self,
        ledger: &Settlement,
        evidence: &Evidence,
        stretch: Duration,
    ) -> Vec<Gap> {
        let mut gaps = Vec::new();
        let mut unless_shown = |is_in_doubt: bool, reason| {
            if is_in_doubt {
                gaps.push(Gap { reason, most: Duration::MAX });
            }
        };

        // Was every process found?
        unless_shown(evidence.is_only_polled, Incomplete::Polling);
        unless_shown(evidence.has_busy_stray, Incomplete::Stray);
        unless_shown(evidence.has_doubtful_orphan, Incomplete::DoubtfulOrphan);
        unless_shown(evidence.has_match_changed, Incomplete::Matching);

        unless_shown(
            evidence.has_discarding_match && evidence.unseen_pids > 0,
            Incomplete::Discarded,
        );

        // Could every live one be read?
        unless_shown(ledger.has_hidden_member || evidence.has_hidden_child, Incomplete::Hidden);

        let mut unseen_pids = 0;
        if self.had_discarder_run {
            unseen_pids = evidence.unseen_pids;
        } else if ledger.has_discarder_run {
            unseen_pids = evidence.unseen_pids.saturating_add(self.had_unseen_pids);
        }
        if unseen_pids > 0 {
            let most = stretch.saturating_mul(unseen_pids.min(self.cpus));
            gaps.push(Gap { reason: Incomplete::Discarded, most });
        }
        self.had_unseen_pids = evidence.unseen_pids;
        self.had_discarder_run = ledger.has_discarder_run;

        for (most, reason) in [
            (evidence.left_out_children, Incomplete::Children),
            (evidence.left_out_matches, Incomplete::LateMatches),
        ] {
            if !most.is_zero() {
                gaps.push(Gap { reason, most });
            }
        }

        for escaped in &ledger.escaped {
            let reason = match escaped.how {
                Escape::Discarded => Incomplete::Discarded,
                Escape::Erased => Incomplete::Exec,
                Escape::ReapedOutside => Incomplete::Tail,
                Escape::Unpaid => Incomplete::Unreaped,
            };
            gaps.push(Gap { reason, most: escaped.most });
        }

        if evidence.is_awaited {
            self.late_teardown += ledger.most_teardown;
            self.verdict.extra_uncertainty += ledger.most_teardown;
        } else if !ledger.most_teardown.is_zero() {
            gaps.push(Gap { reason: Incomplete::Teardown, most: ledger.most_teardown });
        }
        gaps
    }

    fn judge(&mut self, gaps: &[Gap], used: Duration) {
        let most = gaps.iter().fold(Duration::ZERO, |sum, gap| sum.saturating_add(gap.most));
        if self.tolerance.pay(used.mul_f64(TOLERATED_SHARE), most) {
            self.verdict.extra_uncertainty += most;
        } else if let Some(widest) = gaps.iter().max_by_key(|gap| (gap.most, gap.reason)) {
            self.verdict.incomplete.note(widest.reason);
            // A mere suspicion has no bound, and must not hide a loss that was seen or has a remedy.
            for gap in gaps {
                if gap.most > TOLERATED || gap.reason.remedy().is_some() {
                    self.verdict.incomplete.note(gap.reason);
                }
            }
        }
    }

    /// Brings the published total up to date for a sample. `rounding_error` is how far the
    /// ledger's time since the last sample can be off.
    pub fn publish(&mut self, rounding_error: Duration, has_ended: bool) -> Verdict {
        let measured = self.certain.total();
        let held_back = if has_ended { Duration::ZERO } else { self.smoother.held_back() };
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
