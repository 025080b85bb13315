//! Every process on the machine.

use super::{Found, Newcomer, Scope, View};
use crate::error::Result;
use crate::model::ledger::{Ledger, Member, Role};

pub(in crate::meter) struct Every;

impl Scope for Every {
    fn has_descendants(&self) -> bool {
        false
    }

    fn find(&mut self, view: &mut View) -> Result<Found> {
        let mut found = Found::default();
        for cached in view.known.born_since(view.seen.unwrap_or_default()) {
            let info = cached.info.clone();
            found.newcomers.push(Newcomer { since: view.since(&info), info, role: Role::Root });
        }
        Ok(found)
    }

    fn member_to_watch<'a>(&self, _: &'a Ledger) -> Option<&'a Member> {
        None
    }
}
