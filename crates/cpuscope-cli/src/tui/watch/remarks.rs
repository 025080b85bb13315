//! What a page says in words: what held the targets back, and what is wrong with the figures.

use ratatui::style::Style;
use ratatui::text::Line;

use super::model::Presence;
use super::page::Page;
use crate::tui::parts::{words, wrap};
use crate::tui::theme::{CAUTION, QUIET};

/// The kinds of remark, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    AnswerToKey,
    NotMeasured,
    HeldBack,
    Caveat,
    AllClear,
}

struct Remark {
    urgency: Urgency,
    text: String,
    style: Style,
}

impl Page<'_> {
    /// Exactly `rows` lines, so that the graph does not jump when a remark comes. A long remark
    /// runs on into the rows that the later ones leave free.
    pub fn remark_lines(&self, width: u16, rows: usize) -> Vec<Line<'static>> {
        let mut remarks = self.remarks();
        remarks.sort_by_key(|remark| remark.urgency);
        remarks.truncate(rows);
        let mut spare_rows = rows - remarks.len();
        let mut lines = Vec::new();
        for remark in remarks {
            let mut parts = wrap(&self.settings.theme.safe(&remark.text), width);
            if parts.len() > spare_rows + 1 {
                let rest = parts.split_off(spare_rows).join(" ");
                parts.push(words(&rest, width));
            }
            spare_rows -= parts.len().saturating_sub(1);
            lines.extend(parts.into_iter().map(|part| Line::styled(part, remark.style)));
        }
        lines.resize(rows, Line::default());
        lines
    }

    fn remarks(&self) -> Vec<Remark> {
        let caution = self.settings.theme.ink(CAUTION);
        let mut remarks = Vec::new();
        let mut add = |urgency, text, style| remarks.push(Remark { urgency, text, style });
        if let Some(notice) = &self.settings.notice {
            add(Urgency::AnswerToKey, notice.clone(), caution);
        }
        for (place, series) in self.graph.series.iter().enumerate() {
            let several = self.graph.series.len() > 1;
            let whose =
                if several { format!("{}: ", self.name(series, 24)) } else { String::new() };
            // The breakdown may come from a session of its own, which can fail by itself.
            match (&series.presence, &self.table.series[place].presence) {
                (Presence::Absent, _) => {
                    add(Urgency::NotMeasured, format!("waiting for {}", series.label), caution);
                }
                (Presence::Failed(error), _) | (Presence::Running, Presence::Failed(error)) => {
                    add(Urgency::NotMeasured, error.clone(), caution);
                }
                _ => {}
            }
            let summary = series.summarizer.summary();
            if let Some(reason) = summary.and_then(|summary| summary.incomplete_reason) {
                add(Urgency::Caveat, format!("{whose}incomplete: {reason}"), QUIET);
            }
            if let Some(verdict) = self.why(place) {
                if verdict.is_held_back {
                    add(Urgency::HeldBack, whose + &verdict.text, caution);
                } else {
                    add(Urgency::AllClear, whose + &verdict.text, QUIET);
                }
            }
        }
        if let Some(warning) = &self.settings.warning {
            add(Urgency::Caveat, warning.clone(), caution);
        }
        remarks
    }
}
