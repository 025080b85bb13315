//! The ways in which a total can be known to miss something.

/// Ordered so that the one most worth telling comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Incomplete {
    Matching,
    Tail,
    Unreaped,
    Stray,
    Polling,
    LostEvents,
    Hidden,
    Discarded,
}

impl Incomplete {
    const ALL: [Incomplete; 8] = [
        Incomplete::Matching,
        Incomplete::Tail,
        Incomplete::Unreaped,
        Incomplete::Stray,
        Incomplete::Polling,
        Incomplete::LostEvents,
        Incomplete::Hidden,
        Incomplete::Discarded,
    ];

    /// The reason and the remedy.
    pub fn explain(self) -> &'static str {
        self.explain_on(std::env::consts::OS)
    }

    fn explain_on(self, os: &str) -> &'static str {
        // macOS has no perf and no cgroups, and orphans leave even a launched tree.
        match self {
            Incomplete::Matching => {
                "a process began or ceased to match between two samples, and its time between \
                 them is left out; a shorter interval loses less"
            }
            Incomplete::Tail if os == "macos" => {
                "a process exited and the time it used after the previous sample went with it; \
                 a shorter interval loses less"
            }
            Incomplete::Stray if os == "macos" => {
                "a busy process may have left the tree unseen, by a double fork; keep it in the \
                 foreground, or measure it by its name"
            }
            Incomplete::Discarded if os == "macos" => {
                "a parent ignores SIGCHLD, so its children count only while they are seen; a \
                 shorter interval misses less"
            }
            Incomplete::Tail => {
                "a process exited and the time it used after the previous sample went with it; \
                 a shorter interval loses less, and `cpuscope run` loses none"
            }
            Incomplete::Unreaped => {
                "children exited without being waited for, and their time left the tree with \
                 them; start the tree with `cpuscope run`, or measure its cgroup"
            }
            Incomplete::Stray => {
                "a busy process may have left the tree unseen, by a double fork; allow perf \
                 (see `cpuscope doctor`) or start the tree with `cpuscope run`"
            }
            Incomplete::Polling => {
                "processes are found by polling here, so short-lived ones can be missed; a \
                 shorter interval misses less, and `cpuscope doctor` says what else helps"
            }
            Incomplete::LostEvents => {
                "the tree forked or switched faster than perf could report; use a shorter interval"
            }
            Incomplete::Hidden => {
                "a member of the tree is hidden from this user, and so are its children; run \
                 as its user or as root"
            }
            Incomplete::Discarded => {
                "a parent ignores SIGCHLD, so the kernel discards the time of its short-lived \
                 children; allow perf (see `cpuscope doctor`) or measure its cgroup"
            }
        }
    }
}

/// How often each miss has happened, so that any two samples can tell what lies between them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IncompleteCounts([u32; Incomplete::ALL.len()]);

impl IncompleteCounts {
    pub fn note(&mut self, miss: Incomplete) {
        self.0[miss as usize] = self.0[miss as usize].wrapping_add(1);
    }

    pub fn since(&self, earlier: &IncompleteCounts) -> Option<Incomplete> {
        Incomplete::ALL.into_iter().rfind(|&miss| self.0[miss as usize] != earlier.0[miss as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remedy_is_one_that_the_os_has() {
        for (os, misses, lacks) in [
            (
                "macos",
                &[Incomplete::Tail, Incomplete::Stray, Incomplete::Hidden, Incomplete::Discarded][..],
                &["perf", "cgroup", "cpuscope run"][..],
            ),
            ("windows", &[Incomplete::Tail, Incomplete::Polling], &["perf", "cgroup"]),
        ] {
            for text in misses.iter().map(|miss| miss.explain_on(os)) {
                assert!(!lacks.iter().any(|word| text.contains(word)), "{os}: {text}");
            }
        }
    }
}
