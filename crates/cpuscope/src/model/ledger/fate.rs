//! Finding out where the time of a member went when it disappeared.

use super::Ledger;
use super::member::{Fate, Member, Status};
use crate::model::cpu_time::CpuTime;
use std::time::Duration;

/// What the exit of a small process costs, and how fast an exit frees memory.
const EXIT_TIME: Duration = Duration::from_micros(400);
const BYTES_FREED_PER_NANOSECOND: u64 = 8;

/// The most that a process with this much memory spends on its exit after it has begun it.
fn most_teardown(rss_bytes: Option<u64>) -> Duration {
    EXIT_TIME.max(Duration::from_nanos(rss_bytes.unwrap_or_default() / BYTES_FREED_PER_NANOSECOND))
}

impl Ledger {
    pub(super) fn note_exit(&mut self, at: usize) {
        let is_tree = self.is_tree();
        let member = &mut self.members[at];
        if member.scans.ended != 0 {
            return;
        }
        member.scans.ended = self.scan;
        member.last_moved = Some(self.now);
        if member.counts() {
            self.has_churned = true;
            self.last_exit = Some(self.now);
            if is_tree && self.rules.child_times.is_some_and(|times| !times.includes_teardown) {
                self.settlement.most_teardown += most_teardown(member.info.rss_bytes);
            }
        }
    }

    pub(super) fn mark_gone(&mut self, at: usize, fate: Fate) {
        let member = &mut self.members[at];
        if !member.is_gone() {
            member.scans.gone = self.scan;
            self.changed.push(at);
        }
        member.status = Status::Gone(fate);
        self.note_exit(at);
        self.read_reapers_again(at);
    }

    /// Makes the next scan look up whoever may have reaped the member at `at`.
    fn read_reapers_again(&mut self, at: usize) {
        let member = &self.members[at];
        if self.rules.child_times.is_none() || member.is_closed() {
            return;
        }
        let gone = member.scans.gone;
        let reapers = if self.has_live_parent(member) { 1 } else { usize::MAX };
        let reapers: Vec<usize> = self.ancestors(at).take(reapers).collect();
        for reaper in reapers {
            let reaper = &mut self.members[reaper];
            reaper.needs_lookup |= reaper.scans.read <= gone;
        }
    }

    /// True if the parent was alive when last read, so the child was not reparented.
    fn has_live_parent(&self, member: &Member) -> bool {
        member.parent.is_some_and(|at| {
            let parent = &self.members[at];
            // Once the parent's main thread has exited, its last thread can exit without a sign.
            let is_leaderless = parent.info.is_exiting && parent.info.threads > 1;
            parent.pid() == member.info.parent
                && parent.status == Status::Present
                && parent.is_alive()
                && !is_leaderless
        })
    }

    /// Takes in the final total of `pid`, with that of the children it reaped. The total may be
    /// too low by `rounding`.
    pub fn close(&mut self, pid: u32, total: CpuTime, rounding: Duration) {
        let Some(&at) = self.by_pid.get(&pid) else { return };
        let member = &mut self.members[at];
        let rest = total.less(member.info.own.split() + member.info.reaped);
        if member.info.exited && member.info.reap_mark == 0 {
            // The zombie has had no children, so the rest is the very end of its own exit.
            member.unsettled += rest;
            member.info.own.total += rest.total();
        } else {
            member.account().credit += rest;
            member.info.reaped += rest;
        }
        member.scans.reaped = self.scan + 1;
        self.reap_scan = self.scan + 1;
        self.mark_gone(at, Fate::Closed { rounding });
        // Children that it reaped at the last moment are in this total, and must be found gone.
        for child in self.members.iter_mut().filter(|child| child.parent == Some(at)) {
            child.needs_lookup = true;
        }
    }

    /// Takes in that `pid` has ended, whatever the table still says.
    pub fn remove(&mut self, pid: u32) {
        if let Some(&at) = self.by_pid.get(&pid)
            && !self.members[at].is_gone()
        {
            self.mark_gone(at, Fate::Undecided);
        }
    }

    /// What has been counted of `pid` and of the descendants that went with it, if it has
    /// disappeared before we saw its final times, and its reaper's credit can stand in for them.
    pub fn counted_of_vanished(&self, pid: u32) -> Option<Duration> {
        let top = *self.by_pid.get(&pid)?;
        let member = &self.members[top];
        if !member.is_gone() || member.is_closed() || member.info.exited {
            return None;
        }
        if self.may_inflate_its_reaper(member) {
            return None;
        }
        let mut counted = member.counted().total();
        for at in (top + 1..self.members.len()).filter(|&at| self.members[at].is_gone()) {
            let mut gone_ancestors =
                self.ancestors(at).take_while(|&at| self.members[at].is_gone());
            if gone_ancestors.any(|ancestor| ancestor == top) {
                counted += self.members[at].counted().total();
            }
        }
        // Credit that has not been settled yet may be for one of those descendants.
        let credit = member.account.as_ref().map_or(CpuTime::ZERO, |account| account.credit);
        Some(counted.saturating_sub(credit.total()))
    }

    /// Decides, where the scans so far can tell, what became of the members that have gone.
    pub fn decide_fates(&mut self) {
        for at in 0..self.members.len() {
            if self.members[at].status == Status::Gone(Fate::Undecided) {
                let fate = self.fate_of(&self.members[at]);
                self.members[at].status = Status::Gone(fate);
                if let (Fate::Discarded, Some(parent)) = (fate, self.members[at].parent) {
                    self.members[parent].was_seen_discarding = true;
                }
            }
            if matches!(self.members[at].status, Status::Gone(Fate::Undecided | Fate::Unclear)) {
                self.read_reapers_again(at);
            }
        }
    }

    fn fate_of(&self, member: &Member) -> Fate {
        let (Some(parent), Some(child_times)) = (member.parent, self.rules.child_times) else {
            return Fate::Outside;
        };
        let parent = &self.members[parent];
        if !self.has_live_parent(member) {
            return Fate::Unclear;
        }
        if parent.scans.read <= member.scans.gone {
            return Fate::Undecided;
        }
        if parent.info.ignores_sigchld && !child_times.is_true_while_ignoring {
            return Fate::Discarded;
        }
        if parent.scans.reaped > member.scans.present {
            return Fate::Reaped;
        }
        if parent.discards_children() || self.is_sure_to_mark_its_reaper(member) {
            return Fate::Discarded;
        }
        Fate::Reaped
    }

    /// Whether the reaper of a member that has gone may be credited with more than new time. On
    /// macOS a parent that ignores SIGCHLD is credited twice for each child, and passes that on.
    pub(super) fn may_inflate_its_reaper(&self, member: &Member) -> bool {
        let is_credited_twice = member.info.ignores_sigchld
            && self.rules.child_times.is_some_and(|times| !times.is_true_while_ignoring);
        (is_credited_twice && !member.info.exited) || member.has_unknown_past()
    }

    /// A brief child that shares its parent's memory may be reaped without leaving a sign.
    pub(super) fn is_sure_to_mark_its_reaper(&self, member: &Member) -> bool {
        let time = member.counted().total();
        member.info.marks_its_reaper || time > self.rounding().unwrap_or_default()
    }
}
