//! The live graph: its keys, and which measurement it shows.
//!
//! The first measurement is never changed, because a recording and the summary come from it. A
//! key that asks for another kind starts a second one beside it, so no history, summary or
//! recording ever mixes two meanings of a target.

use anyhow::Result;
use cpuscope::By;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::model::{Series, WatchModel};
use super::page::Page;
use super::settings::{Mode, Settings};
use super::targets::ViewTargets;
use crate::args::Detail;
use crate::scale::Scale;
use crate::tui::events::Waker;
use crate::tui::parts::{self, Key};
use crate::tui::view::View;
use crate::tui::worker::Feed;

const KEYS: [Key; 5] =
    [("space", "pause"), ("+ -", "zoom"), ("s", "scale"), ("t", "tree"), ("b", "breakdown")];
const HELP: [Key; 8] = [
    ("space", "pause: the picture stands still, measuring goes on"),
    ("+ -", "zoom: in and out"),
    ("left right", "scroll: back and forward in time"),
    ("s", "scale: percent of a core, the machine or the limit"),
    ("t", "tree: with or without descendants"),
    ("b", "breakdown: by thread, pool, process, program or none"),
    ("v", "verbose: p95, user and system time, and tiny rows"),
    ("q", "quit"),
];
const NOTES: [&str; 7] = [
    "A column shows the highest of its readings. A blank one was not measured.",
    "On the time axis, x is an exit, r a restart and z the machine asleep.",
    "Under the graph is the mean number of threads in each state.",
    "Mean and peak cover the whole measurement. A doubtful peak is left out.",
    "> marks a lower bound, and ~ a figure that can be off by over 5%.",
    "(children of NAME) is the time of children that were too brief to be seen.",
    "Keys never change what is recorded, or the summary at the end.",
];

/// With more threads than this, their rows would not fit, and a pool could hide among the rest.
const MANY_THREADS: f64 = 16.5;

pub struct LiveView {
    targets: ViewTargets,
    waker: Waker,
    /// The running measurements, oldest first. The first is never dropped.
    feeds: Vec<(Mode, Feed<WatchModel>)>,
    /// `--by` and `--why`, as changed by keys.
    detail: Detail,
    /// The breakdown of a target without its descendants, until the user chooses one.
    by_threads: By,
    settings: Settings,
    /// The models of the graph and of the table, as they were at the pause.
    paused: Option<(WatchModel, WatchModel)>,
    width: u16,
    shows_help: bool,
    /// The hint for `q`, which either quits or goes back to `top`.
    leave: Key,
}

impl LiveView {
    /// `feed` is a running measurement of `targets`, in the mode of `settings`.
    pub fn new(
        targets: ViewTargets,
        feed: Feed<WatchModel>,
        detail: Detail,
        settings: Settings,
        waker: Waker,
    ) -> LiveView {
        let mode = settings.mode;
        let mut view = LiveView {
            targets,
            by_threads: By::Thread,
            waker,
            feeds: vec![(mode, feed)],
            detail,
            settings,
            paused: None,
            width: 0,
            shows_help: false,
            leave: ("q", "quit"),
        };
        view.change_mode(mode.tree, detail.by);
        view
    }

    /// A graph that is opened from another view, and goes back to it.
    pub fn nested(
        mut targets: ViewTargets,
        tree: bool,
        detail: Detail,
        scale: Scale,
        waker: Waker,
    ) -> Result<LiveView> {
        let mode = Mode::for_view(tree, detail.by, detail.why);
        let (feed, warnings) = targets.measure(mode, waker.clone())?;
        let settings =
            Settings { warning: warnings.into_iter().next(), ..Settings::new(mode, scale) };
        let mut view = LiveView::new(targets, feed, detail, settings, waker);
        view.leave = ("q", "back");
        Ok(view)
    }

    /// The oldest feed that includes descendants just if the view does. It has the longest history.
    fn graph_feed(&self) -> usize {
        self.feeds.iter().position(|(mode, _)| mode.tree == self.settings.mode.tree).unwrap_or(0)
    }

    /// The feed that has the breakdown which is shown.
    fn table_feed(&self) -> usize {
        let exact = self.feeds.iter().position(|(mode, _)| *mode == self.settings.mode);
        exact.unwrap_or_else(|| self.graph_feed())
    }

    /// The mode of the feed that will serve the breakdown, whether or not it is running yet.
    fn mode_for(&self, tree: bool, by: Option<By>) -> Mode {
        let by = by.or(if tree { None } else { Some(self.by_threads) });
        let mut wanted = Mode::for_view(tree, by, self.detail.why);
        let graph = self.feeds.iter().map(|(mode, _)| *mode).find(|mode| mode.tree == tree);
        // Thread states are costly to read, so a second feed skips them if the graph's has them.
        if graph.is_some_and(|graph| graph.why && graph != wanted) {
            wanted.why = false;
        }
        wanted
    }

