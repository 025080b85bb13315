//! Tables of differences between tracks, in total and by program.

use std::collections::HashMap;

use super::collect::{Track, labels};
use crate::output::summary_text::row_kind;
use crate::record::quantities::QUANTITIES;
use crate::record::quantity::Unit;
use crate::record::{OTHERS, Row, Summary, UNATTRIBUTED};
use crate::text::{self, Bound, printable, truncate};

const MAX_COLUMNS: usize = 8;
const MAX_NAMES: usize = 15;
const UNKNOWN: &str = "?";

/// Tracks side by side. Each after the first has a second column, its change from the first.
#[derive(Debug)]
pub struct Comparison {
    /// Places in the list of tracks.
    pub members: Vec<usize>,
    pub labels: Vec<String>,
    pub totals: Vec<Difference>,
    /// "program", "process" or "thread".
    pub row_kind: &'static str,
    pub rows: Vec<Difference>,
    pub notes: Vec<String>,
}

#[derive(Debug)]
pub struct Difference {
    pub label: String,
    pub cells: Vec<Cell>,
}

#[derive(Debug)]
pub struct Cell {
    pub value: String,
    /// `None` in the first column.
    pub change: Option<String>,
}

/// All the tracks make one comparison, unless there are several files with several targets. Then
/// each target is compared with those of the same label.
pub fn comparisons(tracks: &[&Track]) -> Vec<Comparison> {
    let one_file = tracks.iter().all(|track| track.file_index == tracks[0].file_index);
    let one_each = tracks.windows(2).all(|pair| pair[0].file_index != pair[1].file_index);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, track) in tracks.iter().enumerate() {
        let fits = |group: &&mut Vec<usize>| {
            one_file || one_each || tracks[group[0]].summary.target == track.summary.target
        };
        match groups.iter_mut().find(fits) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups.into_iter().filter(|group| group.len() > 1).map(|group| compare(tracks, group)).collect()
}

fn compare(tracks: &[&Track], mut members: Vec<usize>) -> Comparison {
    let mut notes = Vec::new();
    if members.len() > MAX_COLUMNS {
        notes.push(format!("Only the first {MAX_COLUMNS} of {} are compared.", members.len()));
        members.truncate(MAX_COLUMNS);
    }
    let all_labels = labels(tracks, 32);
    let labels: Vec<String> = members.iter().map(|&index| all_labels[index].clone()).collect();
    let summaries: Vec<&Summary> = members.iter().map(|&index| &tracks[index].summary).collect();
    for (summary, label) in summaries.iter().zip(&labels) {
        if !summary.complete {
            notes.push(format!("{label} is incomplete: its CPU figures are lower bounds."));
        }
        if !summary.waiting_complete {
            notes.push(format!("The waiting and throttled times of {label} are lower bounds."));
        }
    }
    let mut by: Vec<Option<&[Row]>> = summaries.iter().map(|s| s.by.as_deref()).collect();
    let kind =
        by.iter().flatten().find(|rows| !rows.is_empty()).map_or("program", |rows| row_kind(rows));
    for (rows, label) in by.iter_mut().zip(&labels) {
        // Processes and programs can be matched by name, but threads only with other threads.
        if rows.is_some_and(|rows| {
            !rows.is_empty() && (row_kind(rows) == "thread") != (kind == "thread")
        }) {
            *rows = None;
        }
        if bound_of_rows(*rows) == Bound::Lower {
            notes.push(format!("The rows of {label} are lower bounds: the rest is in {OTHERS}."));
        }
    }
    Comparison {
        members,
        labels,
        totals: totals(&summaries),
        row_kind: kind,
        rows: rows(&by),
        notes,
    }
}

/// Rows of the same name are added up. That sum is a lower bound if more processes or threads of
/// that name may be hidden in "(others)".
fn bound_of_rows(rows: Option<&[Row]>) -> Bound {
    let may_hide_some =
        |rows: &[Row]| rows.iter().any(Row::is_others) && row_kind(rows) != "program";
    Bound::of(!rows.is_some_and(may_hide_some))
}

/// One value in a comparison.
#[derive(Clone, Copy)]
struct Figure {
    value: f64,
    bound: Bound,
    uncertainty: Option<f64>,
}

impl Figure {
    fn exact(value: f64) -> Figure {
        Figure { value, bound: Bound::Exact, uncertainty: None }
    }

