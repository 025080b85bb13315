//! Whether a reading is high.

use std::collections::{HashMap, VecDeque};

use super::moment::{Moment, RowKey};
use super::usual::{Block, Usual};

/// A reading is high if it is above its usual level by both of these, and by its noise.
const LEAST_RISE_IN_POINTS: f64 = 20.0;
const LEAST_RISE_AS_SHARE: f64 = 0.5;

/// How a reading stands to what is usual, in points.
#[derive(Clone, Copy, Debug)]
pub struct Height {
    pub rise: f64,
    /// How far it is above the bar, even less its uncertainty. It is high unless this is negative.
    pub clearance: f64,
    pub noise: f64,
}

impl Height {
    fn of(percent: f64, uncertainty: f64, level: f64, noise: f64) -> Height {
        let rise = percent - level;
        let bar = LEAST_RISE_IN_POINTS.max(LEAST_RISE_AS_SHARE * level).max(noise);
        Height { rise, clearance: rise - uncertainty - bar, noise }
    }
}

/// What is usual around one block, for the total and for each row in the block.
pub struct Surroundings {
    total: Usual,
    pub rows: HashMap<RowKey, Usual>,
}

impl Surroundings {
    pub fn of(moments: &[Moment], span: &VecDeque<Block>) -> Surroundings {
        let mut rows = HashMap::new();
        for part in moments.iter().flat_map(|moment| &moment.parts) {
            rows.entry(part.key).or_insert_with(|| Usual::of_span(span, Some(part.key)));
        }
        Surroundings { total: Usual::of_span(span, None), rows }
    }

    /// The height of the total or, if `judges_rows`, that of a row which stands out more.
    pub fn height(&self, moment: &Moment, judges_rows: bool) -> Height {
        let Usual { level, .. } = self.total;
        let mut highest = Height::of(moment.percent, moment.uncertainty, level, self.total.noise);
        for part in moment.parts.iter().filter(|_| judges_rows) {
            let usual = self.rows[&part.key];
            // A row may have been there all along, just too small to be listed.
            let level = usual.level.max(moment.unlisted);
            let noise = usual.noise.max(self.total.noise);
            // The uncertainty of a machine's total is mostly that of the time which has no name.
            let uncertainty = 100.0 * part.estimated_s / moment.length_s;
            let height = Height::of(moment.percent_of(part), uncertainty, level, noise);
            if height.clearance > highest.clearance {
                highest = height;
            }
        }
        highest
    }
}
