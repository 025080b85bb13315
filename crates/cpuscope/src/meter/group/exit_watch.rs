//! Waiting for the exit of one member, so that the end of a target is noticed at once.

use crate::model::ledger::{Ledger, Member, MemberKey};
use crate::sys::{ExitHandle, ExitWatch, System};

#[derive(Default)]
pub(super) struct WatchedMember {
    member: Option<(MemberKey, u32)>,
    /// `None` once it has fired, or if the OS had none to give.
    watch: Option<Box<dyn ExitWatch>>,
}

impl WatchedMember {
    pub fn set(&mut self, member: Option<&Member>, system: &dyn System) {
        let wanted = member.map(|member| (member.key(), member.pid()));
        if wanted != self.member {
            self.member = wanted;
            self.watch = member.and_then(|member| system.watch_exit(member.id()));
        }
    }

    pub fn handle(&self) -> Option<ExitHandle> {
        self.watch.as_ref().map(|watch| watch.handle())
    }

    /// Takes in that the handle became ready, and returns the member's PID.
    pub fn fire(&mut self) -> Option<u32> {
        self.watch = None;
        self.member.map(|(_, pid)| pid)
    }

    pub fn has_exited(&self, ledger: &Ledger) -> bool {
        self.member.is_some_and(|(_, pid)| !ledger.get(pid).is_some_and(Member::is_alive))
    }

    /// Whether there is a member to watch but no handle on it.
    pub fn needs_polling(&self) -> bool {
        self.member.is_some() && self.watch.is_none()
    }
}
