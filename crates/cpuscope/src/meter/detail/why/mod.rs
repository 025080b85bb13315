//! Gathers the evidence of a reading: what its threads did, and whom they waited for.

mod counts;
mod culprits;
mod peers;
mod workers;

use super::seen::{SeenProcess, SeenThread};
use crate::model::blocked::{Cause, ThreadState};
use crate::model::evidence::{
    Activity, BlindSpot, Culprit, Evidence, Micros, Runtime, Who, keep_heaviest, micros,
};
use crate::model::process::ProcessId;
use crate::sys::{Inquiry, System};
use crate::{Quantities, Quantity};
use counts::CountReader;
use culprits::Culprits;
use peers::{Connections, Peers};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;
use workers::Subject;

/// The culprit of a wait is looked for only if the wait took one part in this many of the window.
const LEAST_PART: u64 = 10;
const MOST_CULPRITS: usize = 12;
/// This many processes are asked about their Unix sockets.
const MOST_CLIENTS: usize = 4;

/// What a meter has worked out of one window.
pub(super) struct Window<'a> {
    pub processes: &'a [SeenProcess],
    pub elapsed: Duration,
    pub throttled: Duration,
    /// The processes that are under a quota which throttled.
    pub throttled_pids: HashSet<u32>,
}

pub(super) struct Investigator {
    /// Only Linux has more to tell than the states of threads.
    outside: Option<Outside>,
}

struct Outside {
    inquiry: &'static dyn Inquiry,
    has_descendants: bool,
    counts: CountReader,
    peers: Peers,
    culprits: Culprits,
    known: HashMap<ProcessId, Known>,
    stolen: Option<Duration>,
}

/// What is read of a process only once.
#[derive(Default)]
struct Known {
    blind_spot: Option<BlindSpot>,
    /// Its program, with the name that its main thread had when that was read.
    program: Option<(Option<Arc<str>>, String, Runtime)>,
}

impl Investigator {
    pub fn new(system: &'static dyn System, has_descendants: bool) -> Investigator {
        let outside = system.inquiry().map(|inquiry| Outside {
            inquiry,
            has_descendants,
            counts: CountReader::new(has_descendants),
            peers: Peers::new(system, inquiry),
            culprits: Culprits::new(system, inquiry),
            known: HashMap::new(),
            stolen: None,
        });
        Investigator { outside }
    }

    /// `processes` gives each live process, with those of its threads that wait for input.
    pub fn sample(&mut self, processes: impl FnOnce() -> HashMap<u32, Vec<u64>>) {
        if let Some(outside) = &mut self.outside {
            outside.peers.sample(processes);
        }
    }

    /// Finds the readers of `writers`, each a PID and a thread, while those are still blocked. At the
    /// end of the window they may be running.
    pub fn find_readers(&mut self, writers: impl Iterator<Item = (u32, u64)>) {
        if let Some(outside) = &mut self.outside {
            for (pid, tid) in writers {
                outside.culprits.blocker(pid, Some(tid), Activity::Output);
            }
        }
    }

    pub fn note_command_exit(&mut self, command: ProcessId) {
        if let Some(outside) = &mut self.outside {
            outside.counts.note_exit(command, outside.inquiry);
        }
    }

    /// Ends a window. `evidence` comes with what the meter itself knows, such as the CPU time.
    pub fn close_window(
        &mut self,
        window: &Window,
        evidence: &mut Evidence,
        quantities: &mut Quantities,
    ) {
        evidence.window_us = micros(window.elapsed);
        evidence.has_ended = window.processes.iter().all(|process| process.has_gone);
        count_switches(window, evidence, quantities);
        let Some(outside) = &mut self.outside else {
            let subjects = subjects(window, &HashMap::new());
            workers::describe(evidence, &subjects, unknown_program);
            evidence.blind_spot = Some(BlindSpot::System);
            return;
        };
        outside.take_in_processes(window, evidence);
        outside.count(window, evidence, quantities);
        let awaiting = outside.name_peers(window, evidence);
        let subjects = subjects(window, &awaiting);
        workers::describe(evidence, &subjects, |it| outside.program_of(it));
        outside.name_blockers(window, evidence);
        outside.name_unix_peer(window, evidence);
        outside.name_rivals(window, evidence);
        keep_heaviest(&mut evidence.culprits, MOST_CULPRITS);
    }
}

fn count_switches(window: &Window, evidence: &mut Evidence, quantities: &mut Quantities) {
    let threads = window.processes.iter().flat_map(|process| &process.threads);
    for switches in threads.filter_map(|thread| thread.switches) {
        evidence.wakeups += switches.voluntary;
        evidence.switches += switches.voluntary + switches.involuntary;
        quantities.set(Quantity::Wakeups, Some(evidence.wakeups));
    }
}

