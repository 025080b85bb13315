//! A summary in one line.

use super::summary_text::peak_percent;
use crate::record::Summary;
use crate::text::{self, Why};

/// `name` is the process's, which is shown beside a PID.
pub fn render(summary: &Summary, name: Option<&str>) -> String {
    let why = Why::of_summary(summary).sentence().map(|why| format!("; {why}")).unwrap_or_default();
    let bound = summary.bound();
    let (at_least, over) = (bound.words(), bound.sign());
    let mut highs = String::new();
    if let Some(p95) = summary.p95_to_show() {
        highs += &format!(", p95 {over}{}", bound.percent(p95));
    }
    if !summary.is_peak_unclear() {
        highs += &format!(", peak {over}{}", peak_percent(summary));
    }
    format!(
        "{}: {at_least}{} of CPU in {}; mean {over}{} of a core{highs}{why}",
        summary.title(name),
        bound.seconds(summary.cpu_s),
        text::seconds(summary.duration_s),
        bound.percent(summary.mean_percent_of_core),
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

    #[test]
    fn p95_does_not_repeat_an_uncertain_peak_as_if_it_were_exact() {
        let line = |p95_percent_of_core, points| {
            let summary = Summary {
                p95_percent_of_core,
                peak_percent_of_core: 200.0,
                peak_uncertainty_percent_of_core: Some(points),
                complete: true,
                ..Summary::default()
            };
            render(&summary, None).split_once("of a core").unwrap().1.to_owned()
        };
        assert_eq!(line(150.0, 19.0), ", p95 150.0%, peak 200.0% +/- 19.0");
        assert_eq!(line(200.0, 19.0), ", peak 200.0% +/- 19.0");
        assert_eq!(line(150.0, 120.0), "");
    }
}
