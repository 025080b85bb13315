//! The recent past of one target, in bounded memory.

use std::collections::VecDeque;
use std::ops::Range;

use crate::facts::ThreadStates;
use crate::record::{EventKind, Reading};
use crate::scale::Scale;

/// The intervals that are kept: over two hours at the default.
pub const KEPT: usize = 16_384;

/// What the graph needs of a reading.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    percents: [Option<f32>; 3],
    /// The part of the time that was spent in the kernel.
    pub system_share: f32,
    states: Option<ThreadStates>,
}

impl Point {
    fn of(reading: &Reading) -> Point {
        let percent = |scale: Scale| scale.percent(reading).map(|percent| percent as f32);
        let system_share = match reading.system_s {
            Some(system_s) if reading.cpu_s > 0.0 => (system_s / reading.cpu_s) as f32,
            _ => 0.0,
        };
        let percents = [Scale::Core, Scale::Machine, Scale::Limit].map(percent);
        Point { percents, system_share, states: ThreadStates::of_reading(reading) }
    }

    pub fn percent(&self, scale: Scale) -> Option<f64> {
        self.percents[scale as usize].map(f64::from)
    }
}

/// One interval of the history. It has no point if the target was not measured then.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub point: Option<Point>,
    pub mark: Option<EventKind>,
}

/// Slots are numbered from the start of the measurement. Times are in intervals since then.
#[derive(Clone, Debug, Default)]
pub struct History {
    slots: VecDeque<Slot>,
    end: i64,
    /// The slot after the latest reading.
    measured_to: i64,
}

impl History {
    pub fn range(&self) -> Range<i64> {
        self.end - self.slots.len() as i64..self.end
    }

    /// A reading that `follows` the one before is joined to it, so that jitter opens no gap.
    pub fn add(&mut self, reading: &Reading, window: Range<f64>, follows: bool) {
        let from = if follows { self.measured_to } else { window.start.round() as i64 };
        let to = (window.end.round() as i64).max(from + 1);
        self.measured_to = to;
        self.extend_to(to);
        let point = Some(Point::of(reading));
        let within = self.positions(from..to);
        self.slots.range_mut(within).for_each(|slot| slot.point = point);
    }

    pub fn mark(&mut self, event: EventKind, at: f64) {
        self.extend_to((at.round() as i64).max(1));
        if let Some(slot) = self.slots.back_mut() {
            slot.mark = Some(event);
        }
    }

    /// Adds empty slots up to `end`, for time that was not measured.
    pub fn extend_to(&mut self, end: i64) {
        for _ in 0..(end - self.end).min(KEPT as i64) {
            if self.slots.len() == KEPT {
                self.slots.pop_front();
            }
            self.slots.push_back(Slot::default());
        }
        self.end = self.end.max(end);
    }

    /// Several slots as one: the highest point, so that spikes survive, and the last mark.
    pub fn merged(&self, slots: Range<i64>, scale: Scale) -> Slot {
        let height = |slot: &Slot| slot.point.and_then(|point| point.percent(scale));
        self.slots.range(self.positions(slots)).fold(Slot::default(), |merged, slot| Slot {
            point: if height(slot) > height(&merged) { slot.point } else { merged.point },
            mark: slot.mark.or(merged.mark),
        })
    }

    /// The states of the threads, summed over those of the slots that have them.
    pub fn states(&self, slots: Range<i64>) -> Option<ThreadStates> {
        let mut each =
            self.slots.range(self.positions(slots)).filter_map(|slot| slot.point?.states);
        let mut sum = each.next()?;
        each.for_each(|states| sum.add(&states));
        Some(sum)
    }

    fn positions(&self, slots: Range<i64>) -> Range<usize> {
        let kept = self.range();
        let position = |slot: i64| (slot.clamp(kept.start, kept.end) - kept.start) as usize;
        position(slots.start)..position(slots.end)
    }
}
