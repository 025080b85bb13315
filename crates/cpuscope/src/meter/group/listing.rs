//! The reading of each process, within a reading of every process on the machine.

use crate::model::cpu_time::CpuTime;
use crate::model::incomplete::Incomplete;
use crate::model::ledger::{Ledger, Member, MemberKey};
use crate::model::runs::Arguments;
use crate::sys::{System, Table};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// One process, alone or with its descendants.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Share {
    pub cpu: CpuTime,
    /// Its CPU time since it started.
    pub lifetime_cpu: Duration,
    /// The same time by the count of cycles, in nanoseconds, where `cpu` is only sampled.
    pub cycle_ns: u64,
    /// The time of its children that have ended, if that is not in `cpu`.
    pub exited_children: Option<Duration>,
    pub extra_uncertainty: Duration,
    pub incomplete: Option<Incomplete>,
    pub rss_bytes: Option<u64>,
    pub threads: u32,
    pub processes: u32,
}

impl Share {
    fn add_descendants(&mut self, below: Share) {
        self.cpu += below.cpu;
        self.lifetime_cpu += below.lifetime_cpu;
        self.cycle_ns = self.cycle_ns.saturating_add(below.cycle_ns);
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
    pub user: Option<Arc<str>>,
    pub arguments: Option<Arguments>,
}

#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub pid: u32,
    pub parent_pid: Option<u32>,
    pub name: Arc<str>,
    pub identity: Identity,
    /// It was not in the listing before, though its PID may have been.
    pub is_new: bool,
    pub alone: Share,
    pub tree: Share,
}

pub(super) struct Listing {
    system: &'static dyn System,
    keeps_arguments: bool,
    /// The members of the previous listing.
    identities: HashMap<MemberKey, Identity>,
    user_names: HashMap<u32, Arc<str>>,
    /// The machine's busy time at the end of the previous reading.
    busy_time: Option<Duration>,
}

impl Listing {
    pub fn new(system: &'static dyn System, keeps_arguments: bool) -> Listing {
        Listing {
            system,
            keeps_arguments,
            identities: HashMap::new(),
            user_names: HashMap::new(),
            busy_time: None,
        }
    }

    fn identify(&mut self, pid: u32, table: &mut dyn Table) -> Identity {
        let mut identity = Identity::default();
        if let Some(id) = table.user_id(pid) {
            let look_up = || self.system.user_name(id).unwrap_or_else(|| id.to_string()).into();
            identity.user = Some(Arc::clone(self.user_names.entry(id).or_insert_with(look_up)));
        }
        if self.keeps_arguments {
            identity.arguments = table.arguments(pid).and_then(Arguments::new);
        }
        identity
    }

    /// For how long the machine's CPUs have been busy since the last call.
    pub fn take_busy_time(&mut self) -> Option<Duration> {
        let before = std::mem::replace(&mut self.busy_time, self.system.busy_time());
        Some(self.busy_time?.saturating_sub(before?))
    }

    pub fn list(&mut self, ledger: &mut Ledger, table: &mut dyn Table) -> Vec<Listed> {
        let mut all = Vec::with_capacity(ledger.members().len());
        let mut identities = HashMap::with_capacity(ledger.members().len());
        for at in 0..ledger.members().len() {
            let name = ledger.name_of_spender(at, table);
            let member = &ledger.members()[at];
            let (alone, tree) = shares_of(member, ledger.rounding());
            let known = self.identities.remove(&member.key());
            let is_new = known.is_none();
            // A process can change its user and its arguments only by running.
            let identity = match known {
                Some(identity) if alone.cpu.is_zero() => identity,
                _ => self.identify(member.pid(), table),
            };
            identities.insert(member.key(), identity.clone());
            let pid = member.pid();
            all.push(Listed { pid, parent_pid: None, name, identity, is_new, alone, tree });
        }
        self.identities = identities;

        // Descendants come after their ancestors, so each subtree is whole before it is added.
        for (at, member) in ledger.members().iter().enumerate().rev() {
            let Some(parent) = member.parent_position().filter(|&parent| parent < at) else {
                continue;
            };
            all[at].parent_pid = Some(all[parent].pid);
            let (alone, tree) = (all[at].alone, all[at].tree);
            all[parent].tree.add_descendants(tree);
            // A zombie is not listed, so its time goes under the parent that is about to reap it.
            if !member.is_alive()
                && let Some(time) = &mut all[parent].alone.exited_children
            {
                *time += alone.cpu.total() + alone.exited_children.unwrap_or_default();
            }
        }
        all.retain(|listed| listed.alone.processes > 0);
        all
    }
}

/// What a member has spent since it was last listed: alone, and with the children that it reaped.
fn shares_of(member: &Member, rounding: Option<Duration>) -> (Share, Share) {
    let spent = member.unreported();
    let alone = Share {
        cpu: spent.own,
        lifetime_cpu: member.info().own.total,
        cycle_ns: spent.cycle_ns,
        exited_children: rounding.map(|_| spent.inherited.total()),
        rss_bytes: member.info().rss_bytes,
        threads: member.info().threads,
        processes: member.is_alive().into(),
        ..Share::default()
    };
    let mut tree = Share { cpu: spent.own + spent.inherited, exited_children: None, ..alone };
    tree.lifetime_cpu += member.info().reaped.total();
    match rounding {
        None => tree.incomplete = Some(Incomplete::Polling),
        // A process that has not run has had no children to reap or to discard.
        Some(_) if spent.own.is_zero() => {}
        Some(rounding) => {
            if member.discards_children() {
                tree.incomplete = Some(Incomplete::Discarded);
            }
            if member.info().reap_mark != 0 {
                tree.extra_uncertainty = rounding;
            }
        }
    }
    (alone, tree)
}
