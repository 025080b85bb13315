//! Why a total is not complete, and what its user can do about that.

/// Ordered so that the one most worth telling comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Incomplete {
    Teardown,
    Unwatched,
    Matching,
    Tail,
    Unreaped,
    Exec,
    LateMatches,
    Children,
    KernelTotalLost,
    DoubtfulOrphan,
    Stray,
    DisputedTicks,
    Polling,
    Hidden,
    Discarded,
}

/// An option of a counter that would bring in what an incomplete reading has left out.
///
/// ```no_run
/// use cpuscope::{Remedy, Target};
///
/// let builder = Target::name("postgres").counter();
/// let mut counter = builder.clone().build()?;
/// if counter.measure(cpuscope::DEFAULT_WINDOW)?.remedy() == Some(Remedy::Tree) {
///     counter = builder.tree(true).build()?;
/// }
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remedy {
    /// [`tree`](crate::CounterBuilder::tree): children of the matches were left out.
    Tree,
    /// [`follow`](crate::CounterBuilder::follow): processes that came to match later were left out.
    Follow,
}

/// The better ways to measure that exist on this machine, and that the user is not using yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Remedies {
    pub launch: bool,
    pub cgroup: bool,
}

impl Incomplete {
    const ALL: [Incomplete; 15] = [
        Incomplete::Teardown,
        Incomplete::Unwatched,
        Incomplete::Matching,
        Incomplete::Tail,
        Incomplete::Unreaped,
        Incomplete::Exec,
        Incomplete::LateMatches,
        Incomplete::Children,
        Incomplete::KernelTotalLost,
        Incomplete::DoubtfulOrphan,
        Incomplete::Stray,
        Incomplete::DisputedTicks,
        Incomplete::Polling,
        Incomplete::Hidden,
        Incomplete::Discarded,
    ];

    pub fn remedy(self) -> Option<Remedy> {
        match self {
            Incomplete::Children => Some(Remedy::Tree),
            Incomplete::LateMatches => Some(Remedy::Follow),
            _ => None,
        }
    }

    /// The cause, and those of the remedies for it that are `open`.
    pub fn explain(self, open: Remedies) -> String {
        let launch = (open.launch, "let cpuscope launch it");
        let cgroup = (open.cgroup, "measure its cgroup");
        let sooner = (true, "use a shorter interval");
        let (cause, remedies): (&str, &[(bool, &str)]) = match self {
            Incomplete::Teardown => (
                "processes exited, and macOS does not show the time that freeing their memory took",
                &[(true, "start the command under measurement instead of attaching to it")],
            ),
            Incomplete::Exec => (
                "a process called exec, at which macOS forgets the time of any children that it \
                 had just reaped",
                &[],
            ),
            Incomplete::DisputedTicks => (
                "the time is sampled at Windows' clock ticks, and its count of cycles disagrees, as \
                 it does for a program that works in step with the ticks",
                &[],
            ),
            Incomplete::Unwatched => (
                "cpuscope was held up while processes came and went, and one of those may have matched",
                &[cgroup],
            ),
            Incomplete::Matching => (
                "a process began or ceased to match between two samples, and its time between \
                 them is left out",
                &[sooner],
            ),
            Incomplete::Tail => (
                "a process exited and the time it used after the previous sample went with it",
                &[launch, cgroup, sooner],
            ),
            Incomplete::Unreaped => (
                "children exited without being waited for, and the last of their time went with \
                 them",
                &[launch, cgroup],
            ),
            Incomplete::LateMatches => (
                "busy processes have come to match since the start, and are not measured",
                &[(true, "follow the target")],
            ),
            Incomplete::Children => (
                "the matching processes have had busy children that are not measured",
                &[(true, "measure the whole tree")],
            ),
            Incomplete::KernelTotalLost => (
                "the cgroup was removed, reset or found late, and the time that it used between two \
                 readings is lost",
                &[(
                    true,
                    "measure a cgroup above it that stays, such as a slice of its own (Slice=, \
                     --cgroup-parent)",
                )],
            ),
            Incomplete::DoubtfulOrphan => (
                "a busy orphan was left out, since it may have come from a process that was \
                 started before the command",
                &[(true, "start cpuscope as a new process instead of by exec")],
            ),
            Incomplete::Stray => (
                "a busy process may have left the tree unseen, by a double fork",
                &[launch, (true, "keep it in the foreground")],
            ),
            Incomplete::Polling => (
                "processes are found by polling here, so short-lived ones can be missed",
                &[launch],
            ),
            Incomplete::Hidden => (
                "a member of the tree is hidden from this user, and so are its children",
                &[(true, "run as its user or as root")],
            ),
            Incomplete::Discarded => (
                "a parent ignores SIGCHLD or does not wait for its children, so the kernel discards \
                 the last of their time",
                &[cgroup],
            ),
        };
        let mut text = cause.to_owned();
        let mut separator = "; ";
        for (_, remedy) in remedies.iter().filter(|(is_open, _)| *is_open) {
            text += separator;
            text += remedy;
            separator = ", or ";
        }
        text
    }
}

/// How often each reason has applied, so that any two samples can tell what lies between them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IncompleteCounts([u32; Incomplete::ALL.len()]);

impl IncompleteCounts {
    pub fn note(&mut self, reason: Incomplete) {
        self.0[reason as usize] = self.0[reason as usize].wrapping_add(1);
    }

    pub fn since(&self, earlier: &IncompleteCounts) -> Option<Incomplete> {
        let has_applied = |reason: &Incomplete| {
            let index = *reason as usize;
            self.0[index] != earlier.0[index]
        };
        Incomplete::ALL.into_iter().rfind(has_applied)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_remedy_that_is_open_is_advised() {
        let all = Remedies { launch: true, cgroup: true };
        for advice in ["cpuscope launch", "measure its cgroup"] {
            let is_given =
                |open| Incomplete::ALL.iter().any(|it| it.explain(open).contains(advice));
            assert!(is_given(all) && !is_given(Remedies::default()), "{advice}");
        }
    }
}
