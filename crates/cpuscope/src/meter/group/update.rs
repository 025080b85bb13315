//! One round of a group: admit, scan until the accounts agree, and add up.

use super::Group;
use crate::error::Result;
use crate::meter::process_cache::ProcessCache;
use crate::model::incomplete::Incomplete;
use crate::model::process::{ClockProbe, Inspect, Lookup};

/// A tree that never holds still is settled as it is, and its debts wait for the next round.
const MOST_SCANS: usize = 3;

impl Group {
    /// Returns whether a process ended or was reaped.
    pub(super) fn update(&mut self, cache: &mut ProcessCache) -> Result<bool> {
        if let Some(tracing) = &mut self.tracing {
            tracing.busy = false;
            tracing.drain(&mut self.ledger);
        }
        let accounted = self.read_account(cache)?;
        self.totals.cpu += accounted.unwrap_or_default();
        let outsiders = self.admit(cache)?;
        self.seen = cache.generation();
        self.scan(cache)?;

        let naming = self.describer.wants_names().then_some(&mut *cache.table as &mut dyn Inspect);
        let mut settlement = self.ledger.settle(naming);
        self.add_traced(&mut settlement);
        let used = settlement.own + settlement.inherited;
        if accounted.is_none() {
            self.totals.cpu += used;
            self.totals.extra_uncertainty += settlement.doubt;
            let polled = self.account.as_ref().is_some_and(|account| account.is_open())
                || (self.options.tree && self.children_rounding.is_none());
            // Even when no time shows: a parent may be charged no tick for starting a busy child.
            let polling = polled.then_some(Incomplete::Polling);
            let stray = (self.may_have_strays() || self.strays.has_suspects())
                && self.strays.review(&outsiders, settlement.churned, &self.ledger, cache);
            let mut pids = self.ledger.members().iter().map(|member| member.id().pid);
            let hidden = self.options.tree
                && !self.is_every()
                && pids.any(|pid| cache.table.has_hidden_child(pid));
            let unseen =
                stray.then_some(Incomplete::Stray).max(hidden.then_some(Incomplete::Hidden));
            if let Some(miss) = settlement.miss.max(polling).max(unseen) {
                self.totals.incomplete.note(miss);
            }
        }
        settlement.gains.into_iter().for_each(|gain| self.describer.book(gain));
        Ok(settlement.churned)
    }

    fn scan(&mut self, view: &mut dyn Inspect) -> Result<()> {
        let now = self.system.now();
        if let Some(outside) = &mut self.outside_parent {
            outside.watch(view)?;
        }
        for scan in 1..=MOST_SCANS {
            self.ledger.scan(view)?;
            // A closed account needs another scan, to find the children that went into it.
            if let Some(command) = self.command.as_ref().filter(|_| scan < MOST_SCANS) {
                command.collect(&mut self.ledger);
            }
            if let Some((outside, step)) = self.outside_parent.as_ref().zip(self.children_rounding)
                && self.ledger.counted_of_vanished(outside.root()).is_some()
            {
                let most = now.saturating_sub(self.last_scan).saturating_mul(self.system.cpus());
                self.totals.extra_uncertainty +=
                    outside.recover(&mut self.ledger, view, step, most)?;
            }
            if let Some(tracing) = &mut self.tracing {
                tracing.drain(&mut self.ledger);
                tracing.lineage.find_gone(&mut self.ledger, |pid| {
                    view.probe_clock(pid) != ClockProbe::Gone
                        && !matches!(view.inspect(pid), Ok(Lookup::Gone))
                });
            }
            self.ledger.pass_on_debts();
            if !self.ledger.needs_scan() {
                break;
            }
        }
        self.last_scan = now;
        if self
            .outside_parent
            .as_ref()
            .is_some_and(|outside| self.ledger.get(outside.root()).is_none())
        {
            self.outside_parent = None;
        }
        Ok(())
    }

    /// Whether a process can leave the tree without our learning of it.
    fn may_have_strays(&self) -> bool {
        let adopts = self.command.as_ref().is_some_and(|command| command.reaper().is_some());
        let all_traced = || {
            self.tracing.as_ref().is_none_or(|tracing| !tracing.lineage.has_gaps())
                && self
                    .ledger
                    .members()
                    .iter()
                    .all(|member| member.traces_children || !member.is_alive())
        };
        self.children_rounding.is_some() && !adopts && !self.is_every() && !all_traced()
    }
}
