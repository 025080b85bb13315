//! Which program each member of a ledger is running, and so whose name its time goes under.
//!
//! An `exec` is noticed at the next poll, so the time since the poll before it has to be divided.

mod process;
mod record;
mod run;

pub(crate) use record::Arguments;
pub use record::ProgramRun;
pub(crate) use run::Now;

use super::cpu_time::share;
use super::ledger::{Ledger, Member, MemberKey, Settlement};
use super::polling::LONGEST_UNSEEN;
use super::process::Inspect;
use super::reconcile::RoundFacts;
use super::row_book::{Gain, GainKind};
use process::{Output, Process};
use run::Run;
use std::collections::HashMap;
use std::time::Duration;

/// Bounds memory when nobody takes a reading for a long time.
const MOST_ENDED_RUNS: usize = 100_000;

#[derive(Debug)]
pub(crate) struct Runs {
    keeps_commands: bool,
    processes: HashMap<MemberKey, Process>,
    /// The members that have ended and are still in the ledger.
    ended: Vec<MemberKey>,
    /// Those of them that ended long after the last look at them.
    unwatched_ends: Vec<UnwatchedEnd>,
    output: Output,
    had_unseen_pids: bool,
}

/// A process that can have used much more than the estimate of its last stretch, as one does that
/// sleeps for long, works briefly and exits.
#[derive(Clone, Copy, Debug)]
struct UnwatchedEnd {
    member: MemberKey,
    /// The member whose account was credited with its last stretch.
    reaper: Option<MemberKey>,
    /// The most that it can have used.
    most: Duration,
}

impl Runs {
    pub fn new(keeps_commands: bool) -> Runs {
        let output = Output::default();
        Runs {
            keeps_commands,
            processes: HashMap::new(),
            ended: Vec::new(),
            unwatched_ends: Vec::new(),
            output,
            had_unseen_pids: false,
        }
    }

    /// Takes in a command that we have just launched.
    pub fn launch(&mut self, ledger: &Ledger, pid: u32, mut arguments: Vec<String>, now: Duration) {
        if !self.keeps_commands {
            arguments.clear();
        }
        if let Some(member) = ledger.get(pid) {
            self.processes.insert(member.key(), Process::launched(member, arguments, now));
        }
    }

    /// Takes in what the latest scans found of the member at `at`. Names and arguments are read
    /// from `view` now, while the process may still have them.
    pub fn update(&mut self, ledger: &Ledger, at: usize, view: &mut dyn Inspect) {
        let (member, now) = (&ledger.members()[at], ledger.now());
        if !member.counts() {
            self.processes.remove(&member.key());
            return;
        }
        if !self.processes.contains_key(&member.key()) {
            let parent = member.parent_position().map(|at| ledger.members()[at].key());
            let start = birth_time(member, ledger.previous_round(), view, now);
            self.process_of(member, parent, start);
            if let Some(forker) = parent.and_then(|key| self.processes.get_mut(&key)) {
                forker.note_fork();
            }
        }
        let Some(process) = self.processes.get_mut(&member.key()) else { return };
        if process.has_ended {
            return;
        }
        if member.is_identified() {
            process.take_in_poll(member, view, now, &mut self.output);
            if member.is_alive() {
                process.resolve(member, view, self.keeps_commands);
                process.note_memory(member.info(), view, self.keeps_commands);
            }
        }
        if member.is_alive() {
            process.flush(&mut self.output);
        } else {
            let tail = if member.is_gone() { ledger.tail(member) } else { None };
            let end = now.saturating_sub(member.unseen_stretch() / 2);
            // A prelude has no run, so what it went on to use counts as an unseen child's.
            if tail.is_some() && member.unseen_stretch() > LONGEST_UNSEEN && !process.is_prelude() {
                process.note_unwatched_end();
                let parent = member.parent_position().map(|at| ledger.members()[at].key());
                let reaper = if member.is_closed() { Some(member.key()) } else { parent };
                let most = member.unseen_stretch() * member.info().threads.max(1);
                self.unwatched_ends.push(UnwatchedEnd { member: member.key(), reaper, most });
            }
            process.end(tail, end, &mut self.output);
            self.ended.push(member.key());
        }
        self.credit_preludes();
        if !self.keeps_commands {
            self.output.ended.clear();
        }
        self.output.ended.truncate(MOST_ENDED_RUNS);
    }

    fn process_of(
        &mut self,
        member: &Member,
        parent: Option<MemberKey>,
        start: Duration,
    ) -> &mut Process {
        if !self.processes.contains_key(&member.key()) {
            let forker = parent.and_then(|key| Some((key, self.processes.get(&key)?)));
            let process = Process::new(member, forker, start);
            self.processes.insert(member.key(), process);
        }
        self.processes.entry(member.key()).or_default()
    }

