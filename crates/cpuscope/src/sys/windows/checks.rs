//! What `diagnose` tries out on Windows.

use super::job::Job;
use super::waiter::high_resolution_timer;
use super::wine::is_wine;
use super::{handle, limits};
use crate::decode::windows::{CLOCK_TICK, WINE_STEP};
use crate::{Check, Source};
use std::time::Duration;

pub(super) fn all() -> Vec<Check> {
    let (step, times, snapshot) = if is_wine() {
        (WINE_STEP, "GetProcessTimes", "the list of all processes; the default under Wine")
    } else {
        (
            CLOCK_TICK,
            "GetProcessTimes, sampled at each clock tick; the default",
            "the list of all processes; used when a process may not be opened",
        )
    };
    let cycles = "cycle counts, which also see work done between clock ticks";
    vec![
        Check::of_source(Source::Times, step, times),
        Check::of_source(Source::Snapshot, step, snapshot),
        Check::of_source(Source::Cycles, Duration::from_nanos(1), cycles),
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
        Ok(_) if is_wine() => Check::missing(
            "job",
            "Wine keeps no times for a job, so a launched command is polled; a shorter \
             interval misses less",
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
