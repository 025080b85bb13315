//! What `diagnose` tries out on macOS.

use super::{MacOs, calls, tick_rate};
use crate::sys::System;
use crate::{Check, Source};

pub(super) fn all() -> Vec<Check> {
    let us = std::process::id();
    let tick = tick_rate(Source::Rusage).map(|rate| rate.time(1)).unwrap_or_default();
    vec![
        Check::of_source(Source::Rusage, tick, "a running thread lags by up to 10ms"),
        match calls::rusage(1) {
            Ok(_) => Check::working("other users", "any process can be read"),
            Err(_) => {
                Check::missing("other users", "only your own processes can be read; use sudo")
            }
        },
        match calls::pids().and_then(|_| calls::kinfo(us)) {
            Ok(_) => Check::working("trees", "with their short-lived and reaped children"),
            Err(cause) => Check::missing("trees", format!("cannot list processes: {cause}")),
        },
        Check::working(
            "short-lived",
            "children that live through a poll are named; briefer ones are counted under their \
             parent",
        ),
        match MacOs.threads(us) {
            Some(threads) if !threads.is_empty() => Check::working("threads", "with their names"),
            _ => Check::missing("threads", "a breakdown by thread needs macOS 10.15 or later"),
        },
        match MacOs.queue_times(us) {
            Some(_) => Check::working("waiting", "the time spent waiting for a CPU is counted"),
            None => Check::missing("waiting", "waiting time needs macOS 10.15 or later"),
        },
    ]
}