fn subjects<'a>(window: &Window<'a>, awaiting: &HashMap<u32, Micros>) -> Vec<Subject<'a>> {
    let is_throttled = |process: &SeenProcess| window.throttled_pids.contains(&process.id.pid);
    let threads = window.processes.iter().filter(|it| is_throttled(it)).flat_map(|it| &it.threads);
    let queued: Duration = threads.map(|thread| thread.seconds.queued).sum();
    let part =
        if queued.is_zero() { 0.0 } else { window.throttled.div_duration_f64(queued).min(1.0) };
    let subject = |seen: &'a SeenProcess| Subject {
        seen,
        throttled_part: if is_throttled(seen) { part } else { 0.0 },
        awaiting: awaiting.get(&seen.id.pid).copied().unwrap_or_default(),
    };
    window.processes.iter().map(subject).collect()
}

fn unknown_program(process: &SeenProcess) -> (String, Runtime) {
    (process.main_thread.as_deref().unwrap_or("its threads").to_owned(), Runtime::Unknown)
}

impl Window<'_> {
    fn is_member(&self, pid: u32) -> bool {
        self.processes.iter().any(|process| process.id.pid == pid)
    }

    fn culprit(&self, activity: Activity, who: Who, us: Micros) -> Culprit {
        let is_member = who.pid.is_some_and(|pid| self.is_member(pid));
        Culprit { activity, who, is_member, us, ..Culprit::default() }
    }

    fn matters(&self, time: Duration) -> bool {
        !self.elapsed.is_zero() && micros(time) >= micros(self.elapsed) / LEAST_PART
    }
}

impl Outside {
    /// Notes the processes that have come and gone, and what cannot be seen of the others.
    fn take_in_processes(&mut self, window: &Window, evidence: &mut Evidence) {
        let mut before = std::mem::take(&mut self.known);
        let (mut asleep, mut unreadable) = (Duration::ZERO, Duration::ZERO);
        let mut why_unreadable = BlindSpot::System;
        for process in window.processes {
            let read =
                || Known { blind_spot: self.inquiry.blind_spot(process.id.pid), program: None };
            let known = before.remove(&process.id).or_else(|| (!process.has_gone).then(read));
            let Some(known) = known else { continue };
            match known.blind_spot {
                Some(BlindSpot::OtherNetwork) => evidence.blind_spot = known.blind_spot,
                Some(other) => why_unreadable = other,
                None => {}
            }
            for thread in &process.threads {
                asleep += thread.seconds.blocked.total();
                unreadable += thread.seconds.blocked.unreadable_time();
            }
            self.known.insert(process.id, known);
        }
        if unreadable > asleep / 2 && window.matters(unreadable) {
            evidence.blind_spot = Some(why_unreadable);
        } else if self.peers.is_refused {
            evidence.blind_spot = Some(BlindSpot::Sockets);
        }
    }

    fn program_of(&mut self, process: &SeenProcess) -> (String, Runtime) {
        let Some(known) = self.known.get_mut(&process.id) else { return unknown_program(process) };
        let is_current =
            known.program.as_ref().is_some_and(|(comm, ..)| *comm == process.main_thread);
        if !is_current && !process.has_gone {
            let program = self.inquiry.program(process.id.pid);
            known.program =
                program.map(|(name, runtime)| (process.main_thread.clone(), name, runtime));
        }
        match &known.program {
            Some((comm, name, runtime)) if *comm == process.main_thread => (name.clone(), *runtime),
            _ => unknown_program(process),
        }
    }

    fn count(&mut self, window: &Window, evidence: &mut Evidence, quantities: &mut Quantities) {
        let growth = self.counts.read(window.processes, self.inquiry);
        [evidence.minor_faults, evidence.major_faults] = growth.faults.unwrap_or_default();
        evidence.storage_bytes = growth.storage_bytes;
        quantities.set(Quantity::MinorFaults, growth.faults.map(|[minor, _]| minor));
        quantities.set(Quantity::MajorFaults, growth.faults.map(|[_, major]| major));
        quantities.set(Quantity::ReadBytes, growth.storage_bytes.map(|[read, _]| read));
        quantities.set(Quantity::WrittenBytes, growth.storage_bytes.map(|[_, written]| written));
        let before = std::mem::replace(&mut self.stolen, self.inquiry.stolen_time());
        if let Some((now, before)) = self.stolen.zip(before) {
            evidence.cpus.stolen_us = micros(now.saturating_sub(before));
        }
    }

