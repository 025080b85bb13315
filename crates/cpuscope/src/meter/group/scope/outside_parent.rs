//! The last stretch of a tree whose root is reaped by a process outside it.
//!
//! The root's totals vanish with it, but they reappear in its parent's `cutime`. That is the
//! root's alone only if the parent reaped nothing else meanwhile. So it is believed only of a
//! parent that had not been reaping, and only if the amount is possible.

use super::{Exit, View};
use crate::error::Result;
use crate::model::process::{ClockProbe, ProcessInfo};

pub(super) struct OutsideParent {
    root: u32,
    parent: ProcessInfo,
    /// It reaped nothing between the last two looks.
    is_quiet: bool,
}

impl OutsideParent {
    /// `None` if the parent cannot be read, or the OS credits it with nothing.
    pub fn of(root: &ProcessInfo, view: &mut View) -> Result<Option<OutsideParent>> {
        if view.ledger.rounding().is_none() || root.parent == 0 {
            return Ok(None);
        }
        let parent = view.look_up(root.parent)?;
        Ok(parent.map(|parent| OutsideParent { root: root.id.pid, parent, is_quiet: true }))
    }

    pub fn root(&self) -> u32 {
        self.root
    }

    /// Call this before each scan, so that the parent's `cutime` is known from before the root can
    /// have been reaped.
    pub fn watch(&mut self, view: &mut View) -> Result<()> {
        if view.table.probe_clock(self.parent.id.pid) == ClockProbe::Time(self.parent.own.total) {
            self.is_quiet |= matches!(view.table.probe_clock(self.root), ClockProbe::Time(_));
        } else if let Some(now) = self.look_up(view)?
            && view.look_up(self.root)?.is_some_and(|root| !root.exited)
        {
            self.is_quiet = now.reap_mark == self.parent.reap_mark;
            self.parent = now;
        }
        Ok(())
    }

    /// The root's final total, if it has just vanished.
    pub fn recover(&self, view: &mut View) -> Result<Option<Exit>> {
        let ledger = view.ledger;
        let (Some(counted), Some(root), Some(rounding)) =
            (ledger.counted_of_vanished(self.root), ledger.get(self.root), ledger.rounding())
        else {
            return Ok(None);
        };
        let Some(now) = self.look_up(view)? else { return Ok(None) };
        if !self.is_quiet || now.reap_mark == self.parent.reap_mark {
            return Ok(None);
        }
        let rules = ledger.rules();
        let most_used = (root.unseen_stretch() + rules.clock_lag).saturating_mul(rules.cpus);
        let credit = now.reaped.less(self.parent.reaped);
        if credit.total() + rounding < counted || credit.total() > counted + most_used + rounding {
            return Ok(None);
        }
        // The parent's `cutime` was rounded at both looks, and a sibling may be in it after all.
        let doubtful_time = credit.total().saturating_sub(counted) + rounding;
        Ok(Some(Exit { pid: self.root, total: Some(credit), rounding, doubtful_time }))
    }

    fn look_up(&self, view: &mut View) -> Result<Option<ProcessInfo>> {
        let now = view.look_up(self.parent.id.pid)?;
        Ok(now.filter(|now| now.id == self.parent.id && !now.ignores_sigchld))
    }
}
