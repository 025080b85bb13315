//! The live graph: its keys, and which measurement it shows.
//!
//! The first measurement is never changed, because a recording and the summary come from it. A
//! key that asks for another kind starts a second one beside it, so no history, summary or
//! recording ever mixes two meanings of a target.

mod axes;
mod board;
mod graph;
mod history;
mod page;
mod subject;
mod tables;
#[cfg(test)]
mod tests;

pub use board::Round;
pub use subject::{Shape, Subject};

use anyhow::Result;
use cpuscope::By;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::parts::{self, Key};
use super::worker::Feed;
use super::{Theme, View, Waker};
use crate::args::{Detail, Scale};
use axes::Zoom;
use board::Board;
use page::Page;

const KEYS: [Key; 5] =
    [("space", "pause"), ("+ -", "zoom"), ("s", "scale"), ("t", "tree"), ("b", "breakdown")];
const HELP: [Key; 7] = [
    ("space", "pause: the picture stands still, measuring goes on"),
    ("+ -", "zoom: in and out"),
    ("left right", "scroll: back and forward in time"),
    ("s", "scale: percent of a core, the machine or the limit"),
    ("t", "tree: with or without descendants"),
    ("b", "breakdown: by thread, process, program or none"),
    ("q", "quit"),
];
const NOTES: [&str; 5] = [
    "A column shows the highest of its readings. A blank one was not measured.",
    "On the time axis, x is an exit, r a restart and z the machine asleep.",
    "Mean, p95 and peak cover the whole measurement. > marks a lower bound.",
    "After the peak comes how far off that reading may be.",
    "Keys never change what is recorded, or the summary at the end.",
];

/// How the boards are shown.
#[derive(Clone, Debug)]
struct Look {
    theme: Theme,
    shape: Shape,
    scale: Scale,
    zoom: Zoom,
    /// The intervals between the right edge and the latest reading.
    back: i64,
    is_recording: bool,
    is_paused: bool,
    is_last: bool,
    /// The answer to a key.
    notice: Option<String>,
    /// From the start of the measurement. It gives way to anything more pressing.
    warning: Option<String>,
}

impl Look {
    fn new(theme: Theme, shape: Shape, scale: Scale) -> Look {
        Look {
            theme,
            shape,
            scale,
            zoom: Zoom::default(),
            back: 0,
            is_recording: false,
            is_paused: false,
            is_last: false,
            notice: None,
            warning: None,
        }
    }
}

pub struct LiveView {
    subject: Subject,
    waker: Waker,
    /// Oldest first. The first is never dropped.
    feeds: Vec<(Shape, Feed<Board>)>,
    /// `--by` and `--why`, as changed by keys.
    detail: Detail,
    look: Look,
    /// The boards of the graph and of the table, as they were at the pause.
    still: Option<(Board, Board)>,
    width: u16,
    shows_help: bool,
    leave: Key,
}

impl LiveView {
    /// `first` is a running measurement of `subject`.
    pub fn new(
        subject: Subject,
        first: (Shape, Feed<Board>),
        detail: Detail,
        scale: Scale,
        waker: Waker,
    ) -> LiveView {
        let shape = first.0;
        let look = Look::new(Theme::detect(), shape, scale);
        let mut view = LiveView {
            subject,
            waker,
            feeds: vec![first],
            detail,
            look,
            still: None,
            width: 0,
            shows_help: false,
            leave: ("q", "quit"),
        };
        view.reshape(shape.tree, detail.by);
        view
    }

    /// A graph that is opened from another view, and goes back to it.
    pub(super) fn nested(
        mut subject: Subject,
        tree: bool,
        detail: Detail,
        scale: Scale,
        waker: Waker,
    ) -> Result<LiveView> {
        let shape = Shape::shown(tree, detail.by, detail.why);
        let (feed, warnings) = subject.measure(shape, waker.clone())?;
        let mut view = LiveView::new(subject, (shape, feed), detail, scale, waker);
        (view.leave, view.look.warning) = (("q", "back"), warnings.into_iter().next());
        Ok(view)
    }

    pub fn show_recording(&mut self, is_recording: bool) {
        self.look.is_recording = is_recording;
    }

    /// It stays until a key is pressed.
    pub fn show_warning(&mut self, warning: Option<String>) {
        self.look.warning = warning;
    }

    /// The oldest feed with the right total, since it has the longest history.
    fn graph_feed(&self) -> usize {
        self.feeds.iter().position(|(shape, _)| shape.tree == self.look.shape.tree).unwrap_or(0)
    }

