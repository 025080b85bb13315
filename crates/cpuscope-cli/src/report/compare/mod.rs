//! Tables of differences between tracks: in total, by program and by command.

mod commands;
mod figure;
pub mod gate;
mod rows;

pub use figure::{Change, Direction};

use super::marks;
use super::track::{Track, labels};
use crate::args::Rows;
use crate::record::quantities::QUANTITIES;
use crate::record::quantity::Unit;
use crate::record::{OTHERS, Summary};
use crate::text::Bound;
use figure::Figure;
use rows::Named;

const MAX_COLUMNS: usize = 8;
const LABEL_COLUMNS: usize = 32;

/// Tracks side by side. Each after the first has a second column, its change from the first.
#[derive(Debug)]
pub struct Comparison {
    /// Places in the list of tracks.
    pub members: Vec<usize>,
    pub labels: Vec<String>,
    /// The totals come first.
    pub sections: Vec<Section>,
    pub notes: Vec<String>,
}

#[derive(Debug)]
pub struct Section {
    /// Such as "in total" or "by program".
    pub title: String,
    pub differences: Vec<Difference>,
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
    pub change: Option<Change>,
}

/// All the tracks make one comparison, unless there are several files with several targets. Then
/// each target is compared with those of the same label.
pub fn comparisons(tracks: &[Track], limit: Rows) -> Vec<Comparison> {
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
    groups.retain(|group| group.len() > 1);
    groups.into_iter().map(|group| compare(tracks, group, limit.most)).collect()
}

fn compare(tracks: &[Track], mut members: Vec<usize>, most_rows: usize) -> Comparison {
    let mut notes = Vec::new();
    if members.len() > MAX_COLUMNS {
        notes.push(format!("Only the first {MAX_COLUMNS} of {} are compared.", members.len()));
        members.truncate(MAX_COLUMNS);
    }
    let all_labels = labels(&tracks.iter().collect::<Vec<_>>(), LABEL_COLUMNS);
    let labels: Vec<String> = members.iter().map(|&index| all_labels[index].clone()).collect();
    let sides: Vec<&Track> = members.iter().map(|&index| &tracks[index]).collect();

    let mut sections = vec![Section { title: "in total".to_owned(), differences: totals(&sides) }];
    let (kind, by_row) = rows::by_name(&sides);
    let by_command = commands::by_command(&sides);
    notes.extend(note_on_noise(&sides));
    notes.extend(notes_on_marks(&sides, &labels, by_row.iter().chain(&by_command)));
    if !by_row.is_empty() {
        let differences = rows::differences(by_row, most_rows, rows::name_labels);
        sections.push(Section { title: format!("by {kind}"), differences });
    }
    if !by_command.is_empty() {
        let differences = rows::differences(by_command, most_rows, commands::command_labels);
        sections.push(Section { title: "by command".to_owned(), differences });
    }
    Comparison { members, labels, sections, notes }
}

fn note_on_noise(sides: &[&Track]) -> Option<String> {
    if sides.iter().all(|side| side.is_repeated()) {
        let mut counts: Vec<_> = sides.iter().map(|side| side.runs.len().to_string()).collect();
        if counts.iter().all(|count| *count == counts[0]) {
            counts.truncate(1);
        }
        return Some(format!(
            "Means of {} runs. A change has its 95% interval, and is noise if that holds zero.",
            counts.join(" and ")
        ));
    }
    let are_runs = sides.iter().all(|side| side.summary.exit_code.is_some());
    let one_file = sides.iter().all(|side| side.file_index == sides[0].file_index);
    if are_runs && sides.iter().any(|side| side.is_repeated()) {
        Some("Repeated runs are shown as their mean. The noise of a single run is unknown.".into())
    } else if are_runs {
        Some("The noise of single runs is unknown: record with `run --repeat 10` to tell.".into())
    } else if one_file {
        // These are different targets, and not one target before and after a change.
        None
    } else {
        Some("The noise of single recordings is unknown, so a change may be chance.".into())
    }
}

