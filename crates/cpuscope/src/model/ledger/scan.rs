//! Looking at the members, and finding out where the time of those that have gone went.

use super::Ledger;
use super::member::{Fate, Member, Status};
use super::settle::{Escape, Escaped, most_teardown};
use crate::error::Result;
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::process::{ClockProbe, Inspect, Lookup, ProcessInfo};
use std::time::Duration;

/// A member that has not run for this long is left out of the scans that reach only active ones.
const ACTIVE_FOR: Duration = Duration::from_secs(1);

/// Which members a scan looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Only a scan of all members can be settled, since any of them may have been reaped.
    All,
    /// Those that have run lately, and those that are known to have changed.
    Active,
}

impl Ledger {
    /// Finds the active members that have gone. Done before a scan, it lets that scan read their
    /// parents late enough to tell what became of them.
    pub fn find_gone(&mut self, view: &mut dyn Inspect) {
        self.scan += 1;
        for at in 0..self.members.len() {
            let member = &self.members[at];
            if !member.is_gone()
                && self.is_active(member)
                && view.probe_clock(member.pid()) == ClockProbe::Gone
            {
                self.mark_gone(at, Fate::Undecided);
            }
        }
    }

    /// Looks at the members. One that has not run costs a probe of its clock. After a failure the
    /// ledger is sound, and a later scan picks up the rest.
    pub fn scan(&mut self, view: &mut dyn Inspect, reach: Reach) -> Result<()> {
        self.link_members();
        self.scan += 1;
        for at in 0..self.members.len() {
            let member = &self.members[at];
            let needs_lookup = self.needs_lookup(member);
            let is_in_reach = reach == Reach::All || needs_lookup || self.is_active(member);
            if is_in_reach && !member.is_gone() {
                self.look_at(at, needs_lookup, view)?;
            }
        }
        Ok(())
    }

    /// Whether another scan would tell more.
    pub fn needs_scan(&self) -> bool {
        self.members.iter().any(|member| !member.is_gone() && member.needs_lookup)
    }

    /// Makes the next scan look `pid` up.
    pub fn mark_stale(&mut self, pid: u32) {
        if let Some(&at) = self.by_pid.get(&pid) {
            self.members[at].needs_lookup = true;
        }
    }

    pub fn has_active_member(&self) -> bool {
        self.members.iter().any(|member| self.is_active(member))
    }

    fn is_active(&self, member: &Member) -> bool {
        member.last_moved.is_some_and(|at| self.now.saturating_sub(at) < ACTIVE_FOR)
    }

    /// Whether a member may have changed although its clock has not.
    fn needs_lookup(&self, member: &Member) -> bool {
        let parent = member.parent.map(|at| &self.members[at]);
        let was_reparented = parent.is_some_and(|parent| parent.scans.ended > member.scans.read);
        // The kernel adds a zombie's time to its parent's `cutime` before the zombie disappears.
        let may_be_half_reaped = member.info.exited && self.reap_scan > member.scans.read;
        member.needs_lookup || was_reparented || may_be_half_reaped
    }

    fn look_at(&mut self, at: usize, needs_lookup: bool, view: &mut dyn Inspect) -> Result<()> {
        let member = &mut self.members[at];
        let pid = member.pid();
        let known = member.info.own;
        let probe = view.probe_clock(pid);
        if let ClockProbe::Time(time) = probe
            && !needs_lookup
        {
            if time == known.total {
                if member.is_alive() {
                    member.scans.present = self.scan;
                    member.note_rate(Duration::ZERO, self.now);
                    member.last_alive = self.now;
                }
                return Ok(());
            }
            if let Some(info) = view.recall(pid, time).filter(|info| member.is(info)) {
                self.update(at, info);
                return Ok(());
            }
        }
        let lookup = if probe == ClockProbe::Gone { Lookup::Gone } else { view.inspect(pid)? };
        let clock = if let ClockProbe::Time(time) = probe { time } else { known.total };
        match lookup {
            // Its parent's `cutime` may hold its time already, and may even have been counted.
            Lookup::Found(info) if member.is(&info) && info.is_being_reaped => {
                member.info.is_being_reaped = true;
                member.info.parent = info.parent;
                member.needs_lookup = true;
                self.note_exit(at);
                self.relink(at);
            }
            Lookup::Found(info) if member.is(&info) => {
                member.scans.read = self.scan;
                member.needs_lookup = false;
                // Without a fine clock, a fork is too cheap to show in the member's time.
                if probe == ClockProbe::Unknown {
                    member.last_moved = Some(self.now);
                }
                self.update(at, info);
            }
            // A clock that has gone backwards belongs to another process.
            Lookup::Hidden if clock >= known.total => {
                let own = Times { total: clock, ..known };
                let info = ProcessInfo { own, rss_bytes: None, ..member.info.clone() };
                let was_identified = member.is_identified;
                member.scans.read = self.scan;
                member.needs_lookup = false;
                self.update(at, info);
                self.members[at].status = Status::Hidden;
                self.members[at].is_identified = was_identified;
            }
            _ => self.mark_gone(at, Fate::Undecided),
        }
        Ok(())
    }

