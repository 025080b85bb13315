//! One of the areas that are stacked in a graph.

use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Layer {
    pub label: String,
    /// Its total, for the key. It may be empty.
    pub detail: String,
    pub color: &'static str,
    /// Its mean in each step.
    pub values: Vec<f64>,
    /// Its highest reading in each step, which lets the page keep a spike when another layer is
    /// hidden. It is empty if every step is one reading. For "(others)" it is a lower bound.
    pub peaks: Vec<f64>,
    /// Only for "(others)".
    pub members: Option<Members>,
    /// Whether its figures are marked as estimates.
    pub is_estimated: bool,
}

/// The largest of the rows that have no layer of their own.
#[derive(Debug, Default, Serialize)]
pub struct Members {
    pub names: Vec<String>,
    /// For each step: places in `names`, each with its highest reading.
    pub steps: Vec<Vec<(usize, f64)>>,
}

/// Rounded, to keep the page small.
pub fn short_percent(value: f64) -> f64 {
    let steps = if value < 1.0 { 1e4 } else { 1e2 };
    (value * steps).round() / steps
}
