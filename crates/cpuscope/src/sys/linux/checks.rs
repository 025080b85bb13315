//! What `doctor` reports on Linux.

use super::table::ProcTable;
use super::tracer::PerfTracer;
use super::{cgroup, clock, proc};
use crate::decode::cgroup::Hierarchy;
use crate::model::process::{Inspect, Lookup};
use crate::sys::Tracer;
use crate::{Check, Source};
use std::time::Duration;

pub(super) fn all() -> Vec<Check> {
    let (nanosecond, lag) = (Duration::from_nanos(1), clock::precision().lag);
    vec![
        Check::of_source(
            Source::Clock,
            nanosecond,
            &format!("any process, no privilege; a running thread lags by up to {lag:?}"),
        ),
        Check::of_source(
            Source::Procfs,
            proc::units().duration(1),
            "the fallback for old kernels and sandboxes",
        ),
        Check::of_source(Source::Perf, nanosecond, "on request; your own processes, with no lag"),
        match clock::tick() {
            Some(tick) => Check::working(
                "alignment",
                format!(
                    "blocking readings are taken just after the {:?} scheduler tick",
                    tick.period
                ),
            ),
            None => Check::missing(
                "alignment",
                "no steady scheduler tick was found, so short windows are less exact; use longer ones",
            ),
        },
        trees(),
        match PerfTracer::default().attach_to_caller() {
            Ok(()) => Check::working(
                "short-lived",
                "perf names short-lived children, and finds orphans and discarded children",
            ),
            Err(error) => Check::missing(
                "short-lived",
                format!("short-lived children are counted but not named: {error}"),
            ),
        },
        match proc::threads(std::process::id())
            .is_some_and(|threads| threads.iter().any(|thread| thread.waiting.is_some()))
        {
            true => Check::working("waiting", "--why shows time spent waiting for a CPU"),
            false => Check::missing(
                "waiting",
                "there is no /proc/PID/schedstat; --why needs a kernel with CONFIG_SCHED_INFO",
            ),
        },
        quotas(),
    ]
}

fn trees() -> Check {
    match ProcTable::new(Source::Auto).and_then(|mut table| table.inspect(1)) {
        Ok(Lookup::Hidden) => Check::working(
            "trees",
            "only of your own processes, since /proc hides the others (hidepid)",
        ),
        Ok(_) => Check::working("trees", "any process, with its short-lived and reaped children"),
        Err(error) => Check::missing("trees", error.to_string()),
    }
}

fn quotas() -> Check {
    let mounted = |hierarchy| cgroup::mounts().iter().any(|mount| mount.hierarchy == hierarchy);
    match (mounted(Hierarchy::Cpu), mounted(Hierarchy::Unified)) {
        (false, false) => Check::missing(
            "quotas",
            "no cgroup file system is mounted, so the limit is affinity alone",
        ),
        (v1, _) => Check::working(
            "quotas",
            format!("limits and throttling come from cgroup v{}", if v1 { 1 } else { 2 }),
        ),
    }
}