fn notes_on_marks<'a>(
    sides: &[&Track],
    labels: &[String],
    named: impl Iterator<Item = &'a Named>,
) -> Vec<String> {
    let mut notes = Vec::new();
    for (side, label) in sides.iter().zip(labels) {
        let runs = side.runs_or_whole();
        if !side.summary.complete {
            notes.push(format!("{label} is incomplete: its CPU figures are lower bounds."));
        }
        if !side.summary.waiting_complete {
            notes.push(format!(
                "The waiting, throttled and blocked times of {label} are lower bounds."
            ));
        }
        if runs.iter().any(rows::may_hide_namesakes) {
            notes.push(format!("The rows of {label} are lower bounds: the rest is in {OTHERS}."));
        }
        if let Some(code) = side.failure() {
            notes.push(format!("The command of {label} failed, with exit status {code}."));
        }
    }
    let mut figures = named.flat_map(|named| named.figures.iter().flatten());
    if figures.any(Figure::is_estimated) {
        notes.push(marks::ESTIMATE.to_owned());
    }
    let mut rows = sides.iter().flat_map(|side| side.summary.by.iter().flatten());
    if rows.clone().any(marks::is_unseen_children) {
        notes.push(marks::UNSEEN_CHILDREN.to_owned());
    }
    if rows.any(|row| !row.count_complete) {
        notes.push(marks::LOW_COUNT.to_owned());
    }
    notes
}

/// A line for each compared quantity that any of the sides has.
fn totals(sides: &[&Track]) -> Vec<Difference> {
    let mut totals = Vec::new();
    for quantity in QUANTITIES {
        let (Some(mut label), Some(field)) = (quantity.label, quantity.summary) else { continue };
        let mut all_runs = sides.iter().flat_map(|side| side.runs_or_whole());
        let is_worth_a_line = match field.key {
            "p95_percent_of_core" | "peak_percent_of_core" => {
                !all_runs.any(Summary::is_peak_unclear)
            }
            "peak_rss_bytes" => {
                if all_runs.any(|run| run.peak_rss_processes > Some(1)) {
                    label = "peak summed RSS";
                }
                true
            }
            // Most programs never meet most of the causes.
            key if key.starts_with("blocked_") => {
                all_runs.any(|run| quantity.number_in_summary(run) > Some(0.0))
            }
            _ => true,
        };
        let figure = |side: &&Track| {
            let runs = side.runs_or_whole();
            let mut figure = Figure::of_runs(runs, |run| quantity.number_in_summary(run))?;
            figure.bound = Bound::of(runs.iter().all(quantity.is_complete));
            if let [only] = runs {
                figure.uncertainty = (quantity.uncertainty)(only);
            }
            Some(figure)
        };
        let figures: Vec<Option<Figure>> = sides.iter().map(figure).collect();
        if is_worth_a_line && figures.iter().any(Option::is_some) {
            totals.push(difference(label, &figures, quantity.unit));
        }
    }
    let counts: Vec<_> = sides.iter().map(|side| programs_run(side.runs_or_whole())).collect();
    if counts.iter().all(Option::is_some) {
        totals.push(difference("programs run", &counts, Unit::Plain));
    }
    totals
}

/// How many times any program was run, if the rows are programs.
fn programs_run(runs: &[Summary]) -> Option<Figure> {
    let count = |run: &Summary| {
        let rows = run.by.as_deref().filter(|rows| rows::kind_of(rows) == Some("program"))?;
        rows.iter().filter_map(|row| row.count).map(f64::from).reduce(|a, b| a + b)
    };
    let mut rows = runs.iter().flat_map(|run| run.by.iter().flatten());
    let is_complete = rows.all(|row| row.count.is_some() && row.count_complete);
    Some(Figure { bound: Bound::of(is_complete), ..Figure::of_runs(runs, count)? })
}

fn difference(label: &str, figures: &[Option<Figure>], unit: Unit) -> Difference {
    let mut cells = Vec::new();
    for (column, figure) in figures.iter().enumerate() {
        let mut cell = Cell { value: figure::show(figure.as_ref(), unit), change: None };
        if column > 0 {
            cell.change = Some(Change::between(figures[0].as_ref(), figure.as_ref(), unit));
        }
        cells.push(cell);
    }
    Difference { label: label.to_owned(), cells }
}
