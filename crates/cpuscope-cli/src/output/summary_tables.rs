//! The tables under a summary: its rows, its costliest commands and its serial stretches.

use cpuscope::Cause;

use super::summary_text::{row_kind, row_name};
use crate::args::Rows;
use crate::record::{Process, Row, Summary};
use crate::summary::Commands;
use crate::text::{self, pad_left, pad_right};

const NAME_COLUMNS: usize = 36;
const COMMAND_COLUMNS: usize = 56;
pub const ESTIMATE_KEY: &str = "~ partly estimated";
pub const COUNT_KEY: &str = "> some processes were too brief to be counted";

/// Printable cells. The first column holds untrusted names, and the others hold figures.
#[derive(Debug, Default)]
pub struct Table {
    pub heading: Vec<&'static str>,
    pub lines: Vec<Vec<String>>,
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn text(&self) -> String {
        let heading: Vec<String> = self.heading.iter().map(|&it| it.to_owned()).collect();
        let all = || std::iter::once(&heading).chain(&self.lines);
        let widest = |column: usize| all().map(|line| text::width(&line[column])).max();
        let widths: Vec<usize> = (0..heading.len()).filter_map(widest).collect();
        let mut out = String::new();
        for line in all() {
            let mut text = format!("  {}", pad_right(&line[0], widths[0]));
            for (cell, &width) in line.iter().zip(&widths).skip(1) {
                text += &format!("  {}", pad_left(cell, width.max(6)));
            }
            out += text.trim_end();
            out.push('\n');
        }
        if let Some(key) = self.key() {
            out += &format!("  {key}\n");
        }
        out
    }

    pub fn markdown(&self) -> String {
        let escape = |line: &Vec<String>| {
            let mut cells = vec![text::markdown_cell(&line[0])];
            cells.extend(line[1..].iter().map(|cell| text::markdown_text(cell)));
            cells
        };
        let lines: Vec<Vec<String>> = self.lines.iter().map(escape).collect();
        let mut out = text::markdown_table(&self.heading, &lines);
        if let Some(key) = self.key() {
            out += &format!("\n{}\n", text::markdown_text(&key));
        }
        out
    }

    /// Explains the marks that occur in the table.
    fn key(&self) -> Option<String> {
        let has_mark = |column: usize, mark: char| {
            self.lines.iter().any(|line| line[column].starts_with(mark))
        };
        let mut parts = Vec::new();
        if has_mark(1, '~') {
            parts.push(ESTIMATE_KEY);
        }
        let count_column = self.heading.iter().position(|&heading| heading == "count");
        if count_column.is_some_and(|column| has_mark(column, '>')) {
            parts.push(COUNT_KEY);
        }
        if parts.is_empty() { None } else { Some(parts.join("; ")) }
    }
}

/// The first rows, and then one like "(75 more)" that is the sum of the rest.
pub fn first_rows(rows: &[Row], limit: Rows) -> Vec<Row> {
    // "(1 more)" would save no line.
    let most = if rows.len().saturating_sub(1) == limit.most { rows.len() } else { limit.most };
    let mut shown = Vec::new();
    let mut rest = Row::default();
    let mut hidden = 0;
    let mut or_more = "";
    for (index, row) in rows.iter().enumerate() {
        // The unattributed row is always shown.
        if index < most || row.name.is_none() {
            shown.push(row.clone());
            continue;
        }
        hidden += 1;
        rest.add_other(row);
        if row.is_others() {
            or_more = "+";
        }
    }
    if hidden > 0 {
        shown.push(Row { name: Some(format!("({hidden}{or_more} more)")), count: None, ..rest });
    }
    shown
}

/// Where most of a row's time went while it was not running: `disk 55%`. The share is of all the
/// time of its threads.
pub fn main_wait(row: &Row) -> Option<String> {
    let blocked = row.blocked_s?;
    let mut waits: Vec<(&str, f64)> = Cause::all().map(|it| (it.name(), blocked[it])).collect();
    waits.push(("CPU", row.waiting_s.unwrap_or(0.0)));
    waits.push(("quota", row.throttled_s.unwrap_or(0.0)));
    let thread_s = row.cpu_s + waits.iter().map(|(_, seconds)| seconds).sum::<f64>();
    let (name, seconds) = waits.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let share = 100.0 * seconds / thread_s;
    if share >= 5.0 { Some(format!("{name} {share:.0}%")) } else { None }
}

pub fn of_rows(summary: &Summary, limit: Rows) -> Table {
    let rows = summary.by.as_deref().unwrap_or_default();
    let kind = row_kind(rows);
    let has_counts = matches!(kind, "program" | "pool");
    let has_waits = rows.iter().any(|row| row.blocked_s.is_some());
    let mut table = Table { heading: vec![kind, "CPU time", "share"], lines: Vec::new() };
    if has_counts {
        table.heading.push("count");
    }
    if has_waits {
        table.heading.push("waits for");
    }
    for row in first_rows(rows, limit) {
        let mut share = String::new();
        if summary.cpu_s > 0.0 {
            share = text::percent(100.0 * row.cpu_s / summary.cpu_s);
            share.insert_str(0, text::row_sign(&row));
        }
        let mut cells = vec![row_name(&row, NAME_COLUMNS), text::row_seconds(&row), share];
        if has_counts {
            cells.push(text::row_count(&row).unwrap_or_default());
        }
        if has_waits {
            cells.push(main_wait(&row).unwrap_or_default());
        }
        table.lines.push(cells);
    }
    table
}

/// The costliest commands, and the stretches on one core or none.
pub fn of_commands(commands: &Commands, limit: Rows, unicode: bool) -> [Table; 2] {
    let stretches = commands.serial_stretches();
    // They are shortened together, so that each is told apart from as many others as are known.
    let running = stretches.iter().filter_map(|stretch| stretch.running());
    let all = commands.costliest().iter().chain(running);
    let all: Vec<text::Command> = all.map(|it| (it.name.as_str(), it.command.as_deref())).collect();
    let mut names = text::shorten_commands(&all, COMMAND_COLUMNS, unicode);
    let mut running_names = names.split_off(commands.costliest().len()).into_iter();

    let mut costliest =
        Table { heading: vec!["costliest commands", "CPU time", "wall time"], lines: Vec::new() };
    for (process, name) in commands.costliest().iter().zip(names).take(limit.most) {
        let sign = text::estimate_sign(process.own_s, process.estimated_s);
        let cpu_time = format!("{sign}{}", text::seconds(process.own_s));
        costliest.lines.push(vec![name, cpu_time, wall_time(process)]);
    }

    let heading = vec!["on one core or none, while running", "for", "from", "cores"];
    let mut serial = Table { heading, lines: Vec::new() };
    for stretch in stretches {
        let name = stretch.running().and_then(|_| running_names.next());
        let nameless = if stretch.is_shared() { "(several at once; see --why)" } else { "-" };
        serial.lines.push(vec![
            name.unwrap_or_else(|| nameless.to_owned()),
            text::seconds(stretch.duration_s),
            text::seconds(stretch.start_s),
            text::cores(stretch.cores()),
        ]);
    }
    [costliest, serial]
}

/// It is marked as an estimate, since a birth or an exit may be known only to within a poll.
fn wall_time(process: &Process) -> String {
    let Some(end) = process.end else { return "running".to_owned() };
    format!("~{}", text::seconds(end.duration_since(process.start).as_secs_f64().max(0.0)))
}
