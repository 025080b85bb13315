//! The measures and the phrases that the rules share.

use super::finding::{Finding, FindingKind};
use crate::model::evidence::{Activity, Culprit, Evidence, HotThread, Micros, Runtime, Who};

/// A hindrance is worth a finding if it took at least this part of the time in which threads had
/// work, and as much time as one thread has in this part of the window.
const LEAST_PART_OF_DEMAND: f64 = 0.25;
const LEAST_PART_OF_WINDOW: f64 = 0.15;

pub(super) fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Evidence {
    pub(super) fn time(&self, activity: Activity) -> Micros {
        self.working_us.of(activity)
    }

    /// How many threads or CPUs `time` stands for, on average.
    pub(super) fn mean(&self, time: Micros) -> f64 {
        ratio(time, self.window_us)
    }

    pub(super) fn per_second(&self, count: u64) -> f64 {
        1e6 * ratio(count, self.window_us)
    }

    pub(super) fn is_notable(&self, time: Micros) -> bool {
        let demand = self.working_us.demand().max(self.cpu_us);
        self.mean(time) >= LEAST_PART_OF_WINDOW && ratio(time, demand) >= LEAST_PART_OF_DEMAND
    }

    /// The part of the working threads' time. Threads too brief to be seen were running.
    fn share(&self, time: Micros) -> f64 {
        let unseen = self.cpu_us.saturating_sub(self.time(Activity::Running));
        ratio(time, self.working_us.total().saturating_add(unseen)).min(1.0)
    }

    pub(super) fn finding(&self, kind: FindingKind, time: Micros, text: String) -> Finding {
        Finding { kind, text, share: self.share(time), who: None, next: None }
    }

    /// Such as "68% of the time", for the pool that spent the most time in `activity`. A pool that
    /// only waits for work meanwhile would dilute the figure.
    pub(super) fn how_long(&self, activity: Activity) -> String {
        match self.pools.iter().max_by_key(|pool| pool.us.of(activity)) {
            Some(pool) if self.pools.len() > 1 => {
                let part = percent(ratio(pool.us.of(activity), pool.us.total()));
                format!("{part} of the time in {}", pool.name)
            }
            _ => format!("{} of the time", percent(self.share(self.time(activity)))),
        }
    }

    /// The culprits of an activity, with the one that took the most time first.
    pub(super) fn culprits_of(&self, activity: Activity) -> impl Iterator<Item = &Culprit> {
        self.culprits.iter().filter(move |culprit| culprit.activity == activity)
    }

    pub(super) fn busiest_thread(&self) -> Option<&HotThread> {
        self.threads.iter().max_by_key(|thread| thread.running_us)
    }

    /// Such as ", and 14 of its own clients are waiting", or nothing.
    pub(super) fn queue_clause(&self) -> String {
        match self.mean(self.queued_us).round() as u64 {
            0 => String::new(),
            1 => ", and 1 of its own clients is waiting".to_owned(),
            queued => format!(", and {queued} of its own clients are waiting"),
        }
    }

    /// The command that shows what a thread is doing, with the profiler of its runtime.
    pub(super) fn profiler(&self, thread: &HotThread) -> Option<String> {
        let HotThread { pid, tid, .. } = thread;
        Some(match (thread.runtime, self.has_ended) {
            (Runtime::Python, false) => format!("py-spy top --pid {pid}"),
            (Runtime::Python, true) => "run it under py-spy record".to_owned(),
            (Runtime::Java, false) if is_collector(thread) => {
                format!("jstat -gcutil {pid} 1s")
            }
            // Java wrote the id in hexadecimal until version 19, and has in decimal since.
            (Runtime::Java, false) => {
                format!("jstack {pid} | grep -E -A 20 'nid=({tid:#x}|{tid}) '")
            }
            (Runtime::Java, true) => "run it with -XX:StartFlightRecording".to_owned(),
            // Attaching to Node would leave its inspector's port open.
            (Runtime::Node, false) => "restart it with node --cpu-prof".to_owned(),
            (Runtime::Node, true) => "run it with node --cpu-prof".to_owned(),
            (Runtime::Ruby, false) => format!("rbspy record --pid {pid}"),
            (Runtime::Ruby, true) => "run it under rbspy record".to_owned(),
            (Runtime::Native, false) => format!("perf record -g -t {tid} -- sleep 5"),
            (Runtime::Native, true) => "run it under perf record -g".to_owned(),
            (Runtime::Unknown, _) => return None,
        })
    }
}

/// The garbage collector's threads run no Java code, so they have no stack to show.
fn is_collector(thread: &HotThread) -> bool {
    ["GC ", "G1 ", "VM Thread"].iter().any(|start| thread.name.starts_with(start))
}

pub(super) fn who_is(thread: &HotThread) -> Who {
    Who { name: Some(thread.name.clone()), pid: Some(thread.pid), address: None }
}

pub(super) fn ask_why_of(who: &Who) -> Option<String> {
    Some(format!("cpuscope why {}", who.pid?))
}

pub(super) fn percent(part: f64) -> String {
    format!("{:.0}%", 100.0 * part)
}

/// A count to two significant digits, with commas.
pub(super) fn about(count: f64) -> String {
    let step = 10_f64.powi((count.max(1.0).log10() as i32 - 1).max(0));
    let mut digits = format!("{:.0}", (count / step).round() * step);
    let mut at = digits.len();
    while at > 3 {
        at -= 3;
        digits.insert(at, ',');
    }
    digits
}

pub(super) fn bytes(count: f64) -> String {
    let (mut count, mut unit) = (count, "B");
    for larger in ["KiB", "MiB", "GiB", "TiB"] {
        if count >= 1024.0 {
            (count, unit) = (count / 1024.0, larger);
        }
    }
    let decimals = usize::from(count < 10.0 && unit != "B");
    format!("{count:.decimals$} {unit}")
}

pub(super) fn cpus(count: u32) -> String {
    if count == 1 { "1 CPU".to_owned() } else { format!("{count} CPUs") }
}
