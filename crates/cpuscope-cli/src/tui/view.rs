//! What a full-screen view must be able to do.

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

pub trait View {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer);

    /// Returns false to leave the view.
    fn press(&mut self, key: KeyCode) -> bool;

    /// Whether the measurement has ended.
    fn is_over(&self) -> bool;

    /// Makes the next `draw` the final picture, which stays in the scrollback. It shows the whole
    /// measurement, and no hints of keys.
    fn conclude(&mut self);
}

/// What `draw` puts on a screen of this size, as lines of text.
#[cfg(test)]
pub fn picture(width: u16, height: u16, draw: impl FnOnce(Rect, &mut Buffer)) -> String {
    let backend = ratatui::backend::TestBackend::new(width, height);
    let mut terminal = ratatui::Terminal::new(backend).unwrap();
    terminal.draw(|frame| draw(frame.area(), frame.buffer_mut())).unwrap();
    let buffer = terminal.backend().buffer();
    let row = |y| (0..width).map(|x| buffer[(x, y)].symbol()).collect::<String>();
    (0..height).map(|y| row(y).trim_end().to_owned() + "\n").collect()
}
