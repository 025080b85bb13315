//! The detail of a group's reading: its name, memory, limit and rows.

use super::Group;
use crate::meter::{Detail, listing};
use crate::model::ledger::Spent;
use std::time::Duration;

/// Finding a CPU limit takes several reads for each process, so only this many are asked, the busy
/// ones first.
const MOST_SURVEYED: usize = 64;

impl Group {
    pub(super) fn take_detail(&mut self, cpu: Duration) -> Detail {
        let mut listing = Vec::new();
        if self.is_every() {
            listing = listing::list(
                &mut self.ledger,
                &mut *self.cache.lock().table,
                self.children_rounding,
            );
        } else {
            self.relabel();
        }
        let (mut busy, mut rss_bytes) = (Vec::new(), Some(0));
        for member in self.ledger.members_mut() {
            let moved = std::mem::take(&mut member.unreported) != Spent::default();
            if member.is_alive() {
                busy.extend((moved && busy.len() < MOST_SURVEYED).then_some(member.id().pid));
                rss_bytes = rss_bytes.zip(member.info.rss_bytes).map(|(sum, rss)| sum + rss);
            }
            self.describer.visit(member.id(), member.from_birth, moved);
        }
        self.describer.retain(|id| self.ledger.position(id).is_some());
        let alive = self.ledger.members().iter().filter(|member| member.is_alive());
        let rest = alive.map(|member| member.id().pid).filter(|pid| !busy.contains(pid));
        let surveyed = busy.iter().copied().chain(rest).take(MOST_SURVEYED);
        let detail = self.describer.finish(cpu, || surveyed.collect());
        let (pid, name) = self.label.clone();
        Detail {
            pid,
            name,
            rss_bytes: rss_bytes.filter(|_| self.totals.processes > 0),
            listing,
            ..detail
        }
    }
}
