//! The `statistics` line, which follows the summaries of `run --repeat`.

use serde::{Deserialize, Serialize};

use super::flags::yes;
use super::rounding::seconds;
use super::rows::RowKind;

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
    /// The CPU time of each name in the rows of the runs, largest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Vec<RowSpread>>,
    /// With a budget: the names of those that the mean of the runs exceeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_budget: Option<Vec<String>>,
}

/// A time in seconds over several runs. Of a single run only the mean is known.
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
