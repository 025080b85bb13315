//! The table of targets above the graph, and the table of who uses the time below it.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::figures::Page;
use super::graph::series_swatch;
use super::model::State;
use crate::record::Row;
use crate::text::{self, pad_right};
use crate::tui::parts::{self, Column, figures, put};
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
    let mut cells: Vec<_> = series.iter().map(|series| page.figures(series)).collect();
    for (cells, series) in cells.iter_mut().zip(series) {
        if series.state == State::Exited {
            cells[0].1 = "exited".into();
        }
    }
    let columns: Vec<Column> = (0..)
        .zip(["NOW", "MEAN", "P95", "PEAK", "MEMORY"])
        .map(|(at, heading)| Column::new(heading, cells.iter().map(|cells| cells[at].1.clone())))
        .collect();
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

/// A line of the breakdown: a thread, a process or a program that used CPU time.
struct User {
    target: usize,
    /// Its totals over the whole measurement.
    row: Row,
    /// Its part of its target's CPU time, from 0 to 1.
    share: f64,
    now: Option<f64>,
    mean: f64,
}

/// Ranked by use now plus mean use, so that neither a newcomer nor the main user is crowded out.
fn users(page: &Page) -> Vec<User> {
    let mut users = Vec::new();
    for (target, series) in page.table.series.iter().enumerate() {
        let Some(summary) = series.summarizer.summary() else { continue };
        let reading = if page.settings.is_final { None } else { series.now() };
        let scale = page.settings.scale;
        let capacity = page.table.capacity_now(series);
        let latest = reading.and_then(|reading| reading.by.as_deref()).unwrap_or_default();
        let may_hide_some = latest.iter().any(Row::is_others);
        let latest: HashMap<_, _> =
            latest.iter().map(|row| ((row.name.clone(), row.pid, row.tid), row.cpu_s)).collect();
        let rows = summary.by.unwrap_or_default();
        let mut unlisted_s: f64 = latest.values().sum();
        let first = users.len();
        for row in rows {
            let now_s = latest.get(&(row.name.clone(), row.pid, row.tid)).copied();
            if !row.is_others() {
                unlisted_s -= now_s.unwrap_or(0.0);
            }
            // A row that the reading lacks had no time, unless it may be in the reading's "(others)".
            let now = if may_hide_some { now_s } else { now_s.or(Some(0.0)) };
            let share = row.cpu_s / summary.cpu_s;
            let mean = scale.convert(share * summary.mean_percent_of_core, capacity);
            users.push(User { target, row, share, now, mean: mean.unwrap_or(0.0) });
        }
        for user in &mut users[first..] {
            // The summary's "(others)" stands for all that the reading has and the summary does not list.
            let now_s = if user.row.is_others() { Some(unlisted_s.max(0.0)) } else { user.now };
            user.now = reading.zip(now_s).and_then(|(reading, now_s)| {
                scale.convert(reading.percent_of_core_for(now_s), capacity)
            });
        }
    }
    let key = |user: &User| user.now.unwrap_or(0.0) + user.mean;
    users.sort_by(|a, b| key(b).total_cmp(&key(a)));
    users
}

pub fn breakdown(page: &Page, mut area: Rect, buffer: &mut Buffer) {
    let (theme, by, targets) =
        (page.settings.theme, page.settings.mode.by, page.table.series.len());
    let all = users(page);
    let users = &all[..shown(all.len(), area)];
    let column = |heading, cell: fn(&User) -> String| Column::new(heading, users.iter().map(cell));
    let mut columns = vec![
        column("NOW", |user| parts::percent(user.now, true)),
        column("CPU TIME", |user| text::seconds(user.row.cpu_s)),
        column("COUNT", |user| user.row.count.map(|n| text::count(n.into())).unwrap_or_default()),
        column("SHARE", |user| text::percent(100.0 * user.share)),
    ];
    columns.retain(|column| match column.heading {
        "NOW" => !page.settings.is_final,
        "COUNT" => by == cpuscope::By::Program,
        _ => true,
    });
    let indent = if targets > 1 { 2 } else { 0 };
    let width = usize::from(area.width).saturating_sub(indent);
    let (headings, lines) = figures(&columns, users.len(), width.saturating_sub(NARROWEST_NAME));
    let room = (width - headings.len()).min(if width < 100 { 26 } else { WIDEST_NAME });
    let bar_room = (width - headings.len() - room).saturating_sub(2);

    let mut kind = by.name().to_uppercase();
    // A breakdown that a key started covers less time than the graph does.
    let late = format!("{kind}, last {}", text::seconds(page.table.elapsed_s));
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
