//! Judging a finished command against `--max-cpu-time` and `--max-mean`.

use std::time::Duration;

use crate::args::{Scale, values};
use crate::record::Summary;
use crate::text;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Budgets (exit status 124 if exceeded)")]
pub struct Budget {
    /// The most CPU time that the whole tree may use
    #[arg(long, value_name = "DURATION", value_parser = values::duration, allow_hyphen_values = true)]
    max_cpu_time: Option<Duration>,

    /// The highest mean that it may have, on the scale of --scale
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, allow_hyphen_values = true)]
    max_mean: Option<f64>,
}

#[derive(Debug, PartialEq)]
pub struct Verdict {
    /// `None` if there is no number to judge.
    pub exceeded: Option<bool>,
    pub message: Option<String>,
}

impl Budget {
    /// `mean` is on `scale`. There is a message unless all is plainly well.
    pub fn judge(self, summary: &Summary, mean: Option<f64>, scale: Scale) -> Vec<Verdict> {
        let at_least = summary.at_least();
        let verdict = |flag: &str,
                       used: f64,
                       most: f64,
                       show: &dyn Fn(f64) -> String,
                       what: &str| {
            let (used_text, most_text) = (show(used), show(most));
            let message = if used > most {
                Some(format!(
                    "over budget: {at_least}{used_text} {what} is {} more than {flag} {most_text}",
                    show(used - most)
                ))
            } else {
                let reason = summary.incomplete_reason.as_deref().filter(|_| !summary.complete);
                reason.map(|reason| {
                    format!("{used_text} {what} is within {flag} {most_text}, but the total is incomplete: {reason}")
                })
            };
            Verdict { exceeded: Some(used > most), message }
        };
        let time = self.max_cpu_time.map(|most| {
            verdict("--max-cpu-time", summary.cpu_s, most.as_secs_f64(), &text::seconds, "of CPU")
        });
        let mean = self.max_mean.map(|most| match mean {
            Some(mean) => verdict(
                "--max-mean",
                mean,
                most,
                &text::percent,
                &format!("of {} on average", scale.whole()),
            ),
            None => Verdict {
                exceeded: None,
                message: Some(
                    "cannot judge --max-mean: the limit is not known; use --scale core".into(),
                ),
            },
        });
        time.into_iter().chain(mean).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Reading;
    use crate::summary::Summarizer;

    fn judge(most_s: u64, missing: Option<&str>) -> Verdict {
        let reading = Reading {
            complete: missing.is_none(),
            incomplete_reason: missing.map(String::from),
            ..Reading::new(jiff::Timestamp::UNIX_EPOCH, "make", 10.0, 7.5)
        };
        let mut summarizer = Summarizer::new(None);
        summarizer.add(&reading);
        let budget = Budget { max_cpu_time: Some(Duration::from_secs(most_s)), max_mean: None };
        budget.judge(&summarizer.summary().unwrap(), None, Scale::Core).remove(0)
    }

    #[test]
    fn a_verdict_says_by_how_much_and_whether_the_total_is_whole() {
        let said = |exceeded, message: &str| Verdict {
            exceeded: Some(exceeded),
            message: Some(message.into()),
        };
        assert_eq!(judge(8, None), Verdict { exceeded: Some(false), message: None });
        assert_eq!(
            judge(5, None),
            said(true, "over budget: 7.50 s of CPU is 2.50 s more than --max-cpu-time 5.00 s")
        );
        assert!(judge(5, Some("x")).message.unwrap().contains("at least 7.50 s"));
        assert_eq!(
            judge(8, Some("x")),
            said(
                false,
                "7.50 s of CPU is within --max-cpu-time 8.00 s, but the total is incomplete: x"
            )
        );
    }
}
