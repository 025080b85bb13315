//! Running two jobs in turns, until their runs can tell or the time is up.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::progress::Progress;
use crate::child;
use crate::commands::run::job::{Job, MOST_RUNS};
use crate::facts::Figure;
use crate::failure::{Failure, OURS_FAILED};
use crate::messages::say;
use crate::record::{Line, Summary};
use crate::report::collect::Collector;
use crate::report::compare::gate::{lacks_cause, may_lack_work};
use crate::report::track::Track;
use crate::statistics::{Estimate, FEWEST_TURNS, Method, Stopping};

/// Naming the program behind a change may take this many times the turns that showed the change.
const NAMING_FACTOR: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub warmups: u32,
    /// The number of turns, if it is fixed.
    pub runs: Option<usize>,
    pub max_time: Duration,
    /// The increase that is allowed, as a fraction.
    pub limit: Option<f64>,
}

pub struct Turns {
    /// The base, and then the new one. Each has its label as its file's name.
    pub tracks: Vec<Track>,
    /// It depends on how the turns came to an end.
    pub method: Method,
    pub ran_out_of_time: bool,
}

pub fn take(jobs: &[Job; 2], plan: Plan) -> Result<Turns> {
    let mut progress = Progress::new(jobs[0].shows_output);
    for warmup in 1..=plan.warmups {
        progress.show(|| format!("warm-up {warmup} of {}", plan.warmups));
        for job in jobs {
            run(job, &mut progress)?;
        }
    }

    let mut lines = [Vec::new(), Vec::new()];
    let mut first_clear_at = None;
    let mut times = [Vec::new(), Vec::new()];
    let mut stopping = Stopping::new(plan.limit);
    let mut ran_out_of_time = false;
    let started = Instant::now();
    let method = loop {
        progress.show(|| state(&times, plan, started.elapsed()));
        let mut lacks_work = false;
        for side in random_order() {
            let (processes, summary) = run(&jobs[side], &mut progress)?;
            times[side].push(summary.cpu_s);
            lacks_work |= may_lack_work(&summary);
            lines[side].extend(processes);
            lines[side].push(Line::Summary(summary));
        }
        let turns = times[0].len();
        // No number of runs gives a verdict once work is missing, and leftovers would pile up.
        if lacks_work || plan.runs == Some(turns) {
            break Method::IN_TURNS;
        }
        if plan.runs.is_some() {
            continue;
        }
        let elapsed = started.elapsed();
        let has_time = elapsed + elapsed / turns as u32 <= plan.max_time;
        ran_out_of_time = !has_time && turns >= FEWEST_TURNS;
        if ran_out_of_time || turns as u64 == MOST_RUNS {
            break Stopping::AT_THE_END;
        }
        if stopping.can_tell(&times[0], &times[1]) {
            // The time of a brief program is known less well than the total, so it can take more
            // turns to name it. A change may also be spread over all, so those turns are limited.
            let has_tried_enough = turns >= NAMING_FACTOR * *first_clear_at.get_or_insert(turns);
            if has_tried_enough || !lacks_cause(&tracks(jobs, &lines)?, plan.limit, Stopping::EARLY)
            {
                break Stopping::EARLY;
            }
        }
    };
    Ok(Turns { tracks: tracks(jobs, &lines)?, method, ran_out_of_time })
}

fn tracks(jobs: &[Job; 2], lines: &[Vec<Line>; 2]) -> Result<Vec<Track>> {
    let mut tracks = Vec::new();
    for (job, lines) in jobs.iter().zip(lines) {
        let mut collector = Collector::new(None);
        collector.keep_processes();
        for line in lines {
            collector.add(line.clone())?;
        }
        collector.end_file(&job.label)?;
        tracks.extend(collector.into_tracks());
    }
    Ok(tracks)
}

/// Whichever runs second finds the caches as the other left them, so neither may always be second.
fn random_order() -> [usize; 2] {
    // Each `RandomState` has new random keys.
    if RandomState::new().hash_one(0).is_multiple_of(2) { [0, 1] } else { [1, 0] }
}

/// Returns the `process` lines and the summary of one run. If the command fails, this process ends
/// as it did.
fn run(job: &Job, progress: &mut Progress) -> Result<(Vec<Line>, Summary)> {
    let mut processes = Vec::new();
    let mut keep = |line: &Line| {
        if matches!(line, Line::Process(_)) {
            processes.push(line.clone());
        }
    };
    let run = job.run(|| {}, &mut keep)?;
    let label = &job.label;
    // A run that a signal cut short would pass for a cheap one among the others.
    let interruption = child::was_asked_to_end().then_some("interrupted, so there is no verdict");
    if run.exit_code != 0 {
        progress.wipe();
        let (code, hint) = (run.exit_code, job.hint_at_output());
        say(interruption.unwrap_or(&format!("{label} failed with status {code}{hint}")));
        child::exit_like(run.command, code);
    }
    if let Some(message) = interruption {
        return Err(Failure::new(OURS_FAILED, message).into());
    }
    match run.summary {
        Some(summary) if !run.measurement.has_failed => Ok((processes, summary)),
        _ => Err(Failure::new(OURS_FAILED, format!("a run of {label} was not measured")).into()),
    }
}

/// `turn 12, 4.10 s of at most 30.0 s: +8.1% so far`
fn state([base, new]: &[Vec<f64>; 2], plan: Plan, elapsed: Duration) -> String {
    let turn = base.len() + 1;
    let seconds = |time: Duration| Figure::seconds(time.as_secs_f64());
    let turn_takes = elapsed.checked_div(base.len() as u32).unwrap_or_default();
    let is_slow = turn <= FEWEST_TURNS && turn_takes * FEWEST_TURNS as u32 > plan.max_time;
    let mut state = match plan.runs.or(is_slow.then_some(FEWEST_TURNS)) {
        Some(runs) if turn == 1 => format!("turn 1 of {runs}"),
        Some(runs) => {
            let left = turn_takes * (runs - base.len()) as u32;
            format!("turn {turn} of {runs}, about {} to go", seconds(left))
        }
        None => format!("turn {turn}, {} of up to {}", seconds(elapsed), seconds(plan.max_time)),
    };
    if let Some((base, new)) = Estimate::typical(base).zip(Estimate::typical(new))
        && base.value > 0.0
    {
        state += &format!(": {:+.1}% so far", 100.0 * (new.value / base.value - 1.0));
    }
    state
}
