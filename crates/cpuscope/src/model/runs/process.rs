//! The programs that one process runs in turn, and the time of each.

use super::record::Arguments;
use super::run::Run;
use crate::model::ledger::{Member, MemberKey};
use crate::model::polling::WATCH_PERIOD;
use crate::model::process::{Inspect, ProcessInfo, SideOfExec};
use crate::model::row_book::{Gain, GainKind};
use std::sync::Arc;
use std::time::Duration;

/// A fork that has used less than this may be on its way to `exec`. Until then it is a *prelude*:
/// its time is that of the program that forked it, and it is not counted as a run of its own.
const LONGEST_PRELUDE: Duration = Duration::from_millis(2);

/// The kernel cuts a `comm` to this many bytes.
const LONGEST_COMM: usize = 15;

/// Bounds the memory of a process that renames itself all the time.
const MOST_NAMES: usize = 8;

/// What processes hand on.
#[derive(Debug, Default)]
pub(super) struct Output {
    pub gains: Vec<Gain>,
    pub ended: Vec<Run>,
    pub preludes: Vec<Prelude>,
    /// A program may have run without being counted.
    pub may_miss_runs: bool,
}

/// The time of a prelude that is over.
#[derive(Debug)]
pub(super) struct Prelude {
    pub forker: MemberKey,
    pub measured: Duration,
    /// The estimate of its last stretch, if it exited after the last look at it.
    pub tail: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Process {
    pub has_ended: bool,
    run: Run,
    /// The `comm` and the image that go with the run. The image is zero until it has been seen.
    comm: Arc<str>,
    image: u64,
    /// The run's whole name and its arguments have been read.
    is_resolved: bool,
    /// It is a command of ours whose first `exec` has not been seen yet.
    is_launching: bool,
    /// The member that forked it, for as long as it is a prelude.
    forker: Option<MemberKey>,
    /// The reading of its clock up to which its time has been booked, and when that was polled.
    booked: Duration,
    polled_at: Duration,
    /// Time that waits until the run's name is known.
    held: Vec<(Duration, GainKind)>,
    /// The names under which it has been counted.
    counted_as: Vec<Arc<str>>,
    /// What the latest poll found.
    reap_mark: u64,
    faults: Option<u64>,
    was_asleep: bool,
    was_runnable: bool,
    /// The program that it ran at the latest poll, if it has called `exec` since.
    name_before_exec: Option<Arc<str>>,
    /// The program that it ran when it last reaped a child, if it has called `exec` since.
    earlier_reaper: Option<Arc<str>>,
}

impl Process {
    pub fn new(member: &Member, forker: Option<(MemberKey, &Process)>, start: Duration) -> Process {
        let info = member.info();
        let mut process = Process {
            run: Run { pid: member.pid(), parent_pid: info.parent, start, ..Run::default() },
            polled_at: start,
            ..Process::default()
        };
        process.rename(&info.comm);
        if !member.counts_from_birth() {
            process.booked = member.settled_clock();
            return process;
        }
        process.was_runnable = true;
        if let Some((key, forker)) = forker
            && (!member.is_identified() || (info.is_fork && info.comm == forker.comm))
        {
            process.forker = Some(key);
            process.comm = Arc::clone(&forker.comm);
            process.run.name = Arc::clone(&forker.run.name);
            process.run.arguments.clone_from(&forker.run.arguments);
        }
        process
    }

    /// A command that we have just launched, and whose name and arguments we know.
    pub fn launched(member: &Member, arguments: Vec<String>, start: Duration) -> Process {
        let mut process = Process::new(member, None, start);
        process.is_launching = true;
        process.run.name = Arc::clone(&member.info().comm);
        process.run.arguments = Arguments::new(arguments);
        process
    }

    pub fn pid(&self) -> u32 {
        self.run.pid
    }

    pub fn is_prelude(&self) -> bool {
        self.forker.is_some()
    }

