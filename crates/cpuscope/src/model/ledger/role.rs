//! Why a process is in the ledger, and whether its time counts.

/// Why a process is a member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// The target names it.
    Root,
    /// It descends from a root, or the kernel lists it in the target's cgroup or job.
    #[default]
    Descendant,
    /// Its time is read like any other member's, but is kept out of the total.
    LeftOut(LeftOut),
}

/// Why a member's time is kept out of the total.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LeftOut {
    /// It descends from a match and runs another program, and the target is not a tree.
    Child,
    /// It descends from a match and has come to match too, and the target is not followed.
    MatchingChild,
    /// It has come to match, and the target is not followed.
    LateMatch,
    /// It may have left an attached tree before we saw it there.
    Stray,
    /// It descends from a child that we had before we launched the command.
    Stranger,
    /// It is an orphan that may come from the launched command or from a stranger.
    DoubtfulOrphan,
}

/// What the children of the roots are to the target. For a child that was seen, its role decides.
/// This decides for the time that only its parent's `cutime` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Children {
    /// The target is a tree.
    InTree,
    /// They match unless they were seen not to, as the children of a user's processes do.
    Match,
    /// They may match, as the children of a process with the wanted name may.
    MayMatch,
    /// The target lists its processes one by one.
    DoNotMatch,
}

impl Role {
    pub fn counts(self) -> bool {
        matches!(self, Role::Root | Role::Descendant)
    }

    /// The role that a child of a member with this role is born into.
    pub fn of_child(self, children: Children) -> Role {
        match self {
            Role::LeftOut(LeftOut::Stray | LeftOut::Stranger | LeftOut::DoubtfulOrphan) => self,
            _ if children != Children::InTree => Role::LeftOut(LeftOut::Child),
            Role::Root | Role::Descendant => Role::Descendant,
            Role::LeftOut(_) => self,
        }
    }
}
