//! Fitting text to the picture.

use super::canvas::{FONT_SIZE, MARGIN, WIDTH};
use crate::text::{truncate, width};

/// The width of the text. It is a guess on the wide side, since the viewer picks the font.
pub fn text_width(text: &str, font_size: f64) -> f64 {
    let ems = |c: char| match c {
        'i' | 'j' | 'l' | 'I' | '.' | ',' | ':' | ' ' | '\'' | '·' => 0.33,
        'f' | 'r' | 't' | '-' | '(' | ')' | '[' | ']' | '/' => 0.42,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 0.98,
        'a'..='z' | '0'..='9' => 0.63,
        _ => 0.74 * width(c.encode_utf8(&mut [0; 4])) as f64,
    };
    text.chars().map(ems).sum::<f64>() * font_size
}

/// The text cut to the width of the picture.
pub fn fit(text: &str, font_size: f64) -> String {
    let mut cuts = (0..=width(text)).rev().map(|columns| truncate(text, columns).into_owned());
    cuts.find(|cut| text_width(cut, font_size) <= WIDTH - 2.0 * MARGIN).unwrap_or_default()
}

/// A note as lines of the width of the picture.
pub fn wrap(note: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in note.split_inclusive(' ') {
        let room = WIDTH - 2.0 * MARGIN - text_width(word, FONT_SIZE);
        match lines.last_mut() {
            Some(line) if text_width(line, FONT_SIZE) < room => *line += word,
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
