//! The sections below the graph. They hold the blocks of the text, and need no script.

use crate::args::Rows;
use crate::doc::html::{Decoration, escape, write};
use crate::doc::{Block, Style, Subject, tables};
use crate::report::blocks;
use crate::report::chart::{Chart, Clock, Series, colors};
use crate::report::compare::comparisons;
use crate::report::track::Track;

pub fn render(tracks: &[Track], chart: &Chart, rows: Rows) -> String {
    // The page has room for all that `--verbose` adds.
    let style = Style { rows, is_verbose: true, unicode: true };
    let is_drawn = |track: &usize| chart.series.iter().any(|series| series.track == *track);
    let mut html = String::new();
    // These are made of all the tracks, drawn or not, so that they are the tables of the text.
    for comparison in comparisons(tracks, style) {
        if comparison.members.iter().any(is_drawn) {
            html += &format!("<section>\n{}</section>\n", plain(&comparison.details));
        }
    }
    for series in &chart.series {
        html += &section(&tracks[series.track], series, chart.series.len() == 1, style);
    }
    html
}

/// Blocks whose rows have no place in the graph.
pub fn plain(blocks: &[Block]) -> String {
    write(blocks, &|_| Decoration::default())
}

fn section(track: &Track, series: &Series, is_alone: bool, style: Style) -> String {
    let mut heading = String::new();
    if !is_alone {
        let answer = plain(&blocks::answer(track));
        let title = swatch(Some(series.color)) + &escape(&series.label);
        heading = format!("<h2>{title}</h2>\n{answer}");
    }
    // The table of repeated runs has its own rows, which are not those of the graph's layers.
    let has_layers = is_alone && !track.is_repeated();
    let row_colors = colors::of_rows(track);
    let decorate = |subject| match subject {
        Subject::Row(index) if has_layers => {
            Decoration { before_name: swatch(row_colors[index]), ..Decoration::default() }
        }
        _ => link(subject, track, series).unwrap_or_default(),
    };
    // Each table gets a cell of the grid, together with the notes that follow it.
    let details = blocks::details(track, style);
    let mut cells = String::new();
    for group in details.chunk_by(|_, next| matches!(next, Block::Note(_))) {
        let mut html = write(group, &decorate);
        if is_breakdown(&group[0]) && has_layers {
            html += &all_rows(track, style, &decorate);
        }
        if !html.is_empty() {
            cells += &format!("<div>{html}</div>\n");
        }
    }
    format!("<section>\n{heading}<div class=\"summary\">\n{cells}</div></section>\n")
}

fn is_breakdown(block: &Block) -> bool {
    let Block::Table(table) = block else { return false };
    table.rows.iter().any(|row| matches!(row.subject, Some(Subject::Row(_))))
}

/// The table of who used the time once more, folded away, if the first could not hold every row.
fn all_rows(track: &Track, style: Style, decorate: &dyn Fn(Subject) -> Decoration) -> String {
    let rows = track.summary.by.as_deref().unwrap_or_default();
    if rows.len().saturating_sub(1) <= style.rows.most {
        return String::new();
    }
    let style = Style { rows: Rows { most: usize::MAX }, is_verbose: false, ..style };
    let table = write(&tables::of_rows(rows, track.summary.cpu_s, style), decorate);
    format!("<details><summary>All {} rows</summary>\n{table}</details>", rows.len())
}

fn swatch(color: Option<&str>) -> String {
    format!("<i class=\"swatch\" style=\"background:{}\"></i>", color.unwrap_or("none"))
}

/// Makes a row lead to its place in the graph, by way of `main.js`.
fn link(subject: Subject, track: &Track, series: &Series) -> Option<Decoration> {
    let clock = Clock::of(track)?;
    let attributes = match subject {
        Subject::Row(_) => return None,
        Subject::Process { pid, start } => {
            let (place, start_s) = (series.track, clock.seconds_to(start));
            format!(" data-track=\"{place}\" data-pid=\"{pid}\" data-start=\"{start_s}\"")
        }
        Subject::Stretch { start_s, end_s } => {
            format!(" data-start=\"{start_s}\" data-end=\"{end_s}\"")
        }
    };
    let button = r#"<button type="button" aria-label="Show in the graph"></button>"#;
    Some(Decoration { attributes, before_name: button.to_owned() })
}
