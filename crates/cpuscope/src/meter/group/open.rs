//! Making the group for a target, or for a command that is about to be launched.

use super::Group;
use super::admission::Members;
use super::exit_watch::WatchedMember;
use super::listing::Listing;
use super::scope::{BeforeLaunch, Cgroup, Every, Launched, Matches, Scope, Selector};
use crate::error::{Error, ErrorKind, Result};
use crate::meter::detail::DetailReader;
use crate::meter::process_cache::Depth;
use crate::meter::{Host, Meter, Phase, Purpose, Totals};
use crate::model::ledger::{Children, Ledger, Role, Rules};
use crate::model::polling::{Pace, PollPlan};
use crate::model::process::Lookup;
use crate::model::reconcile::Reconciler;
use crate::model::runs::Runs;
use crate::options::Options;
use crate::sys::{CgroupFinder, Launch};
use crate::target::Kind;
use crate::{Source, Target};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// The group of the processes that are the target now, with its baseline.
pub(in crate::meter) fn open(
    host: &Host,
    target: &Target,
    options: Options,
) -> Result<Box<dyn Meter>> {
    let follows = options.follow && !matches!(target.0, Kind::Pid(_));
    let mut group = match &target.0 {
        Kind::Every => of_every_process(host, options)?,
        Kind::Cgroup(path) => of_cgroup(host, Box::new(path.clone()), options)?,
        Kind::Unit(name) => of_cgroup(host, host.system.unit_finder(name)?, options)?,
        Kind::Container(name) => of_cgroup(host, host.system.container_finder(name)?, options)?,
        _ => of_matches(host, Selector::new(target, host.system)?, follows, options)?,
    };
    group.follows = follows;
    group.take_baseline(Depth::All)?;
    if group.totals.phase != Phase::Running && !follows {
        return Err(group.no_match(target));
    }
    group.totals.remedies.cgroup = host.system.has_cgroups() && !target.0.is_cgroup();
    Ok(Box::new(group))
}

fn of_every_process(host: &Host, options: Options) -> Result<Group> {
    let mut group = Group::new(host, vec![Box::new(Every)], Children::InTree, options)?;
    group.listing = Some(Listing::new(host.system, options.commands));
    Ok(group)
}

fn of_cgroup(host: &Host, finder: Box<dyn CgroupFinder>, options: Options) -> Result<Group> {
    if !matches!(options.source, Source::Auto | Source::Cgroup) {
        return Err(Error::invalid(format!(
            "a cgroup keeps its own account, which source {} cannot read; use auto",
            options.source
        )));
    }
    let scope = Box::new(Cgroup::new(host.system, finder, options.follow));
    let options = Options { source: Source::Auto, ..options };
    let mut group = Group::new(host, vec![scope], Children::InTree, options)?;
    // The cgroup's total misses nothing, so only its breakdown gains from polls.
    if group.runs.is_some() {
        group.poll_at(Pace::WhileChurning);
    }
    Ok(group)
}

fn of_matches(host: &Host, selector: Selector, follows: bool, options: Options) -> Result<Group> {
    let children = if options.tree { Children::InTree } else { selector.children() };
    let is_description = selector.is_a_description();
    let scope = Box::new(Matches::new(selector, follows));
    let mut group = Group::new(host, vec![scope], children, options)?;
    let can_watch_births = group.cache.lock().table.tells_new_pids();
    if can_watch_births && (options.tree || is_description) {
        group.poll_at(Pace::Watched);
    } else if options.tree {
        group.poll_at(Pace::WhileChurning);
    }
    if is_description {
        group.left_out = Some(Duration::ZERO);
    }
    if options.tree {
        group.totals.remedies.launch = host.system.contains_launched_commands();
    } else if group.members.ledger.rounding().is_some() {
        group.exited_children = Some(Duration::ZERO);
    }
    Ok(group)
}

impl Group {
    fn new(
        host: &Host,
        scopes: Vec<Box<dyn Scope>>,
        children: Children,
        options: Options,
    ) -> Result<Group> {
        let system = host.system;
        let cache = host.cache(options.source)?;
        let (source, precision, child_times) = {
            let table = &cache.lock().table;
            (table.source(), table.precision(), table.child_times())
        };
        let rules = Rules { children, child_times, clock_lag: precision.lag, cpus: system.cpus() };
        let detail = DetailReader::new(system, options);
        let wants_runs = detail.wants_names() || options.commands;
        Ok(Group {
            system,
            cache,
            members: Members::new(Ledger::new(rules, system.now()), scopes, system.own_pid()),
            polls: None,
            watched: WatchedMember::default(),
            news_seen: None,
            reconciler: Reconciler::new(child_times.map(|it| it.rounding).unwrap_or_default()),
            totals: Totals { source, precision, phase: Phase::Absent, ..Totals::default() },
            own_rounding: precision.step,
            follows: false,
            starts: 0,
            was_present: false,
            runs: wants_runs.then(|| Runs::new(options.commands)),
            listing: None,
            left_out: None,
            exited_children: None,
            detail,
            label: (None, None),
        })
    }

