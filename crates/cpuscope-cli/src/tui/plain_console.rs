//! Drawing on a console that accepts the mode for escape sequences and then prints them as text,
//! as Wine's does. It gets no colours and no alternate screen.

use std::io::{self, Write};
use std::sync::OnceLock;

use ratatui::buffer::Buffer;
use ratatui::crossterm::style::{Attribute, SetAttribute};
use ratatui::crossterm::terminal::{self, Clear, ClearType};
use ratatui::crossterm::{Command, cursor, execute};
use ratatui::layout::Rect;
use ratatui::style::Modifier;

use super::view::View;
use crate::text;

/// Whether a sequence that should only set a style moves the cursor.
pub fn is_in_use() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let probe = || -> io::Result<bool> {
        let before = cursor::position()?;
        execute!(io::stdout(), SetAttribute(Attribute::Reset))?;
        Ok(cursor::position()? != before)
    };
    *ANSWER.get_or_init(|| probe().unwrap_or(false))
}

pub fn clear() -> io::Result<()> {
    Clear(ClearType::All).execute_winapi()
}

pub fn draw(view: &mut dyn View) -> io::Result<()> {
    let (columns, rows) = terminal::size()?;
    // Writing the last cell would scroll the console.
    let area = Rect::new(0, 0, columns.saturating_sub(1), rows);
    let mut picture = Buffer::empty(area);
    view.draw(area, &mut picture);
    for (y, row) in (0..).zip(picture.content.chunks(area.width.max(1).into())) {
        let (mut line, mut x) = (String::new(), 0);
        while let Some(cell) = row.get(x) {
            let is_highlight = x == 0 && cell.modifier.contains(Modifier::REVERSED);
            line += if is_highlight && cell.symbol() == " " { "*" } else { cell.symbol() };
            x += text::width(cell.symbol()).max(1);
        }
        cursor::MoveTo(0, y).execute_winapi()?;
        io::stdout().write_all(line.as_bytes())?;
        io::stdout().flush()?;
    }
    Ok(())
}
