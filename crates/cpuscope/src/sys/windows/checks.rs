//! What `diagnose` tries out on Windows.

use super::job::Job;
use super::waiter::high_resolution_timer;
use super::{handle, limits};
use crate::decode::windows_cycles::CLOCK_TICK;
use crate::{Check, Source};
use std::time::Duration;

pub(super) fn all() -> Vec<Check> {
    let cycles = "exact counts of cycles; the default";
    let times = "GetProcessTimes, sampled at each clock tick; used where `cycles` is missing";
    let snapshot = "the same times from the list of all processes, which needs no access to them";
    vec![
        Check::of_source(Source::Cycles, Duration::from_nanos(1), cycles),
        Check::of_source(Source::Times, CLOCK_TICK, times),
        Check::of_source(Source::Snapshot, CLOCK_TICK, snapshot),
        job(),
        Check::missing(
            "trees",
            "Windows credits no parent with its children's time, so a busy tree is polled and can \
             miss short-lived processes; where jobs work, have cpuscope launch the command",
        ),
        thread_names(),
        timer(),
        Check::working("limit", affinity()),
        Check::missing("waiting", "Windows does not count the time spent waiting for a CPU"),
    ]
}

fn job() -> Check {
    match Job::new() {
        Err(cause) => Check::missing(
            "job",
            format!("cannot create a job, so a launched command is polled: {cause}"),
        ),
        Ok(_) => {
            Check::working("job", "every process of a launched command counts, however short-lived")
        }
    }
}

fn thread_names() -> Check {
    match handle::export(c"kernelbase.dll", c"GetThreadDescription") {
        Some(_) => Check::working("thread names", "for processes that this user may open"),
        None => Check::missing("thread names", "they need Windows 10 version 1607 or later"),
    }
}

fn timer() -> Check {
    match high_resolution_timer() {
        Ok(_) => Check::working("timer", "high resolution"),
        Err(_) => Check::missing(
            "timer",
            "readings may come a clock tick late; Windows 10 version 1803 has a finer timer",
        ),
    }
}

fn affinity() -> String {
    match limits::group_sizes().len() {
        1 => "from affinity, and the rate cap of a job that cpuscope is in too".to_owned(),
        groups => format!(
            "from affinity in {groups} processor groups, and the rate cap of a job that cpuscope is \
             in too"
        ),
    }
}