    pub fn open_run(&self) -> Option<&Run> {
        if self.has_ended { None } else { Some(&self.run) }
    }

    /// Names the run after `comm` until its whole name can be read.
    fn rename(&mut self, comm: &Arc<str>) {
        self.comm = Arc::clone(comm);
        self.is_resolved = false;
        self.run.name = match comm.len() {
            LONGEST_COMM => format!("{comm}…").into(),
            _ => Arc::clone(comm),
        };
    }

    pub fn book(&mut self, time: Duration, kind: GainKind) {
        if time.is_zero() {
            return;
        }
        match self.held.iter_mut().find(|(_, held_kind)| *held_kind == kind) {
            Some((held, _)) => *held += time,
            None => self.held.push((time, kind)),
        }
    }

    /// Forgets the time that the process has used so far, as the rows do at a new baseline.
    pub fn forget_time(&mut self) {
        self.held.clear();
        self.counted_as.clear();
        self.run.forget_time();
    }

    pub fn book_up_to(&mut self, clock: Duration, kind: GainKind) {
        self.book(clock.saturating_sub(self.booked), kind);
        self.booked = self.booked.max(clock);
    }

    pub fn take_in_poll(
        &mut self,
        member: &Member,
        view: &mut dyn Inspect,
        now: Duration,
        output: &mut Output,
    ) {
        let info = member.info();
        if self.is_launching {
            self.change_program(&info.comm, true, now, output);
        } else if self.has_another_program(member, view) {
            self.divide_around_change(member, now, output);
        }
        self.book_up_to(info.own.total, GainKind::Measured);
        self.count_runnable_until(now);
        self.was_runnable = !info.is_asleep && !info.exited;
        self.run.has_had_threads |= info.threads > 1;
        self.run.is_peak_known &= info.faults == self.faults;
        self.faults = info.faults;
        self.was_asleep = info.is_asleep;
        self.note_reaper(info.reap_mark);
        if info.comm == self.comm && info.image != 0 {
            self.image = info.image;
        }
        let is_at_work = info.is_asleep || info.exited || self.booked >= LONGEST_PRELUDE;
        if info.is_fork && is_at_work {
            self.forker = None;
        }
    }

    fn count_runnable_until(&mut self, moment: Duration) {
        if self.was_runnable {
            self.run.runnable += moment.saturating_sub(self.polled_at.max(self.run.start));
        }
        self.polled_at = self.polled_at.max(moment);
    }

    /// Takes in that the process has a new child, and so is no prelude. A parent in `vfork` does not
    /// show as asleep, so it is taken to wait for the child until it is next seen to run.
    pub fn note_fork(&mut self) {
        self.forker = None;
        self.was_runnable = false;
    }

    fn has_another_program(&self, member: &Member, view: &mut dyn Inspect) -> bool {
        let info = member.info();
        let is_new_image = info.image != 0 && self.image != 0 && info.image != self.image;
        let has_left_fork = self.forker.is_some() && !info.is_fork;
        if info.comm != self.comm || is_new_image || has_left_fork {
            return true;
        }
        self.is_resolved
            && member.is_alive()
            && info.may_hide_an_exec(self.faults)
            && member.name(view) != self.run.name
    }

