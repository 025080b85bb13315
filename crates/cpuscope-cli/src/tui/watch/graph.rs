//! The graph: one target as an area of user on system time, several as a curve each.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{self, Canvas};

use super::axes::{self, Heights, Zoom};
use super::history::Slot;
use super::model::{Series, WatchModel};
use super::settings::Settings;
use crate::facts::is_limit_far;
use crate::record::EventKind;
use crate::text::pad_left;
use crate::tui::parts::take_bottom;
use crate::tui::theme::Theme;
use crate::tui::theme::{CAUTION, QUIET, SYSTEM, USER};

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The columns from one label of the time axis to the next, at least.
const LABEL_PITCH: f64 = 11.0;

pub fn user_swatch(theme: Theme) -> Span<'static> {
    Span::styled(theme.pick("█", "#"), theme.ink(USER))
}

pub fn system_swatch(theme: Theme) -> Span<'static> {
    Span::styled(theme.pick(if theme.colour { "█" } else { "░" }, ":"), theme.ink(SYSTEM))
}

pub fn limit_swatch(theme: Theme) -> Span<'static> {
    Span::styled(theme.pick("╌", "-"), theme.ink(CAUTION))
}

/// What the curve of the target at `index` is drawn with.
pub fn series_swatch(index: usize, of: usize, theme: Theme) -> Span<'static> {
    let sign = char::from_digit(index as u32 + 1, 36).unwrap_or('*');
    Span::styled(if theme.has_lines_for(of) { '●' } else { sign }.to_string(), theme.series(index))
}

/// The limit on the scale shown, if all targets have the same.
pub fn limit(model: &WatchModel, settings: &Settings) -> Option<f64> {
    let of = |series: &Series| {
        let capacity = model.capacity_now(series);
        settings.scale.convert(100.0 * capacity.limit_cores?, capacity)
    };
    let mut limits = model.series.iter().filter_map(of);
    let first = limits.next()?;
    if limits.all(|other| other == first) { Some(first) } else { None }
}

/// How the graph's columns lie, so that what is drawn under it can be in step.
#[derive(Clone, Copy, Debug)]
pub struct Columns {
    /// The columns to the left of the plot.
    pub margin: u16,
    pub width: u16,
    pub zoom: Zoom,
}

/// Returns `None` if there is no room for a graph.
pub fn draw(
    model: &WatchModel,
    settings: &Settings,
    mut area: Rect,
    buffer: &mut Buffer,
) -> Option<Columns> {
    let labels = if area.height >= 7 { take_bottom(&mut area, 1) } else { Rect::ZERO };
    let axis = take_bottom(&mut area, 1);
    let limit = limit(model, settings);
    let margin = if limit.is_some_and(|limit| limit >= 1000.0) { 8 } else { 6 };
    if area.is_empty() || area.width <= margin {
        return None;
    }
    let plot = Rect { x: area.x + margin, width: area.width - margin, ..area };
    let kept = model.range();
    let zoom = if settings.is_final {
        Zoom::fitting(kept.end - kept.start, plot.width)
    } else {
        settings.zoom
    };
    let columns = |series: &Series| -> Vec<Slot> {
        let slots = zoom.columns(kept.end - settings.back, plot.width);
        slots.map(|slots| series.history.merged(slots, settings.scale)).collect()
    };
    let curves: Vec<Vec<Slot>> = model.series.iter().map(columns).collect();
    let percents = curves.iter().flatten().filter_map(|slot| slot.point?.percent(settings.scale));
    let highest = percents.fold(0.0, f64::max);
    let near_limit = limit.filter(|&limit| !is_limit_far(limit, highest));
    let highest = highest.max(near_limit.unwrap_or(0.0));
    let heights = Heights::covering(highest, plot.height);

    let mut graph = Graph { settings, theme: settings.theme, plot, heights, buffer };
    graph.grid(margin);
    match &curves[..] {
        [only] => {
            graph.area(only);
            graph.limit(limit);
        }
        several => {
            graph.limit(limit);
            graph.curves(several);
        }
    }
    let column_s = model.interval_s * zoom.slots_per_column();
    let labels_y = if labels.is_empty() { axis.y } else { labels.y };
    graph.time_axis(settings.back as f64 * model.interval_s, column_s, labels_y);
    for (index, curve) in curves.iter().enumerate() {
        graph.marks(curve, index);
    }
    Some(Columns { margin, width: plot.width, zoom })
}

