//! What a tracer tells the ledger. Nothing else changes whether a member counts as traced.

use super::Ledger;
use super::member::{Fate, Member, Role, Status, Traced};
use crate::model::process::{ClockProbe, Inspect};
use crate::model::trace::{Change, TraceEvent};
use std::time::Duration;

/// Something must be left of a tracer's time, to work out from it how much was taken off.
const MOST_STOLEN_SHARE: f64 = 0.9;

impl Ledger {
    pub fn take_in(&mut self, event: &TraceEvent) {
        let position = self.by_pid.get(&event.pid).copied();
        match (&event.change, position) {
            (Change::Born { parent }, _) => self.take_in_birth(event.pid, *parent, position),
            (Change::Lost, _) => {
                self.settlement.has_lost_events = true;
                // Each member that the tracer reports a child of later is traced again.
                for member in &mut self.members {
                    member.traced.has_children = false;
                }
            }
            (Change::Exited { parent, time }, Some(at)) => self.take_in_exit(at, *parent, *time),
            (Change::Detached, Some(at)) => {
                self.members[at].traced =
                    Traced { is_attached: true, is_born: true, ..Traced::default() };
            }
            (Change::Named { is_exec, .. }, Some(at)) => {
                // An `exec` takes page faults, and those show in the account of whoever reaps it.
                self.members[at].info.marks_its_reaper |= is_exec;
            }
            (_, None) => {}
        }
    }

    fn take_in_birth(&mut self, pid: u32, parent: u32, holder: Option<usize>) {
        // A process shows in the table a moment before its birth is reported.
        let seen_early = holder.filter(|&at| {
            let member = &self.members[at];
            member.from_birth && !member.traced.is_born && !member.traced.has_exited
        });
        let parent_position = self.by_pid.get(&parent).copied();
        let at = seen_early.unwrap_or(self.members.len());
        if seen_early.is_none() {
            if let Some(old) = holder.filter(|&old| !self.members[old].is_gone()) {
                self.mark_gone(old, Fate::Undecided);
            }
            let comm = parent_position.map(|at| self.members[at].info.comm.clone());
            self.admit_by_pid(pid, parent, comm.unwrap_or_default(), Role::Descendant);
            // All that is known is that it had not been reaped when the tracer was last drained.
            self.members[at].scans.present = self.drain_scan;
        }
        self.members[at].traced =
            Traced { is_attached: true, is_born: true, has_children: true, ..Traced::default() };
        if let Some(parent) = parent_position {
            self.members[parent].traced.has_children = true;
        }
    }

    fn take_in_exit(&mut self, at: usize, parent: u32, time: Option<Duration>) {
        let member = &mut self.members[at];
        member.traced.has_exited = true;
        member.traced.final_time = time;
        // A zombie that we have read may have been reparented since it exited.
        if member.info.exited || member.is_closed() {
            return;
        }
        member.needs_lookup = true;
        if member.info.parent != parent {
            member.info.parent = parent;
            if member.is_gone() {
                member.status = Status::Gone(Fate::Undecided);
            }
            self.relink(at);
        }
    }

    /// Ends a drain of the tracer, and finds which of the members that exited are gone already.
    pub fn end_drain(&mut self, view: &mut dyn Inspect) {
        self.drain_scan = self.scan;
        self.scan += 1;
        for at in 0..self.members.len() {
            let member = &self.members[at];
            if member.traced.has_exited
                && member.needs_lookup
                && !member.is_gone()
                && view.probe_clock(member.pid()) == ClockProbe::Gone
            {
                self.mark_gone(at, Fate::Undecided);
            }
        }
    }

    /// Takes in that the tracer reports the children of `pid` from now on.
    pub fn start_tracing(&mut self, pid: u32) {
        if let Some(&at) = self.by_pid.get(&pid) {
            self.members[at].traced.is_attached = true;
            self.members[at].traced.has_children = true;
        }
    }

    /// Takes in that the tracer has been closed.
    pub fn forget_tracer(&mut self) {
        for member in self.members.iter_mut().filter(|member| !member.traced.has_exited) {
            member.traced = Traced::default();
        }
    }

    /// A tracer's clock runs on while a hypervisor has the CPU, for this part of the time.
    pub fn set_stolen_share(&mut self, share: f64) {
        self.stolen_share = share.clamp(0.0, MOST_STOLEN_SHARE);
    }

    /// Compares the tracer's time so far with the clock of each member that has just run. The two
    /// drift apart over a long life, and only the tracer's last stretch is wanted of it.
    pub fn compare_clocks(&mut self, time_so_far: impl Fn(u32) -> Option<Duration>) {
        let lag = self.rules.clock_lag;
        for &at in &self.changed {
            let member = &mut self.members[at];
            if !member.is_alive() || member.traced.has_exited {
                continue;
            }
            let Some(traced) = time_so_far(member.pid()) else { continue };
            let clock = member.info.own.total;
            // A lead that the clock's staleness explains is time that the process really used.
            let most_stale = lag * member.info.threads.clamp(1, self.rules.cpus);
            let stale =
                traced.mul_f64(1.0 - self.stolen_share).saturating_sub(clock).min(most_stale);
            member.traced.compared_at_ns = clock.as_nanos() as u64;
            member.traced.lead_ns = traced.as_nanos() as i64 - (clock + stale).as_nanos() as i64;
        }
    }
}

impl Member {
    /// Converts a time of the tracer's to what the member's own clock would have shown.
    pub fn clock_at(&self, traced: Duration) -> Duration {
        let lead = Duration::from_nanos(self.traced.lead_ns.unsigned_abs());
        if self.traced.lead_ns > 0 { traced.saturating_sub(lead) } else { traced + lead }
    }
}
