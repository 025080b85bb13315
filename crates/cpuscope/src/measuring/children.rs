//! What the children of this process did during a block that does not measure its whole tree.

use crate::Usage;
use crate::model::cpu_time::CpuTime;
use crate::model::incomplete::Incomplete;
use crate::sys::OwnChildren;

/// The difference between two looks at this process's children.
#[derive(Default)]
pub(super) struct Children {
    /// The whole time of those that were waited for.
    pub reaped: CpuTime,
    /// Some of `reaped` may have been used before the block.
    pub has_reaped_an_older_one: bool,
    /// A child may not have been waited for, so nothing tells what it used.
    pub is_any_left: bool,
}

impl Children {
    /// On a system that does not tell of children, there seem to be none.
    pub fn between(start: Option<&OwnChildren>, end: Option<&OwnChildren>) -> Children {
        let (Some(start), Some(end)) = (start, end) else { return Children::default() };
        let has_kept_the_older_ones = match (&start.pids, &end.pids) {
            (Some(before), Some(after)) => before.iter().all(|pid| after.contains(pid)),
            (Some(before), None) => before.is_empty(),
            (None, _) => false,
        };
        Children {
            reaped: end.reaped.since(start.reaped),
            has_reaped_an_older_one: !has_kept_the_older_ones,
            is_any_left: end.pids.as_ref().is_none_or(|pids| !pids.is_empty()),
        }
    }

    /// Takes the time that is known to have been used within the block, for the caller to count.
    pub fn take_countable(&mut self) -> CpuTime {
        if self.has_reaped_an_older_one {
            return CpuTime::default();
        }
        std::mem::take(&mut self.reaped)
    }

    /// Has `usage` say so if it leaves any of the children out.
    pub fn mark_left_out(&self, usage: &mut Usage) {
        let reaped = self.reaped.total();
        if !reaped.is_zero() {
            usage.detail.exited_children = Some(reaped);
        }
        if self.is_any_left || !reaped.is_zero() {
            usage.incomplete = Some(Incomplete::Children);
            let reason = "the time of child processes is left out; measure the whole tree";
            usage.reason = Some(reason.to_owned());
        }
    }
}
