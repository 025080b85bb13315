//! Finds the processes that the target waits for. That can take a look at every process on the
//! machine, so it is done only for waits that matter, and the answers are kept.

use crate::model::budget::Budget;
use crate::model::evidence::{Activity, Who};
use crate::sys::{Inquiry, System};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

const SEARCH_BUDGET: Budget = Budget::new(0.0005, Duration::from_millis(20));
/// An answer is looked for again after this long, if the budget allows.
const ANSWER_LIFE: Duration = Duration::from_secs(2);
/// A writer that had woken before it could be asked about is tried again after this long.
const RETRY_GAP: Duration = Duration::from_millis(200);
/// Bounds memory. The answers are then all forgotten.
const MOST_ANSWERS: usize = 256;
/// This many of the machine's busiest other processes are named.
const MOST_RIVALS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    /// For whom does this process wait, in this activity?
    Blocker(u32, u8),
    /// Who should be reading what this process writes?
    Reader(u32),
    /// Who has this listening socket?
    Holder(u64),
}

pub(super) struct Culprits {
    system: &'static dyn System,
    inquiry: &'static dyn Inquiry,
    budget: Budget,
    /// Each answer has the time at which it is looked for again.
    answers: HashMap<Question, (Option<Who>, Duration)>,
    /// The CPU time of every process at some moment, and what the busiest had used until then, in CPUs.
    clocks: Option<(HashMap<u32, Duration>, Duration)>,
    rivals: Vec<(Who, f64)>,
}

impl Culprits {
    pub fn new(system: &'static dyn System, inquiry: &'static dyn Inquiry) -> Culprits {
        let (answers, rivals) = Default::default();
        Culprits { system, inquiry, budget: SEARCH_BUDGET, answers, clocks: None, rivals }
    }

    fn within_budget<T>(&mut self, search: impl FnOnce() -> T) -> Option<T> {
        let now = self.system.now();
        if !self.budget.allows(now) {
            return None;
        }
        let began = self.system.own_cpu_time();
        let found = search();
        self.budget.spend(self.system.own_cpu_time().saturating_sub(began), now);
        Some(found)
    }

    fn answer(&mut self, question: Question, search: impl FnOnce() -> Option<Who>) -> Option<Who> {
        let (now, inquiry) = (self.system.now(), self.inquiry);
        let is_due = self.answers.get(&question).is_none_or(|(_, due)| now >= *due);
        if is_due && let Some(found) = self.within_budget(search) {
            if self.answers.len() >= MOST_ANSWERS {
                self.answers.clear();
            }
            let (answer, due) = self.answers.entry(question).or_default();
            if found.is_none() && matches!(question, Question::Reader(_)) {
                *due = now + RETRY_GAP;
            } else {
                *answer = found.filter(|who| *who != Who::default()).map(|who| named(who, inquiry));
                *due = now + ANSWER_LIFE;
            }
        }
        self.answers.get(&question)?.0.clone()
    }

    /// The reader or the lock's holder that a process waits for. `tid` is one of its threads that is
    /// in `activity` at this moment. Without one, only an earlier answer can be given.
    pub fn blocker(&mut self, pid: u32, tid: Option<u64>, activity: Activity) -> Option<Who> {
        let inquiry = self.inquiry;
        let question = match activity {
            Activity::Output => Question::Reader(pid),
            _ => Question::Blocker(pid, activity as u8),
        };
        let Some(tid) = tid else { return self.answers.get(&question)?.0.clone() };
        self.answer(question, || match activity {
            Activity::Output => inquiry.reader(pid, tid),
            _ => inquiry.lock_holder(pid).map(process),
        })
    }

    pub fn listener_holder(&mut self, inode: u64) -> Option<Who> {
        let inquiry = self.inquiry;
        self.answer(Question::Holder(inode), || inquiry.listener_holder(inode).map(process))
    }

    pub fn unix_peer(&mut self, pid: u32) -> Option<Who> {
        let (question, inquiry) = (Question::Blocker(pid, Activity::Input as u8), self.inquiry);
        self.answer(question, || inquiry.unix_peer(pid).map(process))
    }

    pub fn child(&self, pid: u32) -> Who {
        named(process(pid), self.inquiry)
    }

    /// The other programs that have used the most CPU lately, each with how many CPUs. The first
    /// call only takes a baseline.
    pub fn rivals(&mut self, is_member: impl Fn(u32) -> bool) -> &[(Who, f64)] {
        let (system, inquiry) = (self.system, self.inquiry);
        let clock_of = |pid| Some((pid, system.process_cpu_time(pid)?));
        let read_all =
            || inquiry.pids().into_iter().filter_map(clock_of).collect::<HashMap<_, _>>();
        let Some(clocks) = self.within_budget(read_all) else { return &self.rivals };
        let now = system.now();
        if let Some((earlier, then)) = self.clocks.take().filter(|&(_, then)| then < now) {
            let mut used = Vec::new();
            for (&pid, time) in clocks.iter().filter(|(pid, _)| !is_member(**pid)) {
                used.push((
                    pid,
                    time.saturating_sub(earlier.get(&pid).copied().unwrap_or_default()),
                ));
            }
            used.retain(|&(_, time)| time > (now - then) / 50);
            used.sort_by_key(|&(_, time)| Reverse(time));
            self.rivals.clear();
            for &(pid, time) in used.iter().take(MOST_RIVALS) {
                self.add_rival(named(process(pid), inquiry), time.div_duration_f64(now - then));
            }
        }
        self.clocks = Some((clocks, now));
        &self.rivals
    }

    /// Processes of one program count as one rival, under the PID of the busiest.
    fn add_rival(&mut self, who: Who, cores: f64) {
        match self.rivals.iter_mut().find(|(known, _)| known.name == who.name) {
            Some((_, total)) => *total += cores,
            None => self.rivals.push((who, cores)),
        }
    }
}

fn process(pid: u32) -> Who {
    Who { pid: Some(pid), ..Who::default() }
}

fn named(who: Who, inquiry: &dyn Inquiry) -> Who {
    let name = who.pid.and_then(|pid| inquiry.program(pid)).map(|(name, _)| name);
    Who { name, ..who }
}
