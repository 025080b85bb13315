//! A summary in one line.

use super::summary_text::peak_percent;
use crate::record::Summary;
use crate::text::{self, Why};

/// `name` is the process's, which is shown beside a PID.
pub fn render(summary: &Summary, name: Option<&str>) -> String {
    let why = Why::of_summary(summary).sentence().map(|why| format!("; {why}")).unwrap_or_default();
    let (at_least, over) = (summary.at_least(), if summary.complete { "" } else { ">" });
    format!(
        "{}: {at_least}{} of CPU in {}; mean {over}{} of a core, p95 {over}{}, peak {over}{}{why}",
        summary.title(name),
        text::seconds(summary.cpu_s),
        text::seconds(summary.duration_s),
        text::percent(summary.mean_percent_of_core),
        text::percent(summary.p95_percent_of_core),
        peak_percent(summary),
    )
}
