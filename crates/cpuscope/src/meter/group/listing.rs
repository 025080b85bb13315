//! The reading of each process, within a reading of every process on the machine.
//!
//! Nearly all processes are idle, so each reading shares their entries with the one before.

use crate::Source;
use crate::decode::cgroup_owner::{Owner, container_label, owner_of_process};
use crate::model::cpu_time::CpuTime;
use crate::model::incomplete::Incomplete;
use crate::model::ledger::{Ledger, Member, MemberKey, Spent};
use crate::model::process::{Lookup, ProcessId};
use crate::model::runs::Arguments;
use crate::model::wrappers::is_wrapper;
use crate::sys::{NATIVE, System, Table};
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A process seldom moves to another unit, so one that runs is asked again only this often.
const UNIT_LIFE: Duration = Duration::from_secs(5);

/// One process, alone or with its descendants.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Share {
    pub cpu: CpuTime,
    /// Its CPU time since it started.
    pub lifetime_cpu: Duration,
    /// The time of its children that have ended, if that is not in `cpu`.
    pub exited_children: Option<Duration>,
    pub extra_uncertainty: Duration,
    pub incomplete: Option<Incomplete>,
    pub rss_bytes: Option<u64>,
    pub threads: u32,
    pub processes: u32,
}

impl Share {
    pub fn is_idle(&self) -> bool {
        self.cpu.is_zero() && self.exited_children.unwrap_or_default().is_zero()
    }

    fn add_descendants(&mut self, below: Share) {
        self.cpu += below.cpu;
        self.lifetime_cpu += below.lifetime_cpu;
        self.extra_uncertainty += below.extra_uncertainty;
        self.incomplete = self.incomplete.max(below.incomplete);
        self.rss_bytes = self.rss_bytes.map(|rss| rss + below.rss_bytes.unwrap_or_default());
        self.threads = self.threads.saturating_add(below.threads);
        self.processes += below.processes;
    }
}

/// What tells a process from others of its name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Identity {
    id: Option<ProcessId>,
    pub user: Option<Arc<str>>,
    pub arguments: Option<Arguments>,
    /// Its nearest ancestor that was no bare shell or launcher when the process was first listed.
    pub started_by: Option<Arc<str>>,
    /// Its unit or container, once a caller has asked. Later readings share the answer.
    unit: Option<Arc<OnceLock<Option<Owner>>>>,
    unit_expires_at: Duration,
}

impl Identity {
    pub fn read_unit(&self) -> Option<String> {
        let owner = self.unit.as_ref()?.get_or_init(|| self.look_up_unit()).as_ref()?;
        Some(match &owner.container {
            Some(cgroup) => container_label(cgroup, NATIVE.container_name(cgroup)),
            None => owner.name.to_string(),
        })
    }

    fn look_up_unit(&self) -> Option<Owner> {
        let id = self.id.filter(|_| NATIVE.has_cgroups())?;
        let mut table = NATIVE.table(Source::Auto).ok()?;
        let unit = owner_of_process(&table.cgroups(id.pid)?)?;
        // The PID may have passed to another process since the reading.
        match table.inspect(id.pid) {
            Ok(Lookup::Found(info)) if info.id == id => Some(unit),
            _ => None,
        }
    }
}

/// The entry of a process. All the readings in which it has not changed share it.
#[derive(Clone, Debug)]
pub(crate) struct Listed(Arc<Entry>);

impl std::ops::Deref for Listed {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.0
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    key: MemberKey,
    pub pid: u32,
    pub parent_pid: Option<u32>,
    pub name: Arc<str>,
    pub identity: Identity,
    /// It was not in the listing before, though its PID may have been.
    pub is_new: bool,
    /// Its `processes` is 0 for a zombie, which is listed only for the sake of its parent's tree.
    pub alone: Share,
    /// What it adds to its tree, if that is more than `alone` has.
    with_reaped: Option<Box<Share>>,
    /// Whether it has time or news that belongs to this reading only.
    is_active: bool,
    /// The rough size and the page faults that the table showed when its exact size was read.
    sized_at: (Option<u64>, Option<u64>),
}

