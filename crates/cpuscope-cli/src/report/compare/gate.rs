//! The change in CPU time from one set of runs to another, and the verdict of `--max-increase`.

use super::sample::percent_range;
use super::verdict::causes;
use crate::doc::Phrase;
use crate::facts::Figure;
use crate::record::{self, Summary};
use crate::report::track::Track;
use crate::statistics::{self, Estimate, Interval, Method};
use crate::text::truncate;

/// Two runs can agree by chance, and would then claim to have no noise.
pub const MIN_RUNS: usize = 3;

#[derive(Debug)]
pub struct Verdict {
    pub outcome: Outcome,
    pub sentence: Phrase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// No increase beyond the limit is shown: it is within it, or the runs are inconclusive.
    Passed,
    Exceeded,
    CannotJudge,
}

/// The typical CPU time of each side, and the interval of the change.
struct Measured {
    before_s: f64,
    after_s: f64,
    interval: Interval,
}

impl Measured {
    /// The error says why the runs cannot be judged.
    fn of(tracks: &[Track], method: Method) -> Result<Measured, Phrase> {
        let [base, new] = tracks else {
            return Err("each recording must be of one command".into());
        };
        // Missing work is named first, since more runs would not help then.
        if let Some(obstacle) = obstacle(tracks) {
            return Err(obstacle);
        }
        let (before, after) = (cpu_time(base)?, cpu_time(new)?);
        let interval = after.change_from(&before, method).ok_or_else(|| too_noisy(base))?;
        Ok(Measured { before_s: before.value, after_s: after.value, interval })
    }

    fn change(&self) -> f64 {
        self.after_s / self.before_s - 1.0
    }
}

/// The `comparison` line. `limit` is that of `--max-increase`, in percent.
pub fn line(tracks: &[Track], limit: Option<f64>, method: Method) -> record::Comparison {
    match Measured::of(tracks, method) {
        Ok(measured) => record::Comparison {
            verdict: statistics::Verdict::of(measured.interval, limit.map(|it| it / 100.0)),
            change: Some(measured.change()),
            low: Some(measured.interval.low.max(-1.0)),
            high: Some(measured.interval.high),
            reason: None,
        },
        Err(cause) => record::Comparison {
            verdict: statistics::Verdict::Inconclusive,
            change: None,
            low: None,
            high: None,
            reason: Some(cause.sentence()),
        },
    }
}

/// Whether the answer would tell of a change, but could not say which program is behind it.
/// `limit` is the increase that is allowed, as a fraction.
pub fn lacks_cause(tracks: &[Track], limit: Option<f64>, method: Method) -> bool {
    let Ok(Measured { before_s, after_s, interval }) = Measured::of(tracks, method) else {
        return false;
    };
    let is_change = match limit {
        Some(limit) => interval.low > limit,
        None => statistics::Verdict::of(interval, None) != statistics::Verdict::Same,
    };
    is_change && causes(&tracks[0], &tracks[1], after_s - before_s, method).is_none()
}

/// Why work may be missing from a side, if it may.
pub(super) fn obstacle(tracks: &[Track]) -> Option<Phrase> {
    let lacking = tracks.iter().find(|track| track.runs.iter().any(may_lack_work))?;
    cpu_time(lacking).err()
}

/// `tracks` are those of two files, and `limit` is in percent.
pub fn judge(tracks: &[Track], limit: f64) -> Verdict {
    judge_by(tracks, limit, Method::APART)
}

/// The limit is exceeded only if the whole interval of the change in CPU time is above it.
pub fn judge_by(tracks: &[Track], limit: f64, method: Method) -> Verdict {
    let lead = |word: &str| Phrase::from(format!("{word} --max-increase {limit}%: "));
    let cannot_judge = |cause: Phrase| Verdict {
        outcome: Outcome::CannotJudge,
        sentence: lead("Cannot judge").then(cause),
    };
    let measured = match Measured::of(tracks, method) {
        Ok(measured) => measured,
        Err(cause) => return cannot_judge(cause),
    };
    let Measured { before_s, after_s, interval } = measured;
    let (base, new) = (&tracks[0], &tracks[1]);
    let [from, to] = [before_s, after_s].map(Figure::seconds);
    let percent = 100.0 * measured.change();
    let change = Phrase::from("CPU time went from ").then(from).then(" to ").then(to);
    let change =
        change.then(format!(", {percent:+.1}% (95% interval {})", percent_range(interval)));

    if 100.0 * interval.low > limit {
        let causes = causes(base, new, after_s - before_s, method);
        let causes = causes.map(|causes| Phrase::from("; behind it: ").then(causes));
        let sentence = lead("Over").then(change).then(causes);
        return Verdict { outcome: Outcome::Exceeded, sentence };
    }
    let sentence = if 100.0 * interval.high <= limit {
        lead("Within").then(change)
    } else if interval.high - interval.low >= 1.0 + measured.change().max(0.0) {
        // An interval as wide as the whole cost could hide a doubling.
        return cannot_judge(too_noisy(new));
    } else {
        lead("Inconclusive for").then(change).then(". More runs would tell")
    };
    Verdict { outcome: Outcome::Passed, sentence }
}

fn too_noisy(track: &Track) -> Phrase {
    let subject = Phrase::from("the CPU time of ").then(Phrase::name(&track.file));
    subject.then(" is uncertain by as much as its size: it takes more runs, or longer ones")
}

/// Whether some work of the run may not be in its total.
pub fn may_lack_work(run: &Summary) -> bool {
    !run.complete || run.left_running.is_some()
}

/// The CPU time of the runs, or why they cannot be judged.
fn cpu_time(track: &Track) -> Result<Estimate, Phrase> {
    let about = |before: &str, after: &str| {
        Err(Phrase::from(before).then(Phrase::name(&track.file)).then(after))
    };
    if let Some(code) = track.failure() {
        return about("the command of ", &format!(" failed, with exit status {code}"));
    }
    if !track.summary.complete {
        let reason = track.summary.incomplete_reason.as_deref();
        let reason = truncate(reason.unwrap_or("some CPU time was not seen"), 300);
        return about("the total of ", &format!(" is incomplete: {reason}"));
    }
    if track.runs.iter().any(|run| run.left_running.is_some()) {
        return about("", LEFT_RUNNING);
    }
    let times: Vec<f64> = track.runs.iter().map(|run| run.cpu_s).collect();
    match Estimate::typical(&times) {
        Some(typical) if times.len() >= MIN_RUNS => Ok(typical),
        _ => about(
            "",
            &format!(
                " has {} of the {MIN_RUNS} runs that it takes to know the noise: record it with \
                 `cpuscope run --repeat 10`",
                times.len()
            ),
        ),
    }
}

/// It follows the name of a side.
pub(super) const LEFT_RUNNING: &str =
    " left processes running, whose later work is not counted: --wait-all waits for that";
