//! The meter of several processes: a tree, a set of matches, a cgroup or a launched command.

mod account;
mod admit;
mod detail;
mod trace;
mod update;

use super::detail::DetailReader;
use super::host::SharedCache;
use super::kin::Strays;
use super::launched::Running;
use super::outside_parent::OutsideParent;
use super::process_cache::Depth;
use super::roots::Selector;
use super::tracing::Tracing;
use super::{Detail, Host, Meter, State, Totals, check_pid};
use crate::error::{Error, ErrorKind, Result};
use crate::model::ledger::{Ledger, Member};
use crate::model::process::{Lookup, ProcessId};
use crate::options::Options;
use crate::sys::{ExitHandle, ExitWatch, KernelGroup, System};
use crate::target::Kind;
use crate::{Source, Target};
use account::Accounted;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

/// Orphans of a launched command stay zombies until we look.
const LOOK_WHILE_LAUNCHED: Duration = Duration::from_millis(100);
/// A tracer's buffers must be emptied before they fill.
const LOOK_WHILE_TRACING_BUSY: Duration = Duration::from_millis(250);
const LOOK_WHILE_TRACING_IDLE: Duration = Duration::from_secs(1);

pub(super) struct Group {
    system: &'static dyn System,
    options: Options,
    cache: SharedCache,
    /// The generations of the cache at the baseline, and at the latest look.
    began: Option<u64>,
    seen: u64,
    /// The generation since which there has been no live member, if there is none.
    vacant_since: Option<u64>,
    selector: Selector,
    ledger: Ledger,
    children_rounding: Option<Duration>,
    /// The rounding of each member's own time.
    own_step: Duration,
    totals: Totals,
    last_scan: Duration,
    had_root: bool,
    /// Live processes that have stopped matching. Their past has been counted.
    dismissed: HashSet<ProcessId>,
    /// The PID and name of the first root, which outlive it.
    label: (Option<u32>, Option<Arc<str>>),
    describer: DetailReader,
    account: Option<Accounted>,
    command: Option<Running>,
    tracing: Option<Tracing>,
    tracer_rests_until: Option<Duration>,
    strays: Strays,
    outside_parent: Option<OutsideParent>,
    /// The member whose exit wakes us, and the handle on it unless that has fired or failed.
    watched: Option<(ProcessId, Option<Box<dyn ExitWatch>>)>,
}

pub(super) fn open(
    host: &Host,
    target: &Target,
    mut options: Options,
) -> Result<(Box<dyn Meter>, Vec<String>)> {
    let mut account = None;
    let selector = match &target.0 {
        Kind::Pid(pid) => {
            check_pid(host.system, *pid)?;
            options.follow = false;
            Selector::Pid(*pid)
        }
        Kind::Name(name) => Selector::Name(name.clone()),
        Kind::CommandLine(pattern, matches) => {
            Selector::CommandLine(pattern.clone(), matches.clone())
        }
        Kind::PidFile(path) => Selector::PidFile(path.clone(), None),
        Kind::Every => {
            (options.tree, options.follow) = (true, true);
            Selector::Every
        }
        Kind::Cgroup(path) => {
            if !matches!(options.source, Source::Auto | Source::Cgroup) {
                let source = options.source;
                return Err(Error::invalid(format!(
                    "a cgroup keeps its own account, which source {source} cannot read; use auto"
                )));
            }
            (options.tree, options.source) = (false, Source::Auto);
            account = Some(Accounted::cgroup(path));
            Selector::Done
        }
    };
    let mut group = Group::new(host, selector, options)?;
    group.account = account;
    group.take_baseline()?;
    if group.totals.state != State::Running && !options.follow {
        return Err(group.no_match(target));
    }
    let warnings = if group.is_every() { Vec::new() } else { group.trace_members() };
    Ok((Box::new(group), warnings))
}

