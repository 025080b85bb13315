//! The rules for a target that sleeps.

use super::case::{about, ask_why_of, bytes, percent, ratio, who_is};
use super::finding::{Finding, FindingKind};
use crate::model::evidence::{Activity, Culprit, Evidence, Micros, Times, Who};

/// A target that runs for less than this part of a CPU is nearly idle.
const NEARLY_IDLE: f64 = 0.1;

/// Whether the target itself has the CPU time to explain why one part of it waits for another, as
/// the stages of a pipeline do.
fn is_own_doing(evidence: &Evidence, culprit: &Culprit) -> bool {
    culprit.is_member && evidence.mean(evidence.working_us.runnable().max(evidence.cpu_us)) >= 0.5
}

/// A request is outstanding for much of the time, and for far longer than the target works. A
/// healthy server's backend answers about as fast as the server can ask.
pub(super) fn peer(evidence: &Evidence) -> Option<Finding> {
    let peer = evidence.culprits_of(Activity::Reply).find(|it| !is_own_doing(evidence, it))?;
    let awaiting = evidence.time(Activity::Reply);
    let outweighs_work = awaiting.max(peer.us) / 2 >= evidence.working_us.runnable();
    // One look that chanced on a request can stand for a long stretch.
    let is_seen_often =
        peer.looks >= 3 && ratio(peer.looks.into(), evidence.socket_looks.into()) >= 0.3;
    if evidence.mean(peer.us) < 0.35 || !is_seen_often || !outweighs_work {
        return None;
    }
    let how_long = evidence.how_long(Activity::Reply);
    let bound = if how_long.starts_with("100%") { "" } else { "at least " };
    // Only work that queues up behind it tells a slow peer from one that has no job to hand out.
    let mut ending = evidence.queue_clause();
    if ending.is_empty() {
        ending = ": a slow peer, or a long poll for work".to_owned();
    }
    let text = format!("It awaited replies from {} {bound}{how_long}{ending}.", peer.who);
    let next = ask_why_of(&peer.who)
        .unwrap_or_else(|| "run cpuscope why on that peer, or time the network".to_owned());
    let finding = evidence.finding(FindingKind::Peer, awaiting, text);
    Some(finding.blaming(Some(peer.who.clone())).then(next))
}

/// A thread sleeps in a write. A thread that waits for work sleeps in a read.
pub(super) fn output(evidence: &Evidence) -> Option<Finding> {
    let is_own = |culprit: &&Culprit| is_own_doing(evidence, culprit);
    let own = evidence.culprits_of(Activity::Output).filter(is_own).map(|culprit| culprit.us);
    let blocked =
        evidence.time(Activity::Output).saturating_sub(own.fold(0, Micros::saturating_add));
    if !evidence.is_notable(blocked) {
        return None;
    }
    let reader = evidence.culprits_of(Activity::Output).find(|culprit| !is_own(culprit));
    let who = reader.map(|reader| reader.who.clone());
    let name = match reader {
        Some(reader) if reader.has_children => format!("{} or a child of it", reader.who),
        Some(reader) => reader.who.to_string(),
        None => "its reader".to_owned(),
    };
    let text = format!(
        "It was blocked on a full pipe or socket {}: {name} does not keep up{}.",
        evidence.how_long(Activity::Output),
        evidence.queue_clause()
    );
    let next = who.as_ref().and_then(ask_why_of);
    Some(evidence.finding(FindingKind::Output, blocked, text).blaming(who).then(next))
}

/// A thread sleeps in `flock` or `fcntl`. A futex is no evidence, since idle threads sleep on one too.
pub(super) fn lock(evidence: &Evidence) -> Option<Finding> {
    let blocked = Some(evidence.time(Activity::FileLock)).filter(|&it| evidence.is_notable(it))?;
    let who = evidence.culprits_of(Activity::FileLock).next().map(|holder| holder.who.clone());
    let held = who.as_ref().map(|who| format!(", which {who} holds")).unwrap_or_default();
    let text =
        format!("It waited {} for a file lock{held}.", evidence.how_long(Activity::FileLock));
    let next = who.as_ref().and_then(ask_why_of).unwrap_or_else(|| "lslocks".to_owned());
    Some(evidence.finding(FindingKind::Lock, blocked, text).blaming(who).then(next))
}

