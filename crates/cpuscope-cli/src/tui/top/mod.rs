//! The list of every process: its keys, and the graph that Enter opens.

mod board;
mod list;

pub use board::Board;

use std::time::Duration;

use cpuscope::Source;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::parts::{self, Key};
use super::watch::{LiveView, Subject};
use super::worker::Feed;
use super::{Theme, View, Waker};
use crate::args::{Detail, Named, Scale};
use board::Identity;
use list::List;

const KEYS: [Key; 5] = [
    ("type", "to filter"),
    ("enter", "graph"),
    ("tab", "tree"),
    ("space", "pause"),
    ("%", "scale"),
];
const FILTER_KEYS: [Key; 2] = [("enter", "graph"), ("tab", "tree")];
const HELP: [Key; 9] = [
    ("letters", "filter: by part of a name, or the start of a PID"),
    ("/", "filter too: for one that starts with q, ?, % or space"),
    ("esc", "clear: the filter, or quit if there is none"),
    ("up down", "choose: also page up, page down, home and end"),
    ("enter", "graph: of the highlighted process"),
    ("tab", "tree: each process with its descendants"),
    ("space", "pause: the list stands still, measuring goes on"),
    ("%", "scale: sparklines up to a core or the machine"),
    ("q", "quit"),
];
const NOTES: [&str; 2] = [
    "CORE is 100% for one busy logical CPU, and MACHINE for all of them.",
    "> marks a lower bound.",
];

struct Graph {
    view: LiveView,
    /// The process that was chosen and the round at that time, until a later round shows that
    /// it still had its PID when the graph was opened.
    unconfirmed: Option<(Identity, u64)>,
}

pub struct TopView {
    feed: Feed<Board>,
    list: List,
    still: Option<Board>,
    graph: Option<Graph>,
    shows_help: bool,
    source: Source,
    interval: Duration,
    waker: Waker,
}

impl TopView {
    pub fn new(
        feed: Feed<Board>,
        (tree, scale): (bool, Scale),
        (source, interval): (Source, Duration),
        waker: Waker,
    ) -> TopView {
        let list = List::new(Theme::detect(), tree, scale);
        TopView { feed, list, still: None, graph: None, shows_help: false, source, interval, waker }
    }

    fn with_board(&mut self, act: impl FnOnce(&mut List, &Board)) {
        match &self.still {
            Some(board) => act(&mut self.list, board),
            None => act(&mut self.list, &self.feed.board()),
        }
    }

    fn set_filter(&mut self, filter: Option<String>) {
        self.with_board(|list, board| list.set_filter(filter, board));
    }

    fn set_paused(&mut self, is_paused: bool) {
        self.still = is_paused.then(|| self.feed.board().clone());
        self.list.is_paused = is_paused;
    }

    fn open_graph(&mut self, chosen: Identity) {
        let subject = Subject::pin(&[Named::pid(chosen.pid)], false, self.source, self.interval);
        let unconfirmed = Some((chosen, self.feed.board().rounds));
        let detail = Detail { source: self.source, ..Detail::default() };
        match LiveView::nested(subject, self.list.tree, detail, self.list.scale, self.waker.clone())
        {
            Ok(view) => self.graph = Some(Graph { view, unconfirmed }),
            Err(error) => self.list.notice = Some(error.to_string()),
        }
    }

    /// The list may be old, and its PID another's by now. The graph's first reading takes an
    /// interval, so the next round of the list is in time to tell.
    fn confirm_graph(&mut self) {
        let Some(graph) = &mut self.graph else { return };
        let Some((chosen, round)) = graph.unconfirmed else { return };
        let board = self.feed.board();
        if !board.has(chosen) {
            self.graph = None;
            self.list.notice = Some(format!("process {} has exited", chosen.pid));
        } else if board.rounds > round {
            graph.unconfirmed = None;
        }
    }
}

impl View for TopView {
    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer) {
        self.confirm_graph();
        let theme = self.list.theme;
        if let Some(graph) = &mut self.graph {
            return graph.view.draw(area, buffer);
        }
        if self.shows_help {
            return parts::help(&HELP, &NOTES, theme, area, buffer);
        }
        let (some, always): (&[Key], &[Key]) = match self.list.filter {
            Some(_) => (&FILTER_KEYS, &[("esc", "clear")]),
            None => (&KEYS, &[("?", "help"), ("q", "quit")]),
        };
        if !self.list.is_last {
            parts::keys(some, always, theme, &mut area, buffer);
        }
        self.with_board(|list, board| list.draw(board, area, buffer));
    }

    fn press(&mut self, key: KeyCode) -> bool {
        if let Some(graph) = &mut self.graph {
            if !graph.view.press(key) {
                self.graph = None;
            }
            return true;
        }
        self.list.notice = None;
        if std::mem::take(&mut self.shows_help) {
            return key != KeyCode::Char('q');
        }
        let page = self.list.page as isize;
        match (key, self.list.filter.clone()) {
            (KeyCode::Char('q') | KeyCode::Esc, None) => return false,
            (KeyCode::Char('?'), None) | (KeyCode::F(1), _) => self.shows_help = true,
            (KeyCode::Char(' '), None) => self.set_paused(self.still.is_none()),
            (KeyCode::Char('%'), None) => {
                let core = self.list.scale == Scale::Core;
                self.list.scale = if core { Scale::Machine } else { Scale::Core };
            }
            (KeyCode::Char('/'), None) => self.set_filter(Some(String::new())),
            (KeyCode::Char(c), filter) => {
                self.set_filter(Some(format!("{}{c}", filter.unwrap_or_default())));
            }
            (KeyCode::Backspace, Some(mut filter)) => {
                filter.pop();
                self.set_filter(Some(filter).filter(|filter| !filter.is_empty()));
            }
            (KeyCode::Esc, Some(_)) => self.set_filter(None),
            (KeyCode::Tab, _) => self.list.tree = !self.list.tree,
            (KeyCode::Up, _) => self.list.step(-1),
            (KeyCode::Down, _) => self.list.step(1),
            (KeyCode::PageUp, _) => self.list.step(-page),
            (KeyCode::PageDown, _) => self.list.step(page),
            (KeyCode::Home, _) => self.list.step(isize::MIN),
            (KeyCode::End, _) => self.list.step(isize::MAX),
            (KeyCode::Enter, _) => {
                if let Some(chosen) = self.list.highlighted() {
                    self.open_graph(chosen);
                }
            }
            _ => {}
        }
        true
    }

    fn is_over(&self) -> bool {
        self.feed.is_done()
    }

    fn conclude(&mut self) {
        self.set_paused(false);
        (self.list.is_last, self.shows_help) = (true, false);
        self.graph.iter_mut().for_each(|graph| graph.view.conclude());
    }
}
