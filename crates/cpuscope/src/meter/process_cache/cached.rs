//! One process in the cache, with the names and the command line that it can be found by.

use crate::model::process::{Names, ProcessInfo};
use crate::sys::Table;
use std::sync::Arc;
use std::time::Duration;

/// A program sets its title once it has started up, which nothing but its arguments may show. So
/// those are read again whenever a process of up to this age has run.
const TITLE_SET_WITHIN: Duration = Duration::from_secs(300);

/// Bounds the memory of a process that renames itself all the time.
const MOST_FORMER_NAMES: usize = 12;

/// The refresh at which things happened to a process.
#[derive(Clone, Copy, Debug)]
pub(in crate::meter) struct Generations {
    pub born: u64,
    pub renamed: u64,
    pub ran: u64,
}

pub(in crate::meter) struct CachedProcess {
    pub info: ProcessInfo,
    pub generations: Generations,
    /// The last time at which we did not find it.
    pub born_after: Duration,
    names: Option<Names>,
    /// The names that its present program had before it renamed itself.
    former_names: Vec<String>,
    command_line: Option<Option<Arc<str>>>,
}

impl CachedProcess {
    pub(super) fn new(
        info: ProcessInfo,
        parent: Option<&CachedProcess>,
        generations: Generations,
        born_after: Duration,
    ) -> CachedProcess {
        // A worker that is forked after its master has set a title answers to the same names.
        let former_names = match parent {
            Some(parent) if info.is_fork => parent.former_names.clone(),
            _ => Vec::new(),
        };
        CachedProcess {
            info,
            generations,
            born_after,
            names: None,
            former_names,
            command_line: None,
        }
    }

    /// Takes in a newer look at the process, which was taken at `generation`.
    pub(super) fn update(&mut self, now: ProcessInfo, generation: u64, table: &mut dyn Table) {
        let is_renamed = self.update_names(&now, table);
        if is_renamed {
            self.generations.renamed = generation;
        }
        // A process can rewrite its arguments whenever it runs.
        if is_renamed || now.own.total != self.info.own.total {
            self.command_line = None;
            self.generations.ran = generation;
        }
        self.info = now;
    }

    /// All the names that it answers to, in the form in which the OS compares them.
    pub(super) fn comparable_names(&mut self, table: &mut dyn Table) -> Vec<String> {
        let names = self.names.get_or_insert_with(|| table.names(&self.info));
        let others = names.aliases.iter().chain(&self.former_names).map(String::as_str);
        others.chain([&*names.shown]).map(|name| table.comparable_name(name)).collect()
    }

    pub(super) fn command_line(&mut self, table: &mut dyn Table) -> Option<Arc<str>> {
        let read = || match table.arguments(self.info.id.pid)?.join(" ") {
            // A process loses its arguments as it exits, which must not look like a change.
            line if line.is_empty() && self.info.is_exiting => None,
            line if line.is_empty() => Some(Arc::clone(&self.info.comm)),
            line => Some(line.into()),
        };
        self.command_line.get_or_insert_with(read).clone()
    }

    fn make_names_former(&mut self) {
        let Some(names) = self.names.take() else { return };
        for name in names.aliases.into_iter().chain([names.shown.to_string()]) {
            if self.former_names.len() < MOST_FORMER_NAMES && !self.former_names.contains(&name) {
                self.former_names.push(name);
            }
        }
    }

    /// Returns whether its names may have changed.
    fn update_names(&mut self, now: &ProcessInfo, table: &mut dyn Table) -> bool {
        if now.has_another_program_than(&self.info) {
            self.make_names_former();
            if !self.former_names.is_empty() && self.has_called_exec(now, table) {
                self.former_names.clear();
            }
            return true;
        }
        let may_have_new_title = cfg!(unix)
            && self.names.is_some()
            && now.own.total != self.info.own.total
            && !now.is_exiting
            && table.age(now).is_some_and(|age| age < TITLE_SET_WITHIN);
        if !may_have_new_title {
            return false;
        }
        let names = Some(table.names(now));
        if names == self.names {
            return false;
        }
        self.make_names_former();
        self.names = names;
        true
    }

    /// Tells an `exec` from a change of name.
    fn has_called_exec(&self, now: &ProcessInfo, table: &mut dyn Table) -> bool {
        if now.is_fork {
            return false;
        }
        if now.image != 0 && self.info.image != 0 {
            return now.image != self.info.image;
        }
        // The image of another user's process cannot be seen.
        self.info.is_fork || !table.has_title(now.id.pid)
    }
}
