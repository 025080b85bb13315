//! The report as one HTML file that needs no network. The tables need no script either.

mod processes;
mod tables;

use anyhow::Result;
use serde::Serialize;

use super::chart::Chart;
use super::track::Track;
use crate::args::Rows;
use crate::doc::Block;
use crate::doc::html::escape;
use processes::ProcessTable;

const UPLOT_LICENSE: &str = include_str!("../vendor/uplot/LICENSE");
const UPLOT_CSS: &str = include_str!("../vendor/uplot/uPlot.min.css");
const UPLOT_JS: &str = include_str!("../vendor/uplot/uPlot.iife.min.js");
const CSS: &str = include_str!("report.css");
const CHART_HTML: &str = include_str!("chart.html");
/// These share one scope. Each uses only those before it, and says its job in its first line.
const SCRIPTS: [&str; 16] = [
    include_str!("script/format.js"),
    include_str!("script/steps.js"),
    include_str!("script/page.js"),
    include_str!("script/view.js"),
    include_str!("script/tip.js"),
    include_str!("script/pointer.js"),
    include_str!("script/spikes.js"),
    include_str!("script/panel.js"),
    include_str!("script/legend.js"),
    include_str!("script/states.js"),
    include_str!("script/readings.js"),
    include_str!("script/curves.js"),
    include_str!("script/process-table.js"),
    include_str!("script/process-canvas.js"),
    include_str!("script/process-band.js"),
    include_str!("script/main.js"),
];

/// What the scripts are given.
#[derive(Serialize)]
struct Data<'a> {
    #[serde(flatten)]
    chart: &'a Chart,
    /// One for each drawn track that has processes.
    processes: Vec<ProcessTable>,
}

/// Drops indentation and the lines that hold only a comment, which are a third of the scripts.
/// So a line of code must not start with `*`, and a string must not span lines.
fn without_comments(script: &str) -> String {
    let is_comment = |line: &str| ["//", "/*", "*"].iter().any(|start| line.starts_with(start));
    let code = script.lines().map(str::trim).filter(|line| !line.is_empty() && !is_comment(line));
    code.collect::<Vec<_>>().join("\n")
}

pub fn render(tracks: &[Track], chart: &Chart, rows: Rows) -> Result<String> {
    let mut processes = Vec::new();
    for series in &chart.series {
        let track = &tracks[series.track];
        if !track.timeline.processes.is_empty() {
            processes.push(ProcessTable::new(track, series, chart.series.len() == 1));
        }
    }
    // Without `<`, nothing in the data can end its script element or start a comment.
    let data = serde_json::to_string(&Data { chart, processes })?.replace('<', "\\u003c");
    let title = escape(&chart.title);
    let answer = tables::plain(&chart.answer);
    let notes: Vec<Block> = chart.notes.iter().map(|it| Block::Note(it.as_str().into())).collect();
    let notes = tables::plain(&notes);
    let tables = tables::render(tracks, chart, rows);
    let scripts = without_comments(&SCRIPTS.concat());
    let version = env!("CARGO_PKG_VERSION");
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
<h1>{title}</h1>
<button id="theme" type="button">Dark</button>
</header>
<main>
<div id="answer">
{answer}</div>
<section id="chart">
{CHART_HTML}{notes}</section>
{tables}</main>
<footer>Made by cpuscope {version}</footer>
<script id="data" type="application/json">{data}</script>
<script>/* uPlot
{UPLOT_LICENSE}*/
{UPLOT_JS}</script>
<script>
"use strict";
{scripts}</script>
</body>
</html>
"#
    ))
}
