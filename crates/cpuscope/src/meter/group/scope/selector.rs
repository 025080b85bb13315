//! Finding the processes that a target names.

use super::View;
use crate::decode::program::answers_to;
use crate::error::{Error, Result};
use crate::meter::check_pid;
use crate::meter::pid_file::PidFile;
use crate::meter::process_cache::CachedProcess;
use crate::model::ledger::Children;
use crate::model::process::{ProcessId, ProcessInfo};
use crate::sys::System;
use crate::target::{Kind, Predicate, Target};
use std::path::PathBuf;

pub(in crate::meter) enum Selector {
    Pid(u32),
    Name(String),
    User(u32),
    CommandLine { pattern: String, matches: Predicate },
    PidFile { path: PathBuf, acted_on: Option<PidFile> },
}

/// Changes to the processes that match.
#[derive(Default)]
pub(super) struct Selection {
    pub chosen: Vec<ProcessInfo>,
    /// Processes that no longer match, if they ever did.
    pub passed_over: Vec<ProcessId>,
    /// The chosen processes take the place of all earlier ones.
    pub replaces: bool,
    /// Why it cannot be told whether there is a new match.
    pub obstacle: Option<Error>,
}

impl Selector {
    /// Fails for a target that does not name processes one by one.
    pub fn new(target: &Target, system: &dyn System) -> Result<Selector> {
        Ok(match &target.0 {
            Kind::Pid(pid) => {
                check_pid(system, *pid)?;
                Selector::Pid(*pid)
            }
            Kind::Name(name) => Selector::Name(name.clone()),
            Kind::CommandLine(pattern, matches) => {
                Selector::CommandLine { pattern: pattern.clone(), matches: matches.clone() }
            }
            Kind::PidFile(path) => Selector::PidFile { path: path.clone(), acted_on: None },
            Kind::User(user) => Selector::User(system.user_id(user)?),
            Kind::Cgroup(_) | Kind::Unit(_) | Kind::Container(_) | Kind::Every => {
                return Err(Error::invalid(format!(
                    "{target} is not a tree of processes; give a PID, a name or a pid file"
                )));
            }
        })
    }

    /// Whether it describes processes, of which any number can come to match, instead of listing them.
    pub fn is_a_description(&self) -> bool {
        matches!(self, Selector::Name(_) | Selector::CommandLine { .. } | Selector::User(_))
    }

    /// What the children of the matches are to a target that is not a tree.
    pub fn children(&self) -> Children {
        match self {
            Selector::Pid(_) | Selector::PidFile { .. } => Children::DoNotMatch,
            // A child has its parent's user, unless root has given it another.
            Selector::User(user) if *user != 0 => Children::Match,
            _ => Children::MayMatch,
        }
    }

    /// Judges the processes that have been born or have run since the previous round.
    pub(super) fn select(&mut self, view: &mut View) -> Result<Selection> {
        let mut selection = Selection::default();
        match self {
            Selector::Pid(pid) => selection.chosen.extend(view.look_up(*pid)?),
            Selector::PidFile { path, acted_on } => match PidFile::read_if_written(path) {
                Ok(Some(file)) if Some(&file) != acted_on.as_ref() => {
                    for entry in file.entries(view.table).iter().filter(|it| it.is_current()) {
                        selection.chosen.extend(view.look_up(entry.pid)?);
                    }
                    selection.replaces = !selection.chosen.is_empty();
                    *acted_on = Some(file);
                }
                Ok(_) => {}
                Err(error) => selection.obstacle = Some(error),
            },
            _ => {
                for process in view.known.changed_since(view.seen.unwrap_or_default()) {
                    // A zombie still has its user, but has lost its arguments.
                    let is_nameless = process.info.exited && !matches!(self, Selector::User(_));
                    if is_nameless || process.info.id.pid == view.own_pid {
                        continue;
                    }
                    match self.describes(process, view) {
                        Some(true) => selection.chosen.push(process.info.clone()),
                        Some(false) => selection.passed_over.push(process.info.id),
                        None => {}
                    }
                }
            }
        }
        Ok(selection)
    }

    /// `None` if that cannot be told any more, as of a process that is exiting.
    fn describes(&self, process: &CachedProcess, view: &mut View) -> Option<bool> {
        match self {
            Selector::Name(wanted) => {
                let wanted = view.table.comparable_name(wanted);
                Some(process.comparable_names(view.table).iter().any(|it| answers_to(it, &wanted)))
            }
            Selector::User(user) => Some(view.table.user_id(process.info.id.pid)? == *user),
            Selector::CommandLine { pattern, matches } => {
                let line = process.command_line(view.table)?;
                // A caller of ours, such as `sudo`, has the pattern only to pass it on to us.
                Some(matches.0(&line) && !(line.contains(pattern) && is_our_caller(process, view)))
            }
            Selector::Pid(_) | Selector::PidFile { .. } => None,
        }
    }
}

/// Whether `process` is one of those that led to this one, or a fork of one that has kept its
/// command line, as a subshell does.
fn is_our_caller(process: &CachedProcess, view: &mut View) -> bool {
    let ours: Vec<ProcessId> = view.known.lineage(view.own_pid).map(|it| it.info.id).collect();
    let line = process.command_line(view.table);
    for ancestor in view.known.lineage(process.info.id.pid) {
        if ancestor.command_line(view.table) != line {
            return false;
        }
        if ours.contains(&ancestor.info.id) {
            return true;
        }
    }
    false
}
