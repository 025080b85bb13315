//! The statistics of repeated runs, for people.

use super::summary_tables::Table;
use super::summary_text::{budget_verdict, markdown_block, text_block};
use crate::args::Rows;
use crate::record::{Spread, Statistics, UNATTRIBUTED};
use crate::text::{self, Bound, printable};

const NAME_COLUMNS: usize = 36;

pub struct StatisticsView<'a> {
    pub statistics: &'a Statistics,
    /// More facts, as labels and printable values.
    pub notes: Vec<(&'static str, String)>,
    pub rows: Rows,
}

impl StatisticsView<'_> {
    pub fn text(&self) -> String {
        text_block(&self.statistics.target, &self.runs(), &self.facts(), &[self.table()])
    }

    pub fn markdown(&self) -> String {
        markdown_block(&self.statistics.target, &self.runs(), &self.facts(), &[self.table()])
    }

    fn runs(&self) -> String {
        match self.statistics.runs {
            1 => " (1 run)".to_owned(),
            runs => format!(" ({} runs)", text::count(runs)),
        }
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let statistics = self.statistics;
        let mut facts = Vec::new();
        if let Some(reason) = &statistics.incomplete_reason {
            facts.push(("incomplete", printable(reason).into_owned()));
        }
        if let Some(exceeded) = &statistics.over_budget {
            facts.push(("budget", budget_verdict(exceeded, statistics.complete)));
        }
        facts.extend(self.notes.iter().cloned());
        facts
    }

    fn table(&self) -> Table {
        let statistics = self.statistics;
        let bound = Bound::of(statistics.complete);
        let mut lines = vec![
            line("wall time".to_owned(), "", Bound::Exact, statistics.wall),
            line("CPU time".to_owned(), bound.sign(), bound, statistics.cpu),
        ];
        let rows = statistics.by.as_deref().unwrap_or_default();
        for row in rows.iter().take(self.rows.most) {
            let name = printable(row.name.as_deref().unwrap_or(UNATTRIBUTED));
            let sign = text::estimate_sign(row.cpu.mean, row.estimated_s.unwrap_or(0.0));
            let name = format!("  {}", text::truncate(&name, NAME_COLUMNS));
            lines.push(line(name, sign, Bound::Exact, row.cpu));
        }
        if let Some(rest) = rows.get(self.rows.most..).filter(|rest| !rest.is_empty()) {
            let mean = rest.iter().map(|row| row.cpu.mean).sum();
            let estimated_s = rest.iter().filter_map(|row| row.estimated_s).sum();
            let name = format!("  ({} more)", rest.len());
            let sign = text::estimate_sign(mean, estimated_s);
            lines.push(line(name, sign, Bound::Exact, Spread { mean, ..Spread::default() }));
        }
        Table {
            heading: vec!["in one run", "mean", "std. dev.", "95% interval of the mean"],
            lines,
        }
    }
}

fn line(name: String, sign: &str, bound: Bound, spread: Spread) -> Vec<String> {
    let stddev = spread.stddev.map_or_else(|| "-".to_owned(), text::seconds);
    let interval = match (spread.low, spread.high) {
        // An interval of lower bounds has no upper end.
        (Some(low), Some(high)) if bound == Bound::Exact => {
            format!("{} to {}", text::seconds(low), text::seconds(high))
        }
        _ => "-".to_owned(),
    };
    vec![name, format!("{sign}{}", bound.seconds(spread.mean)), stddev, interval]
}
