//! The report as one HTML file that needs no network. The tables need no script either.

use anyhow::Result;

use super::chart::{Chart, Series, drawn, escape, row_colors};
use super::collect::Track;
use super::compare::{Comparison, Difference, comparisons};
use crate::output::summary_text::{facts, row_kind, row_name};
use crate::record::Row;
use crate::text;

const UPLOT_LICENSE: &str = include_str!("../vendor/uplot/LICENSE");
const UPLOT_CSS: &str = include_str!("../vendor/uplot/uPlot.min.css");
const UPLOT_JS: &str = include_str!("../vendor/uplot/uPlot.iife.min.js");
const CSS: &str = include_str!("report.css");
const CHART_HTML: &str = include_str!("chart.html");
const SCRIPTS: [&str; 2] = [include_str!("steps.js"), include_str!("report.js")];

/// Rows past this many are folded away. With several tracks, those past the second number are summed.
const OPEN_ROWS: usize = 10;
const MAX_ROWS_OF_SEVERAL: usize = 50;

pub fn render(tracks: &[Track], chart: &Chart) -> Result<String> {
    let shown = drawn(tracks);
    let notes = paragraphs(&chart.notes);
    let differences: String =
        comparisons(&shown).iter().map(|comparison| differences(comparison, chart)).collect();
    let summaries: String = shown
        .iter()
        .zip(&chart.series)
        .map(|(track, series)| summary(track, series, shown.len() == 1))
        .collect();
    // Without `<`, nothing in the data can end its script element or start a comment.
    let data = serde_json::to_string(chart)?.replace('<', "\\u003c");
    let (title, subtitle) = (escape(&chart.title), escape(&chart.subtitle));
    let (scripts, version) = (SCRIPTS.concat(), env!("CARGO_PKG_VERSION"));
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{UPLOT_CSS}
{CSS}</style>
</head>
<body>
<header>
<div><h1>{title}</h1><p>{subtitle}</p></div>
<button id="theme" type="button">Dark</button>
</header>
<main>
<section id="chart">
{CHART_HTML}{notes}</section>
{differences}{summaries}</main>
<footer>Made by cpuscope {version}</footer>
<script id="data" type="application/json">{data}</script>
<script>/* uPlot
{UPLOT_LICENSE}*/
{UPLOT_JS}</script>
<script>
{scripts}</script>
</body>
</html>
"#
    ))
}

fn paragraphs(notes: &[String]) -> String {
    notes.iter().map(|note| format!("<p class=\"note\">{}</p>\n", escape(note))).collect()
}

fn swatch(color: Option<&str>) -> String {
    format!("<i class=\"swatch\" style=\"background:{}\"></i>", color.unwrap_or("none"))
}

fn summary(track: &Track, series: &Series, alone: bool) -> String {
    let mut facts = facts(&track.summary);
    facts.extend(track.summary.exit_code.map(|code| ("exit status", code.to_string())));
    facts.extend(track.notes());
    facts.push(("file", track.file.clone()));
    let fact = |(label, value): &(&str, String)| {
        format!(
            "<tr><th scope=\"row\">{label}</th><td>{}</td></tr>\n",
            escape(&text::truncate(value, 400))
        )
    };
    let facts: String = facts.iter().map(fact).collect();
    let heading = match alone {
        true => "Summary".to_owned(),
        false => swatch(Some(series.color)) + &escape(&series.label),
    };
    let rows = track.summary.by.as_deref().filter(|rows| !rows.is_empty());
    let rows = rows.map(|rows| who(rows, track.summary.cpu_s, alone)).unwrap_or_default();
    format!(
        "<section class=\"summary\">\n<div><h2>{heading}</h2>\n<table class=\"facts\">\n{facts}</table></div>\n\
         {rows}</section>\n"
    )
}

fn who(rows: &[Row], total_s: f64, alone: bool) -> String {
    let kind = row_kind(rows);
    let mut rows = rows.to_vec();
    if !alone && rows.len() > MAX_ROWS_OF_SEVERAL {
        let rest = rows.split_off(MAX_ROWS_OF_SEVERAL);
        let cpu_s = rest.iter().map(|row| row.cpu_s).sum();
        rows.push(Row { name: Some("(the rest)".to_owned()), cpu_s, ..Row::default() });
    }
    let line = |(row, color): (&Row, Option<&str>)| {
        let share = if total_s > 0.0 { 100.0 * row.cpu_s / total_s } else { 100.0 };
        let count = row.count.filter(|_| kind == "program").map(|count| text::count(count.into()));
        format!(
            "<tr><th scope=\"row\">{}{}</th><td>{}</td><td>{}</td>\
             <td class=\"bar\"><i style=\"width:{:.1}%\"></i></td><td>{}</td></tr>\n",
            if alone { swatch(color) } else { String::new() },
            escape(&row_name(row, 60)),
            escape(&text::seconds(row.cpu_s)),
            escape(&text::percent(share)),
            share.min(100.0),
            count.unwrap_or_default()
        )
    };
    let mut lines: Vec<String> = rows.iter().zip(row_colors(&rows)).map(line).collect();
    let folded = match lines.len() > OPEN_ROWS + 2 {
        true => {
            let rest = lines.split_off(OPEN_ROWS);
            let (count, rest) = (rest.len(), rest.concat());
            format!(
                "<details><summary>{count} more</summary><table class=\"who\">\n{rest}</table></details>"
            )
        }
        false => String::new(),
    };
    let count = if kind == "program" { "processes" } else { "" };
    format!(
        "<div><h2>By {kind}</h2>\n<table class=\"who\">\n<tr class=\"head\"><th>{kind}</th><td>CPU time</td>\
         <td>share</td><td class=\"bar\"></td><td>{count}</td></tr>\n{}</table>{folded}</div>\n",
        lines.concat()
    )
}

fn differences(comparison: &Comparison, chart: &Chart) -> String {
    let heading = |first: &str| {
        let column = |(column, &member): (usize, &usize)| {
            let series = &chart.series[member];
            let change = if column > 0 { "<td>change</td>" } else { "" };
            format!("<td>{}{}</td>{change}", swatch(Some(series.color)), escape(&series.label))
        };
        let columns: String = comparison.members.iter().enumerate().map(column).collect();
        format!("<tr class=\"head\"><th>{first}</th>{columns}</tr>\n")
    };
    let mut table = heading("in total");
    table.extend(comparison.totals.iter().map(difference));
    if !comparison.rows.is_empty() {
        table += &heading(&format!("by {}", comparison.row_kind));
        table.extend(comparison.rows.iter().map(difference));
    }
    format!(
        "<section><h2>Compared with {}</h2>\n<div class=\"wide\"><table class=\"differences\">\n{table}</table></div>\n\
         {}</section>\n",
        escape(&chart.series[comparison.members[0]].label),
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
