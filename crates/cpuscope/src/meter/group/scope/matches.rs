//! The processes that match a PID, a name, a command line, a user or a pid file, alone or with
//! their trees.

use super::outside_parent::OutsideParent;
use super::selector::{Selection, Selector};
use super::strays::Strays;
use super::{Exit, Found, Newcomer, Scope, View};
use crate::error::Result;
use crate::meter::Purpose;
use crate::meter::process_cache::Depth;
use crate::model::ledger::{LeftOut, Member, Role};
use crate::model::process::{Lookup, ProcessInfo};
use std::time::Duration;

pub(in crate::meter) struct Matches {
    selector: Selector,
    /// Processes that match only after the baseline count too.
    counts_later_matches: bool,
    /// These two are only for a tree.
    strays: Strays,
    outside_parent: Option<OutsideParent>,
}

impl Matches {
    pub fn new(selector: Selector, follows: bool) -> Matches {
        Matches {
            counts_later_matches: follows || matches!(selector, Selector::User(_)),
            selector,
            strays: Strays::default(),
            outside_parent: None,
        }
    }

    fn select(&mut self, view: &mut View) -> Result<Selection> {
        // Only a description can be met by a newborn process. A followed pid file is read at samples.
        let is_list_due =
            view.seen.is_none() || (self.counts_later_matches && view.purpose == Purpose::Sample);
        if !self.selector.is_a_description() && !is_list_due {
            return Ok(Selection::default());
        }
        let mut selection = self.selector.select(view)?;
        match selection.obstacle.take() {
            // An unreadable pid file is ignored while its old process still runs.
            Some(obstacle) if !view.was_running => Err(obstacle),
            _ => Ok(selection),
        }
    }

    /// The role of a process that matches, given the one that it has if it is a member already.
    fn role_of_match(&self, role: Option<Role>, view: &View) -> Role {
        if view.seen.is_none() || self.counts_later_matches {
            return Role::Root;
        }
        match role {
            None => Role::LeftOut(LeftOut::LateMatch),
            Some(Role::LeftOut(LeftOut::Child)) => Role::LeftOut(LeftOut::MatchingChild),
            Some(role) => role,
        }
    }

    /// The role of a member that does not match, if that is not the one that it has.
    fn role_of_other(&self, member: &Member, view: &View) -> Option<Role> {
        match member.role() {
            // The first matches stay, whatever they go on to run, unless the target is followed.
            Role::Root if self.counts_later_matches => {
                Some(Role::Root.of_child(view.ledger.rules().children))
            }
            Role::LeftOut(LeftOut::MatchingChild) => Some(Role::LeftOut(LeftOut::Child)),
            Role::LeftOut(LeftOut::LateMatch) if !view.ledger.is_tree() => {
                Some(Role::LeftOut(LeftOut::Stranger))
            }
            _ => None,
        }
    }
}

/// Whether a root is alive that is not about to get one of the new `roles`. It asks the OS, since
/// the ledger has not been scanned yet in this round.
fn has_live_root(roles: &[(u32, Role)], view: &mut View) -> bool {
    for member in view.ledger.alive().filter(|member| member.is_root()) {
        if roles.iter().any(|&(pid, _)| pid == member.pid()) {
            continue;
        }
        match view.table.inspect(member.pid()) {
            Ok(Lookup::Gone) => {}
            Ok(Lookup::Found(now)) if now.exited || !member.is(&now) => {}
            // A root that cannot be read is not known to have gone.
            _ => return true,
        }
    }
    false
}

impl Scope for Matches {
    fn depth(&self) -> Option<Depth> {
        Some(if self.selector.is_a_description() { Depth::All } else { Depth::Births })
    }

    fn counts_any_newborn(&self) -> bool {
        self.counts_later_matches && self.selector.is_a_description()
    }

    fn find(&mut self, view: &mut View) -> Result<Found> {
        let selection = self.select(view)?;
        let mut found = Found::default();
        let mut others: Vec<&Member> = Vec::new();
        if selection.replaces {
            let is_chosen = |pid| selection.chosen.iter().any(|chosen| chosen.id.pid == pid);
            others.extend(view.ledger.members().iter().filter(|it| !is_chosen(it.pid())));
        } else {
            others.extend(selection.passed_over.iter().filter_map(|&id| view.ledger.find(id)));
        }
        for member in others {
            found.roles.extend(self.role_of_other(member, view).map(|role| (member.pid(), role)));
        }

        let mut has_new_root = false;
        for info in selection.chosen {
            let member = view.ledger.find(info.id);
            let role = self.role_of_match(member.map(Member::role), view);
            if role == Role::Root && !member.is_some_and(Member::has_been_root) {
                has_new_root = true;
                if view.ledger.is_tree() {
                    self.strays.note_root(&info, view);
                }
            }
            match member {
                Some(member) if member.role() == role => {}
                Some(member) => found.roles.push((member.pid(), role)),
                None => found.newcomers.push(Newcomer { since: view.since(&info), info, role }),
            }
        }
        found.has_started = has_new_root && !has_live_root(&found.roles, view);

        if let (Selector::Pid(_), [root]) = (&self.selector, &found.newcomers[..]) {
            self.outside_parent = OutsideParent::of(&root.info, view)?;
        } else if let Some(outside_parent) = &mut self.outside_parent {
            outside_parent.watch(view)?;
        }
        self.strays.watch_adopters(view);
        Ok(found)
    }

    fn may_claim(&mut self, newborn: &ProcessInfo, view: &mut View) -> bool {
        view.ledger.is_tree() && self.strays.looks_orphaned(newborn, view)
    }

    fn claim(&self, orphan: &ProcessInfo, born_after: Duration, view: &View) -> Option<Role> {
        let may_be_ours = self.strays.may_come_from_a_member(orphan, born_after, view);
        may_be_ours.then_some(Role::LeftOut(LeftOut::Stray))
    }

    fn collect(&mut self, view: &mut View) -> Result<Vec<Exit>> {
        self.outside_parent.take_if(|parent| view.ledger.get(parent.root()).is_none());
        let Some(outside_parent) = &self.outside_parent else { return Ok(Vec::new()) };
        Ok(outside_parent.recover(view)?.into_iter().collect())
    }
}