    /// Returns for how long each process awaited replies, summed over its connections.
    fn name_peers(&mut self, window: &Window, evidence: &mut Evidence) -> HashMap<u32, Micros> {
        let Connections { mut awaited, queued, looks, arrivals } = self.peers.close_window();
        evidence.segments_from_peers = arrivals.from_peers;
        evidence.segments_from_clients = arrivals.from_clients;
        (evidence.queued_us, evidence.socket_looks) = (micros(queued), looks);
        awaited.sort_by_key(|(_, peer)| std::cmp::Reverse(peer.awaited));
        let mut awaiting: HashMap<u32, Micros> = HashMap::new();
        for (address, peer) in awaited {
            let listener = peer.listener.filter(|_| window.matters(peer.awaited));
            let holder = listener.and_then(|inode| self.culprits.listener_holder(inode));
            let who = Who { address: Some(address.to_string()), ..holder.unwrap_or_default() };
            // An event loop's idle connection may well have sent last, as with a heartbeat.
            let is_blocked = |pid: &u32| self.has_blocking_reader(window, *pid);
            let expects_reply = peer.has_replied
                || (peer.has_replied_before && peer.awaited_by.keys().all(is_blocked));
            let activity = if expects_reply { Activity::Reply } else { Activity::Input };
            let culprit = window.culprit(activity, who, micros(peer.awaited));
            evidence.add_culprit(Culprit { looks: peer.looks, ..culprit });
            for (&pid, &time) in peer.awaited_by.iter().filter(|_| expects_reply) {
                *awaiting.entry(pid).or_default() += micros(time);
            }
        }
        awaiting
    }

    fn has_blocking_reader(&self, window: &Window, pid: u32) -> bool {
        let process = window.processes.iter().find(|process| process.id.pid == pid);
        let threads = process.iter().flat_map(|process| &process.threads);
        let mut readers = threads.filter(|it| it.state == Some(ThreadState::Blocked(Cause::Input)));
        readers.any(|thread| !self.inquiry.is_event_loop(pid, thread.tid))
    }

    /// Names the readers of full pipes, the holders of file locks, and the children that are left out.
    fn name_blockers(&mut self, window: &Window, evidence: &mut Evidence) {
        for process in window.processes {
            let pid = process.id.pid;
            let time_of =
                |time: fn(&SeenThread) -> Duration| process.threads.iter().map(time).sum();
            let thread_in =
                |state| process.threads.iter().find(|it| it.state == Some(state)).map(|it| it.tid);
            let output = time_of(|it| it.seconds.blocked.time(Cause::Output));
            for (activity, state, time) in [
                (Activity::Output, ThreadState::Blocked(Cause::Output), output),
                (
                    Activity::FileLock,
                    ThreadState::FileLock,
                    time_of(|it| it.seconds.blocked.file_lock),
                ),
            ] {
                if window.matters(time)
                    && let Some(who) = self.culprits.blocker(pid, thread_in(state), activity)
                {
                    let has_children =
                        who.pid.is_some_and(|it| !self.inquiry.children(it, it.into()).is_empty());
                    let culprit = window.culprit(activity, who, micros(time));
                    evidence.add_culprit(Culprit { has_children, ..culprit });
                }
            }
            let for_child = time_of(|it| it.seconds.blocked.time(Cause::Child));
            if !self.has_descendants
                && window.matters(for_child)
                && let Some(tid) = thread_in(ThreadState::Blocked(Cause::Child))
                && let Some(child) =
                    self.inquiry.children(pid, tid).into_iter().rfind(|&it| !window.is_member(it))
            {
                let who = self.culprits.child(child);
                evidence.add_culprit(window.culprit(Activity::Child, who, micros(for_child)));
            }
        }
    }

    /// A Unix socket keeps no times, so a client that is blocked on one may be awaiting a reply. That
    /// is no finding, but it must not be called idle either.
    fn name_unix_peer(&mut self, window: &Window, evidence: &mut Evidence) {
        let input_of = |process: &SeenProcess| -> Duration {
            let times = process.threads.iter().map(|it| it.seconds.blocked.time(Cause::Input));
            times.max().unwrap_or_default()
        };
        let readers = window.processes.iter().filter(|it| window.matters(input_of(it)));
        for process in readers.take(MOST_CLIENTS) {
            if self.has_blocking_reader(window, process.id.pid)
                && let Some(who) = self.culprits.unix_peer(process.id.pid)
                && !who.pid.is_some_and(|pid| window.is_member(pid))
            {
                evidence.add_culprit(window.culprit(
                    Activity::Input,
                    who,
                    micros(input_of(process)),
                ));
                return;
            }
        }
    }

    /// Names the programs that had the CPUs while the target waited for one.
    fn name_rivals(&mut self, window: &Window, evidence: &mut Evidence) {
        let waiting = Duration::from_micros(evidence.working_us.of(Activity::Waiting));
        if !window.elapsed.is_zero() && !window.matters(waiting) {
            return;
        }
        let members: HashSet<u32> = window.processes.iter().map(|process| process.id.pid).collect();
        for (who, cores) in self.culprits.rivals(|pid| members.contains(&pid)) {
            let us = micros(window.elapsed.mul_f64(*cores));
            evidence.add_culprit(window.culprit(Activity::Waiting, who.clone(), us));
        }
        let threads = window.processes.iter().flat_map(|process| &process.threads);
        let alive = threads.filter(|thread| thread.is_alive);
        if let Some(thread) = alive.max_by_key(|thread| thread.seconds.queued) {
            evidence.cpus.nice = self.inquiry.nice(thread.tid);
        }
    }
}
