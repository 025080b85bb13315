//! A summary in one line.

use super::summary_text::peak_percent;
use crate::record::Summary;
use crate::text::{self, Why};

/// `name` is the process's, which is shown beside a PID.
pub fn render(summary: &Summary, name: Option<&str>) -> String {
    let why = Why::of_summary(summary).sentence().map(|why| format!("; {why}")).unwrap_or_default();
    let bound = summary.bound();
    let (at_least, over) = (bound.words(), bound.sign());
    let mut peak = String::new();
    if !summary.is_peak_unclear() {
        peak = format!(", peak {over}{}", peak_percent(summary));
    }
    format!(
        "{}: {at_least}{} of CPU in {}; mean {over}{} of a core, p95 {over}{}{peak}{why}",
        summary.title(name),
        bound.seconds(summary.cpu_s),
        text::seconds(summary.duration_s),
        bound.percent(summary.mean_percent_of_core),
        bound.percent(summary.p95_percent_of_core),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lower_bounds_are_rounded_down() {
        let summary = Summary {
            target: "t".into(),
            duration_s: 1.0,
            cpu_s: 1.999,
            mean_percent_of_core: 0.01,
            p95_percent_of_core: 0.04,
            peak_percent_of_core: 99.99,
            complete: false,
            ..Summary::default()
        };
        assert_eq!(
            render(&summary, None),
            "t: at least 1.99 s of CPU in 1.00 s; mean >0.0% of a core, p95 >0.0%, peak >99.9%"
        );
    }
}
