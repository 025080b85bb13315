//! Thread time by state, as layers. A layer's height is the mean number of threads in its state.

use super::stacks::Layer;
use crate::report::timeline::{STATES, Step};
use crate::text::Bound;

/// One for each of [`STATES`]. Being held back is warm, and plain sleep is pale.
const COLORS: [&str; STATES.len()] = [
    "#1f6f4a", "#c8372d", "#8e2a6b", "#b06a12", "#5b4bb0", "#3d4652", "#9cc3dc", "#c3cf9a",
    "#dcc8ae", "#c9ced6",
];

/// From the bottom up, without the states that never occur. Empty if no reading has states.
pub fn layers(steps: &[Step]) -> Vec<Layer> {
    let bound = Bound::of(steps.iter().all(|step| step.states.complete));
    let mut layers = Vec::new();
    for (state, (label, color)) in STATES.into_iter().zip(COLORS).enumerate() {
        let total_s: f64 = steps.iter().map(|step| step.states.thread_s[state]).sum();
        if total_s <= 0.0 {
            continue;
        }
        // Rounded, to keep the page small.
        let threads =
            |step: &Step| (step.states.thread_s[state] / step.measured_s * 1e3).round() / 1e3;
        layers.push(Layer {
            label: label.to_owned(),
            detail: format!("{}{}", bound.sign(), bound.seconds(total_s)),
            color,
            values: steps.iter().map(threads).collect(),
            peaks: Vec::new(),
            members: None,
            is_estimated: false,
        });
    }
    layers
}
