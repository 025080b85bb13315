//! What a tracer adds to the ledger: names for children that polling never saw, and the time
//! of those that nobody in the tree is credited with.
//!
//! A tracer stops counting before a process has finished exiting, so it sees a little less than
//! the kernel's accounts do. Totals therefore come from those, and each finished process only
//! makes a *claim* on the time that the ledger has no name for.

use super::cpu_time::share;
use super::ledger::{Leaver, Ledger, Member, Settlement};
use super::rows::Gain;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

/// The longest name that a tracer reports. One of this length may have been cut.
const LONGEST_NAME: usize = 15;

/// For how many rounds a claim waits for its time, which rounding can hold back.
const CLAIM_LIFE: u8 = 3;
const MOST_HELD_BACK: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum TraceEvent {
    Fork {
        pid: u32,
        parent: u32,
    },
    NewThread {
        pid: u32,
    },
    Named {
        pid: u32,
        name: Arc<str>,
    },
    /// A thread is exiting, while its process is a child of `parent`.
    Exiting {
        pid: u32,
        parent: u32,
    },
    /// The last word on a thread.
    ThreadTime {
        pid: u32,
        time: Duration,
    },
    Lost,
}

#[derive(Debug, Default)]
struct Traced {
    pid: u32,
    parent: u32,
    /// Its parent was outside the tree when it exited.
    orphan: bool,
    name: Option<Arc<str>>,
    /// The whole name, if polling has booked time under one.
    booked_as: Option<Arc<str>>,
    threads: u32,
    time: Duration,
    /// The part of `time` that polling has counted.
    polled: Duration,
    /// Events were lost during its life, so `time` is too low and its exit may go unreported.
    spoilt: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Lineage {
    traced: HashMap<u32, Traced>,
    /// Those with no threads left, children before the parents that waited for them.
    finished: Vec<u32>,
    /// Those of them that are gone too, until they are accounted for.
    gone: Vec<Traced>,
    claims: VecDeque<(Gain, u8)>,
    lost: bool,
    /// Thread counts can be wrong for good.
    ever_lost: bool,
}

/// What the processes that finished in a round add to its settlement.
#[derive(Debug, Default)]
pub(crate) struct Additions {
    pub gains: Vec<Gain>,
    /// Time that is in none of the ledger's accounts.
    pub recovered: Duration,
    /// Time that is not in `recovered`, since it may be in one of them after all.
    pub doubt: Duration,
    pub lost_events: bool,
    /// Events were lost that were the only account of some time.
    pub lost_time: bool,
    /// The time that finished processes claimed, and the part that the ledger will never have.
    pub claimed: Duration,
    pub unmet: Duration,
}

impl Lineage {
    /// Whether `pid` is running, and was born into the tree since tracing began.
    pub fn knows(&self, pid: u32) -> bool {
        self.traced.get(&pid).is_some_and(|traced| traced.threads > 0)
    }

    /// Whether a zombie is what is left of a process that was born into the tree. An init that
    /// is slow to reap it, or never does, must not keep its time out of the total.
    pub fn knows_zombie(&self, pid: u32, name: &str) -> bool {
        self.traced.get(&pid).is_some_and(|traced| traced.name.as_deref() == Some(name))
    }

    /// Whether the last word on `pid` has come, or will.
    pub fn accounts_for(&self, pid: u32) -> bool {
        self.traced.get(&pid).is_some_and(|traced| !traced.spoilt)
    }

    /// Whether a process may have been born, and have left the tree, without our hearing of it.
    pub fn has_gaps(&self) -> bool {
        self.ever_lost
    }

    pub fn take_in(&mut self, event: TraceEvent, ledger: &mut Ledger) {
        match event {
            TraceEvent::Fork { pid, parent } => {
                let name = match self.traced.get(&parent) {
                    Some(parent) => parent.name.clone(),
                    None => ledger.get(parent).map(|parent| parent.info.comm.clone()),
                };
                // A process shows in the table a moment before its birth is reported.
                let early =
                    |member: &&mut Member| member.from_birth && member.info.parent == parent;
                if let Some(member) = ledger.get_mut(pid).filter(early) {
                    (member.traced, member.traces_children) = (true, true);
                }
                let born = Traced { pid, parent, name, threads: 1, ..Traced::default() };
                self.gone.extend(self.traced.insert(pid, born));
            }
            TraceEvent::NewThread { pid } => self.change(pid, |traced| traced.threads += 1),
            TraceEvent::Named { pid, name } => self.change(pid, |traced| {
                (traced.name, traced.booked_as) = (Some(name), None);
            }),
            TraceEvent::Exiting { pid, parent } => {
                let orphan = !self.traced.contains_key(&parent) && ledger.get(parent).is_none();
                self.change(pid, |traced| (traced.parent, traced.orphan) = (parent, orphan));
            }
            TraceEvent::ThreadTime { pid, time } => {
                let Some(traced) = self.traced.get_mut(&pid) else { return };
                traced.time = traced.time.saturating_add(time);
                traced.threads = traced.threads.saturating_sub(1);
                if traced.threads == 0 {
                    self.finished.push(pid);
                    if traced.orphan || ledger.get(traced.parent).is_some() {
                        ledger.exited_under(pid, traced.parent);
                    }
                }
            }
            TraceEvent::Lost => {
                (self.lost, self.ever_lost) = (true, true);
                self.traced.values_mut().for_each(|traced| traced.spoilt = true);
                ledger.members_mut().iter_mut().for_each(|member| member.traced = false);
            }
        }
    }