    /// Takes in a newer look at the member at `at`.
    fn update(&mut self, at: usize, mut info: ProcessInfo) {
        if self.rules.child_times.is_some_and(|times| !times.survives_exec) {
            self.check_for_erased_cutime(at, &info);
        }
        if info.exited {
            self.note_exit(at);
        }
        let member = &mut self.members[at];
        let cycle_ns = info.cycle_ns.saturating_sub(member.info.cycle_ns);
        member.unreported.cycle_ns += cycle_ns;
        self.settlement.cycle_ns += cycle_ns;
        let used = member.info.own.advance(info.own);
        info.own = member.info.own;
        member.unsettled += used;
        if !used.is_zero() {
            member.last_moved = Some(self.now);
            member.note_rate(used.total(), self.now);
        }
        // The init of a PID namespace starts to ignore SIGCHLD as it exits, whatever it did before.
        if info.is_exiting && info.threads <= 1 {
            info.ignores_sigchld = member.info.ignores_sigchld;
        }
        if info.reap_mark != member.info.reap_mark {
            member.scans.reaped = self.scan;
            member.was_seen_discarding = false;
            self.reap_scan = self.scan;
            self.settlement.has_reaps = true;
            self.has_churned = true;
        }
        if let Some(child_times) = self.rules.child_times
            && (info.reap_mark != member.info.reap_mark || info.reaped != member.info.reaped)
        {
            let credit = info.reaped.less(member.info.reaped);
            let has_ignored = info.ignores_sigchld || member.info.ignores_sigchld;
            let account = member.account();
            account.last_reap = self.now;
            account.has_reaped_since_sample = true;
            if child_times.is_true_while_ignoring || !has_ignored {
                account.credit += credit;
            }
        }
        if info.has_another_program_than(&member.info) {
            member.name = None;
        }
        member.scans.present = self.scan;
        member.info = info;
        member.status = Status::Present;
        member.is_identified = true;
        if !member.info.exited {
            member.last_alive = self.now;
        }
        self.changed.push(at);
        self.relink(at);
    }

    /// Starts a member's `cutime` from zero if it has called `exec` since the last look. Whatever
    /// it reaped between that look and the `exec` is in no account.
    fn check_for_erased_cutime(&mut self, at: usize, now: &ProcessInfo) {
        let member = &mut self.members[at];
        let before = &member.info;
        let has_new_image = now.image != before.image && now.image != 0 && before.image != 0;
        // Only the fall shows an `exec` of the same program.
        if !has_new_image && now.reaped.total() >= before.reaped.total() {
            return;
        }
        member.info.reaped = CpuTime::ZERO;
        member.info.reap_mark = 0;
        // Children that have gone may have been reaped, though no mark of that is left.
        member.scans.reaped = self.scan;
        member.account().was_erased = true;
        let stretch = self.now.saturating_sub(member.last_alive) + self.rules.clock_lag;
        let most_unknown = stretch.saturating_mul(self.rules.cpus);
        let erased = Escaped { how: Escape::Erased, most: most_unknown };
        self.settlement.escaped.push(erased);
    }

    fn note_exit(&mut self, at: usize) {
        let member = &mut self.members[at];
        if member.scans.ended == 0 {
            member.scans.ended = self.scan;
            member.last_moved = Some(self.now);
            self.settlement.has_exits = true;
            if self.rules.child_times.is_some_and(|times| !times.includes_teardown) {
                self.settlement.most_teardown += most_teardown(member.info.rss_bytes);
            }
            self.has_churned = true;
        }
    }

    /// Points a member at the parent that its `info` names.
    pub(super) fn relink(&mut self, at: usize) {
        let parent = self.find_parent(at);
        self.members[at].parent = parent;
        self.has_unlinked_members |= parent.is_some_and(|parent| parent > at);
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

    /// Whether a member's parent, as last seen, cannot have left it to another.
    fn has_live_parent(&self, member: &Member) -> bool {
        member.parent.is_some_and(|at| {
            let parent = &self.members[at];
            // If its main thread has exited, nothing shows that its last thread is not exiting now.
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
            // It has had no children, so this is the very end of its own exit.
            member.unsettled += rest;
            member.info.own.total += rest.total();
        } else {
            member.account().credit += rest;
            member.info.reaped += rest;
        }
        member.scans.reaped = self.scan + 1;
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

    /// Whether a member that has gone may have been credited wrongly since we last read it. It
    /// has then passed that credit on.
    pub(super) fn may_inflate_its_reaper(&self, member: &Member) -> bool {
        self.rules.child_times.is_some_and(|times| !times.is_true_while_ignoring)
            && member.info.ignores_sigchld
            && !member.info.exited
    }

    /// A brief child that shares its parent's memory may be reaped without leaving a sign.
    pub(super) fn is_sure_to_mark_its_reaper(&self, member: &Member) -> bool {
        let time = member.counted().total();
        member.info.marks_its_reaper || time > self.rounding().unwrap_or_default()
    }
}
