//! Judging a finished command against `--max-cpu-time` and `--max-mean`.

use std::time::Duration;

use crate::args::values;
use crate::facts::Figure;
use crate::record::{Statistics, Summary};
use crate::scale::Scale;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(
    next_help_heading = "Budgets (exit status 124 if exceeded, and 125 if work may be missing)"
)]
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
    /// The budget's option, without its dashes.
    pub name: &'static str,
    /// `None` if there is no number to judge, or if work is missing that could tip it.
    pub exceeded: Option<bool>,
    pub message: Option<String>,
}

/// The names of the budgets that were exceeded. `None` if there was no budget, or if one could not
/// be judged and none was exceeded.
pub fn exceeded(verdicts: &[Verdict]) -> Option<Vec<String>> {
    let exceeded = verdicts.iter().filter(|verdict| verdict.exceeded == Some(true));
    let names: Vec<String> = exceeded.map(|verdict| verdict.name.to_owned()).collect();
    let is_kept = !verdicts.is_empty() && verdicts.iter().all(|it| it.exceeded == Some(false));
    if is_kept || !names.is_empty() { Some(names) } else { None }
}

/// What is judged: one run, or the mean of several.
#[derive(Clone, Copy)]
pub struct Used<'a> {
    cpu_s: f64,
    /// On the scale that was asked for.
    mean: Option<f64>,
    is_complete: bool,
    incomplete_reason: Option<&'a str>,
    has_left_running: bool,
}

impl<'a> Used<'a> {
    pub fn in_run(run: &'a Summary, mean: Option<f64>) -> Used<'a> {
        let incomplete_reason = run.incomplete_reason.as_deref();
        Used {
            cpu_s: run.cpu_s,
            mean,
            is_complete: run.complete,
            incomplete_reason,
            has_left_running: run.left_running.is_some(),
        }
    }

    pub fn on_average(runs: &'a Statistics, mean: Option<f64>) -> Used<'a> {
        let incomplete_reason = runs.incomplete_reason.as_deref();
        Used {
            cpu_s: runs.cpu.mean,
            mean,
            is_complete: runs.complete,
            incomplete_reason,
            has_left_running: runs.left_running.is_some(),
        }
    }
}

impl Used<'_> {
    /// Why work may be missing from the total, if it may.
    fn doubt(&self) -> Option<String> {
        if !self.is_complete {
            let reason = self.incomplete_reason.unwrap_or("some CPU time was not seen");
            return Some(format!("the total is incomplete: {reason}"));
        }
        let left = "the command left processes running; --wait-all waits for their work";
        self.has_left_running.then(|| left.to_owned())
    }
}

/// One figure, beside the most that a budget allows.
struct Check<'a> {
    name: &'static str,
    used: f64,
    most: f64,
    show: fn(f64) -> Figure,
    /// The words that follow the figure.
    of_what: &'a str,
}

impl Budget {
    /// A verdict for each budget that was set.
    pub fn judge(self, whole: Used, scale: Scale) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        if let Some(most) = self.max_cpu_time {
            let check = Check {
                name: "max-cpu-time",
                used: whole.cpu_s,
                most: most.as_secs_f64(),
                show: Figure::seconds,
                of_what: "of CPU",
            };
            verdicts.push(check.judge(whole));
        }
        match (self.max_mean, whole.mean) {
            (Some(most), Some(used)) => {
                let of_what = &format!("of {} on average", scale.whole());
                let check = Check { name: "max-mean", used, most, show: Figure::percent, of_what };
                verdicts.push(check.judge(whole));
            }
            (Some(_), None) => {
                let message = "cannot judge --max-mean: the limit is not known; use --scale core";
                verdicts.push(Verdict {
                    name: "max-mean",
                    exceeded: None,
                    message: Some(message.into()),
                });
            }
            (None, _) => {}
        }
        verdicts
    }
}

impl Check<'_> {
    /// A total that may lack work can exceed a budget, but never keeps to one.
    fn judge(self, whole: Used) -> Verdict {
        let Check { name, used, most, show, of_what } = self;
        let doubt = whole.doubt();
        let measured = |value| show(value).at_least_unless(doubt.is_none()).in_words();
        let figure = format!("{} {of_what}", measured(used));
        let budget = format!("--{name} {}", show(most));
        if used > most {
            let excess = measured(used - most);
            let message = format!("over budget: {figure} is {excess} more than {budget}");
            return Verdict { name, exceeded: Some(true), message: Some(message) };
        }
        match doubt {
            Some(doubt) => {
                let message = format!("cannot judge {budget}: it used {figure}, but {doubt}");
                Verdict { name, exceeded: None, message: Some(message) }
            }
            None => Verdict { name, exceeded: Some(false), message: None },
        }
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
        budget.judge(Used::in_run(&summarizer.summary().unwrap(), None), Scale::Core).remove(0)
    }

    #[test]
    fn a_verdict_says_by_how_much_and_whether_the_total_is_whole() {
        let said = |exceeded, message: &str| Verdict {
            name: "max-cpu-time",
            exceeded,
            message: Some(message.into()),
        };
        assert_eq!(
            judge(8, None),
            Verdict { name: "max-cpu-time", exceeded: Some(false), message: None }
        );
        assert_eq!(
            judge(5, None),
            said(
                Some(true),
                "over budget: 7.51 s of CPU is 2.51 s more than --max-cpu-time 5.00 s"
            )
        );
        assert!(judge(5, Some("x")).message.unwrap().contains("at least 7.50 s"));
        assert_eq!(
            judge(8, Some("x")),
            said(
                None,
                "cannot judge --max-cpu-time 8.00 s: it used at least 7.50 s of CPU, but the total is incomplete: x"
            )
        );
    }
}
