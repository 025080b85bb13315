//! Blocks as HTML. Untrusted text stays text.

use super::blocks::{Block, Phrase, Subject, Table, Tone};
use crate::facts::Figure;
use crate::text::printable;

/// What the page adds to a table's row. Both parts are HTML.
#[derive(Debug, Default)]
pub struct Decoration {
    /// For the `<tr>`, each with a space before it.
    pub attributes: String,
    /// It goes before the name in the first cell.
    pub before_name: String,
}

pub fn write(blocks: &[Block], decorate: &dyn Fn(Subject) -> Decoration) -> String {
    let element = |block: &Block| match block {
        Block::Answer(answer) => format!("<p class=\"answer\">{}</p>\n", sentence(answer)),
        Block::Sentence(it) => format!("<p>{}</p>\n", sentence(it)),
        Block::Heading(heading) => format!("<h2>{}</h2>\n", sentence(heading)),
        Block::Sparkline(_) => String::new(),
        Block::Facts(facts) => {
            let row = |(label, value): &(&str, Phrase)| {
                format!("<tr><th scope=\"row\">{label}</th><td>{}</td></tr>\n", sentence(value))
            };
            let rows: String = facts.iter().map(row).collect();
            format!("<table class=\"facts\">\n{rows}</table>\n")
        }
        Block::Table(it) => table(it, decorate),
        Block::Note(note) => format!("<p class=\"note\">{}</p>\n", sentence(note)),
    };
    blocks.iter().map(element).collect()
}

/// Text as HTML or XML, safe between tags and in a quoted attribute.
pub fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

fn sentence(phrase: &Phrase) -> String {
    phrase.write(Figure::in_words, escape, |name| format!("<code>{}</code>", escape(name)))
}

fn table(table: &Table, decorate: &dyn Fn(Subject) -> Decoration) -> String {
    let mut html = format!("<div class=\"wide\"><table class=\"{}\">\n", table.class);
    html += "<tr class=\"head\">";
    for column in &table.columns {
        let class = class(column.is_words, Tone::Plain);
        html += &format!("<th scope=\"col\"{class}>{}</th>", escape(&column.heading.cell()));
    }
    html += "</tr>\n";
    for row in &table.rows {
        let Decoration { attributes, before_name } = row.subject.map(decorate).unwrap_or_default();
        let name = escape(&row.cells[0].cell());
        html += &format!("<tr{attributes}><th scope=\"row\">{before_name}{name}</th>");
        for (cell, column) in row.cells.iter().zip(&table.columns).skip(1) {
            let class = class(column.is_words, cell.tone);
            html += &format!("<td{class}>{}</td>", escape(&cell.cell()));
        }
        html += "</tr>\n";
    }
    html + "</table></div>\n"
}

fn class(is_words: bool, tone: Tone) -> &'static str {
    match tone {
        Tone::Better => " class=\"less\"",
        Tone::Worse => " class=\"more\"",
        Tone::Plain if is_words => " class=\"words\"",
        Tone::Plain => "",
    }
}
