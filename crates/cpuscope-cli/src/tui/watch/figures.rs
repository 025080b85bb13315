//! The figures of each target: now, mean, p95, peak and memory.

use super::model::Series;
use super::page::Page;
use crate::facts::{Figure, Mark, Memory, MemoryKind, Rates, capped, rate_of_reading};

/// The figures of one target, on the scale that is shown. One that is not known is `None`.
pub struct Figures {
    pub now: Option<Figure>,
    pub mean: Option<Figure>,
    pub p95: Option<Figure>,
    pub peak: Option<Figure>,
    pub memory: Option<Memory>,
    pub peak_memory: Option<Memory>,
}

impl Figures {
    pub fn of(series: &Series, page: &Page) -> Figures {
        let on_scale = |figure: Option<Figure>, limit_cores| {
            page.on_scale(figure?, page.graph.capacity(limit_cores))
        };
        let summary = series.summarizer.summary();
        let rates = summary.as_ref().map(|summary| Rates::of(summary, page.graph.cpus));
        let limits = series.summarizer.limits();
        Figures {
            now: on_scale(
                rate_now(series, page.graph.cpus),
                series.now().and_then(|now| now.limit_cores),
            ),
            mean: on_scale(rates.map(|rates| rates.mean), limits.mean_cores()),
            p95: on_scale(rates.and_then(|rates| rates.p95), limits.constant_cores()),
            peak: on_scale(rates.and_then(|rates| rates.peak), limits.constant_cores()),
            memory: series.now().and_then(Memory::of_reading),
            peak_memory: summary.as_ref().and_then(Memory::of_summary),
        }
    }
}

/// The latest reading, or the mean of the last second if that reading is too short to be exact.
fn rate_now(series: &Series, cpus: Option<u32>) -> Option<Figure> {
    let reading = series.now()?;
    let (latest, recent) = (rate_of_reading(reading, cpus), capped(series.recent_rate(), cpus));
    // A window of a tick or two can read 0 of a busy target, so its doubt is held against the mean.
    let latest_mark = Figure::percent(recent.value).give_or_take(latest.doubt()).mark();
    Some(if latest_mark == Mark::Exact { latest } else { recent.at_least_unless(reading.complete) })
}

/// `80.0 MiB` for one process, and `210 MiB PSS` or `2.84 GiB summed RSS` for several.
pub fn memory_text(memory: Memory) -> String {
    match memory.kind {
        MemoryKind::Rss => memory.figure.to_string(),
        kind => format!("{} {}", memory.figure, kind.label()),
    }
}
