//! The verdict of `--max-increase`.

use super::figure::{Figure, percent_range};
use super::{LABEL_COLUMNS, rows};
use crate::report::track::Track;
use crate::statistics::Spread;
use crate::text::{self, printable, truncate};

/// Two runs can agree by chance, and would then claim to have no noise.
const MIN_RUNS: usize = 3;
/// A program is named as a cause if it has this share of the increase.
const NOTABLE_SHARE: f64 = 0.1;
const MAX_NAMED: usize = 5;

#[derive(Debug)]
pub struct Verdict {
    pub outcome: Outcome,
    /// Printable.
    message: String,
    /// The printable names of those behind an increase, each with its own.
    causes: Vec<(String, String)>,
}

impl Verdict {
    /// The two functions make text and names safe for where the sentence goes.
    pub fn sentence(&self, text: fn(&str) -> String, name: fn(&str) -> String) -> String {
        let mut sentence = text(&self.message);
        for (place, (program, increase)) in self.causes.iter().enumerate() {
            sentence += if place == 0 { "; behind it: " } else { ", " };
            sentence += &format!("{} {}", name(program), text(increase));
        }
        sentence
    }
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
        message: format!("cannot judge {option}: {cause}"),
        causes: Vec::new(),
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
    let change = format!(
        "CPU time went from {} to {}, {:+.1}% (95% interval {})",
        text::seconds(before.mean),
        text::seconds(after.mean),
        100.0 * (after.mean / before.mean - 1.0),
        percent_range(interval)
    );
    if 100.0 * interval.low > limit {
        let causes = causes(base, new, after.mean - before.mean);
        let mut message = format!("over {option}: {change}");
        if causes.is_empty() {
            message += "; no one program is shown to be behind it";
        }
        return Verdict { outcome: Outcome::Exceeded, message, causes };
    }
    let message = if 100.0 * interval.high > limit {
        format!("not shown to be over {option}, nor within it: {change}; more runs would tell")
    } else {
        format!("within {option}: {change}")
    };
    Verdict { outcome: Outcome::Passed, message, causes: Vec::new() }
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

/// Names the programs whose own increase is shown, and is a notable part of `increase_s`.
fn causes(base: &Track, new: &Track, increase_s: f64) -> Vec<(String, String)> {
    let (_, named) = rows::by_name(&[base, new]);
    let mut risen = Vec::new();
    for named in &named {
        let [Some(before), Some(after)] = &named.figures[..] else { continue };
        let rise_s = after.mean() - before.mean();
        if rise_s >= NOTABLE_SHARE * increase_s && is_shown_to_rise(before, after) {
            let estimate = if before.is_estimated() || after.is_estimated() { "~" } else { "" };
            let name = truncate(&printable(&named.words[0]), LABEL_COLUMNS).into_owned();
            risen.push((rise_s, name, format!("{estimate}+{}", text::seconds(rise_s))));
        }
    }
    risen.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    risen.into_iter().take(MAX_NAMED).map(|(_, name, increase)| (name, increase)).collect()
}

fn is_shown_to_rise(before: &Figure, after: &Figure) -> bool {
    let spreads = before.spread().zip(after.spread());
    spreads.is_some_and(|(before, after)| after.difference_from(&before).low > 0.0)
}
