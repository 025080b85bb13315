//! What 100% means, and the one conversion from percent of core to the other scales.

use crate::record::Reading;

/// What is 100%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Scale {
    /// One busy logical CPU, as in top
    #[default]
    Core,
    /// Every logical CPU, which is Task Manager's scale
    Machine,
    /// All that the target may use, by its affinity and quotas
    Limit,
}

/// The CPUs behind the scales, as far as they are known.
///
/// A limit can change, so the right one depends on the figure. A reading has its own. For the
/// figures of a summary, see `summary::Limits`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Capacity {
    pub machine_cores: Option<f64>,
    pub limit_cores: Option<f64>,
}

impl Capacity {
    pub fn new(cpus: Option<u32>, limit_cores: Option<f64>) -> Capacity {
        Capacity { machine_cores: cpus.map(f64::from), limit_cores }
    }

    pub fn of_this_machine(limit_cores: Option<f64>) -> Capacity {
        Capacity::new(Some(cpuscope::cpu_count()), limit_cores)
    }

    /// `cpus` comes from the start line. What a recording does not state is worked out from the
    /// percentages of the reading.
    pub fn of_recorded(reading: &Reading, cpus: Option<u32>) -> Capacity {
        let implied_by = |percent: Option<f64>| Some(reading.percent_of_core / percent?);
        Capacity {
            machine_cores: cpus.map(f64::from).or(implied_by(reading.percent_of_machine)),
            limit_cores: reading.limit_cores.or(implied_by(reading.percent_of_limit)),
        }
    }
}

impl Scale {
    /// The CPUs that are 100% on this scale.
    pub fn cores(self, capacity: Capacity) -> Option<f64> {
        match self {
            Scale::Core => Some(1.0),
            Scale::Machine => capacity.machine_cores,
            Scale::Limit => capacity.limit_cores,
        }
    }

    pub fn convert(self, percent_of_core: f64, capacity: Capacity) -> Option<f64> {
        Some(percent_of_core / self.cores(capacity)?)
    }

    /// Picks the total of a reading, which the library has already given on every scale.
    pub fn percent(self, reading: &Reading) -> Option<f64> {
        match self {
            Scale::Core => Some(reading.percent_of_core),
            Scale::Machine => reading.percent_of_machine,
            Scale::Limit => reading.percent_of_limit,
        }
    }

    /// Completes the words "37% of …".
    pub fn whole(self) -> &'static str {
        match self {
            Scale::Core => "a core",
            Scale::Machine => "the machine",
            Scale::Limit => "the limit",
        }
    }
}
