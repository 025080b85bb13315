//! The list: filtering it, choosing a row, and the lines above the table.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::model::{Identity, Row, TopModel};
use super::table::Table;
use crate::facts::machine::{Entry, Grouping, Order, outline, program_name};
use crate::output::listing::style::{ListStyle, headline};
use crate::text;
use crate::tui::parts::{self, put, spread, words};
use crate::tui::theme::Theme;
use crate::tui::theme::{BOLD, CAUTION, QUIET, USER};

pub struct List {
    pub theme: Theme,
    pub cpus: f64,
    pub style: ListStyle,
    pub wants_commands: bool,
    pub is_recording: bool,
    pub is_paused: bool,
    pub is_final: bool,
    pub notice: Option<String>,
    /// `None` until the user starts to type.
    pub filter: Option<String>,
    /// The row that the user moved to. Until then the highlight stays on the first row.
    chosen: Option<Identity>,
    /// The rows of the last frame, in order.
    identities: Vec<Identity>,
    /// The indexes of the highlighted row, and of the first row on screen.
    highlight: usize,
    first: usize,
    /// How many rows are on screen.
    pub page: usize,
}

impl List {
    pub fn new(theme: Theme, style: ListStyle) -> List {
        List {
            theme,
            cpus: cpuscope::cpu_count().into(),
            style,
            wants_commands: false,
            is_recording: false,
            is_paused: false,
            is_final: false,
            notice: None,
            filter: None,
            chosen: None,
            identities: Vec::new(),
            highlight: 0,
            first: 0,
            page: 1,
        }
    }

    /// A program or a unit has no one command line.
    pub fn shows_commands(&self) -> bool {
        self.wants_commands && matches!(self.style.grouping, Grouping::Process | Grouping::Tree)
    }

    pub fn set_filter(&mut self, filter: Option<String>, model: &TopModel) {
        self.filter = filter;
        self.chosen = None;
        // Enter may be pressed before the next frame, and must open a row that passes the filter.
        self.arrange(model);
    }

    /// Switches to `grouping`, or from it back to single processes.
    pub fn toggle_grouping(&mut self, grouping: Grouping, model: &TopModel) {
        if self.style.grouping == Grouping::Unit {
            self.notice = Some("this list reads no processes; Enter shows those of a unit".into());
            return;
        }
        let was_by_program = self.style.grouping == Grouping::Program;
        self.style.grouping =
            if self.style.grouping == grouping { Grouping::Process } else { grouping };
        if was_by_program || self.style.grouping == Grouping::Program {
            self.chosen = None;
        }
        self.arrange(model);
    }

    pub fn next_order(&mut self, model: &TopModel) {
        self.style.order = match self.style.order {
            Order::Cpu => Order::Memory,
            Order::Memory => Order::Time,
            Order::Time => Order::Cpu,
        };
        self.chosen = None;
        self.arrange(model);
    }

    /// The row that the user sees highlighted.
    pub fn highlighted(&self) -> Option<Identity> {
        self.identities.get(self.highlight).cloned()
    }

    pub fn step(&mut self, rows: isize) {
        let last = self.identities.len().saturating_sub(1);
        self.highlight = self.highlight.saturating_add_signed(rows).min(last);
        self.chosen = if self.highlight > 0 { self.highlighted() } else { None };
    }

    /// `wanted` is in lower case. Arguments are searched only while they are shown, since a row
    /// would otherwise pass for no visible reason.
    fn passes(&self, entry: &Entry, wanted: &str) -> bool {
        let has_wanted = |text: &str| text.to_lowercase().contains(wanted);
        wanted.is_empty()
            || has_wanted(&entry.label())
            || entry.unit.as_deref().is_some_and(has_wanted)
            || program_name(&entry.name, entry.unit.as_deref()).to_lowercase() == wanted
            || entry.pid.is_some_and(|pid| pid.to_string().starts_with(wanted))
            || entry.user.as_ref().is_some_and(|user| user.to_lowercase() == wanted)
            || (self.shows_commands() && entry.command.as_deref().is_some_and(has_wanted))
    }

