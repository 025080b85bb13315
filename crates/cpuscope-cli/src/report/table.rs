//! A table that can be shown as text, Markdown or HTML.

use crate::text::{self, pad_left, pad_right, width};

/// Its cells are printable, but not yet escaped for markup.
#[derive(Debug, Default)]
pub struct Table {
    pub heading: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The first column always holds words, which go to the left. The last does if this is set.
    pub ends_in_words: bool,
}

impl Table {
    pub fn is_words(&self, column: usize) -> bool {
        column == 0 || (self.ends_in_words && column + 1 == self.heading.len())
    }

    fn lines(&self) -> impl Iterator<Item = &Vec<String>> {
        std::iter::once(&self.heading).chain(&self.rows)
    }

    pub fn text(&self) -> String {
        let widest = |column: usize| {
            self.lines().filter_map(|line| line.get(column)).map(|cell| width(cell)).max()
        };
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        let mut out = String::new();
        for line in self.lines() {
            let mut padded = String::new();
            for (column, cell) in line.iter().enumerate() {
                let pad = if self.is_words(column) { pad_right } else { pad_left };
                padded += &format!("  {}", pad(cell, widths[column]));
            }
            out += padded.trim_end();
            out.push('\n');
        }
        out
    }

    /// Words become code spans, in which nothing can turn into markup or a link.
    pub fn markdown(&self) -> String {
        let heading: Vec<String> = self.heading.iter().map(|it| text::markdown_text(it)).collect();
        let mut rows = Vec::new();
        for row in &self.rows {
            let escape = |(column, cell): (usize, &String)| {
                if self.is_words(column) {
                    text::markdown_cell(cell)
                } else {
                    text::markdown_text(cell)
                }
            };
            rows.push(row.iter().enumerate().map(escape).collect());
        }
        text::markdown_table(&heading.iter().map(String::as_str).collect::<Vec<_>>(), &rows)
    }
}
