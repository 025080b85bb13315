//! The rows of the list that are on screen, in columns.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::model::{KEPT, Row};
use crate::facts::machine::{Entry, Grouping, Order};
use crate::output::listing::style::{Field, ListStyle, UNIT_HEADING, indent, unit_width};
use crate::scale::Scale;
use crate::text::{self, pad_left, pad_right};
use crate::tui::parts::{Column, figures, put};
use crate::tui::theme::{BOLD, QUIET, Theme, USER};

const PID_COLUMNS: usize = 7;
const USER_COLUMNS: usize = 9;
/// A narrower screen has no room for the user.
const WIDTH_FOR_USER: u16 = 76;
/// A narrower screen has room for the user or the unit, but not for both.
const WIDTH_FOR_BOTH: u16 = 110;
/// Figures are left out rather than leave less than this for the name and the sparkline.
const LEAST_FOR_NAME: usize = 22;
const WIDEST_NAME: usize = 33;

pub struct Table<'a> {
    pub theme: Theme,
    pub style: ListStyle,
    pub cpus: f64,
    pub shows_commands: bool,
    /// Each with its depth in the tree.
    pub rows: &'a [(&'a Row, usize)],
}

impl Table<'_> {
    /// `highlight` is an index among the rows.
    pub fn draw(&self, highlight: Option<usize>, mut area: Rect, buffer: &mut Buffer) {
        let (first_headings, first_cells) = self.owners(area.width);
        let Some(width) = usize::from(area.width).checked_sub(first_headings.len()) else { return };
        let columns = self.columns(area.width);
        let (headings, lines) =
            figures(&columns, self.rows.len(), width.saturating_sub(LEAST_FOR_NAME));
        let left = width - headings.len();
        let name_room = self.name_room(left, area.width);
        let spark_room = (left - name_room).saturating_sub(2).min(KEPT);

        let name = match self.style.grouping {
            Grouping::Unit => UNIT_HEADING,
            _ if self.shows_commands => "COMMAND",
            _ => "NAME",
        };
        let name = pad_right(name, name_room);
        let lately = pad_left(if spark_room >= 6 { "LATELY" } else { "" }, spark_room);
        let heading = format!("{first_headings}{name}{headings}  {lately}");
        put(Line::styled(heading, QUIET), &mut area, buffer);
        for (at, &(row, depth)) in self.rows.iter().enumerate() {
            let style = if highlight == Some(at) {
                BOLD.reversed()
            } else if self.style.order.size_of(&row.entry) == 0.0 {
                QUIET
            } else {
                Style::new()
            };
            let name = pad_right(&(indent(depth) + &self.name(&row.entry)), name_room);
            let cells = Span::styled(format!("{}{name}{} ", first_cells[at], lines[at]), style);
            put(Line::from(vec![cells, self.sparkline(row, spark_room)]), &mut area, buffer);
        }
    }

    /// The columns before the name, each with the gap after it: their headings, then each row's.
    fn owners(&self, width: u16) -> (String, Vec<String>) {
        let pid_of = |entry: &Entry| entry.pid.map(|pid| pid.to_string()).unwrap_or_default();
        let pid_room = self.entries().map(|it| pid_of(it).len()).fold(PID_COLUMNS, usize::max);
        let has_room = width >= WIDTH_FOR_USER && self.style.grouping != Grouping::Unit;
        let unit_room = unit_width(self.entries()).filter(|_| has_room);
        let unit_room = unit_room.map(|room| room.min(usize::from(width) * 3 / 10));
        let join = |pid: &str, user: &str, unit: &str| {
            let mut cells = String::new();
            if matches!(self.style.grouping, Grouping::Process | Grouping::Tree) {
                cells += &format!("{}  ", pad_left(pid, pid_room));
            }
            if has_room && (unit_room.is_none() || width >= WIDTH_FOR_BOTH) {
                cells += &format!("{}  ", pad_right(&self.theme.safe(user), USER_COLUMNS));
            }
            if let Some(room) = unit_room {
                cells += &format!("{}  ", pad_right(&self.theme.safe(unit), room));
            }
            cells
        };
        let cells = |entry: &Entry| {
            let [user, unit] =
                [&entry.user, &entry.unit].map(|it| it.as_deref().unwrap_or_default());
            join(&pid_of(entry), user, unit)
        };
        (join("PID", "USER", UNIT_HEADING), self.entries().map(cells).collect())
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.rows.iter().map(|(row, _)| &row.entry)
    }

    fn columns(&self, width: u16) -> Vec<Column> {
        let mut fields = self.style.columns();
        // Arguments need the room more than figures that were not asked for.
        if self.shows_commands && width < 120 && !self.style.is_verbose {
            fields.truncate(if self.style.order == Order::Cpu { 1 } else { 2 });
        }
        let mut columns = Vec::new();
        for field in fields {
            let cells = self.entries().map(|entry| field.cell(entry, self.style.scale, self.cpus));
            let column = Column::new(field.heading(), cells);
            let is_size = matches!(field, Field::Memory | Field::Limit);
            columns.push(if is_size { column.for_sizes() } else { column });
        }
        columns
    }

    /// How many of the `shared` columns go to the name. The rest go to the sparkline.
    fn name_room(&self, shared: usize, screen_width: u16) -> usize {
        if self.shows_commands {
            return shared;
        }
        let least = if screen_width < WIDTH_FOR_USER { 0 } else { LEAST_FOR_NAME };
        let indents = self.rows.iter().map(|&(_, depth)| indent(depth).len());
        let room = (shared * 2 / 3).clamp(least, WIDEST_NAME) + indents.max().unwrap_or(0);
        room.min(shared)
    }

    fn name(&self, entry: &Entry) -> String {
        match &entry.command {
            Some(command) if self.shows_commands => self.theme.safe(without_directory(command)),
            _ => self.theme.safe(&entry.label()),
        }
    }

    fn sparkline(&self, row: &Row, room: usize) -> Span<'static> {
        let recent = row.past.iter().skip(row.past.len().saturating_sub(room));
        let recent: Vec<_> = recent.map(|&percent| Some(f64::from(percent))).collect();
        let is_idle = recent.iter().all(|&percent| percent == Some(0.0));
        // The top is 100% on the scale, in percent of core.
        let top = if self.style.scale == Scale::Machine { 100.0 * self.cpus } else { 100.0 };
        let spark = text::sparkline(&recent, room, top, self.theme.unicode);
        Span::styled(pad_left(&spark, room + 1), if is_idle { QUIET } else { self.theme.ink(USER) })
    }
}

/// Drops the directory of the executable, which would push the arguments off the screen.
fn without_directory(command: &str) -> &str {
    let executable = command.split(' ').next().unwrap_or_default();
    match executable.rfind('/') {
        Some(last_slash) if command.starts_with('/') => &command[last_slash + 1..],
        _ => command,
    }
}
