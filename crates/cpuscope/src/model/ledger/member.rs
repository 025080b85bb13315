//! One process in the ledger.

use super::account::Account;
use super::role::Role;
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::process::{ProcessId, ProcessInfo, SideOfExec};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Tells a member from every other that its ledger has had, even under the same PID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct MemberKey(pub(super) u64);

/// From when a new member's time counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Since {
    Birth,
    Now,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Status {
    /// It is in the process table, perhaps as a zombie.
    #[default]
    Present,
    /// It is running, but only its own clock can be read.
    Hidden,
    Gone(Fate),
}

/// Where the time of a process went when it disappeared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// Its parent must be read again before that can be told.
    Undecided,
    /// Its parent reaped it.
    Reaped,
    /// Its parent outlived it and reaped nothing, so the kernel discarded its time.
    Discarded,
    /// Its parent ended too. The parent may have reaped it, or left it to any subreaper above.
    Unclear,
    /// No member is credited with its time.
    Outside,
    /// We were told its final total, which can be too low by up to this much.
    Closed { rounding: Duration },
}

/// Time that a member used itself, and time of its children that only its `cutime` shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spent {
    pub own: CpuTime,
    pub inherited: CpuTime,
}

/// The number of the scan at which each thing last happened to a member. Scans are numbered
/// because the order of two looks decides what they prove.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scans {
    /// It had not been reaped yet.
    pub present: u64,
    /// It was looked up afresh.
    pub read: u64,
    /// It was found to have reaped a child.
    pub reaped: u64,
    /// It was found to have exited. Zero while it lives.
    pub ended: u64,
    pub gone: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Member {
    pub(super) key: MemberKey,
    /// As last seen. Its times have all been counted, or came before the baseline.
    pub(super) info: ProcessInfo,
    pub(super) role: Role,
    pub(super) has_been_root: bool,
    /// It has begun or ceased to count since the last look, so its time since then may be either.
    pub(super) has_changed_sides: bool,
    /// It belongs to a tree that is measured beside a launched command.
    pub(super) is_guest: bool,
    pub(super) from_birth: bool,
    /// False while only its PID is known, because we have just launched it or it is hidden.
    pub(super) is_identified: bool,
    pub(super) status: Status,
    /// The position of its parent in the ledger, or of its nearest ancestor if the parent is gone.
    pub(super) parent: Option<usize>,
    /// The position of the parent that it has been taken from since the ledger was last settled.
    pub(super) former_parent: Option<usize>,
    /// Its clock has been read since it was admitted.
    pub(super) is_probed: bool,
    /// The next scan must look it up, even if its clock has not moved.
    pub(super) needs_lookup: bool,
    pub(super) scans: Scans,
    pub(super) admitted_at: Duration,
    /// When it was last known to be running.
    pub(super) last_alive: Duration,
    /// When its clock was last found to stand where the latest full look had left it.
    pub(super) last_still: Duration,
    /// When it was last found to have run, which includes exiting.
    pub(super) last_moved: Option<Duration>,
    /// The CPUs that it kept busy between the two latest looks.
    pub(super) cores: f32,
    /// A child of it vanished without being reaped, which is all that shows of `SA_NOCLDWAIT`.
    pub(super) was_seen_discarding: bool,
    pub(super) has_had_children: bool,
    /// Most processes never reap, so this is made when it is first needed.
    pub(super) account: Option<Box<Account>>,
    /// The whole name of its program, once somebody has asked for that.
    pub(super) name: OnceLock<Arc<str>>,
    /// The name that it had at the last reading, if it may have called `exec` since.
    pub(super) earlier_name: Option<(Arc<str>, SideOfExec)>,
    /// What its clock has shown since the last full look at it.
    pub(super) unread: Duration,
    /// Its own time since the ledger was last settled.
    pub(super) unsettled: CpuTime,
    pub(super) unreported: Spent,
}

