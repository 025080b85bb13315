//! The CPU and the memory together.

use super::cpu::{CpuAdvice, CpuNeeds};
use super::memory::{MemoryAdvice, MemoryNeeds};
use crate::record::{Reading, Sizing, Summary};

/// Takes the readings of one target, in bounded memory.
#[derive(Clone, Debug)]
pub struct Sizer {
    cpu: CpuNeeds,
    memory: MemoryNeeds,
}

pub struct Advice {
    target: String,
    pub(super) cpu: CpuAdvice,
    pub(super) memory: MemoryAdvice,
}

impl Sizer {
    /// `quota_cores` is a quota to replay the readings under, besides those that it may advise.
    pub fn new(quota_cores: Option<f64>) -> Sizer {
        Sizer { cpu: CpuNeeds::new(quota_cores), memory: MemoryNeeds::default() }
    }

    pub fn add(&mut self, reading: &Reading) {
        self.cpu.add(reading);
        self.memory.add(reading);
    }

    /// Says that the readings give no upper bound on the memory. `reason` ends in its remedy.
    pub fn refuse_memory(&mut self, reason: &'static str) {
        self.memory.refusal.get_or_insert(reason);
    }

    pub fn end_run(&mut self, run: &Summary) {
        self.cpu.finish_work();
        self.memory.end_run();
        // When the OOM killer takes a child, all that shows is the failure of its parent.
        let reason = if run.exit_code != Some(0) {
            "it was killed or failed before its work was done; record a run that succeeds"
        } else if run.left_running.is_some() {
            "it left processes running; record it with --wait-all"
        } else {
            return;
        };
        self.cpu.unfinished = Some(reason);
        self.refuse_memory(reason);
    }

    /// `summary` is that of all the readings. `None` if there were none.
    pub fn advise(&self, summary: &Summary) -> Option<Advice> {
        let Sizer { cpu, memory } = self.clone();
        let target = summary.target.clone();
        Some(Advice { target, cpu: cpu.advise(summary)?, memory: memory.advise(summary) })
    }
}

impl Advice {
    pub fn line(&self) -> Sizing {
        let doubts = &self.cpu.doubts;
        Sizing {
            target: self.target.clone(),
            cpu_request_cores: self.cpu.was_busy.then_some(self.cpu.request_cores),
            cpu_limit_cores: self.cpu.was_busy.then_some(self.cpu.limit.quota_cores),
            memory_limit_bytes: match self.memory {
                MemoryAdvice::Limit { limit_bytes, .. } => Some(limit_bytes),
                MemoryAdvice::Unknown { .. } => None,
            },
            complete: doubts.is_empty(),
            incomplete_reason: (!doubts.is_empty()).then(|| doubts.join(". Also, ")),
            throttling: self.cpu.asked,
        }
    }
}
