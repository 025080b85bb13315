//! Weighted percentiles in bounded memory.

const EXACT_UP_TO: usize = 4096;
/// Each doubling of the value is cut into `2^BIN_BITS` bins.
const BIN_BITS: u32 = 9;
const BINS: usize = 32 << BIN_BITS;
/// Everything below this shares the first bin.
const SMALLEST: f64 = 1.0 / 1024.0;

/// A list sorted by value: at first of the values themselves, later of logarithmic bins, each
/// standing for the highest value that fell into it.
#[derive(Clone, Debug, Default)]
pub struct Percentiles {
    entries: Vec<Entry>,
    binned: bool,
    total_weight: f64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    value: f64,
    weight: f64,
}

impl Percentiles {
    pub fn add(&mut self, value: f64, weight: f64) {
        self.total_weight += weight;
        let entry = Entry { value, weight };
        if !self.binned && self.entries.len() == EXACT_UP_TO {
            self.binned = true;
            for old in std::mem::replace(&mut self.entries, vec![Entry::default(); BINS]) {
                self.add_to_bin(old);
            }
        }
        if self.binned {
            self.add_to_bin(entry);
        } else {
            let at = self.entries.partition_point(|other| other.value <= value);
            self.entries.insert(at, entry);
        }
    }

    fn add_to_bin(&mut self, entry: Entry) {
        // The bits of a positive float rise with its logarithm.
        let above_smallest = entry.value.max(SMALLEST).to_bits() - SMALLEST.to_bits();
        let index = (above_smallest >> (f64::MANTISSA_DIGITS - 1 - BIN_BITS)) as usize;
        let bin = &mut self.entries[index.min(BINS - 1)];
        bin.value = bin.value.max(entry.value);
        bin.weight += entry.weight;
    }

    /// The lowest value that at least `fraction` of the weight does not exceed.
    pub fn at(&self, fraction: f64) -> Option<f64> {
        // The slack keeps rounding in the sums from skipping a value that lies on the boundary.
        let wanted = self.total_weight * fraction * (1.0 - 1e-9);
        let mut below = 0.0;
        for entry in &self.entries {
            below += entry.weight;
            if below >= wanted {
                return Some(entry.value);
            }
        }
        None
    }
}