struct Graph<'a> {
    settings: &'a Settings,
    theme: Theme,
    plot: Rect,
    heights: Heights,
    buffer: &'a mut Buffer,
}

impl Graph<'_> {
    /// Writes one cell of the plot. Rows count upwards from 0, which is the time axis.
    fn set(&mut self, column: u16, row: u16, symbol: &str, style: Style) {
        let cell = &mut self.buffer[(self.plot.x + column, self.plot.bottom() - row)];
        cell.reset();
        cell.set_symbol(symbol).set_style(style);
    }

    /// The height of a column, in rows.
    fn rows(&self, slot: &Slot) -> Option<f64> {
        let percent = slot.point?.percent(self.settings.scale)?;
        Some((percent / self.heights.per_row()).min(self.plot.height.into()))
    }

    fn grid(&mut self, margin: u16) {
        for row in 0..=self.plot.height {
            let label = self.heights.label(row).filter(|label| label.len() < margin.into());
            let edge = match (row, &label) {
                (0, _) => self.theme.pick('└', '+'),
                (_, Some(_)) => self.theme.pick('┤', '+'),
                (_, None) => self.theme.pick('│', '|'),
            };
            if row > 0 && label.is_some() && self.theme.unicode {
                (1..self.plot.width).step_by(2).for_each(|x| self.set(x, row, "·", QUIET));
            }
            let text = pad_left(&format!("{}{edge}", label.unwrap_or_default()), margin.into());
            self.buffer.set_string(self.plot.x - margin, self.plot.bottom() - row, text, QUIET);
        }
    }

    fn area(&mut self, curve: &[Slot]) {
        for (column, slot) in (0..).zip(curve) {
            let Some((rows, point)) = self.rows(slot).zip(slot.point) else { continue };
            let total = (rows * 8.0).round() as usize;
            let system = (total as f32 * point.system_share).round() as usize;
            if total == 0 {
                self.set(column, 1, "_", self.theme.ink(USER));
            }
            for below in 0..total.div_ceil(8) {
                let within = |eighths: usize| eighths.saturating_sub(below * 8).min(8);
                let (symbol, style) = self.stacked(within(total), within(system));
                self.set(column, below as u16 + 1, symbol.encode_utf8(&mut [0; 4]), style);
            }
        }
    }

    /// A cell that is `total` eighths full, the lowest `system` of them with system time.
    fn stacked(&self, total: usize, system: usize) -> (char, Style) {
        let Theme { colour, unicode } = self.theme;
        let mostly_system = system * 2 > total;
        let style = self.theme.ink(if mostly_system { SYSTEM } else { USER });
        match (unicode, colour) {
            (true, true) if total == 8 && (1..8).contains(&system) => {
                (EIGHTHS[system], Style::new().fg(SYSTEM).bg(USER))
            }
            (true, false) if mostly_system && total >= 4 => ('░', style),
            (true, _) => (EIGHTHS[total], style),
            (false, _) if total < 4 => ('.', style),
            (false, _) => (if mostly_system { ':' } else { '#' }, style),
        }
    }

    fn curves(&mut self, curves: &[Vec<Slot>]) {
        let heights: Vec<Vec<Option<f64>>> =
            curves.iter().map(|curve| curve.iter().map(|slot| self.rows(slot)).collect()).collect();
        for (index, heights) in heights.iter().enumerate().rev() {
            let swatch = series_swatch(index, curves.len(), self.theme);
            if self.theme.has_lines_for(curves.len()) {
                self.line(heights, swatch.style);
                continue;
            }
            for (column, rows) in (0..).zip(heights) {
                if let Some(rows) = rows {
                    self.set(column, (rows.ceil() as u16).max(1), &swatch.content, swatch.style);
                }
            }
        }
    }

    /// Draws a curve in braille characters, which have two dots across a column.
    fn line(&mut self, heights: &[Option<f64>], style: Style) {
        let color = style.fg.unwrap_or_default();
        let mut layer = Buffer::empty(self.plot);
        Canvas::default()
            .x_bounds([0.0, f64::from(self.plot.width) * 2.0 - 1.0])
            .y_bounds([0.0, self.plot.height.into()])
            .paint(|context| {
                let mut previous = None;
                for (x, &height) in (0..).map(|column| f64::from(column) * 2.0).zip(heights) {
                    if let Some(y) = height {
                        let (x1, y1) = previous.map_or((x, y), |before| (x - 1.0, before));
                        context.draw(&canvas::Line::new(x1, y1, x, y, color));
                        context.draw(&canvas::Line::new(x, y, x + 1.0, y, color));
                    }
                    previous = height;
                }
            })
            .render(self.plot, &mut layer);
        for at in self.plot.positions().filter(|&at| layer[at].symbol() != " ") {
            self.buffer[at] = layer[at].clone();
        }
    }

    fn limit(&mut self, limit: Option<f64>) {
        let Some(limit) = limit else { return };
        let halves = ((2.0 * limit / self.heights.per_row()).round() as u16).max(1);
        let (row, swatch) = (halves.div_ceil(2), limit_swatch(self.theme));
        if row > self.plot.height {
            return;
        }
        // A limit at the top of a row is drawn as an overline. In the middle of the row, it would
        // make a target that is at its limit seem to exceed it.
        let is_at_top = halves.is_multiple_of(2) && self.theme.unicode;
        let dashes = if is_at_top { ["‾", " "] } else { [&*swatch.content; 2] };
        for (column, dash) in (0..self.plot.width).zip(dashes.into_iter().cycle()) {
            let under = self.buffer[(self.plot.x + column, self.plot.bottom() - row)].symbol();
            if matches!(under, " " | "·") {
                self.set(column, row, dash, swatch.style);
            }
        }
    }

    /// Draws the axis and its labels. The right edge is `newest_s` seconds before the present.
    fn time_axis(&mut self, newest_s: f64, column_s: f64, labels_y: u16) {
        let (plot, theme) = (self.plot, self.theme);
        (0..plot.width).for_each(|column| self.set(column, 0, theme.pick("─", "-"), QUIET));
        let oldest_s = newest_s + f64::from(plot.width - 1) * column_s;
        let mut free_to = plot.width;
        for (age_s, label) in axes::ages(newest_s..oldest_s, LABEL_PITCH * column_s) {
            let columns_back = ((age_s - newest_s) / column_s).round() as u16;
            let column = (plot.width - 1).saturating_sub(columns_back);
            let label = match age_s {
                0.0 if self.settings.is_final => "end",
                0.0 if self.settings.is_paused => "pause",
                0.0 => "now",
                _ => &label,
            };
            let width = label.len() as u16;
            let from = column.saturating_sub(width / 2).min(plot.width.saturating_sub(width));
            if from + width <= free_to {
                self.set(column, 0, theme.pick("┬", "+"), QUIET);
                self.buffer.set_string(plot.x + from, labels_y, label, QUIET);
                free_to = from.saturating_sub(1);
            }
        }
    }

    fn marks(&mut self, curve: &[Slot], index: usize) {
        for (column, slot) in (0..).zip(curve) {
            let sign = match slot.mark {
                Some(EventKind::Exited) => "x",
                Some(EventKind::Restarted) => "r",
                Some(EventKind::Gap) => "z",
                Some(EventKind::Unknown) | None => continue,
            };
            // On a small screen the labels share the axis, and must stay whole.
            let under = self.buffer[(self.plot.x + column, self.plot.bottom())].symbol();
            if self.plot.height >= 5 || under == "─" {
                self.set(column, 0, sign, self.theme.series(index).bold());
            }
        }
    }
}
