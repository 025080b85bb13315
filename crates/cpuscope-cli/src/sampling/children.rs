//! Telling a person that the children of their target are doing the work.

use std::time::Duration;

use cpuscope::{Counter, Usage};

use crate::args::{Reach, TargetArg};
use crate::facts::Figure;
use crate::messages::say;

/// Less than this, as a part of a core or in all, may be only the noise of two reads.
const NOTABLE_PERCENT: f64 = 5.0;
const NOTABLE_TIME: Duration = Duration::from_millis(20);

/// What the children of a target used in one reading, apart from its total.
#[derive(Clone, Debug)]
pub struct BusyChildren {
    name: String,
    pub percent_of_core: f64,
}

impl BusyChildren {
    pub fn say_hint(&self) {
        let BusyChildren { name, percent_of_core } = self;
        if *percent_of_core >= NOTABLE_PERCENT {
            let percent = Figure::percent(*percent_of_core);
            say(format_args!("{name}: its children used another {percent}; add --tree"));
        }
    }

    /// Gives the first hint that is worth giving, unless `is_given` says that one has been.
    pub fn hint_once(all: &[BusyChildren], is_given: &mut bool) {
        let notable = all.iter().find(|children| children.percent_of_core >= NOTABLE_PERCENT);
        if let Some(children) = notable.filter(|_| !*is_given) {
            children.say_hint();
            *is_given = true;
        }
    }
}

/// Finds what the children of one target use.
#[derive(Debug, Default)]
pub struct ChildrenWatch {
    /// A reading of a name tells of its children by itself. A PID is read more cheaply than that,
    /// so its tree is read beside it.
    tree: Option<Counter>,
}

impl ChildrenWatch {
    pub fn new(target: &TargetArg, reach: Reach) -> ChildrenWatch {
        if reach.tree || !target.is_one_process() {
            return ChildrenWatch::default();
        }
        let builder = target.target.clone().counter().tree(true).follow(reach.follow);
        ChildrenWatch { tree: builder.min_interval(Duration::ZERO).build().ok() }
    }

    /// Starts a window, along with the target's own counter.
    pub fn start(&mut self) {
        self.tree_time();
    }

    /// Call it just after `usage` has been read.
    pub fn read(&mut self, usage: &Usage) -> Option<BusyChildren> {
        let time = match self.tree_time() {
            Some(of_tree) => of_tree.saturating_sub(usage.cpu_time()),
            // An incomplete reading gives its own remedy.
            None => usage.left_out_time().filter(|_| usage.remedy().is_none())?,
        };
        let name = usage.name().unwrap_or("the process").to_owned();
        let percent_of_core = usage.percent_of_core_for(time);
        (time >= NOTABLE_TIME).then_some(BusyChildren { name, percent_of_core })
    }

    fn tree_time(&mut self) -> Option<Duration> {
        Some(self.tree.as_mut()?.usage().ok()??.cpu_time())
    }
}
