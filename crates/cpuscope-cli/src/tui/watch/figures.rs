//! What a page is drawn from, and the name and the figures of each target on it.

use super::Settings;
use super::model::{Series, WatchModel};
use crate::record::Summary;
use crate::text;
use crate::tui::parts;

pub struct Page<'a> {
    /// The model of the graph and the figures.
    pub graph: &'a WatchModel,
    /// The model of the breakdown and the "why" line. It is often the same one.
    pub table: &'a WatchModel,
    pub settings: &'a Settings,
}

impl Page<'_> {
    /// A process is shown by its name and PID, and any other target by its label.
    pub fn name(&self, series: &Series, columns: usize) -> String {
        let safe = |name: &str| self.settings.theme.safe(name);
        let pid = series.latest.as_ref().and_then(|reading| reading.pid).map(|pid| pid.to_string());
        let pid = pid.or_else(|| series.label.parse().ok().map(|pid: u32| pid.to_string()));
        let name = safe(series.name.as_deref().unwrap_or(&series.label));
        match pid.map(|pid| format!(" [{pid}]")) {
            Some(pid) if series.name.is_some() && pid.len() + 4 <= columns => {
                format!("{}{pid}", text::truncate(&name, columns - pid.len()))
            }
            _ => text::truncate(&name, columns).into_owned(),
        }
    }

    /// The labels and values of now, mean, p95, peak and memory.
    pub fn figures(&self, series: &Series) -> [(&'static str, String); 5] {
        let now = series.now();
        let summary = series.summarizer.summary();
        let summary = summary.as_ref();
        let scale = self.settings.scale;
        let limits = series.summarizer.limits();
        let overall = |pick: fn(&Summary) -> f64, limit_cores: Option<f64>| {
            let capacity = self.graph.capacity(limit_cores);
            let percent = summary.and_then(|summary| scale.convert(pick(summary), capacity));
            parts::percent(percent, summary.is_none_or(|summary| summary.complete))
        };

        let mut peak = overall(|summary| summary.peak_percent_of_core, limits.constant_cores());
        if let Some(points) = summary.and_then(|summary| summary.peak_uncertainty_percent_of_core)
            && let Some(points) =
                scale.convert(points, self.graph.capacity(limits.constant_cores()))
        {
            let sign = self.settings.theme.pick("±", "+/-");
            peak += &format!(" {sign}{}", text::uncertainty(points, 1));
        }
        let (memory_label, memory) = match (now, summary.and_then(|summary| summary.peak_rss_bytes))
        {
            (None, Some(peak)) if self.graph.series.len() == 1 => ("peak memory", Some(peak)),
            _ => ("memory", now.and_then(|now| now.rss_bytes)),
        };
        let is_complete_now = now.is_none_or(|now| now.complete);
        [
            ("now", parts::percent(now.and_then(|now| scale.percent(now)), is_complete_now)),
            ("mean", overall(|summary| summary.mean_percent_of_core, limits.mean_cores())),
            ("p95", overall(|summary| summary.p95_percent_of_core, limits.constant_cores())),
            ("peak", peak),
            (memory_label, memory.map_or_else(|| "-".into(), text::bytes)),
        ]
    }
}
