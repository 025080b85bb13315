//! The page around the graph: title, figures, the "why" line and the legend.

use cpuscope::By;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::figures::Page;
use super::model::State;
use super::{Settings, graph, tables};

use crate::text::{self, Why};
use crate::tui::parts::{fit, flow, put, spread, take_bottom, take_top, words};
use crate::tui::theme::{BOLD, CAUTION, QUIET};

/// With fewer rows than this, the graph gets all that the figures leave.
const ROOMY: u16 = 14;

/// The kinds of remark, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    AnswerToKey,
    NotMeasured,
    HeldBack,
    Caveat,
    AllClear,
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
        if roomy && self.settings.mode.by != By::None {
            let rows = (area.height * 2 / 5).clamp(5, 14);
            let mut table = take_bottom(&mut area, rows);
            if height >= 20 {
                take_top(&mut table, 1);
            }
            tables::breakdown(self, table, buffer);
        }
        put(self.legend(width), &mut area, buffer);
        graph::draw(self.graph, self.settings, area, buffer);
    }

    fn title(&self, width: u16) -> Line<'static> {
        let (settings, caution) = (self.settings, self.settings.theme.ink(CAUTION).bold());
        let exited = self.graph.series.iter().all(|series| series.state == State::Exited);
        let flags = [
            (settings.is_paused, "paused"),
            (exited, "exited"),
            (settings.is_recording, "recording"),
        ];
        let flags =
            flags.into_iter().filter(|flag| flag.0).map(|flag| Line::styled(flag.1, caution));
        let clock = Line::styled(text::seconds(self.graph.elapsed_s), QUIET);
        let status = fit(flags.chain([clock]), width / 2);

        let tree = if settings.mode.tree { "with descendants" } else { "" };
        let tree = if width < 60 && settings.mode.tree { "tree" } else { tree };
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

    /// What there is to say in words, the most pressing first.
    fn remarks(&self, width: u16) -> Vec<Line<'static>> {
        let theme = self.settings.theme;
        let caution = theme.ink(CAUTION);
        let mut remarks = Vec::new();
        if let Some(notice) = &self.settings.notice {
            remarks.push((Urgency::AnswerToKey, notice.clone(), caution));
        }
        for (series, detailed) in self.graph.series.iter().zip(&self.table.series) {
            let several = self.graph.series.len() > 1;
            let whose =
                if several { format!("{}: ", self.name(series, 24)) } else { String::new() };
            // The breakdown may come from a session of its own, which can fail by itself.
            match (&series.state, &detailed.state) {
                (State::Absent, _) => {
                    let remark = format!("waiting for {}", series.label);
                    remarks.push((Urgency::NotMeasured, remark, caution));
                }
                (State::Failed(error), _) | (State::Running, State::Failed(error)) => {
                    remarks.push((Urgency::NotMeasured, error.clone(), caution));
                }
                _ => {}
            }
            let summary = series.summarizer.summary();
            if let Some(reason) = summary.and_then(|summary| summary.incomplete_reason) {
                let remark = format!("{whose}> marks a lower bound: {reason}");
                remarks.push((Urgency::Caveat, remark, QUIET));
            }
            let why = match detailed.now() {
                Some(now) if !self.settings.is_final => Some(Why::of_reading(now)),
                _ => detailed.summarizer.summary().as_ref().map(Why::of_summary),
            };
            if let Some(why) = why
                && let Some(sentence) = why.sentence()
            {
                let (urgency, style) = if why.is_held_back() {
                    (Urgency::HeldBack, caution)
                } else {
                    (Urgency::AllClear, QUIET)
                };
                remarks.push((urgency, whose + &sentence, style));
            }
        }
        if let Some(warning) = &self.settings.warning {
            remarks.push((Urgency::Caveat, warning.clone(), caution));
        }
        remarks.sort_by_key(|(urgency, _, _)| *urgency);
        let lines = remarks.into_iter();
        lines
            .map(|(_, remark, style)| Line::styled(words(&theme.safe(&remark), width), style))
            .collect()
    }

    fn legend(&self, width: u16) -> Line<'static> {
        let Settings { theme, scale, .. } = *self.settings;
        let entry = |swatch: Span<'static>, name: &str, percent: Option<f64>| {
            let words = match percent {
                Some(percent) if width >= 72 => format!(" {name} {}", text::percent(percent)),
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
            let (user, system) = only.now().map_or((None, None), |now| (now.user_s, now.system_s));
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
