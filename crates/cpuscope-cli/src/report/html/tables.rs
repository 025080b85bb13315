//! The summaries and comparisons below the graph. They need no script.

use crate::args::Rows;
use crate::doc::html::escape;
use crate::output::summary_tables::{self, main_wait};
use crate::output::summary_text::{facts, row_kind};
use crate::record::Row;
use crate::report::chart::{Chart, Series, colors, names::row_labels};
use crate::report::compare::{Comparison, Difference, Direction, comparisons};
use crate::report::table::Table;
use crate::report::track::Track;
use crate::report::{marks, spikes};
use crate::text;

/// With several tracks, the rows past this many are summed.
const MAX_ROWS_OF_SEVERAL: usize = 50;

pub fn render(tracks: &[Track], chart: &Chart, limit: Rows) -> String {
    // These are made of all the tracks, drawn or not, so that they are the tables of the text.
    let comparisons = comparisons(tracks, limit);
    let mut html = String::new();
    for comparison in &comparisons {
        let is_drawn = comparison.members.iter().any(|&track| color_of(track, chart).is_some());
        if is_drawn || comparisons.len() == 1 {
            html += &differences(comparison, chart);
        }
    }
    for series in &chart.series {
        let track = &tracks[series.track];
        html += &summary(track, series, chart.series.len() == 1, limit);
        html += &findings(track, limit);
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

fn summary(track: &Track, series: &Series, alone: bool, limit: Rows) -> String {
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
    let rows =
        rows.map(|rows| who(track, rows, track.summary.cpu_s, alone, limit)).unwrap_or_default();
    format!(
        "<section class=\"summary\">\n<div><h2>{heading}</h2>\n<table class=\"facts\">\n{facts}</table></div>\n\
         {rows}</section>\n"
    )
}

/// The costliest commands, the stretches on one core, and the spikes.
fn findings(track: &Track, limit: Rows) -> String {
    let mut tables = Vec::new();
    if !track.is_repeated() {
        for table in summary_tables::of_commands(&track.commands, limit, true) {
            let heading = table.heading.iter().map(|&cell| cell.to_owned()).collect();
            tables.push(Table { heading, rows: table.lines, ends_in_words: false });
        }
    }
    tables.extend(spikes::table(track, limit));
    tables.retain(|table| !table.rows.is_empty());
    if tables.is_empty() {
        return String::new();
    }
    let tables: String = tables.iter().map(plain_table).collect();
    format!("<section class=\"summary findings\">\n{tables}</section>\n")
}

fn plain_table(table: &Table) -> String {
    let line = |class: &str, cells: &[String]| {
        let mut html = format!("<tr{class}>");
        for (column, cell) in cells.iter().enumerate() {
            let tag = if column == 0 { "th" } else { "td" };
            let class = if table.is_words(column) { " class=\"words\"" } else { "" };
            html += &format!("<{tag}{class}>{}</{tag}>", escape(cell));
        }
        html + "</tr>\n"
    };
    let heading = line(" class=\"head\"", &table.heading);
    let rows: String = table.rows.iter().map(|row| line("", row)).collect();
    format!("<div><table>\n{heading}{rows}</table></div>\n")
}

/// The table of who used the time. Rows past the limit are folded away.
fn who(track: &Track, rows: &[Row], total_s: f64, alone: bool, limit: Rows) -> String {
    let kind = row_kind(rows);
    let mut rows = rows.to_vec();
    if !alone && rows.len() > MAX_ROWS_OF_SEVERAL {
        rows =
            summary_tables::first_rows(&rows, Rows { most: limit.most.max(MAX_ROWS_OF_SEVERAL) });
    }
    let count_heading = match kind {
        "program" => "processes",
        "pool" => "threads",
        _ => "",
    };
    // With --why, what a row waits for takes the place of its bar.
    let has_waits = rows.iter().any(|row| row.blocked_s.is_some());
    let mut lines = Vec::new();
    for ((row, label), color) in rows.iter().zip(row_labels(&rows, 60)).zip(colors::of_rows(track))
    {
        let share = if total_s > 0.0 { 100.0 * row.cpu_s / total_s } else { 100.0 };
        let mut count = String::new();
        if !count_heading.is_empty() {
            count = escape(&text::row_count(row).unwrap_or_default());
        }
        let bar = if has_waits {
            format!("<td class=\"waits\">{}</td>", escape(&main_wait(row).unwrap_or_default()))
        } else {
            format!("<td class=\"bar\"><i style=\"width:{:.1}%\"></i></td>", share.min(100.0))
        };
        lines.push(format!(
            "<tr><th scope=\"row\">{}{}</th><td>{}</td><td>{}{}</td>{bar}<td>{count}</td></tr>\n",
            if alone { swatch(color) } else { String::new() },
            escape(&label),
            escape(&text::row_seconds(row)),
            text::row_sign(row),
            escape(&text::percent(share)),
        ));
    }
    let mut folded = String::new();
    if lines.len() > limit.most.saturating_add(2) {
        let rest = lines.split_off(limit.most);
        folded = format!(
            "<details><summary>{} more</summary><table class=\"who\">\n{}</table></details>",
            rest.len(),
            rest.concat()
        );
    }
    let bar_heading =
        if has_waits { "<td class=\"waits\">waits for</td>" } else { "<td class=\"bar\"></td>" };
    // The marks on times are explained under the graph, or under the comparison.
    let mut key = String::new();
    if !count_heading.is_empty() && rows.iter().any(|row| !row.count_complete) {
        key = paragraphs(&[marks::LOW_COUNT.to_owned()]);
    }
    format!(
        "<div><h2>By {kind}</h2>\n<table class=\"who\">\n<tr class=\"head\"><th>{kind}</th><td>CPU time</td>\
         <td>share</td>{bar_heading}<td>{count_heading}</td></tr>\n{}</table>{folded}{key}</div>\n",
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
    let mut table = String::new();
    for section in &comparison.sections {
        table += &heading(&section.title);
        table.extend(section.differences.iter().map(difference));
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
            let class = match change.direction {
                Direction::More => "more",
                Direction::Less => "less",
                Direction::Neither => "same",
            };
            html += &format!("<td class=\"{class}\">{}</td>", escape(&change.text));
        }
    }
    html + "</tr>\n"
}
