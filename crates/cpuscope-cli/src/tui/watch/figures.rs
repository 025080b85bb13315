//! The figures of each target: now, mean, p95, peak and memory.

use super::model::Series;
use super::page::Page;
use crate::record::Summary;
use crate::text::{self, Memory, MemoryKind};
use crate::tui::parts;

/// An uncertainty of fewer points of a core than this misleads nobody, however small the figure.
const NOTABLE_POINTS: f64 = 5.0;

impl Page<'_> {
    /// The labels and values of now, mean, p95, peak and memory. Only a target that `is_alone`
    /// has labels of its own, and so can show the peak of its memory once it has gone.
    pub fn figures(&self, series: &Series, is_alone: bool) -> [(&'static str, String); 5] {
        let summary = series.summarizer.summary();
        let summary = summary.as_ref();
        let limits = series.summarizer.limits();
        let overall = |pick: fn(&Summary) -> f64, limit_cores: Option<f64>| {
            let percent = summary.and_then(|summary| self.on_scale(pick(summary), limit_cores));
            parts::percent(percent, summary.is_none_or(|summary| summary.complete))
        };
        let peak = summary.and_then(|summary| self.peak(summary, limits.constant_cores()));
        // The readings that set the 95th percentile are as uncertain as the one that set the peak.
        let p95 = match summary {
            Some(summary) if is_peak_uncertain(summary) => "-".into(),
            _ => overall(|summary| summary.p95_percent_of_core, limits.constant_cores()),
        };
        let (memory_label, memory) = match (series.now(), summary.and_then(Memory::of_summary)) {
            (None, Some(peak)) if is_alone => ("peak memory", Some(peak)),
            (now, _) => ("memory", now.and_then(Memory::of_reading)),
        };
        [
            ("now", self.now(series).unwrap_or_else(|| "-".into())),
            ("mean", overall(|summary| summary.mean_percent_of_core, limits.mean_cores())),
            ("p95", p95),
            ("peak", peak.unwrap_or_else(|| "-".into())),
            (memory_label, memory.map_or_else(|| "-".into(), memory_with_kind)),
        ]
    }

    fn on_scale(&self, percent_of_core: f64, limit_cores: Option<f64>) -> Option<f64> {
        self.settings.scale.convert(percent_of_core, self.graph.capacity(limit_cores))
    }

    /// A reading that is mostly uncertainty gives way to the mean of the last second.
    fn now(&self, series: &Series) -> Option<String> {
        let now = series.now()?;
        let points = now.percent_of_core_for(now.uncertainty_s.unwrap_or(0.0));
        let recent = series.recent_percent_of_core();
        // A window of a tick or two may read 0 of a busy target, so the mean is judged as well.
        let is_idle = now.cpu_s == 0.0 && recent == 0.0;
        if is_idle || !is_mostly_uncertainty(now.percent_of_core, points) {
            return Some(text::percent_or_more(self.settings.scale.percent(now)?, now.complete));
        }
        let percent = self.on_scale(recent, now.limit_cores)?;
        let sign = if now.complete { "~" } else { "" };
        Some(format!("{sign}{}", text::percent_or_more(percent, now.complete)))
    }

    /// A peak that is mostly uncertainty gives way to what it must have been at the least.
    fn peak(&self, summary: &Summary, limit_cores: Option<f64>) -> Option<String> {
        let peak = summary.peak_percent_of_core;
        let figure = text::percent_or_more(self.on_scale(peak, limit_cores)?, summary.complete);
        let Some(points) = summary.peak_uncertainty_percent_of_core else { return Some(figure) };
        if is_peak_uncertain(summary) {
            let least = (peak - points).max(summary.mean_percent_of_core);
            return Some(text::percent_or_more(self.on_scale(least, limit_cores)?, false));
        }
        let sign = self.settings.theme.pick("±", "+/-");
        Some(format!(
            "{figure} {sign}{}",
            text::uncertainty(self.on_scale(points, limit_cores)?, 1)
        ))
    }
}

fn is_peak_uncertain(summary: &Summary) -> bool {
    let points = summary.peak_uncertainty_percent_of_core.unwrap_or(0.0);
    summary.peak_percent_of_core > 0.0
        && is_mostly_uncertainty(summary.peak_percent_of_core, points)
}

fn is_mostly_uncertainty(percent_of_core: f64, uncertainty_points: f64) -> bool {
    uncertainty_points >= NOTABLE_POINTS && uncertainty_points > percent_of_core / 2.0
}

/// `80.0 MiB` for one process, and `210 MiB PSS` or `2.84 GiB summed RSS` for several.
fn memory_with_kind(memory: Memory) -> String {
    match memory.kind {
        MemoryKind::Rss => memory.figure(),
        kind => format!("{} {}", memory.figure(), kind.label()),
    }
}
