//! The shape of a whole measurement in a fixed number of steps.

const MAX_STEPS: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct Outline {
    steps: Vec<Option<f64>>,
    values: u64,
    /// How often pairs of steps have been merged. Each step stands for `2^halvings` values.
    halvings: u32,
}

impl Outline {
    pub fn add(&mut self, value: f64) {
        if self.values >> self.halvings == MAX_STEPS as u64 {
            let highest = |pair: &[Option<f64>]| pair.iter().flatten().copied().reduce(f64::max);
            self.steps = self.steps.chunks(2).map(highest).collect();
            self.halvings += 1;
        }
        match self.steps.get_mut((self.values >> self.halvings) as usize) {
            Some(Some(step)) => *step = step.max(value),
            _ => self.steps.push(Some(value)),
        }
        self.values += 1;
    }

    pub fn steps(&self) -> &[Option<f64>] {
        &self.steps
    }
}