    fn show(self, unit: Unit) -> String {
        let Figure { value, bound, uncertainty } = self;
        let (number, uncertainty, suffix) = match unit {
            Unit::Seconds => (bound.seconds(value), uncertainty.map(text::seconds), ""),
            Unit::Percent => {
                (bound.percent(value), uncertainty.map(|it| text::uncertainty(it, 1)), "")
            }
            Unit::PercentOfCore | Unit::Cores => {
                let one_core = if unit == Unit::Cores { 1.0 } else { 100.0 };
                let uncertainty = uncertainty.map(|it| text::uncertainty(it / one_core, 2));
                (bound.cores(value / one_core), uncertainty, " cores")
            }
            Unit::Bytes => {
                (text::bytes(value as u64), uncertainty.map(|it| text::bytes(it as u64)), "")
            }
            Unit::Plain => {
                (text::count(value as u64), uncertainty.map(|it| text::count(it as u64)), "")
            }
        };
        let uncertainty = uncertainty.map(|it| format!(" +/- {it}")).unwrap_or_default();
        format!("{}{number}{uncertainty}{suffix}", bound.sign())
    }
}

/// A line for each compared quantity that any of the summaries has.
fn totals(summaries: &[&Summary]) -> Vec<Difference> {
    let mut totals = Vec::new();
    for quantity in QUANTITIES {
        let Some(label) = quantity.label else { continue };
        let figure = |summary: &&Summary| {
            Some(Figure {
                value: quantity.number_in_summary(summary)?,
                bound: Bound::of((quantity.is_complete)(summary)),
                uncertainty: (quantity.uncertainty)(summary),
            })
        };
        let figures: Vec<Option<Figure>> = summaries.iter().map(figure).collect();
        if figures.iter().any(Option::is_some) {
            totals.push(difference(label, &figures, quantity.unit));
        }
    }
    totals
}

/// Rows are matched by name alone, since ids differ from run to run. Those that changed most come first.
fn rows(by: &[Option<&[Row]>]) -> Vec<Difference> {
    // A name that is absent used no time, unless there are no rows or it may be among "(others)".
    let if_absent = |rows: &Option<&[Row]>| match rows {
        Some(rows) if !rows.iter().any(Row::is_others) => Some(0.0),
        _ => None,
    };
    let absent: Vec<Option<f64>> = by.iter().map(if_absent).collect();
    let mut times: HashMap<Option<&str>, Vec<Option<f64>>> = HashMap::new();
    for (column, rows) in by.iter().enumerate() {
        for row in rows.unwrap_or_default() {
            let values = times.entry(row.name.as_deref()).or_insert_with(|| absent.clone());
            *values[column].get_or_insert(0.0) += row.cpu_s;
        }
    }
    let spread = |values: &[Option<f64>]| {
        let each = || values.iter().map(|value| value.unwrap_or(0.0));
        (each().fold(0.0, f64::max) - each().fold(f64::MAX, f64::min), each().sum::<f64>())
    };
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort_by(|(a_name, a), (b_name, b)| {
        let (a, b) = (spread(a), spread(b));
        b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)).then(a_name.cmp(b_name))
    });
    let rest = times.split_off(times.len().min(MAX_NAMES));
    let line = |label: &str, values: &[Option<f64>]| {
        let figure = |(value, rows): (&Option<f64>, &Option<&[Row]>)| {
            Some(Figure { bound: bound_of_rows(*rows), ..Figure::exact((*value)?) })
        };
        difference(label, &values.iter().zip(by).map(figure).collect::<Vec<_>>(), Unit::Seconds)
    };
    let mut rows = Vec::new();
    for (name, values) in &times {
        rows.push(line(&truncate(&printable(name.unwrap_or(UNATTRIBUTED)), 32), values));
    }
    if !rest.is_empty() {
        let sum = |column: usize| rest.iter().map(|(_, values)| values[column]).sum();
        let values: Vec<Option<f64>> = (0..by.len()).map(sum).collect();
        rows.push(line(&format!("({} more)", rest.len()), &values));
    }
    rows
}

fn difference(label: &str, figures: &[Option<Figure>], unit: Unit) -> Difference {
    let cell = |(column, &figure): (usize, &Option<Figure>)| Cell {
        value: figure.map_or_else(|| UNKNOWN.to_owned(), |figure| figure.show(unit)),
        change: (column > 0).then(|| change(figures[0], figure, unit)),
    };
    Difference { label: label.to_owned(), cells: figures.iter().enumerate().map(cell).collect() }
}

fn change(before: Option<Figure>, after: Option<Figure>, unit: Unit) -> String {
    let (Some(before), Some(after)) = (before, after) else { return UNKNOWN.to_owned() };
    let size = (after.value - before.value).abs();
    if size < 1e-9 {
        return "same".to_owned();
    }
    let sign = if after.value > before.value { '+' } else { '-' };
    let mut change = format!("{sign}{}", Figure::exact(size).show(unit));
    if before.value > 0.0 {
        change += &format!(" ({sign}{})", text::percent(100.0 * size / before.value));
    }
    change
}
