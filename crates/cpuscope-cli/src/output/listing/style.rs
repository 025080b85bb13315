//! What a list of `top` shows, on the screen and on a pipe alike.

use crate::facts::machine::{Entry, Grouping, Order};
use crate::facts::{Figure, capped};
use crate::scale::Scale;
use crate::text::{printable, width};

pub const UNIT_HEADING: &str = "UNIT";
/// The names of some scopes end in a long id, which is cut.
const WIDEST_UNIT: usize = 40;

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
            Grouping::Unit => {
                columns.insert(1, Field::Quota);
                columns.extend([Field::Throttled, Field::Pressure, Field::Memory, Field::Limit]);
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
    Quota,
    Throttled,
    Pressure,
    Limit,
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
            Field::Quota => "CPU QUOTA",
            Field::Throttled => "THROTTLED",
            Field::Pressure => "CPU WAIT",
            Field::Limit => "MEM LIMIT",
        }
    }

    /// A quota is shown on the `scale` of the rate that it stands beside.
    pub fn cell(self, entry: &Entry, scale: Scale, cpus: f64) -> String {
        let account = entry.account.as_deref();
        let percent_of_window = |seconds: f64| Figure::percent(100.0 * seconds / entry.window_s);
        let whole_cores = if scale == Scale::Machine { cpus } else { 1.0 };
        let figure = match self {
            Field::Core => Some(rate(entry, cpus)),
            Field::Machine => Some(rate(entry, cpus).divided_by(cpus)),
            Field::Time => entry.lifetime_cpu_s.map(Figure::seconds),
            Field::Memory | Field::SummedRss => entry.memory_bytes().map(Figure::bytes),
            Field::Processes if entry.processes == 0 => None,
            Field::Processes => Some(Figure::count(entry.processes.into())),
            Field::Quota => account
                .and_then(|it| it.quota_cores)
                .map(|cores| Figure::percent(100.0 * cores / whole_cores)),
            Field::Throttled => account.and_then(|it| it.throttled_s).map(percent_of_window),
            Field::Pressure => account.and_then(|it| it.pressure_s).map(percent_of_window),
            Field::Limit => account.and_then(|it| it.memory_limit_bytes).map(Figure::bytes),
        };
        figure.map_or_else(|| "-".to_owned(), |figure| figure.to_string())
    }
}

/// Percent of core.
fn rate(entry: &Entry, cpus: f64) -> Figure {
    capped(entry.rate(), Some(cpus as u32))
}

/// The parts of the first line: `145% of a core`, `72.5% of the machine` and `83 processes`. A list
/// of units counts no processes.
pub fn headline(total: &Entry, cpus: f64) -> Vec<String> {
    let mut parts = vec![
        format!("{} of a core", rate(total, cpus)),
        format!("{} of the machine", rate(total, cpus).divided_by(cpus)),
    ];
    if total.processes > 0 {
        let noun = if total.processes == 1 { "process" } else { "processes" };
        parts.push(format!("{} {noun}", Figure::count(total.processes.into())));
    }
    parts
}

/// The width of the column of units, if any of `entries` belongs to one.
pub fn unit_width<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<usize> {
    let widest = entries.filter_map(|entry| Some(width(&printable(entry.unit.as_ref()?)))).max()?;
    Some(widest.clamp(UNIT_HEADING.len(), WIDEST_UNIT))
}

/// What goes before the name of a process that has `depth` ancestors above it in the list.
pub fn indent(depth: usize) -> String {
    "  ".repeat(depth.min(DEEPEST_INDENT))
}

/// Sorts the entries of a list on a pipe. Those of equal size keep their places from list to list.
pub(super) fn sort(entries: &mut [Entry], order: Order) {
    entries.sort_unstable_by(|a, b| {
        order.compare(a, b).then_with(|| (a.pid, &a.name, &a.unit).cmp(&(b.pid, &b.name, &b.unit)))
    });
}