    fn change_mode(&mut self, tree: bool, by: Option<By>) {
        let wanted = self.mode_for(tree, by);
        let serves = |mode: Mode| mode == wanted || (mode.tree == tree && wanted.by == By::None);
        if !self.feeds.iter().any(|(mode, _)| serves(*mode)) {
            match self.targets.measure(wanted, self.waker.clone()) {
                Ok((feed, warnings)) => {
                    self.feeds.push((wanted, feed));
                    self.settings.notice = warnings.into_iter().next();
                }
                Err(error) => {
                    self.settings.notice = Some(error.to_string());
                    return;
                }
            }
        }
        self.settings.mode = wanted;
        self.detail.by = by;
        // Dropping a feed that is no longer shown stops its measurement.
        let needed = [0, self.graph_feed(), self.table_feed()];
        for place in (0..self.feeds.len()).rev() {
            if !needed.contains(&place) {
                self.feeds.remove(place);
            }
        }
        self.resume();
    }

    /// Changes to pools once a reading shows many threads, unless the user has made a choice.
    fn prefer_pools_if_many_threads(&mut self) {
        let is_undecided = self.detail.by.is_none() && self.by_threads == By::Thread;
        if !is_undecided || self.settings.mode.tree || self.paused.is_some() {
            return;
        }
        let has_many =
            |series: &Series| series.threads().is_some_and(|threads| threads > MANY_THREADS);
        if self.with_models(|graph, table| graph.series.iter().chain(&table.series).any(has_many)) {
            self.by_threads = By::Pool;
            self.change_mode(false, None);
        }
    }

    fn with_models<T>(&self, read: impl FnOnce(&WatchModel, &WatchModel) -> T) -> T {
        if let Some((graph, table)) = &self.paused {
            return read(graph, table);
        }
        let graph = self.feeds[self.graph_feed()].1.model();
        if self.table_feed() == self.graph_feed() {
            read(&graph, &graph)
        } else {
            read(&graph, &self.feeds[self.table_feed()].1.model())
        }
    }

    fn pause(&mut self) {
        if self.paused.is_none() {
            self.paused = Some(self.with_models(|graph, table| (graph.clone(), table.clone())));
            self.settings.is_paused = true;
        }
    }

    fn resume(&mut self) {
        self.paused = None;
        self.settings.is_paused = false;
        self.settings.back = 0;
    }

    /// Scrolls by a quarter of the screen, back in time if `direction` is positive. Going back
    /// pauses the view, since new readings would otherwise move it on.
    fn scroll(&mut self, direction: i64) {
        if direction > 0 {
            self.pause();
        }
        let step = self.settings.zoom.slots_in(self.width / 4).max(1);
        let kept = self.with_models(|graph, _| graph.range());
        let furthest = (kept.end - kept.start - step).max(0);
        self.settings.back = (self.settings.back + direction * step).clamp(0, furthest);
    }
}

impl View for LiveView {
    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer) {
        self.width = area.width;
        if !self.settings.is_final {
            self.prefer_pools_if_many_threads();
        }
        let theme = self.settings.theme;
        if self.shows_help {
            return parts::help(&HELP, &NOTES, theme, area, buffer);
        }
        if !self.settings.is_final {
            parts::keys(&KEYS, &[("?", "help"), self.leave], theme, &mut area, buffer);
            if area.height >= 28 {
                parts::take_bottom(&mut area, 1);
            }
        }
        self.with_models(|graph, table| {
            Page { graph, table, settings: &self.settings }.draw(area, buffer)
        });
    }

    fn press(&mut self, key: KeyCode) -> bool {
        self.settings.notice = None;
        self.settings.warning = None;
        if std::mem::take(&mut self.shows_help) && key != KeyCode::Char('q') {
            return true;
        }
        let Mode { tree, by, .. } = self.settings.mode;
        match key {
            KeyCode::Char('q') | KeyCode::Esc => return false,
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.shows_help = true,
            KeyCode::Char(' ' | 'p') if self.paused.is_some() => self.resume(),
            KeyCode::Char(' ' | 'p') => self.pause(),
            KeyCode::Char('+' | '=') => self.settings.zoom = self.settings.zoom.closer(),
            KeyCode::Char('-' | '_') => self.settings.zoom = self.settings.zoom.further(),
            KeyCode::Left => self.scroll(1),
            KeyCode::Right => self.scroll(-1),
            KeyCode::Char('s') => {
                self.settings.scale = match self.settings.scale {
                    Scale::Core => Scale::Machine,
                    Scale::Machine => Scale::Limit,
                    Scale::Limit => Scale::Core,
                }
            }
            KeyCode::Char('v') => self.settings.is_verbose = !self.settings.is_verbose,
            KeyCode::Char('t') | KeyCode::Tab => self.change_mode(!tree, self.detail.by),
            KeyCode::Char('b') => {
                let next = match by {
                    By::Thread => By::Pool,
                    By::Pool => By::Process,
                    By::Process => By::Program,
                    By::Program => By::None,
                    _ => By::Thread,
                };
                self.change_mode(tree, Some(next));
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
        self.shows_help = false;
        self.settings.is_final = true;
        self.settings.notice = None;
        self.settings.warning = None;
    }
}
