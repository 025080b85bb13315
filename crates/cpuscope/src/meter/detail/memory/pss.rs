//! What several processes hold between them: the kernel's PSS where that is cheap, and otherwise an
//! estimate from their resident sizes.

use super::holding::{Holding, estimate, shortfall};
use crate::model::budget::Budget;
use crate::model::memory::Sharing;
use crate::sys::System;
use std::time::Duration;

/// To find PSS, the kernel walks every page of a process and holds its memory lock meanwhile, for up
/// to 40 ms a GiB. The PSS of a larger process than this is never asked for.
const LARGEST_WALKED: u64 = 128 << 20;
const SURVEY_BUDGET: Budget = Budget::new(0.001, Duration::from_millis(1));
/// A survey comes sooner if the estimate may be short by this much, and by a quarter of itself.
const URGENT_SHORTFALL: u64 = 64 << 20;
const URGENT_BUDGET: Budget = Budget::new(0.0015, Duration::from_millis(30));
/// A process that has mapped less than this has little but the libraries that all have.
const LIBRARY_BYTES: u64 = 16 << 20;
/// A PSS counts as measured until memory has moved by one part in this many of it.
const TOLERANCE: u64 = 50;

#[derive(Clone, Copy)]
pub(super) struct Pss {
    pub bytes: u64,
    pub is_estimate: bool,
}

/// What the last look at the pages of the processes found.
#[derive(Clone, Copy, Default)]
enum Survey {
    /// There has been none, or it was refused.
    #[default]
    Nothing,
    /// The kernel's figure, and the estimate at the same moment.
    Walked { pss_bytes: u64, estimate_bytes: u64 },
    /// It has shown only how much they share.
    Sampled,
}

pub(super) struct PssReader {
    budget: Budget,
    urgent_budget: Budget,
    /// What the processes that have gone since the survey held.
    pub gone_bytes: u64,
    survey: Survey,
    /// A process has run, come or gone since the survey. Even a write to a shared page moves PSS.
    pub is_stale: bool,
}

impl PssReader {
    pub fn new() -> PssReader {
        PssReader {
            budget: SURVEY_BUDGET,
            urgent_budget: URGENT_BUDGET,
            gone_bytes: 0,
            survey: Survey::Nothing,
            is_stale: true,
        }
    }

    /// `None` if the pages of some process may not be looked at.
    pub fn read(&mut self, holdings: &mut [Holding], system: &dyn System) -> Option<Pss> {
        let now = system.now();
        let is_urgent = shortfall(holdings) > URGENT_SHORTFALL.max(estimate(&*holdings) / 4);
        let budget = if is_urgent { &mut self.urgent_budget } else { &mut self.budget };
        if self.is_stale && budget.allows(now) {
            let before = system.own_cpu_time();
            let is_small = holdings.iter().all(|it| it.resident.bytes() <= LARGEST_WALKED);
            let survey = if is_small { walk(holdings, system) } else { sample(holdings, system) };
            (self.survey, self.is_stale, self.gone_bytes) = (survey.unwrap_or_default(), false, 0);
            budget.spend(system.own_cpu_time().saturating_sub(before), now);
        }
        let estimate_now = estimate(&*holdings);
        match self.survey {
            Survey::Nothing => None,
            Survey::Sampled => Some(Pss { bytes: estimate_now, is_estimate: true }),
            Survey::Walked { pss_bytes, estimate_bytes } => {
                // The estimate's error at the survey is mostly in mapped files, which seldom change.
                let bytes = (pss_bytes + estimate_now).saturating_sub(estimate_bytes);
                let largest = holdings.iter().map(|it| it.resident.anonymous_bytes).max()?;
                let moved_bytes: u64 = holdings.iter().map(|holding| holding.moved_bytes).sum();
                let is_estimate = moved_bytes + self.gone_bytes > pss_bytes / TOLERANCE;
                Some(Pss {
                    bytes: if is_estimate { bytes.max(largest) } else { bytes },
                    is_estimate,
                })
            }
        }
    }
}

fn walk(holdings: &mut [Holding], system: &dyn System) -> Option<Survey> {
    let (mut pss_bytes, mut moved_bytes) = (0, 0);
    for holding in holdings.iter_mut().filter(|holding| holding.resident.bytes() > 0) {
        let rollup = system.rollup(holding.id.pid)?;
        pss_bytes += rollup.pss_bytes;
        moved_bytes += rollup.rss_bytes.abs_diff(holding.resident.bytes());
        holding.take_in_survey(rollup.sharing);
    }
    if moved_bytes >= pss_bytes / TOLERANCE {
        // They have grown or exited since their sizes were read, so the two figures do not compare.
        return Some(Survey::Sampled);
    }
    Some(Survey::Walked { pss_bytes, estimate_bytes: estimate(&*holdings) })
}

fn sample(holdings: &mut [Holding], system: &dyn System) -> Option<Survey> {
    let mut images: Vec<u64> = holdings.iter().map(|holding| holding.image).collect();
    images.sort_unstable();
    for holding in holdings.iter_mut().filter(|holding| holding.resident.bytes() > 0) {
        let first = images.partition_point(|&image| image < holding.image);
        let has_relatives = images.get(first + 1) == Some(&holding.image);
        if has_relatives || holding.resident.mapped_bytes > LIBRARY_BYTES {
            holding.take_in_survey(system.sharing(holding.id.pid)?);
        } else {
            holding.take_in_survey(Sharing { anonymous: 0.0, mapped: 1.0 });
        }
    }
    Some(Survey::Sampled)
}
