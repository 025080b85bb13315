//! Tables of differences between tracks, in total and by program.

use std::collections::HashMap;

use super::collect::{Track, labels};
use crate::output::summary_text::{peak_cores, row_kind};
use crate::record::{OTHERS, Row, Summary, UNATTRIBUTED};
use crate::text::{self, printable, truncate};

const MAX_COLUMNS: usize = 8;
const MAX_NAMES: usize = 15;
const UNKNOWN: &str = "?";
const PEAK: &str = "peak";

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

/// One comparison of everything, unless several files have several targets: then like goes with like.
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
        // A process is named after its program, but a thread need not be.
        rows.take_if(|rows| !rows.is_empty() && (row_kind(rows) == "thread") != (kind == "thread"));
        if rows.is_some_and(|rows| rows.iter().any(Row::is_others) && row_kind(rows) != "program") {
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

type Format = fn(f64) -> String;
type Measure = (&'static str, fn(&Summary) -> Option<f64>, Format);

fn totals(summaries: &[&Summary]) -> Vec<Difference> {
    let cores: Format = |percent| format!("{} cores", text::cores(percent / 100.0));
    let measures: [Measure; 10] = [
        ("wall time", |s| Some(s.duration_s), text::seconds),
        ("CPU time", |s| Some(s.cpu_s), text::seconds),
        ("user", |s| s.user_s, text::seconds),
        ("system", |s| s.system_s, text::seconds),
        ("mean", |s| Some(s.mean_percent_of_core), cores),
        ("p95", |s| Some(s.p95_percent_of_core), cores),
        (PEAK, |s| Some(s.peak_percent_of_core), cores),
        (
            "peak memory",
            |s| s.peak_rss_bytes.map(|bytes| bytes as f64),
            |bytes| text::bytes(bytes as u64),
        ),
        ("waiting", |s| s.waiting_s, text::seconds),
        ("throttled", |s| s.throttled_s, text::seconds),
    ];
    let row = |(label, value, format): Measure| {
        let values: Vec<Option<f64>> = summaries.iter().map(|summary| value(summary)).collect();
        let mut row = difference(label, &values, format);
        if label == PEAK {
            for (cell, summary) in row.cells.iter_mut().zip(summaries) {
                cell.value = format!("{} cores", peak_cores(summary, "+/-"));
            }
        }
        values.iter().any(Option::is_some).then_some(row)
    };
    measures.into_iter().filter_map(row).collect()
}

/// Rows are matched by name alone, since ids differ from run to run. Those that changed most come first.
fn rows(by: &[Option<&[Row]>]) -> Vec<Difference> {
    // A name that is absent used no time, unless there are no rows or it may be among "(others)".
    let if_absent =
        |rows: &Option<&[Row]>| rows.filter(|rows| !rows.iter().any(Row::is_others)).map(|_| 0.0);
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
    let row = |(name, values): &(Option<&str>, Vec<Option<f64>>)| {
        difference(&truncate(&printable(name.unwrap_or(UNATTRIBUTED)), 32), values, text::seconds)
    };
    let mut rows: Vec<Difference> = times.iter().map(row).collect();
    if !rest.is_empty() {
        let sum = |column: usize| rest.iter().map(|row| row.1[column]).sum();
        let values: Vec<Option<f64>> = (0..by.len()).map(sum).collect();
        rows.push(difference(&format!("({} more)", rest.len()), &values, text::seconds));
    }
    rows
}

fn difference(label: &str, values: &[Option<f64>], format: Format) -> Difference {
    let change = |value: Option<f64>| {
        let Some((before, after)) = values[0].zip(value) else {
            return UNKNOWN.to_owned();
        };
        let size = (after - before).abs();
        if size < 1e-9 {
            return "same".to_owned();
        }
        let sign = if after > before { '+' } else { '-' };
        let share =
            (before > 0.0).then(|| format!(" ({sign}{})", text::percent(100.0 * size / before)));
        format!("{sign}{}{}", format(size), share.unwrap_or_default())
    };
    let cell = |(column, &value): (usize, &Option<f64>)| Cell {
        value: value.map_or_else(|| UNKNOWN.to_owned(), format),
        change: (column > 0).then(|| change(value)),
    };
    Difference { label: label.to_owned(), cells: values.iter().enumerate().map(cell).collect() }
}
