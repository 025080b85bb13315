//! Processes that were already running, with all their descendants.

use super::matches::Matches;
use super::outside_parent::OutsideParent;
use super::selector::Selector;
use super::strays::Strays;
use super::{Polling, Round, Scope};
use crate::error::Result;
use crate::meter::Detail;
use crate::meter::process_cache::{Depth, ProcessCache};
use crate::model::ledger::{Ledger, Member, Role, Settlement};
use crate::model::process::ProcessInfo;

pub(in crate::meter) struct Tree {
    roots: Matches,
    /// The root, if the target is one PID.
    only_root: Option<u32>,
    outside_parent: Option<OutsideParent>,
    strays: Strays,
}

impl Tree {
    pub fn new(selector: Selector, follows: bool) -> Tree {
        let only_root = if let Selector::Pid(pid) = selector { Some(pid) } else { None };
        let roots = Matches::new(selector, follows);
        Tree { roots, only_root, outside_parent: None, strays: Strays::default() }
    }

    /// Returns whether a root joined that may have had descendants for a long time.
    fn admit_roots(&mut self, round: &mut Round) -> Result<bool> {
        let selection = self.roots.select(round)?;
        if selection.replaces {
            // The earlier roots stay, as members of the tree.
            let roots = round.ledger.members().iter().filter(|member| member.is_root());
            for pid in roots.map(Member::pid).collect::<Vec<_>>() {
                if !selection.chosen.contains(&pid) {
                    round.ledger.set_role(pid, Role::Descendant);
                }
            }
        }
        let newcomers = self.roots.admit_roots(&selection.chosen, round);
        for &pid in &newcomers {
            self.strays.note_root(pid, round.cache);
        }
        Ok(!newcomers.is_empty() && round.news.has_new_roots)
    }

    fn watch_outside_parent(&mut self, round: &mut Round) -> Result<()> {
        if let Some(root) = self.only_root.take().and_then(|pid| round.ledger.get(pid))
            && round.ledger.rounding().is_some()
            && let Some(parent) = round.cache.look_up(root.info().parent)?
        {
            self.outside_parent = Some(OutsideParent::new(root.pid(), parent.info.clone()));
        }
        self.outside_parent.take_if(|outside| round.ledger.get(outside.root()).is_none());
        match &mut self.outside_parent {
            Some(outside) => outside.watch(round.cache),
            None => Ok(()),
        }
    }
}

impl Scope for Tree {
    fn depth(&self) -> Option<Depth> {
        self.roots.depth().or(Some(Depth::Births))
    }

    fn polling(&self) -> Polling {
        Polling::WhileChurning
    }

    fn admit(&mut self, round: &mut Round) -> Result<()> {
        let seen = round.seen.unwrap_or_default();
        round.cache.confirm_parents(seen)?;
        let has_new_roots = self.admit_roots(round)?;
        let candidates = round.cache.born_since(if has_new_roots { 0 } else { seen });
        let outsiders = admit_descendants(candidates, round, |pid, round| {
            self.roots.enrol(pid, Role::Descendant, round);
        });
        if round.seen.is_some() {
            let is_newborn =
                |pid: &u32| round.cache.get(*pid).is_some_and(|it| it.generations.born > seen);
            self.strays.note_outsiders(outsiders.into_iter().filter(is_newborn));
        }
        self.watch_outside_parent(round)
    }

    fn collect(&mut self, round: &mut Round) -> Result<()> {
        match &self.outside_parent {
            Some(outside) => outside.recover(round),
            None => Ok(()),
        }
    }

    fn add_detail(&mut self, detail: &mut Detail) {
        self.roots.add_detail(detail);
    }

    fn testify(&mut self, settlement: &Settlement, round: &mut Round) {
        self.roots.testify(settlement, round);
        testify_to_any_tree(settlement, round);
        round.evidence.has_busy_stray |= match round.ledger.rounding() {
            Some(_) => self.strays.review(settlement, round),
            None => self.strays.review_without_adoption(settlement, round),
        };
    }
}

/// Adds the evidence that holds for every tree that is found from the process table.
pub(super) fn testify_to_any_tree(settlement: &Settlement, round: &mut Round) {
    // A tree in which nothing has run has started no process that polling could miss.
    round.evidence.is_only_polled |= round.ledger.rounding().is_none() && settlement.has_member_run;
    let mut pids = round.ledger.members().iter().map(Member::pid);
    round.evidence.has_hidden_child |= pids.any(|pid| round.cache.table.has_hidden_child(pid));
}

/// Calls `enrol` for each of the `candidates` that descends from a member. Returns the others.
pub(super) fn admit_descendants(
    mut candidates: Vec<u32>,
    round: &mut Round,
    mut enrol: impl FnMut(u32, &mut Round),
) -> Vec<u32> {
    // Each pass can make parents of more of them members.
    loop {
        let mut outsiders = Vec::new();
        let members_before = round.ledger.members().len();
        for pid in candidates {
            let Some(cached) = round.cache.get(pid) else { continue };
            if round.ledger.holds(&cached.info) {
                continue;
            }
            if descends(&cached.info, round.ledger, round.cache) {
                enrol(pid, round);
            } else {
                outsiders.push(pid);
            }
        }
        if outsiders.is_empty() || round.ledger.members().len() == members_before {
            return outsiders;
        }
        candidates = outsiders;
    }
}

/// Whether the process table alone shows that a process descends from a member, even though its
/// parent may be gone.
pub(super) fn descends(process: &ProcessInfo, ledger: &Ledger, cache: &ProcessCache) -> bool {
    let member_with = |pid| member_at_birth_of(process, pid, ledger, cache);
    if member_with(process.parent).is_some() {
        return true;
    }
    // Only descendants can be in a session that a member has started. Its number stays taken for as
    // long as the session lasts, so a process that has it now is that member or a stranger.
    if let Some(leader) = ledger.recent_holder(process.session)
        && leader.start <= process.id.start
        && cache.get(leader.pid).is_none_or(|now| now.info.id == leader)
    {
        return true;
    }
    // A process group that a member leads also holds the rest of its shell pipeline and their
    // children, so that tells only of an orphan.
    let has_foreign_parent =
        cache.get(process.parent).is_some_and(|it| it.info.session != process.session);
    let is_orphan = process.parent == 1 || has_foreign_parent;
    is_orphan
        && member_with(process.group)
            .is_some_and(|leader| leader.group == process.group && leader.parent != process.parent)
}

/// The latest that is known of the member that had `pid` when `process` was born.
fn member_at_birth_of<'a>(
    process: &ProcessInfo,
    pid: u32,
    ledger: &'a Ledger,
    cache: &'a ProcessCache,
) -> Option<&'a ProcessInfo> {
    let member = ledger.get(pid).filter(|member| member.id().start <= process.id.start)?;
    match cache.get(pid).map(|cached| &cached.info) {
        // It may have become a leader since the ledger last looked.
        Some(now) if member.is(now) && now.own.total > member.info().own.total => Some(now),
        // A stranger had taken its PID over by then.
        Some(now) if !member.is(now) && now.id.start <= process.id.start => None,
        _ => Some(member.info()),
    }
}