impl Group {
    pub fn new(host: &Host, selector: Selector, options: Options) -> Result<Group> {
        let cache = host.cache(options.source)?;
        let (source, precision, children_rounding) = {
            let table = &cache.lock().table;
            (table.source(), table.precision(), table.children_rounding().filter(|_| options.tree))
        };
        Ok(Group {
            system: host.system,
            options,
            cache,
            began: None,
            seen: 0,
            vacant_since: None,
            selector,
            ledger: Ledger::new(children_rounding),
            children_rounding,
            own_step: precision.step,
            totals: Totals { source, precision, state: State::Absent, ..Totals::default() },
            last_scan: host.system.now(),
            had_root: false,
            dismissed: HashSet::new(),
            label: (None, None),
            describer: DetailReader::new(host.system, options),
            account: None,
            command: None,
            tracing: None,
            tracer_rests_until: None,
            strays: Strays::default(),
            outside_parent: None,
            watched: None,
        })
    }

    /// Learns of all processes that exist now, so that later ones are known to be new.
    pub fn fill_cache(&mut self) -> Result<()> {
        let mut cache = self.cache.lock();
        cache.refresh(Depth::Births, None)?;
        (self.began, self.seen) = (Some(cache.generation()), cache.generation());
        Ok(())
    }

    fn take_baseline(&mut self) -> Result<()> {
        let shared = self.cache.clone();
        let mut cache = shared.lock();
        cache.refresh(Depth::Changes, None)?;

        self.update(&mut cache)?;
        self.began = Some(self.seen);
        if let Selector::Pid(pid) = self.selector
            && let Some(root) = self.ledger.get(pid).filter(|_| self.children_rounding.is_some())
        {
            let parent = cache.look_up(root.info.parent)?;
            self.outside_parent = parent.map(|parent| OutsideParent::new(pid, parent.info.clone()));
        }
        if !self.options.follow {
            self.selector = Selector::Done;
        }
        self.conclude();
        Ok(())
    }

    /// Finds the limits that a command will inherit from us, and their throttling so far.
    pub fn survey_inherited_limits(&mut self) {
        self.describer.finish(Duration::ZERO, Duration::ZERO, || vec![std::process::id()]);
        self.describer.forget_limit();
    }

    /// Makes a command that has just started the root. Returns the totals at its birth.
    pub fn take_command(
        &mut self,
        root: Member,
        command: Running,
        job: Option<Box<dyn KernelGroup>>,
    ) -> Totals {
        self.label = (Some(root.id().pid), Some(root.info.comm.clone()));
        self.ledger.admit(root);
        (self.command, self.account) = (Some(command), job.map(Accounted::job));
        self.totals.state = State::Running;
        self.watch_a_member();
        self.totals
    }

    fn is_every(&self) -> bool {
        matches!(self.selector, Selector::Every)
    }

    fn no_match(&self, target: &Target) -> Error {
        let not_found =
            |what| Error::new(ErrorKind::NotFound, format!("no process {what} {target}"));
        match &target.0 {
            Kind::Pid(pid) => match self.cache.lock().table.inspect(*pid) {
                Ok(Lookup::Found(_)) => Error::zombie(*pid),
                Ok(Lookup::Gone) => Error::no_process(*pid),
                Ok(Lookup::Hidden) => Error::new(
                    ErrorKind::PermissionDenied,
                    format!(
                        "process {pid} is hidden from this user, so its tree is too; run as its user, or measure it alone"
                    ),
                ),
                Err(error) => error,
            },
            Kind::Name(_) => not_found("is named"),
            _ => not_found("matches"),
        }
    }

