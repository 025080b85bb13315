//! The detail of a group's reading: its name, memory, limit, rows and what held it back.

use super::Group;
use crate::meter::detail::{Holder, Reaped};
use crate::meter::{Detail, Memory, listing};
use crate::model::ledger::Spent;
use std::time::Duration;

/// Finding a CPU limit takes several reads for each process, so only this many are asked, the busy
/// ones first.
const MOST_SURVEYED: usize = 64;

impl Group {
    pub(super) fn read_detail(&mut self, cpu: Duration, elapsed: Duration) -> Detail {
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
        let is_baseline = elapsed.is_zero();
        let have_run = self.visit_members(is_baseline);
        let memory = self.read_memory(&have_run, is_baseline);
        let members = self.ledger.members();
        let detail = self.describer.finish(cpu, elapsed, || {
            let alive = members.iter().zip(have_run).filter(|(member, _)| member.is_alive());
            let (busy, idle): (Vec<_>, Vec<_>) = alive.partition(|&(_, has_run)| has_run);
            let surveyed = busy.into_iter().chain(idle).take(MOST_SURVEYED);
            surveyed.map(|(member, _)| member.id().pid).collect()
        });
        let (pid, name) = self.label.clone();
        Detail { pid, name, memory, listing, ..detail }
    }

    pub(super) fn sample_members(&mut self) {
        let alive = self.ledger.members().iter().filter(|member| member.is_alive());
        self.describer.sample_states(alive.map(|member| (member.id(), member.from_birth)));
    }

    /// Returns, for each member, whether it has run since the last reading.
    fn visit_members(&mut self, is_baseline: bool) -> Vec<bool> {
        let includes_children = (self.options.tree || self.account.is_some()) && !self.is_every();
        let mut have_run = Vec::with_capacity(self.ledger.members().len());
        for member in self.ledger.members_mut() {
            let has_run = std::mem::take(&mut member.unreported) != Spent::default();
            have_run.push(has_run);
            self.describer.visit(member.id(), member.from_birth, has_run);
            if includes_children {
                self.describer.check_for_reaps(&member.info, is_baseline);
            }
        }
        self.describer.retain(|id| self.ledger.position(id).is_some());
        if self.describer.wants_idle_names() {
            let mut cache = self.cache.lock();
            for at in 0..have_run.len() {
                let name = self.ledger.name(at, &mut *cache.table);
                self.describer.name_process(self.ledger.members()[at].id().pid, name);
            }
        }
        have_run
    }

    fn read_memory(&mut self, have_run: &[bool], is_baseline: bool) -> Memory {
        let members = self.ledger.members();
        let holders: Vec<Holder> = (members.iter().zip(have_run))
            .filter(|(member, _)| member.is_alive())
            .map(|(member, &has_run)| Holder {
                info: &member.info,
                from_birth: member.from_birth,
                has_run,
            })
            .collect();
        if self.is_every() {
            let rss_bytes = holders.iter().map(|holder| holder.info.rss_bytes).sum();
            return Memory { rss_bytes, ..Memory::default() };
        }
        let reaped = self.command.as_ref().map(|command| Reaped {
            peak_rss_bytes: command.reaped_peak_bytes(),
            is_pending: members.iter().any(|member| member.info.reap_mark != 0),
            is_discarded: members.iter().any(|member| member.discards_children()),
        });
        self.describer.memory_of(&holders, reaped, is_baseline)
    }
}