    fn table_feed(&self) -> usize {
        let exact = self.feeds.iter().position(|(shape, _)| *shape == self.look.shape);
        exact.unwrap_or_else(|| self.graph_feed())
    }

    fn reshape(&mut self, tree: bool, by: Option<By>) {
        let wanted = Shape::shown(tree, by, self.detail.why);
        let serves =
            |shape: Shape| shape == wanted || (shape.tree == tree && wanted.by == By::None);
        if !self.feeds.iter().any(|(shape, _)| serves(*shape)) {
            match self.subject.measure(wanted, self.waker.clone()) {
                Ok((feed, warnings)) => {
                    self.feeds.push((wanted, feed));
                    self.look.notice = warnings.into_iter().next();
                }
                Err(error) => return self.look.notice = Some(error.to_string()),
            }
        }
        (self.look.shape, self.detail.by) = (wanted, by);
        let (needed, mut places) = ([0, self.graph_feed(), self.table_feed()], 0..);
        self.feeds.retain(|_| places.next().is_some_and(|place| needed.contains(&place)));
        self.resume();
    }

    fn with_boards<T>(&self, look: impl FnOnce(&Board, &Board) -> T) -> T {
        if let Some((graph, table)) = &self.still {
            return look(graph, table);
        }
        let graph = self.feeds[self.graph_feed()].1.board();
        if self.table_feed() == self.graph_feed() {
            look(&graph, &graph)
        } else {
            look(&graph, &self.feeds[self.table_feed()].1.board())
        }
    }

    fn pause(&mut self) {
        if self.still.is_none() {
            self.still = Some(self.with_boards(|graph, table| (graph.clone(), table.clone())));
            self.look.is_paused = true;
        }
    }

    fn resume(&mut self) {
        (self.still, self.look.is_paused, self.look.back) = (None, false, 0);
    }

    /// By a quarter of the screen. Going back pauses, or the place would run away.
    fn scroll(&mut self, direction: i64) {
        if direction > 0 {
            self.pause();
        }
        let step = self.look.zoom.slots_in(self.width / 4).max(1);
        let kept = self.with_boards(|graph, _| graph.range());
        let furthest = (kept.end - kept.start - step).max(0);
        self.look.back = (self.look.back + direction * step).clamp(0, furthest);
    }
}

impl View for LiveView {
    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer) {
        self.width = area.width;
        let theme = self.look.theme;
        if self.shows_help {
            return parts::help(&HELP, &NOTES, theme, area, buffer);
        }
        if !self.look.is_last {
            parts::keys(&KEYS, &[("?", "help"), self.leave], theme, &mut area, buffer);
            let gap = (area.height >= 28).into();
            parts::take_bottom(&mut area, gap);
        }
        self.with_boards(|graph, table| Page { graph, table, look: &self.look }.draw(area, buffer));
    }

    fn press(&mut self, key: KeyCode) -> bool {
        (self.look.notice, self.look.warning) = (None, None);
        if std::mem::take(&mut self.shows_help) && key != KeyCode::Char('q') {
            return true;
        }
        let Shape { tree, by, .. } = self.look.shape;
        match key {
            KeyCode::Char('q') | KeyCode::Esc => return false,
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.shows_help = true,
            KeyCode::Char(' ' | 'p') if self.still.is_some() => self.resume(),
            KeyCode::Char(' ' | 'p') => self.pause(),
            KeyCode::Char('+' | '=') => self.look.zoom = self.look.zoom.closer(),
            KeyCode::Char('-' | '_') => self.look.zoom = self.look.zoom.further(),
            KeyCode::Left => self.scroll(1),
            KeyCode::Right => self.scroll(-1),
            KeyCode::Char('s') => {
                self.look.scale = match self.look.scale {
                    Scale::Core => Scale::Machine,
                    Scale::Machine => Scale::Limit,
                    Scale::Limit => Scale::Core,
                }
            }
            KeyCode::Char('t') | KeyCode::Tab => self.reshape(!tree, self.detail.by),
            KeyCode::Char('b') => {
                let next = match by {
                    By::Thread => By::Process,
                    By::Process => By::Program,
                    By::Program => By::None,
                    _ => By::Thread,
                };
                self.reshape(tree, Some(next));
            }
            _ => {}
        }
        true
    }

    fn is_over(&self) -> bool {
        self.feeds[0].1.is_done()
    }

    fn conclude(&mut self) {
        self.resume();
        (self.look.is_last, self.look.notice, self.shows_help) = (true, None, false);
        self.look.warning = None;
    }
}
