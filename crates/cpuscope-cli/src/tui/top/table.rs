//! The rows of the list that are on screen, in columns.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::list::List;
use super::model::{KEPT, Row};
use crate::output::listing::Grouping;
use crate::output::listing::entries::Entry;
use crate::scale::Scale;
use crate::text::{self, pad_left, pad_right};
use crate::tui::parts::{Column, figures, put};
use crate::tui::theme::{BOLD, QUIET, USER};

const PID_COLUMNS: usize = 7;
const USER_COLUMNS: usize = 9;
/// A narrower screen has no room for the user.
const WIDTH_FOR_USER: u16 = 76;
/// Figures are left out rather than leave less than this for the name and the sparkline.
const LEAST_FOR_NAME: usize = 22;
const WIDEST_NAME: usize = 32;

/// `highlight` is a place among `rows`.
pub fn draw(
    list: &List,
    rows: &[&Row],
    highlight: Option<usize>,
    mut area: Rect,
    buffer: &mut Buffer,
) {
    let (first_headings, first_cells) = pids_and_users(list, rows, area.width);
    let Some(width) = usize::from(area.width).checked_sub(first_headings.len()) else { return };
    let mut columns = columns(list, rows);
    if list.shows_commands() && area.width < 120 {
        columns.truncate(1);
    }
    let (headings, lines) = figures(&columns, rows.len(), width.saturating_sub(LEAST_FOR_NAME));
    let left = width - headings.len();
    let name_room = match (list.shows_commands(), area.width) {
        (true, _) => left,
        (false, 0..WIDTH_FOR_USER) => (left * 2 / 3).min(WIDEST_NAME),
        (false, _) => (left * 2 / 3).clamp(LEAST_FOR_NAME, WIDEST_NAME).min(left),
    };
    let spark_room = (left - name_room).saturating_sub(2).min(KEPT);

    let name = pad_right(if list.shows_commands() { "COMMAND" } else { "NAME" }, name_room);
    let lately = pad_left(if spark_room >= 6 { "LATELY" } else { "" }, spark_room);
    let heading = format!("{first_headings}{name}{headings}  {lately}");
    put(Line::styled(heading, QUIET), &mut area, buffer);
    for (at, row) in rows.iter().enumerate() {
        let style = if highlight == Some(at) {
            BOLD.reversed()
        } else if row.entry.percent_of_core == 0.0 {
            QUIET
        } else {
            Style::new()
        };
        let name = name_cell(list, &row.entry, name_room);
        let cells = Span::styled(format!("{}{name}{} ", first_cells[at], lines[at]), style);
        put(Line::from(vec![cells, sparkline(list, row, spark_room)]), &mut area, buffer);
    }
}

/// The columns before the name, each with the gap after it: their headings, and then each row's.
fn pids_and_users(list: &List, rows: &[&Row], width: u16) -> (String, Vec<String>) {
    let pid_of = |row: &Row| row.entry.pid.map(|pid| pid.to_string()).unwrap_or_default();
    let pid_room = rows.iter().map(|row| pid_of(row).len()).fold(PID_COLUMNS, usize::max);
    let join = |pid: &str, user: &str| {
        let mut cells = String::new();
        if list.grouping != Grouping::Program {
            cells += &format!("{}  ", pad_left(pid, pid_room));
        }
        if width >= WIDTH_FOR_USER {
            cells += &format!("{}  ", pad_right(&list.theme.safe(user), USER_COLUMNS));
        }
        cells
    };
    let of_row = |row: &&Row| join(&pid_of(row), row.entry.user.as_deref().unwrap_or_default());
    (join("PID", "USER"), rows.iter().map(of_row).collect())
}

/// The most wanted first, since the last are dropped on a narrow screen.
fn columns(list: &List, rows: &[&Row]) -> Vec<Column> {
    let column = |heading, cell: &dyn Fn(&Entry) -> String| {
        Column::new(heading, rows.iter().map(|row| cell(&row.entry)))
    };
    let mut columns = vec![
        column("CORE", &|entry| entry.percent_of(1.0)),
        column("MACHINE", &|entry| entry.percent_of(list.cpus)),
    ];
    if list.scale == Scale::Machine {
        columns.swap(0, 1);
    }
    if list.grouping.sums_processes() {
        let count = |entry: &Entry| match entry.processes {
            0 => "-".to_owned(),
            processes => text::count(processes.into()),
        };
        columns.push(column("PROCESSES", &count));
        columns.push(column("SUMMED RSS", &Entry::memory));
    } else {
        columns.push(column("MEMORY", &Entry::memory));
    }
    columns
}

fn name_cell(list: &List, entry: &Entry, room: usize) -> String {
    let text = match &entry.command {
        Some(command) if list.shows_commands() => without_directory(command).to_owned(),
        _ => entry.label(),
    };
    pad_right(&list.theme.safe(&text), room)
}

/// Drops the directory of the executable, which would push the arguments off the screen.
fn without_directory(command: &str) -> &str {
    let executable = command.split(' ').next().unwrap_or_default();
    match executable.rfind('/') {
        Some(last_slash) if command.starts_with('/') => &command[last_slash + 1..],
        _ => command,
    }
}

fn sparkline(list: &List, row: &Row, room: usize) -> Span<'static> {
    let recent = row.past.iter().skip(row.past.len().saturating_sub(room));
    let recent: Vec<_> = recent.map(|&percent| Some(f64::from(percent))).collect();
    let is_idle = recent.iter().all(|&percent| percent == Some(0.0));
    // The top is 100% on the scale, in percent of core.
    let top = if list.scale == Scale::Machine { 100.0 * list.cpus } else { 100.0 };
    let spark = text::sparkline(&recent, room, top, list.theme.unicode);
    Span::styled(pad_left(&spark, room + 1), if is_idle { QUIET } else { list.theme.ink(USER) })
}
