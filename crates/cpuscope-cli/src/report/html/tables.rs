//! The summaries and comparisons below the graph. They need no script.

use crate::output::summary_text::{facts, row_kind};
use crate::record::Row;
use crate::report::chart::{Chart, Series, colors, escape, row_labels};
use crate::report::collect::Track;
use crate::report::compare::{Comparison, Difference, comparisons};
use crate::text;

/// Rows past this many are folded away.
const OPEN_ROWS: usize = 10;
/// With several tracks, the rows past this many are summed.
const MAX_ROWS_OF_SEVERAL: usize = 50;

pub fn render(tracks: &[Track], chart: &Chart) -> String {
    // These are made of all the tracks, drawn or not, so that they are the tables of the text.
    let comparisons = comparisons(&tracks.iter().collect::<Vec<_>>());
    let mut html = String::new();
    for comparison in &comparisons {
        let is_drawn = comparison.members.iter().any(|&track| color_of(track, chart).is_some());
        if is_drawn || comparisons.len() == 1 {
            html += &differences(comparison, chart);
        }
    }
    for series in &chart.series {
        html += &summary(&tracks[series.track], series, chart.series.len() == 1);
    }
    html
}

pub fn paragraphs(notes: &[String]) -> String {
    notes.iter().map(|note| format!("<p class=\"note\">{}</p>\n", escape(note))).collect()
}

fn color_of(track: usize, chart: &Chart) -> Option<&'static str> {
    chart.series.iter().find(|series| series.track == track).map(|series| series.color)
}

fn swatch(color: Option<&str>) -> String {
    format!("<i class=\"swatch\" style=\"background:{}\"></i>", color.unwrap_or("none"))
}

fn summary(track: &Track, series: &Series, alone: bool) -> String {
    let mut facts = facts(&track.summary);
    if let Some(code) = track.summary.exit_code {
        facts.push(("exit status", code.to_string()));
    }
    facts.extend(track.notes());
    facts.push(("file", track.file.clone()));
    let fact = |(label, value): &(&str, String)| {
        format!(
            "<tr><th scope=\"row\">{label}</th><td>{}</td></tr>\n",
            escape(&text::truncate(value, 400))
        )
    };
    let facts: String = facts.iter().map(fact).collect();
    let heading = if alone {
        "Summary".to_owned()
    } else {
        swatch(Some(series.color)) + &escape(&series.label)
    };
    let rows = track.summary.by.as_deref().filter(|rows| !rows.is_empty());
    let rows = rows.map(|rows| who(rows, track.summary.cpu_s, alone)).unwrap_or_default();
    format!(
        "<section class=\"summary\">\n<div><h2>{heading}</h2>\n<table class=\"facts\">\n{facts}</table></div>\n\
         {rows}</section>\n"
    )
}

/// The table of who used the time.
fn who(rows: &[Row], total_s: f64, alone: bool) -> String {
    let kind = row_kind(rows);
    let mut rows = rows.to_vec();
    if !alone && rows.len() > MAX_ROWS_OF_SEVERAL {
        let rest = rows.split_off(MAX_ROWS_OF_SEVERAL);
        let cpu_s = rest.iter().map(|row| row.cpu_s).sum();
        rows.push(Row { name: Some("(the rest)".to_owned()), cpu_s, ..Row::default() });
    }
    let mut lines = Vec::new();
    for ((row, label), color) in rows.iter().zip(row_labels(&rows, 60)).zip(colors::of_rows(&rows))
    {
        let share = if total_s > 0.0 { 100.0 * row.cpu_s / total_s } else { 100.0 };
        let count = match row.count {
            Some(count) if kind == "program" => text::count(count.into()),
            _ => String::new(),
        };
        lines.push(format!(
            "<tr><th scope=\"row\">{}{}</th><td>{}</td><td>{}</td>\
             <td class=\"bar\"><i style=\"width:{:.1}%\"></i></td><td>{}</td></tr>\n",
            if alone { swatch(color) } else { String::new() },
            escape(&label),
            escape(&text::seconds(row.cpu_s)),
            escape(&text::percent(share)),
            share.min(100.0),
            count
        ));
    }
    let mut folded = String::new();
    if lines.len() > OPEN_ROWS + 2 {
        let rest = lines.split_off(OPEN_ROWS);
        folded = format!(
            "<details><summary>{} more</summary><table class=\"who\">\n{}</table></details>",
            rest.len(),
            rest.concat()
        );
    }
    let count = if kind == "program" { "processes" } else { "" };
    format!(
        "<div><h2>By {kind}</h2>\n<table class=\"who\">\n<tr class=\"head\"><th>{kind}</th><td>CPU time</td>\
         <td>share</td><td class=\"bar\"></td><td>{count}</td></tr>\n{}</table>{folded}</div>\n",
        lines.concat()
    )
}

fn differences(comparison: &Comparison, chart: &Chart) -> String {
    let mut columns = String::new();
    for (column, (&track, label)) in comparison.members.iter().zip(&comparison.labels).enumerate() {
        columns += &format!("<td>{}{}</td>", swatch(color_of(track, chart)), escape(label));
        if column > 0 {
            columns += "<td>change</td>";
        }
    }
    let heading = |first: &str| format!("<tr class=\"head\"><th>{first}</th>{columns}</tr>\n");
    let mut table = heading("in total");
    table.extend(comparison.totals.iter().map(difference));
    if !comparison.rows.is_empty() {
        table += &heading(&format!("by {}", comparison.row_kind));
        table.extend(comparison.rows.iter().map(difference));
    }
    format!(
        "<section><h2>Compared with {}</h2>\n<div class=\"wide\"><table class=\"differences\">\n{table}</table></div>\n\
         {}</section>\n",
        escape(&comparison.labels[0]),
        paragraphs(&comparison.notes)
    )
}

fn difference(row: &Difference) -> String {
    let mut html = format!("<tr><th scope=\"row\">{}</th>", escape(&row.label));
    for cell in &row.cells {
        html += &format!("<td>{}</td>", escape(&cell.value));
        if let Some(change) = &cell.change {
            let class = match change.chars().next() {
                Some('+') => "more",
                Some('-') => "less",
                _ => "same",
            };
            html += &format!("<td class=\"{class}\">{}</td>", escape(change));
        }
    }
    html + "</tr>\n"
}
