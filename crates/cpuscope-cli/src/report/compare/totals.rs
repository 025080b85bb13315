//! The totals of the sides of a comparison, each as one line of a table.

use super::rows::breakdown_of;
use super::sample::Sample;
use crate::facts::{
    Breakdown, Figure, Memory, MemoryKind, Rates, ThreadState, ThreadStates, wall_time,
};
use crate::record::Summary;
use crate::report::track::Track;

pub const CPU_TIME: &str = "CPU time";

/// A label, and the value on each side that can tell.
pub type Total = (&'static str, Vec<Option<Sample>>);

pub fn cpu_time(run: &Summary) -> Figure {
    Figure::seconds(run.cpu_s).at_least_unless(run.complete && run.left_running.is_none())
}

pub fn mean_rate(run: &Summary) -> Figure {
    Rates::of(run, None).mean
}

/// Whether all the sides are commands, even if cut short. The total CPU time then tells what each
/// costs. Otherwise it depends on how long each was recorded, and the mean tells.
pub fn are_runs(sides: &[&Track]) -> bool {
    sides.iter().all(|side| !side.runs.is_empty() || side.summary.cut_short)
}

pub fn totals(sides: &[&Track], is_verbose: bool) -> Vec<Total> {
    let mut totals = Vec::new();
    let mut add = |label, figure: &dyn Fn(&Summary, &Track) -> Option<Figure>| {
        let sample = |side: &&Track| Sample::of_runs(side.runs_or_whole(), |run| figure(run, side));
        let samples: Vec<Option<Sample>> = sides.iter().map(sample).collect();
        // Most programs never meet most of the states of threads.
        if samples.iter().flatten().any(|sample| sample.typical() > 0.0) || label == CPU_TIME {
            totals.push((label, samples));
        }
    };
    let part = |seconds: Option<f64>, run: &Summary| {
        Some(Figure::seconds(seconds?).at_least_unless(run.complete))
    };
    add(CPU_TIME, &|run, _| Some(cpu_time(run)));
    if is_verbose {
        add("user", &|run, _| part(run.user_s, run));
        add("system", &|run, _| part(run.system_s, run));
    }
    add("wall time", &|run, _| Some(wall_time(run)));
    if is_verbose || !are_runs(sides) {
        add("mean cores", &|run, _| (!run.cut_short).then(|| mean_rate(run).in_cores()));
        add("p95 cores", &|run, side| Rates::of(run, side.cpus).p95.map(Figure::in_cores));
        add("peak cores", &|run, side| Rates::of(run, side.cpus).peak.map(Figure::in_cores));
    }
    // A sum of RSS counts shared pages many times, so it is compared only with its like.
    let runs = || sides.iter().flat_map(|side| side.runs_or_whole());
    if runs().filter_map(Memory::of_summary).any(|peak| peak.kind == MemoryKind::SummedRss) {
        add("peak summed RSS", &|run, _| Some(Memory::peak_rss(run)?.figure));
    } else {
        add("peak memory", &|run, _| Some(Memory::of_summary(run)?.figure));
    }
    for state in ThreadState::ALL {
        if state.holds_back() || (is_verbose && state != ThreadState::Running) {
            add(state.label(), &|run, _| Some(ThreadStates::of_summary(run)?.time(state)));
        }
    }
    if is_verbose {
        add("programs seen", &|run, _| programs_seen(run));
    }
    totals
}

/// How many times any program was seen to run, if the rows are programs.
fn programs_seen(run: &Summary) -> Option<Figure> {
    if breakdown_of(run) != Some(Breakdown::Program) {
        return None;
    }
    let counts = run.by.iter().flatten().filter_map(|row| row.count);
    Some(Figure::count(counts.map(u64::from).sum()))
}
