//! What is said of the CPU times of repeated runs: where they lie, and which are odd.

use super::blocks::Phrase;
use super::tables::interval;
use crate::facts::Figure;
use crate::record::Summary;
use crate::statistics::{Estimate, Scatter};

fn cpu_times(runs: &[Summary]) -> Vec<f64> {
    runs.iter().map(|run| run.cpu_s).collect()
}

/// The sentences that follow the mean of `runs`. There are none for a single run.
pub(super) fn sentences(runs: &[Summary]) -> Vec<Phrase> {
    let typical = Estimate::typical(&cpu_times(runs));
    let Some((typical, [median, range])) = typical.zip(median_and_range(runs)) else {
        return Vec::new();
    };
    let count = Figure::count(runs.len() as u64);
    let mut spread = Phrase::from("That is the mean of ").then(count).then(" runs: median ");
    spread = spread.then(median).then(", range ").then(range).then(".");
    let mut sentences = vec![spread];
    // An interval of lower bounds has no upper end.
    if runs.iter().all(|run| run.complete) {
        let ends = typical.interval();
        let cost = Phrase::from("A typical run used ").then(Figure::seconds(typical.value));
        let ends = interval(ends.low.max(0.0), ends.high);
        sentences.push(cost.then(" (95% interval ").then(ends).then(")."));
    }
    sentences.extend(may_differ(runs));
    sentences.extend(odd_runs(runs, None));
    sentences
}

pub fn median_and_range(runs: &[Summary]) -> Option<[Phrase; 2]> {
    let Scatter { median, min, max, .. } = Scatter::of(&cpu_times(runs))?;
    let median = Figure::seconds(median).at_least_unless(runs.iter().all(|run| run.complete));
    Some([median.into(), interval(min, max)])
}

/// Warns of runs that are put together for no better reason than the name of their program.
pub fn may_differ(runs: &[Summary]) -> Option<Phrase> {
    let (last, earlier) = runs.split_last()?;
    let are_of_one_repeat = earlier.iter().all(|run| run.more_runs);
    if are_of_one_repeat || !runs.iter().any(|run| run.arguments_left_out) {
        return None;
    }
    Some(Phrase::from("The runs of ").then(Phrase::name(&last.target)).then(
        " are grouped by their program alone, and their arguments may differ; \
         `run --name` tells commands apart.",
    ))
}

/// Warns of runs that are unlike the rest. `label` says whose they are, where there are several.
pub fn odd_runs(runs: &[Summary], label: Option<&str>) -> Option<Phrase> {
    let times = cpu_times(runs);
    let odd_runs = Scatter::of(&times)?.odd_runs;
    let odd_times: Vec<f64> = odd_runs.iter().map(|&place| times[place]).collect();
    let Scatter { min, max, .. } = Scatter::of(&odd_times)?;
    let (subject, used) = match odd_runs[..] {
        [0] => ("The first run".to_owned(), Figure::seconds(max).into()),
        [place] => (format!("Run {}", place + 1), Figure::seconds(max).into()),
        _ => (format!("{} runs", odd_runs.len()), interval(min, max)),
    };
    let whose = label.map(|label| Phrase::from(" of ").then(Phrase::name(label)));
    let sentence = Phrase::from(subject).then(whose).then(" used ").then(used);
    let remedy = match odd_runs[..] {
        [0] => ": --warmup leaves it out, and --prepare can make all runs start alike",
        _ => "",
    };
    Some(sentence.then(format!(", unlike the rest{remedy}.")))
}
