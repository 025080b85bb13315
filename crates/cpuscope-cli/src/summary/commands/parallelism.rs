//! When a job was not parallel, what ran then, and what that leaves for more cores to gain.

use jiff::Timestamp;

use super::load::{Load, Slice};
use super::tree::Processes;
use crate::record::{Process, seconds_between};

/// A mean number of runnable threads up to this is nearer to one than to two.
const ONE_THREAD: f64 = 1.5;
/// Below this many, a job is waiting and not working.
const IDLE_THREADS: f64 = 0.2;
/// A stretch is worth telling if it lasts this long, and for this part of the whole. A briefer
/// burst of threads does not end a stretch.
const SHORTEST_STRETCH_S: f64 = 0.3;
const SMALLEST_STRETCH_SHARE: f64 = 0.05;
const MOST_STRETCHES: usize = 3;
/// With fewer processes at work than this, one of them may be what the others are waiting for.
const SEVERAL_AT_ONCE: f64 = 2.5;

#[derive(Clone, Debug)]
pub struct Parallelism {
    /// Whether it is judged by runnable threads. If not, only the cores that it used are known.
    pub knows_waiting: bool,
    pub duration_s: f64,
    /// For how long one thread or none was runnable.
    pub serial_s: f64,
    /// No number of cores can make the job shorter than this.
    pub shortest_s: f64,
    /// The longest stretches of one thread or none, longest first.
    pub stretches: Vec<Stretch>,
}

#[derive(Clone, Debug)]
pub struct Stretch {
    /// Seconds from the start of the first reading.
    pub start_s: f64,
    pub duration_s: f64,
    /// The mean number of runnable threads.
    pub runnable: f64,
    /// The process that did most of the work. If none did, it is the one that the job was waiting
    /// for: a `sleep`, a download, or a script of many brief commands.
    pub running: Option<Process>,
}

impl Parallelism {
    pub fn of(load: &Load, processes: &Processes) -> Parallelism {
        let (knows_waiting, duration_s) = (load.knows_waiting(), load.duration_s());
        let mut spans = serial_spans(&load.slices);
        let serial_s = spans.iter().map(|span| span.duration_s).sum();
        // The cores alone cannot tell a serial job from one on a busy machine, unless it got more
        // of them at other times.
        if !knows_waiting && serial_s > 0.9 * duration_s {
            spans.clear();
        }
        let least_s = SHORTEST_STRETCH_S.max(SMALLEST_STRETCH_SHARE * duration_s);
        spans.retain(|span| span.duration_s >= least_s);
        spans.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
        spans.truncate(MOST_STRETCHES);
        let start = load.start.unwrap_or_default();
        let stretch = |span: &Slice| Stretch {
            start_s: span.start_s,
            duration_s: span.duration_s,
            runnable: span.runnable(),
            running: running_in(span, start, processes, knows_waiting).cloned(),
        };
        // Only a process with a single thread tells how long it waited, and no cores speed that up.
        let single_threaded = processes.iter().filter(|process| process.waiting_s.is_some());
        let longest_thread_s = single_threaded.map(|process| process.own_s).fold(0.0, f64::max);
        let unavoidable_s: f64 = load.slices.iter().map(unavoidable_s).sum();
        Parallelism {
            knows_waiting,
            duration_s,
            serial_s,
            shortest_s: unavoidable_s.max(longest_thread_s).min(duration_s),
            stretches: spans.iter().map(stretch).collect(),
        }
    }
}

/// What would be left of a slice if no thread waited for a CPU, and parallel work took no time.
fn unavoidable_s(slice: &Slice) -> f64 {
    let runnable = slice.runnable();
    if runnable <= 1.0 {
        return slice.duration_s - slice.waiting_s();
    }
    // A mean of 1.3 threads leaves at least 70% of the time to a single one.
    let serial_share = (2.0 - runnable).max(0.0);
    serial_share * slice.cpu_s / runnable
}

/// Joins the consecutive slices in which one thread or none was runnable. Idle slices and working
/// ones are kept apart, since they have different causes.
fn serial_spans(slices: &[Slice]) -> Vec<Slice> {
    let is_idle = |slice: &Slice| slice.runnable() < IDLE_THREADS;
    let mut runs: Vec<Slice> = Vec::new();
    let kind = |slice: &Slice| (is_idle(slice), slice.runnable() > ONE_THREAD);
    let is_alike = |a: &Slice, b: &Slice| kind(a) == kind(b) && b.start_s - a.end_s < b.duration_s;
    for run in slices.chunk_by(is_alike) {
        let mut joined = run[0];
        run[1..].iter().for_each(|later| joined.extend(later));
        runs.push(joined);
    }
    let mut spans: Vec<Slice> = Vec::new();
    for run in runs {
        if let Some(last) = spans.last_mut()
            && run.start_s - last.end_s < SHORTEST_STRETCH_S
            && (kind(last) == kind(&run) || run.duration_s < SHORTEST_STRETCH_S)
        {
            last.extend(&run);
        } else {
            spans.push(run);
        }
    }
    spans.retain(|span| span.runnable() <= ONE_THREAD);
    spans
}

/// The process to name for `span`, of a job whose readings begin at `start`.
fn running_in<'a>(
    span: &Slice,
    start: Timestamp,
    processes: &'a Processes,
    knows_waiting: bool,
) -> Option<&'a Process> {
    let mut busiest = (0.0, None);
    let mut best_fit = (0.0, None);
    // The CPU time of the processes, and that sum with each weighted by the cores that it used.
    let (mut known_cpu_s, mut weighted_cpu_s) = (0.0, 0.0);
    for process in processes.iter() {
        // Its CPU time is that within the recording, so its life is cut to the recording too.
        let from_s = seconds_between(start, process.start).max(0.0);
        let to_s = process.end.map_or(span.end_s, |end| seconds_between(start, end));
        let overlap_s = to_s.min(span.end_s) - from_s.max(span.start_s);
        if overlap_s <= 0.0 {
            continue;
        }
        let part_of_life = overlap_s / (to_s - from_s);
        let cpu_s = process.own_s * part_of_life;
        known_cpu_s += cpu_s;
        weighted_cpu_s += cpu_s * (cpu_s / overlap_s);
        if cpu_s > busiest.0 {
            busiest = (cpu_s, Some(process));
        }
        // This is highest for a process that fills the stretch and lives no longer than it.
        let fit = overlap_s * part_of_life;
        if fit > best_fit.0 && overlap_s > 0.5 * span.duration_s {
            best_fit = (fit, Some(process));
        }
    }
    if span.runnable() < IDLE_THREADS {
        return best_fit.1;
    }
    if busiest.0 > 0.4 * span.cpu_s {
        return busiest.1;
    }
    // Several that each got a small part of a core were parallel but held back, so none is to blame.
    let cores = span.cpu_s / span.duration_s;
    let is_shared = !knows_waiting
        && known_cpu_s > 0.5 * span.cpu_s
        && cores > SEVERAL_AT_ONCE * weighted_cpu_s / known_cpu_s;
    if is_shared { None } else { best_fit.1 }
}
