//! The verdict of `--max-increase`.

use super::sample::percent_range;
use super::verdict::causes;
use crate::doc::Phrase;
use crate::facts::Figure;
use crate::report::track::Track;
use crate::statistics::Spread;
use crate::text::{printable, truncate};

/// Two runs can agree by chance, and would then claim to have no noise.
const MIN_RUNS: usize = 3;

#[derive(Debug)]
pub struct Verdict {
    pub outcome: Outcome,
    pub sentence: Phrase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// No increase beyond the limit is shown.
    Passed,
    Exceeded,
    CannotJudge,
}

/// `tracks` are those of two files, and `limit` is in percent. The limit is exceeded only if the
/// whole 95% interval of the change in CPU time is above it.
pub fn judge(tracks: &[Track], limit: f64) -> Verdict {
    let option = format!("--max-increase {limit}%");
    let cannot_judge = |cause: &str| Verdict {
        outcome: Outcome::CannotJudge,
        sentence: format!("Cannot judge {option}: {cause}").into(),
    };
    let [base, new] = tracks else {
        return cannot_judge("each recording must be of one command");
    };
    let (before, after) = match (cpu_time(base), cpu_time(new)) {
        (Ok(before), Ok(after)) => (before, after),
        (Err(cause), _) | (_, Err(cause)) => return cannot_judge(&cause),
    };
    let Some(interval) = after.change_from(&before) else {
        return cannot_judge(&format!(
            "the CPU time of {} varies by as much as its size: record more runs",
            base.file
        ));
    };
    let [from, to] = [before.mean, after.mean].map(Figure::seconds);
    let change =
        Phrase::from("CPU time went from ").then(from).then(" to ").then(to).then(format!(
            ", {:+.1}% (95% interval {})",
            100.0 * (after.mean / before.mean - 1.0),
            percent_range(interval)
        ));
    let lead = |word: &str| Phrase::from(format!("{word} {option}: ")).then(change.clone());
    if 100.0 * interval.low > limit {
        let causes = causes(base, new, after.mean - before.mean);
        let causes = causes.map(|causes| Phrase::from("; behind it: ").then(causes));
        return Verdict { outcome: Outcome::Exceeded, sentence: lead("Over").then(causes) };
    }
    let sentence = if 100.0 * interval.high > limit {
        lead("Inconclusive for").then(". More runs would tell")
    } else {
        lead("Within")
    };
    Verdict { outcome: Outcome::Passed, sentence }
}

/// The CPU time of the runs, or why they cannot be judged.
fn cpu_time(track: &Track) -> Result<Spread, String> {
    let file = &track.file;
    if let Some(code) = track.failure() {
        return Err(format!("the command of {file} failed, with exit status {code}"));
    }
    if !track.summary.complete {
        let reason = track.summary.incomplete_reason.as_deref();
        let reason = printable(reason.unwrap_or("some CPU time was not seen"));
        return Err(format!("the total of {file} is incomplete: {}", truncate(&reason, 300)));
    }
    if track.runs.iter().any(|run| run.left_running.is_some()) {
        return Err(format!(
            "the command of {file} left processes running, whose later work is not in the total: \
             record it with --wait-all, or with --also for a daemon"
        ));
    }
    let times: Vec<f64> = track.runs.iter().map(|run| run.cpu_s).collect();
    match Spread::of(&times) {
        Some(spread) if spread.runs >= MIN_RUNS => Ok(spread),
        _ => Err(format!(
            "{file} has {} of the {MIN_RUNS} runs that it takes to know the noise: record it with \
             `cpuscope run --repeat 10`",
            times.len()
        )),
    }
}
