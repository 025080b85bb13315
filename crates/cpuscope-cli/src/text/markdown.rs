//! Untrusted text in Markdown, where it must stay text.

use super::printable;

/// A name or a command as a code span for a table's cell. Nothing in a code span becomes markup,
/// a link, or a mention of a user on GitHub.
pub fn markdown_cell(text: &str) -> String {
    // A table splits its cells before it looks for code spans. Parsers disagree on whether a
    // backslash can undo the escape of a pipe, so one in that place is spelled out.
    markdown_code(&text.replace("\\|", "\\x5c|").replace('|', "\\|"))
}

/// A name or a command as a code span outside a table.
pub fn markdown_code(text: &str) -> String {
    let text = printable(text);
    if text.is_empty() {
        return String::new();
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// A figure or a sentence, with all that could start markup escaped. It must not start a line.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in printable(text).chars() {
        if "\\`*_[]<>|~&#!$@:".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A table whose first column is aligned left and the others right. The cells must be escaped.
pub fn markdown_table(heading: &[&str], rows: &[Vec<String>]) -> String {
    let mut table = format!("| {} |\n| --- |", heading.join(" | "));
    table += &" ---: |".repeat(heading.len().saturating_sub(1));
    table.push('\n');
    for row in rows {
        table += &format!("| {} |\n", row.join(" | "));
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_code_span_or_its_cell() {
        assert_eq!(markdown_cell("<b>@me"), "`<b>@me`");
        assert_eq!(markdown_cell("a``|\n`"), r"``` a``\|\n` ```");
        assert_eq!(markdown_cell(r"a\|b"), r"`a\x5c\|b`");
        assert_eq!(markdown_text("~1 s [x](y) <i>"), r"\~1 s \[x\](y) \<i\>");
    }
}
