//! The ways to divide one track's CPU time into layers.

use serde::Serialize;

use super::colors;
use super::layer::{Layer, Members, short_percent};
use crate::facts::{Breakdown, Figure, Mark, row_time};
use crate::record::{OTHERS, Row, UNATTRIBUTED};
use crate::report::names::row_labels;
use crate::report::timeline::{RowId, Step, Timeline, Use};
use crate::report::track::Track;

const LABEL_COLUMNS: usize = 28;
/// A step names the largest row inside "(others)". It names more, up to this many, if they reach
/// the share below of its highest reading.
const MAX_NAMED_OTHERS: usize = 3;
const NOTABLE_SHARE: f64 = 0.1;

#[derive(Debug, Serialize)]
pub struct Stack {
    pub name: &'static str,
    /// From the bottom up.
    pub layers: Vec<Layer>,
}

/// The most telling comes first. `steps` are the track's, perhaps merged further.
pub fn of(track: &Track, steps: &[Step]) -> Vec<Stack> {
    let summary = &track.summary;
    let mut stacks = Vec::new();
    if let Some(rows) = summary.by.as_deref().filter(|rows| !rows.is_empty()) {
        stacks.push(by_row(track, rows, steps));
    }
    let palette_is_taken = !stacks.is_empty() || !track.timeline.processes.is_empty();
    let [first, second] = if palette_is_taken {
        colors::USER_AND_SYSTEM
    } else {
        [colors::PALETTE[0], colors::PALETTE[1]]
    };
    let total =
        |cpu_s: f64| per_run(track, Figure::seconds(cpu_s).at_least_unless(summary.complete));
    if let Some((user_s, system_s)) = summary.user_s.zip(summary.system_s) {
        let user = Layer::new("user", total(user_s), first, steps, |step| step.user);
        let system = Layer::new("system", total(system_s), second, steps, |step| step.system);
        stacks.push(Stack { name: "user and system", layers: vec![user, system] });
    }
    if stacks.is_empty() {
        let all = Layer::new("CPU", total(summary.cpu_s), first, steps, |step| step.cpu);
        stacks.push(Stack { name: "total", layers: vec![all] });
    }
    stacks
}

fn by_row(track: &Track, rows: &[Row], steps: &[Step]) -> Stack {
    let mut layers = Vec::new();
    let mut layered = Vec::new();
    let mut rest = Row::default();
    let mut unattributed_s = 0.0;
    let labels = row_labels(rows, LABEL_COLUMNS);
    for ((row, label), color) in rows.iter().zip(labels).zip(colors::of_rows(track)) {
        if row.name.is_none() {
            unattributed_s += row.cpu_s;
        } else if let Some(color) = color {
            let id = RowId::of(row);
            layers.push(Layer::new(&label, per_run(track, row_time(row)), color, steps, |step| {
                step.row(id)
            }));
            layered.push(id);
        } else {
            rest.add_other(row);
        }
    }
    if rest.cpu_s > 0.0 {
        let left = |step: &Step| others(step, &layered);
        let mut layer =
            Layer::new(OTHERS, per_run(track, row_time(&rest)), colors::OTHERS, steps, left);
        layer.members = Some(Members::new(&track.timeline, steps, &layered));
        layers.push(layer);
    }
    if unattributed_s > 0.0 {
        let nameless = |step: &Step| step.unattributed;
        layers.push(Layer::new(
            UNATTRIBUTED,
            per_run(track, Figure::seconds(unattributed_s)),
            colors::UNATTRIBUTED,
            steps,
            nameless,
        ));
    }
    Stack { name: Breakdown::of(rows).name(), layers }
}

/// The key of repeated runs gives the mean of one, as the text does.
fn per_run(track: &Track, total: Figure) -> Figure {
    total.divided_by(track.runs.len().max(1) as f64)
}

/// What is left of a step without the `layered` rows and the unattributed time.
fn others(step: &Step, layered: &[RowId]) -> Use {
    let mut amount = step.cpu.amount - step.unattributed.amount;
    let mut largest_member: f64 = 0.0;
    let mut left_of_peak = step.cpu.peak - step.unattributed.peak;
    for (id, used) in &step.rows {
        if layered.contains(id) {
            amount -= used.amount;
            left_of_peak -= used.peak;
        } else {
            largest_member = largest_member.max(used.peak);
        }
    }
    Use { amount, peak: largest_member.max(left_of_peak) }
}

impl Layer {
    fn new(
        label: &str,
        total: Figure,
        color: &'static str,
        steps: &[Step],
        use_in: impl Fn(&Step) -> Use,
    ) -> Layer {
        let mean = |step: &Step| short_percent(use_in(step).amount.max(0.0) / step.measured_s);
        let mut peaks = Vec::new();
        if steps.iter().any(|step| step.readings > 1) {
            peaks = steps.iter().map(|step| short_percent(use_in(step).peak)).collect();
        }
        Layer {
            label: label.to_owned(),
            detail: total.to_string(),
            color,
            values: steps.iter().map(mean).collect(),
            peaks,
            members: None,
            is_estimated: total.mark() == Mark::Estimate,
        }
    }
}

impl Members {
    fn new(timeline: &Timeline, steps: &[Step], layered: &[RowId]) -> Members {
        let mut members = Members::default();
        for step in steps {
            let mut rows = step.rows.clone();
            rows.retain(|(id, used)| used.peak > 0.0 && !layered.contains(id));
            rows.sort_by(|a, b| b.1.peak.total_cmp(&a.1.peak));
            let mut named = Vec::new();
            for (id, used) in rows {
                let is_notable = named.is_empty() || used.peak >= NOTABLE_SHARE * step.peak();
                if !is_notable || named.len() == MAX_NAMED_OTHERS {
                    break;
                }
                let Some(place) = members.names.place_of(id, timeline) else { continue };
                named.push((place, short_percent(used.peak)));
            }
            members.steps.push(named);
        }
        members
    }
}
