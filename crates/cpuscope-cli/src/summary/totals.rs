//! The totals that the table of quantities asks for, and those that the library adds up.

use crate::record::quantities::QUANTITIES;
use crate::record::quantity::{Quantity, Rule, Total};
use crate::record::{Reading, Summary};

#[derive(Clone, Debug)]
pub struct QuantityTotals {
    accumulators: Vec<Accumulator>,
    amounts: cpuscope::Quantities,
}

impl Default for QuantityTotals {
    fn default() -> QuantityTotals {
        let accumulators = QUANTITIES.iter().filter_map(Accumulator::new).collect();
        QuantityTotals { accumulators, amounts: cpuscope::Quantities::default() }
    }
}

impl QuantityTotals {
    pub fn add(&mut self, reading: &Reading) {
        self.amounts.add_later(&reading.amounts.0);
        for accumulator in &mut self.accumulators {
            accumulator.add(reading);
        }
    }

    pub fn write_to(&self, summary: &mut Summary) {
        summary.amounts.0 = self.amounts;
        for accumulator in &self.accumulators {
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
