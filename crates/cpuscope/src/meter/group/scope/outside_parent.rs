//! The last stretch of a tree whose root is reaped by a process outside it.
//!
//! The root's totals vanish with it, but they reappear in its parent's `cutime`. That is the
//! root's alone only if the parent reaped nothing else meanwhile. So it is believed only of a
//! parent that had not been reaping, and only if the amount is possible.

use super::Round;
use crate::error::Result;
use crate::model::process::{ClockProbe, Inspect, Lookup, ProcessInfo};

pub(super) struct OutsideParent {
    root: u32,
    parent: ProcessInfo,
    /// It reaped nothing between the last two looks.
    is_quiet: bool,
}

impl OutsideParent {
    pub fn new(root: u32, parent: ProcessInfo) -> OutsideParent {
        OutsideParent { root, parent, is_quiet: true }
    }

    pub fn root(&self) -> u32 {
        self.root
    }

    /// Call this before each scan, so that the parent's `cutime` is known from before the root can
    /// have been reaped.
    pub fn watch(&mut self, view: &mut dyn Inspect) -> Result<()> {
        if view.probe_clock(self.parent.id.pid) == ClockProbe::Time(self.parent.own.total) {
            self.is_quiet |= matches!(view.probe_clock(self.root), ClockProbe::Time(_));
        } else if let Some(now) = self.look_up(view)?
            && matches!(view.inspect(self.root)?, Lookup::Found(root) if !root.exited)
        {
            self.is_quiet = now.reap_mark == self.parent.reap_mark;
            self.parent = now;
        }
        Ok(())
    }

    /// Closes the root's account if it has just vanished.
    pub fn recover(&self, round: &mut Round) -> Result<()> {
        let ledger = &mut *round.ledger;
        let (Some(counted), Some(root), Some(rounding)) =
            (ledger.counted_of_vanished(self.root), ledger.get(self.root), ledger.rounding())
        else {
            return Ok(());
        };
        let Some(now) = self.look_up(round.cache)? else { return Ok(()) };
        if !self.is_quiet || now.reap_mark == self.parent.reap_mark {
            return Ok(());
        }
        let rules = ledger.rules();
        let most_used = (root.unseen_stretch() + rules.clock_lag).saturating_mul(rules.cpus);
        let credit = now.reaped.less(self.parent.reaped);
        if credit.total() + rounding < counted || credit.total() > counted + most_used + rounding {
            return Ok(());
        }
        // The parent's `cutime` was rounded at both looks, and a sibling may be in it after all.
        round.evidence.counted_late += credit.total().saturating_sub(counted) + rounding;
        ledger.close(self.root, credit, rounding);
        Ok(())
    }

    fn look_up(&self, view: &mut dyn Inspect) -> Result<Option<ProcessInfo>> {
        Ok(match view.inspect(self.parent.id.pid)? {
            Lookup::Found(now) if now.id == self.parent.id && !now.ignores_sigchld => Some(now),
            _ => None,
        })
    }
}
