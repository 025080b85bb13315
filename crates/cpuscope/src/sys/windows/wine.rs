//! Where Wine differs, with calls that succeed and give false numbers.
//!
//! `GetProcessTimes` answers with the caller's times, a job's times stay 0, and nothing keeps
//! the times of a process that has exited. The snapshot is true.

use super::handle::{ProcessHandle, export};
use super::snapshot::Snapshot;
use crate::decode::windows::told_the_truth;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub(super) fn is_wine() -> bool {
    static WINE: LazyLock<bool> =
        LazyLock::new(|| export(c"ntdll.dll", c"wine_get_version").is_some());
    *WINE
}

/// Whether `GetProcessTimes` can be believed about other processes. Under Wine this is tried
/// out, once, so that a version of Wine that gets it right is not refused.
pub(super) fn times_are_true() -> bool {
    static TRUE: LazyLock<bool> = LazyLock::new(|| !is_wine() || try_times().unwrap_or(false));
    *TRUE
}

fn try_times() -> Option<bool> {
    let us = ProcessHandle::open(std::process::id()).ok()?;
    let own = || us.cpu().ok().map(|cpu| cpu.total());
    let (mut before, mut after) = (Snapshot::new(), Snapshot::new());
    let start = Instant::now();
    // The test needs a process whose time differs from ours. Each pass adds to ours, so one
    // turns up.
    while start.elapsed() < Duration::from_secs(2) {
        for other in before.renew().ok()?.processes().filter(|other| other.pid() != us.pid()) {
            let Ok(handle) = ProcessHandle::open(other.pid()) else { continue };
            let own_before = own()?;
            let reported = handle.cpu();
            let own_after = own()?;
            let (Ok(reported), Some(later)) = (reported, after.renew().ok()?.find(other.pid()))
            else {
                continue;
            };
            let listed = other.cpu().total()..=later.cpu().total();
            // A process that is exiting may read as anything.
            if listed.is_empty() || handle.has_ended() {
                continue;
            }
            if let Some(verdict) = told_the_truth(reported.total(), own_before..=own_after, listed)
            {
                return Some(verdict);
            }
        }
    }
    None
}
