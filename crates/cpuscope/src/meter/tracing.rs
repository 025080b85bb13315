//! Joins a tracer to a tree.

use crate::error::{ErrorKind, Result};
use crate::model::ledger::Ledger;
use crate::model::lineage::Lineage;
use crate::model::process::ProcessId;
use crate::sys::Tracer;
use std::collections::HashSet;

/// Attaching costs descriptors and locked memory, so a big tree gets it only where it counts.
const MOST_ATTACHED_AT_ONCE: usize = 32;

pub(super) struct Tracing {
    tracer: Box<dyn Tracer>,
    pub lineage: Lineage,
    /// Events, or many context switches, came in the latest round.
    pub busy: bool,
    /// How many of the latest rounds, in a row, have lost events.
    pub lossy_rounds: u32,
    stolen: f64,
}

impl Tracing {
    pub fn new(tracer: Box<dyn Tracer>) -> Tracing {
        Tracing { tracer, lineage: Lineage::default(), busy: false, lossy_rounds: 0, stolen: 0.0 }
    }

    /// Attaches to members that were there before tracing began: roots first, then parents.
    /// Fails if not even the first can be traced.
    pub fn attach(&mut self, ledger: &mut Ledger, mut ids: Vec<ProcessId>) -> Result<()> {
        let parents: HashSet<u32> =
            ledger.members().iter().map(|member| member.info.parent).collect();
        ids.retain(|id| {
            ledger.get(id.pid).is_some_and(|member| member.is_alive() && !member.traces_children)
        });
        ids.sort_by_key(|id| {
            (ledger.get(id.pid).is_some_and(|member| !member.root), !parents.contains(&id.pid))
        });
        for (attached, id) in ids.into_iter().take(MOST_ATTACHED_AT_ONCE).enumerate() {
            match (self.tracer.attach(id.pid), ledger.get_mut(id.pid)) {
                (Ok(()), Some(member)) => member.traces_children = true,
                (Err(error), _) if attached == 0 && error.kind() != ErrorKind::Exited => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The part of the latest round's times that may be a hypervisor's.
    pub fn stolen_share(&mut self) -> f64 {
        if self.busy {
            self.stolen = self.tracer.stolen_share();
        }
        self.stolen
    }

    pub fn drain(&mut self, ledger: &mut Ledger) {
        for event in self.tracer.drain() {
            self.busy = true;
            self.lineage.take_in(event, ledger);
        }
        self.busy |= self.tracer.is_filling();
    }
}
