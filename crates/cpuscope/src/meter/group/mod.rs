//! The meter of several processes: a set of matches, a tree, a cgroup, a launched command or every
//! process. What differs between those is in `scope`, and what they share is in `round`.

mod admission;
mod detail;
mod exit_watch;
mod family;
mod listing;
mod open;
mod round;
mod scope;

pub(crate) use listing::{Identity, Listed, Share};
pub(crate) use open::LaunchPlan;
pub(super) use open::open;

use super::detail::DetailReader;
use super::host::SharedCache;
use super::process_cache::{Depth, News, ProcessCache};
use super::{BirthWatch, Detail, Meter, Phase, Purpose, Totals};
use crate::error::Result;
use crate::model::polling::PollPlan;
use crate::model::reconcile::Reconciler;
use crate::model::runs::{Now, Runs};
use crate::sys::{ExitHandle, System};
use crate::{ProgramRun, Source};
use admission::Members;
use exit_watch::WatchedMember;
use listing::Listing;
use std::sync::Arc;
use std::time::Duration;

pub(super) struct Group {
    system: &'static dyn System,
    cache: SharedCache,
    members: Members,
    /// `None` if the group gains nothing from being looked at between its readings.
    polls: Option<PollPlan>,
    watched: WatchedMember,
    /// The news of the cache that the latest read dealt with, unless it left some for the next.
    news_seen: Option<News>,

    reconciler: Reconciler,
    totals: Totals,
    /// The rounding of each member's own time.
    own_rounding: Duration,
    /// It waits for the target to come back when that has ended.
    follows: bool,
    /// How often the target has been found after being absent.
    starts: u32,
    /// The target has had a process at some moment since the previous sample.
    was_present: bool,

    /// Each of these is `None` for a target that has no use for it. The two times are not in the
    /// total, and count from the last reading.
    runs: Option<Runs>,
    listing: Option<Listing>,
    left_out: Option<Duration>,
    exited_children: Option<Duration>,
    detail: DetailReader,
    /// The PID and name of the first root, which outlive it.
    label: (Option<u32>, Option<Arc<str>>),
}

impl Group {
    fn read_with(
        &mut self,
        cache: &mut ProcessCache,
        batch_start: Duration,
        purpose: Purpose,
    ) -> Result<()> {
        self.refresh(cache, batch_start, purpose)?;
        if purpose == Purpose::Poll && !self.is_poll_due(batch_start) {
            self.watch(cache)?;
            let has_news = self.note_churn() || self.members.has_orphans();
            if !has_news || !self.polls.as_ref().is_some_and(|polls| polls.can_afford(batch_start))
            {
                return Ok(());
            }
        } else {
            self.members.begin_round(cache, self.system.now(), purpose);
            self.admit(cache, purpose)?;
        }

        let is_timed = purpose == Purpose::Poll
            && self.polls.as_ref().is_some_and(PollPlan::wants_next_poll_timed);
        let work_before = is_timed.then(|| self.system.own_cpu_time());
        let found = self.update(cache, purpose)?;
        let used = found.unwrap_or_default();
        let cost = work_before.map(|before| self.system.own_cpu_time().saturating_sub(before));
        match (&mut self.polls, purpose) {
            (Some(polls), Purpose::Poll) => polls.note_poll(batch_start, used, cost),
            (Some(polls), Purpose::Sample) => polls.note_sample(batch_start, used),
            (None, _) => {}
        }
        if found.is_none() {
            return Ok(());
        }
        self.conclude(purpose);
        if purpose == Purpose::Sample || self.totals.phase == Phase::Ended {
            self.publish();
        }
        Ok(())
    }

    /// Works out the phase and the counts after a round.
    fn conclude(&mut self, purpose: Purpose) {
        let (scope, ledger) = (self.members.scope(), &self.members.ledger);
        self.totals.processes = 0;
        self.totals.threads = 0;
        for member in ledger.alive() {
            self.totals.processes += 1;
            self.totals.threads = self.totals.threads.saturating_add(member.info().threads.max(1));
        }
        let clocks = if self.totals.source == Source::Cgroup { 1 } else { self.totals.processes };
        self.totals.precision.step = self.own_rounding * clocks.max(1);
        self.totals.restarts = self.starts.saturating_sub(1);
        self.watched.set(scope.member_to_watch(ledger), self.system);

        let is_running = scope.is_running(ledger);
        if !is_running {
            // The last reading of a command tells what it left running. Guests are meant to go on.
            self.totals.processes -= ledger.alive().filter(|it| it.is_guest()).count() as u32;
        }
        // The end of a followed target cuts its window short only if it ran as the window began.
        // Otherwise each of a stream of brief jobs would make a reading of its own.
        let ends_window = purpose == Purpose::Sample || self.members.was_running;
        self.totals.phase = if is_running {
            Phase::Running
        } else if !self.follows || (self.was_present && ends_window) {
            Phase::Ended
        } else {
            Phase::Absent
        };
        if purpose == Purpose::Sample || self.totals.phase == Phase::Ended {
            self.was_present = is_running;
            self.members.end_window(is_running);
        }
    }

    /// Puts the reconciler's verdict into the totals.
    fn publish(&mut self) {
        let has_ended = self.totals.phase != Phase::Running;
        let verdict = self.reconciler.publish(self.members.ledger.take_rounding_error(), has_ended);
        self.totals.cpu = verdict.cpu;
        self.totals.extra_uncertainty = verdict.extra_uncertainty;
        self.totals.incomplete = verdict.incomplete;
    }

    fn is_poll_due(&self, now: Duration) -> bool {
        self.watched.needs_polling() || self.polls.as_ref().is_some_and(|polls| polls.is_due(now))
    }

    fn now(&self) -> Now {
        Now { monotonic: self.system.now(), wall: self.system.wall_clock() }
    }
}

impl Meter for Group {
    fn read(&mut self, batch_start: Duration, purpose: Purpose) -> Result<Totals> {
        let shared = self.cache.clone();
        let mut cache = shared.lock();
        self.news_seen = None;
        self.read_with(&mut cache, batch_start, purpose)?;
        if !self.members.has_orphans() {
            self.news_seen = Some(cache.news());
        }
        Ok(self.totals)
    }

    fn take_detail(&mut self, cpu: Duration, elapsed: Duration) -> Detail {
        self.read_detail(cpu, elapsed)
    }

    fn next_state_sample(&self) -> Option<Duration> {
        self.detail.next_state_sample()
    }

    fn sample_states(&mut self) {
        self.sample_members();
    }

    fn open_runs(&self) -> Vec<ProgramRun> {
        self.runs.as_ref().map(|runs| runs.open(self.now())).unwrap_or_default()
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        self.watched.handle()
    }

    fn notice_exit(&mut self) {
        if let Some(pid) = self.watched.fire() {
            self.members.ledger.mark_stale(pid);
        }
    }

    fn birth_watch(&self) -> Option<BirthWatch> {
        if !self.polls.as_ref()?.needs_the_watch() {
            return None;
        }
        let depth = self.members.depth()?.min(Depth::Young);
        Some(BirthWatch { cache: self.cache.clone(), depth, seen: self.news_seen })
    }

    fn note_quiet_look(&mut self, at: Duration) {
        if self.polls.as_ref().is_some_and(PollPlan::needs_the_watch) {
            self.members.note_quiet_look(at);
        }
    }

    fn poll_every(&self) -> Option<Duration> {
        let for_members = self.polls.as_ref().and_then(PollPlan::wake_period);
        let for_exit = self.watched.needs_polling().then(|| self.system.exit_poll());
        for_members.into_iter().chain(for_exit).min()
    }
}
