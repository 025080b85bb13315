//! Looking at the members, at the least cost that shows what has changed.
//!
//! A process whose clock stands still has done nothing. So a round first reads the clocks, and then
//! looks up only the members whose clocks did not tell all.

use super::member::{Fate, Member, Status};
use super::role::Children;
use super::settlement::{Escape, Escaped};
use super::{LATELY, Ledger};
use crate::error::Result;
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::polling::WATCH_PERIOD;
use crate::model::process::{ClockProbe, Inspect, Lookup, ProcessInfo};
use std::time::Duration;

/// Which members a round reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Only a round of all members can be settled, since any of them may have been reaped.
    All,
    /// Those that have run lately, and those that are known to have changed.
    Active,
}

impl Ledger {
    /// Reads the clocks of the members. That finds those that have gone before their parents are
    /// looked up, which is the order that tells what became of them. With `trusts_clocks`, a member
    /// that has only computed is not looked up.
    pub fn read_clocks(&mut self, view: &mut dyn Inspect, reach: Reach, trusts_clocks: bool) {
        self.link_members();
        self.scan += 1;
        for at in 0..self.members.len() {
            if self.is_in_reach(at, reach) {
                self.read_clock(at, trusts_clocks, view);
            }
        }
    }

    /// Looks up the members that need it. After a failure the ledger is sound, and a later scan
    /// picks up the rest.
    pub fn scan(&mut self, view: &mut dyn Inspect, reach: Reach) -> Result<()> {
        self.link_members();
        self.scan += 1;
        for at in 0..self.members.len() {
            // A member can have been reaped since its clock was read, if its ancestor has just
            // shown a reap. A member can also have been admitted since.
            let is_unread = !self.members[at].is_probed;
            if (is_unread || self.is_below_a_new_reap(at)) && self.is_in_reach(at, reach) {
                self.read_clock(at, false, view);
            }
            let member = &self.members[at];
            if !member.is_gone() && self.needs_lookup(member) {
                self.look_up(at, view)?;
            }
        }
        Ok(())
    }

    /// Whether a scan would tell more.
    pub fn needs_scan(&self) -> bool {
        self.members.iter().any(|member| !member.is_gone() && member.needs_lookup)
    }

    /// Whether the members have only computed or slept since the last scan.
    pub fn is_calm(&self) -> bool {
        let is_calm = |member: &Member| member.is_alive() && !member.needs_lookup;
        self.changed.is_empty() && self.members.iter().all(is_calm)
    }

    /// Makes the next scan look `pid` up.
    pub fn mark_stale(&mut self, pid: u32) {
        if let Some(&at) = self.by_pid.get(&pid) {
            self.members[at].needs_lookup = true;
        }
    }

    fn is_in_reach(&self, at: usize, reach: Reach) -> bool {
        let member = &self.members[at];
        let is_active = member.last_moved.is_some_and(|at| self.now.saturating_sub(at) < LATELY);
        !member.is_gone() && (reach != Reach::Active || is_active)
    }

    fn is_below_a_new_reap(&self, at: usize) -> bool {
        self.reap_scan == self.scan
            && self.ancestors(at).any(|ancestor| self.members[ancestor].scans.reaped == self.scan)
    }

    /// Whether a member has changed, or may have although its clock has not.
    fn needs_lookup(&self, member: &Member) -> bool {
        let parent = member.parent.map(|at| &self.members[at]);
        let was_reparented = parent.is_some_and(|parent| parent.scans.ended > member.scans.read);
        // The kernel adds a zombie's time to its parent's `cutime` before the zombie disappears.
        let may_be_half_reaped = member.info.exited && self.reap_scan > member.scans.read;
        member.needs_lookup || was_reparented || may_be_half_reaped
    }

    fn read_clock(&mut self, at: usize, trusts_clocks: bool, view: &mut dyn Inspect) {
        let is_stale = self.needs_lookup(&self.members[at]);
        let member = &mut self.members[at];
        member.is_probed = true;
        let time = match view.probe_clock(member.pid()) {
            ClockProbe::Gone => return self.mark_gone(at, Fate::Undecided),
            ClockProbe::Time(time) if !is_stale => time,
            _ => {
                member.needs_lookup = true;
                return;
            }
        };
        let known = member.info.own;
        let used = time.saturating_sub(known.total);
        if trusts_clocks && member.is_only_computing(used, self.now) {
            member.unread += used;
            self.take_in_own_time(at, Times { total: time, ..known });
        } else if time != known.total || !member.unread.is_zero() {
            match view.recall(member.pid(), time).filter(|info| member.is(info)) {
                Some(info) => self.update(at, info),
                None => member.needs_lookup = true,
            }
            return;
        } else if !member.is_alive() {
            return;
        } else if member.last_alive < self.now {
            // A second look in one round spans no time, so it shows no rest.
            member.cores = 0.0;
            member.last_still = self.now;
        }
        self.members[at].scans.present = self.scan;
        self.members[at].last_alive = self.now;
    }

