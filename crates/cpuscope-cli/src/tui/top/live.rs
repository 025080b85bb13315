//! The keys of the list, and the graph that Enter opens.

use std::time::Duration;

use cpuscope::{Source, Target};
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::list::List;
use super::model::{Identity, Subject, TopModel};
use crate::args::{Detail, TargetArg, TargetKind};
use crate::facts::machine::Grouping;
use crate::output::listing::style::ListStyle;
use crate::record::RowKind;
use crate::scale::Scale;
use crate::tui::events::Waker;
use crate::tui::parts::{self, Key};
use crate::tui::theme::Theme;
use crate::tui::view::View;
use crate::tui::watch::{LiveView, ViewTargets};
use crate::tui::worker::Feed;

const KEYS: [Key; 8] = [
    ("type", "to filter"),
    ("enter", "open"),
    ("tab", "tree"),
    (">", "sort"),
    ("+", "programs"),
    ("$", "arguments"),
    ("space", "pause"),
    ("%", "scale"),
];
const FILTER_KEYS: [Key; 5] =
    [("enter", "open"), ("tab", "tree"), ("F2", "programs"), ("F3", "arguments"), ("F6", "sort")];
const UNIT_KEYS: [Key; 5] =
    [("type", "to filter"), ("enter", "open"), (">", "sort"), ("space", "pause"), ("%", "scale")];
const HELP: [Key; 12] = [
    ("letters", "filter: by a name, a PID, a user, a unit, or arguments if shown"),
    ("/", "filter too: for text that starts with one of the keys below"),
    ("esc", "clear: the filter, or quit if there is none"),
    ("up down", "choose: also page up, page down, home and end"),
    ("enter", "open: the graph of a process or unit, or a program's processes"),
    ("tab", "tree: each process with its descendants"),
    ("> F6", "sort: by CPU use, memory, or CPU time so far"),
    ("+ F2", "programs: sum the processes that have the same name"),
    ("$ F3", "arguments: show or hide them"),
    ("space", "pause: the list stands still, measuring goes on"),
    ("%", "scale: percent of a core, or of the machine"),
    ("q", "quit"),
];
const NOTES: [&str; 6] = [
    "CORE is 100% for one busy logical CPU, and MACHINE for all of them.",
    "(children of NAME) is the time of its children that have exited.",
    "SUMMED RSS counts a shared page once for each process.",
    "THROTTLED is the time that a unit's quota held it back, summed over CPUs.",
    "CPU WAIT is the time in which some of its threads waited for a CPU.",
    "> marks a lower bound, and ~ a figure that can be off by over 5%.",
];

/// How the list starts, and how a graph that is opened from it is measured.
#[derive(Clone, Copy, Debug)]
pub struct TopOptions {
    pub style: ListStyle,
    pub shows_commands: bool,
    pub is_recording: bool,
    pub source: Source,
    pub interval: Duration,
}

struct Graph {
    view: LiveView,
    label: String,
    /// The chosen process, and the round in which it was chosen. It is `None` once a later round
    /// has shown that the PID had not been reused when the graph was opened. A unit needs no such check.
    unconfirmed: Option<(Identity, u64)>,
}

pub struct TopView {
    feed: Feed<TopModel>,
    list: List,
    /// A copy of the model as it was at the pause.
    paused: Option<TopModel>,
    graph: Option<Graph>,
    shows_help: bool,
    options: TopOptions,
    waker: Waker,
}