    fn poll_at(&mut self, pace: Pace) {
        self.polls = Some(PollPlan::new(pace, self.totals.precision.lag, self.system.now()));
    }

    fn take_baseline(&mut self, depth: Depth) -> Result<()> {
        let shared = self.cache.clone();
        let mut cache = shared.lock();
        cache.refresh(depth, None)?;
        self.whole_round(&mut cache, Purpose::Sample)?;
        self.conclude(Purpose::Sample);
        Ok(())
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
            Kind::User(_) => not_found("belongs to user"),
            _ => not_found("matches"),
        }
    }
}

/// A group that is ready for a command. All that can fail is done before the command starts.
pub(crate) struct LaunchPlan {
    group: Group,
    guests_read_at: Option<Duration>,
}

impl LaunchPlan {
    pub fn new(host: &Host, options: Options, also: &[Target]) -> Result<LaunchPlan> {
        // These two kinds are kept for what is wrong with the command itself.
        LaunchPlan::prepare(host, options, also).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::PermissionDenied => {
                Error::new(ErrorKind::Other, error.to_string())
            }
            _ => error,
        })
    }

    fn prepare(host: &Host, options: Options, also: &[Target]) -> Result<LaunchPlan> {
        let mut scopes: Vec<Box<dyn Scope>> = vec![Box::new(BeforeLaunch)];
        for target in also {
            // This refuses a target that matches nothing, in the usual words.
            let selector = Selector::new(target, host.system)?;
            open(
                host,
                target,
                Options { source: options.source, tree: true, ..Options::default() },
            )?;
            scopes.push(Box::new(Matches::new(selector, false)));
        }
        let mut group = Group::new(host, scopes, Children::InTree, options)?;
        // The command will inherit our limits. Their throttling so far is its baseline.
        group.detail.finish(Duration::ZERO, Duration::ZERO, || vec![host.system.own_pid()]);
        group.detail.forget_limit();

        // A look at every process would delay the launch, and is needed only to find old ones.
        let needs_the_old = !also.is_empty() || host.system.may_have_children();
        let guests_read_at = (!also.is_empty()).then(|| host.system.now());
        group.take_baseline(if needs_the_old { Depth::All } else { Depth::Births })?;
        group.visit_members(true);
        group.reconciler.is_awaited = also.is_empty();
        group.totals.remedies.cgroup = host.system.has_cgroups();
        Ok(LaunchPlan { group, guests_read_at })
    }

    /// The time of any guests counts from this moment, so the first window must begin then too.
    pub fn guests_read_at(&self) -> Option<Duration> {
        self.guests_read_at
    }

    /// Returns the meter, and its totals at the command's `start`.
    pub fn adopt(
        self,
        launch: Launch,
        command: &Command,
        wait_all: bool,
        start: Duration,
    ) -> (Box<dyn Meter>, Totals) {
        let LaunchPlan { mut group, .. } = self;
        let program = Path::new(command.get_program());
        let name = program.file_name().unwrap_or(program.as_os_str()).to_string_lossy();
        let pid = launch.child.pid();
        let ledger = &mut group.members.ledger;
        ledger.begin_round(start);
        ledger.admit_by_pid(pid, group.system.own_pid(), name.as_ref().into(), None, Role::Root);
        group.watched.set(ledger.get(pid), group.system);
        if let Some(runs) = &mut group.runs {
            let words = std::iter::once(command.get_program()).chain(command.get_args());
            let arguments = words.map(|word| word.to_string_lossy().into_owned()).collect();
            runs.launch(ledger, pid, arguments, start);
        }
        group.label = (Some(pid), Some(name.as_ref().into()));
        group.members.scopes[0] = Box::new(Launched::new(launch, wait_all));
        group.poll_at(Pace::Always);
        group.totals.phase = Phase::Running;
        let totals = group.totals;
        (Box::new(group), totals)
    }
}
