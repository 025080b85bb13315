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
    // A process group that a member leads also holds the rest of its shell pipeline and their
    // children, so that tells only of an orphan.
    let has_foreign_parent =
        known.get(process.parent).is_some_and(|it| it.info.session != process.session);
    let is_orphan = process.parent == 1 || has_foreign_parent;
    let (leader, role) = member_with(process.group)?;
    (is_orphan && leader.parent != process.parent).then_some(role)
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
