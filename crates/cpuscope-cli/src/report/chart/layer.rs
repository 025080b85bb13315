//! One of the areas that are stacked in a graph.

use std::collections::HashMap;

use serde::Serialize;

use crate::report::timeline::{RowId, Timeline};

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
    pub names: RowLabels,
    /// For each step: places in `names`, each with its highest reading.
    pub steps: Vec<Vec<(usize, f64)>>,
}

/// A list of labels that steps refer to by place, so that the page holds each only once.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub struct RowLabels {
    labels: Vec<String>,
    #[serde(skip)]
    places: HashMap<RowId, usize>,
}

impl RowLabels {
    /// `None` if the row is not one that has a label.
    pub fn place_of(&mut self, id: RowId, timeline: &Timeline) -> Option<usize> {
        let label = timeline.label_of(id)?;
        Some(*self.places.entry(id).or_insert_with(|| {
            self.labels.push(label.to_owned());
            self.labels.len() - 1
        }))
    }
}

/// Rounded, to keep the page small.
pub fn short_percent(value: f64) -> f64 {
    let steps = if value < 1.0 { 1e4 } else { 1e2 };
    (value * steps).round() / steps
}
