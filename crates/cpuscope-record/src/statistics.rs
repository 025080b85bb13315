//! The `statistics` line, which follows the summaries of repeated runs, and the `comparison` line.

use serde::{Deserialize, Serialize};

use super::flags::yes;
use super::rounding::seconds;
use super::rows::RowKind;
use super::verdict::Verdict;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    pub target: String,
    pub runs: u64,
    pub cpu: Spread,
    pub wall: Spread,
    /// False if the CPU time of any run is a lower bound.
    #[serde(default = "yes")]
    pub complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_reason: Option<String>,
    /// The most processes that a run left running, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_running: Option<u32>,
    /// The CPU time of each name in the rows of the runs, largest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Vec<RowSpread>>,
    /// With a budget: the names of those that the mean of the runs exceeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_budget: Option<Vec<String>>,
}

/// A time in seconds over several runs. A single run has only its mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    #[serde(serialize_with = "seconds")]
    pub mean: f64,
    #[serde(serialize_with = "seconds")]
    pub stddev: Option<f64>,
    /// The ends of the 95% confidence interval of the mean.
    #[serde(serialize_with = "seconds")]
    pub low: Option<f64>,
    #[serde(serialize_with = "seconds")]
    pub high: Option<f64>,
    /// The mean without the highest and the lowest tenth of the runs. Comparisons use this.
    #[serde(serialize_with = "seconds")]
    pub typical: Option<f64>,
    #[serde(serialize_with = "seconds")]
    pub median: Option<f64>,
    #[serde(serialize_with = "seconds")]
    pub min: Option<f64>,
    #[serde(serialize_with = "seconds")]
    pub max: Option<f64>,
}

/// The change in CPU time from one set of runs to another. It is only ever written, since a report
/// works it out anew from the runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "comparison")]
pub struct Comparison {
    pub verdict: Verdict,
    /// As a fraction of the base, so that 0.2 is 20% more. `low` and `high` are its 95% interval.
    pub change: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// Why the runs cannot be judged, if there is no `change`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowSpread {
    /// `None` for time that cannot be given a name.
    pub name: Option<String>,
    /// As in a row of a summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<RowKind>,
    pub cpu: Spread,
    /// How much of the mean is an estimate.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub estimated_s: Option<f64>,
}