    /// Divides the time since the previous poll between the earlier program and the present one.
    fn divide_around_change(&mut self, member: &Member, now: Duration, output: &mut Output) {
        let info = member.info();
        // A process is polled only when it has run, so it may have slept for most of that time.
        let unchanged_at = self.polled_at.max(member.last_still());
        let between_polls = unchanged_at + now.saturating_sub(unchanged_at) / 2;
        let is_rename = info.is_fork || (info.image != 0 && info.image == self.image);
        if is_rename || self.forker.is_some() {
            return self.change_program(&info.comm, !is_rename, between_polls, output);
        }
        let used = info.own.total.saturating_sub(self.booked);
        // A program this brief may have been passed through unseen by other processes.
        output.may_miss_runs |= used <= WATCH_PERIOD && self.booked <= WATCH_PERIOD;
        let (before, kind) = match SideOfExec::of(self.was_asleep, info.is_asleep) {
            SideOfExec::Before => (used, GainKind::Divided),
            SideOfExec::After => (Duration::ZERO, GainKind::Divided),
            SideOfExec::Unknown if used <= WATCH_PERIOD => (used / 2, GainKind::Divided),
            SideOfExec::Unknown => (used, GainKind::Unattributed),
        };
        let is_unattributed = kind == GainKind::Unattributed;
        self.book_up_to(self.booked + before, kind);
        self.run.may_be_too_low |= is_unattributed;
        self.change_program(&info.comm, true, between_polls, output);
        self.run.may_be_too_low |= is_unattributed;
        self.book_up_to(info.own.total, GainKind::Divided);
    }

    /// Children that were reaped between the same two polls as an `exec` are taken for those of the
    /// earlier program, since a script runs its helpers and then ends in `exec`.
    fn note_reaper(&mut self, reap_mark: u64) {
        let name_before_exec = self.name_before_exec.take();
        if reap_mark != self.reap_mark || self.earlier_reaper.is_none() {
            self.earlier_reaper = name_before_exec;
        }
        self.reap_mark = reap_mark;
    }

    /// Takes in an `exec`, which ends the run and starts another, or else a change of name.
    fn change_program(
        &mut self,
        comm: &Arc<str>,
        is_exec: bool,
        at: Duration,
        output: &mut Output,
    ) {
        if std::mem::take(&mut self.is_launching) {
            if self.run.name.starts_with(&**comm) {
                self.comm = Arc::clone(comm);
                return;
            }
            self.name_before_exec = Some(Arc::clone(&self.run.name));
        } else if self.forker.is_some() && self.booked < LONGEST_PRELUDE {
            if is_exec {
                self.hand_to_forker(Duration::ZERO, output);
            }
        } else if is_exec {
            self.end_run(at, output);
            self.name_before_exec.get_or_insert_with(|| Arc::clone(&self.run.name));
            self.run = Run {
                pid: self.run.pid,
                parent_pid: self.run.parent_pid,
                start: at.max(self.run.start),
                ..Run::default()
            };
        } else {
            self.flush_all(output);
        }
        if is_exec {
            self.run.arguments = None;
            self.image = 0;
        }
        self.forker = None;
        self.rename(comm);
    }

    /// Reads the run's whole name and its arguments, once they are in place.
    pub fn resolve(&mut self, member: &Member, view: &mut dyn Inspect, keeps_commands: bool) {
        let info = member.info();
        if self.is_resolved || self.forker.is_some() || info.is_loading || info.comm != self.comm {
            return;
        }
        if keeps_commands && let Some(arguments) = view.arguments(self.run.pid) {
            self.run.arguments = Arguments::new(arguments).or(self.run.arguments.take());
        }
        self.run.name = member.name(view);
        self.is_resolved = true;
    }

    /// Takes in the size of a live process. With `reads_mark`, the kernel's high-water mark is read
    /// too, unless the process is still growing and so is at its peak anyway.
    pub fn note_memory(&mut self, info: &ProcessInfo, view: &mut dyn Inspect, reads_mark: bool) {
        // Until its `exec`, a fork shows the memory of its parent.
        if self.forker.is_some() || info.is_loading {
            return;
        }
        let is_growing = !info.is_asleep && info.rss_bytes > self.run.peak_rss_bytes;
        let mut peak = info.rss_bytes;
        if reads_mark && !is_growing && !self.run.is_peak_known {
            let mark = view.peak_rss_bytes(self.run.pid);
            self.run.is_peak_known = mark.is_some();
            peak = peak.max(mark);
        }
        self.run.peak_rss_bytes = self.run.peak_rss_bytes.max(peak).filter(|&bytes| bytes > 0);
    }

