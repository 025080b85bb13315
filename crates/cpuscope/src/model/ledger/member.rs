//! One process's account in the ledger.

use crate::model::cpu_time::{CpuTime, Times};
use crate::model::process::{ProcessId, ProcessInfo};
use std::sync::Arc;

/// From when a new member's time counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Since {
    Birth,
    Now,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Presence {
    #[default]
    Listed,
    /// Running, but only its own time can be read.
    Hidden,
    /// Gone, and whoever reaped it has not been charged yet.
    Vanished,
    /// Gone, and charged to its heir if it has one.
    Departed,
    /// Gone, with its final total known.
    Closed,
}

/// Time that a member used itself, and time of children that only its account shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spent {
    pub own: CpuTime,
    pub inherited: CpuTime,
}

/// What has happened to a member since the ledger was last settled.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Round {
    pub own: CpuTime,
    /// How much its reaped time has grown.
    pub growth: CpuTime,
    pub moved: bool,
    pub reaped: bool,
    pub ended: bool,
    /// A child of its own has gone, so it must have reaped or discarded one.
    pub lost_child: bool,
    /// It has been given a debt since the last look at it, so the credit may be still to come.
    pub newly_indebted: bool,
    /// Nobody in the ledger will be credited with its time.
    pub leaked: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Member {
    /// As last seen. Its times have all been counted, or came before the baseline.
    pub info: ProcessInfo,
    /// Chosen for itself, not as a descendant.
    pub root: bool,
    pub from_birth: bool,
    /// Known only by a PID that cannot be reused, being that of an unreaped child of ours.
    pub provisional: bool,
    /// A tracer reports its new children.
    pub traces_children: bool,
    /// A tracer will report its own final time.
    pub traced: bool,
    /// What it has spent since its owner last took this.
    pub unreported: Spent,
    /// It has been in a listing of every process.
    pub was_listed: bool,
    pub(super) name: Option<Arc<str>>,
    /// Time has been booked under `name`.
    pub(super) booked: bool,
    /// The member that is expected to reap it.
    pub(super) heir: Option<ProcessId>,
    pub(super) presence: Presence,
    /// Needs a full look even if its clock has not moved.
    pub(super) stale: bool,
    /// Counted time of departed children that its reaped time does not show yet.
    pub(super) debt: CpuTime,
    /// A child vanished without being reaped, which is all that shows of `SA_NOCLDWAIT`.
    pub(super) seen_discarding: bool,
    pub(super) reaped_last_round: bool,
    pub(super) round: Round,
}

impl Member {
    pub fn new(mut info: ProcessInfo, since: Since) -> Member {
        let from_birth = since == Since::Birth;
        if from_birth {
            (info.own, info.reaped, info.reap_mark) = (Times::default(), CpuTime::ZERO, 0);
        }
        Member { info, from_birth, stale: from_birth, ..Member::default() }
    }

    pub fn id(&self) -> ProcessId {
        self.info.id
    }

    pub fn heir(&self) -> Option<ProcessId> {
        self.heir
    }

    pub fn is_gone(&self) -> bool {
        !matches!(self.presence, Presence::Listed | Presence::Hidden)
    }

    pub fn is_closed(&self) -> bool {
        self.presence == Presence::Closed
    }

    pub fn is_hidden(&self) -> bool {
        self.presence == Presence::Hidden
    }

    pub fn is_alive(&self) -> bool {
        !self.is_gone() && !self.info.exited
    }

    pub fn discards_children(&self) -> bool {
        self.info.ignores_sigchld || self.seen_discarding
    }

    /// All that has been counted of it, and that its reaper's account will come to include.
    pub(super) fn counted(&self) -> CpuTime {
        self.info.own.split() + self.info.reaped + self.debt.less(self.round.growth)
    }

    pub(super) fn vanish(&mut self) {
        (self.presence, self.round.ended, self.stale) = (Presence::Vanished, true, false);
    }

    /// Takes in a newer look at the same process.
    pub(super) fn update(&mut self, mut info: ProcessInfo) {
        let (old, round) = (&mut self.info, &mut self.round);
        round.newly_indebted = false;
        round.moved |= info.own.total != old.own.total;
        round.own += old.own.advance(info.own);
        round.ended |= info.exited && !old.exited;
        if info.reap_mark != old.reap_mark {
            (round.reaped, self.seen_discarding) = (true, false);
        }
        // macOS credits discarded children twice, and can forget the whole account at `exec`.
        if !info.ignores_sigchld {
            round.growth += info.reaped.less(old.reaped);
        }
        // A zombie has no arguments left to work a name out from.
        if info.comm != old.comm || (info.image != old.image && !info.exited) {
            (self.name, self.booked) = (None, false);
        }
        (info.id, info.own) = (old.id, old.own);
        (self.info, self.presence, self.stale) = (info, Presence::Listed, false);
    }
}
