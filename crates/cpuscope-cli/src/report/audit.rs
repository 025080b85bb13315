//! Checking that the readings of a recording add up to its own summary lines.
//!
//! A report is made from the readings. If some were lost or repeated, its totals would be wrong
//! with nothing to show it.

use std::collections::HashMap;

use crate::record::{Line, Summary};
use crate::text::{self, printable, truncate};

/// Targets beyond this many, or with a longer label, are not checked, which bounds the memory.
const MAX_TARGETS: usize = 1000;
const MAX_LABEL_BYTES: usize = 4096;
/// Each reading is rounded as it is written, so a sum may be off by this much for each.
const ROUNDING_S: f64 = 1e-6;

#[derive(Debug, Default)]
pub struct Audit {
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
            Line::Start(_) => self.sums.clear(),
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
                if let Some(sum) = self.sums.remove(&summary.target)
                    && self.first_mismatch.is_none()
                {
                    self.first_mismatch = mismatch(sum, summary, line_number);
                }
            }
            _ => {}
        }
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
        count => format!(" in {}", text::count(count)),
    };
    Some(format!(
        "the readings of {} do not add up to their summary on line {line_number}: there is {} of \
         CPU in {} of them, and it states {}{stated_count}; only these readings are reported",
        truncate(&printable(&summary.target), 60),
        text::seconds(sum.cpu_s),
        text::count(sum.readings),
        text::seconds(summary.cpu_s),
    ))
}
