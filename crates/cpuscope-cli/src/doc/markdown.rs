//! Blocks as Markdown, for a pull request or the summary of a CI job. Untrusted text stays text.

use super::blocks::{Block, Phrase, Table};
use crate::facts::Figure;

pub fn write(blocks: &[Block]) -> String {
    let paragraph = |block: &Block| match block {
        Block::Answer(answer) => format!("### {}\n", sentence(answer)),
        Block::Sentence(it) | Block::Note(it) => format!("{}\n", sentence(it)),
        Block::Heading(heading) => format!("#### {}\n", sentence(heading)),
        Block::Sparkline(line) => format!("{}\n", code(line)),
        Block::Facts(facts) => {
            let item =
                |(label, value): &(&str, Phrase)| format!("- **{label}:** {}\n", sentence(value));
            facts.iter().map(item).collect()
        }
        Block::Table(it) => table(it),
    };
    blocks.iter().map(paragraph).collect::<Vec<String>>().join("\n")
}

fn sentence(phrase: &Phrase) -> String {
    phrase.write(Figure::in_words, escape, code)
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let cell = |phrase: &Phrase| phrase.write(|figure| figure.to_string(), escape, code_in_cell);
    let rule = |is_words| if is_words { "---".to_owned() } else { "---:".to_owned() };
    let mut out = line(table.columns.iter().map(|column| cell(&column.heading)).collect());
    out += &line(table.columns.iter().map(|column| rule(column.is_words)).collect());
    for row in &table.rows {
        out += &line(row.cells.iter().map(cell).collect());
    }
    out
}

/// Nothing in a code span becomes markup, a link, or a mention of a user on GitHub.
fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn code_in_cell(text: &str) -> String {
    // A table splits its cells before it looks for code spans. Parsers disagree on whether a
    // backslash can undo the escape of a pipe, so one in that place is spelled out.
    code(&text.replace("\\|", "\\x5c|").replace('|', "\\|"))
}

/// Escapes all that could start markup within a line.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        // A colon starts a link or an emoji only if something follows it at once.
        let is_live_colon = c == ':' && chars.peek().is_some_and(|next| *next != ' ');
        if is_live_colon || "\\`*_[]<>|~&#!$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_code_span_or_its_cell() {
        assert_eq!(code_in_cell("<b>@me"), "`<b>@me`");
        assert_eq!(code_in_cell("a``|`"), r"``` a``\|` ```");
        assert_eq!(code_in_cell(r"a\|b"), r"`a\x5c\|b`");
        assert_eq!(sentence(&Phrase::name("a\n")), r"`a\n`");
        assert_eq!(escape("a: ~1 [x](http://y) <i>"), r"a: \~1 \[x\](http\://y) \<i\>");
    }
}
