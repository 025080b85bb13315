//! Finding the processes that a target names.

use crate::decode::program::answers_to;
use crate::error::{Error, Result};
use crate::meter::check_pid;
use crate::meter::pid_file::PidFile;
use crate::meter::process_cache::{Depth, ProcessCache};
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
    pub chosen: Vec<u32>,
    /// Processes that no longer match, if they ever did.
    pub dismissed: Vec<u32>,
    /// The chosen processes take the place of all earlier ones.
    pub replaces: bool,
    /// Why it cannot be told whether there is a new match.
    pub obstacle: Option<Error>,
}

impl Selection {
    fn add(&mut self, pid: u32, matches: bool) {
        if matches {
            self.chosen.push(pid);
        } else {
            self.dismissed.push(pid);
        }
    }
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
    pub(super) fn is_a_description(&self) -> bool {
        matches!(self, Selector::Name(_) | Selector::CommandLine { .. } | Selector::User(_))
    }

    pub(super) fn depth(&self) -> Depth {
        if self.is_a_description() { Depth::Changes } else { Depth::Births }
    }

    /// Judges what has changed in `cache` since `generation`.
    pub(super) fn select(
        &mut self,
        cache: &mut ProcessCache,
        generation: u64,
    ) -> Result<Selection> {
        let mut selection = Selection::default();
        match self {
            Selector::Pid(pid) => {
                if cache.look_up(*pid)?.is_some() {
                    selection.chosen.push(*pid);
                }
            }
            Selector::Name(wanted) => {
                let wanted = cache.table.comparable_name(wanted);
                for (pid, names) in cache.renamed_since(generation).iter() {
                    selection.add(*pid, names.iter().any(|name| answers_to(name, &wanted)));
                }
            }
            Selector::User(user) => {
                // A process can change its user whenever it runs.
                for pid in cache.candidates(generation, |generations| generations.ran) {
                    if let Some(found) = cache.table.user_id(pid) {
                        selection.add(pid, found == *user);
                    }
                }
            }
            Selector::CommandLine { pattern, matches } => {
                for pid in cache.candidates(generation, |generations| generations.ran) {
                    let Some(line) = cache.command_line(pid) else { continue };
                    let is_match = matches.0(&line);
                    // A caller of ours, such as `sudo`, has the pattern only to pass it on to us.
                    let passes_it_on =
                        is_match && line.contains(&**pattern) && cache.is_our_caller(pid);
                    selection.add(pid, is_match && !passes_it_on);
                }
            }
            Selector::PidFile { path, acted_on } => match PidFile::read_if_written(path) {
                Ok(Some(file)) if Some(&file) != acted_on.as_ref() => {
                    for entry in file.entries(&mut *cache.table) {
                        if entry.is_current() && cache.look_up(entry.pid)?.is_some() {
                            selection.chosen.push(entry.pid);
                            selection.replaces = true;
                        }
                    }
                    *acted_on = Some(file);
                }
                Ok(_) => {}
                Err(error) => selection.obstacle = Some(error),
            },
        }
        Ok(selection)
    }
}
