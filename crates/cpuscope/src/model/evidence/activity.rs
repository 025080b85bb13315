//! What the threads that work spend their time on.

use crate::model::blocked::{Blocked, Cause};
use std::collections::BTreeMap;
use std::time::Duration;

/// Evidence counts in whole microseconds, so it adds up exactly and survives a recording.
pub(crate) type Micros = u64;

pub(crate) fn micros(time: Duration) -> Micros {
    time.as_micros().try_into().unwrap_or(Micros::MAX)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum Activity {
    Running,
    Waiting,
    Throttled,
    /// The part of the sleep on input in which a request was outstanding.
    Reply,
    Disk,
    Memory,
    Output,
    FileLock,
    Lock,
    Input,
    Child,
    Timer,
    Stopped,
    /// Asleep for a cause that is not known, or that a later release has recorded.
    #[default]
    #[cfg_attr(feature = "serde", serde(other))]
    Other,
}

impl Activity {
    pub const RUNNABLE: [Activity; 3] = [Activity::Running, Activity::Waiting, Activity::Throttled];
    /// No thread is in one of these for lack of work.
    pub const STUCK: [Activity; 6] = [
        Activity::Reply,
        Activity::Disk,
        Activity::Memory,
        Activity::Output,
        Activity::FileLock,
        Activity::Stopped,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Activity::Running => "running",
            Activity::Waiting => "waiting for a CPU",
            Activity::Throttled => "throttled",
            Activity::Reply => "awaiting a reply",
            Activity::Disk => "in disk wait",
            Activity::Memory => "waiting for memory",
            Activity::Output => "blocked on output",
            Activity::FileLock => "waiting for a file lock",
            Activity::Lock => "waiting for work or a lock",
            Activity::Input => "waiting for input",
            Activity::Child => "waiting for a child",
            Activity::Timer => "in timed sleep",
            Activity::Stopped => "stopped",
            Activity::Other => "asleep",
        }
    }

    fn of(cause: Cause) -> Activity {
        match cause {
            Cause::Disk => Activity::Disk,
            Cause::Lock => Activity::Lock,
            Cause::Input => Activity::Input,
            Cause::Child => Activity::Child,
            Cause::Timer => Activity::Timer,
            Cause::Stopped => Activity::Stopped,
            Cause::Output => Activity::Output,
            Cause::Memory => Activity::Memory,
            Cause::Other => Activity::Other,
        }
    }
}

/// The time of some threads, summed over them, by activity.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub(crate) struct Times(BTreeMap<Activity, Micros>);

impl Times {
    pub fn new(running: Duration, queued: Duration, blocked: &Blocked) -> Times {
        let mut times = Times::default();
        times.book(Activity::Running, micros(running));
        times.book(Activity::Waiting, micros(queued));
        for cause in Cause::all() {
            times.book(Activity::of(cause), micros(blocked.time(cause)));
        }
        times.shift(Activity::Lock, Activity::FileLock, micros(blocked.file_lock));
        times
    }

    pub fn book(&mut self, activity: Activity, time: Micros) {
        if time > 0 {
            let total = self.0.entry(activity).or_default();
            *total = total.saturating_add(time);
        }
    }

    /// Moves up to `most` from one activity to another, and returns how much that was.
    pub fn shift(&mut self, from: Activity, to: Activity, most: Micros) -> Micros {
        let moved = self.of(from).min(most);
        let left = self.of(from) - moved;
        self.0.remove(&from);
        self.book(from, left);
        self.book(to, moved);
        moved
    }

    pub fn add(&mut self, other: &Times) {
        for (activity, time) in other.iter() {
            self.book(activity, time);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Activity, Micros)> + '_ {
        self.0.iter().map(|(&activity, &time)| (activity, time))
    }

    pub fn of(&self, activity: Activity) -> Micros {
        self.0.get(&activity).copied().unwrap_or_default()
    }

    fn sum(&self, activities: &[Activity]) -> Micros {
        activities.iter().map(|&activity| self.of(activity)).fold(0, Micros::saturating_add)
    }

    pub fn runnable(&self) -> Micros {
        self.sum(&Activity::RUNNABLE)
    }

    pub fn stuck(&self) -> Micros {
        self.sum(&Activity::STUCK)
    }

    /// The time in which the threads had work, whether or not they could get on with it.
    pub fn demand(&self) -> Micros {
        self.runnable().saturating_add(self.stuck())
    }

    pub fn total(&self) -> Micros {
        self.0.values().copied().fold(0, Micros::saturating_add)
    }

    pub fn largest(&self) -> Option<Activity> {
        self.iter().max_by_key(|&(_, time)| time).map(|(activity, _)| activity)
    }
}
