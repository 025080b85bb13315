//! The kinds of target that are made of several processes. Each says who its members are, what
//! else it knows about their time, and when it has ended.

mod cgroup;
mod every;
mod exited_children;
mod kernel_group;
mod late_matches;
mod launched;
mod matches;
mod orphans;
mod outside_parent;
mod selector;
mod strays;
mod tree;

pub(super) use cgroup::Cgroup;
pub(super) use every::Every;
pub(crate) use every::{Identity, Listed, Share};
pub(super) use launched::Launched;
pub(super) use matches::Matches;
pub(super) use selector::Selector;
pub(super) use tree::Tree;

use crate::Source;
use crate::error::Result;
use crate::meter::process_cache::{Depth, ProcessCache};
use crate::meter::{Detail, LateStart};
use crate::model::formula::Precision;
use crate::model::ledger::{Ledger, Member, Settlement};
use crate::model::reconcile::Evidence;
use crate::sys::{Limits, Table};
use std::time::Duration;

/// What a scope works on during a round.
pub(super) struct Round<'a> {
    pub cache: &'a mut ProcessCache,
    pub ledger: &'a mut Ledger,
    pub evidence: &'a mut Evidence,
    pub news: &'a mut News,
    /// The generation of the cache at the previous round. `None` while the baseline is taken.
    pub seen: Option<u64>,
    /// The target was there at the previous read.
    pub was_running: bool,
    pub now: Duration,
}

/// What a scope has to tell besides evidence about time.
#[derive(Default)]
pub(super) struct News {
    /// A process matches the target that did not before.
    pub has_match: bool,
    /// The target has been found, for the first time or after all of it had gone.
    pub has_started: bool,
    /// A root has joined that does not descend from a member.
    pub has_new_roots: bool,
    pub late_start: Option<LateStart>,
    /// The kernel keeps the total itself, and this is what it is read from.
    pub source: Option<Source>,
    /// That total has another precision than the clocks of the members.
    pub precision: Option<Precision>,
    /// The target has limits of its own, apart from those of its members.
    pub limits: Option<Box<dyn Limits>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LaunchedCommand {
    pub pid: u32,
    /// The highest `ru_maxrss` of the processes that we have reaped.
    pub reaped_peak_bytes: u64,
    /// An `ru_maxrss` of up to this much may be ours, and is passed over.
    pub inherited_rss_bytes: u64,
}

/// Whether a scope gains from being polled between readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Polling {
    Never,
    /// Its total does not, but its breakdown does.
    ForNames,
    WhileChurning,
    /// Also while it is quiet, since its orphans stay zombies until we reap them.
    Always,
}

pub(super) trait Scope: Send + Sync {
    /// How fresh the cache must be for `admit`. `None` if no process can join from it.
    fn depth(&self) -> Option<Depth>;

    fn polling(&self) -> Polling;

    /// Whether a poll can find the new members without the cache.
    fn is_told_of_births(&self) -> bool {
        false
    }

    /// Admits the processes that have joined, and dismisses those that have left while alive.
    fn admit(&mut self, round: &mut Round) -> Result<()>;

    /// Closes the accounts of the members whose final totals can be had from elsewhere. It is
    /// called after a scan, and only if another scan can follow.
    fn collect(&mut self, _round: &mut Round) -> Result<()> {
        Ok(())
    }

    /// Adds to the evidence what shows only once the ledger has been settled.
    fn testify(&mut self, _settlement: &Settlement, _round: &mut Round) {}

    fn is_running(&self, ledger: &Ledger) -> bool {
        ledger.members().iter().any(keeps_a_group_going)
    }

    /// A member before whose exit the target cannot end. Waiting for that one is enough.
    fn member_to_watch<'a>(&self, ledger: &'a Ledger) -> Option<&'a Member> {
        ledger.members().iter().find(|member| keeps_a_group_going(member))
    }

    /// The command, if it is one that we launched.
    fn command(&self) -> Option<LaunchedCommand> {
        None
    }

    /// Adds to the detail of a reading what only the scope knows, and starts the next window.
    fn add_detail(&mut self, _detail: &mut Detail) {}

    /// The reading of each process, for a scope whose readings can be taken apart.
    fn list(&mut self, _ledger: &mut Ledger, _table: &mut dyn Table) -> Option<Vec<Listed>> {
        None
    }
}

/// A monitor that was started from within a tree must not wait for its own end.
fn keeps_a_group_going(member: &Member) -> bool {
    member.is_alive() && (member.is_root() || member.pid() != std::process::id())
}
