//! What one frame of the live view is drawn from.

use super::model::{Series, WatchModel};
use super::settings::Settings;
use crate::facts::{Figure, ThreadStates, Title, Verdict};
use crate::scale::Capacity;
use crate::text;

pub struct Page<'a> {
    /// The model of the graph and the figures.
    pub graph: &'a WatchModel,
    /// The model of the breakdown. It is often the same one.
    pub table: &'a WatchModel,
    pub settings: &'a Settings,
}

impl Page<'_> {
    /// The title of a target in at most `columns`. Its PID is whole, or left out.
    pub fn name(&self, series: &Series, columns: usize) -> String {
        let pid = series.latest.as_ref().and_then(|reading| reading.pid);
        let title = Title::new(&series.label, series.name.as_deref(), pid);
        let pid = title.pid.map(|pid| format!(" [{pid}]"));
        let pid = pid.filter(|pid| pid.len() + 4 <= columns).unwrap_or_default();
        let name = self.settings.theme.safe(title.name);
        format!("{}{pid}", text::truncate(&name, columns - pid.len()))
    }

    /// Converts a percentage of a core. `None` if the scale is not known.
    pub fn on_scale(&self, percent: Figure, capacity: Capacity) -> Option<Figure> {
        Some(percent.divided_by(self.settings.scale.cores(capacity)?))
    }

    /// The states of the first target's threads: at present, or on the whole once it has ended.
    pub fn states(&self) -> Option<ThreadStates> {
        let series = &self.with_states().series[0];
        match series.now() {
            Some(now) if !self.settings.is_final => ThreadStates::of_reading(now),
            _ => ThreadStates::of_summary(&series.summarizer.summary()?),
        }
    }

    /// The model that tells of the states of threads. The graph's has the longer history.
    pub fn with_states(&self) -> &WatchModel {
        if self.graph.series.iter().any(|series| series.has_states) {
            self.graph
        } else {
            self.table
        }
    }

    /// What held the target at `place` back: at present, or on the whole once it has ended.
    pub fn why(&self, place: usize) -> Option<Verdict> {
        let series = &self.with_states().series[place];
        match series.now() {
            Some(_) if !self.settings.is_final => series.evidence.verdict(),
            _ => series.summarizer.summary()?.evidence.as_deref().map(Verdict::of),
        }
    }
}
