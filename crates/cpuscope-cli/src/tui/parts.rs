//! Pieces of layout that both views use. What does not fit is left out whole, because a cut
//! number is a false one.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::theme::{BOLD, QUIET, Theme, USER};
use crate::facts::Figure;
use crate::text::{self, pad_left, pad_right};

const GAP: &str = "  ";

/// A key and what it does.
pub type Key = (&'static str, &'static str);

/// Takes up to `rows` off the top of `area`.
pub fn take_top(area: &mut Rect, rows: u16) -> Rect {
    let taken = Rect { height: rows.min(area.height), ..*area };
    area.y = taken.bottom();
    area.height -= taken.height;
    taken
}

pub fn take_bottom(area: &mut Rect, rows: u16) -> Rect {
    let height = rows.min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// Draws a line on the top row of `area`, and takes that row off it.
pub fn put(line: Line<'_>, area: &mut Rect, buffer: &mut Buffer) {
    line.render(take_top(area, 1), buffer);
}

/// Sets items side by side, on as many lines as they need.
pub fn flow<'a>(items: impl IntoIterator<Item = Line<'a>>, width: u16) -> Vec<Line<'a>> {
    let mut lines: Vec<Line> = Vec::new();
    for item in items.into_iter().filter(|item| (1..=width.into()).contains(&item.width())) {
        let spans = item.spans.iter().map(|span| span.clone().patch_style(item.style));
        match lines.last_mut() {
            Some(line) if line.width() + GAP.len() + item.width() <= width.into() => {
                line.push_span(GAP);
                line.extend(spans);
            }
            _ => lines.push(spans.collect()),
        }
    }
    lines
}

/// The leading items that fit on one line.
pub fn fit<'a>(items: impl IntoIterator<Item = Line<'a>>, width: u16) -> Line<'a> {
    flow(items, width).into_iter().next().unwrap_or_default()
}

/// As many of the `left` items as fit beside `right`.
pub fn spread<'a>(
    left: impl IntoIterator<Item = Line<'a>>,
    right: Line<'a>,
    width: u16,
) -> Line<'a> {
    let right = fit([right], width);
    let taken = if right.width() == 0 { 0 } else { right.width() + GAP.len() };
    let mut line = fit(left, width.saturating_sub(taken as u16));
    line.push_span(" ".repeat(usize::from(width).saturating_sub(line.width() + right.width())));
    line.extend(right.spans);
    line
}

/// The words of `sentence` that fit.
pub fn words(sentence: &str, width: u16) -> String {
    if text::width(sentence) <= width.into() {
        return sentence.to_owned();
    }
    let cut = text::truncate(sentence, width.into());
    cut.rsplit_once(' ').map_or_else(|| cut.to_string(), |(whole, _)| format!("{whole} .."))
}

/// `sentence` on as many lines as it needs. Only a word that is wider than a line is cut.
pub fn wrap(sentence: &str, width: u16) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in sentence.split(' ') {
        match lines.last_mut() {
            Some(line) if text::width(line) + 1 + text::width(word) <= width.into() => {
                line.push(' ');
                line.push_str(word);
            }
            _ => lines.push(text::truncate(word, width.into()).into_owned()),
        }
    }
    lines
}

/// A figure as text, or a dash if it is not known.
pub fn cell(figure: Option<Figure>) -> String {
    figure.map_or_else(|| "-".into(), |figure| figure.to_string())
}

/// The keys on the bottom row: those of `always`, and as many others as fit.
pub fn keys(some: &[Key], always: &[Key], theme: Theme, area: &mut Rect, buffer: &mut Buffer) {
    let hint = |&(key, what): &Key| {
        Line::from(vec![Span::styled(key, theme.ink(USER).bold()), Span::raw(format!(" {what}"))])
    };
    let right = fit(always.iter().map(hint), area.width);
    spread(some.iter().map(hint), right, area.width).render(take_bottom(area, 1), buffer);
}

/// The page that `?` shows. A small screen gets the keys alone, side by side.
pub fn help(keys: &[Key], notes: &[&str], theme: Theme, mut area: Rect, buffer: &mut Buffer) {
    Clear.render(area, buffer);
    self::keys(&[], &[("any key", "back")], theme, &mut area, buffer);
    let roomy = usize::from(area.height) > keys.len() && area.width >= 64;
    let entry = |&(key, what): &Key| {
        let brief = what.split(':').next().unwrap_or(what);
        let (key, what) = if roomy { (pad_left(key, 11) + " ", what) } else { (key.into(), brief) };
        Line::from(vec![Span::styled(key, theme.ink(USER).bold()), Span::raw(format!(" {what}"))])
    };
    put(Line::styled("Keys", BOLD), &mut area, buffer);
    let entries = keys.iter().map(entry);
    for line in if roomy { entries.collect() } else { flow(entries, area.width) } {
        put(line, &mut area, buffer);
    }
    take_top(&mut area, 1);
    if roomy {
        for note in notes {
            put(Line::styled(words(note, area.width), QUIET), &mut area, buffer);
        }
    }
}

/// A column of right-aligned figures beside a column of names.
pub struct Column {
    pub heading: &'static str,
    pub cells: Vec<String>,
    /// The widest figure that is usual in it.
    usual: &'static str,
}

impl Column {
    pub fn new(heading: &'static str, cells: impl Iterator<Item = String>) -> Column {
        Column { heading, cells: cells.collect(), usual: "~99.9%" }
    }

    /// Makes room for sizes in bytes, which are wider than percentages.
    pub fn for_sizes(self) -> Column {
        Column { usual: "1023 MiB", ..self }
    }

    /// The width with the gap before it. It is enough for most figures, so that the columns do
    /// not jump about as the figures change.
    pub fn width(&self) -> usize {
        let widest = self.cells.iter().map(|cell| text::width(cell)).max().unwrap_or(0);
        widest.max(self.heading.len()).max(self.usual.len()) + GAP.len()
    }
}

/// The leading columns that fit in `room`: their headings, then a string for each of `rows`.
pub fn figures(columns: &[Column], rows: usize, mut room: usize) -> (String, Vec<String>) {
    let (mut headings, mut lines) = (String::new(), vec![String::new(); rows]);
    for column in columns {
        let width = column.width();
        let Some(left) = room.checked_sub(width) else { break };
        room = left;
        headings += &pad_left(column.heading, width);
        for (line, cell) in lines.iter_mut().zip(&column.cells) {
            *line += &pad_left(cell, width);
        }
    }
    (headings, lines)
}

/// A bar of exactly `columns`, filled to `share`.
pub fn bar(share: f64, columns: usize, theme: Theme) -> String {
    let halves = (share.clamp(0.0, 1.0) * 2.0 * columns as f64).round() as usize;
    let tip = if halves % 2 == 1 { theme.pick("╸", "-") } else { "" };
    pad_right(&(theme.pick("━", "=").repeat(halves / 2) + tip), columns)
}
