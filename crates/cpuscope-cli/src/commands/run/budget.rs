//! Judging a finished command against `--max-cpu-time` and `--max-mean`.

use std::time::Duration;

use crate::args::values;
use crate::record::Summary;
use crate::scale::Scale;
use crate::text::Bound;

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

/// One figure of a summary, beside the most that an option allows.
struct Check<'a> {
    option: &'a str,
    used: f64,
    most: f64,
    show: fn(Bound, f64) -> String,
    /// The words that follow the figure.
    of_what: &'a str,
}

impl Budget {
    /// A verdict for each budget that was set. `mean` is on `scale`.
    pub fn judge(self, summary: &Summary, mean: Option<f64>, scale: Scale) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        if let Some(most) = self.max_cpu_time {
            let check = Check {
                option: "--max-cpu-time",
                used: summary.cpu_s,
                most: most.as_secs_f64(),
                show: Bound::seconds,
                of_what: "of CPU",
            };
            verdicts.push(check.judge(summary));
        }
        match (self.max_mean, mean) {
            (Some(most), Some(used)) => {
                let of_what = &format!("of {} on average", scale.whole());
                let check =
                    Check { option: "--max-mean", used, most, show: Bound::percent, of_what };
                verdicts.push(check.judge(summary));
            }
            (Some(_), None) => {
                let message = "cannot judge --max-mean: the limit is not known; use --scale core";
                verdicts.push(Verdict { exceeded: None, message: Some(message.into()) });
            }
            (None, _) => {}
        }
        verdicts
    }
}

impl Check<'_> {
    /// The verdict has a message unless a complete total is within the budget.
    fn judge(self, summary: &Summary) -> Verdict {
        let Check { option, used, most, show, of_what } = self;
        let bound = summary.bound();
        let figure = format!("{} {of_what}", show(bound, used));
        let budget = format!("{option} {}", show(Bound::Exact, most));
        let message = if used > most {
            let excess = show(bound, used - most);
            Some(format!("over budget: {}{figure} is {excess} more than {budget}", bound.words()))
        } else if !summary.complete
            && let Some(reason) = &summary.incomplete_reason
        {
            Some(format!("{figure} is within {budget}, but the total is incomplete: {reason}"))
        } else {
            None
        };
        Verdict { exceeded: Some(used > most), message }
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
            ..Reading::new(jiff::Timestamp::UNIX_EPOCH, "make", 10.0, 7.509)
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
            said(true, "over budget: 7.51 s of CPU is 2.51 s more than --max-cpu-time 5.00 s")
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
