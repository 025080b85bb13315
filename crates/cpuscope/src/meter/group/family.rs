//! Finding the descendants of members in the process table.

use crate::meter::process_cache::KnownProcesses;
use crate::model::ledger::{Ledger, Role};
use crate::model::process::ProcessInfo;

/// The role of the member that `process` descends from, if the process table alone shows that, even
/// though its parent may be gone.
pub(super) fn role_of_ancestor(
    process: &ProcessInfo,
    ledger: &Ledger,
    known: &KnownProcesses,
) -> Option<Role> {
    let member_with = |pid| member_at_birth_of(process, pid, ledger, known);
    if let Some((_, role)) = member_with(process.parent) {
        return Some(role);
    }
    // Only descendants can be in a session that a member has started. Its number stays taken for as
    // long as the session lasts, so a process that has it now is that member or a stranger.
    if let Some((leader, role)) = ledger.recent_holder(process.session)
        && leader.start <= process.id.start
        && known.get(leader.pid).is_none_or(|now| now.info.id == leader)
    {
        return Some(role);
    }
    // A shell puts a whole pipeline into the process group of its first command. So the group of a
    // member shows descent only for an orphan, whose parent is init or is in another session.
    let parent = known.get(process.parent);
    let is_orphan =
        process.parent == 1 || parent.is_some_and(|it| it.info.session != process.session);
    let (leader, role) = member_with(process.group)?;
    let is_in_the_same_pipeline = leader.parent == process.parent;
    (is_orphan && !is_in_the_same_pipeline).then_some(role)
}

/// The member that had `pid` when `process` was born.
fn member_at_birth_of<'a>(
    process: &ProcessInfo,
    pid: u32,
    ledger: &'a Ledger,
    known: &KnownProcesses,
) -> Option<(&'a ProcessInfo, Role)> {
    let member = ledger.get(pid).filter(|member| member.id().start <= process.id.start)?;
    let is_taken_over = known
        .get(pid)
        .is_some_and(|now| !member.is(&now.info) && now.info.id.start <= process.id.start);
    (!is_taken_over).then(|| (member.info(), member.role()))
}