impl Listed {
    /// The share of each entry's tree, in the order of the entries.
    pub fn trees(entries: &[Listed]) -> Vec<Share> {
        let root = |entry: &Listed| match &entry.with_reaped {
            Some(share) => **share,
            None => Share { exited_children: None, ..entry.alone },
        };
        let mut trees: Vec<Share> = entries.iter().map(root).collect();
        let positions: HashMap<u32, usize> =
            entries.iter().enumerate().map(|(at, entry)| (entry.pid, at)).collect();
        // Descendants come after their ancestors, so each subtree is whole before it is added.
        for (at, entry) in entries.iter().enumerate().rev() {
            if let Some(&parent) = entry.parent_pid.and_then(|pid| positions.get(&pid)) {
                let below = trees[at];
                trees[parent].add_descendants(below);
            }
        }
        trees
    }

    /// The name by which its children are said to have been started.
    fn name_as_starter(&self) -> Option<Arc<str>> {
        if is_wrapper(&self.name) {
            self.identity.started_by.clone()
        } else {
            Some(Arc::clone(&self.name))
        }
    }
}

pub(super) struct Listing {
    system: &'static dyn System,
    keeps_arguments: bool,
    /// The previous listing, in the order that the members of the ledger had then.
    entries: Vec<Listed>,
    /// The time of the ledger's round at the previous listing.
    listed_at: Duration,
    user_names: HashMap<u32, Arc<str>>,
    /// The machine's busy time at the end of the previous reading.
    busy_time: Option<Duration>,
}

impl Listing {
    pub fn new(system: &'static dyn System, keeps_arguments: bool) -> Listing {
        Listing {
            system,
            keeps_arguments,
            entries: Vec::new(),
            listed_at: Duration::ZERO,
            user_names: HashMap::new(),
            busy_time: None,
        }
    }

    /// For how long the machine's CPUs have been busy since the last call.
    pub fn take_busy_time(&mut self) -> Option<Duration> {
        let before = std::mem::replace(&mut self.busy_time, self.system.busy_time());
        Some(self.busy_time?.saturating_sub(before?))
    }

    /// An entry for each member, in the order of the ledger.
    pub fn list(&mut self, ledger: &Ledger, table: &mut dyn Table) -> Vec<Listed> {
        self.line_up_with(ledger.members());
        let mut zombies = Vec::new();
        for at in 0..ledger.members().len() {
            let (member, entry) = (&ledger.members()[at], &self.entries[at]);
            let parent = member.parent_position().filter(|&parent| parent < at);
            let parent_pid = parent.map(|parent| ledger.members()[parent].pid());
            if !member.is_alive() {
                zombies.extend(parent.map(|parent| (at, parent)));
            }
            let is_unchanged = !entry.is_active
                && member.is_alive()
                && !member.has_run_since(self.listed_at)
                && member.unreported() == Spent::default()
                && entry.parent_pid == parent_pid
                && entry.sized_at.0 == member.info().rss_bytes;
            if !is_unchanged {
                self.renew(at, parent, ledger, table);
            }
        }
        // A zombie is not shown, so its time goes under the parent that is about to reap it.
        for (at, parent) in zombies.into_iter().rev() {
            let zombie = self.entries[at].alone;
            let parent = Arc::make_mut(&mut self.entries[parent].0);
            if let Some(time) = &mut parent.alone.exited_children {
                *time += zombie.cpu.total() + zombie.exited_children.unwrap_or_default();
                parent.is_active = true;
            }
        }
        self.listed_at = ledger.now();
        self.entries.clone()
    }

    /// Gives each member its entry, or a blank one. The members that come and go are mostly the
    /// last, so the entries before the first difference stay where they are.
    fn line_up_with(&mut self, members: &[Member]) {
        let pairs = self.entries.iter().zip(members);
        let in_place = pairs.take_while(|(entry, member)| entry.key == member.key()).count();
        let mut moved: HashMap<MemberKey, Listed> =
            self.entries.drain(in_place..).map(|entry| (entry.key, entry)).collect();
        for member in &members[in_place..] {
            let key = member.key();
            let blank = || Listed(Arc::new(Entry { key, is_active: true, ..Entry::default() }));
            self.entries.push(moved.remove(&key).unwrap_or_else(blank));
        }
    }

