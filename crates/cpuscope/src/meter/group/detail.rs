//! The detail of a group's reading: its name, memory, limit, rows and what held it back.

use super::Group;
use super::listing::Listing;
use crate::meter::detail::{Holder, Reaped};
use crate::meter::{Detail, Memory};
use crate::model::ledger::{Member, Spent};
use std::time::Duration;

/// Finding a CPU limit takes several reads for each process, so only this many are asked, the busy
/// ones first.
const MOST_SURVEYED: usize = 64;

impl Group {
    pub(super) fn read_detail(&mut self, cpu: Duration, elapsed: Duration) -> Detail {
        let machine = self.listing.as_mut().and_then(Listing::take_busy_time);
        let ledger = &self.members.ledger;
        let listing =
            self.listing.as_mut().map(|it| it.list(ledger, &mut *self.cache.lock().table));
        let alive = ledger.alive();
        let busiest_pid =
            alive.max_by_key(|member| member.unreported().own.total()).map(Member::pid);
        let is_baseline = elapsed.is_zero();
        let have_run = self.visit_members(is_baseline);
        let memory = if listing.is_some() {
            self.summed_memory()
        } else {
            self.relabel();
            self.read_memory(&have_run, is_baseline)
        };
        let mut ended_runs = Vec::new();
        let now = self.now();
        if let Some(runs) = &mut self.runs {
            ended_runs = runs.take_ended(self.detail.tail_scale(cpu), now);
            if is_baseline {
                runs.forget_time();
            }
            if runs.take_doubt_about_counts() {
                self.detail.note_counts_may_be_low();
            }
        }
        let members = self.members.ledger.members();
        // The processes of a whole machine have no limit in common.
        let most_surveyed = if listing.is_some() { 0 } else { MOST_SURVEYED };
        let detail = self.detail.finish(cpu, elapsed, || {
            let alive = members.iter().zip(have_run).filter(|(it, _)| it.is_alive() && it.counts());
            let (busy, idle): (Vec<_>, Vec<_>) = alive.partition(|&(_, has_run)| has_run);
            let surveyed = busy.into_iter().chain(idle).take(most_surveyed);
            surveyed.map(|(member, _)| member.pid()).collect()
        });
        let (pid, name) = self.label.clone();
        let listing = listing.unwrap_or_default();
        Detail {
            pid,
            name,
            memory,
            listing,
            ended_runs,
            busiest_pid,
            machine,
            left_out: self.left_out.as_mut().map(std::mem::take),
            exited_children: self.exited_children.as_mut().map(std::mem::take),
            ..detail
        }
    }

    fn relabel(&mut self) {
        let mut roots = self.members.ledger.alive().filter(|it| it.is_root() && !it.is_guest());
        if let Some(first) = roots.next() {
            let pid = if roots.next().is_none() { Some(first.pid()) } else { None };
            self.label = (pid, Some(first.name(&mut *self.cache.lock().table)));
        }
    }

    pub(super) fn sample_members(&mut self) {
        let alive = self.members.ledger.alive().filter(|member| member.is_identified());
        self.detail.sample_states(alive.map(|member| (member.id(), member.counts_from_birth())));
    }

    /// Returns, for each member, whether it has run since the last reading.
    pub(super) fn visit_members(&mut self, is_baseline: bool) -> Vec<bool> {
        let mut have_run = Vec::with_capacity(self.members.ledger.members().len());
        for member in self.members.ledger.members() {
            let has_run = member.unreported() != Spent::default();
            have_run.push(has_run);
            if !member.counts() {
                continue;
            }
            if member.is_identified() && !member.is_gone() {
                self.detail.visit(member.id(), member.counts_from_birth(), has_run);
            }
            if self.members.ledger.is_tree() {
                self.detail.check_for_reaps(member.info(), is_baseline);
            }
            if self.detail.wants_names() {
                self.detail.name_process(member.pid(), member.name(&mut *self.cache.lock().table));
            }
        }
        self.members.ledger.clear_unreported();
        self.detail.retain(|id| self.members.ledger.find(id).is_some_and(Member::counts));
        have_run
    }

    fn summed_memory(&self) -> Memory {
        let alive = self.members.ledger.alive();
        let rss_bytes = alive.map(|member| member.info().rss_bytes).sum();
        Memory { rss_bytes, ..Memory::default() }
    }

    fn read_memory(&mut self, have_run: &[bool], is_baseline: bool) -> Memory {
        let members = self.members.ledger.members();
        let mut holders = Vec::new();
        for (member, &has_run) in members.iter().zip(have_run) {
            if member.is_alive() && member.counts() && member.is_identified() {
                let from_birth = member.counts_from_birth();
                holders.push(Holder { info: member.info(), from_birth, has_run });
            }
        }
        let counted = || members.iter().filter(|member| member.counts());
        let reaped = self.members.scope().command().map(|command| Reaped {
            peak_rss_bytes: command.reaped_peak_bytes,
            hidden_below_bytes: command.inherited_rss_bytes,
            is_pending: counted().any(|member| member.info().reap_mark != 0),
            is_discarded: counted().any(Member::discards_children),
        });
        self.detail.memory_of(&holders, reaped, is_baseline)
    }
}