    fn look_up(&mut self, at: usize, view: &mut dyn Inspect) -> Result<()> {
        let member = &mut self.members[at];
        let known = member.info.own;
        let probe = view.probe_clock(member.pid());
        let lookup = view.inspect(member.pid())?;
        let clock = if let ClockProbe::Time(time) = probe { time } else { known.total };
        match lookup {
            // The parent's `cutime` may hold this zombie's time already, and may even have been counted.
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
                self.relink(at);
            }
            _ => self.mark_gone(at, Fate::Undecided),
        }
        Ok(())
    }

    /// Takes in a newer look at the member at `at`.
    fn update(&mut self, at: usize, mut info: ProcessInfo) {
        if self.members[at].has_unknown_past() {
            self.members[at].info.reaped = info.reaped;
        }
        if self.rules.child_times.is_some_and(|times| !times.survives_exec) {
            self.check_for_erased_cutime(at, &info);
        }
        if info.exited {
            self.note_exit(at);
        }
        self.members[at].info.is_time_disputed = info.is_time_disputed;
        self.take_in_own_time(at, info.own);
        let member = &mut self.members[at];
        info.own = member.info.own;
        // The init of a PID namespace starts to ignore SIGCHLD as it exits, whatever it did before.
        if info.is_exiting && info.threads <= 1 {
            info.ignores_sigchld = member.info.ignores_sigchld;
        }
        self.take_in_reaps(at, &info);

        let member = &mut self.members[at];
        member.check_for_exec(&info);
        member.scans.present = self.scan;
        member.info = info;
        member.unread = Duration::ZERO;
        member.status = Status::Present;
        member.is_identified = true;
        if !member.info.exited {
            member.last_alive = self.now;
        }
        self.changed.push(at);
        self.relink(at);
    }

    fn take_in_own_time(&mut self, at: usize, own: Times) {
        let member = &mut self.members[at];
        let used = member.info.own.advance(own);
        if !used.is_zero() {
            member.last_moved = Some(self.now);
            member.note_rate(used.total(), self.now);
        }
        if std::mem::take(&mut member.has_changed_sides) {
            let (how, most) = (Escape::ChangedSides, used.total());
            self.settlement.escaped.push(Escaped { member: member.key, how, most });
            return;
        }
        member.unsettled += used;
        if member.counts() {
            self.settlement.has_disputed_time |= member.info.is_time_disputed && !used.is_zero();
            // A child that is discarded, or that nobody is credited with, exits without a sign.
            let hides_exits = member.discards_children() || self.rules.child_times.is_none();
            if hides_exits && member.last_moved == Some(self.now) {
                self.last_exit = Some(self.now);
            }
        }
    }

    fn take_in_reaps(&mut self, at: usize, now: &ProcessInfo) {
        let member = &mut self.members[at];
        let has_reaped = now.reap_mark != member.info.reap_mark;
        if has_reaped {
            member.scans.reaped = self.scan;
            member.was_seen_discarding = false;
            self.reap_scan = self.scan;
            let children_count = matches!(self.rules.children, Children::InTree | Children::Match);
            if member.counts() && children_count {
                self.settlement.has_reaps = true;
                self.has_churned = true;
                self.last_exit = Some(self.now);
            }
        }
        if let Some(child_times) = self.rules.child_times
            && (has_reaped || now.reaped != member.info.reaped)
        {
            let credit = now.reaped.less(member.info.reaped);
            let has_ignored = now.ignores_sigchld || member.info.ignores_sigchld;
            let account = member.account();
            account.has_reaped_since_sample = true;
            if child_times.is_true_while_ignoring || !has_ignored {
                account.credit += credit;
            }
        }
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
        if member.counts() && self.rules.children == Children::InTree {
            let stretch = self.now.saturating_sub(member.last_alive) + self.rules.clock_lag;
            let most = stretch.saturating_mul(self.rules.cpus);
            self.settlement.escaped.push(Escaped { member: member.key, how: Escape::Erased, most });
        }
    }

    /// Points a member at the parent that its `info` names.
    fn relink(&mut self, at: usize) {
        let parent = self.find_parent(at);
        let member = &mut self.members[at];
        if member.parent != parent {
            member.former_parent = member.former_parent.or(member.parent);
            member.parent = parent;
            self.has_unlinked_members |= parent.is_some_and(|parent| parent > at);
        }
    }
}

impl Member {
    /// Whether it runs a program of its own, has no children, and has `used` most of the time since
    /// the last look. Its clock then tells all that matters, for a while.
    fn is_only_computing(&self, used: Duration, now: Duration) -> bool {
        let info = &self.info;
        let is_settled = !info.is_fork && !info.is_loading && !info.own.total.is_zero();
        let is_busy =
            self.is_alive() && !info.is_asleep && used > now.saturating_sub(self.last_alive) / 2;
        // Only a lookup shows an `exec`, and no more than `WATCH_PERIOD` of time is divided around
        // one. That must hold this poll's time, the next one's, and as much again if that is late.
        let can_wait = self.unread + used * 3 <= WATCH_PERIOD;
        is_settled && is_busy && can_wait && !self.has_had_children
    }
}
