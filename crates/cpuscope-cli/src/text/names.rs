//! Untrusted names as plain text of a known width.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Whether a character could steer a terminal, reorder or hide text, or break an XML document.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}'
            | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e007f}')
}

/// The text with every unprintable character spelled out, as in `\n` and `\x1b`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => safe.extend(c.escape_default()),
            _ if !is_unprintable(c) => safe.push(c),
            _ if c.is_ascii() => safe.push_str(&format!("\\x{:02x}", u32::from(c))),
            _ => safe.extend(c.escape_unicode()),
        }
    }
    Cow::Owned(safe)
}

/// The terminal columns that printable text takes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// The text cut to at most `columns`, ending in `..` if it was cut.
pub fn truncate(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return Cow::Borrowed(text);
    }
    let mark = if columns > 2 { ".." } else { "" };
    let room = columns - mark.len();
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(1);
        used <= room
    };
    let mut kept: String = text.chars().take_while(fits).collect();
    // Some sequences, such as emoji with a variation selector, are wider than their parts.
    while width(&kept) > room {
        kept.pop();
    }
    Cow::Owned(kept + mark)
}

/// Left-aligned in exactly `columns`, cut if it is too wide.
pub fn pad_right(text: &str, columns: usize) -> String {
    let text = truncate(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(width(&text))))
}

/// Right-aligned in at least `columns`. Never cut, since a cut number is a false one.
pub fn pad_left(text: &str, columns: usize) -> String {
    format!("{}{text}", " ".repeat(columns.saturating_sub(width(text))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\x1b[2J\n\u{9b}\u{202e}é");
    }

    #[test]
    fn columns_count_wide_characters_twice() {
        assert_eq!(pad_right("日本語の名前", 7), "日本.. ");
        assert_eq!(pad_right("ab", 3), "ab ");
        assert_eq!(truncate("abc", 0), "");
        assert_eq!(pad_left("日", 3), " 日");
        assert_eq!(pad_left("1234", 3), "1234");
    }
}
