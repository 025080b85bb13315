//! The report as text or Markdown: each track's summary, then their differences.

use super::compare::gate::{Outcome, Verdict};
use super::compare::{Comparison, comparisons};
use super::table::Table;
use super::track::Track;
use super::{ranking, spikes};
use crate::args::Rows;
use crate::output::summary_text::SummaryView;
use crate::record::Summary;
use crate::text::{markdown_code, markdown_text};

pub fn render(tracks: &[Track], rows: Rows, unicode: bool) -> String {
    if let Some(ranking) = ranking::of_trees(tracks, rows) {
        return ranking.text();
    }
    let mut blocks = Vec::new();
    for track in tracks {
        let mut block = String::new();
        if has_several_files(tracks) {
            block += &format!("{}: ", track.file);
        }
        let summary = titled(track);
        block += &view(track, &summary, rows, unicode).text();
        if let Some(spikes) = spikes::table(track, rows) {
            block += &format!("\n{}", spikes.text());
        }
        blocks.push(block);
    }
    for comparison in comparisons(tracks, rows) {
        let mut block = format!("compared with {}\n", comparison.labels[0]);
        block += &in_one_table(&comparison).text();
        for note in &comparison.notes {
            block += &format!("  {note}\n");
        }
        blocks.push(block);
    }
    blocks.join("\n")
}

/// The verdict and the differences come first, since they are what a reviewer looks for.
pub fn markdown(tracks: &[Track], rows: Rows, verdict: Option<&Verdict>) -> String {
    if let Some(ranking) = ranking::of_trees(tracks, rows) {
        return ranking.markdown();
    }
    let mut blocks = Vec::new();
    if let Some(verdict) = verdict {
        let word = match verdict.outcome {
            Outcome::Passed => "Passed",
            Outcome::Exceeded => "Failed",
            Outcome::CannotJudge => "Not judged",
        };
        blocks.push(format!("**{word}:** {}\n", verdict.sentence(markdown_text, markdown_code)));
    }
    for comparison in comparisons(tracks, rows) {
        blocks.push(format!("### Compared with {}\n", markdown_code(&comparison.labels[0])));
        blocks.extend(tables(&comparison).iter().map(Table::markdown));
        blocks.extend(comparison.notes.iter().map(|note| format!("*{}*\n", markdown_text(note))));
    }
    for track in tracks {
        if has_several_files(tracks) {
            blocks.push(format!("## {}\n", markdown_code(&track.file)));
        }
        let summary = titled(track);
        blocks.push(view(track, &summary, rows, true).markdown());
        if let Some(spikes) = spikes::table(track, rows) {
            blocks.push(spikes.markdown());
        }
    }
    blocks.join("\n")
}

fn has_several_files(tracks: &[Track]) -> bool {
    tracks.iter().any(|track| track.file_index > 0)
}

fn titled(track: &Track) -> Summary {
    Summary { target: track.title(), ..track.summary.clone() }
}

fn view<'a>(track: &'a Track, summary: &'a Summary, rows: Rows, unicode: bool) -> SummaryView<'a> {
    let commands = Some(&track.commands);
    SummaryView { summary, notes: track.notes(), outline: &track.outline, commands, rows, unicode }
}

/// One for each section.
fn tables(comparison: &Comparison) -> Vec<Table> {
    let mut tables = Vec::new();
    for section in &comparison.sections {
        let heading = vec![section.title.clone(), comparison.labels[0].clone()];
        let mut table = Table { heading, ..Table::default() };
        for label in &comparison.labels[1..] {
            table.heading.extend([label.clone(), "change".to_owned()]);
        }
        for difference in &section.differences {
            let mut cells = vec![difference.label.clone()];
            for cell in &difference.cells {
                cells.push(cell.value.clone());
                if let Some(change) = &cell.change {
                    cells.push(change.text.clone());
                }
            }
            table.rows.push(cells);
        }
        tables.push(table);
    }
    tables
}

/// In text the sections share their columns, so the labels are given once.
fn in_one_table(comparison: &Comparison) -> Table {
    let mut all = Table::default();
    for mut table in tables(comparison) {
        if all.heading.is_empty() {
            all.heading = table.heading;
            all.heading[0].clear();
        } else {
            all.rows.push(Vec::new());
            all.rows.push(vec![table.heading.remove(0)]);
        }
        all.rows.append(&mut table.rows);
    }
    all
}
