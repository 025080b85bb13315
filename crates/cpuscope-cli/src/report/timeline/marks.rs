//! The events that a picture marks, in a bounded number.

use crate::record::EventKind;

const MAX_MARKS: usize = 256;

/// When there are too many events, time is cut into equal cells and each keeps one mark. Early and
/// late events are then thinned alike, and one that stands alone is never lost.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    kept: Vec<(f64, EventKind)>,
    /// Zero until there have been too many.
    cell_s: f64,
    events: u64,
}

impl Marks {
    pub(super) fn add(&mut self, at_s: f64, kind: EventKind) {
        self.events += 1;
        self.kept.push((at_s, kind));
        if self.cell_s > 0.0 {
            self.keep_one_in_each_cell();
        }
        while self.kept.len() > MAX_MARKS {
            self.cell_s = (2.0 * self.cell_s).max(0.001);
            self.keep_one_in_each_cell();
        }
    }

    fn keep_one_in_each_cell(&mut self) {
        let cell = |at_s: f64| (at_s / self.cell_s).floor();
        self.kept.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.kept.dedup_by(|next, kept| {
            let same_cell = cell(next.0) == cell(kept.0);
            // A restart says more than the exit before it.
            if same_cell && kept.1 == EventKind::Exited && next.1 == EventKind::Restarted {
                *kept = *next;
            }
            same_cell
        });
    }

    /// Each with its time in seconds.
    pub fn kept(&self) -> &[(f64, EventKind)] {
        &self.kept
    }

    /// How many events there were, marked or not.
    pub fn events(&self) -> u64 {
        self.events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crowded_events_are_thinned_evenly_and_a_lone_one_is_kept() {
        let mut marks = Marks::default();
        marks.add(0.0, EventKind::Gap);
        for n in 1000..10_000 {
            marks.add(f64::from(n), EventKind::Restarted);
        }
        let kept = marks.kept();
        assert!(kept.len() <= MAX_MARKS);
        assert_eq!(kept[0], (0.0, EventKind::Gap));
        assert!(kept[2..].windows(2).all(|pair| (30.0..75.0).contains(&(pair[1].0 - pair[0].0))));
    }
}
