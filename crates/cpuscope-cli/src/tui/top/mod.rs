//! The list of every process: its keys, and the graph that Enter opens.

mod list;
mod model;

pub use model::TopModel;

use std::time::Duration;

use cpuscope::Source;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::parts::{self, Key};
use super::watch::{LiveView, ViewTargets};
use super::worker::Feed;
use super::{Theme, View, Waker};
use crate::args::{Detail, TargetArg};
use crate::scale::Scale;
use list::List;
use model::Identity;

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
    /// The chosen process, and the round in which it was chosen. It is kept until a later round
    /// shows that the process still had its PID when the graph was opened.
    unconfirmed: Option<(Identity, u64)>,
}

pub struct TopView {
    feed: Feed<TopModel>,
    list: List,
    /// A copy of the model as it was at the pause.
    paused: Option<TopModel>,
    graph: Option<Graph>,
    shows_help: bool,
    source: Source,
    interval: Duration,
    waker: Waker,
}

impl TopView {
    pub fn new(
        feed: Feed<TopModel>,
        tree: bool,
        scale: Scale,
        source: Source,
        interval: Duration,
        waker: Waker,
    ) -> TopView {
        let list = List::new(Theme::detect(), tree, scale);
        TopView {
            feed,
            list,
            paused: None,
            graph: None,
            shows_help: false,
            source,
            interval,
            waker,
        }
    }

    fn with_model(&mut self, act: impl FnOnce(&mut List, &TopModel)) {
        match &self.paused {
            Some(model) => act(&mut self.list, model),
            None => act(&mut self.list, &self.feed.model()),
        }
    }

    fn set_filter(&mut self, filter: Option<String>) {
        self.with_model(|list, model| list.set_filter(filter, model));
    }

    fn set_paused(&mut self, is_paused: bool) {
        self.paused = is_paused.then(|| self.feed.model().clone());
        self.list.is_paused = is_paused;
    }

    fn open_graph(&mut self, chosen: Identity) {
        let targets =
            ViewTargets::pin(&[TargetArg::pid(chosen.pid)], false, self.source, self.interval);
        let unconfirmed = Some((chosen, self.feed.model().rounds));
        let detail = Detail { source: self.source, ..Detail::default() };
        match LiveView::nested(targets, self.list.tree, detail, self.list.scale, self.waker.clone())
        {
            Ok(view) => self.graph = Some(Graph { view, unconfirmed }),
            Err(error) => self.list.notice = Some(error.to_string()),
        }
    }

    /// Closes the graph if the chosen process has exited, since its PID may have been reused. The
    /// graph's first reading takes an interval, so the next round of the list comes in time.
    fn confirm_graph(&mut self) {
        let Some(graph) = &mut self.graph else { return };
        let Some((chosen, round)) = graph.unconfirmed else { return };
        let model = self.feed.model();
        if !model.has(chosen) {
            self.graph = None;
            self.list.notice = Some(format!("process {} has exited", chosen.pid));
        } else if model.rounds > round {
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
        if !self.list.is_final {
            parts::keys(some, always, theme, &mut area, buffer);
        }
        self.with_model(|list, model| list.draw(model, area, buffer));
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
            (KeyCode::Char(' '), None) => self.set_paused(self.paused.is_none()),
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
        self.list.is_final = true;
        self.shows_help = false;
        if let Some(graph) = &mut self.graph {
            graph.view.conclude();
        }
    }
}
