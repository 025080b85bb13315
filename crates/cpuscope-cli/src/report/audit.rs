//! Checking that the readings of a recording add up to its own summary lines.
//!
//! A report is made from the readings. If some were lost or repeated, its totals would be wrong
//! with nothing to show it.

use std::collections::{BTreeSet, HashMap};

use crate::facts::Figure;
use crate::record::{Line, Summary};
use crate::text::{printable, truncate};

/// Targets beyond this many, or with a longer label, are not checked, which bounds the memory.
const MAX_TARGETS: usize = 1000;
const MAX_LABEL_BYTES: usize = 4096;
/// Each reading is rounded as it is written, so a sum may be off by this much for each.
const ROUNDING_S: f64 = 1e-6;

pub const CUT_SHORT: &str =
    "the recording ends before the command did, as cpuscope was killed or is still running";

#[derive(Debug, Default)]
pub struct Audit {
    /// The command that `run` launched last, until its summary comes.
    running: Option<String>,
    /// The command of which `--repeat` was to make another run, until that starts.
    between_runs: Option<String>,
    /// The commands whose summary never came.
    cut_short: BTreeSet<String>,
    /// The readings of each target since the last start line, or since its last summary.
    sums: HashMap<String, Sum>,
    first_mismatch: Option<String>,
}

#[derive(Clone, Copy, Debug)]
struct Sum {
    readings: u64,
    cpu_s: f64,
}

impl Audit {
    pub fn add(&mut self, line: &Line, line_number: u64) {
        match line {
            // Recordings may be joined end to end, and the one before may have had no summary.
            Line::Start(start) => {
                self.sums.clear();
                self.between_runs.take_if(|label| start.targets.contains(label));
                if self.cut_short.len() < MAX_TARGETS {
                    self.cut_short.extend(self.between_runs.take());
                    self.cut_short.extend(self.running.take());
                }
                self.running = start.targets.first().filter(|_| start.launched).cloned();
            }
            Line::Reading(reading) => {
                if let Some(sum) = self.sums.get_mut(&reading.target) {
                    sum.readings += 1;
                    sum.cpu_s += reading.cpu_s;
                } else if self.sums.len() < MAX_TARGETS && reading.target.len() <= MAX_LABEL_BYTES {
                    self.sums
                        .insert(reading.target.clone(), Sum { readings: 1, cpu_s: reading.cpu_s });
                }
            }
            // A summary with no readings stands alone, and is reported as it is.
            Line::Summary(summary) => {
                let ended = self.running.take_if(|label| *label == summary.target);
                self.between_runs = ended.filter(|_| summary.more_runs);
                if let Some(sum) = self.sums.remove(&summary.target)
                    && self.first_mismatch.is_none()
                {
                    self.first_mismatch = mismatch(sum, summary, line_number);
                }
            }
            _ => {}
        }
    }

    /// The labels of the launched commands whose recording is cut short, if the file ends here.
    pub fn cut_short(&self) -> impl Iterator<Item = &str> {
        self.cut_short.iter().chain(&self.running).chain(&self.between_runs).map(String::as_str)
    }

    pub fn warning(&self) -> Option<&str> {
        self.first_mismatch.as_deref()
    }
}

fn mismatch(sum: Sum, summary: &Summary, line_number: u64) -> Option<String> {
    // The count is optional in a summary line, and zero if it is left out.
    let count_agrees = summary.readings == 0 || summary.readings == sum.readings;
    let time_agrees = (sum.cpu_s - summary.cpu_s).abs() <= ROUNDING_S * sum.readings as f64;
    if count_agrees && time_agrees {
        return None;
    }
    let stated_count = match summary.readings {
        0 => String::new(),
        count => format!(" in {}", Figure::count(count)),
    };
    Some(format!(
        "the readings of {} do not add up to their summary on line {line_number}: there is {} of \
         CPU in {} of them, and it states {}{stated_count}; only these readings are reported",
        truncate(&printable(&summary.target), 60),
        Figure::seconds(sum.cpu_s),
        Figure::count(sum.readings),
        Figure::seconds(summary.cpu_s),
    ))
}
