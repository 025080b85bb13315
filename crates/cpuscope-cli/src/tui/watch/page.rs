//! The page around the graph: title, figures, the "why" line and the legend.

use cpuscope::By;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::board::{Board, Series, State};
use super::{Look, graph, tables};
use crate::record::Summary;
use crate::text::{self, Why};
use crate::tui::parts::{self, fit, flow, put, spread, take_bottom, take_top, words};
use crate::tui::theme::{BOLD, CAUTION, QUIET};

/// With fewer rows than this, the graph gets all that the figures leave.
const ROOMY: u16 = 14;

pub struct Page<'a> {
    /// The board of the graph and the figures.
    pub graph: &'a Board,
    /// The board of the breakdown and the "why" line. Often the same.
    pub table: &'a Board,
    pub look: &'a Look,
}

impl Page<'_> {
    pub fn draw(&self, mut area: Rect, buffer: &mut Buffer) {
        let (width, height) = (area.width, area.height);
        let roomy = height >= ROOMY;
        put(self.title(width), &mut area, buffer);
        match &self.graph.series[..] {
            [only] => {
                let figures = self.figures(only).map(|(name, value)| {
                    Line::from(vec![
                        Span::styled(format!("{name} "), QUIET),
                        Span::styled(value, BOLD),
                    ])
                });
                flow(figures, width).into_iter().for_each(|line| put(line, &mut area, buffer));
            }
            several => {
                let rows = (several.len() as u16 + 1).min((height / 3).max(3));
                tables::targets(self, take_top(&mut area, rows), buffer);
            }
        }
        let mut remarks = self.remarks(width).into_iter();
        // The first row is kept free, so that the graph does not jump when a remark comes.
        if height >= 9 {
            put(remarks.next().unwrap_or_default(), &mut area, buffer);
        }
        if roomy {
            put(remarks.next().unwrap_or_default(), &mut area, buffer);
        }
        if roomy && self.look.shape.by != By::None {
            let rows = (area.height * 2 / 5).clamp(5, 14);
            let mut table = take_bottom(&mut area, rows);
            take_top(&mut table, (height >= 20).into());
            tables::breakdown(self, table, buffer);
        }
        put(self.legend(width), &mut area, buffer);
        graph::draw(self.graph, self.look, area, buffer);
    }

    /// As it is shown: a process by its name and PID, anything else by its label.
    pub fn name(&self, series: &Series, columns: usize) -> String {
        let safe = |name: &str| self.look.theme.safe(name);
        let pid = series.latest.as_ref().and_then(|reading| reading.pid).map(|pid| pid.to_string());
        let pid = pid.or_else(|| series.label.parse().ok().map(|pid: u32| pid.to_string()));
        let name = safe(series.name.as_deref().unwrap_or(&series.label));
        match pid.filter(|_| series.name.is_some()).map(|pid| format!(" [{pid}]")) {
            Some(pid) if pid.len() + 4 <= columns => {
                format!("{}{pid}", text::truncate(&name, columns - pid.len()))
            }
            _ => text::truncate(&name, columns).into_owned(),
        }
    }

    fn title(&self, width: u16) -> Line<'static> {
        let (look, caution) = (self.look, self.look.theme.ink(CAUTION).bold());
        let exited = self.graph.series.iter().all(|series| series.state == State::Exited);
        let flags =
            [(look.is_paused, "paused"), (exited, "exited"), (look.is_recording, "recording")];
        let flags =
            flags.into_iter().filter(|flag| flag.0).map(|flag| Line::styled(flag.1, caution));
        let clock = Line::styled(text::seconds(self.graph.elapsed_s), QUIET);
        let status = fit(flags.chain([clock]), width / 2);

        let tree = if look.shape.tree { "with descendants" } else { "" };
        let tree = if width < 60 && look.shape.tree { "tree" } else { tree };
        let room = usize::from(width).saturating_sub(status.width() + tree.len() + 4);
        let (name, processes) = match &self.graph.series[..] {
            [only] => (self.name(only, room), only.now().and_then(|reading| reading.processes)),
            several => (format!("{} targets", several.len()), None),
        };
        let processes = processes.filter(|&count| count > 1);
        let processes = processes.map(|count| format!("{} processes", text::count(count.into())));
        let about =
            [tree.to_owned(), processes.unwrap_or_default()].map(|it| Line::styled(it, QUIET));
        spread([Line::styled(name, BOLD)].into_iter().chain(about), status, width)
    }

    /// Now, mean, p95, peak and memory.
    pub fn figures(&self, series: &Series) -> [(&'static str, String); 5] {
        let (scale, now, summary) = (self.look.scale, series.now(), series.summarizer.summary());
        let overall = |pick: fn(&Summary) -> f64| {
            let percent = summary.as_ref().map(pick);
            parts::percent(
                percent.and_then(|percent| self.graph.rescale_overall(percent, series, scale)),
                summary.as_ref().is_none_or(|summary| summary.complete),
            )
        };
        let doubt = summary.as_ref().and_then(|summary| summary.peak_uncertainty_percent_of_core);
        let doubt = doubt.and_then(|points| self.graph.rescale_overall(points, series, scale));
        let sign = self.look.theme.pick("±", "+/-");
        let doubt = doubt.map(|points| format!(" {sign}{}", text::uncertainty(points, 1)));
        let complete = now.is_none_or(|now| now.complete);
        let memory = match (now, summary.as_ref().and_then(|summary| summary.peak_rss_bytes)) {
            (None, Some(peak)) if self.graph.series.len() == 1 => ("peak memory", Some(peak)),
            _ => ("memory", now.and_then(|now| now.rss_bytes)),
        };
        [
            ("now", parts::percent(now.and_then(|now| scale.percent(now)), complete)),
            ("mean", overall(|summary| summary.mean_percent_of_core)),
            ("p95", overall(|summary| summary.p95_percent_of_core)),
            ("peak", overall(|summary| summary.peak_percent_of_core) + &doubt.unwrap_or_default()),
            (memory.0, memory.1.map_or_else(|| "-".into(), text::bytes)),
        ]
    }

    /// What there is to say in words, the most pressing first.
    fn remarks(&self, width: u16) -> Vec<Line<'static>> {
        let theme = self.look.theme;
        let caution = theme.ink(CAUTION);
        let mut remarks: Vec<_> =
            self.look.notice.iter().map(|it| (0, it.clone(), caution)).collect();
        for (series, detailed) in self.graph.series.iter().zip(&self.table.series) {
            let several = self.graph.series.len() > 1;
            let of = if several { format!("{}: ", self.name(series, 24)) } else { String::new() };
            match &series.state {
                State::Failed(error) => remarks.push((1, error.clone(), caution)),
                State::Absent => {
                    remarks.push((1, format!("waiting for {}", series.label), caution))
                }
                State::Running | State::Exited => {}
            }
            let summary = series.summarizer.summary();
            if let Some(reason) = summary.and_then(|summary| summary.incomplete_reason) {
                remarks.push((3, format!("{of}> marks a lower bound: {reason}"), QUIET));
            }
            let why = match detailed.now().filter(|_| !self.look.is_last) {
                Some(now) => Some(Why::of_reading(now)),
                None => detailed.summarizer.summary().as_ref().map(Why::of_summary),
            };
            match why.and_then(|why| why.sentence()) {
                Some(why) if why.starts_with("not ") => remarks.push((4, of + &why, QUIET)),
                Some(why) => remarks.push((2, of + &why, caution)),
                None => {}
            }
        }
        remarks.extend(self.look.warning.iter().map(|it| (3, it.clone(), caution)));
        remarks.sort_by_key(|remark| remark.0);
        let line =
            |(_, it, style): (u8, String, _)| Line::styled(words(&theme.safe(&it), width), style);
        remarks.into_iter().map(line).collect()
    }

    fn legend(&self, width: u16) -> Line<'static> {
        let Look { theme, scale, .. } = *self.look;
        let entry = |swatch: Span<'static>, name: &str, percent: Option<f64>| {
            let figure =
                percent.filter(|_| width >= 72).map(|it| format!(" {}", text::percent(it)));
            Line::from(vec![swatch, Span::raw(format!(" {name}{}", figure.unwrap_or_default()))])
        };
        let mut entries = Vec::new();
        if let [only] = &self.graph.series[..] {
            let part = |seconds: Option<f64>| {
                self.graph.rescale(only.now()?.percent_of_core_for(seconds?), only, scale)
            };
            let (user, system) = only.now().map_or((None, None), |now| (now.user_s, now.system_s));
            entries.push(entry(graph::user_swatch(theme), "user", part(user)));
            entries.push(entry(graph::system_swatch(theme), "system", part(system)));
        }
        if let Some(limit) = graph::limit(self.graph, self.look) {
            entries.push(entry(graph::limit_swatch(theme), "limit", Some(limit)));
        }
        let unit = format!("% of {}", scale.whole());
        let entries = fit(entries, width.saturating_sub(unit.len() as u16 + 2));
        spread([Line::styled(unit, QUIET)], entries, width)
    }
}