    /// Brings the entry at `at` up to date. That of its `parent` already is.
    fn renew(&mut self, at: usize, parent: Option<usize>, ledger: &Ledger, table: &mut dyn Table) {
        let member = &ledger.members()[at];
        let name = member.name_of_spender(table);
        let (earlier, info) = (&self.entries[at], member.info());
        let parent = parent.map(|parent| &self.entries[parent]);
        let parent_pid = parent.map(|parent| parent.pid);

        let mut identity = earlier.identity.clone();
        let is_new = identity.id.is_none();
        if is_new {
            identity.started_by = parent.and_then(|parent| parent.name_as_starter());
        }
        identity.id = Some(member.id());
        // A manager moves a new process to its unit just before that calls `exec`.
        if is_new || name != earlier.name || ledger.now() >= identity.unit_expires_at {
            identity.unit = Some(Arc::default());
            identity.unit_expires_at = ledger.now() + UNIT_LIFE;
        }

        // The size in the table is approximate. The exact one costs another read, which is needed
        // only if the process has had a page fault or has shrunk.
        let sized_at = (info.rss_bytes, info.faults);
        let rss_bytes = if !is_new && sized_at == earlier.sized_at {
            earlier.alone.rss_bytes
        } else {
            let exact = info.rss_bytes.and_then(|_| self.system.resident(member.pid()));
            exact.map(|resident| resident.bytes()).or(info.rss_bytes)
        };
        let (alone, with_reaped) = shares_of(member, rss_bytes, ledger.rounding());

        // A process can change its user and its arguments only by running.
        if is_new || !alone.cpu.is_zero() {
            identity.user = table.user_id(member.pid()).map(|id| self.user_name(id));
            if self.keeps_arguments {
                identity.arguments = table.arguments(member.pid()).and_then(Arguments::new);
            }
        }
        self.entries[at] = Listed(Arc::new(Entry {
            key: member.key(),
            pid: member.pid(),
            parent_pid,
            name,
            identity,
            is_new,
            alone,
            with_reaped,
            is_active: is_new || member.unreported() != Spent::default(),
            sized_at,
        }));
    }

    fn user_name(&mut self, id: u32) -> Arc<str> {
        let look_up = || self.system.user_name(id).unwrap_or_else(|| id.to_string()).into();
        Arc::clone(self.user_names.entry(id).or_insert_with(look_up))
    }
}

/// What a member has spent since it was last listed: alone, and with the children that it reaped.
fn shares_of(
    member: &Member,
    rss_bytes: Option<u64>,
    rounding: Option<Duration>,
) -> (Share, Option<Box<Share>>) {
    let (spent, info) = (member.unreported(), member.info());
    let is_disputed = info.is_time_disputed && !spent.own.is_zero();
    let alone = Share {
        cpu: spent.own,
        lifetime_cpu: info.own.total,
        incomplete: is_disputed.then_some(Incomplete::DisputedTicks),
        exited_children: rounding.map(|_| spent.inherited.total()),
        rss_bytes,
        threads: info.threads,
        processes: member.is_alive().into(),
        ..Share::default()
    };
    if rounding.is_some() && spent == Spent::default() && info.reaped.is_zero() {
        return (alone, None);
    }
    let mut tree = Share { cpu: spent.own + spent.inherited, exited_children: None, ..alone };
    tree.lifetime_cpu += info.reaped.total();
    match rounding {
        None => tree.incomplete = Some(Incomplete::Polling),
        // A process that has not run has had no children to reap or to discard.
        Some(_) if spent.own.is_zero() => {}
        Some(rounding) => {
            if member.discards_children() {
                tree.incomplete = Some(Incomplete::Discarded);
            }
            if info.reap_mark != 0 {
                tree.extra_uncertainty = rounding;
            }
        }
    }
    (alone, Some(Box::new(tree)))
}
