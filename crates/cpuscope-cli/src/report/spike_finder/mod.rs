//! Finding the largest spikes of one target, in bounded memory.
//!
//! A spike is a stretch in which the target is well above its usual level, by more than its noise
//! explains. On a machine, any one row can make a spike in the same way, since a newcomer cannot
//! raise a total that is already full. What is usual depends on later readings too, so readings
//! wait until half a span has followed them.

mod height;
mod moment;
mod stretch;
#[cfg(test)]
mod tests;
mod usual;

pub use stretch::Spike;

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use jiff::Timestamp;

use crate::record::{Reading, Row};
use height::Surroundings;
use moment::{Moment, RowKey};
use stretch::Stretch;
use usual::{Block, FEWEST_IN_BLOCK, SPAN_BLOCKS};

/// A block lasts a minute, as far as the bounds on the number of its readings allow.
const BLOCK_S: f64 = 60.0;
const MOST_IN_BLOCK: usize = 240;
/// A recording with fewer blocks than this is cut into shorter ones.
const FEWEST_BLOCKS: usize = 8;

/// A spike goes on after a lull of up to this share of its length so far, and up to a block.
const LONGEST_LULL: f64 = 0.25;

const MOST_SPIKES: usize = 100;

#[derive(Debug, Default)]
pub struct SpikeFinder {
    pub is_of_machine: bool,
    /// The readings of the block that is not full yet, and the rows that they share.
    filling: Vec<Moment>,
    known_rows: HashMap<RowKey, Rc<Row>>,
    /// The latest blocks, and the readings of those of them that are not judged yet.
    span: VecDeque<Block>,
    waiting: VecDeque<Vec<Moment>>,
    /// The latest spike, the lull since, and the high readings since that, which may be noise.
    latest: Option<Stretch>,
    lull: Option<Stretch>,
    high: Option<Stretch>,
    /// When the latest reading that was judged began, and its length.
    previous: Option<(Timestamp, f64)>,
    found: Vec<Spike>,
}

impl SpikeFinder {
    pub fn add(&mut self, reading: Reading) {
        if reading.window_s < 1e-9 {
            return;
        }
        let wanted = ((BLOCK_S / reading.window_s) as usize).clamp(FEWEST_IN_BLOCK, MOST_IN_BLOCK);
        self.filling.push(Moment::of(reading, &mut self.known_rows));
        if self.filling.len() < wanted {
            return;
        }
        let moments = std::mem::take(&mut self.filling);
        self.add_block(moments);
        self.known_rows.clear();
        if self.span.len() == SPAN_BLOCKS {
            self.judge_until_left(SPAN_BLOCKS / 2);
        }
    }

    /// The spikes, largest first.
    pub fn finish(mut self) -> Vec<Spike> {
        let mut rest = std::mem::take(&mut self.filling);
        let mut block_length = MOST_IN_BLOCK;
        if self.span.len() < FEWEST_BLOCKS {
            rest = self.waiting.drain(..).flatten().chain(rest).collect();
            self.span.clear();
            block_length = (rest.len() / FEWEST_BLOCKS).max(1);
        }
        while !rest.is_empty() {
            let later = rest.split_off(block_length.min(rest.len()));
            self.add_block(std::mem::replace(&mut rest, later));
        }
        self.judge_until_left(0);
        self.end_high();
        self.end_spike();
        self.keep_largest();
        self.found
    }

    fn add_block(&mut self, moments: Vec<Moment>) {
        if self.span.len() == SPAN_BLOCKS {
            self.span.pop_front();
        }
        self.span.push_back(Block::of(&moments));
        self.waiting.push_back(moments);
    }

    fn judge_until_left(&mut self, blocks: usize) {
        while self.waiting.len() > blocks
            && let Some(moments) = self.waiting.pop_front()
        {
            let usual = Surroundings::of(&moments, &self.span);
            for moment in &moments {
                self.judge_moment(moment, &usual);
            }
        }
    }

    fn judge_moment(&mut self, moment: &Moment, usual: &Surroundings) {
        // Nothing is known of a gap in the readings, so no spike goes on across one.
        if let Some((start, length_s)) = self.previous.replace((moment.start, moment.length_s)) {
            let gap_s = moment.start.duration_since(start).as_secs_f64() - length_s;
            if gap_s.abs() >= moment.length_s / 2.0 {
                self.end_high();
                self.end_spike();
            }
        }
        let height = usual.height(moment, self.is_of_machine);
        let blank = || Stretch::starting_with(moment);
        if height.clearance >= 0.0 {
            return self.high.get_or_insert_with(blank).add(moment, height, usual);
        }
        self.end_high();
        let Some(latest) = &self.latest else { return };
        let lull = self.lull.get_or_insert_with(blank);
        lull.add(moment, height, usual);
        if lull.spike.length_s > BLOCK_S.min(LONGEST_LULL * latest.spike.length_s) {
            self.end_spike();
        }
    }

    /// Makes the high readings part of a spike, or of the lull if noise explains them.
    fn end_high(&mut self) {
        let Some(high) = self.high.take() else { return };
        let is_spike = high.is_spike();
        match (&mut self.latest, &mut self.lull) {
            (None, _) if is_spike => self.latest = Some(high),
            (Some(latest), lull) if is_spike => {
                lull.take().into_iter().chain([high]).for_each(|next| latest.append(next));
            }
            (_, Some(lull)) => lull.append(high),
            (_, None) => {}
        }
    }

    fn end_spike(&mut self) {
        self.lull = None;
        self.found.extend(self.latest.take().map(Stretch::into_spike));
        if self.found.len() > 2 * MOST_SPIKES {
            self.keep_largest();
        }
    }

    fn keep_largest(&mut self) {
        self.found.sort_by(|a, b| b.excess_s.total_cmp(&a.excess_s));
        self.found.truncate(MOST_SPIKES);
    }
}
