//! Thread time by state, as layers. A layer's height is the mean number of threads in its state.

use cpuscope::Cause;

use super::layer::Layer;
use crate::facts::{ThreadState, ThreadStates};
use crate::report::timeline::Step;

/// A state that never has this many threads is too thin to see, and gets no layer.
const FEWEST_THREADS: f64 = 0.02;

/// Being held back is strong and warm, and plain sleep is pale.
fn color(state: ThreadState) -> &'static str {
    match state {
        ThreadState::Running => "#1f6f4a",
        ThreadState::Waiting => "#c8372d",
        ThreadState::Throttled => "#8e2a6b",
        ThreadState::Blocked(Cause::Disk) => "#b06a12",
        ThreadState::Blocked(Cause::Memory) => "#d1603d",
        ThreadState::Blocked(Cause::Output) => "#5b4bb0",
        ThreadState::Blocked(Cause::Stopped) => "#3d4652",
        ThreadState::Blocked(Cause::Lock) => "#cbc3e6",
        ThreadState::Blocked(Cause::Input) => "#9cc3dc",
        ThreadState::Blocked(Cause::Child) => "#c3cf9a",
        ThreadState::Blocked(Cause::Timer) => "#dcc8ae",
        ThreadState::Blocked(_) | ThreadState::Idle => "#c9ced6",
    }
}

/// From the bottom up. It is empty if no reading has states.
///
/// Idle threads get no layer, since a large pool would flatten the rest. The key gives no totals,
/// because the largest is usually a harmless sleep, and can be longer than the recording.
pub fn layers(steps: &[Step]) -> Vec<Layer> {
    let mut layers = Vec::new();
    if steps.iter().all(|step| step.states.is_none()) {
        return layers;
    }
    for state in ThreadState::ALL.into_iter().filter(|&state| state != ThreadState::Idle) {
        let values: Vec<f64> = steps.iter().map(|step| threads_in(step, state)).collect();
        if state == ThreadState::Running || values.iter().any(|&it| it >= FEWEST_THREADS) {
            let label = state.label().to_owned();
            layers.push(Layer { label, color: color(state), values, ..Layer::default() });
        }
    }
    layers
}

/// The mean number of threads in a state. It is rounded, to keep the page small.
pub fn threads_in(step: &Step, state: ThreadState) -> f64 {
    let thread_s = step.states.as_ref().map_or(0.0, |states| states.seconds(state));
    (thread_s / step.measured_s * 1e3).round() / 1e3
}

/// Counts the idle threads, if there are any to speak of.
pub fn note_on_idle_threads(states: &ThreadStates) -> Option<String> {
    let idle = states.threads(ThreadState::Idle);
    if idle.value < 0.5 {
        return None;
    }
    Some(format!("Idle threads are not drawn: {} on average.", idle.in_words()))
}
