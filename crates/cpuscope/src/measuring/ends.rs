//! Measuring a block from a look at each of its ends, with no thread to watch it.

use super::children::Children;
use crate::error::Result;
use crate::meter::{Memory, Peak};
use crate::sys::fork::PerProcess;
use crate::sys::{Description, NATIVE, OwnChildren, Process};
use crate::{Counter, Sample, Source, Usage};
use std::process;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// What all such blocks share, so that none has to open anything.
struct Shared {
    counter: Counter,
    process: Box<dyn Process>,
}

impl Shared {
    fn with<T>(call: impl FnOnce(&mut Shared) -> Result<T>) -> Result<T> {
        static SHARED: PerProcess<Mutex<Option<Shared>>> = PerProcess::new();
        let mutex = SHARED.get_or_init(Mutex::default);
        let mut shared = mutex.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shared) = &mut *shared {
            return call(shared);
        }
        let counter = Counter::new(process::id())?;
        let process = NATIVE.open(process::id(), Source::Auto)?;
        call(shared.insert(Shared { counter, process }))
    }

    /// Reads the memory of this process into `peak`.
    fn describe(&mut self, peak: &mut Peak) -> Result<Description> {
        self.process.read()?;
        let description = self.process.describe();
        peak.note_size(description.rss_bytes);
        if let Some(mark) = self.process.peak_rss_bytes() {
            peak.note_mark(mark);
        }
        Ok(description)
    }
}

/// The start of a block. Its sample is taken last, and that of the end first, so that the other
/// reads are no part of the block.
pub(super) struct Start {
    children: Option<OwnChildren>,
    peak: Peak,
    sample: Sample,
}

impl Start {
    pub fn now() -> Result<Start> {
        Shared::with(|shared| {
            let mut peak = Peak::default();
            shared.describe(&mut peak)?;
            Ok(Start { children: NATIVE.own_children(), peak, sample: shared.counter.sample()? })
        })
    }

    pub fn usage_until_now(mut self) -> Result<Usage> {
        let (mut end, description) = Shared::with(|shared| {
            Ok((shared.counter.sample()?, shared.describe(&mut self.peak)?))
        })?;
        let children_at_end = NATIVE.own_children();
        let mut children = Children::between(self.children.as_ref(), children_at_end.as_ref());
        let counted = children.take_countable();
        let has_counted_children = !counted.total().is_zero();
        end.totals.cpu += counted;
        end.totals.threads = match description.threads {
            Some(threads) if !has_counted_children => threads,
            _ => u32::MAX,
        };
        // A coarse clock may not have moved.
        end.at = end.at.max(self.sample.at + Duration::from_nanos(1));

        let mut memory = Memory { rss_bytes: description.rss_bytes, ..Memory::default() };
        if has_counted_children && let Some((start, end)) = self.children.zip(children_at_end) {
            self.peak.note_mark_of_children(start.peak_rss_bytes, end.peak_rss_bytes);
            memory.may_lack_joint_peak = true;
        }
        memory.peak_rss_bytes = self.peak.bytes();
        memory.is_peak_rss_complete = self.peak.is_complete();

        let mut usage = end.usage_since(&self.sample)?;
        usage.detail.pid = Some(process::id());
        usage.detail.name = description.name;
        usage.detail.memory = memory;
        children.mark_left_out(&mut usage);
        Ok(usage)
    }
}
