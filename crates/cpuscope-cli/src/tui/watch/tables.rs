//! The table of targets above the graph, and the table of who uses the time below it.

use std::collections::HashMap;

use cpuscope::By;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::figures::{Figures, memory_text};
use super::graph::series_swatch;
use super::model::{Presence, Series};
use super::page::Page;
use crate::args::Rows;
use crate::doc::Style;
use crate::facts::{Figure, rate_of_row, row_time};
use crate::record::Row;
use crate::text::{self, pad_right};
use crate::tui::parts::{self, Column, cell, figures, put};
use crate::tui::theme::{BOLD, QUIET, USER};

const NARROWEST_NAME: usize = 12;
const WIDEST_NAME: usize = 32;

/// How many of `rows` to show under a heading, leaving a line to tell of the rest.
fn shown(rows: usize, area: Rect) -> usize {
    let room = usize::from(area.height.saturating_sub(1));
    if rows <= room { rows } else { room.saturating_sub(1) }
}

fn tell_of_rest(rest: usize, or_more: bool, area: &mut Rect, buffer: &mut Buffer) {
    let or_more = if or_more { "+" } else { "" };
    if rest > 0 {
        put(
            parts::fit([Line::styled(format!("and {rest}{or_more} more"), QUIET)], area.width),
            area,
            buffer,
        );
    }
}

pub fn targets(page: &Page, mut area: Rect, buffer: &mut Buffer) {
    let all = &page.graph.series;
    let series = &all[..shown(all.len(), area)];
    let each: Vec<Figures> = series.iter().map(|series| Figures::of(series, page)).collect();
    let column =
        |heading, text: fn(&Figures) -> String| Column::new(heading, each.iter().map(text));
    let mut columns = vec![
        column("NOW", |figures| cell(figures.now)),
        column("MEAN", |figures| cell(figures.mean)),
        column("PEAK", |figures| cell(figures.peak)),
        column("MEMORY", |figures| figures.memory.map_or_else(|| "-".into(), memory_text))
            .for_sizes(),
    ];
    if page.settings.is_verbose {
        columns.insert(2, column("P95", |figures| cell(figures.p95)));
    }
    for (now, series) in columns[0].cells.iter_mut().zip(series) {
        if series.presence == Presence::Exited {
            *now = "exited".into();
        }
    }
    let width = usize::from(area.width).saturating_sub(2);
    let (headings, lines) = figures(&columns, series.len(), width.saturating_sub(NARROWEST_NAME));
    let room = (width - headings.len()).min(WIDEST_NAME);
    put(
        Line::styled(format!("  {}{headings}", pad_right("TARGET", room)), QUIET),
        &mut area,
        buffer,
    );
    for (index, (series, line)) in series.iter().zip(lines).enumerate() {
        let name = Span::raw(format!(" {}", pad_right(&page.name(series, room), room)));
        let swatch = series_swatch(index, all.len(), page.settings.theme);
        put(Line::from(vec![swatch, name, Span::styled(line, BOLD)]), &mut area, buffer);
    }
    tell_of_rest(all.len() - series.len(), false, &mut area, buffer);
}

/// A line of the breakdown: a thread, a pool, a process or a program that used CPU time.
struct User {
    target: usize,
    /// Its totals over the whole measurement.
    row: Row,
    /// Its part of its target's CPU time, from 0 to 1.
    share: f64,
    /// Its use in the latest reading, on the scale shown.
    now: Option<Figure>,
    /// Its use now plus its mean use, so that neither a newcomer nor the main user is crowded out.
    rank: f64,
    /// Whether text would fold it away, both in the totals and in the latest reading.
    is_tiny: bool,
}

/// The users of every target, with the highest rank first and the tiny ones last.
fn users(page: &Page) -> Vec<User> {
    let mut users = Vec::new();
    for (target, series) in page.table.series.iter().enumerate() {
        users.extend(users_of(page, target, series));
    }
    users.sort_by(|a, b| a.is_tiny.cmp(&b.is_tiny).then(b.rank.total_cmp(&a.rank)));
    users
}

fn users_of(page: &Page, target: usize, series: &Series) -> Vec<User> {
    let Some(summary) = series.summarizer.summary() else { return Vec::new() };
    let totals = summary.by.unwrap_or_default();
    let reading = if page.settings.is_final { None } else { series.now() };
    let latest = reading.and_then(|reading| reading.by.as_deref()).unwrap_or_default();
    let rows = page.settings.most_rows.map_or_else(Rows::default, |most| Rows { most });
    let style = Style { rows, is_verbose: page.settings.is_verbose, ..Style::default() };
    let (smallest_total, smallest_latest) = (style.smallest(&totals), style.smallest(latest));
    let mut users = Vec::new();
    for (row, latest) in totals.iter().zip(latest_of_each(&totals, latest)) {
        if smallest_total.leaves_out(row) {
            continue;
        }
        let share = if summary.cpu_s > 0.0 { row.cpu_s / summary.cpu_s } else { 0.0 };
        let mut user = User {
            target,
            row: row.clone(),
            share,
            now: None,
            rank: share * summary.mean_percent_of_core,
            is_tiny: smallest_total.folds(row),
        };
        if let (Some(reading), Some(latest)) = (reading, latest) {
            let percent = rate_of_row(&latest, reading, page.table.cpus);
            user.now = page.on_scale(percent, page.table.capacity_now(series));
            user.rank += percent.value;
            user.is_tiny &= smallest_latest.folds(&latest);
        }
        users.push(user);
    }
    users
}

