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

    pub fn end_run(&mut self) {
        self.cpu.finish_work();
        self.memory.end_run();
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
            cpu_request_cores: self.cpu.request_cores,
            cpu_limit_cores: self.cpu.limit.quota_cores,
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
