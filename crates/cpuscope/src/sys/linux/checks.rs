//! The sources and features that are tried out on Linux.

use super::limits::CpuLimits;
use super::table::ProcTable;
use super::{cgroup, clock, proc, threads};
use crate::Source;
use crate::check::Check;
use crate::model::blocked::ThreadState;
use crate::model::process::{Inspect, Lookup};
use crate::sys::Limits;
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
            "the fallback for sandboxes that refuse CPU clocks",
        ),
        Check::of_source(Source::Perf, nanosecond, "on request; your own processes, with no lag"),
        match clock::tick(&mut sleep_until) {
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
        Check::working(
            "short-lived",
            "children that live through a scheduler tick are named, with no privilege; briefer \
             ones are counted under their parent",
        ),
        waiting(),
        causes(),
        quotas(),
    ]
}

fn sleep_until(moment: Duration) -> bool {
    std::thread::sleep(moment.saturating_sub(clock::now()));
    true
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

fn waiting() -> Check {
    let us = std::process::id();
    let threads = threads::times(us, &[us.into()]).unwrap_or_default();
    if threads.iter().any(|thread| thread.waiting.is_some()) {
        return Check::working("waiting", "time spent waiting for a CPU is measured");
    }
    Check::missing(
        "waiting",
        "there is no /proc/PID/schedstat; waiting time needs a kernel with CONFIG_SCHED_INFO",
    )
}

/// Some kernels have a `wchan` file and never fill it in, so this looks at a thread that sleeps.
fn names_a_sleep() -> bool {
    let (tell_tid, told_tid) = std::sync::mpsc::channel();
    let (_keep_asleep, wake) = std::sync::mpsc::channel::<()>();
    let sleeper = std::thread::Builder::new().spawn(move || {
        let _ = tell_tid.send(rustix::thread::gettid().as_raw_pid() as u64);
        let _ = wake.recv();
    });
    let Some(tid) = sleeper.ok().and_then(|_| told_tid.recv().ok()) else { return false };
    (0..100).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(2));
        matches!(threads::state(std::process::id(), tid), Some(ThreadState::Blocked(_)))
    })
}

fn causes() -> Check {
    if !names_a_sleep() {
        return Check::missing(
            "causes",
            "/proc/PID/wchan tells nothing, so only disk wait and stops are told from other sleep",
        );
    }
    Check::working(
        "causes",
        "what sleeping threads wait for; of other users' processes, only disk wait and stops, \
         unless you are root",
    )
}

fn quotas() -> Check {
    let mut limits = CpuLimits::default();
    limits.survey(&[std::process::id()]);
    if limits.is_quota_unknown() {
        return Check::missing(
            "quotas",
            "this process's cgroup is not mounted here, so limits and throttling are unknown, \
             unless a target has its own mount and the same user; mount /sys/fs/cgroup",
        );
    }
    let version = if cgroup::has_version_1_quotas() { 1 } else { 2 };
    let mut detail = format!("limits and throttling come from cgroup v{version}");
    if !cgroup::sees_the_root() {
        detail += "; only part of the hierarchy is mounted here, so a quota above that part is \
                   not seen, and the limit of a process outside it may be unknown";
    }
    Check::working("quotas", detail)
}
