//! Which figure of memory a picture draws.

use crate::report::timeline::Step;
use crate::report::track::Track;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// The RSS of one process.
    Resident,
    /// The RSS of several, in which a shared page counts once for each.
    Summed,
    Proportional,
}

impl Memory {
    /// PSS is chosen if every track of several processes has it, so that like is drawn with like.
    pub fn of(tracks: &[&Track]) -> Memory {
        let mut memory = Memory::Resident;
        for track in tracks {
            let steps = &track.timeline.steps;
            if steps.iter().any(|step| step.is_rss_summed && step.pss_bytes.is_some()) {
                memory = Memory::Proportional;
            } else if steps.iter().any(|step| step.is_rss_summed) {
                return Memory::Summed;
            }
        }
        memory
    }

    pub fn label(self) -> &'static str {
        match self {
            Memory::Resident => "Memory",
            Memory::Summed => "Summed RSS",
            Memory::Proportional => "Memory (PSS)",
        }
    }

    pub fn kib_in(self, step: &Step) -> Option<u64> {
        let bytes = match self {
            Memory::Proportional if step.is_rss_summed => step.pss_bytes,
            // A process that is alone shares no page with another of the target's.
            _ => step.rss_bytes,
        };
        bytes.map(|bytes| bytes.div_ceil(1024))
    }
}