    /// Gives the time that forks spent on their way to `exec` to the programs that forked them.
    fn credit_preludes(&mut self) {
        for prelude in std::mem::take(&mut self.output.preludes) {
            if let Some(forker) = self.processes.get_mut(&prelude.forker) {
                forker.book(prelude.measured, GainKind::Measured);
                forker.book_unseen_children(prelude.tail, &mut self.output);
                forker.flush(&mut self.output);
            }
        }
    }

    /// Takes in the end of a round, and forgets the members that left the ledger in it.
    pub fn settle(&mut self, settlement: &Settlement, evidence: &RoundFacts, ledger: &Ledger) {
        // A child that nobody saw can be reaped in the round after the one that its PID was in.
        let has_unseen_pids = evidence.has_unseen_pids || self.had_unseen_pids;
        self.had_unseen_pids = evidence.has_unseen_pids;
        let has_lost_children = settlement.has_reaps || settlement.has_discarder_run;
        self.output.may_miss_runs |= settlement.is_only_polled
            || evidence.is_only_polled
            || (has_lost_children && has_unseen_pids);
        for &(reaper, time) in &settlement.unexplained {
            let mut rest = time;
            // Less than this may be older time that the rounding of a `cutime` has only now shown.
            if Some(time) > ledger.rounding() {
                rest = self.share_out(reaper, time, evidence.unwatched_time.is_zero());
            }
            if let Some(process) = self.processes.get_mut(&reaper) {
                process.book_unseen_children(rest, &mut self.output);
            }
        }
        for end in std::mem::take(&mut self.unwatched_ends) {
            if settlement.escaped.iter().any(|escaped| escaped.member == end.member)
                && let Some(process) = self.processes.get(&end.member)
            {
                process.mark_as_too_low(&mut self.output);
            }
        }
        let is_member = |key: &MemberKey, process: &Process| {
            ledger.get(process.pid()).is_some_and(|member| member.key() == *key)
        };
        if self.processes.len() > ledger.members().len() + self.ended.len() {
            // Members have been moved out of a cgroup.
            self.processes.retain(|key, process| is_member(key, process));
        }
        self.ended.retain(|key| {
            let stays = self.processes.get(key).is_some_and(|process| is_member(key, process));
            if !stays {
                self.processes.remove(key);
            }
            stays
        });
    }

    /// Gives the `time` that `reaper` was credited with to the children whose ends we missed, and
    /// returns the rest. If births were watched, no other child can have used that much unseen.
    /// Otherwise nothing tells whose the time is, and the children's own times may be too low.
    fn share_out(
        &mut self,
        reaper: MemberKey,
        time: Duration,
        were_births_watched: bool,
    ) -> Duration {
        let ends = || self.unwatched_ends.iter().filter(|end| end.reaper == Some(reaper));
        let most: Duration = ends().map(|end| end.most).sum();
        let mut rest = time;
        for end in ends() {
            let Some(process) = self.processes.get(&end.member) else { continue };
            if were_births_watched {
                let part = share(time.min(most), end.most, most);
                process.lengthen_tail(part, &mut self.output);
                rest -= part;
            } else {
                process.mark_as_too_low(&mut self.output);
            }
        }
        rest
    }

    /// Starts the time of each open run from zero, at a new baseline.
    pub fn forget_time(&mut self) {
        self.processes.values_mut().for_each(Process::forget_time);
    }

    /// Whether a program may have run uncounted since the last call.
    pub fn take_doubt_about_counts(&mut self) -> bool {
        std::mem::take(&mut self.output.may_miss_runs)
    }

    pub fn take_gains(&mut self) -> Vec<Gain> {
        std::mem::take(&mut self.output.gains)
    }

    /// The runs that have ended since the last call. The estimates of their last stretches are
    /// multiplied by `scale`, as those in the rows were.
    pub fn take_ended(&mut self, scale: f64, now: Now) -> Vec<ProgramRun> {
        let ended = std::mem::take(&mut self.output.ended);
        ended.iter().map(|run| run.to_record(scale, now)).collect()
    }

    /// The runs that are still going, oldest first.
    pub fn open(&self, now: Now) -> Vec<ProgramRun> {
        if !self.keeps_commands {
            return Vec::new();
        }
        let mut open: Vec<&Run> = self.processes.values().filter_map(Process::open_run).collect();
        open.sort_by_key(|run| (run.start, run.pid));
        open.into_iter().map(|run| run.to_record(1.0, now)).collect()
    }
}

/// When a member that a poll has just found was born.
fn birth_time(
    member: &Member,
    previous_look: Duration,
    view: &mut dyn Inspect,
    now: Duration,
) -> Duration {
    let stretch = now.saturating_sub(previous_look);
    if !member.is_identified() {
        return previous_look;
    }
    if member.counts_from_birth() && stretch <= LONGEST_UNSEEN {
        // The table's own start times are in steps of 10 ms.
        return now - member.info().own.total.clamp(stretch / 2, stretch);
    }
    now.saturating_sub(view.age(member.info()).unwrap_or(stretch / 2))
}