    fn change(&mut self, pid: u32, change: impl FnOnce(&mut Traced)) {
        self.traced.get_mut(&pid).map(change);
    }

    /// Sets aside the finished processes that no longer exist, and tells their parents' accounts.
    pub fn find_gone(&mut self, ledger: &mut Ledger, mut exists: impl FnMut(u32) -> bool) {
        if self.ever_lost {
            // Their last words may never come.
            self.finished.extend(
                self.traced.values().filter(|traced| traced.threads > 0).map(|traced| traced.pid),
            );
        }
        for pid in std::mem::take(&mut self.finished) {
            let listed = ledger.get(pid).is_some_and(|member| !member.is_gone());
            if listed || exists(pid) {
                let done = self.traced.get(&pid).is_some_and(|traced| traced.threads == 0);
                self.finished.extend(done.then_some(pid));
            } else if let Some(traced) = self.traced.remove(&pid) {
                ledger.lost_child(traced.parent);
                self.gone.push(traced);
            }
        }
    }

    /// `reaper` is our own PID, if we wait for the tree's orphans.
    pub fn account(
        &mut self,
        settlement: &Settlement,
        ledger: &Ledger,
        reaper: Option<u32>,
    ) -> Additions {
        let mut gone = std::mem::take(&mut self.gone);
        let gone_at: HashMap<u32, usize> = gone.iter().map(|traced| traced.pid).zip(0..).collect();
        for gain in &settlement.gains {
            let among_gone = gone_at.get(&gain.pid).map(|&at| &mut gone[at]);
            if let Some(traced) = self.traced.get_mut(&gain.pid).or(among_gone) {
                traced.polled += gain.time;
                traced.booked_as = Some(gain.name.clone());
            }
        }

        let discards = || {
            ledger.members().iter().any(Member::discards_children)
                || settlement.leavers.values().any(|leaver| leaver.loses_children())
        };
        let lost_events = std::mem::take(&mut self.lost);
        let mut additions =
            Additions { lost_events, lost_time: lost_events && discards(), ..Additions::default() };
        let (mut leavers, mut lost_with_parents) = (settlement.leavers.clone(), Duration::ZERO);
        for traced in gone.into_iter().rev() {
            let leaked = match (leavers.get(&traced.parent), ledger.get(traced.parent)) {
                _ if traced.orphan => Some(traced.parent) != reaper,
                (Some(parent), _) => parent.loses_children(),
                (None, Some(parent)) => parent.discards_children(),
                (None, None) => false,
            };
            // The ledger may have missed that it was given a new parent.
            let leaver = leavers.entry(traced.pid).or_insert(Leaver { leaked, discarded: false });
            leaver.leaked &= leaked;
            let time = traced.time.saturating_sub(traced.polled);
            let first = traced.booked_as.is_none();
            let name = traced.booked_as.or(traced.name.map(mark_if_cut));
            let gain = name.map(|name| Gain { pid: traced.pid, name, time, first });
            if leaked {
                additions.recovered += time;
                if !traced.orphan && leavers.contains_key(&traced.parent) {
                    lost_with_parents += time;
                }
                additions.lost_time |= traced.spoilt;
                additions.gains.extend(gain);
            } else {
                self.claims.extend(gain.map(|gain| (gain, CLAIM_LIFE)));
            }
        }
        let unnamed = settlement.inherited.total();
        self.meet_claims(unnamed, &mut additions);
        // A parent that left may not have waited, and a subreaper in the tree then has the time.
        additions.doubt = lost_with_parents.min(unnamed.saturating_sub(additions.claimed));
        additions.recovered -= additions.doubt;
        additions
    }

    fn meet_claims(&mut self, unnamed: Duration, additions: &mut Additions) {
        let claimed: Duration = self.claims.iter().map(|(claim, _)| claim.time).sum();
        additions.claimed = claimed;
        // A tracer's clock also runs while a hypervisor has the CPU, and that time never comes.
        let inflated = !unnamed.is_zero() && claimed > unnamed + MOST_HELD_BACK;
        self.claims.retain_mut(|(claim, life)| {
            let time = share(claim.time, unnamed, claimed);
            if !time.is_zero() {
                additions.gains.push(Gain { time, ..claim.clone() });
                (claim.time, claim.first) = (claim.time - time, false);
            }
            *life -= 1;
            let waits = *life > 0 && !claim.time.is_zero() && !inflated;
            additions.unmet += if waits { Duration::ZERO } else { claim.time };
            waits
        });
    }
}

fn mark_if_cut(name: Arc<str>) -> Arc<str> {
    if name.len() == LONGEST_NAME { format!("{name}…").into() } else { name }
}
