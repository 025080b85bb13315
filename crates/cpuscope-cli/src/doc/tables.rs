//! The tables under an answer: who used the time, and how much that varies between runs.

use super::blocks::{Block, Phrase, Subject, Table};
use super::style::Style;
use crate::facts::{Breakdown, Figure, Mark, main_wait, row_name, row_time};
use crate::record::{Row, RowKind, Spread, Summary, UNATTRIBUTED};
use crate::summary::statistics_of;
use crate::text;

/// A brief table shows at most this many times that need a mark.
const MOST_ESTIMATES: usize = 2;
const NAME_COLUMNS: usize = 36;

pub const ESTIMATE_NOTE: &str = "~ marks time that is partly an estimate.";
pub const CHILDREN_NOTE: &str =
    "(children of NAME) is the time of processes that ended unseen, which the other rows may lack.";

/// The rows of a whole measurement, which used `total_s`.
pub fn of_rows(rows: &[Row], total_s: f64, style: Style) -> Vec<Block> {
    // Marks on many rows would bury the answer, and the rest nearly always has one. So a brief
    // table gives the smaller estimates and the rest only their share of the total.
    let is_estimate = |row: &Row| row_time(row).mark() == Mark::Estimate;
    let is_brief = style.least_row_s(total_s) > 0.0;
    let first_untimed = rows.iter().filter(|row| is_brief && is_estimate(row)).nth(MOST_ESTIMATES);
    who(rows, style, &["CPU time", "share"], |row| {
        let is_untimed = is_estimate(row) && first_untimed.is_some_and(|it| row.cpu_s <= it.cpu_s);
        let has_time = style.is_verbose || !(row.is_others() || is_untimed);
        vec![has_time.then(|| row_time(row)).into(), Figure::share(row.cpu_s, total_s).into()]
    })
}

/// `amounts` gives a row's cells under `headings`.
pub(super) fn who(
    rows: &[Row],
    style: Style,
    headings: &[&str],
    amounts: impl Fn(&Row) -> Vec<Phrase>,
) -> Vec<Block> {
    let breakdown = Breakdown::of(rows);
    let mut table = Table::new("who", breakdown.name());
    for &heading in headings {
        table = table.figures(heading);
    }
    table = table.figures("quota").figures("pressure").figures("memory").figures("memory limit");
    table = table.figures("seen").figures("peak RSS").words("when it has work, waits for");
    let folded = style.fold(rows);
    let shown = folded.shown.iter().map(|&(index, row)| (Some(Subject::Row(index)), row));
    let mut notes = Vec::new();
    for (subject, row) in shown.chain(folded.rest.iter().map(|rest| (None, rest))) {
        let mut cells = vec![Phrase::name(&row_name(row, NAME_COLUMNS))];
        cells.extend(amounts(row));
        cells.extend(of_cgroup(row).map(Phrase::from));
        let seen = row.count.filter(|_| breakdown.has_counts() && subject.is_some());
        cells.push(seen.map(|count| Figure::count(count.into())).into());
        let peak = row.peak_rss_bytes.filter(|_| style.is_verbose).map(Figure::bytes);
        cells.push(peak.map(|peak| peak.at_least_unless(row.peak_rss_complete)).into());
        cells.push(wait(row).into());
        table.add_row(subject, cells);
        if row_time(row).mark() == Mark::Estimate {
            notes.push(ESTIMATE_NOTE);
        }
        if row.kind() == RowKind::Children {
            notes.push(CHILDREN_NOTE);
        }
    }
    let mut blocks = Vec::from_iter(table.into_block());
    if style.is_verbose {
        notes.sort_unstable();
        notes.dedup();
        blocks.extend(notes.into_iter().map(|note| Block::Note(note.into())));
    }
    blocks
}

/// A unit's quota in percent of core, its pressure, its memory and the limit of that.
fn of_cgroup(row: &Row) -> [Option<Figure>; 4] {
    [
        row.quota_cores.map(|cores| Figure::percent(100.0 * cores)),
        row.pressure_s.map(Figure::seconds),
        row.memory_bytes.filter(|_| row.cgroup).map(Figure::bytes),
        row.memory_limit_bytes.map(Figure::bytes),
    ]
}

/// Where most of a row's time went while it was not running: `disk 55%`.
pub fn wait(row: &Row) -> Option<Phrase> {
    let (state, share) = main_wait(row)?;
    Some(Phrase::from(state.short_label()).then(" ").then(share))
}

/// How much the times vary between repeated runs.
pub(super) fn of_spreads(runs: &[Summary], style: Style) -> Option<Block> {
    let statistics = statistics_of(runs);
    let table = Table::new("spreads", "in one run").figures("mean").figures("std. dev.");
    let mut table = table.figures("95% interval of the mean");
    let mut add = |name: Phrase, spread: Spread, mean: Figure| {
        // An interval of lower bounds has no upper end.
        let ends = spread.low.zip(spread.high).filter(|_| mean.mark() != Mark::AtLeast);
        let interval = ends.map(|(low, high)| interval(low, high));
        let stddev = spread.stddev.map(Figure::seconds);
        table.add_row(None, vec![name, mean.into(), stddev.into(), interval.into()]);
    };
    add("wall time".into(), statistics.wall, Figure::seconds(statistics.wall.mean));
    let cpu_time = Figure::seconds(statistics.cpu.mean).at_least_unless(statistics.complete);
    add("CPU time".into(), statistics.cpu, cpu_time);
    for row in statistics.by.iter().flatten().take(style.rows.most) {
        let name = text::printable(row.name.as_deref().unwrap_or(UNATTRIBUTED));
        let mean = Figure::seconds(row.cpu.mean).give_or_take(row.estimated_s.unwrap_or(0.0));
        add(Phrase::name(&text::truncate(&name, NAME_COLUMNS)), row.cpu, mean);
    }
    table.into_block()
}

pub(super) fn interval(low_s: f64, high_s: f64) -> Phrase {
    Phrase::from(Figure::seconds(low_s)).then(" to ").then(Figure::seconds(high_s))
}