/// A cgroup that only streams files hits its limit too, so that alone is no evidence. Pages must be
/// coming back in, or the kernel must have counted the stall.
fn is_short_of_memory(evidence: &Evidence) -> bool {
    let is_paging = evidence.per_second(evidence.major_faults) >= 20.0;
    let strain = evidence.memory.as_ref().filter(|strain| strain.hits > 0);
    let disk = evidence.time(Activity::Disk);
    is_paging
        || strain
            .is_some_and(|it| it.pressure_us >= disk / 2 && evidence.is_notable(it.pressure_us))
}

pub(super) fn memory(evidence: &Evidence) -> Option<Finding> {
    let strain = evidence.memory.as_ref().filter(|strain| strain.hits > 0);
    let mut held = evidence.time(Activity::Memory);
    if is_short_of_memory(evidence) {
        // At a limit, the target reclaims its own pages, in the kernel.
        let reclaiming = if strain.is_some() { evidence.system_us } else { 0 };
        held = held.saturating_add(evidence.time(Activity::Disk)).saturating_add(reclaiming);
    }
    if !evidence.is_notable(held) {
        return None;
    }
    let faults = match evidence.per_second(evidence.major_faults) {
        ..1.0 => String::new(),
        rate => format!(", with {} major page faults a second", about(rate)),
    };
    let mut finding = evidence.finding(FindingKind::Memory, held, String::new());
    let how_long = format!("{} of the time{faults}", percent(finding.share));
    let Some(strain) = strain else {
        finding.text = format!("It waited for pages of memory {how_long}.");
        return Some(finding.then("vmstat 1".to_owned()));
    };
    let (cgroup, limit) = (&strain.cgroup, bytes(strain.limit_bytes as f64));
    finding.text = format!("The {limit} memory limit of {cgroup} held it back {how_long}.");
    let who = Who { name: Some(cgroup.clone()), ..Who::default() };
    let next = "raise that limit (MemoryHigh=, MemoryMax=, --memory, limits.memory)".to_owned();
    Some(finding.blaming(Some(who)).then(next))
}

/// Threads are in uninterruptible sleep, and a lack of memory is not the reason.
pub(super) fn disk(evidence: &Evidence) -> Option<Finding> {
    let waiting = evidence.time(Activity::Disk);
    if !evidence.is_notable(waiting) || is_short_of_memory(evidence) {
        return None;
    }
    let how_long = evidence.how_long(Activity::Disk);
    let text = match evidence.storage_bytes {
        Some([0, 0]) | None => format!(
            "It was in uninterruptible sleep {how_long}, which is usually a wait for storage."
        ),
        Some(counts) => {
            let [read, written] = counts.map(|count| bytes(evidence.per_second(count)));
            format!(
                "It was in disk wait {how_long}, reading {read} and writing {written} a second."
            )
        }
    };
    Some(evidence.finding(FindingKind::Disk, waiting, text).then("iostat -x 1".to_owned()))
}

/// The target leaves out children, and does little but wait for one.
pub(super) fn child(evidence: &Evidence) -> Option<Finding> {
    let child = evidence.culprits_of(Activity::Child).next()?;
    let all = evidence.culprits_of(Activity::Child).map(|it| it.us).fold(0, Micros::saturating_add);
    if evidence.mean(all) < 0.5 || all / 2 < evidence.working_us.demand() {
        return None;
    }
    let text = format!("It waited for its child {}, which is not measured.", child.who);
    let finding = evidence.finding(FindingKind::Child, all, text).blaming(Some(child.who.clone()));
    Some(finding.then("add --tree, to include its children".to_owned()))
}

