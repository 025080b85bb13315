//! Telling a person who measures one process that its children are doing the work.

use cpuscope::Usage;

use crate::facts::Figure;
use crate::messages::say;

/// Less than this, as a part of a core or in all, may be only the noise of two reads.
const NOTABLE_PERCENT: f64 = 5.0;
const NOTABLE_S: f64 = 0.02;

/// Gives the hint once.
#[derive(Debug, Default)]
pub struct ChildrenHint {
    is_given: bool,
}

impl ChildrenHint {
    /// Does nothing unless the counter was built with `descendants_beside`.
    pub fn consider(&mut self, usage: &Usage) {
        let Some(time) = usage.descendants_time() else { return };
        let percent = usage.percent_of_core_for(time);
        if !self.is_given && percent >= NOTABLE_PERCENT && time.as_secs_f64() >= NOTABLE_S {
            self.is_given = true;
            let name = usage.name().unwrap_or("the process");
            let percent = Figure::percent(percent);
            say(format_args!("{name}: its children used another {percent}; add --tree"));
        }
    }
}
