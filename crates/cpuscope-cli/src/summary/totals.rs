//! The totals that the table of quantities asks for.

use crate::record::quantities::QUANTITIES;
use crate::record::quantity::{Quantity, Rule, Total};
use crate::record::{Reading, Summary};

#[derive(Clone, Debug)]
pub struct QuantityTotals(Vec<Accumulator>);

impl Default for QuantityTotals {
    fn default() -> QuantityTotals {
        QuantityTotals(QUANTITIES.iter().filter_map(Accumulator::new).collect())
    }
}

impl QuantityTotals {
    pub fn add(&mut self, reading: &Reading) {
        for accumulator in &mut self.0 {
            accumulator.add(reading);
        }
    }

    pub fn write_to(&self, summary: &mut Summary) {
        for accumulator in &self.0 {
            accumulator.write_to(summary);
        }
    }
}

#[derive(Clone, Debug)]
struct Accumulator {
    quantity: &'static Quantity,
    total: Total,
    /// `None` until a reading has had the quantity.
    value: Option<f64>,
    /// Whether a reading with CPU time lacked the quantity.
    missed_some: bool,
    has_changed: bool,
}

impl Accumulator {
    fn new(quantity: &'static Quantity) -> Option<Accumulator> {
        let total = quantity.total?;
        Some(Accumulator { quantity, total, value: None, missed_some: false, has_changed: false })
    }

    fn add(&mut self, reading: &Reading) {
        let Some(new) = self.quantity.number_in_reading(reading) else {
            self.missed_some |= reading.cpu_s > 0.0;
            return;
        };
        self.value = Some(match (self.value, self.total.rule) {
            (None, _) => new,
            (Some(old), Rule::Sum | Rule::SumOfKnown(_)) => old + new,
            (Some(old), Rule::Highest) => old.max(new),
            (Some(old), Rule::Unchanging) => {
                self.has_changed |= old != new;
                new
            }
        });
    }

    fn write_to(&self, summary: &mut Summary) {
        let Some(value) = self.value else { return };
        match self.total.rule {
            Rule::Sum if self.missed_some => return,
            Rule::Unchanging if self.has_changed => return,
            Rule::SumOfKnown(mark_incomplete) if self.missed_some => mark_incomplete(summary),
            _ => {}
        }
        (self.total.set)(summary, value);
    }
}