pub(super) fn stopped(evidence: &Evidence) -> Option<Finding> {
    let stopped = Some(evidence.time(Activity::Stopped)).filter(|&it| evidence.is_notable(it))?;
    let how_long = evidence.how_long(Activity::Stopped);
    let text = format!("It was stopped {how_long}, by a signal, a debugger or a freezer.");
    let next = "let it go on: kill -CONT, detach the debugger, or unpause its container".to_owned();
    Some(evidence.finding(FindingKind::Stopped, stopped, text).then(next))
}

fn is_nearly_idle(evidence: &Evidence) -> bool {
    evidence.mean(evidence.cpu_us) < NEARLY_IDLE
        && evidence.mean(evidence.working_us.stuck()) < NEARLY_IDLE
}

/// It wakes hundreds of times a second, and does next to nothing each time. A server that is woken
/// by requests is only doing its job.
pub(super) fn wakeups(evidence: &Evidence) -> Option<Finding> {
    let rate = evidence.per_second(evidence.wakeups);
    let micros_each = ratio(evidence.cpu_us, evidence.wakeups);
    let has_traffic = evidence.segments_from_peers > 0 || evidence.segments_from_clients > 0;
    if !is_nearly_idle(evidence) || has_traffic || rate < 200.0 || micros_each > 100.0 {
        return None;
    }
    let thread = evidence.threads.iter().max_by_key(|thread| thread.wakeups)?;
    let (rate, name, tid) = (about(rate), &thread.name, thread.tid);
    let text =
        format!("It is nearly idle, but woke {rate} times a second, most often in {name} [{tid}].");
    let asleep = evidence.working_us.total().saturating_sub(evidence.working_us.demand());
    let next = (!evidence.has_ended).then(|| format!("timeout 1 strace -p {tid}"));
    Some(
        evidence
            .finding(FindingKind::Wakeups, asleep, text)
            .blaming(Some(who_is(thread)))
            .then(next),
    )
}

/// It sleeps, all the evidence could be read, and none of it shows work that is held up. A
/// deadlock or a loop of retries sleeps in the same way, so the text says only how it sleeps.
pub(super) fn idle(evidence: &Evidence) -> Option<Finding> {
    let has_doubt = evidence.blind_spot.is_some()
        || evidence.mean(evidence.queued_us) >= 0.5
        || evidence.unanswered().is_some()
        || evidence.is_fed_by_peers();
    if !is_nearly_idle(evidence) || has_doubt {
        return None;
    }
    let times = evidence.telling_times();
    let text = format!("It uses little CPU, and is mostly {}.", times.largest()?.label());
    let share = 1.0 - ratio(times.demand(), times.total());
    Some(Finding { share, ..evidence.finding(FindingKind::Idle, 0, text) })
}

impl Evidence {
    /// The time of the threads that work, or of the others if none does.
    fn telling_times(&self) -> &Times {
        if self.working_us.total() > 0 { &self.working_us } else { &self.idle_us }
    }

    /// It does little but wait for input, and some comes on connections that it made. It may be a
    /// slow download, or a subscriber.
    pub(super) fn is_fed_by_peers(&self) -> bool {
        let is_reading = self.telling_times().largest() == Some(Activity::Input);
        self.segments_from_peers > 0 && is_reading && is_nearly_idle(self)
    }

    /// What can be said of a peer that is [`unanswered`](Evidence::unanswered).
    pub(super) fn remark_on(&self, peer: &Who) -> String {
        let has_answered =
            self.culprits_of(Activity::Reply).any(|it| it.who.address == peer.address);
        let seen = if peer.address.is_none() {
            format!("It may be awaiting {peer}: a Unix socket does not show that.")
        } else if has_answered || self.has_ended {
            format!("For much of the time it had no answer from {peer}.")
        } else {
            format!("{peer} has not answered what it was last sent.")
        };
        match ask_why_of(peer) {
            Some(command) => format!("{seen} If it should be quicker, try: {command}"),
            None => seen,
        }
    }

    /// A peer that was sent something long ago, and has not been seen to answer. It may be hung, or
    /// the target may be its subscriber.
    pub(super) fn unanswered(&self) -> Option<&Who> {
        let peer = self.culprits_of(Activity::Input).next()?;
        (self.mean(peer.us) >= 0.5).then_some(&peer.who)
    }
}
