//! The report as text: each track's summary, then their differences.

use super::collect::Track;
use super::compare::{Comparison, Difference, comparisons};
use crate::output::summary_text;
use crate::record::Summary;
use crate::text::{pad_left, pad_right, width};

pub fn render(tracks: &[Track], unicode: bool) -> String {
    let several_files = tracks.iter().any(|track| track.file_index > 0);
    let summary = |track: &Track| {
        let file = if several_files { format!("{}: ", track.file) } else { String::new() };
        let summary = Summary { target: track.title(), ..track.summary.clone() };
        file + &summary_text::render_with(&summary, track.notes(), &track.outline, unicode)
    };
    let differences = comparisons(&tracks.iter().collect::<Vec<_>>());
    tracks.iter().map(summary).chain(differences.iter().map(table)).collect::<Vec<_>>().join("\n")
}

fn table(comparison: &Comparison) -> String {
    let cells = |row: &Difference| {
        let values =
            row.cells.iter().flat_map(|cell| [Some(cell.value.clone()), cell.change.clone()]);
        [row.label.clone()].into_iter().chain(values.flatten()).collect()
    };
    let mut heading = vec![String::new(), comparison.labels[0].clone()];
    heading.extend(
        comparison.labels[1..].iter().flat_map(|label| [label.clone(), "change".to_owned()]),
    );
    let mut lines: Vec<Vec<String>> = vec![heading];
    lines.extend(comparison.totals.iter().map(cells));
    if !comparison.rows.is_empty() {
        lines.extend([vec![], vec![format!("by {}", comparison.row_kind)]]);
        lines.extend(comparison.rows.iter().map(cells));
    }
    let widest = |column: usize| {
        lines.iter().filter_map(|line| line.get(column)).map(|cell| width(cell)).max()
    };
    let widths: Vec<usize> = (0..).map_while(widest).collect();

    let mut out = format!("compared with {}\n", comparison.labels[0]);
    for line in &lines {
        let pad = |(column, cell): (usize, &String)| match column {
            0 => format!("  {}", pad_right(cell, widths[0])),
            _ => format!("  {}", pad_left(cell, widths[column])),
        };
        out += line.iter().enumerate().map(pad).collect::<String>().trim_end();
        out.push('\n');
    }
    out.extend(comparison.notes.iter().map(|note| format!("  {note}\n")));
    out
}
