//! Telling the orphans of a launched command from those of our earlier children.
//!
//! A subreaper adopts every orphan among its descendants. If a shell started us by `exec`, those
//! include the shell's background jobs, and nothing in an orphan shows where it came from. But
//! only a process that has run can have forked.

use crate::meter::process_cache::ProcessCache;
use crate::model::process::{ClockProbe, ProcessId, ProcessInfo};
use std::time::Duration;

/// Whose a process is that is not a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Stranger,
    Doubtful,
}

struct Stranger {
    id: ProcessId,
    /// Its CPU time when it was last looked at.
    time: Duration,
    origin: Origin,
    /// It came to us as an orphan, so nobody else will reap it.
    is_adopted: bool,
}

/// Our descendants that are not, or may not be, the command's.
#[derive(Default)]
pub(super) struct Strangers {
    all: Vec<Stranger>,
    /// Whether one of them has run in this round, and in the one before.
    has_run: bool,
    had_run: bool,
}

impl Strangers {
    /// Finds the descendants that we have before the command starts.
    pub fn new(cache: &ProcessCache) -> Strangers {
        let mut strangers = Strangers::default();
        for cached in cache.born_since(0).into_iter().filter_map(|pid| cache.get(pid)) {
            let parent = cached.info.parent;
            if parent == cache.own_pid() || strangers.origin_of(parent).is_some() {
                strangers.add(&cached.info, Origin::Stranger, false);
            }
        }
        strangers
    }

    pub fn origin_of(&self, pid: u32) -> Option<Origin> {
        self.all.iter().find(|stranger| stranger.id.pid == pid).map(|stranger| stranger.origin)
    }

    pub fn add(&mut self, info: &ProcessInfo, origin: Origin, is_adopted: bool) {
        let time = if origin == Origin::Doubtful { Duration::ZERO } else { info.own.total };
        self.all.push(Stranger { id: info.id, time, origin, is_adopted });
        self.has_run |= is_adopted;
    }

    /// Whether one of them can have left an orphan behind lately.
    pub fn may_have_forked(&self) -> bool {
        self.has_run || self.had_run
    }

    /// Forgets the ones that `is_member` has claimed, and looks at the rest. Calls `reap` for each
    /// adopted zombie. Returns whether a doubtful one has run.
    pub fn watch(
        &mut self,
        cache: &mut ProcessCache,
        is_member: impl Fn(u32) -> bool,
        reap: impl Fn(u32),
    ) -> bool {
        self.had_run = std::mem::take(&mut self.has_run);
        let mut has_doubtful_run = false;
        self.all.retain_mut(|stranger| {
            let pid = stranger.id.pid;
            if is_member(pid) {
                return false;
            }
            if cache.table.probe_clock(pid) == ClockProbe::Time(stranger.time) {
                return true;
            }
            self.has_run = true;
            has_doubtful_run |= stranger.origin == Origin::Doubtful;
            let found = cache.look_up(pid).ok().flatten().map(|cached| &cached.info);
            let Some(info) = found.filter(|info| info.id == stranger.id) else { return false };
            stranger.time = info.own.total;
            if info.exited && stranger.is_adopted {
                reap(pid);
            }
            true
        });
        has_doubtful_run
    }
}
