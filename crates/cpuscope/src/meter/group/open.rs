//! Making the group for a target, or for a command that is about to be launched.

use super::Group;
use super::scope::{Cgroup, Every, Launched, Matches, News, Round, Scope, Selector, Tree};
use crate::error::{Error, ErrorKind, Result};
use crate::meter::process_cache::Depth;
use crate::meter::{Host, Meter, State, Totals};
use crate::model::ledger::{Reach, Role, Settlement};
use crate::model::process::Lookup;
use crate::options::Options;
use crate::sys::{CgroupFinder, Launch};
use crate::target::Kind;
use crate::{Source, Target};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

pub(in crate::meter) fn open(
    host: &Host,
    target: &Target,
    options: Options,
) -> Result<Box<dyn Meter>> {
    let mut group = find(host, target, options)?;
    let is_tree = options.tree && !target.0.is_cgroup() && !matches!(target.0, Kind::Every);
    if is_tree {
        group.totals.remedies.launch = host.system.contains_launched_commands();
    }
    Ok(Box::new(group))
}

/// The group of the processes that are the target now, with its baseline.
fn find(host: &Host, target: &Target, options: Options) -> Result<Group> {
    let follows = options.follow && !matches!(target.0, Kind::Pid(_));
    let mut group = match &target.0 {
        Kind::Every => Group::new(
            host,
            Box::new(Every::new(host.system, options.commands)),
            Members::WithChildren,
            options,
        )?,
        Kind::Cgroup(path) => of_cgroup(host, Box::new(path.clone()), options)?,
        Kind::Unit(name) => of_cgroup(host, host.system.unit_finder(name)?, options)?,
        Kind::Container(name) => of_cgroup(host, host.system.container_finder(name)?, options)?,
        _ if options.tree => {
            let scope = Box::new(Tree::new(Selector::new(target, host.system)?, follows));
            Group::new(host, scope, Members::WithChildren, options)?
        }
        _ => {
            let scope = Box::new(Matches::new(Selector::new(target, host.system)?, follows));
            Group::new(host, scope, Members::Alone, options)?
        }
    };
    group.follows = follows;
    group.take_baseline()?;
    if group.totals.state != State::Running && !follows {
        return Err(group.no_match(target));
    }
    group.totals.remedies.cgroup = host.system.has_cgroups() && !target.0.is_cgroup();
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
    Group::new(host, scope, Members::WithChildren, Options { source: Source::Auto, ..options })
}

/// Whether the children that the members reap are part of the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Members {
    Alone,
    WithChildren,
}

impl Group {
    fn take_baseline(&mut self) -> Result<()> {
        let shared = self.cache.clone();
        let mut cache = shared.lock();
        cache.refresh(Depth::Changes, None)?;
        self.round(&mut cache, Reach::All)?;
        self.conclude();
        Ok(())
    }

    /// Admits the processes of a tree that is measured beside a command.
    fn admit_guest(&mut self, target: &Target) -> Result<Tree> {
        let mut tree = Tree::new(Selector::new(target, self.system)?, false);
        let mut news = News::default();
        let mut cache = self.cache.lock();
        let mut round = Round {
            cache: &mut cache,
            ledger: &mut self.ledger,
            evidence: &mut self.evidence,
            news: &mut news,
            seen: None,
            was_running: false,
            now: self.system.now(),
        };
        tree.admit(&mut round)?;
        tree.testify(&Settlement::default(), &mut round);
        drop(cache);
        self.ledger.make_all_guests();
        if news.has_match { Ok(tree) } else { Err(self.no_match(target)) }
    }

    /// Finds the limits that a command will inherit from us, and their throttling so far.
    fn survey_inherited_limits(&mut self) {
        self.detail.finish(Duration::ZERO, Duration::ZERO, || vec![std::process::id()]);
        self.detail.forget_limit();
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
    /// The trees that are measured beside the command.
    guests: Vec<Tree>,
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
        // The scope is only a stand-in until there is a command.
        let mut group = Group::new(
            host,
            Box::new(Every::new(host.system, false)),
            Members::WithChildren,
            options,
        )?;
        // Finding the tick takes a few, which must not count as the command's.
        host.system.tick();
        group.survey_inherited_limits();
        let shared = group.cache.clone();
        shared.lock().refresh(Depth::Changes, None)?;

        // The steps above can take tens of milliseconds, so the guests are read anew after them.
        let mut guests_read_at = None;
        if !also.is_empty() {
            guests_read_at = Some(host.system.now());
            shared.lock().refresh(Depth::Changes, None)?;
        }
        let mut guests = Vec::new();
        for target in also {
            guests.push(group.admit_guest(target)?);
        }
        group.seen = Some(shared.lock().progress());
        group.visit_members(true);
        group.totals.remedies.cgroup = host.system.has_cgroups();
        Ok(LaunchPlan { group, guests, guests_read_at })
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
        let LaunchPlan { mut group, guests, .. } = self;
        let program = Path::new(command.get_program());
        let name = program.file_name().unwrap_or(program.as_os_str()).to_string_lossy();
        let pid = launch.child.pid();
        let shared = group.cache.clone();
        let cache = shared.lock();
        group.ledger.begin_round(start);
        group.ledger.admit_by_pid(pid, cache.own_pid(), name.as_ref().into(), Role::Root);
        if let Some(runs) = &mut group.runs {
            let words = std::iter::once(command.get_program()).chain(command.get_args());
            let arguments = words.map(|word| word.to_string_lossy().into_owned()).collect();
            runs.launch(&group.ledger, pid, arguments, start);
        }
        group.label = (Some(pid), Some(name.as_ref().into()));
        group.scope = Box::new(Launched::new(launch, wait_all, guests, &cache));
        group.totals.state = State::Running;
        group.watched.set(group.ledger.get(pid), group.system);
        let totals = group.totals;
        (Box::new(group), totals)
    }
}