    /// Notes that the process ended long after the last look at it.
    pub fn note_unwatched_end(&mut self) {
        self.run.is_peak_known = false;
    }

    /// Hands on the time that has been booked, if the run's name is known.
    pub fn flush(&mut self, output: &mut Output) {
        if self.is_resolved || self.has_ended {
            self.flush_all(output);
        }
    }

    fn flush_all(&mut self, output: &mut Output) {
        for (time, kind) in self.held.drain(..) {
            match kind {
                GainKind::Measured => self.run.measured += time,
                GainKind::Divided => self.run.divided += time,
                GainKind::Tail => self.run.tail += time,
                GainKind::Children | GainKind::Unattributed => {}
            }
            let name = Arc::clone(&self.run.name);
            let first = kind != GainKind::Unattributed
                && self.counted_as.len() < MOST_NAMES
                && !self.counted_as.contains(&name);
            if first {
                self.counted_as.push(Arc::clone(&name));
            }
            let (pid, peak_rss_bytes) = (self.run.pid, self.run.peak_rss_bytes);
            output.gains.push(Gain { pid, name, time, first, kind, peak_rss_bytes });
        }
    }

    /// Takes in that the process has exited, at about `at`.
    pub fn end(&mut self, tail: Option<Duration>, at: Duration, output: &mut Output) {
        self.has_ended = true;
        match tail {
            None => {}
            // A fork may have gone on to any program, so its last stretch is an unseen child's.
            Some(time) if self.forker.is_some() => {
                output.may_miss_runs = true;
                return self.hand_to_forker(time, output);
            }
            Some(time) => self.book(time, GainKind::Tail),
        }
        self.end_run(at, output);
        output.may_miss_runs |= self.counted_as.is_empty();
    }

    fn end_run(&mut self, at: Duration, output: &mut Output) {
        self.count_runnable_until(at);
        self.flush_all(output);
        output.ended.push(Run { end: Some(at.max(self.run.start)), ..self.run.clone() });
    }

    fn hand_to_forker(&mut self, tail: Duration, output: &mut Output) {
        let measured = self.held.drain(..).map(|(time, _)| time).sum();
        if let Some(forker) = self.forker {
            output.preludes.push(Prelude { forker, measured, tail });
        }
    }

    /// Adds to the estimate of the last stretch of a process that has just ended.
    pub fn lengthen_tail(&self, time: Duration, output: &mut Output) {
        let (pid, name) = (self.run.pid, Arc::clone(&self.run.name));
        output.gains.push(Gain { kind: GainKind::Tail, ..Gain::measured(pid, name, time, false) });
        if let Some(run) = output.ended.iter_mut().rfind(|run| run.pid == pid) {
            run.tail += time;
        }
    }

    /// Notes that a process that has just ended may have used far more than was booked for it.
    pub fn mark_as_too_low(&self, output: &mut Output) {
        if let Some(run) = output.ended.iter_mut().rfind(|run| run.pid == self.run.pid) {
            run.may_be_too_low = true;
        }
    }

    /// Books time that the process reaped from children that were never seen, if it has had any.
    pub fn book_unseen_children(&mut self, time: Duration, output: &mut Output) {
        if self.reap_mark == 0 {
            return;
        }
        let pid = self.run.pid;
        let name = Arc::clone(self.earlier_reaper.as_ref().unwrap_or(&self.run.name));
        let has_reaper_ended = self.has_ended || self.earlier_reaper.is_some();
        let ended = if has_reaper_ended { &mut output.ended[..] } else { &mut [] };
        match ended.iter_mut().rfind(|run| run.pid == pid && run.name == name) {
            Some(run) => run.unseen_children += time,
            None => self.run.unseen_children += time,
        }
        let gain = Gain::measured(pid, name, time, false);
        output.gains.push(Gain { kind: GainKind::Children, ..gain });
    }
}
