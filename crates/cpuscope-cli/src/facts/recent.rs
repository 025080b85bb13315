//! What holds a target back at present. One short reading has too few samples to tell.

use std::collections::VecDeque;

use cpuscope::{Evidence, FindingKind};

use crate::record::Reading;

/// The present is at least this long, as for `cpuscope why`.
const PRESENT_S: f64 = 3.0;
pub const NOTHING_STANDS_OUT: &str = "Nothing stands out as holding it back.";

/// The evidence of the latest readings, each with its window.
#[derive(Clone, Debug, Default)]
pub struct RecentEvidence(VecDeque<(Evidence, f64)>);

impl RecentEvidence {
    pub fn add(&mut self, reading: &Reading) {
        let Some(evidence) = reading.evidence.as_deref() else { return self.0.clear() };
        self.0.push_back((evidence.clone(), reading.window_s));
        while self.0.iter().skip(1).map(|(_, window_s)| window_s).sum::<f64>() >= PRESENT_S {
            self.0.pop_front();
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.0.front()?;
        let mut total = Evidence::default();
        for (evidence, _) in &self.0 {
            total.add_later(evidence);
        }
        Some(Verdict::of(&total))
    }
}

/// The one sentence that there is room for beside a live reading. It is not yet printable.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub text: String,
    pub is_held_back: bool,
}

impl Verdict {
    pub fn of(evidence: &Evidence) -> Verdict {
        if let Some(first) = evidence.findings().first() {
            let is_held_back = !matches!(first.kind(), FindingKind::Busy | FindingKind::Idle);
            return Verdict { text: first.text().to_owned(), is_held_back };
        }
        let remark = evidence.remarks().into_iter().next();
        Verdict { text: remark.unwrap_or(NOTHING_STANDS_OUT.to_owned()), is_held_back: false }
    }
}