/// What each of the `totals` used in the `latest` reading, or `None` if that is not known.
fn latest_of_each(totals: &[Row], latest: &[Row]) -> Vec<Option<Row>> {
    let identity = |row: &Row| (row.name.clone(), row.pid, row.tid);
    let mut unlisted: HashMap<_, &Row> = latest.iter().map(|row| (identity(row), row)).collect();
    // A row that the reading lacks used no time in it, unless the reading merged some rows.
    let if_lacking = if latest.iter().any(Row::is_others) { None } else { Some(Row::default()) };
    let mut found = Vec::new();
    for total in totals {
        let own = if total.is_others() { None } else { unlisted.remove(&identity(total)) };
        found.push(own.cloned().or(if_lacking.clone()));
    }
    // The summary's "(others)" stands for all that the reading has and the summary does not list.
    if let Some(place) = totals.iter().position(Row::is_others) {
        let mut others = Row::default();
        for row in unlisted.into_values() {
            others.add_other(row);
        }
        found[place] = Some(others);
    }
    found
}

/// How many rows the breakdown has, if none is left out.
pub fn breakdown_length(page: &Page) -> usize {
    users(page).len()
}

fn breakdown_columns(page: &Page, users: &[User]) -> Vec<Column> {
    let column = |heading, text: fn(&User) -> String| Column::new(heading, users.iter().map(text));
    let mut columns = Vec::new();
    if !page.settings.is_final {
        columns.push(column("NOW", |user| cell(user.now)));
    }
    columns.push(column("CPU TIME", |user| row_time(&user.row).to_string()));
    if matches!(page.settings.mode.by, By::Program | By::Pool) {
        columns.push(column("SEEN", |user| match user.row.count {
            Some(count) => Figure::count(count.into()).to_string(),
            None => String::new(),
        }));
    }
    columns.push(column("SHARE", |user| cell(Figure::share(user.share, 1.0))));
    columns
}

pub fn breakdown(page: &Page, mut area: Rect, buffer: &mut Buffer) {
    let (theme, by, targets) =
        (page.settings.theme, page.settings.mode.by, page.table.series.len());
    let all = users(page);
    let notable = all.partition_point(|user| !user.is_tiny);
    // "and 1 more" would save no line.
    let unfolded = if all.len() - notable == 1 { all.len() } else { notable };
    let most_rows = page.settings.most_rows.unwrap_or(unfolded);
    let users = &all[..shown(all.len(), area).min(most_rows)];
    let columns = breakdown_columns(page, users);
    let indent = if targets > 1 { 2 } else { 0 };
    let width = usize::from(area.width).saturating_sub(indent);
    let (headings, lines) = figures(&columns, users.len(), width.saturating_sub(NARROWEST_NAME));
    let room = (width - headings.len()).min(if width < 100 { 26 } else { WIDEST_NAME });
    let bar_room = (width - headings.len() - room).saturating_sub(2);

    let mut kind = by.name().to_uppercase();
    // A breakdown that a key started covers less time than the graph does.
    let late = format!("{kind}, last {}", Figure::seconds(page.table.elapsed_s));
    if page.graph.elapsed_s - page.table.elapsed_s > 2.0 * page.table.interval_s
        && late.len() <= room
    {
        kind = late;
    }
    let heading = format!("{:indent$}{}{headings}", "", pad_right(&kind, room));
    put(Line::styled(heading, QUIET), &mut area, buffer);
    for (user, figures) in users.iter().zip(lines) {
        let id = user.row.id().map(|id| format!(" [{id}]"));
        let id = id.filter(|id| id.len() + 4 <= room).unwrap_or_default();
        let name = text::truncate(&theme.safe(user.row.label()), room - id.len()).into_owned();
        let id = pad_right(&id, room - text::width(&name));
        let mut line = Line::default();
        let mut ink = theme.ink(USER);
        if targets > 1 {
            line.extend([series_swatch(user.target, targets, theme), Span::raw(" ")]);
            ink = theme.series(user.target);
        }
        line.extend([Span::raw(name), Span::styled(id, QUIET), Span::raw(figures + "  ")]);
        line.push_span(Span::styled(parts::bar(user.share, bar_room, theme), ink));
        put(line, &mut area, buffer);
    }
    let rest = &all[users.len()..];
    tell_of_rest(rest.len(), rest.iter().any(|user| user.row.is_others()), &mut area, buffer);
}
