//! The last stretch of a tree whose root is reaped by a process outside it.
//!
//! The root's totals vanish with it, but they reappear in its parent's reaped time. That is
//! the root's alone only if the parent reaped nothing else meanwhile. So it is believed only
//! of a parent that had not been reaping, and only if the amount is possible.

use crate::error::Result;
use crate::model::ledger::Ledger;
use crate::model::process::{ClockProbe, Inspect, Lookup, ProcessInfo};
use std::time::Duration;

pub(super) struct OutsideParent {
    root: u32,
    parent: ProcessInfo,
    /// It reaped nothing between the last two looks.
    quiet: bool,
}

impl OutsideParent {
    pub fn new(root: u32, parent: ProcessInfo) -> OutsideParent {
        OutsideParent { root, parent, quiet: true }
    }

    pub fn root(&self) -> u32 {
        self.root
    }

    /// Call before each scan, so that the parent's account is from before the root can vanish.
    pub fn watch(&mut self, view: &mut dyn Inspect) -> Result<()> {
        if view.probe_clock(self.parent.id.pid) == ClockProbe::Time(self.parent.own.total) {
            self.quiet |= matches!(view.probe_clock(self.root), ClockProbe::Time(_));
        } else if let Some(now) = self.look(view)?
            && matches!(view.inspect(self.root)?, Lookup::Found(root) if !root.exited)
        {
            self.quiet = now.reap_mark == self.parent.reap_mark;
            self.parent = now;
        }
        Ok(())
    }

    /// Call after each scan. If the root has just vanished, closes its account and returns how
    /// much that added. `most` is the most CPU time that there can have been since the last scan.
    pub fn recover(
        &self,
        ledger: &mut Ledger,
        view: &mut dyn Inspect,
        step: Duration,
        most: Duration,
    ) -> Result<Duration> {
        let Some(counted) = ledger.counted_of_vanished(self.root).filter(|_| self.quiet) else {
            return Ok(Duration::ZERO);
        };
        let Some(now) = self.look(view)?.filter(|now| now.reap_mark != self.parent.reap_mark)
        else {
            return Ok(Duration::ZERO);
        };
        let credit = now.reaped.less(self.parent.reaped);
        if credit.total() + step < counted || credit.total() > counted + most + step {
            return Ok(Duration::ZERO);
        }
        ledger.close(self.root, credit);
        Ok(credit.total().saturating_sub(counted) + step)
    }

    fn look(&self, view: &mut dyn Inspect) -> Result<Option<ProcessInfo>> {
        Ok(match view.inspect(self.parent.id.pid)? {
            Lookup::Found(now) if now.id == self.parent.id && !now.ignores_sigchld => Some(now),
            _ => None,
        })
    }
}
