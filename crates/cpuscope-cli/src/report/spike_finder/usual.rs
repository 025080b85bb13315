//! What is usual around a moment, for a target and for each of its rows.
//!
//! Readings are taken in blocks of about a minute. The usual level is the typical median of the
//! blocks around, and the noise is how far above it they typically reach. A median follows a lasting
//! change, as from day to night, and is not moved by anything briefer than half of its span.

use std::collections::{HashMap, VecDeque};

use super::moment::{Moment, RowKey};

/// Only the blocks of a short recording have fewer readings than this.
pub const FEWEST_IN_BLOCK: usize = 60;
/// A block is judged by this many around it, which is two hours at the default interval.
pub const SPAN_BLOCKS: usize = 120;
/// This is a little over the median, so that the block in which a lasting change falls is judged
/// by the higher side.
const TYPICAL: f64 = 0.55;
/// A recording that is shorter than the span can be mostly spike. Its level is that at which it
/// starts, if at least this share of it is as low.
const LEAST_CALM: f64 = 0.2;

/// In percent of core.
#[derive(Clone, Copy, Debug)]
pub struct Usual {
    pub level: f64,
    /// How far it strays above its level in an ordinary block.
    pub noise: f64,
}

impl Usual {
    /// What is usual in `span`, for the total or for one row.
    pub fn of_span(span: &VecDeque<Block>, row: Option<RowKey>) -> Usual {
        let (mut medians, mut tops, mut spreads) = (Vec::new(), Vec::new(), Vec::new());
        for block in span {
            let Shape { median, top, spread } = match row {
                Some(key) => block.rows.get(&key).copied().unwrap_or_default(),
                None => block.total,
            };
            medians.push(median);
            tops.push(top);
            spreads.push(spread);
        }
        let level = typical(medians);
        Usual { level, noise: quantile(&mut spreads, TYPICAL).max(typical(tops) - level) }
    }
}

/// The readings of the total or of one row in a block, in percent of core.
#[derive(Clone, Copy, Debug, Default)]
struct Shape {
    median: f64,
    top: f64,
    /// How far above the median the top of a whole block would be.
    spread: f64,
}

impl Shape {
    fn of(percents: &mut [f64]) -> Shape {
        let (median, top) = (quantile(percents, 0.5), quantile(percents, 1.0));
        // The highest of several readings grows with the logarithm of their number.
        let shortfall = (FEWEST_IN_BLOCK as f64 / percents.len() as f64).max(1.0);
        Shape { median, top, spread: (top - median) * (1.0 + shortfall.ln() / 2.0) }
    }
}

#[derive(Debug)]
pub struct Block {
    total: Shape,
    rows: HashMap<RowKey, Shape>,
}

impl Block {
    /// `moments` must not be empty.
    pub fn of(moments: &[Moment]) -> Block {
        let mut totals: Vec<f64> = moments.iter().map(|moment| moment.percent).collect();
        let mut percents: HashMap<RowKey, Vec<f64>> = HashMap::new();
        for (at, moment) in moments.iter().enumerate() {
            for part in &moment.parts {
                let of_row = percents.entry(part.key).or_insert_with(|| vec![0.0; moments.len()]);
                of_row[at] += moment.percent_of(part);
            }
        }
        let rows = percents.into_iter().map(|(key, mut all)| (key, Shape::of(&mut all)));
        Block { total: Shape::of(&mut totals), rows: rows.collect() }
    }
}

/// `values` has one for each block of a span, in their order.
fn typical(mut values: Vec<f64>) -> f64 {
    let first = values[0];
    let middle = quantile(&mut values, TYPICAL);
    if values.len() >= SPAN_BLOCKS {
        return middle;
    }
    first.min(middle).max(quantile(&mut values, LEAST_CALM))
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = (share * (values.len() - 1) as f64) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
