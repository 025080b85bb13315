//! The colours and characters that this terminal can show.

use ratatui::style::{Color, Style};

use crate::text::{self, printable};

pub const BOLD: Style = Style::new().bold();
pub const QUIET: Style = Style::new().dim();

pub const USER: Color = Color::Cyan;
pub const SYSTEM: Color = Color::Magenta;
pub const CAUTION: Color = Color::Yellow;
const SERIES: [Color; 6] =
    [Color::Cyan, Color::Magenta, Color::Green, Color::Yellow, Color::LightBlue, Color::Red];

#[derive(Clone, Copy, Debug)]
pub struct Theme {
    pub colour: bool,
    pub unicode: bool,
}

impl Theme {
    pub fn detect() -> Theme {
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Theme { colour, unicode: text::unicode_ok() }
    }

    /// Text in `colour`, unless colour is turned off.
    pub(super) fn ink(self, colour: Color) -> Style {
        if self.colour { Style::new().fg(colour) } else { Style::new() }
    }

    pub(super) fn series(self, index: usize) -> Style {
        self.ink(SERIES[index % SERIES.len()])
    }

    /// Whether colour alone can tell so many curves apart.
    pub(super) fn has_lines_for(self, series: usize) -> bool {
        self.colour && self.unicode && series <= SERIES.len()
    }

    pub(super) fn pick<T>(self, unicode: T, ascii: T) -> T {
        if self.unicode { unicode } else { ascii }
    }

    /// Untrusted text in a form that this terminal shows as it is.
    pub(super) fn safe(self, untrusted: &str) -> String {
        let mut safe = String::with_capacity(untrusted.len());
        for c in printable(untrusted).chars() {
            if self.unicode || c.is_ascii() {
                safe.push(c);
            } else {
                safe.extend(c.escape_unicode());
            }
        }
        safe
    }
}