impl TopView {
    pub fn new(feed: Feed<TopModel>, options: TopOptions, waker: Waker) -> TopView {
        let mut list = List::new(Theme::detect(), options.style);
        list.wants_commands = options.shows_commands;
        list.is_recording = options.is_recording;
        TopView { feed, list, paused: None, graph: None, shows_help: false, options, waker }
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

    fn toggle_grouping(&mut self, grouping: Grouping) {
        self.with_model(|list, model| list.toggle_grouping(grouping, model));
    }

    fn toggle_commands(&mut self) {
        if self.list.style.grouping == Grouping::Program {
            self.toggle_grouping(Grouping::Process);
            self.list.wants_commands = true;
        } else {
            self.list.wants_commands = !self.list.wants_commands;
        }
    }

    fn set_paused(&mut self, is_paused: bool) {
        self.paused = if is_paused { Some(self.feed.model().clone()) } else { None };
        self.list.is_paused = is_paused;
    }

    fn open(&mut self, chosen: Identity) {
        match &chosen.key.subject {
            _ if chosen.key.kind == RowKind::Unattributed => {
                self.list.notice = Some("no process that can be seen used this time".to_owned());
            }
            Subject::Process(pid) => {
                // Only the graph of a tree has the time of children, and names them.
                let tree = self.list.style.grouping == Grouping::Tree
                    || chosen.key.kind == RowKind::Children;
                self.open_graph(TargetArg::pid(*pid), tree, Some(chosen));
            }
            Subject::Unit(name) => self.open_unit(name, &chosen),
            Subject::Program(name) => {
                self.toggle_grouping(Grouping::Process);
                self.set_filter(Some(name.clone()));
            }
        }
    }

    fn open_unit(&mut self, name: &str, chosen: &Identity) {
        let mut account = None;
        let mut label = name.to_owned();
        self.with_model(|_, model| {
            let row = model.rows(Grouping::Unit).find(|row| row.identity == *chosen);
            account = row.and_then(|row| row.entry.account.clone());
            // The row leaves out the units that are nested in it, and its cgroup does not.
            let Some(outer) = account.as_ref().map(|it| &it.directory) else { return };
            let mut all = model.rows(Grouping::Unit).filter_map(|row| row.entry.account.as_ref());
            if all.any(|it| it.directory != *outer && it.directory.starts_with(outer)) {
                label += " with the units in it";
            }
        });
        let Some(account) = account else {
            self.list.notice = Some(format!("{name} has ended"));
            return;
        };
        let target = Target::cgroup(account.directory);
        self.open_graph(TargetArg { label, target, kind: TargetKind::Cgroup }, true, None);
    }

    /// `process` is the row of the target, if that is a process.
    fn open_graph(&mut self, target: TargetArg, tree: bool, process: Option<Identity>) {
        let TopOptions { source, interval, .. } = self.options;
        let label = target.label.clone();
        let targets = ViewTargets::pin(&[target], false, source, interval);
        let unconfirmed = process.map(|chosen| (chosen, self.feed.model().rounds));
        let detail = Detail { source, ..Detail::default() };
        match LiveView::nested(targets, tree, detail, self.list.style.scale, self.waker.clone()) {
            Ok(view) => self.graph = Some(Graph { view, label, unconfirmed }),
            Err(error) => self.list.notice = Some(error.to_string()),
        }
    }

    /// Closes the graph if the chosen process has exited, since its PID may have been reused. The
    /// graph's first reading takes an interval, so the next round of the list comes in time.
    fn confirm_graph(&mut self) {
        let Some(graph) = &mut self.graph else { return };
        let Some((chosen, round)) = &graph.unconfirmed else { return };
        let model = self.feed.model();
        if !model.has(chosen) {
            self.list.notice = Some(format!("process {} has exited", graph.label));
            self.graph = None;
        } else if model.rounds > *round {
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
        let is_by_unit = self.list.style.grouping == Grouping::Unit;
        let (some, always): (&[Key], &[Key]) = match self.list.filter {
            Some(_) if is_by_unit => (&[("enter", "open"), ("F6", "sort")], &[("esc", "clear")]),
            None if is_by_unit => (&UNIT_KEYS, &[("?", "help"), ("q", "quit")]),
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
                let core = self.list.style.scale == Scale::Core;
                self.list.style.scale = if core { Scale::Machine } else { Scale::Core };
            }
            (KeyCode::Char('+'), None) | (KeyCode::F(2), _) => {
                self.toggle_grouping(Grouping::Program)
            }
            (KeyCode::Char('$'), None) | (KeyCode::F(3), _) => self.toggle_commands(),
            (KeyCode::Char('>'), None) | (KeyCode::F(6), _) => self.with_model(List::next_order),
            (KeyCode::Char('/'), None) => self.set_filter(Some(String::new())),
            (KeyCode::Char(c), filter) => {
                self.set_filter(Some(format!("{}{c}", filter.unwrap_or_default())));
            }
            (KeyCode::Backspace, Some(mut filter)) => {
                filter.pop();
                self.set_filter(Some(filter).filter(|filter| !filter.is_empty()));
            }
            (KeyCode::Esc, Some(_)) => self.set_filter(None),
            (KeyCode::Tab, _) => self.toggle_grouping(Grouping::Tree),
            (KeyCode::Up, _) => self.list.step(-1),
            (KeyCode::Down, _) => self.list.step(1),
            (KeyCode::PageUp, _) => self.list.step(-page),
            (KeyCode::PageDown, _) => self.list.step(page),
            (KeyCode::Home, _) => self.list.step(isize::MIN),
            (KeyCode::End, _) => self.list.step(isize::MAX),
            (KeyCode::Enter, _) => {
                if let Some(chosen) = self.list.highlighted() {
                    self.open(chosen);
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