    /// Works out the state and the counts after an update.
    fn conclude(&mut self) {
        let alive = || self.ledger.members().iter().filter(|member| member.is_alive());
        self.totals.processes = alive().count() as u32;
        self.totals.threads =
            alive().fold(0, |sum, member| member.info.threads.max(1).saturating_add(sum));
        let is_vacant = self.totals.processes == 0;
        self.vacant_since = is_vacant.then(|| self.vacant_since.unwrap_or(self.seen));
        let accounted = self.totals.source == Source::Cgroup;
        self.totals.precision.step =
            self.own_step * if accounted { 1 } else { self.totals.processes.max(1) };
        let present = match (&self.command, &self.account) {
            (Some(command), _) => {
                let unclosed = self.ledger.members().iter().any(|member| member.provisional);
                unclosed
                    || !command.has_exited()
                    || (command.awaits_the_rest() && self.totals.processes > 0)
            }
            (None, Some(account)) => account.is_open(),
            (None, None) => alive().any(keeps_a_group_going),
        };
        self.totals.state = match self.totals.state {
            _ if present => State::Running,
            State::Running => State::Ended,
            State::Ended | State::Absent if self.options.follow => State::Absent,
            State::Ended | State::Absent => State::Ended,
        };
        self.watch_a_member();
    }

    /// The group cannot end before any one of its members does, so one handle is enough.
    fn watch_a_member(&mut self) {
        let endless = self.is_every() || (self.account.is_some() && self.command.is_none());
        let mut alive =
            self.ledger.members().iter().filter(|member| !endless && keeps_a_group_going(member));
        let first = alive
            .clone()
            .find(|member| member.provisional)
            .or_else(|| alive.next())
            .map(Member::id);
        if first != self.watched.as_ref().map(|(id, _)| *id) {
            self.watched = first.map(|id| (id, self.system.watch_exit(id)));
        }
    }

    fn relabel(&mut self) {
        let mut roots = self
            .ledger
            .members()
            .iter()
            .enumerate()
            .filter(|(_, member)| member.root && member.is_alive());
        if let Some((at, first)) = roots.next() {
            let pid = roots.next().is_none().then_some(first.id().pid);
            self.label = (pid, Some(self.ledger.name(at, &mut *self.cache.lock().table)));
        }
    }
}

/// A monitor that was started from within a tree must not wait for its own end.
fn keeps_a_group_going(member: &Member) -> bool {
    member.is_alive() && (member.root || member.id().pid != std::process::id())
}

impl Meter for Group {
    fn read(&mut self, round: Duration) -> Result<Totals> {
        let shared = self.cache.clone();
        let mut cache = shared.lock();
        if self.options.tree || self.options.follow || self.account.is_some() {
            cache.refresh(self.selector.depth(), Some(round))?;
        } else {
            cache.table.refresh()?;
        }
        let mut churned = self.update(&mut cache)?;
        // The last member may have forked, and then exited, after the cache.
        for _ in 0..8 {
            if !(churned && self.options.tree) || self.ledger.members().iter().any(Member::is_alive)
            {
                break;
            }
            cache.refresh(self.selector.depth(), None)?;
            churned = self.update(&mut cache)?;
        }
        self.rest_or_wake_tracer();
        self.conclude();
        Ok(self.totals)
    }

    fn take_detail(&mut self, cpu: Duration, elapsed: Duration) -> Detail {
        self.read_detail(cpu, elapsed)
    }

    fn next_state_sample(&self) -> Option<Duration> {
        self.describer.next_state_sample()
    }

    fn sample_states(&mut self) {
        self.sample_members();
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        Some(self.watched.as_ref()?.1.as_ref()?.handle())
    }

    fn notice_exit(&mut self) {
        if let Some((id, handle)) = &mut self.watched {
            *handle = None;
            self.ledger.doubt(id.pid);
            if self.command.is_some() && self.label.0 == Some(id.pid) {
                self.describer.note_command_exit(*id);
            }
        }
    }

    fn look_every(&self) -> Option<Duration> {
        let unwatched =
            self.watched.as_ref().map_or(self.command.is_some(), |(_, handle)| handle.is_none());
        match &self.tracing {
            _ if unwatched => Some(self.system.exit_poll()),
            _ if self.command.is_some() => Some(LOOK_WHILE_LAUNCHED),
            Some(tracing) if tracing.busy => Some(LOOK_WHILE_TRACING_BUSY),
            Some(_) if self.totals.processes > 0 => Some(LOOK_WHILE_TRACING_IDLE),
            _ => None,
        }
    }
}
