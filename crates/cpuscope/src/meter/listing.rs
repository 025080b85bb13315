//! The readings of each process within a reading of them all.

use crate::model::cpu_time::CpuTime;
use crate::model::incomplete::Incomplete;
use crate::model::ledger::Ledger;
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

#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub pid: u32,
    pub name: Arc<str>,
    /// It was not in the listing before, though its PID may have been.
    pub is_new: bool,
    pub alone: Share,
    pub tree: Share,
}

/// What each live member has spent since it was last reported.
pub(super) fn list(
    ledger: &mut Ledger,
    view: &mut dyn Inspect,
    children_rounding: Option<Duration>,
) -> Vec<Listed> {
    let mut all = Vec::with_capacity(ledger.members().len());
    for at in 0..ledger.members().len() {
        let name = ledger.name(at, view);
        let is_new = !std::mem::replace(&mut ledger.members_mut()[at].was_listed, true);
        let member = &ledger.members()[at];
        let (info, spent) = (&member.info, member.unreported);
        let processes = member.is_alive().into();
        let alone = Share {
            cpu: spent.own,
            rss_bytes: info.rss_bytes,
            threads: info.threads,
            processes,
            ..Share::default()
        };
        let incomplete = match children_rounding {
            None => Some(Incomplete::Polling),
            Some(_) if spent.own.is_zero() => None,
            Some(_) => member.discards_children().then_some(Incomplete::Discarded),
        };
        let extra_uncertainty = children_rounding
            .filter(|_| !spent.own.is_zero() && info.reap_mark != 0)
            .unwrap_or_default();
        let tree =
            Share { cpu: spent.own + spent.inherited, extra_uncertainty, incomplete, ..alone };
        all.push(Listed { pid: info.id.pid, name, is_new, alone, tree });
    }
    // Descendants come after their ancestors, so each subtree is whole before it is added.
    for (at, member) in ledger.members().iter().enumerate().rev() {
        if let Some(parent) =
            member.heir().and_then(|heir| ledger.position(heir)).filter(|&parent| parent < at)
        {
            let below = all[at].tree;
            let tree = &mut all[parent].tree;
            tree.cpu += below.cpu;
            tree.extra_uncertainty += below.extra_uncertainty;
            tree.incomplete = tree.incomplete.max(below.incomplete);
            tree.rss_bytes = tree.rss_bytes.map(|rss| rss + below.rss_bytes.unwrap_or_default());
            tree.threads = tree.threads.saturating_add(below.threads);
            tree.processes += below.processes;
        }
    }
    all.retain(|listed| listed.alone.processes > 0);
    all
}
