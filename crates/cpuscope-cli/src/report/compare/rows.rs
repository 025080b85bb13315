//! CPU time by name, matched across the sides of a comparison.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::sample::Sample;
use crate::doc::{Phrase, Style};
use crate::facts::{Breakdown, Unit};
use crate::record::{OTHERS, RowKind, Summary};
use crate::report::names::shorten_apart;
use crate::report::timeline::CommandLine;
use crate::report::track::Track;

pub const LABEL_COLUMNS: usize = 32;

/// The memory for the samples of one table, which has a value for each name in each run.
const MOST_SAMPLE_BYTES: usize = 32 << 20;

/// The CPU time of one program, thread or command on each side.
#[derive(Debug)]
pub struct Named {
    /// Not yet made printable.
    pub name: String,
    /// For a command whose arguments were seen: its program, and then those.
    pub command: Option<CommandLine>,
    /// `None` for a side that cannot tell.
    pub samples: Vec<Option<Sample>>,
}

impl Named {
    fn typical_times(&self) -> impl Iterator<Item = f64> {
        self.samples.iter().map(|sample| sample.as_ref().map_or(0.0, Sample::typical))
    }

    fn largest(&self) -> f64 {
        self.typical_times().fold(0.0, f64::max)
    }

    fn largest_change(&self) -> f64 {
        self.largest() - self.typical_times().fold(f64::MAX, f64::min)
    }
}

/// `None` if the summary has no row.
pub fn breakdown_of(summary: &Summary) -> Option<Breakdown> {
    summary.by.as_deref().filter(|rows| !rows.is_empty()).map(Breakdown::of)
}

/// Rows of the same name are added up. That sum is a lower bound if more processes or threads of
/// that name may be hidden in "(others)".
pub fn may_hide_namesakes(run: &Summary) -> bool {
    run.has_others() && breakdown_of(run).is_some_and(|breakdown| !breakdown.has_counts())
}

/// What the rows are, and their times. They are matched by name, since ids differ from run to run.
pub fn by_name(sides: &[&Track]) -> (Breakdown, Vec<Named>) {
    let first = sides.iter().find_map(|side| breakdown_of(&side.summary));
    let breakdown = first.unwrap_or(Breakdown::Program);
    // Processes and programs can be matched by name, but threads and pools only with their like.
    let is_of_processes = |it| matches!(it, Breakdown::Process | Breakdown::Program);
    let is_matched = |side: &&Track| match breakdown_of(&side.summary) {
        Some(own) => own == breakdown || (is_of_processes(own) && is_of_processes(breakdown)),
        None => side.summary.by.is_some(),
    };

    let all_rows = sides.iter().flat_map(|side| side.runs_or_whole()).flat_map(|run| &run.by);
    let kept = largest(all_rows.flatten().map(|row| (row.identity(), row.cpu_s)), sides);
    let mut times: HashMap<(RowKind, &str), Vec<Option<Sample>>> = HashMap::new();
    for (column, side) in sides.iter().enumerate().filter(|(_, side)| is_matched(side)) {
        let runs = side.runs_or_whole();
        for (run, summary) in runs.iter().enumerate() {
            for row in summary.by.iter().flatten() {
                let is_kept = kept.contains(&row.identity());
                let key = if is_kept { row.identity() } else { (RowKind::Others, OTHERS) };
                let samples = times.entry(key).or_insert_with(|| vec![None; sides.len()]);
                let sample = samples[column].get_or_insert_with(|| nothing_in(runs));
                sample.values[run] += row.cpu_s;
                sample.estimated += row.estimated_s;
            }
        }
    }
    // A name that a run lacks used no time in it, unless it may be among that run's "(others)".
    for (column, side) in sides.iter().enumerate().filter(|(_, side)| is_matched(side)) {
        let runs = side.runs_or_whole();
        let has_others: Vec<bool> = runs.iter().map(Summary::has_others).collect();
        for samples in times.values_mut() {
            if let Some(sample) = &mut samples[column] {
                let mut each = has_others.iter().zip(&sample.values);
                sample.is_complete &= !each.any(|(&has_others, &time)| has_others && time == 0.0);
            } else if !has_others.contains(&true) {
                samples[column] = Some(nothing_in(runs));
            }
        }
    }
    let named =
        |((_, name), samples): ((_, &str), _)| Named { name: name.into(), command: None, samples };
    (breakdown, times.into_iter().map(named).collect())
}

/// The keys with the most time in all, as many as there is memory to compare over `sides`.
pub fn largest<K: Hash + Ord>(
    times: impl Iterator<Item = (K, f64)>,
    sides: &[&Track],
) -> HashSet<K> {
    let mut totals: HashMap<K, f64> = HashMap::new();
    for (key, cpu_s) in times {
        *totals.entry(key).or_default() += cpu_s;
    }
    let mut bytes_of_key = size_of::<Named>();
    for side in sides {
        bytes_of_key += size_of::<Sample>() + size_of::<f64>() * side.runs_or_whole().len();
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    totals.into_iter().take(MOST_SAMPLE_BYTES / bytes_of_key).map(|(key, _)| key).collect()
}

/// The sample to which the times of one name are added. What an incomplete run missed may be any
/// name's.
pub fn nothing_in(runs: &[Summary]) -> Sample {
    let is_complete = runs.iter().all(|run| run.complete && !may_hide_namesakes(run));
    Sample { is_complete, ..Sample::new(vec![0.0; runs.len()], Unit::Seconds) }
}

pub fn name_labels(named: &[Named]) -> Vec<String> {
    let names: Vec<&str> = named.iter().map(|named| named.name.as_str()).collect();
    shorten_apart(&names, LABEL_COLUMNS)
}

/// The lines of a table. Those that changed most come first, and the rest are summed in one.
pub fn largest_changes(
    all: Vec<Named>,
    style: Style,
    labels_of: fn(&[Named]) -> Vec<String>,
) -> Vec<(Phrase, Vec<Option<Sample>>)> {
    // Finding a typical time sorts the runs, which is too much work for each comparison.
    let mut ranked: Vec<_> =
        all.into_iter().map(|it| (it.largest_change(), it.largest(), it)).collect();
    ranked.sort_unstable_by(|(a_change, a_size, a), (b_change, b_size, b)| {
        let by_time = b_change.total_cmp(a_change).then(b_size.total_cmp(a_size));
        by_time.then_with(|| (&a.name, &a.command).cmp(&(&b.name, &b.command)))
    });
    let all: Vec<Named> = ranked.into_iter().map(|(_, _, named)| named).collect();
    let least_s = style.least_row_s(all.iter().map(Named::largest).fold(0.0, f64::max));
    // A small program is still shown if it makes much of the change.
    let least_change_s = all.first().map_or(0.0, Named::largest_change) / 4.0;
    let is_notable =
        |named: &Named| named.largest() >= least_s || named.largest_change() > least_change_s;
    let (mut shown, mut rest): (Vec<Named>, Vec<Named>) = all.into_iter().partition(is_notable);
    rest.extend(shown.split_off(shown.len().min(style.rows.most)));

    let labels = labels_of(&shown).into_iter().map(|label| Phrase::name(&label));
    let mut lines: Vec<_> = labels.zip(shown.into_iter().map(|named| named.samples)).collect();
    if let Some(first) = rest.first() {
        let sum = |column: usize| {
            let mut sum = first.samples[column].clone()?;
            for named in &rest[1..] {
                sum.add(named.samples[column].as_ref()?);
            }
            Some(sum)
        };
        let sums = (0..first.samples.len()).map(sum).collect();
        lines.push((format!("({} more)", rest.len()).into(), sums));
    }
    lines
}
