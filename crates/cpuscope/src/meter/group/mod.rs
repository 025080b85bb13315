//! The meter of several processes: a set of matches, a tree, a cgroup, a launched command or every
//! process. What differs between those is in `scope`, and what they share is in `round`.

mod detail;
mod exit_watch;
mod open;
mod round;
mod scope;

pub(crate) use open::LaunchPlan;
pub(super) use open::open;
pub(crate) use scope::{Identity, Listed, Share};

use super::detail::DetailReader;
use super::host::SharedCache;
use super::process_cache::{Depth, ProcessCache, Progress};
use super::{Detail, Host, Meter, Purpose, State, Totals};
use crate::error::Result;
use crate::model::ledger::{Ledger, Member, Reach, Rules};
use crate::model::polling::PollPlan;
use crate::model::reconcile::{Evidence, Reconciler};
use crate::model::runs::{Now, Runs};
use crate::options::Options;
use crate::sys::{ExitHandle, System};
use crate::{ProgramRun, Source};
use exit_watch::WatchedMember;
use open::Members;
use scope::{Polling, Scope};
use std::sync::Arc;
use std::time::Duration;

/// Polls are a scheduler tick apart, but no closer and no further apart than this.
const SHORTEST_POLL: Duration = Duration::from_millis(3);
const LONGEST_SHORT_POLL: Duration = Duration::from_millis(16);

/// A quiet launched command is still polled this often: to reap its orphans, and more often while
/// it is running, so that little can happen unseen.
const POLL_WHILE_RUNNING: Duration = Duration::from_millis(20);
const POLL_WHILE_ASLEEP: Duration = Duration::from_millis(100);

/// A poll reads all the members of a group of up to this many. In a larger one it reads those that
/// have run lately, and all of them only this often.
const MOST_POLLED: usize = 64;
const SETTLE_EVERY: Duration = Duration::from_millis(500);

/// The last members may fork, and then exit, faster than we find their children.
const MOST_LAST_ROUNDS: usize = 8;

pub(super) struct Group {
    system: &'static dyn System,
    scope: Box<dyn Scope>,
    /// It waits for the target to come back when that has ended.
    follows: bool,
    cache: SharedCache,
    /// How far the cache had got at the previous round.
    seen: Option<Progress>,

    ledger: Ledger,
    /// What has been seen since the ledger was last settled.
    evidence: Evidence,
    reconciler: Reconciler,
    totals: Totals,
    /// The rounding of each member's own time.
    own_rounding: Duration,
    /// How often the target has been found after being absent.
    starts: u32,

    polls: PollPlan,
    watched: WatchedMember,

    /// There are none unless names or commands were asked for.
    runs: Option<Runs>,
    detail: DetailReader,
    /// The PID and name of the first root, which outlive it.
    label: (Option<u32>, Option<Arc<str>>),
}

impl Group {
    fn new(
        host: &Host,
        scope: Box<dyn Scope>,
        members: Members,
        options: Options,
    ) -> Result<Group> {
        let system = host.system;
        let cache = host.cache(options.source)?;
        let (source, precision, mut child_times) = {
            let table = &cache.lock().table;
            (table.source(), table.precision(), table.child_times())
        };
        if members == Members::Alone {
            child_times = None;
        }
        let now = system.now();
        let rules = Rules { child_times, clock_lag: precision.lag, cpus: system.cpus() };
        let detail = DetailReader::new(system, options);
        let wants_runs = detail.wants_names() || options.commands;
        Ok(Group {
            system,
            scope,
            follows: false,
            cache,
            seen: None,
            ledger: Ledger::new(rules, now),
            evidence: Evidence::default(),
            reconciler: Reconciler::new(rules.cpus),
            totals: Totals { source, precision, state: State::Absent, ..Totals::default() },
            own_rounding: precision.step,
            starts: 0,
            polls: PollPlan::new(precision.lag.clamp(SHORTEST_POLL, LONGEST_SHORT_POLL), now),
            watched: WatchedMember::default(),
            runs: wants_runs.then(|| Runs::new(options.commands)),
            detail,
            label: (None, None),
        })
    }

