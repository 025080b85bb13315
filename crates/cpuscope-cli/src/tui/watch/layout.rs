//! Where each part of the page goes, with the title and the legend.

use cpuscope::By;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::figures::{Figures, memory_text};
use super::model::{Presence, Series};
use super::page::Page;
use super::settings::Settings;
use super::{band, graph, tables};
use crate::facts::Figure;
use crate::tui::parts::{cell, fit, flow, put, spread, take_bottom, take_top};
use crate::tui::theme::{BOLD, CAUTION, QUIET};

/// With fewer rows than this, the graph gets all that the figures leave.
const ROOMY: u16 = 14;

/// What the graph keeps, with its legend and its time axis, when more rows are asked for.
const LEAST_FOR_GRAPH: u16 = 7;

impl Page<'_> {
    pub fn draw(&self, mut area: Rect, buffer: &mut Buffer) {
        let (width, height) = (area.width, area.height);
        let roomy = height >= ROOMY;
        put(self.title(width), &mut area, buffer);
        match &self.graph.series[..] {
            [only] => {
                for line in flow(self.headline(only), width) {
                    put(line, &mut area, buffer);
                }
            }
            several => {
                let rows = (several.len() as u16 + 1).min((height / 3).max(3));
                tables::targets(self, take_top(&mut area, rows), buffer);
            }
        }
        let remark_rows = match height {
            0..9 => 0,
            9..ROOMY => 1,
            _ => 2,
        };
        for line in self.remark_lines(width, remark_rows) {
            put(line, &mut area, buffer);
        }
        let band_rows = self.band_rows(height);
        if roomy && self.settings.mode.by != By::None {
            let rows = self.table_rows(area.height.saturating_sub(band_rows));
            let mut table = take_bottom(&mut area, rows);
            if height >= 28 || (height >= 20 && band_rows == 0) {
                take_top(&mut table, 1);
            }
            tables::breakdown(self, table, buffer);
        }
        let band = take_bottom(&mut area, band_rows);
        put(self.legend(width), &mut area, buffer);
        let columns = graph::draw(self.graph, self.settings, area, buffer);
        if let Some(columns) = columns
            && !band.is_empty()
        {
            let series = &self.with_states().series[0];
            band::draw(series, self.states(), columns, self.settings, band, buffer);
        }
    }

    /// The labelled figures of the only target. Those that are not known are left out.
    fn headline(&self, series: &Series) -> Vec<Line<'static>> {
        let figures = Figures::of(series, self);
        let text = |figure: Option<Figure>| figure.map(|figure| figure.to_string());
        let has_ended = self.settings.is_final || series.now().is_none();
        let memory = if has_ended {
            ("peak memory", figures.peak_memory)
        } else {
            ("memory", figures.memory)
        };
        let items = [
            ("now", Some(cell(figures.now)).filter(|_| !self.settings.is_final)),
            ("mean", Some(cell(figures.mean))),
            ("p95", text(figures.p95).filter(|_| self.settings.is_verbose)),
            ("peak", text(figures.peak)),
            (memory.0, memory.1.map(memory_text)),
        ];
        let mut lines = Vec::new();
        for (label, value) in items {
            if let Some(value) = value {
                let label = Span::styled(format!("{label} "), QUIET);
                lines.push(Line::from(vec![label, Span::styled(value, BOLD)]));
            }
        }
        lines
    }

    /// The rows for the states of the threads: one of figures, and the lanes. Several targets
    /// have only their sentences.
    fn band_rows(&self, height: u16) -> u16 {
        let [only] = &self.with_states().series[..] else { return 0 };
        // Until the first reading it is not known whether this OS tells of any state.
        let expects_states = only.latest.is_none() && self.settings.mode.by != By::None;
        if !only.has_states && !expects_states {
            return 0;
        }
        match height {
            0..20 => 0,
            20..22 => 3,
            22..36 => 4,
            _ => 5,
        }
    }

    /// How many of the `shared` rows go to the breakdown. The rest go to the graph.
    fn table_rows(&self, shared: u16) -> u16 {
        // Besides the rows it may need a gap, a heading and a line that tells of the rest.
        const FRAME: usize = 3;
        match self.settings.most_rows {
            None => (shared * 2 / 5).clamp(5, 14),
            Some(most) => {
                let wanted = tables::breakdown_length(self).min(most) + FRAME;
                wanted.min(shared.saturating_sub(LEAST_FOR_GRAPH).into()) as u16
            }
        }
    }

    fn title(&self, width: u16) -> Line<'static> {
        let (settings, caution) = (self.settings, self.settings.theme.ink(CAUTION).bold());
        let exited = self.graph.series.iter().all(|series| series.presence == Presence::Exited);
        let flags = [
            (settings.is_paused, "paused"),
            (exited, "exited"),
            (settings.is_recording, "recording"),
        ];
        let flags = flags.into_iter().filter(|(is_set, _)| *is_set);
        let flags = flags.map(|(_, flag)| Line::styled(flag, caution));
        let clock =
            Line::styled(format!("elapsed {}", Figure::seconds(self.graph.elapsed_s)), QUIET);
        let status = fit(flags.chain([clock]), width / 2);

        let tree = match (settings.mode.tree, width) {
            (false, _) => "",
            (true, 0..60) => "tree",
            (true, _) => "with descendants",
        };
        let room = usize::from(width).saturating_sub(status.width() + tree.len() + 4);
        let (name, processes) = match &self.graph.series[..] {
            [only] => (self.name(only, room), only.now().and_then(|reading| reading.processes)),
            several => (format!("{} targets", several.len()), None),
        };
        let processes = processes.filter(|&count| count > 1);
        let processes = processes.map(|count| format!("{} processes", Figure::count(count.into())));
        let about =
            [tree.to_owned(), processes.unwrap_or_default()].map(|it| Line::styled(it, QUIET));
        spread([Line::styled(name, BOLD)].into_iter().chain(about), status, width)
    }

    fn legend(&self, width: u16) -> Line<'static> {
        let Settings { theme, scale, .. } = *self.settings;
        let entry = |swatch: Span<'static>, name: &str, percent: Option<f64>| {
            let words = match percent {
                Some(percent) if width >= 72 => format!(" {name} {}", Figure::percent(percent)),
                _ => format!(" {name}"),
            };
            Line::from(vec![swatch, Span::raw(words)])
        };
        let mut entries = Vec::new();
        if let [only] = &self.graph.series[..] {
            let part = |seconds: Option<f64>| {
                scale.convert(
                    only.now()?.percent_of_core_for(seconds?),
                    self.graph.capacity_now(only),
                )
            };
            let now = only.now().filter(|_| self.settings.is_verbose);
            let (user, system) = now.map_or((None, None), |now| (now.user_s, now.system_s));
            entries.push(entry(graph::user_swatch(theme), "user", part(user)));
            entries.push(entry(graph::system_swatch(theme), "system", part(system)));
        }
        if let Some(limit) = graph::limit(self.graph, self.settings) {
            entries.push(entry(graph::limit_swatch(theme), "limit", Some(limit)));
        }
        let unit = format!("% of {}", scale.whole());
        let entries = fit(entries, width.saturating_sub(unit.len() as u16 + 2));
        spread([Line::styled(unit, QUIET)], entries, width)
    }
}
