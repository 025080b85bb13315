//! CPU time by name, matched across the sides of a comparison.

use std::collections::HashMap;

use super::figure::Figure;
use super::{Difference, LABEL_COLUMNS, difference};
use crate::output::summary_text::row_kind;
use crate::record::quantity::Unit;
use crate::record::{Row, Summary};
use crate::report::chart::names::shorten_apart;
use crate::report::track::Track;
use crate::text::Bound;

/// The CPU time of one program, thread or command on each side.
#[derive(Debug)]
pub struct Named {
    /// Not yet made printable. A name is one word.
    pub words: Vec<String>,
    /// `None` for a side that cannot tell.
    pub figures: Vec<Option<Figure>>,
}

impl Named {
    fn means(&self) -> impl Iterator<Item = f64> {
        self.figures.iter().map(|figure| figure.as_ref().map_or(0.0, Figure::mean))
    }

    fn largest_change(&self) -> f64 {
        self.means().fold(0.0, f64::max) - self.means().fold(f64::MAX, f64::min)
    }
}

pub fn kind_of(rows: &[Row]) -> Option<&'static str> {
    if rows.is_empty() { None } else { Some(row_kind(rows)) }
}

/// Rows of the same name are added up. That sum is a lower bound if more processes or threads of
/// that name may be hidden in "(others)".
pub fn may_hide_namesakes(run: &Summary) -> bool {
    let rows = run.by.as_deref().unwrap_or_default();
    rows.iter().any(Row::is_others) && matches!(row_kind(rows), "process" | "thread")
}

/// What the rows are, and their times. They are matched by name alone, since ids differ from run
/// to run.
pub fn by_name(sides: &[&Track]) -> (&'static str, Vec<Named>) {
    let kind_of_side = |side: &&Track| kind_of(side.summary.by.as_deref()?);
    let kind = sides.iter().find_map(kind_of_side).unwrap_or("program");
    // Processes and programs can be matched by name, but threads and pools only with their kind.
    let is_of_processes = |kind: &str| matches!(kind, "process" | "program");
    let is_matched = |side: &&Track| match kind_of_side(side) {
        Some(own) => own == kind || (is_of_processes(own) && is_of_processes(kind)),
        None => side.summary.by.is_some(),
    };

    let mut times: HashMap<&str, Vec<Option<Figure>>> = HashMap::new();
    for (column, side) in sides.iter().enumerate().filter(|(_, side)| is_matched(side)) {
        let runs = side.runs_or_whole();
        for (run, summary) in runs.iter().enumerate() {
            for row in summary.by.iter().flatten() {
                let figures = times.entry(row.label()).or_insert_with(|| vec![None; sides.len()]);
                let figure = figures[column].get_or_insert_with(|| nothing_in(runs));
                figure.values[run] += row.cpu_s;
                figure.estimated_s += row.estimated_s;
            }
        }
    }
    // A name that is absent used no time, unless it may be among "(others)".
    for (column, side) in sides.iter().enumerate().filter(|(_, side)| is_matched(side)) {
        let runs = side.runs_or_whole();
        if !runs.iter().any(Summary::has_others) {
            for figures in times.values_mut() {
                figures[column].get_or_insert_with(|| nothing_in(runs));
            }
        }
    }
    // A name that some runs lack may be among their "(others)".
    for figures in times.values_mut() {
        for (figure, side) in figures.iter_mut().zip(sides) {
            let Some(figure) = figure else { continue };
            let mut runs = side.runs_or_whole().iter().zip(&figure.values);
            if runs.any(|(run, &time)| time == 0.0 && run.has_others()) {
                figure.bound = Bound::Lower;
            }
        }
    }
    let named = |(name, figures): (&str, _)| Named { words: vec![name.to_owned()], figures };
    (kind, times.into_iter().map(named).collect())
}

/// The figure to which the times of one name are added. What an incomplete run missed may be any
/// name's.
pub fn nothing_in(runs: &[Summary]) -> Figure {
    let bound = Bound::of(runs.iter().all(|run| run.complete && !may_hide_namesakes(run)));
    Figure { bound, ..Figure::exact(vec![0.0; runs.len()]) }
}

pub fn name_labels(named: &[Named]) -> Vec<String> {
    let names: Vec<&str> = named.iter().map(|named| named.words[0].as_str()).collect();
    shorten_apart(&names, LABEL_COLUMNS)
}

/// Those that changed most come first, and the ones past `most` are summed.
pub fn differences(
    mut named: Vec<Named>,
    most: usize,
    labels_of: fn(&[Named]) -> Vec<String>,
) -> Vec<Difference> {
    named.sort_by(|a, b| {
        let by_size = || b.means().sum::<f64>().total_cmp(&a.means().sum());
        let by_change = b.largest_change().total_cmp(&a.largest_change());
        by_change.then_with(by_size).then_with(|| a.words.cmp(&b.words))
    });
    let rest = named.split_off(named.len().min(most));
    let mut differences = Vec::new();
    for (named, label) in named.iter().zip(labels_of(&named)) {
        differences.push(difference(&label, &named.figures, Unit::Seconds));
    }
    if let Some(first) = rest.first() {
        let sum = |column: usize| {
            let mut sum = first.figures[column].clone()?;
            for named in &rest[1..] {
                sum.add(named.figures[column].as_ref()?);
            }
            Some(sum)
        };
        let sums: Vec<Option<Figure>> = (0..first.figures.len()).map(sum).collect();
        differences.push(difference(&format!("({} more)", rest.len()), &sums, Unit::Seconds));
    }
    differences
}