    /// The rows that pass the filter, in order, each with its depth in the tree.
    fn arrange<'a>(&mut self, model: &'a TopModel) -> Vec<(&'a Row, usize)> {
        let ListStyle { grouping, order, .. } = self.style;
        let wanted = self.filter.as_deref().unwrap_or_default().to_lowercase();
        let passing = model.rows(grouping).filter(|row| self.passes(&row.entry, &wanted));
        let mut sorted: Vec<(&Row, f32)> =
            passing.map(|row| (row, row.past.iter().sum())).collect();
        // Rows that are idle now come in the order of what they used lately.
        sorted.sort_unstable_by(|(a, a_lately), (b, b_lately)| {
            let by_size = order.size_of(&b.entry).total_cmp(&order.size_of(&a.entry));
            by_size.then(b_lately.total_cmp(a_lately)).then_with(|| a.identity.cmp(&b.identity))
        });
        let rows: Vec<(&Row, usize)> = if grouping == Grouping::Tree {
            let trees: Vec<&Entry> = sorted.iter().map(|(row, _)| &row.entry).collect();
            outline(&trees).into_iter().map(|(index, depth)| (sorted[index].0, depth)).collect()
        } else {
            sorted.into_iter().map(|(row, _)| (row, 0)).collect()
        };
        self.identities = rows.iter().map(|(row, _)| row.identity.clone()).collect();
        self.highlight = match &self.chosen {
            // If the chosen row has gone, the highlight stays where it was.
            Some(chosen) => {
                self.identities.iter().position(|it| it == chosen).unwrap_or(self.highlight)
            }
            None => 0,
        };
        self.step(0);
        rows
    }

    pub fn draw(&mut self, model: &TopModel, mut area: Rect, buffer: &mut Buffer) {
        let rows = self.arrange(model);
        put(self.title(model, area.width), &mut area, buffer);
        put(self.second_line(model, rows.len(), area.width), &mut area, buffer);
        let most_rows = self.style.most_rows.unwrap_or(usize::MAX);
        self.page = usize::from(area.height.saturating_sub(1)).min(most_rows).max(1);
        // Scroll no further than it takes to keep the highlight on screen and the screen full.
        let first_with_highlight = (self.highlight + 1).saturating_sub(self.page);
        self.first = self.first.clamp(first_with_highlight, self.highlight);
        self.first = self.first.min(rows.len().saturating_sub(self.page));
        let on_screen = &rows[self.first..rows.len().min(self.first + self.page)];
        let highlight = if self.is_final { None } else { Some(self.highlight - self.first) };
        let List { theme, style, cpus, .. } = *self;
        Table { theme, style, cpus, shows_commands: self.shows_commands(), rows: on_screen }
            .draw(highlight, area, buffer);
    }

    fn title(&self, model: &TopModel, width: u16) -> Line<'static> {
        let mut flags = Vec::new();
        if self.is_paused {
            flags.push("paused");
        }
        match self.style.grouping {
            Grouping::Process => {}
            Grouping::Tree => flags.push("tree totals"),
            Grouping::Program => flags.push("by program"),
            Grouping::Unit => flags.push("by unit"),
        }
        match self.style.order {
            Order::Cpu => {}
            Order::Memory => flags.push("sorted by memory"),
            Order::Time => flags.push("sorted by time"),
        }
        if self.is_recording {
            flags.push("recording");
        }
        let caution = self.theme.ink(CAUTION).bold();
        let flags = parts::fit(flags.into_iter().map(|flag| Line::styled(flag, caution)), width);
        let phrases = match &model.total {
            Some(total) => headline(total, self.cpus),
            None => vec!["measuring".to_owned()],
        };
        spread(phrases.into_iter().map(|phrase| Line::styled(phrase, BOLD)), flags, width)
    }

    fn second_line(&self, model: &TopModel, rows: usize, width: u16) -> Line<'static> {
        let remark = |text: &str, style| Line::styled(words(&self.theme.safe(text), width), style);
        if let Some(notice) = &self.notice {
            return remark(notice, self.theme.ink(CAUTION));
        }
        if let Some(error) = &model.failure {
            return remark(&format!("out of date: {error}"), self.theme.ink(CAUTION));
        }
        if let Some(filter) = &self.filter {
            let filter = self.theme.safe(filter);
            let typed = Line::from(vec![
                Span::styled("filter ", QUIET),
                Span::styled(text::truncate(&filter, usize::from(width / 2)).into_owned(), BOLD),
                Span::styled("_", self.theme.ink(USER)),
            ]);
            let count = format!("{rows} of {}", model.rows(self.style.grouping).len());
            return parts::fit([typed, Line::styled(count, QUIET)], width);
        }
        match model.total.as_ref().and_then(|total| total.incomplete_reason.as_ref()) {
            Some(reason) => remark(&format!("incomplete: {reason}"), QUIET),
            None => Line::default(),
        }
    }
}
