//! The summaries and comparisons below the graph. They need no script.

use crate::args::Rows;
use crate::doc::Style;
use crate::doc::html::{self, Decoration, escape};
use crate::report::blocks;
use crate::report::chart::Chart;
use crate::report::track::Track;

pub fn render(tracks: &[Track], _chart: &Chart, rows: Rows) -> String {
    let blocks = blocks::of_report(tracks, Style { rows, is_verbose: true, unicode: true });
    format!("<section>\n{}</section>\n", html::write(&blocks, &|_| Decoration::default()))
}

pub fn paragraphs(notes: &[String]) -> String {
    notes.iter().map(|note| format!("<p class=\"note\">{}</p>\n", escape(note))).collect()
}
