//! The names of members.

use super::Member;
use crate::model::polling::WATCH_PERIOD;
use crate::model::process::{Inspect, ProcessInfo, SideOfExec};
use std::sync::Arc;

impl Member {
    /// Its whole name, worked out at most once for each program it runs.
    pub fn name(&self, view: &mut dyn Inspect) -> Arc<str> {
        let read = || match self.is_gone() {
            true => Arc::clone(&self.info.comm),
            false => view.names(&self.info).shown,
        };
        Arc::clone(self.name.get_or_init(read))
    }

    /// The name to show beside the time that it has used since the last reading. Time before
    /// an `exec` stays with the program before it. If nothing tells, both programs are named.
    pub fn name_of_spender(&self, view: &mut dyn Inspect) -> Arc<str> {
        let name = self.name(view);
        let Some((earlier, side)) = &self.earlier_name else { return name };
        if *earlier == name || self.unreported.own.total() <= WATCH_PERIOD {
            return name;
        }
        match side {
            SideOfExec::Before => Arc::clone(earlier),
            SideOfExec::After => name,
            SideOfExec::Unknown => format!("{earlier}, then {name}").into(),
        }
    }

    /// Forgets the member's name if the newer look `now` may be of another program.
    pub(super) fn check_for_exec(&mut self, now: &ProcessInfo) {
        let before = &self.info;
        let has_left_fork = before.is_fork && !now.is_fork;
        let is_known_to_differ = has_left_fork || now.has_another_program_than(before);
        if !is_known_to_differ && !now.may_hide_an_exec(before.faults) {
            return;
        }
        let Some(name) = self.name.take() else { return };
        // A process that has only renamed itself is still the same program.
        let is_rename = now.is_fork || (now.image != 0 && now.image == before.image);
        let was_about_to_exec = before.is_fork && before.own.total <= WATCH_PERIOD;
        if !is_rename && !was_about_to_exec {
            self.earlier_name = Some((name, SideOfExec::of(before.is_asleep, now.is_asleep)));
        }
    }
}
