//! What a list of `top` shows, on the screen and on a pipe alike.

use crate::facts::machine::{Entry, Grouping, Order};
use crate::facts::{Figure, capped};
use crate::scale::Scale;

/// Deeper levels of a tree are not indented further, so that their names stay in view.
const DEEPEST_INDENT: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct ListStyle {
    pub grouping: Grouping,
    pub order: Order,
    pub scale: Scale,
    pub is_verbose: bool,
    /// The value of `--rows`, if it was given.
    pub most_rows: Option<usize>,
}

impl ListStyle {
    /// The columns of figures, from left to right.
    pub fn columns(self) -> Vec<Field> {
        let (rate, other_rate) = match self.scale {
            Scale::Machine => (Field::Machine, Field::Core),
            _ => (Field::Core, Field::Machine),
        };
        let mut columns = vec![rate];
        if self.is_verbose {
            columns.push(other_rate);
        }
        if self.is_verbose || self.order == Order::Time {
            columns.push(Field::Time);
        }
        match self.grouping {
            Grouping::Process => columns.push(Field::Memory),
            Grouping::Tree | Grouping::Program => {
                columns.extend([Field::SummedRss, Field::Processes]);
            }
        }
        columns
    }
}

/// A column of figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Core,
    Machine,
    Time,
    Memory,
    SummedRss,
    Processes,
}

impl Field {
    pub fn heading(self) -> &'static str {
        match self {
            Field::Core => "CORE",
            Field::Machine => "MACHINE",
            Field::Time => "CPU TIME",
            Field::Memory => "MEMORY",
            Field::SummedRss => "SUMMED RSS",
            Field::Processes => "PROCESSES",
        }
    }

    pub fn cell(self, entry: &Entry, cpus: f64) -> String {
        let figure = match self {
            Field::Core => Some(rate(entry, cpus)),
            Field::Machine => Some(rate(entry, cpus).divided_by(cpus)),
            Field::Time => entry.lifetime_cpu_s.map(Figure::seconds),
            Field::Memory | Field::SummedRss => entry.rss_bytes.map(Figure::bytes),
            Field::Processes if entry.processes == 0 => None,
            Field::Processes => Some(Figure::count(entry.processes.into())),
        };
        figure.map_or_else(|| "-".to_owned(), |figure| figure.to_string())
    }
}

/// Percent of core.
fn rate(entry: &Entry, cpus: f64) -> Figure {
    capped(entry.rate(), Some(cpus as u32))
}

/// The parts of the first line: `145% of a core`, `72.5% of the machine` and `83 processes`.
pub fn headline(total: &Entry, cpus: f64) -> [String; 3] {
    let noun = if total.processes == 1 { "process" } else { "processes" };
    [
        format!("{} of a core", rate(total, cpus)),
        format!("{} of the machine", rate(total, cpus).divided_by(cpus)),
        format!("{} {noun}", Figure::count(total.processes.into())),
    ]
}

/// What goes before the name of a process that has `depth` ancestors above it in the list.
pub fn indent(depth: usize) -> String {
    "  ".repeat(depth.min(DEEPEST_INDENT))
}

/// Sorts the entries of a list on a pipe. Those of equal size keep their places from list to list.
pub(super) fn sort(entries: &mut [Entry], order: Order) {
    entries.sort_unstable_by(|a, b| {
        order.compare(a, b).then_with(|| (a.pid, &a.name).cmp(&(b.pid, &b.name)))
    });
}
