//! Blocks as plain text, for a terminal or a chat.

use super::blocks::{Block, Phrase, Table};
use crate::text::{pad_left, pad_right, width};

pub fn write(blocks: &[Block]) -> String {
    write_styled(blocks, &[])
}

/// Gives each answer in turn one of `styles`. The caller strips them where they are not wanted.
pub fn write_styled(blocks: &[Block], styles: &[anstyle::Style]) -> String {
    let mut styles = styles.iter();
    let mut out = String::new();
    let mut previous: Option<&Block> = None;
    for block in blocks {
        if previous.is_some_and(|previous| needs_blank_line(previous, block)) {
            out.push('\n');
        }
        out += &match block {
            Block::Answer(line) => {
                let style = styles.next().copied().unwrap_or_default();
                format!("{style}{}{style:#}\n", line.sentence())
            }
            Block::Sentence(line) | Block::Heading(line) => {
                format!("{}\n", line.sentence())
            }
            Block::Sparkline(line) => format!("{line}\n"),
            Block::Facts(it) => facts(it),
            Block::Table(it) => table(it),
            Block::Note(note) => format!("  {}\n", note.sentence()),
        };
        previous = Some(block);
    }
    out
}

fn needs_blank_line(previous: &Block, next: &Block) -> bool {
    match (previous, next) {
        (Block::Heading(_), _) | (_, Block::Note(_)) => false,
        (Block::Facts(_) | Block::Table(_) | Block::Note(_), _) => true,
        (Block::Answer(_), Block::Answer(_)) => false,
        (_, next) => !matches!(next, Block::Sentence(_) | Block::Sparkline(_)),
    }
}

fn facts(facts: &[(&str, Phrase)]) -> String {
    let widest = facts.iter().map(|(label, _)| width(label)).max().unwrap_or(0);
    let line = |(label, value): &(&str, Phrase)| {
        format!("  {}  {}\n", pad_right(label, widest), value.sentence())
    };
    facts.iter().map(line).collect()
}

fn table(table: &Table) -> String {
    let mut lines: Vec<Vec<String>> =
        vec![table.columns.iter().map(|column| column.heading.cell()).collect()];
    lines.extend(table.rows.iter().map(|row| row.cells.iter().map(Phrase::cell).collect()));
    let widest = |column: usize| lines.iter().map(|line| width(&line[column])).max();
    let widths: Vec<usize> = (0..table.columns.len()).filter_map(widest).collect();
    let mut out = String::new();
    for line in &lines {
        let mut padded = String::new();
        for ((cell, column), &width) in line.iter().zip(&table.columns).zip(&widths) {
            let pad = if column.is_words { pad_right } else { pad_left };
            padded += &format!("  {}", pad(cell, width));
        }
        out += padded.trim_end();
        out.push('\n');
    }
    out
}
