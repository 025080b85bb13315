//! A group's use of a tracer: starting it, resting it, and adding what it saw.

use super::Group;
use crate::Source;
use crate::error::{Error, Result};
use crate::meter::launched::Running;
use crate::meter::tracing::Tracing;
use crate::model::cpu_time::CpuTime;
use crate::model::incomplete::Incomplete;
use crate::model::ledger::{Member, Settlement};
use crate::sys::Tracer;
use std::time::Duration;

/// A tracer that cannot keep up tells us little, and slows the tree at each context switch. So
/// after this many rounds with losses in a row it is given a rest.
const MOST_LOSSY_ROUNDS: u32 = 8;
const REST: Duration = Duration::from_secs(10);

impl Group {
    /// Starts tracing if a tree can and may have it. Returns what the user should be told if not.
    pub fn start_tracing(
        &mut self,
        attach: impl FnOnce(&mut dyn Tracer) -> Result<()>,
    ) -> Vec<String> {
        if self.children_rounding.is_none() || self.options.source != Source::Auto {
            return Vec::new();
        }
        let tracer =
            self.system.tracer().and_then(|mut tracer| attach(&mut *tracer).map(|()| tracer));
        match tracer {
            Ok(tracer) => {
                self.tracing = Some(Tracing::new(tracer));
                Vec::new()
            }
            Err(error) => self.naming_warning(&error),
        }
    }

    pub(super) fn trace_members(&mut self) -> Vec<String> {
        let warnings = self.start_tracing(|_| Ok(()));
        let ids = self.ledger.members().iter().map(Member::id).collect();
        match self.tracing.as_mut().map(|tracing| tracing.attach(&mut self.ledger, ids)) {
            Some(Err(error)) => {
                self.tracing = None;
                self.naming_warning(&error)
            }
            _ => warnings,
        }
    }

    fn naming_warning(&self, error: &Error) -> Vec<String> {
        let warning = format!(
            "children that live for less than an interval are counted but not named: {error}"
        );
        self.describer.wants_names().then_some(warning).into_iter().collect()
    }

    pub fn is_traced(&self) -> bool {
        self.tracing.is_some()
    }

    /// Stops a tracer that cannot keep up, or starts one whose rest is over. Both take a while, so
    /// this comes after a round's samples.
    pub(super) fn rest_or_wake_tracer(&mut self) {
        if self.tracing.take_if(|tracing| tracing.lossy_rounds >= MOST_LOSSY_ROUNDS).is_some() {
            self.tracer_rests_until = Some(self.system.now() + REST);
            for member in self.ledger.members_mut() {
                (member.traced, member.traces_children) = (false, false);
            }
        } else if self.tracer_rests_until.take_if(|until| *until <= self.system.now()).is_some() {
            self.trace_members();
        }
    }

    /// Adds the names, and any time, that only the tracer knows.
    pub(super) fn add_traced(&mut self, settlement: &mut Settlement) {
        let Some(tracing) = &mut self.tracing else { return };
        let reaper = self.command.as_ref().and_then(Running::reaper);
        let additions = tracing.lineage.account(settlement, &self.ledger, reaper);
        tracing.lossy_rounds = if additions.lost_events { tracing.lossy_rounds + 1 } else { 0 };
        // The tracer does not tell user from system time.
        let weights = self.totals.cpu + settlement.own;
        settlement.inherited += CpuTime::split(additions.recovered, weights);
        // It misses the end of each exit, and counts time that a hypervisor took.
        let error = 0.125 + tracing.stolen_share();
        let rounding = settlement.doubt.max(self.children_rounding.unwrap_or_default());
        if reaper.is_none() && additions.unmet > additions.claimed.mul_f64(error) + rounding {
            settlement.miss = settlement.miss.max(Some(Incomplete::Unreaped));
        }
        settlement.doubt += additions.doubt + additions.recovered.mul_f64(error);
        settlement.gains.extend(additions.gains);
        if additions.lost_time {
            settlement.miss = settlement.miss.max(Some(Incomplete::LostEvents));
        }
    }
}
