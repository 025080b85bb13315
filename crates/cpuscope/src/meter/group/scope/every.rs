//! Every process on the machine, and the reading of each within a reading of them all.

use super::{Polling, Round, Scope};
use crate::error::Result;
use crate::meter::process_cache::Depth;
use crate::model::cpu_time::CpuTime;
use crate::model::incomplete::Incomplete;
use crate::model::ledger::{Ledger, Member, MemberKey, Role, Settlement, Since};
use crate::model::process::Inspect;
use std::sync::Arc;
use std::time::Duration;

/// One process, alone or with its descendants.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Share {
    pub cpu: CpuTime,
    pub extra_uncertainty: Duration,
    pub incomplete: Option<Incomplete>,
    pub rss_bytes: Option<u64>,
    pub threads: u32,
    pub processes: u32,
}

impl Share {
    fn add_descendants(&mut self, below: Share) {
        self.cpu += below.cpu;
        self.extra_uncertainty += below.extra_uncertainty;
        self.incomplete = self.incomplete.max(below.incomplete);
        self.rss_bytes = self.rss_bytes.map(|rss| rss + below.rss_bytes.unwrap_or_default());
        self.threads = self.threads.saturating_add(below.threads);
        self.processes += below.processes;
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub pid: u32,
    pub name: Arc<str>,
    /// It was not in the listing before, though its PID may have been.
    pub is_new: bool,
    pub alone: Share,
    pub tree: Share,
}

#[derive(Default)]
pub(in crate::meter) struct Every {
    /// The newest member that has been in a listing.
    listed_up_to: MemberKey,
}

impl Scope for Every {
    fn depth(&self) -> Option<Depth> {
        Some(Depth::Births)
    }

    fn polling(&self) -> Polling {
        Polling::Never
    }

    fn admit(&mut self, round: &mut Round) -> Result<()> {
        let since = if round.seen.is_some() { Since::Birth } else { Since::Now };
        for pid in round.cache.born_since(round.seen.unwrap_or_default()) {
            if let Some(cached) = round.cache.get(pid) {
                round.ledger.admit(&cached.info, since, Role::Root);
            }
        }
        Ok(())
    }

    fn testify(&mut self, _: &Settlement, round: &mut Round) {
        round.evidence.is_only_polled |= round.ledger.rounding().is_none();
    }

    fn member_to_watch<'a>(&self, _: &'a Ledger) -> Option<&'a Member> {
        None
    }

    fn list(&mut self, ledger: &mut Ledger, view: &mut dyn Inspect) -> Option<Vec<Listed>> {
        let mut all = Vec::with_capacity(ledger.members().len());
        for at in 0..ledger.members().len() {
            let name = ledger.name(at, view);
            let member = &ledger.members()[at];
            let (alone, tree) = shares_of(member, ledger.rounding());
            let is_new = member.key() > self.listed_up_to;
            all.push(Listed { pid: member.pid(), name, is_new, alone, tree });
        }
        self.listed_up_to = ledger.members().iter().map(Member::key).max().unwrap_or_default();

        // Descendants come after their ancestors, so each subtree is whole before it is added.
        for (at, member) in ledger.members().iter().enumerate().rev() {
            if let Some(parent) = member.parent_position().filter(|&parent| parent < at) {
                let below = all[at].tree;
                all[parent].tree.add_descendants(below);
            }
        }
        all.retain(|listed| listed.alone.processes > 0);
        Some(all)
    }
}

/// What a member has spent since it was last listed: alone, and with the children that it reaped.
fn shares_of(member: &Member, rounding: Option<Duration>) -> (Share, Share) {
    let spent = member.unreported();
    let alone = Share {
        cpu: spent.own,
        rss_bytes: member.info().rss_bytes,
        threads: member.info().threads,
        processes: member.is_alive().into(),
        ..Share::default()
    };
    let mut tree = Share { cpu: spent.own + spent.inherited, ..alone };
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