impl Member {
    pub(super) fn new(mut info: ProcessInfo, since: Since, role: Role) -> Member {
        let from_birth = since == Since::Birth;
        if from_birth {
            info.own = Times::default();
            info.reaped = CpuTime::ZERO;
            info.reap_mark = 0;
            info.exited = false;
        }
        Member { info, role, from_birth, has_been_root: role == Role::Root, ..Member::default() }
    }

    pub fn key(&self) -> MemberKey {
        self.key
    }

    pub fn id(&self) -> ProcessId {
        self.info.id
    }

    pub fn pid(&self) -> u32 {
        self.info.id.pid
    }

    pub fn info(&self) -> &ProcessInfo {
        &self.info
    }

    pub fn parent_position(&self) -> Option<usize> {
        self.parent
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// Whether its time is part of the total.
    pub fn counts(&self) -> bool {
        self.role.counts()
    }

    pub fn has_been_root(&self) -> bool {
        self.has_been_root
    }

    /// Whether a look at or after `moment` found that it had been born, had run or had exited.
    pub fn has_run_since(&self, moment: Duration) -> bool {
        self.last_moved.is_some_and(|at| at >= moment)
    }

    pub fn is_root(&self) -> bool {
        self.role == Role::Root
    }

    pub fn is_guest(&self) -> bool {
        self.is_guest
    }

    pub fn counts_from_birth(&self) -> bool {
        self.from_birth
    }

    pub fn is_identified(&self) -> bool {
        self.is_identified
    }

    /// Whether `info` may describe this member, and not another holder of its PID.
    pub fn is(&self, info: &ProcessInfo) -> bool {
        self.info.id == info.id || (!self.is_identified && self.pid() == info.id.pid)
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.status, Status::Gone(_))
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.status, Status::Gone(Fate::Closed { .. }))
    }

    /// Whether a bill can be left with it, because its `cutime` is still to be read or is final.
    pub(super) fn can_owe(&self) -> bool {
        !self.is_gone() || self.is_closed()
    }

    pub fn is_hidden(&self) -> bool {
        self.status == Status::Hidden
    }

    pub fn is_alive(&self) -> bool {
        !self.is_gone() && !self.info.exited && !self.info.is_being_reaped
    }

    pub fn discards_children(&self) -> bool {
        self.info.ignores_sigchld || self.was_seen_discarding
    }

    /// Whether it was hidden from us before its time began to count. Its `cutime` of that moment is
    /// then unknown, and so is how much of its reaper's credit is old.
    pub(super) fn has_unknown_past(&self) -> bool {
        !self.is_identified && !self.from_birth
    }

    /// What its clock showed when the ledger was last settled, or when it was admitted since.
    pub fn settled_clock(&self) -> Duration {
        self.info.own.total.saturating_sub(self.unsettled.total())
    }

    /// What it has spent since the ledger's owner last took that.
    pub fn unreported(&self) -> Spent {
        self.unreported
    }

    /// It cannot have called `exec` between the full look before this moment and the moment itself.
    pub fn last_still(&self) -> Duration {
        self.last_still
    }

    /// The time between the last look at which it was running and the one that found it ended.
    pub fn unseen_stretch(&self) -> Duration {
        self.last_moved.unwrap_or_default().saturating_sub(self.last_alive)
    }

    /// Takes in that it has `used` this much since it was last known to be running. A second look
    /// in one round spans no time, so it leaves the rate as the first one found it.
    pub(super) fn note_rate(&mut self, used: Duration, now: Duration) {
        if now > self.last_alive {
            self.cores = used.div_duration_f32(now - self.last_alive);
        }
    }

    pub(super) fn account(&mut self) -> &mut Account {
        self.account.get_or_insert_default()
    }

    /// All that has been counted of it and of the children that it has reaped.
    pub(super) fn counted(&self) -> CpuTime {
        let seen = self.info.own.split() + self.info.reaped;
        match &self.account {
            Some(account) => seen + account.owed.counted,
            None => seen,
        }
    }
}