    /// Brings the cache up to date, and runs rounds. Returns the CPU time that they found.
    fn update(
        &mut self,
        cache: &mut ProcessCache,
        batch_start: Duration,
        purpose: Purpose,
    ) -> Result<Duration> {
        match self.scope.depth() {
            _ if purpose == Purpose::Poll && self.scope.is_told_of_births() => {
                cache.table.refresh_held()?
            }
            // Only a sample is worth a look at every process on the machine.
            Some(_) if purpose == Purpose::Poll => {
                cache.refresh(Depth::Births, Some(batch_start))?
            }
            Some(depth) => cache.refresh(depth, Some(batch_start))?,
            None => cache.table.refresh()?,
        }
        let is_partial = purpose == Purpose::Poll
            && self.ledger.members().len() > MOST_POLLED
            && self.ledger.unsettled_stretch() < SETTLE_EVERY;
        let mut used = self.round(cache, if is_partial { Reach::Active } else { Reach::All })?;
        let was_misled = self.scope.depth().is_some() && cache.relist_if_misled()?;
        // Only a round of all the members can show that the target has ended.
        if was_misled || (is_partial && self.watched.has_exited(&self.ledger)) {
            used += self.round(cache, Reach::All)?;
        }

        for _ in 0..MOST_LAST_ROUNDS {
            let has_churned = self.ledger.take_churn();
            if has_churned {
                self.polls.note_churn(self.system.now());
            }
            let may_have_ended = has_churned && !self.scope.is_running(&self.ledger);
            let is_unsettled = !self.ledger.members().iter().any(Member::is_alive)
                && self.ledger.members().iter().any(Member::is_gone);
            if !may_have_ended && !is_unsettled {
                break;
            }
            if self.scope.depth().is_some() {
                cache.refresh_late_births()?;
            }
            used += self.round(cache, Reach::All)?;
        }
        Ok(used)
    }

    /// Works out the state and the counts after a round.
    fn conclude(&mut self) {
        self.totals.processes = 0;
        self.totals.threads = 0;
        for member in self.ledger.members().iter().filter(|member| member.is_alive()) {
            self.totals.processes += 1;
            self.totals.threads = self.totals.threads.saturating_add(member.info().threads.max(1));
        }
        let clocks = if self.totals.source == Source::Cgroup { 1 } else { self.totals.processes };
        self.totals.precision.step = self.own_rounding * clocks.max(1);
        self.totals.state = match self.totals.state {
            _ if self.scope.is_running(&self.ledger) => State::Running,
            State::Ended | State::Absent if self.follows => State::Absent,
            _ => State::Ended,
        };
        self.watched.set(self.scope.member_to_watch(&self.ledger), self.system);
    }

    /// Puts the reconciler's verdict into the totals.
    fn publish(&mut self) {
        let has_ended = self.totals.state != State::Running;
        let verdict = self.reconciler.publish(self.ledger.take_rounding_error(), has_ended);
        self.totals.cpu = verdict.cpu;
        self.totals.cycle_time = verdict.cycle_time;
        self.totals.extra_uncertainty = verdict.extra_uncertainty;
        self.totals.incomplete = verdict.incomplete;
    }

    fn now(&self) -> Now {
        Now { monotonic: self.system.now(), wall: self.system.wall_clock() }
    }
}

impl Meter for Group {
    fn read(&mut self, batch_start: Duration, purpose: Purpose) -> Result<Totals> {
        // Only polls are held to a budget. Samples are the caller's own choice.
        let system = self.system;
        let work_before = (purpose == Purpose::Poll).then(|| system.own_cpu_time());
        let shared = self.cache.clone();
        let used = self.update(&mut shared.lock(), batch_start, purpose)?;
        let cost = work_before.map(|before| system.own_cpu_time().saturating_sub(before));
        self.polls.note_round(batch_start, used, cost.unwrap_or_default());
        self.conclude();
        if purpose == Purpose::Sample || self.totals.state == State::Ended {
            self.publish();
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
        let Some(pid) = self.watched.fire() else { return };
        self.ledger.mark_stale(pid);
        if self.scope.command().is_some_and(|command| command.pid == pid)
            && let Some(command) = self.ledger.get(pid).filter(|it| it.is_identified())
        {
            self.detail.note_command_exit(command.id());
        }
    }

    fn poll_every(&self) -> Option<Duration> {
        let for_members = match self.scope.polling() {
            Polling::Never => None,
            Polling::ForNames if self.runs.is_none() => None,
            Polling::ForNames | Polling::WhileChurning => self.polls.period(None),
            Polling::Always if self.ledger.has_active_member() => {
                self.polls.period(Some(POLL_WHILE_RUNNING))
            }
            Polling::Always => self.polls.period(Some(POLL_WHILE_ASLEEP)),
        };
        let mut periods = [for_members, None];
        if self.watched.needs_polling() {
            periods[1] = Some(self.system.exit_poll());
        }
        periods.into_iter().flatten().min()
    }
}
