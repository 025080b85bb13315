//! The `sizing` line, which `report --size` and `--quota` print.

use serde::Serialize;

use super::rounding::{seconds, thousandths};

/// The settings of a container that would hold what was recorded.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "sizing")]
pub struct Sizing {
    pub target: String,
    /// This and the limit are `None` if the target was busy for too short a time to tell.
    #[serde(serialize_with = "thousandths")]
    pub cpu_request_cores: Option<f64>,
    #[serde(serialize_with = "thousandths")]
    pub cpu_limit_cores: Option<f64>,
    /// `None` if the recording has no upper bound on the memory.
    pub memory_limit_bytes: Option<u64>,
    /// False if the target may need more CPU, and be throttled more often, than this line says.
    pub complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_reason: Option<String>,
    /// Only with `--quota`.
    #[serde(flatten)]
    pub throttling: Option<Throttling>,
}

/// What a CPU quota would have done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Throttling {
    #[serde(serialize_with = "thousandths")]
    pub quota_cores: f64,
    /// The periods of 100 ms in which the target had work, which are those that the kernel counts.
    pub periods: u64,
    pub throttled_periods: u64,
    /// The longest that any work would have been put off.
    #[serde(serialize_with = "seconds")]
    pub longest_delay_s: f64,
}
