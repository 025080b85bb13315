//! The steps of a tree, together with what is known of the CPU time in them.

use std::collections::BTreeSet;
use std::time::Duration;

/// About the most CPU time that a `fork`, an `exec` and an exit take, in milliseconds.
const PROCESS_COST: u32 = 2;

pub struct Tree {
    pub steps: Steps,
    pub interval: Duration,
    /// The steps of a process beside the tree.
    pub stranger: String,
    /// Whether it has only `fork`, `vfork`, `posix_spawn`, `exec` and threads, all waited for.
    pub is_ordinary: bool,
    pub shapes: BTreeSet<&'static str>,
}

/// A way for CPU time to reach the `cutime` of no member of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    /// The process is reaped by whoever adopts the tree's orphans.
    Orphan,
    /// Its parent ignores SIGCHLD, has set `SA_NOCLDWAIT`, or is an init that exits.
    Discarded,
}

#[derive(Clone, Copy, Debug)]
pub struct Risk {
    pub hazard: Hazard,
    /// The least time for which the orphan or the discarded child is there to be seen.
    pub visible_for: Duration,
}

/// Some CPU time, and the risks that it runs in its own process and in that one's ancestors.
#[derive(Clone, Debug)]
struct Portion {
    milliseconds: u32,
    is_in_child: bool,
    risks: Vec<Risk>,
}

/// Steps for the workload crate.
#[derive(Clone, Debug, Default)]
pub struct Steps {
    pub words: String,
    /// The least number of milliseconds that they take.
    pub life: u32,
    /// How many processes they start.
    pub processes: u32,
    portions: Vec<Portion>,
}

impl Steps {
    pub fn of(words: &str) -> Steps {
        Steps { words: words.to_owned(), ..Steps::default() }
    }

    pub fn burn(step: &str, milliseconds: u32) -> Steps {
        let portions = vec![Portion { milliseconds, is_in_child: false, risks: Vec::new() }];
        Steps {
            words: format!("{step} {milliseconds}"),
            life: milliseconds,
            processes: 0,
            portions,
        }
    }

    pub fn sleep(milliseconds: u32) -> Steps {
        if milliseconds == 0 {
            return Steps::default();
        }
        Steps { life: milliseconds, ..Steps::of(&format!("sleep {milliseconds}")) }
    }

    pub fn then(mut self, next: Steps) -> Steps {
        self.words = format!("{} {}", self.words, next.words).trim().to_owned();
        self.life += next.life;
        self.processes += next.processes;
        self.portions.extend(next.portions);
        self
    }

    pub fn word(self, words: &str) -> Steps {
        self.then(Steps::of(words))
    }

    /// Like `then`, where these steps only start something that runs at the same time as `other`.
    pub fn beside(self, other: Steps) -> Steps {
        let life = self.life.max(other.life);
        Steps { life, ..self.then(other) }
    }

    /// Notes that nothing waits for what these steps start.
    pub fn in_background(self) -> Steps {
        Steps { life: 0, ..self }
    }

    /// Makes these the block of `step`.
    pub fn inside(self, step: &str) -> Steps {
        Steps { words: format!("{step} [ {} ]", self.words), ..self }
    }

    /// Makes these the block of a `step` that starts a process.
    pub fn in_process(mut self, step: &str) -> Steps {
        self.processes += 1;
        self.portions.push(Portion {
            milliseconds: PROCESS_COST,
            is_in_child: true,
            risks: Vec::new(),
        });
        for portion in &mut self.portions {
            portion.is_in_child = true;
        }
        self.inside(step)
    }

    pub fn repeated(mut self, times: u32) -> Steps {
        if times == 1 {
            return self;
        }
        self.life *= times;
        self.processes *= times;
        for portion in &mut self.portions {
            portion.milliseconds *= times;
        }
        self.inside(&format!("repeat {times}"))
    }

    /// Notes that the time of every process that these steps start runs a risk.
    pub fn children_risk(mut self, hazard: Hazard, visible_milliseconds: u32) -> Steps {
        let visible_for = Duration::from_millis(visible_milliseconds.into());
        for portion in &mut self.portions {
            if portion.is_in_child {
                portion.risks.push(Risk { hazard, visible_for });
            }
        }
        self
    }

    /// Notes that the process that these steps start becomes an orphan.
    pub fn orphaned(self) -> Steps {
        let life = self.life;
        self.children_risk(Hazard::Orphan, life)
    }

    /// Ends the steps of a subreaper or an init by waiting for every orphan that it adopts.
    pub fn reaping_orphans(mut self) -> Steps {
        for portion in &mut self.portions {
            portion.risks.retain(|risk| risk.hazard != Hazard::Orphan);
        }
        self.word("wait-all")
    }

    /// The CPU time that runs any risk for which `applies` holds.
    pub fn time_at_risk(&self, applies: impl Fn(&Risk) -> bool) -> Duration {
        let at_risk = self.portions.iter().filter(|portion| portion.risks.iter().any(&applies));
        Duration::from_millis(at_risk.map(|portion| u64::from(portion.milliseconds)).sum())
    }
}
